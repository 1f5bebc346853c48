"""What a person asked for, by typing or with a button."""

from dataclasses import dataclass
from enum import StrEnum


class Intent(StrEnum):
    REACH = "reach"
    REACH_THIS_COLUMN = "reach_this_column"
    REACH_THIS_ASSET = "reach_this_asset"
    CONNECT = "connect"
    OVERVIEW = "overview"
    UPSTREAM = "upstream"
    OWNERS = "owners"
    STATUS = "status"
    LEAKING = "leaking"
    RESTRICTED = "restricted"
    RECALLED = "recalled"
    LATE = "late"
    WHY = "why"
    RISK = "risk"
    HISTORY = "history"
    INCIDENT = "incident"
    AUDIT = "audit"
    RECALL = "recall"
    RELEASE = "release"
    SNOOZE = "snooze"
    SNOOZES = "snoozes"
    UNSNOOZE = "unsnooze"
    UNPOSTED = "unposted"
    OPEN = "open"
    HOME = "home"
    HELP = "help"
    GREETING = "greeting"
    THANKS = "thanks"
    SAME = "same"  # The last question of another name. The parser makes it that question.
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class Ask:
    intent: Intent
    names: tuple[str, ...] = ()  # Ways to read the name, in the order in which to try them.
    day: str = ""  # The day of an incident, or the start of a recall or a snooze, as typed.
    note: str = (
        ""  # What happened, a snooze's reason, an audit's wording, a topic of help, or a kind of asset.
    )
    pack: str | None = None  # Empty for the configured packs.
    last_day: str = ""  # The end of a recall, or a snooze's end or length, as typed.
    sides: tuple[tuple[str, ...], ...] = ()  # All names, if there are several. A list of them is one side.
