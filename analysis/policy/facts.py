"""What is known of restricted attributes that reach serving models, and of one table's repair."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from analysis.catalog.assets import PathStep, Ref
from analysis.evidence import Tier
from analysis.evidence.origins import Origin
from analysis.findings import APPROVE_OR_DISMISS
from analysis.findings.facts import DEPLOY, NO_ASSET, Facts, RoutingHints, Unalarming
from analysis.policy import Exposure
from analysis.summaries.briefing import LISTED


def tier_of(exposure: Exposure) -> str:
    if exposure.selects_rows:
        return "Training rows"
    return Tier.PROVEN if exposure.route.is_proven else "Possible"


@dataclass(frozen=True)
class ExposureFacts(Facts):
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

    feature = "policy"
    outcomes = APPROVE_OR_DISMISS

    @property
    def subject(self) -> Ref:
        return NO_ASSET if self.is_summary else self.exposures[0].model

    @property
    def is_alarm(self) -> bool:
        return not self.is_summary

    @property
    def tier(self) -> str:
        return tier_of(self.exposures[0]) if self.exposures else ""

    @property
    def hints(self) -> RoutingHints:
        return RoutingHints("" if self.is_summary else DEPLOY)

    @property
    def columns_at_issue(self) -> tuple[PathStep, ...]:
        return tuple(PathStep(exposure.table.urn, exposure.column) for exposure in self.exposures)

    def puts_in_doubt(self, is_upheld: bool) -> Iterator[str]:
        return (exposure.model.urn for exposure in self.exposures if not self.gone)

    def briefing(self, title: str) -> Iterator[str]:
        for exposure in self.exposures[:LISTED]:
            yield f"Restricted attribute: {exposure.summary}. It is {exposure.standing}."
            yield f"Evidence: {exposure.evidence}"
        if self.gone:
            yield "The path is no longer there."


@dataclass(frozen=True)
class ClosingFacts(Unalarming):
    """An offer to resolve one of the incidents that an earlier approval filed."""

    of_finding: int
    host: str
    incident: str  # Its title.
    kind: Literal["closing"] = "closing"

    feature = "closing"
    subject = NO_ASSET

    @property
    def hints(self) -> RoutingHints:
        return RoutingHints(f"repairs of {self.of_finding}", parent=self.of_finding)
