"""What is known of a candidate incident, of one that a person reports, and of an imported past."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import ClassVar, Literal, Self

from analysis.catalog.assets import PathStep, Ref
from analysis.changes import Change
from analysis.evidence.risk_pattern import pattern_writes
from analysis.findings import State
from analysis.findings.facts import NO_ASSET, Facts, PlanOptions, RoutingHints, Screen, Unalarming
from analysis.findings.plans import LinkCard, Step
from analysis.graph import Graph
from analysis.graph.impact import Impact
from analysis.health.suspects import FaultSuspect, KnownFault
from analysis.incidents.suspects import Suspect, SuspectWindow
from analysis.measuring import Proof


@dataclass(frozen=True, kw_only=True)
class Candidate(Facts):
    """Something that may be an incident. A person confirms it, and names its cause among the suspects."""

    window: SuspectWindow
    asset: Ref  # Has no URN if it is not in the catalog.
    column: str | None = None
    suspects: tuple[Suspect, ...] = ()
    suspects_total: int = 0
    impact: Impact = field(default_factory=Impact)
    owners: tuple[str, ...] = ()
    unknown: str = ""  # Why the suspects may be incomplete.
    proof: Proof | None = None
    inputs: tuple[PathStep, ...] = ()  # The columns that a metric's query reads, such as its time.
    faults: tuple[FaultSuspect, ...] = ()  # Late loads, short loads and failing tests upstream.

    incident_type: ClassVar[str] = "OPERATIONAL"  # As DataHub files it.

    def ends(self, graph: Graph) -> list[PathStep]:
        """Lists where a suspect has to arrive, as far as the catalog still has those places."""
        ends = (PathStep(self.asset.urn, self.column or ""), *self.inputs)
        return [end for end in ends if end.urn in graph]

    @property
    @abstractmethod
    def started_at(self) -> datetime: ...

    @property
    def fingerprint(self) -> str:
        """Tells one state of a metric's move from another, of which a proof says nothing."""
        return ""

    def may_follow(self, known: KnownFault) -> bool:
        """Whether a table's fault can be among its suspects, if it lies upstream and came in time."""
        return True

    @property
    def move(self) -> str:
        """What the metric did, such as "drop"."""
        return "move"

    @property
    def subject(self) -> Ref:
        return self.asset

    @property
    def reached(self) -> Impact:
        return self.impact

    def cause(self, change_id: int | None) -> Suspect | None:
        return next((one for one in self.suspects if change_id and one.change_id == change_id), None)

    def faulty_table(self, key: str) -> FaultSuspect | None:
        return next((one for one in self.faults if one.key == key), None)

    def final_plan(self, plan: tuple[Step, ...], title: str, options: PlanOptions) -> tuple[Step, ...]:
        return *plan, *self.writes_on_cause(options.cause_id, title)

    def writes_on_cause(self, change_id: int | None, title: str) -> tuple[Step, ...]:
        """Plans the risk pattern and the link that a confirmation puts on the asset that caused it."""
        cause = self.cause(change_id)
        if not (cause and cause.asset and cause.evidence and cause.seen_at):
            return ()
        steps = pattern_writes(cause.asset, cause.evidence, self.started_at - cause.seen_at)
        link = LinkCard(cause.asset, f"Headwater: a change here was the cause of {title}"[:250])
        return (*steps, link) if steps and cause.asset.urn != self.asset.urn else steps

    def screened(self, screen: Screen) -> Self:
        if not (self.suspects or self.faults):
            return self
        return replace(self, suspects=screen.suspects(self.suspects), faults=screen.faults(self.faults))


@dataclass(frozen=True, kw_only=True)
class ReportFacts(Candidate, Unalarming):
    reporter: str
    began: datetime
    kind: Literal["report"] = "report"

    feature = "incident"
    tier = "a report"
    outcomes = (State.CONFIRMED, State.DISMISSED)

    @property
    def started_at(self) -> datetime:
        return self.began

    @property
    def hints(self) -> RoutingHints:
        return RoutingHints(columns=(self.column,) if self.column else (), mentions_owners=True)


@dataclass(frozen=True, slots=True)
class OldChange:
    at: datetime
    change: Change
    deploy: int  # Changes that went out together share it.
    author: str = ""
    documented: bool | None = None
    author_left: bool = False


@dataclass(frozen=True, slots=True)
class OldIncident:
    at: datetime
    asset: str
    title: str
    cause: int | None = None  # An index into the backlog's changes.
    cause_is_guess: bool = False


@dataclass(frozen=True, slots=True)
class Backlog:
    """A team's past, from a file or from DataHub. It counts as evidence once a person approves it."""

    source: str
    changes: tuple[OldChange, ...]
    incidents: tuple[OldIncident, ...]
    remarks: tuple[str, ...] = ()  # What the person who approves it should know.


@dataclass(frozen=True)
class BacklogFacts(Unalarming):
    backlog: Backlog
    kind: Literal["backlog"] = "backlog"

    feature = "backlog"
    subject = NO_ASSET
