"""Chooses the past periods that each slice is forecast from, and what each period weighs.

Each period of a move is matched with its latest few likes, such as the last four Tuesdays. Each of them gives
one forecast: the slice's share of that period, times what the metric was expected to be. How much these
forecasts differ shows how noisy a slice is.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from statistics import fmean
from typing import NamedTuple
from zoneinfo import ZoneInfo

from analysis.measuring import Cell, NotMeasuredError

FORECASTS, FEWEST_FORECASTS, RECENT_PERIODS = 4, 3, 28
TOO_LITTLE_HISTORY = "too few periods from before the move show what is usual for each slice"

Numbers = Mapping[tuple[str, datetime], int]  # The number that the queries give each period of each series.


class PeriodTotal(NamedTuple):
    numerator: float
    denominator: float  # 1 unless the metric is a ratio.
    rows: float

    @property
    def value(self) -> float:
        return self.numerator / self.denominator if self.denominator else 0


@dataclass
class Weights:
    """What to multiply a slice's numerator and denominator by in each period, before adding all of it up."""

    numerator: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    denominator: dict[int, float] = field(default_factory=lambda: defaultdict(float))


class Forecast:
    def __init__(
        self, cells: Sequence[Cell], numbers: Numbers, began: Mapping[str, datetime], zone: str
    ) -> None:
        """`began` has the start of each series' move, and `zone` is the one that the periods are cut in."""
        self._cells, self._numbers = cells, numbers
        past: dict[str, list[datetime]] = defaultdict(list)
        for series, at in sorted(numbers, reverse=True):
            if series in began and at < began[series]:
                past[series].append(at)
        self._likes = [
            [numbers[cell.series, at] for at in _likes(cell.at, past[cell.series], ZoneInfo(zone))]
            for cell in cells
        ]
        own = (numbers.get((cell.series, cell.at)) for cell in cells)
        recent = (numbers[series, at] for series, times in past.items() for at in times[:RECENT_PERIODS])
        self.periods = sorted(
            {*filter(None, own), *recent, *(each for likes in self._likes for each in likes)}
        )

    def weights(self, totals: Mapping[int, PeriodTotal], is_ratio: bool) -> tuple[list[Weights], float]:
        """Returns the weights of the actual value and of each forecast, and how many times fewer rows it has.

        A slice moves a ratio by its own rate, and by gaining weight while it is above or below the others.
        Counting its numerator less the expected ratio times its denominator takes in both, and adds up.
        """
        usable = [
            [number for number in likes if number in totals and totals[number].value * cell.expected > 0]
            if cell.expected
            else likes
            for cell, likes in zip(self._cells, self._likes, strict=True)
        ]
        count = min(FORECASTS, *map(len, usable))
        if count < FEWEST_FORECASTS:
            raise NotMeasuredError(TOO_LITTLE_HISTORY)
        actual, *forecasts = everything = [Weights() for _ in range(count + 1)]
        rows_now = rows_before = 0.0
        for cell, likes in zip(self._cells, usable, strict=True):
            number = self._numbers.get((cell.series, cell.at), 0)
            has_value = number in totals and totals[number].denominator != 0
            if has_value:
                actual.numerator[number] += 1 / totals[number].denominator
                actual.denominator[number] -= is_ratio * cell.expected / totals[number].denominator
                rows_now += totals[number].rows
            if not cell.expected:
                continue
            rows_before += fmean(totals[like].rows for like in likes[:count])
            for forecast, like in zip(forecasts, likes, strict=False):
                forecast.numerator[like] += cell.expected / totals[like].numerator
                if is_ratio and has_value:
                    weight = cell.expected / totals[like].denominator
                    forecast.denominator[like] -= weight
                    for each in everything:
                        each.denominator[like] += weight / count
        return everything, rows_before / max(rows_now, 1)


def _likes(at: datetime, past: Sequence[datetime], zone: ZoneInfo) -> list[datetime]:
    """Returns the last periods at this time of the week, or else of the day. Any week is like any other."""
    local = at.astimezone(zone)
    if len(past) > 1 and past[0] - past[1] < timedelta(days=6):
        # Periods that are cut in another zone than the metric's shift by an hour when the clocks change.
        daily = [each for each in past if each.astimezone(zone).time() == local.time()]
        daily = daily if len(daily) >= FORECASTS else [each for each in past if each.time() == at.time()]
        weekly = [each for each in daily if round((at - each) / timedelta(days=1)) % 7 == 0]
        past = weekly if len(weekly) >= FEWEST_FORECASTS else daily
    return list(past[: FORECASTS + 2])
