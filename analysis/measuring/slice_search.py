"""Finds the slices whose move stands out from the rest, by more than their own history makes likely.

If a metric falls by a tenth and each slice does too, no slice is to blame. So a slice is scored by what is
left of its move after the common one. The best is taken out, and the search is run again on the other rows.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from statistics import NormalDist, fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from analysis.measuring import NotMeasuredError

MOST_SLICES = 3
_MOST_TURNS = 4  # Each is one query.
_FALSE_ALARMS = 0.003  # The chance that noise alone gives a slice, for each number of columns.
_LEAST_SHARE, _LEAST_TOTAL_SHARE, _MOST_TOTAL_SHARE = 0.1, 1 / 3, 1.75
_UNEVEN = 0.15  # The share of a move that must lie out of proportion for it to be called uneven.
_COLUMN_COST, _COLUMN_DISCOUNT = 4, 0.95  # What a further column must add to the score.
_DRIFTS = np.geomspace(0.01, 1, 41)
_THIN = "there are too few rows, or the slices vary too much, to tell where the move lies"
_SCATTERED = "the move is uneven, but no three slices that are large enough to name account for it"

Where = tuple[tuple[int, str], ...]  # The number of each dimension, with its value.
Floats = NDArray[np.float64]


class Group(NamedTuple):
    where: Where  # Empty for all the rows.
    rows: float
    actual: float
    forecasts: tuple[float, ...]

    @property
    def expected(self) -> float:
        return fmean(self.forecasts)

    @property
    def move(self) -> float:
        return self.actual - self.expected


def search(fetch: Callable[[Sequence[Where]], Sequence[Group]], thinning: float) -> list[tuple[Where, float]]:
    """Returns the slices with their shares of the move, or none if it is even. Raises NotMeasuredError.

    `fetch` totals the groups without the rows of some slices, so a row counts for one slice at most.
    `thinning` is how many times fewer rows the move's periods have than is usual.
    """
    groups = fetch([])
    if len(groups) < 2:
        raise NotMeasuredError(_THIN)
    first = scan = _Scan(groups, thinning)
    move, rest, found = first.whole.move, first.whole, list[Group]()
    for turn in range(1, _MOST_TURNS + 1):
        if not (best := scan.best(move)):
            break
        # Where two causes overlap, the rows in both may be found first. They go to the wider slice.
        within = [each for each in found if set(best.where) < set(each.where)]
        if len(found) - len(within) == MOST_SLICES:
            break
        rest = _without(scan.whole, [best])
        found = [*(each for each in found if each not in within), _combined(best, within, 1)]
        if turn == _MOST_TURNS or len(groups := fetch([each.where for each in found])) < 2:
            break
        scan = _Scan(groups, 1, first.noise)
    named = [group for group in found if _stands_out(group, rest, move)]
    total = sum(group.move for group in named) / move
    if total > _MOST_TOTAL_SHARE:
        raise NotMeasuredError(
            "slices moved both ways by far more than the metric did, as if rows were relabelled"
        )
    if total >= _LEAST_TOTAL_SHARE:
        # Where the other rows moved the other way, the slices hold all of the move and no more.
        shares = [(group.where, group.move / move / max(total, 1)) for group in named]
        return sorted(shares, key=lambda pair: -pair[1])
    first.require_even()
    return []


class _Noise(NamedTuple):
    """A forecast's variance: from sampling, by either of two measures of its size, and from drift."""

    per_amount: float
    per_row: float
    drift: float


class _Scan:
    """Scores every group against all the other rows."""

    def __init__(self, groups: Sequence[Group], thinning: float, noise: _Noise | None = None) -> None:
        self.whole = whole = next(group for group in groups if not group.where)
        parts = [group for group in groups if group.where and group.rows < whole.rows]
        self._by_column: dict[tuple[Where, int], list[Group]] = defaultdict(list)
        for group in (group for group in groups if group.where):
            for pair in group.where:
                self._by_column[tuple(other for other in group.where if other != pair), pair[0]].append(group)
        self._groups = parts
        self._sizes = np.array([len(group.where) for group in parts])
        self._rows = np.array([group.rows for group in parts])
        forecasts = np.array([group.forecasts for group in parts]).reshape(len(parts), len(whole.forecasts))
        self._actual, self._expected = np.array([group.actual for group in parts]), forecasts.mean(axis=1)
        self._spread = forecasts.var(axis=1, ddof=1)
        self._floor = (1e-6 * (abs(whole.expected) + abs(whole.actual))) ** 2 or 1e-24
        self.noise = noise or self._fit_noise()
        self._ratio = abs(whole.actual / whole.expected) if whole.expected else 1
        self._thinning = thinning

        self._excess, self._sampled, variance = self._contrast(
            self._actual, self._expected, self._rows, whole
        )
        own = self._spread * self._ratio**2 * (1 + 1 / len(whole.forecasts))
        self._variance = np.maximum(variance, (variance + own) / 2)
        limits = {size: -NormalDist().inv_cdf(_FALSE_ALARMS / n) for size, n in Counter(self._sizes).items()}
        self._limits = np.array([limits[size] for size in self._sizes])
        self._is_significant = self._excess**2 > self._limits**2 * self._variance

    def best(self, move: float) -> Group | None:
        """Returns the slice that best accounts for what is uneven, in the direction of the move."""
        is_large = (self._actual - self._expected) / move >= _LEAST_SHARE
        eligible = is_large & (self._excess / move > 0)
        if not (eligible & self._is_significant).any():
            return None
        scores = self._excess**2 / self._sampled * _COLUMN_DISCOUNT**self._sizes - _COLUMN_COST * self._sizes
        is_likely = self._excess**2 > (0.75 * self._limits) ** 2 * self._variance
        best = self._groups[int(np.where(eligible & is_likely, scores, -np.inf).argmax())]
        while narrower := self._narrowed(best, move):
            best = narrower
        return best

    def require_even(self) -> None:
        """Raises NotMeasuredError unless the data shows that each slice moved as the whole did."""
        move = abs(self.whole.move)
        if (self._is_significant & (np.abs(self._excess) > _UNEVEN * move)).any():
            raise NotMeasuredError(_SCATTERED)
        is_thin = not self._groups
        for values in self._columns():
            actual, expected, rows = np.array([(each.actual, each.expected, each.rows) for each in values]).T
            excess, _, variance = self._contrast(actual, expected, rows, self.whole)
            is_unlikely = (excess**2 / variance).sum() > len(values) + 4 * np.sqrt(2 * len(values))
            if is_unlikely and np.abs(excess).sum() / 2 > _UNEVEN * move:
                raise NotMeasuredError(_SCATTERED)
            is_hidden = rows[-1] > self.whole.rows / 2
            is_thin |= bool(is_hidden or (np.abs(excess) + 2 * np.sqrt(variance) > move / 2).any())
        if is_thin:
            raise NotMeasuredError(_THIN)

    def _columns(self) -> Iterator[list[Group]]:
        """Yields each column's values, and last what its small groups add up to."""
        for (parent, _), values in self._by_column.items():
            if not parent:
                yield [*values, _without(self.whole, values)]

    def _narrowed(self, parent: Group, move: float) -> Group | None:
        """Returns the largest of the two or three parts of a slice that hold its move, if the others stay."""
        outside, best, best_score = _without(self.whole, [parent]), None, 16.0
        for (where, _), children in self._by_column.items():
            large = (
                [child for child in children if child.move / move >= _LEAST_SHARE]
                if where == parent.where
                else []
            )
            large.sort(key=lambda child: _depth(child, move), reverse=True)
            for count in range(1, min(len(large), MOST_SLICES) + 1):
                others = _without(parent, large[:count])
                moved = _without(parent, [others])
                usual = max(min(_depth(outside, move), _depth(others, move)), 0)
                stays = _depth(others, move) - usual < (_depth(moved, move) - usual) / 4
                if stays and abs(others.expected) > abs(parent.expected) / 10:
                    actual, expected, rows = np.array([[moved.actual], [moved.expected], [moved.rows]])
                    excess, _, variance = self._contrast(actual, expected, rows, parent)
                    if (score := float(excess[0] ** 2 / variance[0])) > best_score:
                        best, best_score = max(large[:count], key=lambda child: child.move / move), score
        return best

    def _contrast(
        self, actual: Floats, expected: Floats, rows: Floats, whole: Group
    ) -> tuple[Floats, Floats, Floats]:
        """Returns what parts hold beyond their due of a whole, with its variance from sampling and in all."""
        share = expected / whole.expected if whole.expected else rows / whole.rows
        ratio = abs(whole.actual / whole.expected) if whole.expected else 1
        growth = max(ratio, ratio**2 * self._thinning) + ratio**2 / len(whole.forecasts)
        sampled, drifted = np.full(len(actual), self._floor), np.zeros(len(actual))
        others = (whole.actual - actual, whole.expected - expected, whole.rows - rows, share)
        for now, usual, count, weight in ((actual, expected, rows, 1 - share), others):
            # A slice that is new has no history to tell its noise by.
            size = np.maximum(np.abs(usual), np.abs(now) / max(ratio, 1) / 4)
            sampled += weight**2 * growth * _sampling(self.noise, size, count)
            drifted += (weight * ratio * self.noise.drift * usual) ** 2
        return actual - share * whole.actual, sampled, sampled + drifted * (1 + 1 / len(whole.forecasts))

    def _fit_noise(self) -> _Noise:
        """Takes sampling noise from the smaller groups, and drift from what the larger show beyond it."""
        size, whole = np.abs(self._expected), self.whole
        known = size > 0
        if not known.any():
            raise NotMeasuredError(_THIN)
        size, rows, spread = size[known], self._rows[known], self._spread[known]
        share, degrees = self._expected[known] / whole.expected, len(whole.forecasts) - 1
        small, median = (
            size <= np.median(size),
            (1 - 2 / (9 * degrees)) ** 3,
        )  # Of chi-square over its degrees.
        scaled = spread / np.maximum(1 - np.abs(share), 0.1) / median
        noise = _Noise(
            float(np.median((scaled / size)[small])), float(np.median((scaled * rows / size**2)[small])), 0
        )
        sampled = _sampling(noise, size, rows) * np.maximum(1 - np.abs(share), 0.1)
        drifting = 2 * (size * (1 - share)) ** 2
        # A segment of the metric has its own expected value, so its forecasts agree and tell nothing.
        large = np.lexsort((-size, self._sizes[known], spread < self._floor))[:12]
        for drift in _DRIFTS:
            if np.minimum(spread / (sampled + drift**2 * drifting + self._floor), 4)[large].mean() <= 1:
                break
        return noise._replace(drift=float(drift))


def _sampling(noise: _Noise, size: Floats, rows: Floats) -> Floats:
    return np.maximum(noise.per_amount * size, noise.per_row * size**2 / np.maximum(rows, 1))


def _combined(group: Group, others: Sequence[Group], sign: int) -> Group:
    figures = np.array([[each.rows, each.actual, *each.forecasts] for each in (group, *others)])
    rows, actual, *forecasts = (figures[0] + sign * figures[1:].sum(axis=0)).tolist()
    return Group(group.where, rows, actual, tuple(forecasts))


def _without(whole: Group, parts: Sequence[Group]) -> Group:
    return _combined(whole, parts, -1)


def _depth(group: Group, move: float) -> float:
    """Returns a group's move as a share of its forecast, which is positive in the metric's direction."""
    size = max(abs(group.expected), 1e-6 * abs(move))
    return (group.move if move > 0 else -group.move) / size


def _stands_out(group: Group, rest: Group, move: float) -> bool:
    return _depth(group, move) > 2 * _depth(rest, move)
