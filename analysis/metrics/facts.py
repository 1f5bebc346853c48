"""What is known of a metric's episode, or of the episodes of its segments that moved together."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import Enum, auto
from typing import Literal, Self

from analysis.evidence import Tier
from analysis.evidence.money import AtRisk
from analysis.findings import State
from analysis.findings.facts import PlanOptions, RoutingHints, Screen
from analysis.findings.plans import LinkCard, RaiseIncident, Step, fingerprint
from analysis.incidents.facts import Candidate
from analysis.metrics import Episode
from analysis.summaries.briefing import impact_lines, suspect_lines
from analysis.wording import amount, shortened

# What follows a metric's name in the name of one of its series: "Revenue (EU)", "Sales: net (EU)".
_SEGMENT = re.compile(r" \(|: ")
MOVED_TOGETHER = "metrics moved together"


@dataclass(frozen=True, slots=True)
class WatchedSeries:
    """One series of a metric."""

    name: str
    unit: str
    asset: str  # As the settings name it.
    timezone: str
    step: timedelta
    is_whole: bool = True  # False for one segment or column of several.


class Course(Enum):
    """What has become of an episode. Several together take the first of these that any of them has."""

    ONGOING = auto()
    SETTLED = auto()
    MOVED_AGAIN = auto()
    RECOVERED = auto()


_SINCE = {
    Course.SETTLED: "It has stayed at its new level since.",
    Course.MOVED_AGAIN: "It has moved again since.",
    Course.RECOVERED: "It has recovered since.",
}


@dataclass(frozen=True, slots=True)
class Move:
    """One series' episode. In a breakdown, `measure` is the series' name without its segment."""

    metric: WatchedSeries
    episode: Episode
    measure: str = ""

    @property
    def fell(self) -> bool:
        return self.episode.value < self.episode.expected

    @property
    def size(self) -> float:
        return abs(self.episode.value - self.episode.expected)

    @property
    def relative_size(self) -> float:
        return self.size / abs(self.episode.expected) if self.episode.expected else 0

    @property
    def onset(self) -> datetime:
        """The first of the readings whose mean was unusual."""
        return self.episode.alerted_at - (self.episode.span - 1) * self.metric.step

    @property
    def course(self) -> Course:
        if self.episode.ended_at is None:
            return Course.ONGOING
        if self.episode.settled:
            return Course.SETTLED
        return Course.MOVED_AGAIN if self.episode.superseded else Course.RECOVERED

    def in_words(self, name: str) -> str:
        """Says how the series moved, as in "Revenue fell to $13,314, expected $23,817"."""
        episode, unit = self.episode, self.metric.unit
        mean = f" on average over {episode.span} readings" if episode.span > 1 else ""
        value, expected = amount(episode.value, unit), amount(episode.expected, unit)
        return f"{name} {'fell' if self.fell else 'rose'} to {value}{mean}, expected {expected}"


def move_name(moves: Iterable[Move]) -> str:
    falls = {move.fell for move in moves}
    return "drop" if falls == {True} else "rise" if falls == {False} else "move"


@dataclass(frozen=True, slots=True)
class Total:
    """One measure at one reading, summed over its segments, whether they moved or not."""

    measure: str
    at: datetime
    value: float
    expected: float
    segments: int
    left_out: int  # The segments that had no reading then, or no band yet.


@dataclass(frozen=True, slots=True)
class Breakdown:
    """Two or more series of one metric that moved together, the largest move first."""

    metric: str  # As the settings name it.
    moves: tuple[Move, ...]
    totals: tuple[Total, ...] = ()  # Of the measures that add up.

    @property
    def is_one_measure(self) -> bool:
        return len({move.measure for move in self.moves}) == 1

    @property
    def noun(self) -> str:
        return "segments" if self.is_one_measure else "series"

    @property
    def total(self) -> Total | None:
        """The total that stands for the whole move, if there is one."""
        return self.totals[0] if self.totals and self.is_one_measure else None

    def in_words(self, name: str) -> str:
        """Sums it up, as in "Sales fell in 3 of 40 segments: total $13,314, expected $23,817"."""
        number, total, unit = len(self.moves), self.total, self.moves[0].metric.unit
        fell = sum(move.fell for move in self.moves)
        if 0 < fell < number:
            said = f"{name} moved in {number:,} {self.noun}, {fell:,} down and {number - fell:,} up"
        else:
            among = f" of {total.segments:,}" if total and total.segments > number else ""
            said = f"{name} {'fell' if fell else 'rose'} in {number:,}{among} {self.noun}"
        if total is None:
            return said
        return f"{said}: total {amount(total.value, unit)}, expected {amount(total.expected, unit)}"

    def lines(self, most: int) -> list[str]:
        """Words the largest moves, each with its share of its measure's fall or rise where that adds up."""
        summed = {total.measure for total in self.totals}
        sums: dict[tuple[str, bool], float] = {}
        for move in self.moves:
            sums[move.measure, move.fell] = sums.get((move.measure, move.fell), 0) + move.size
        is_one_measure, lines = self.is_one_measure, []
        for move in self.moves[:most]:
            name = move.metric.name.removeprefix(move.measure if is_one_measure else self.metric)
            label = name[2:-1] if name.startswith(" (") and is_one_measure else name.lstrip(": ")
            said = move.in_words(shortened(label.strip() or "(blank)", 60))
            if move.measure in summed and (whole := sums[move.measure, move.fell]):
                share = f"{move.size / whole:.0%}" if move.size >= whole / 100 else "under 1%"
                said += f": {share} of the {'fall' if move.fell else 'rise'}"
            lines.append(said)
        return lines


@dataclass(frozen=True, kw_only=True)
class EpisodeFacts(Candidate):
    """`metric` and `episode` are those of the only series that moved, or of the first in the breakdown."""

    metric: WatchedSeries
    episode: Episode
    at_risk: AtRisk | None = None
    breakdown: Breakdown | None = None
    told_size: float = 0  # The move's size when people were last notified, if it has changed since.
    retracted: tuple[str, ...] = ()  # The series whose episodes were not found again, after a decision.
    kind: Literal["episode"] = "episode"

    feature = "metric"
    outcomes = (State.CONFIRMED, State.EXPECTED, State.FALSE_ALARM)

    @property
    def name(self) -> str:
        """The name of the series, or of the metric if several of its series moved."""
        return self.breakdown.metric if self.breakdown else self.metric.name

    @property
    def moves(self) -> tuple[Move, ...]:
        return self.breakdown.moves if self.breakdown else (Move(self.metric, self.episode),)

    @property
    def fingerprint(self) -> str:
        return fingerprint(
            [(move.metric.name, move.episode.alerted_at, move.episode.value) for move in self.moves]
        )

    @property
    def move(self) -> str:
        return move_name(self.moves)

    @property
    def courses(self) -> Counter[Course]:
        return Counter(move.course for move in self.moves)

    @property
    def course(self) -> Course:
        return min(self.courses, key=lambda course: course.value)

    @property
    def started_at(self) -> datetime:
        return min(move.episode.alerted_at for move in self.moves)

    @property
    def ended_at(self) -> datetime | None:
        """When the last of its episodes ended, if all have."""
        ends = [move.episode.ended_at for move in self.moves]
        return max(filter(None, ends)) if all(ends) else None

    @property
    def is_alarm(self) -> bool:
        return True

    @property
    def tier(self) -> str:
        return Tier.MEASURED

    @property
    def hints(self) -> RoutingHints:
        return RoutingHints(
            MOVED_TOGETHER,
            columns=(self.column,) if self.column else (),
            series=self.name,
            is_segment=not (self.metric.is_whole or self.breakdown),
            segments=tuple(move.metric.name for move in self.moves) if self.breakdown else (),
            has_recovered=self.course in (Course.RECOVERED, Course.MOVED_AGAIN),
        )

    def movement(self) -> str:
        """Says what moved, and how far."""
        if breakdown := self.breakdown:
            return breakdown.in_words(breakdown.moves[0].measure if breakdown.is_one_measure else self.name)
        return self.moves[0].in_words(self.name)

    def concern(self, title: str, is_upheld: bool) -> str:
        return self.movement_without_cells()

    def movement_without_cells(self) -> str:
        """Says the same without a segment's name, which is a cell."""
        if self.breakdown:
            return self.breakdown.in_words(self.name)
        name = self.name if self.metric.is_whole else f"One segment of {_SEGMENT.split(self.name)[0]}"
        return self.moves[0].in_words(name)

    def briefing(self, title: str) -> Iterator[str]:
        episode, unit = self.episode, self.metric.unit
        yield f"Metric: {self.movement_without_cells()}"
        if not self.breakdown:
            yield f"Normal band: {amount(episode.low, unit)} to {amount(episode.high, unit)}"
        yield f"Measured on: {self.asset.name}"
        if self.course is not Course.ONGOING:
            yield _SINCE[self.course]
        yield from (f"Suspected cause: {fault.summary}" for fault in self.faults)
        yield from suspect_lines(self.suspects)
        yield from impact_lines(self.impact, self.at_risk)

    def final_plan(self, plan: tuple[Step, ...], title: str, options: PlanOptions) -> tuple[Step, ...]:
        plan = super().final_plan(plan, title, options)
        return tuple(map(_without_figures, plan)) if options.is_private else plan

    def screened(self, screen: Screen) -> Self:
        metric = self.at_risk.baseline.metric if self.at_risk else ""
        is_hidden = metric and metric != self.name and not screen.may_see_metric(metric)
        return replace(super().screened(screen), at_risk=None if is_hidden else self.at_risk)


def _without_figures(step: Step) -> Step:
    """Takes a private alert's figures out of a write, which everyone who can read DataHub will see."""
    if isinstance(step, RaiseIncident):
        title = f"A metric that is measured on {step.asset.name} left its usual range"[:250]
        return replace(step, title=title, description="Its figures are in a private Slack channel.")
    if isinstance(step, LinkCard):
        return replace(step, label="Headwater: a metric’s alert, in a private Slack channel")
    return step
