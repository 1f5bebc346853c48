"""A metric's latest readings against their bands, and whether they are current."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from analysis.findings import RankedEnum
from analysis.metrics import Episode, Point, Reading
from analysis.metrics.buckets import BucketTiming, usual_step
from analysis.status import Status
from analysis.wording import amount, count, listed


class SeriesState(RankedEnum):
    """Worst first."""

    EPISODE = "episode"
    STALE = "stale"
    OUTSIDE_BAND = "outside_band"  # With no episode, as when the move is slight or was said to be expected.
    WARMING_UP = "warming_up"
    IN_BAND = "in_band"


_COUNTED = {
    SeriesState.EPISODE: "in an open episode",
    SeriesState.STALE: "stale",
    SeriesState.OUTSIDE_BAND: "outside the band with no episode",
    SeriesState.WARMING_UP: "warming up",
    SeriesState.IN_BAND: "within the band",
}


@dataclass(frozen=True, slots=True)
class SeriesStatus:
    name: str  # A segment's is a cell's value.
    unit: str
    timezone: str
    points: tuple[Point, ...]  # The latest, oldest first. There is at least one.
    episode: Episode | None  # The one that is open.
    is_stale: bool
    step: timedelta

    @classmethod
    def of(
        cls,
        name: str,
        unit: str,
        timing: BucketTiming,
        points: Sequence[Point],
        episode: Episode | None,
        now: datetime,
    ) -> "SeriesStatus":
        readings = [Reading(point.at, point.value) for point in points]
        is_stale = timing.is_overdue(readings, now)
        return cls(name, unit, timing.timezone, tuple(points), episode, is_stale, usual_step(readings))

    @property
    def latest(self) -> Point:
        return self.points[-1]

    @property
    def state(self) -> SeriesState:
        if self.episode or self.is_stale:
            return SeriesState.EPISODE if self.episode else SeriesState.STALE
        if not self._side:
            return SeriesState.WARMING_UP
        return SeriesState.IN_BAND if self._side == "within" else SeriesState.OUTSIDE_BAND

    @property
    def summary(self) -> str:
        """Says it all, as in "Revenue was $980 on 2026-03-02, within its expected band of $900 to $1,100"."""
        point = self.latest
        said = f"{self.name} was {amount(point.value, self.unit)} {self._when(point.at)}"
        if point.low is None or point.high is None:
            said += ", and has no band yet: it is warming up"
        else:
            band = f"{amount(point.low, self.unit)} to {amount(point.high, self.unit)}"
            said += f", {self._side} its expected band of {band}"
        if self.is_stale:
            said += ". That reading is stale: the next is overdue"
        if self.episode:
            return f"{said}. An episode is open, which began {self._when(self.episode.alerted_at)}"
        return f"{said}. No episode is open"

    @property
    def _side(self) -> str:
        point = self.latest
        if point.low is None or point.high is None:
            return ""
        return "below" if point.value < point.low else "above" if point.value > point.high else "within"

    def _when(self, at: datetime) -> str:
        local = at.astimezone(ZoneInfo(self.timezone))
        is_daily = self.step >= timedelta(hours=23) and not (local.hour or local.minute)
        return f"on {local:%Y-%m-%d}" if is_daily else f"at {local:%Y-%m-%d %H:%M %Z}"


@dataclass(frozen=True, slots=True)
class MetricStatus:
    series: tuple[SeriesStatus, ...]  # Worst first.
    status: Status

    @property
    def name(self) -> str:
        return self.status.subject.name

    @property
    def summary(self) -> str:
        """Says how it is doing, without a segment's name unless that is its only series."""
        if not self.series:
            return f"{self.name} has no reading yet."
        if len(self.series) == 1:
            return f"{self.series[0].summary}."
        states = [series.state for series in self.series]
        parts = [f"{states.count(state):,} {words}" for state, words in _COUNTED.items() if state in states]
        return f"{self.name} has {count(len(states), 'segment')}: {listed(parts, len(parts))}."
