"""What is known of a model whose features give away a protected group."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, Self

from analysis.catalog.assets import PathStep, Ref
from analysis.evidence import Tier
from analysis.findings import APPROVE_OR_DISMISS
from analysis.findings.facts import DEPLOY, Facts, RoutingHints, Screen
from analysis.incidents.suspects import Suspect
from analysis.proxies import Study, words
from analysis.summaries.briefing import LISTED, SERVING, suspect_lines


@dataclass(frozen=True)
class ProxyFacts(Facts):
    model: Ref
    serving: bool | None
    study: Study
    quality: tuple[tuple[str, float, float], ...]  # Each training metric's name, earlier value and value.
    suspects: tuple[Suspect, ...]
    owners: tuple[str, ...]
    kind: Literal["proxy"] = "proxy"

    feature = "proxy"
    outcomes = APPROVE_OR_DISMISS

    @property
    def subject(self) -> Ref:
        return self.model

    @property
    def is_alarm(self) -> bool:
        return True

    @property
    def tier(self) -> str:
        return Tier.MEASURED

    @property
    def hints(self) -> RoutingHints:
        return RoutingHints(DEPLOY, is_slow=True)

    @property
    def columns_at_issue(self) -> tuple[PathStep, ...]:
        causes = [cause for proxy in self.study.proxies for cause in proxy.causes]
        blamed = [cause for cause in causes if cause.confirmed] or causes
        return tuple(PathStep(self.model.urn, cause.feature) for cause in blamed)

    def briefing(self, title: str) -> Iterator[str]:
        yield f"Proxy: {title}"
        for proxy in self.study.proxies[:LISTED]:
            # A group's name is a cell of the protected column.
            yield f"A group of {proxy.group.attribute}: {words.measured(proxy)} {words.causes(proxy)}"
        yield f"The model {SERVING[self.serving]}."
        yield from suspect_lines(self.suspects)

    def screened(self, screen: Screen) -> Self:
        return replace(self, suspects=screen.suspects(self.suspects)) if self.suspects else self
