"""A finding, and all that is stored about it. A card is drawn from these values alone."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Generic, cast

from typing_extensions import TypeVar

from analysis.findings import UNDECIDED, Severity, State, WriteState
from analysis.findings.delivery import Routing, Snooze, Unsent
from analysis.findings.facts import Facts, PlanOptions
from analysis.findings.plans import AddTag, RaiseIncident, ResolveIncident, Step, TakeBack
from analysis.findings.undo import PastWrite, anew, undo_plan
from analysis.metrics import Verdict

AnyFacts = TypeVar("AnyFacts", bound=Facts, default=Facts, covariant=True)
SomeFacts = TypeVar("SomeFacts", bound=Facts)


@dataclass(frozen=True, slots=True)
class Finding(Generic[AnyFacts]):
    key: str  # The same observation always has the same key.
    title: str
    severity: Severity
    found_at: datetime
    facts: AnyFacts
    plan: tuple[Step, ...] = ()
    thread_of: int | None = None  # The finding in whose thread its card goes.
    corrections: tuple[Step, ...] = ()  # What an undo must also write, where others have relied on it.
    corrections_of: int = 0  # The decision whose undo those are for.

    @property
    def subject(self) -> str:
        """The URN in whose history it stands. Empty if it is about no one asset."""
        return self.facts.subject.urn

    @property
    def is_alarm(self) -> bool:
        return self.facts.is_alarm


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
    cause_fault: str = ""  # The key of a table's fault, if that was named as the cause and no change was.


@dataclass(frozen=True, slots=True)
class Case(Generic[AnyFacts]):
    """A stored finding with what has happened to it."""

    id: int
    version: int
    state: State
    finding: Finding[AnyFacts]
    note: str = ""  # Why it was last revised, withdrawn or left unposted.
    decisions: tuple[Decision, ...] = ()
    channel: str | None = None
    ts: str | None = None
    chart: str | None = None  # A file in Slack.
    url: str | None = None
    routing: Routing | None = None
    held: Unsent | None = None  # Why an open finding has no card yet.
    bundle: int | None = None  # The first of the findings whose card it shares.
    thread_ts: str | None = None  # Set if its own card is in another's thread.
    snooze: Snooze | None = None  # The latest one that was set on its card, until that ends.
    summary: str = ""  # A language model's words about this version.
    closed_incidents: frozenset[str] = frozenset()  # Those of its incidents that others have resolved.

    @property
    def facts(self) -> AnyFacts:
        return self.finding.facts

    @property
    def choices(self) -> tuple[State, ...]:
        """What a person may decide now, the main choice first."""
        if self.state in UNDECIDED:
            return self.facts.outcomes
        if self.state is State.APPROVED and not self.facts.can_be_undone:
            return ()
        # A write that is still on its way could land after the correction that was meant to close it.
        if not self.standing or any(write.state is WriteState.PENDING for write in self.writes):
            return ()
        return (State.RESOLVED, State.CORRECTED) if self.plan_for(State.RESOLVED) else (State.CORRECTED,)

    @property
    def open_incidents(self) -> list[RaiseIncident]:
        """The incidents that it filed in DataHub, and that nobody has resolved."""
        filed = () if self.state is State.RESOLVED else self.standing_steps
        return [s for s in filed if isinstance(s, RaiseIncident) and s.urn not in self.closed_incidents]

    @property
    def corrections(self) -> tuple[Step, ...]:
        is_current = self.standing and self.standing[0].id == self.finding.corrections_of
        return self.finding.corrections if is_current else ()

    @property
    def is_ongoing(self) -> bool:
        """Whether a person upheld it, and nobody has resolved it since, in Slack or in DataHub."""
        is_upheld = self.state in (State.APPROVED, State.CONFIRMED)
        return is_upheld and (bool(self.open_incidents) or not self.closed_incidents)

    @property
    def is_resolved(self) -> bool:
        """Whether an approved finding has been resolved since, in Slack or in DataHub."""
        return self.state in (State.APPROVED, State.RESOLVED) and not self.is_ongoing

    @property
    def is_private(self) -> bool:
        return self.routing is not None and self.routing.is_private

    @property
    def needs_card(self) -> bool:
        """Whether someone has yet to decide it, or to see one of its writes through."""
        latest = self.decisions[-1].writes if self.decisions else ()
        is_unwritten = any(write.state is not WriteState.VERIFIED for write in (*self.writes, *latest))
        return is_unwritten or self.state in UNDECIDED

    @property
    def has_failed_write(self) -> bool:
        return any(write.state is WriteState.FAILED for made in self.shown_decisions for write in made.writes)

    @property
    def shown_decisions(self) -> tuple[Decision, ...]:
        """Those on its card: the ones that stand, and the undo before them."""
        return self.decisions[max(len(self.decisions) - len(self.standing) - 1, 0) :]

    def plan_for(
        self, outcome: State, cause_id: int | None = None, with_unknown: bool = False
    ) -> tuple[Step, ...]:
        """Returns the DataHub writes that deciding it in this way would permit."""
        if outcome is State.CORRECTED:
            return self._undo_plan()
        if outcome is State.RESOLVED:
            return self._resolve_plan()
        if outcome not in (State.APPROVED, State.CONFIRMED):
            return ()
        undos = sum(made.outcome is State.CORRECTED for made in self.decisions)
        options = PlanOptions(cause_id, with_unknown, self.is_private)
        return self.facts.final_plan(anew(self.finding.plan, undos), self.finding.title, options)

    def cause_named_in(self, decision: Decision) -> str:
        change, fault = self.facts.cause(decision.cause_id), self.facts.faulty_table(decision.cause_fault)
        return change.change.summary if change else fault.summary if fault else "unknown"

    @property
    def endorsement(self) -> Decision | None:
        """The first approval, while it waits for the second."""
        return self.decisions[-1] if self.state is State.ENDORSED else None

    def endorser_of(self, decision: Decision) -> Decision | None:
        earlier = [made for made in self.decisions if made.id < decision.id]
        is_second = earlier and earlier[-1].outcome is State.ENDORSED
        return earlier[-1] if is_second and self.facts.needs_second_approver(decision.with_unknown) else None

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
        """Whether a person's verdict ended its episode, which is then no recovery."""
        return any(made.verdict in (Verdict.NEW_NORMAL, Verdict.FALSE_ALARM) for made in self.standing)

    def _resolve_plan(self) -> tuple[Step, ...]:
        """Closes the incidents that are still open, and removes the tags that flagged them."""
        if not self.open_incidents and (self.state is State.RESOLVED or not self.closed_incidents):
            return ()
        tags = (
            TakeBack(made.id, write.step)
            for made in self.standing
            for write in made.writes
            if write.state is WriteState.VERIFIED and isinstance(write.step, AddTag)
        )
        return (*(ResolveIncident(step.urn, step.asset) for step in self.open_incidents), *tags)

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
        return (*left, *undo_plan(written), *self.corrections)


def of_kind(cases: Iterable[Case], kind: type[SomeFacts]) -> list[Case[SomeFacts]]:
    """Selects the cases of one kind, and tells the type checker which facts they have."""
    return [cast(Case[SomeFacts], case) for case in cases if isinstance(case.facts, kind)]
