"""A finding, and all that is stored about it. A card is drawn from these values alone."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Literal

from analysis.anomalies import Episode, Verdict
from analysis.assets import Ref
from analysis.backlog import Backlog
from analysis.changes import Change
from analysis.evidence import Evidence
from analysis.impact import Impact
from analysis.leakage.verdicts import Audit
from analysis.money import AtRisk
from analysis.origins import Origin
from analysis.plans import LinkCard, RaiseIncident, ResolveIncident, RetractProperties, SetProperties, Step
from analysis.policy import Exposure
from analysis.precedent import Cited
from analysis.proxies import Study
from analysis.risk_pattern import pattern_writes
from analysis.severity import Severity
from analysis.suspects import Suspect, Window


class State(StrEnum):
    OPEN = "open"
    APPROVED = "approved"
    CONFIRMED = "confirmed"
    DISMISSED = "dismissed"
    EXPECTED = "expected"
    FALSE_ALARM = "false_alarm"
    RESOLVED = "resolved"
    WITHDRAWN = "withdrawn"  # What it was about is gone, and nobody had decided.
    CORRECTED = (
        "corrected"  # An outcome only: it takes back the earlier decisions, and the finding is open again.
    )
    QUIET = "quiet"  # Not posted while precedent rates it low.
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
    owners: tuple[str, ...] = ()
    sql_diff: str = ""
    origin: Origin | None = None
    precedents: tuple[Cited, ...] = ()
    provisional: Severity = Severity.LOW  # From what it reaches alone.
    lowered: str = ""  # Why precedent lowered that, if it did.
    raised: str = ""  # Why a tag or term raised it, if one did.
    at_risk: AtRisk | None = None
    kind: Literal["change"] = "change"


@dataclass(frozen=True, slots=True)
class Watched:
    """One series of a metric."""

    name: str
    unit: str
    asset: str  # As the settings name it.
    timezone: str
    step: timedelta
    is_whole: bool = True  # False for one segment or column of several.


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """Something that may be an incident."""

    window: Window
    asset: Ref  # Has no URN if it is not in the catalog.
    column: str | None = None
    suspects: tuple[Suspect, ...] = ()
    suspects_total: int = 0
    impact: Impact = field(default_factory=Impact)
    owners: tuple[str, ...] = ()
    unknown: str = ""  # Why the suspects may be incomplete.


@dataclass(frozen=True, kw_only=True)
class EpisodeFacts(Candidate):
    metric: Watched
    episode: Episode
    at_risk: AtRisk | None = None
    kind: Literal["episode"] = "episode"

    @property
    def began(self) -> datetime:
        return self.episode.alerted_at


@dataclass(frozen=True, kw_only=True)
class ReportFacts(Candidate):
    reporter: str
    began: datetime
    kind: Literal["report"] = "report"


@dataclass(frozen=True, slots=True)
class BacklogFacts:
    backlog: Backlog
    kind: Literal["backlog"] = "backlog"


@dataclass(frozen=True, slots=True)
class ExposureFacts:
    exposures: tuple[Exposure, ...] = ()  # The worst ones, worst first.
    total: int = 0
    owners: tuple[str, ...] = ()
    origin: Origin | None = None
    gone: bool = False  # None of them reaches a serving model any more.
    is_summary: bool = False  # Of what was there when the packs were first applied.
    models_checked: int = 0
    blind_spots: tuple[str, ...] = ()
    blind_total: int = 0
    kind: Literal["exposure"] = "exposure"


@dataclass(frozen=True, slots=True)
class ProxyFacts:
    model: Ref
    serving: bool | None
    study: Study
    quality: tuple[tuple[str, float, float], ...]  # Each training metric's name, earlier value and value.
    suspects: tuple[Suspect, ...]
    owners: tuple[str, ...]
    kind: Literal["proxy"] = "proxy"


@dataclass(frozen=True, slots=True)
class ClosingFacts:
    of_finding: int
    host: str
    incident: str  # Its title.
    kind: Literal["closing"] = "closing"


@dataclass(frozen=True, slots=True)
class LeakageFacts:
    audit: Audit
    others: tuple[Ref, ...] = ()  # Models with the very same verdict.
    others_total: int = 0
    owners: tuple[str, ...] = ()
    kind: Literal["leakage"] = "leakage"


CandidateFacts = EpisodeFacts | ReportFacts
Facts = (
    BaselineFacts
    | ChangeFacts
    | EpisodeFacts
    | ReportFacts
    | BacklogFacts
    | ExposureFacts
    | ProxyFacts
    | ClosingFacts
    | LeakageFacts
)


@dataclass(frozen=True, slots=True)
class Finding:
    key: str  # The same observation always has the same key.
    title: str
    severity: Severity
    found_at: datetime
    facts: Facts
    plan: tuple[Step, ...] = ()

    @property
    def subject(self) -> str:
        """The URN in whose history it stands. Empty if it is about no one asset."""
        match facts := self.facts:
            case ChangeFacts() | EpisodeFacts() | ReportFacts():
                return facts.asset.urn
            case ExposureFacts(is_summary=False):
                return facts.exposures[0].model.urn
            case ProxyFacts():
                return facts.model.urn
            case LeakageFacts():
                return facts.audit.model.urn
        return ""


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
    url: str | None = None

    @property
    def choices(self) -> tuple[State, ...]:
        """What a person may decide now, the main choice first."""
        if self.state is State.OPEN:
            match self.finding.facts:
                case EpisodeFacts():
                    return State.CONFIRMED, State.EXPECTED, State.FALSE_ALARM
                case ReportFacts():
                    return State.CONFIRMED, State.DISMISSED
            return State.APPROVED, State.DISMISSED
        # A write that is still on its way could land after the correction that was meant to close it.
        if not self.standing or any(write.state is WriteState.PENDING for write in self.writes):
            return ()
        return (State.RESOLVED, State.CORRECTED) if self.plan_for(State.RESOLVED) else (State.CORRECTED,)

    def plan_for(self, outcome: State, cause_id: int | None = None) -> tuple[Step, ...]:
        if outcome in (State.RESOLVED, State.CORRECTED):
            written = self.standing_steps
            stage = "FIXED" if outcome is State.RESOLVED else "NO_ACTION_REQUIRED"
            raised = (
                [] if self.state is State.RESOLVED else [s for s in written if isinstance(s, RaiseIncident)]
            )
            closing = (ResolveIncident(step.urn, step.asset, stage) for step in raised)
            return (*closing, *(self._retractions() if outcome is State.CORRECTED else ()))
        if outcome not in (State.APPROVED, State.CONFIRMED):
            return ()
        # The incident of a decision that was taken back stays closed, so the next one needs its own.
        again = sum(made.outcome is State.CORRECTED for made in self.decisions)
        plan = tuple(
            replace(step, urn=f"{step.urn}-{again + 1}")
            if again and isinstance(step, RaiseIncident)
            else step
            for step in self.finding.plan
        )
        return (*plan, *self._pattern_of(cause_id))

    @property
    def standing(self) -> tuple[Decision, ...]:
        """The decisions since the last correction."""
        corrections = (n + 1 for n, made in enumerate(self.decisions) if made.outcome is State.CORRECTED)
        return self.decisions[max(corrections, default=0) :]

    @property
    def writes(self) -> list[WriteProgress]:
        return [write for decision in self.standing for write in decision.writes]

    @property
    def standing_steps(self) -> list[Step]:
        """What was written and read back."""
        return [write.step for write in self.writes if write.state is WriteState.VERIFIED]

    @property
    def severity(self) -> Severity:
        return next((made.severity for made in self.standing if made.severity), self.finding.severity)

    @property
    def ended_by_verdict(self) -> bool:
        """Then the episode's end is no recovery."""
        return any(made.verdict in (Verdict.NEW_NORMAL, Verdict.FALSE_ALARM) for made in self.standing)

    def suspect(self, change_id: int | None) -> Suspect | None:
        suspects = facts.suspects if isinstance(facts := self.finding.facts, Candidate) and change_id else ()
        return next((suspect for suspect in suspects if suspect.change_id == change_id), None)

    def _retractions(self) -> list[Step]:
        return [
            RetractProperties(
                step.asset, tuple(dict(step.values)), step.stamped, int(made.at.timestamp() * 1000), step.what
            )
            for made in self.standing
            for write in made.writes
            if write.state is WriteState.VERIFIED and isinstance(step := write.step, SetProperties)
        ]

    def _pattern_of(self, cause_id: int | None) -> tuple[Step, ...]:
        """What a confirmation teaches is written on the asset whose change caused it."""
        cause, facts = self.suspect(cause_id), self.finding.facts
        if not (
            cause and cause.asset and cause.evidence and cause.seen_at and isinstance(facts, CandidateFacts)
        ):
            return ()
        steps = pattern_writes(cause.asset, cause.evidence, facts.began - cause.seen_at)
        link = LinkCard(cause.asset, f"Headwater: a change here was the cause of {self.finding.title}"[:250])
        return (*steps, link) if steps and cause.asset.urn != facts.asset.urn else steps
