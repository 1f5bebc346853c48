"""What is known of a table that is late, had a load of the wrong size, or has tests that started to fail."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import ClassVar, Literal, Self

from analysis.catalog.assets import Ref
from analysis.evidence import Tier
from analysis.findings import State
from analysis.findings.facts import RoutingHints, Screen
from analysis.health import CheckKind, Fault, moment, words
from analysis.health.suspects import KnownFault
from analysis.incidents.facts import Candidate
from analysis.summaries.briefing import impact_lines, suspect_lines

GROUP = "table health"


@dataclass(frozen=True, slots=True)
class Follower:
    """A table that has a fault because of another's."""

    table: Ref
    said: str  # Such as "late" or "55% short".
    key: str
    kind: CheckKind


@dataclass(frozen=True, slots=True)
class Record:
    """What people made of the table's earlier findings of this kind."""

    confirmed: int = 0
    dismissed: int = 0


@dataclass(frozen=True, kw_only=True)
class HealthFacts(Candidate):
    fault: Fault
    tests: tuple[str, ...] = ()  # Their names.
    followers: tuple[Follower, ...] = ()
    followers_total: int = 0
    metrics: tuple[str, ...] = ()  # Those that it reaches.
    hidden_metrics: int = 0  # How many more there are, which its reader may not see.
    record: Record = Record()
    is_feed_quiet: bool = False  # Nothing else has come from its feed since the load was due.

    outcomes: ClassVar[tuple[State, ...]] = (State.CONFIRMED, State.EXPECTED, State.FALSE_ALARM)

    @property
    def started_at(self) -> datetime:
        return moment(self.fault.began)

    def may_follow(self, known: KnownFault) -> bool:
        """Only one that began first can. What went wrong later on the same table is no cause."""
        own, other = self.fault, known.fault
        begins_by = other.began if other.urn == own.urn else other.last_good
        return own.key not in (other.key, known.follows) and begins_by < own.began

    def has_told_of(self, followers: Sequence[Fault]) -> bool:
        """Whether it counts each of their tables, and has every kind of fault of those that it lists."""
        told = {(one.table.urn, one.kind) for one in self.followers}
        listed = {urn for urn, _ in told}
        is_counted = len({one.urn for one in followers}) <= self.followers_total
        return is_counted and all((one.urn, one.kind) in told for one in followers if one.urn in listed)

    @property
    def is_alarm(self) -> bool:
        return True

    @property
    def tier(self) -> str:
        return Tier.MEASURED

    @property
    def hints(self) -> RoutingHints:
        return RoutingHints(GROUP, has_recovered=self.fault.ended is not None)

    def briefing(self, title: str) -> Iterator[str]:
        yield f"Table: {title}"
        if self.fault.rows:
            yield f"Rows: {words.figures(self.fault.rows)}"
        if self.followers_total:
            yield f"Tables that are affected because of it: {self.followers_total}"
        if self.fault.ended:
            yield (
                "It has gone wrong in another way since."
                if self.fault.has_moved_again
                else "It has ended since."
            )
        yield from suspect_lines(self.suspects)
        yield from impact_lines(self.impact, None)

    def screened(self, screen: Screen) -> Self:
        shown = tuple(filter(screen.may_see_metric, self.metrics))
        hidden = self.hidden_metrics + len(self.metrics) - len(shown)
        followers = tuple(
            one for one in self.followers if screen.may_see_fault(one.key, one.table.urn, one.kind)
        )
        return replace(super().screened(screen), metrics=shown, hidden_metrics=hidden, followers=followers)


@dataclass(frozen=True, kw_only=True)
class FreshnessFacts(HealthFacts):
    kind: Literal["freshness"] = "freshness"

    feature = "freshness"
    incident_type = "FRESHNESS"


@dataclass(frozen=True, kw_only=True)
class VolumeFacts(HealthFacts):
    kind: Literal["volume"] = "volume"

    feature = "volume"
    incident_type = "VOLUME"


@dataclass(frozen=True, kw_only=True)
class TestsFacts(HealthFacts):
    kind: Literal["tests"] = "tests"

    feature = "tests"
    incident_type = "FIELD"


FACTS: dict[str, type[HealthFacts]] = {
    facts.kind: facts for facts in (FreshnessFacts, VolumeFacts, TestsFacts)
}
