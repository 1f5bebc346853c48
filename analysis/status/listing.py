"""A list of what leaks, uses a restricted attribute, is recalled or is late, and its opening sentence."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from analysis.catalog.assets import Ref
from analysis.status import Reason, Trust
from analysis.wording import count, listed


class Topic(StrEnum):
    LEAKING = "leaking"
    RESTRICTED = "restricted"
    RECALLED = "recalled"
    LATE = "late"


class Outcome(StrEnum):
    FOUND = "found"
    UNKNOWN = "unknown"
    NONE = "none"  # All were checked.


class _Words(NamedTuple):
    noun: str
    one: str
    many: str


_WORDS = {
    Topic.LEAKING: _Words("model", "leaks its target", "leak their target"),
    Topic.RESTRICTED: _Words(
        "model", "uses a restricted attribute or a proxy", "use a restricted attribute or a proxy"
    ),
    Topic.RECALLED: _Words("model", "is recalled", "are recalled"),
    Topic.LATE: _Words("table", "is late", "are late"),
}


@dataclass(frozen=True, slots=True)
class Listing:
    topic: Topic
    subject: Ref | None  # What it was narrowed to.
    relation: str  # How its assets stand to that, as in "upstream of churn_3". Empty if they are just that.
    entries: tuple[Reason, ...]  # At least one for each asset that was looked at, worst first.
    gaps: tuple[Reason, ...] = ()  # What keeps the list as a whole from being complete.
    unchecked: tuple[str, ...] = ()

    def having(self, trust: Trust) -> list[Reason]:
        """Lists the entries of the assets whose worst entry is this."""
        worst: dict[Ref | None, Trust] = {}
        return [one for one in self.entries if worst.setdefault(one.asset, one.trust) is trust]

    def assets(self, trust: Trust) -> list[Ref]:
        return list(dict.fromkeys(one.asset for one in self.having(trust) if one.asset))

    @property
    def outcome(self) -> Outcome:
        if self.having(Trust.NO):
            return Outcome.FOUND
        return Outcome.UNKNOWN if self.gaps or self.having(Trust.UNKNOWN) else Outcome.NONE

    @property
    def is_of_one(self) -> bool:
        """Whether it is about the named asset alone, so that its first entry is the answer."""
        return bool(self.subject and self.entries and not self.relation)

    @property
    def summary(self) -> str:
        """Says the answer in whole sentences."""
        noun, one, many = _WORDS[self.topic]
        if self.subject and self.is_of_one:
            if self.outcome is not Outcome.UNKNOWN:
                return f"{self.entries[0].summary}."
            first = [*self.having(Trust.UNKNOWN), *self.gaps][0]
            if self.topic is Topic.RECALLED and first.state:
                return f"{first.summary}."
            return f"Whether {self.subject.name} {one} is unknown. {first.summary}."
        where = f" {self.relation}" * bool(self.relation)
        found, unknown, clear = (self.assets(trust) for trust in Trust)
        rest = f" For {count(len(unknown), f'other {noun}')} it is unknown." * bool(unknown)
        if found:
            names = listed([asset.name for asset in found])
            return f"{count(len(found), noun)}{where} {many if found[1:] else one}: {names}.{rest}"
        if (
            self.topic is Topic.RECALLED
            and unknown
            and not self.gaps
            and all(each.state for each in self.having(Trust.UNKNOWN))
        ):
            names = listed([asset.name for asset in unknown])
            return f"No model{where} is recalled, but a recall leaves {names} in doubt."
        if self.outcome is Outcome.UNKNOWN:
            total = count(len(unknown) + len(clear), noun)
            why = (
                f"That could not be told for {len(unknown):,} of {total}" if unknown else self.gaps[0].summary
            )
            return f"Whether any {noun}{where} {one} is unknown. {why}."
        covered = "serving model" if self.topic is Topic.RESTRICTED else noun
        checked = (
            f"{count(len(clear), noun)} checked" if clear else f"the catalog records no {covered}{where}"
        )
        # Proxies are measured only for the models that the settings name.
        return f"No {noun}{where} {one.removesuffix(' or a proxy')}: {checked}."
