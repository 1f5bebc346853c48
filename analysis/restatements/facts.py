"""What is known of a metric's restated history."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from analysis.evidence import Tier
from analysis.findings import State
from analysis.findings.facts import PlanOptions, RoutingHints
from analysis.findings.plans import LinkCard, RaiseIncident, Step, fingerprint
from analysis.incidents.facts import Candidate
from analysis.summaries.briefing import impact_lines, suspect_lines
from analysis.wording import count, percent_change, period_name

RESTATED_TOGETHER = "metrics were restated together"


@dataclass(frozen=True, slots=True)
class RestatedSegment:
    name: str
    share: float  # Of all the segments' changes.
    before: float
    after: float

    @property
    def in_words(self) -> str:
        share = f"{self.share:.0%}" if self.share >= 0.01 else "under 1%"
        return f"{percent_change(self.before, self.after)}, {share} of the change"


@dataclass(frozen=True, slots=True)
class ChartPoint:
    at: datetime
    before: float | None
    after: float | None


@dataclass(frozen=True, slots=True)
class Restatement:
    """The net change from the accepted history. `before` and `after` are means of the restated periods."""

    periods: int
    first: datetime
    last: datetime
    before: float
    after: float
    size: float  # The changes, whichever way they go, as a share of the values before.
    vanished: int = 0
    zeroed: int = 0
    segments: tuple[RestatedSegment, ...] = ()  # Those with the largest shares.
    segments_restated: int = 0
    segments_total: int = 0  # 0 for a metric that is one series.
    chart: tuple[ChartPoint, ...] = ()

    @property
    def factor(self) -> float | None:
        return self.after / self.before if self.before else None

    @property
    def change(self) -> str:
        """Words the change, as in "−40%"."""
        if self.before and abs(self.after - self.before) < self.size * abs(self.before) / 4:
            is_split = self.segments_restated > 1
            return (
                "up and down, with little change in total" if is_split else f"up and down by {self.size:.0%}"
            )
        return percent_change(self.before, self.after)

    def is_no_worse_than(self, other: "Restatement") -> bool:
        """Whether it is about as large at most, and wipes out no more periods.

        A fall is measured against what is left, so that it is as large as the rise that undoes it.
        """
        is_wider = self.periods > 1.5 * other.periods
        wipes_more = self.vanished + self.zeroed > 1.5 * (other.vanished + other.zeroed)
        return not (is_wider or wipes_more) and self._reach <= 1.25 * other._reach

    @property
    def _reach(self) -> float:
        return self.size / max(min(self.factor or 0, 1), 0.01)


@dataclass(frozen=True, kw_only=True)
class RestatementFacts(Candidate):
    metric: str
    declared_asset: str  # As the settings name it.
    unit: str
    timezone: str
    step: timedelta
    seen_at: datetime
    restatement: Restatement
    repaired_at: datetime | None = None
    kind: Literal["restatement"] = "restatement"

    feature = "metric"
    outcomes = (State.CONFIRMED, State.EXPECTED, State.FALSE_ALARM)

    @property
    def started_at(self) -> datetime:
        """When it was seen. The restated periods are older, but were right until then."""
        return self.seen_at

    @property
    def is_alarm(self) -> bool:
        return True

    @property
    def tier(self) -> str:
        return Tier.MEASURED

    @property
    def hints(self) -> RoutingHints:
        return RoutingHints(
            RESTATED_TOGETHER,
            columns=(self.column,) if self.column else (),
            series=self.metric,
            has_recovered=self.repaired_at is not None,
        )

    @property
    def fingerprint(self) -> str:
        told = self.restatement
        return fingerprint([told.first, told.last, told.periods, told.after])

    @property
    def move(self) -> str:
        return "restatement"

    @property
    def period(self) -> str:
        """What one reading covers, such as "day"."""
        return period_name(self.step)

    @property
    def summary(self) -> str:
        """Says what happened, as in "70 closed days were restated: −40%"."""
        told = self.restatement
        periods = f"{count(told.periods, f'closed {self.period}')} {'was' if told.periods == 1 else 'were'}"
        is_partial = told.segments_restated < told.segments_total
        where = f" in {told.segments_restated:,} of {told.segments_total:,} segments" if is_partial else ""
        return f"{periods} restated{where}: {told.change}"

    @property
    def dates(self) -> str:
        """Gives the first and the last restated day, in the metric's time zone."""
        ends = (self.restatement.first, self.restatement.last)
        days = (at.astimezone(ZoneInfo(self.timezone)) for at in ends)
        return " to ".join(dict.fromkeys(f"{day.day} {day:%b %Y}" for day in days))

    def briefing(self, title: str) -> Iterator[str]:
        # A segment's name is a cell, so segments are only counted.
        yield f"Metric: {self.metric}: {self.summary}"
        yield f"Its past values changed between two reads, for {self.dates}."
        yield f"Measured on: {self.asset.name}"
        if self.repaired_at:
            yield "Its history has been restored since."
        yield from suspect_lines(self.suspects)
        yield from impact_lines(self.impact, None)

    def final_plan(self, plan: tuple[Step, ...], title: str, options: PlanOptions) -> tuple[Step, ...]:
        plan = super().final_plan(plan, title, options)
        return tuple(map(_without_figures, plan)) if options.is_private else plan


def _without_figures(step: Step) -> Step:
    """Takes a private alert's figures out of a write, which everyone who can read DataHub will see."""
    if isinstance(step, RaiseIncident):
        title = f"The history of a metric that is measured on {step.asset.name} was restated"[:250]
        return replace(step, title=title, description="Its figures are in a private Slack channel.")
    if isinstance(step, LinkCard):
        return replace(step, label="Headwater: a metric’s alert, in a private Slack channel")
    return step
