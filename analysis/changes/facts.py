"""What is known of an asset's changes, and of the catalog when it is first swept."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal, Self

from analysis.catalog.assets import Ref
from analysis.changes import Change
from analysis.changes.readers import BrokenReader
from analysis.evidence import Evidence, Tier
from analysis.evidence.money import AtRisk
from analysis.evidence.origins import Origin
from analysis.evidence.precedent import Cited
from analysis.evidence.words import counts
from analysis.findings import APPROVE_OR_DISMISS, Severity
from analysis.findings.facts import DEPLOY, NO_ASSET, Belonging, Facts, RoutingHints, Screen, Unalarming
from analysis.findings.plans import fingerprint
from analysis.graph.impact import Impact
from analysis.measuring import Measurement
from analysis.measuring.screening import screened
from analysis.measuring.words import in_brief
from analysis.summaries.briefing import LISTED, describe_change, impact_lines
from analysis.wording import count


@dataclass(frozen=True)
class Flapping:
    """A finding's changes keep going back and forth, or did."""

    since: datetime
    flips: int  # When it was raised, or in all once it has ended.
    ended_at: datetime | None = None  # The time of the last flip.


@dataclass(frozen=True)
class ChangeFacts(Facts):
    asset: Ref
    changes: tuple[Change, ...]  # Worst first, each against the last state that was accepted.
    evidence: Evidence
    impact: Impact
    owners: tuple[str, ...] = ()
    sql_diff: str = ""
    flapping: Flapping | None = None
    origin: Origin | None = None
    precedents: tuple[Cited, ...] = ()
    provisional: Severity = Severity.LOW  # From what it reaches alone.
    lowered: str = ""  # Why precedent lowered that, if it did.
    raised: str = ""  # Why a tag or term raised it, if one did.
    at_risk: AtRisk | None = None
    before: Belonging = field(default_factory=Belonging)
    replaces: tuple[Change, ...] = ()  # Earlier findings' changes, which this deploy took further.
    reverts: tuple[Change, ...] = ()  # Those that it took back.
    replayed_through: int = 0  # If it was reopened, the last finding whose deploy its changes include.
    counted: tuple[int, ...] = ()  # The causes in the evidence as decided on, if that has changed since.
    readers: tuple[BrokenReader, ...] = ()  # The first of those that still read what it took away.
    readers_total: int = 0
    metrics: tuple[str, ...] = ()  # The declared metrics that it can move.
    by_usage: str = ""  # How usage decided its severity, if it did.
    measured: Measurement | None = None
    possible_metrics: tuple[str, ...] = ()  # Those of its metrics that it only possibly reaches.
    hidden_metrics: int = 0  # How many more there are, which its reader may not see.
    kind: Literal["change"] = "change"

    feature = "change"
    outcomes = APPROVE_OR_DISMISS
    is_alarm = True
    is_only_a_risk = True

    @property
    def subject(self) -> Ref:
        return self.asset

    @property
    def tier(self) -> str:
        return Tier.MEASURED if self.is_measured else self.evidence.tier

    @property
    def figures(self) -> str:
        return in_brief(replace(self.measured, metrics=())) if self.measured and self.is_measured else ""

    @property
    def is_measured(self) -> bool:
        """Whether a measurement is its evidence. A proof that something breaks goes before one."""
        return bool(self.measured and self.measured.table) and not self.evidence.proof

    @property
    def metrics_total(self) -> int:
        return len(self.metrics) + self.hidden_metrics

    @property
    def fingerprint(self) -> str:
        return fingerprint(
            sorted((change.kind, change.summary, change.after or "") for change in self.changes)
        )

    @property
    def reached(self) -> Impact:
        return self.impact

    @property
    def hints(self) -> RoutingHints:
        columns = (change.column for change in self.changes if change.column and len(change.affected) == 1)
        return RoutingHints(DEPLOY, self.changes, tuple(dict.fromkeys(columns)), self.before)

    def briefing(self, title: str) -> Iterator[str]:
        yield from (f"Change: {describe_change(change)}" for change in self.changes[:LISTED])
        if (rest := len(self.changes) - LISTED) > 0:
            yield f"Also: {count(rest, 'more change')}"
        said = in_brief(self.measured) if self.measured and self.is_measured else counts(self.evidence)
        yield f"Evidence: {self.tier}. {said}"
        yield from impact_lines(self.impact, self.at_risk)

    def screened(self, screen: Screen) -> Self:
        metric = self.at_risk.baseline.metric if self.at_risk else ""
        at_risk = None if metric and not screen.may_see_metric(metric) else self.at_risk
        metrics, measured = tuple(filter(screen.may_see_metric, self.metrics)), self.measured
        measured = measured and screened(measured, screen.may_see_metric, screen.reads_every_route)
        return replace(
            self,
            at_risk=at_risk,
            metrics=metrics,
            possible_metrics=tuple(name for name in self.possible_metrics if name in metrics),
            hidden_metrics=self.hidden_metrics + len(self.metrics) - len(metrics),
            measured=measured,
        )


@dataclass(frozen=True)
class BaselineFacts(Unalarming):
    counts: tuple[tuple[str, int], ...]
    serving: tuple[Ref, ...]
    serving_total: int
    derived_tables: int
    with_column_lineage: int
    blind_spots: tuple[str, ...]
    blind_total: int
    gaps: tuple[str, ...] = ()  # What the connectors leave out, and what mends it. Code is in backticks.
    maybe_serving_total: int = 0
    kind: Literal["baseline"] = "baseline"

    feature = "baseline"
    subject = NO_ASSET
