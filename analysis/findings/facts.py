"""The interface between one kind of finding and the code that all kinds share."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol, Self

from analysis.catalog.assets import PathStep, Ref
from analysis.changes import Change
from analysis.findings import APPROVE_OR_DISMISS, State
from analysis.findings.plans import Step
from analysis.graph.impact import Audience, Impact
from analysis.health.suspects import FaultSuspect
from analysis.incidents.suspects import Suspect

NO_ASSET = Ref("", "")
DEPLOY = "deploy"  # The group of all that one update of the catalog can set off.


@dataclass(frozen=True, slots=True)
class Belonging:
    """An asset's domains, owners and labels, by URN."""

    domains: tuple[str, ...] = ()
    owners: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class RoutingHints:
    """What scope, routes, snoozes and grouping need to know of a finding, besides its subject."""

    group: str = ""  # Findings of one group that arrive together share a card. Empty never shares one.
    changes: tuple[Change, ...] = ()  # Routes and snoozes also match their kinds and their columns' labels.
    columns: tuple[str, ...] = ()  # Those of its subject that it is about.
    before: Belonging | None = None  # Whose the asset was, since one that is removed can no longer say.
    series: str = ""  # The metric or segment that it is about. No scope excludes a declared metric.
    is_segment: bool = False
    segments: tuple[str, ...] = ()  # The series that moved, if it is about several.
    has_recovered: bool = False
    mentions_owners: bool = False  # Although it is no alarm.
    parent: int | None = None  # The finding in whose channel it belongs.
    is_slow: bool = False  # It comes of a study, which can end long after its cause was posted.


@dataclass(frozen=True, slots=True)
class PlanOptions:
    """What the approver chose, and where, as far as that changes what is written."""

    cause_id: int | None
    with_unknown: bool
    is_private: bool


class Screen(Protocol):
    """Hides what came from findings and metrics that a reader may not see."""

    def suspects(self, suspects: Sequence[Suspect]) -> tuple[Suspect, ...]: ...

    def faults(self, faults: Sequence[FaultSuspect]) -> tuple[FaultSuspect, ...]: ...

    def may_see_fault(self, key: str, urn: str, kind: str) -> bool: ...

    @property
    def reads_every_route(self) -> bool: ...

    def may_see_metric(self, name: str) -> bool: ...

    def sentence_about(self, urn: str, sentence: str) -> str: ...


class Facts(Protocol):
    """What one kind of finding knows. Each kind is a frozen dataclass, which is stored as JSON."""

    kind: str  # A field with a constant default. It is stored, so it never changes.
    feature: ClassVar[str]  # What routes and snoozes call it.
    outcomes: ClassVar[tuple[State, ...]]  # What a person may decide while it is open, the main choice first.

    @property
    @abstractmethod
    def subject(self) -> Ref:
        """The asset in whose history it stands, or `NO_ASSET`."""

    @property
    @abstractmethod
    def is_alarm(self) -> bool:
        """Whether Headwater raised it unasked, about something that may be wrong. Only these can be muted."""

    @abstractmethod
    def briefing(self, title: str) -> Iterable[str]:
        """Yields all that a language model may be told of an alarm: no person's name, and no cell's value."""

    # Most kinds leave the rest as it is.

    can_be_undone: ClassVar[bool] = True
    is_only_a_risk: ClassVar[bool] = False  # On a shared card, it gives way to a harm of the same severity.

    @property
    def tier(self) -> str:
        """The evidence label for its notification and for lists, if it has one."""
        return ""

    @property
    def figures(self) -> str:
        """A few words on what was measured, which any reader of its title may see, for a line in a list."""
        return ""

    @property
    def reached(self) -> Impact:
        return Impact()

    @property
    def hints(self) -> RoutingHints:
        return RoutingHints(self.feature if self.is_alarm else "")

    @property
    def columns_at_issue(self) -> tuple[PathStep, ...]:
        """What "this column" means in its thread. It may be a whole table, or a model's input by name."""
        return tuple(PathStep(self.subject.urn, column) for column in self.hints.columns)

    def puts_in_doubt(self, is_upheld: bool) -> Iterable[str]:
        """Lists the assets that cannot be trusted while it waits for a decision, or stands."""
        may_be_incident = State.CONFIRMED in self.outcomes  # A person's report is no alarm, but counts.
        if not (self.is_alarm or may_be_incident) or self.hints.has_recovered:
            return ()
        models = self.reached.hits(Audience.SERVING, Audience.MAYBE_SERVING)
        return (self.subject.urn, *(hit.asset.urn for hit in models))

    def concern(self, title: str, is_upheld: bool) -> str:
        """Says so in a line beside such an asset. Agents read it too, so it holds no cell's value."""
        return title

    def cause(self, change_id: int | None) -> Suspect | None:
        """Returns the suspect with that id, if a confirmation may name it as the cause."""
        return None

    def faulty_table(self, key: str) -> FaultSuspect | None:
        """Returns the table's fault with that key, if a confirmation may name it as the cause."""
        return None

    def final_plan(self, plan: tuple[Step, ...], title: str, options: PlanOptions) -> tuple[Step, ...]:
        """Returns what an approval writes, given the finding's plan and what the approver chose."""
        return plan

    def needs_second_approver(self, with_unknown: bool) -> tuple[str, ...]:
        """Returns the reasons why one approval is not enough, if there are any."""
        return ()

    def screened(self, screen: Screen) -> Self:
        """Returns these facts without what they quote from other findings that the screen hides."""
        return self


class Unalarming(Facts):
    """A finding that only informs, or that a person asked for. No language model is told of it."""

    outcomes: ClassVar[tuple[State, ...]] = APPROVE_OR_DISMISS
    is_alarm = False

    def briefing(self, title: str) -> Iterable[str]:
        return ()
