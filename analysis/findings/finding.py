"""A finding, and all that is stored about it. A card is drawn from these values alone."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from analysis.evidence.risk_pattern import pattern_writes
from analysis.findings.delivery import Routing, Snooze, Unsent
from analysis.findings.facts import (
    Candidate,
    CandidateFacts,
    ChangeFacts,
    EpisodeFacts,
    ExposureFacts,
    Facts,
    HoldFacts,
    LeakageFacts,
    ProxyFacts,
    RecallFacts,
    ReleaseFacts,
    ReportFacts,
)
from analysis.findings.plans import LinkCard, RaiseIncident, ResolveIncident, Step, without_figures
from analysis.findings.severity import Severity
from analysis.findings.undo import PastWrite, anew, undo_plan
from analysis.incidents.suspects import Suspect
from analysis.metrics import Verdict


class State(StrEnum):
    OPEN = "open"
    APPROVED = "approved"
    ENDORSED = "endorsed"  # Approved by one, of the two that it needs.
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
class Finding:
    key: str  # The same observation always has the same key.
    title: str
    severity: Severity
    found_at: datetime
    facts: Facts
    plan: tuple[Step, ...] = ()
    thread_of: int | None = None  # The finding in whose thread its card goes.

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
            case RecallFacts():
                return facts.reckoning.source.urn
            case ReleaseFacts():
                return facts.source.urn
        return ""

    @property
    def is_alarm(self) -> bool:
        """Headwater raised it unasked, about something that may be wrong. Only these are ever kept quiet."""
        if isinstance(facts := self.facts, LeakageFacts):
            return facts.audit.standing.is_suspect
        if isinstance(facts, ExposureFacts):
            return not facts.is_summary
        return isinstance(facts, ChangeFacts | EpisodeFacts | ProxyFacts)


@dataclass(frozen=True, slots=True)
class WriteProgress:
    step: Step
    state: WriteState
    error: str = ""
    was_sent: bool = False  # Not if DataHub was found to be as the step wants it.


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
    with_unknown: bool = False  # A recall's unknown units are stopped too.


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
    routing: Routing | None = None
    held: Unsent | None = None  # Why an open finding has no card yet.
    bundle: int | None = None  # The first finding of the deploy whose card it shares.
    thread_ts: str | None = None  # Set if its own card is in another's thread.
    snooze: Snooze | None = None  # The latest one that was set on its card, until that ends.
    gloss: str = ""  # A language model's words about this version.

    @property
    def choices(self) -> tuple[State, ...]:
        """What a person may decide now, the main choice first."""
        if self.state in (State.OPEN, State.ENDORSED):
            match self.finding.facts:
                case EpisodeFacts():
                    return State.CONFIRMED, State.EXPECTED, State.FALSE_ALARM
                case ReportFacts():
                    return State.CONFIRMED, State.DISMISSED
            return State.APPROVED, State.DISMISSED
        # A recall is taken back by a release, which knows what the other recalls hold.
        if self.state is State.APPROVED and isinstance(self.finding.facts, HoldFacts):
            return ()
        # A write that is still on its way could land after the correction that was meant to close it.
        if not self.standing or any(write.state is WriteState.PENDING for write in self.writes):
            return ()
        return (State.RESOLVED, State.CORRECTED) if self.plan_for(State.RESOLVED) else (State.CORRECTED,)

    @property
    def is_private(self) -> bool:
        return self.routing is not None and self.routing.is_private

    @property
    def needs_card(self) -> bool:
        """Someone has yet to decide it, or to see one of its writes through."""
        latest = self.decisions[-1].writes if self.decisions else ()
        is_unwritten = any(write.state is not WriteState.VERIFIED for write in (*self.writes, *latest))
        return is_unwritten or self.state in (State.OPEN, State.ENDORSED)

    def plan_for(
        self, outcome: State, cause_id: int | None = None, with_unknown: bool = False
    ) -> tuple[Step, ...]:
        if outcome is State.CORRECTED:
            return self._undo_plan()
        if outcome is State.RESOLVED:
            raised = [] if self.state is State.RESOLVED else self.standing_steps
            return tuple(ResolveIncident(s.urn, s.asset) for s in raised if isinstance(s, RaiseIncident))
        if outcome not in (State.APPROVED, State.CONFIRMED):
            return ()
        if with_unknown and isinstance(facts := self.finding.facts, RecallFacts):
            return facts.wider_plan
        undos = sum(made.outcome is State.CORRECTED for made in self.decisions)
        plan = (*anew(self.finding.plan, undos), *self._pattern_of(cause_id))
        hides_figures = self.is_private and isinstance(self.finding.facts, EpisodeFacts)
        return tuple(map(without_figures, plan)) if hides_figures else plan

    def escalation(self, with_unknown: bool) -> tuple[str, ...]:
        facts = self.finding.facts
        if with_unknown and isinstance(facts, RecallFacts):
            return facts.wider_escalation
        return facts.escalation if isinstance(facts, HoldFacts) else ()

    @property
    def endorsement(self) -> Decision | None:
        """The first approval, while it waits for the second."""
        return self.decisions[-1] if self.state is State.ENDORSED else None

    def endorser_of(self, decision: Decision) -> Decision | None:
        earlier = [made for made in self.decisions if made.id < decision.id]
        is_second = (
            earlier and earlier[-1].outcome is State.ENDORSED and self.escalation(decision.with_unknown)
        )
        return earlier[-1] if is_second else None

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

    def _undo_plan(self) -> tuple[Step, ...]:
        written = [
            PastWrite(made.id, write.step, write.state is WriteState.VERIFIED)
            for made in self.standing
            for write in made.writes
            if write.state is WriteState.VERIFIED or write.was_sent
        ]
        # This undo takes the previous one off the card, and its Retry with it.
        previous = [made for made in self.decisions if made.outcome is State.CORRECTED][-1:]
        left = [write.step for made in previous for write in made.writes if write.state is WriteState.FAILED]
        return (*left, *undo_plan(written))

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
