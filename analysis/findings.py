"""A finding, and all that is stored about it. A card is drawn from these values alone."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Literal

from analysis.anomalies import Episode, Verdict
from analysis.assets import Ref
from analysis.changes import Change
from analysis.impact import Impact
from analysis.origins import Origin
from analysis.plans import RaiseIncident, ResolveIncident, Step
from analysis.precedent import Evidence
from analysis.suspects import Suspect, Window


class Severity(StrEnum):
    """Worst first; the position is DataHub's incident priority."""

    CRITICAL = "critical"
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"

    @property
    def rank(self) -> int:
        return list(Severity).index(self)


class State(StrEnum):
    OPEN = "open"
    APPROVED = "approved"
    CONFIRMED = "confirmed"
    DISMISSED = "dismissed"
    EXPECTED = "expected"
    FALSE_ALARM = "false_alarm"
    RESOLVED = "resolved"
    WITHDRAWN = "withdrawn"  # What it was about is gone, and nobody had decided.
    UNPOSTED = "unposted"
    NOTICE = "notice"  # Nothing to decide.


class WriteState(StrEnum):
    PENDING = "pending"
    VERIFIED = "verified"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class BaselineFacts:
    counts: tuple[tuple[str, int], ...]
    serving: tuple[Ref, ...]
    serving_total: int
    derived_tables: int
    with_column_lineage: int
    blind_spots: tuple[str, ...]
    blind_total: int
    kind: Literal["baseline"] = "baseline"


@dataclass(frozen=True, slots=True)
class ChangeFacts:
    asset: Ref
    changes: tuple[Change, ...]  # Worst first.
    evidence: Evidence
    impact: Impact
    owners: tuple[str, ...]
    sql_diff: str = ""
    origin: Origin | None = None
    kind: Literal["change"] = "change"


@dataclass(frozen=True, slots=True)
class Watched:
    """One series of a metric."""

    name: str
    unit: str
    asset: str  # As the settings name it.
    timezone: str
    step: timedelta


@dataclass(frozen=True, slots=True)
class EpisodeFacts:
    metric: Watched
    episode: Episode
    window: Window
    asset: Ref  # Has no URN if the metric's asset is not in the catalog.
    column: str | None = None
    suspects: tuple[Suspect, ...] = ()
    suspects_total: int = 0
    impact: Impact = field(default_factory=Impact)
    owners: tuple[str, ...] = ()
    unknown: str = ""  # Why the suspects may be incomplete.
    kind: Literal["episode"] = "episode"


Facts = BaselineFacts | ChangeFacts | EpisodeFacts


@dataclass(frozen=True, slots=True)
class Finding:
    key: str  # The same observation always has the same key.
    title: str
    severity: Severity
    found_at: datetime
    facts: Facts
    plan: tuple[Step, ...] = ()


@dataclass(frozen=True, slots=True)
class WriteProgress:
    step: Step
    state: WriteState
    error: str = ""


@dataclass(frozen=True, slots=True)
class Decision:
    outcome: State
    user_id: str
    user_name: str
    at: datetime
    note: str = ""
    cause_id: int | None = None
    severity: Severity | None = None
    cost: float | None = None
    currency: str = ""
    verdict: Verdict | None = None
    id: int = 0
    writes: tuple[WriteProgress, ...] = ()


@dataclass(frozen=True, slots=True)
class Case:
    """A stored finding with what has happened to it."""

    id: int
    version: int
    state: State
    finding: Finding
    note: str = ""  # Why it was last revised, withdrawn or left unposted.
    decisions: tuple[Decision, ...] = ()
    channel: str | None = None
    ts: str | None = None
    chart: str | None = None  # A file in Slack.

    @property
    def choices(self) -> tuple[State, ...]:
        """What a person may decide now, the main choice first."""
        if self.state is State.OPEN and isinstance(self.finding.facts, EpisodeFacts):
            return State.CONFIRMED, State.EXPECTED, State.FALSE_ALARM
        if self.state is State.OPEN:
            return State.APPROVED, State.DISMISSED
        return (State.RESOLVED,) if self.state is not State.RESOLVED and self.plan_for(State.RESOLVED) else ()

    def plan_for(self, outcome: State) -> tuple[Step, ...]:
        if outcome is State.RESOLVED:
            written = (write.step for write in self.writes if write.state is WriteState.VERIFIED)
            return tuple(
                ResolveIncident(step.urn, step.asset) for step in written if isinstance(step, RaiseIncident)
            )
        return self.finding.plan if outcome in (State.APPROVED, State.CONFIRMED) else ()

    @property
    def writes(self) -> list[WriteProgress]:
        return [write for decision in self.decisions for write in decision.writes]

    @property
    def severity(self) -> Severity:
        return next((made.severity for made in self.decisions if made.severity), self.finding.severity)

    @property
    def ended_by_verdict(self) -> bool:
        """Then the episode's end is no recovery."""
        return any(made.verdict in (Verdict.NEW_NORMAL, Verdict.FALSE_ALARM) for made in self.decisions)

    @property
    def cause(self) -> Suspect | None:
        facts, named = self.finding.facts, {made.cause_id for made in self.decisions} - {None}
        suspects = facts.suspects if isinstance(facts, EpisodeFacts) else ()
        return next((suspect for suspect in suspects if suspect.change_id in named), None)
