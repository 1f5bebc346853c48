"""Where a finding goes and whom it calls on, or the named reason why it is not posted."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class Unsent(StrEnum):
    """People look a reason up by its name, in lower case."""

    # Held back for now. The finding is open.
    QUEUED = "it is on its way"
    ASKED_FOR = "someone asked for its card, which is on its way"
    SNOOZED = "a snooze or a silence covers it"
    DIGEST = "it is low, so it waits for the daily digest"
    DIGESTED = "it is low, and was in a daily digest"
    SHARED_CHANNEL = "its channel is shared with another organisation"
    CLOSED_CHANNEL = "the bot cannot post in its channel, which may be private"
    ROUTE_UNKNOWN = "its asset is not in the catalog, so it may belong in a private channel"
    UNDELIVERED = "Slack has not taken it yet"
    # Until someone asks for it. The finding has been decided.
    CARD_DELETED = "its card was deleted in Slack"
    # For good.
    WITHDRAWN = "it was withdrawn while it was held back"
    RECOVERED_IN_SILENCE = "it recovered before its snooze ended"
    OUT_OF_SCOPE = "it is out of scope"
    NEW_BASELINE = "its asset had only just come into scope"
    MOVES_NO_DATA = "it changes no data"
    REACHES_NOTHING = "it reaches nothing"
    RATED_LOW = "precedent rates it low, and it reaches no serving model"
    REPAIR = "it undoes a flagged change"
    FOLLOWS_RENAME = "it only takes up the new name of a column that was renamed upstream"
    TOLD_FROM_GIT = "the commit that did it has a card"
    FLAPPING = "it keeps changing back and forth, which an earlier card has said"
    BY_RECALL = "a recall or its release did it"
    RECALLED_MODEL = "the model is recalled, and the card that says so tells of this"
    OTHER_VERSION_SERVES = "another version serves"
    DISMISSED_BEFORE = "the same verdict was dismissed for another version"
    FIRST_AUDIT = "it stood so when leakage was first checked"
    SAME_VERDICT = "its verdict is as it was"
    SAME_AS_OTHER_VERSION = "another version had the same verdict"


class MentionRule(StrEnum):
    """In the order in which they are tried."""

    INDIVIDUAL = "individual owner"
    GROUP = "owning group"
    FALLBACK = "fallback"
    NOBODY = "nobody"


@dataclass(frozen=True, slots=True)
class Routing:
    channel: str
    rule: str  # The setting that chose the channel.
    mentions: tuple[str, ...] = ()  # Slack's ids of members (U, W) and user groups (S).
    mention_rule: MentionRule = MentionRule.NOBODY
    owners: tuple[str, ...] = ()  # Every owner that Slack knows, mentioned or not.
    is_private: bool = False  # As the channel was when the finding was routed.


@dataclass(frozen=True, slots=True)
class Snooze:
    """Covers the findings that fit all that it names. Naming nothing, it is a silence."""

    starts_at: datetime
    ends_at: datetime
    user_id: str
    label: str  # What it covers, in words.
    reason: str = ""
    finding_id: int | None = None
    asset: str = ""
    pattern: str = ""  # Of names, with * and ?.
    kind: str = ""
    id: int = 0
    is_copy: bool = False  # On the card of a finding that it covers, although it was set elsewhere.
