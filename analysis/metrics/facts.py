"""What is known of a metric's episode."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal, Self

from analysis.evidence import Tier
from analysis.evidence.money import AtRisk
from analysis.findings import State
from analysis.findings.facts import PlanOptions, RoutingHints, Screen
from analysis.findings.plans import LinkCard, RaiseIncident, Step
from analysis.incidents.facts import Candidate
from analysis.metrics import Episode
from analysis.summaries.briefing import impact_lines, suspect_lines
from analysis.wording import amount

# What follows a metric's name in the name of one of its series: "Revenue (EU)", "Sales: net (EU)".
_SEGMENT = re.compile(r" \(|: ")


@dataclass(frozen=True, slots=True)
class WatchedSeries:
    """One series of a metric."""

    name: str
    unit: str
    asset: str  # As the settings name it.
    timezone: str
    step: timedelta
    is_whole: bool = True  # False for one segment or column of several.


@dataclass(frozen=True, kw_only=True)
class EpisodeFacts(Candidate):
    metric: WatchedSeries
    episode: Episode
    at_risk: AtRisk | None = None
    kind: Literal["episode"] = "episode"

    feature = "metric"
    outcomes = (State.CONFIRMED, State.EXPECTED, State.FALSE_ALARM)

    @property
    def started_at(self) -> datetime:
        return self.episode.alerted_at

    @property
    def is_alarm(self) -> bool:
        return True

    @property
    def tier(self) -> str:
        return Tier.MEASURED

    @property
    def hints(self) -> RoutingHints:
        """Episodes share a card if they have the same first suspect or, with none, the same asset."""
        cause = self.suspects[0].change_id if self.suspects else self.asset.urn or self.asset.name
        return RoutingHints(
            f"metrics moved by {cause}",
            columns=(self.column,) if self.column else (),
            series=self.metric.name,
            is_segment=not self.metric.is_whole,
            has_recovered=self.episode.ended_at is not None,
        )

    def movement(self, name: str) -> str:
        """Says how the series moved, as in "Revenue fell to $13,314, expected $23,817"."""
        episode, unit = self.episode, self.metric.unit
        moved = "fell" if episode.value < episode.expected else "rose"
        mean = f" on average over {episode.span} readings" if episode.span > 1 else ""
        value, expected = amount(episode.value, unit), amount(episode.expected, unit)
        return f"{name} {moved} to {value}{mean}, expected {expected}"

    def briefing(self, title: str) -> Iterator[str]:
        metric, episode = self.metric, self.episode
        # A segment's name is a cell.
        name = metric.name if metric.is_whole else f"One segment of {_SEGMENT.split(metric.name)[0]}"
        yield f"Metric: {self.movement(name)}"
        yield f"Normal band: {amount(episode.low, metric.unit)} to {amount(episode.high, metric.unit)}"
        yield f"Measured on: {self.asset.name}"
        if episode.ended_at:
            yield "It has moved again since." if episode.superseded else "It has recovered since."
        yield from suspect_lines(self.suspects)
        yield from impact_lines(self.impact, self.at_risk)

    def final_plan(self, plan: tuple[Step, ...], title: str, options: PlanOptions) -> tuple[Step, ...]:
        plan = super().final_plan(plan, title, options)
        return tuple(map(_without_figures, plan)) if options.is_private else plan

    def screened(self, screen: Screen) -> Self:
        metric = self.at_risk.baseline.metric if self.at_risk else ""
        is_hidden = metric and metric != self.metric.name and not screen.may_see_metric(metric)
        return replace(super().screened(screen), at_risk=None if is_hidden else self.at_risk)


def _without_figures(step: Step) -> Step:
    """Takes a private alert's figures out of a write, which everyone who can read DataHub will see."""
    if isinstance(step, RaiseIncident):
        title = f"A metric that is measured on {step.asset.name} left its usual range"[:250]
        return replace(step, title=title, description="Its figures are in a private Slack channel.")
    if isinstance(step, LinkCard):
        return replace(step, label="Headwater: a metric’s alert, in a private Slack channel")
    return step
