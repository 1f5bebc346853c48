"""What is known of a recall, and of what follows one: an erased write, a redeployment and a release."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, Self

from analysis.catalog.assets import Ref
from analysis.findings.facts import NO_ASSET, PlanOptions, RoutingHints, Screen, Unalarming
from analysis.findings.plans import Step
from analysis.recall import RecallScope, RecallStatus, Recovery, Unit, Window


@dataclass(frozen=True, kw_only=True)
class HoldFacts(Unalarming):
    """A finding whose plan depends on which units the recalls hold."""

    holds_mark: int  # The holds that it was drawn from.
    escalation: tuple[str, ...] = ()  # Why it needs a second approver, if it does.

    feature = "recall"
    can_be_undone = False  # A release takes it back, and knows what the other recalls hold.

    def needs_second_approver(self, with_unknown: bool) -> tuple[str, ...]:
        return self.escalation


@dataclass(frozen=True, kw_only=True)
class RecallFacts(HoldFacts):
    reckoning: RecallScope
    window: Window
    dates: str
    proposer: str
    wider_plan: tuple[Step, ...] = ()  # With the unknown units, if there are any.
    wider_escalation: tuple[str, ...] = ()
    is_released: bool = False  # It was approved, and holds no unit any more.
    still_recalled: tuple[Ref, ...] = ()  # The models that may still not be deployed.
    affected_since: tuple[Ref, ...] = ()  # Those of them that were found only after the approval.
    retired: tuple[str, ...] = ()  # Its stand-ins that have been seen not to serve.
    kind: Literal["recall"] = "recall"

    @property
    def subject(self) -> Ref:
        return self.reckoning.source

    def puts_in_doubt(self, is_upheld: bool) -> Iterator[str]:
        proposed = self.reckoning.models_with_fate(RecallStatus.AFFECTED, RecallStatus.UNKNOWN)
        return (model.urn for model in (self.still_recalled if is_upheld else proposed))

    def concern(self, title: str, is_upheld: bool) -> str:
        said = "Recalled" if is_upheld else "A recall waits for approval"
        return f"{said}, over the data of {self.subject.name} ({self.dates})"

    def final_plan(self, plan: tuple[Step, ...], title: str, options: PlanOptions) -> tuple[Step, ...]:
        return self.wider_plan if options.with_unknown else plan

    def needs_second_approver(self, with_unknown: bool) -> tuple[str, ...]:
        return self.wider_escalation if with_unknown else self.escalation


@dataclass(frozen=True, kw_only=True)
class SequelFacts(HoldFacts):
    recall_id: int


@dataclass(frozen=True, kw_only=True)
class RewriteFacts(SequelFacts):
    kind: Literal["rewrite"] = "rewrite"

    subject = NO_ASSET


@dataclass(frozen=True, kw_only=True)
class RedeploymentFacts(SequelFacts):
    """Units that were spared, released or new, and have come to run a recalled model."""

    source: Ref
    dates: str
    models: tuple[Ref, ...]
    units: tuple[Unit, ...]
    recall_url: str | None
    moved_on: tuple[str, ...] = ()  # The units that have left those models since it was decided.
    kind: Literal["redeployment"] = "redeployment"

    @property
    def subject(self) -> Ref:
        return self.models[0]

    @property
    def hints(self) -> RoutingHints:
        return RoutingHints(mentions_owners=True, parent=self.recall_id)


@dataclass(frozen=True, kw_only=True)
class ReleaseFacts(SequelFacts):
    source: Ref
    units: tuple[tuple[Ref, str], ...]  # Each with the clean models that it runs, if it does.
    still_held: int
    held_elsewhere: int
    health: Recovery | None
    asked_by: str
    recall_url: str | None
    cleared: tuple[Ref, ...] = ()  # The recalled models that the catalog now shows to be clean.
    kept: tuple[Ref, ...] = ()  # Those that stay recalled.
    recalled_elsewhere: tuple[Ref, ...] = ()  # Those of the cleared that another recall holds too.
    in_doubt: tuple[tuple[str, str], ...] = ()  # Each released unit that may run a kept model, with that.
    kind: Literal["release"] = "release"

    @property
    def takes_back(self) -> bool:
        """Whether it says that the recall was a mistake, so that its models may be deployed again."""
        return bool(self.asked_by and not self.kept)

    @property
    def subject(self) -> Ref:
        return self.source

    def screened(self, screen: Screen) -> Self:
        if self.health is None:
            return self
        evidence = screen.sentence_about(self.source.urn, self.health.evidence)
        return replace(self, health=replace(self.health, evidence=evidence))
