"""What is known of a leakage audit's verdict."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from analysis.catalog.assets import PathStep, Ref
from analysis.evidence import Tier
from analysis.findings import APPROVE_OR_DISMISS
from analysis.findings.facts import DEPLOY, Facts, RoutingHints
from analysis.leakage.verdicts import Audit, CheckMethod, LeakageVerdict
from analysis.leakage.words import ROUTES
from analysis.summaries.briefing import LISTED, SERVING


def tier_of(audit: Audit) -> str:
    if audit.route is CheckMethod.REBUILD:
        return Tier.MEASURED
    is_certain = audit.standing in (LeakageVerdict.CONFIRMED, LeakageVerdict.CLEAR_FOR_RELEASE)
    if audit.route is CheckMethod.SQL_PROOF and is_certain:
        return Tier.PROVEN
    return "Possible" if audit.standing.is_suspect else "the catalog"


@dataclass(frozen=True)
class LeakageFacts(Facts):
    audit: Audit
    others: tuple[Ref, ...] = ()  # Models with the very same verdict.
    others_total: int = 0
    owners: tuple[str, ...] = ()
    kind: Literal["leakage"] = "leakage"

    feature = "leakage"
    outcomes = APPROVE_OR_DISMISS

    @property
    def subject(self) -> Ref:
        return self.audit.model

    @property
    def is_alarm(self) -> bool:
        return self.audit.standing.is_suspect

    @property
    def tier(self) -> str:
        return tier_of(self.audit) if self.is_alarm else ""

    @property
    def hints(self) -> RoutingHints:
        return RoutingHints(DEPLOY, is_slow=True)

    @property
    def columns_at_issue(self) -> tuple[PathStep, ...]:
        checks = [check for check in self.audit.checks if check.standing.is_suspect] or self.audit.checks
        return tuple(
            PathStep(check.table.urn, name)
            for check in checks
            if check.table
            for name in check.features or [""]
        )

    def puts_in_doubt(self, is_upheld: bool) -> Iterator[str]:
        return (model.urn for model in (self.audit.model, *self.others) if self.is_alarm)

    def briefing(self, title: str) -> Iterator[str]:
        yield f"Target leakage: {title}"
        yield f"Settled by {ROUTES[self.audit.route]}."
        for check in self.audit.checks[:LISTED]:
            if check.standing.is_suspect and check.table and check.source:
                yield f"{check.table.name} reads {check.source}, which is filled after the decision."
        yield f"The model {SERVING[self.audit.serving]}."
