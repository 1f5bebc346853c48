"""Sets runs of a metric against its move: whether one reproduces it, and how much of it a revert restores."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from math import copysign, fsum

from analysis.measuring import Cell, MetricMove
from analysis.measuring.edits import SqlEdit
from analysis.measuring.runs import Period, Values, agree

# The control may miss by this share of a period's move, as it does where a table rounds what is inserted.
_NEAR_ENOUGH = 0.01
_FAITHFUL = 0.2  # A revert gives an earlier history back if it misses by at most this share of the move.
_LATEST = 3  # This many periods before a move show what the forecast had learnt by then.


@dataclass(frozen=True)
class Trial:
    """The metric with an edit taken back, beside the same replay with that edit left in."""

    reverted: Values
    kept: Values
    control: Values  # With the SQL that built what was read.
    undone: frozenset[SqlEdit]
    needed: frozenset[SqlEdit] = frozenset()  # The edits of other models without which it does not run.

    def step(self, period: Period) -> float:
        return self.reverted.get(period, 0) - self.kept.get(period, 0)


class Shares:
    def __init__(self, move: MetricMove) -> None:
        self._move = move
        self._actual = {(cell.series, cell.at): cell.actual for cell in move.cells}
        self._gaps = {(cell.series, cell.at): cell.expected - cell.actual for cell in move.cells}
        self.size = fsum(map(abs, self._gaps.values()))

    def reproduces(self, values: Values) -> bool:
        """Says whether a run gets most periods right, and those hold most of the move."""
        matching = self._matching(values)
        gap = fsum(abs(self._gaps[period]) for period in matching)
        return 2 * len(matching) >= len(self._gaps) and 2 * gap >= self.size

    def distance(self, one: Values, other: Values) -> float:
        """Adds up how two runs differ in the move's periods. It is 0 if only by the noise of floats."""
        return fsum(abs(one.get(p, 0) - other.get(p, 0)) for p in self._actual if not agree(one, other, p))

    def restored(self, trial: Trial) -> Values:
        """Returns the move's periods with the edit taken back."""
        scales = dict(self._scales(trial))
        return {
            period: (self._actual[period] + trial.step(period)) * scales.get(period[0], 1)
            for period in self._matching(trial.control)
        }

    def share(self, trial: Trial) -> float | None:
        """Returns the share of the move that a revert restores. None if there is no move to restore."""
        if not self.distance(trial.reverted, trial.kept):
            return 0.0
        restored = self.restored(trial)
        gap = fsum(abs(self._gaps[period]) for period in restored)
        moves = (copysign(1, self._gaps[p]) * (value - self._actual[p]) for p, value in restored.items())
        return round(fsum(moves) / gap, 4) if gap else None

    def is_in_band(self, trial: Trial) -> bool | None:
        restored = self.restored(trial)
        cells = [cell for cell in self._move.cells if (cell.series, cell.at) in restored]
        if any(cell.low is None or cell.high is None for cell in cells):
            return None
        low, high = fsum(cell.low or 0 for cell in cells), fsum(cell.high or 0 for cell in cells)
        return low <= fsum(restored.values()) <= high

    def is_faithful(self, trial: Trial) -> bool:
        """Says whether a revert gives a restated history back. An edit that was already in it does not."""
        if not self._move.is_exact:
            return True
        restored = self.restored(trial)
        missed = fsum(abs(value - self._actual[p] - self._gaps[p]) for p, value in restored.items())
        return missed <= _FAITHFUL * fsum(abs(self._gaps[period]) for period in restored)

    def _matching(self, values: Values) -> list[Period]:
        return [
            period
            for period, actual in self._actual.items()
            if agree(values, self._actual, period)
            or abs(values.get(period, 0) - actual) <= _NEAR_ENOUGH * abs(self._gaps[period])
        ]

    def _scales(self, trial: Trial) -> Iterator[tuple[str, float]]:
        """Yields what the edit did to each series before the move, if the forecast had learnt that already.

        It is divided out, or any old filter would seem to restore any later drop.
        """

        def step(cell: Cell) -> float:
            return trial.step((cell.series, cell.at))

        def is_built_with_it(cell: Cell) -> bool:
            period = cell.series, cell.at
            is_near = abs(trial.control.get(period, 0) - cell.actual) <= _NEAR_ENOUGH * abs(step(cell))
            return is_near or agree(trial.control, {period: cell.actual}, period)

        newest_first = defaultdict(list)
        for cell in reversed(self._move.earlier):
            newest_first[cell.series].append(cell)
        for name, cells in newest_first.items():
            built = list(takewhile(is_built_with_it, cells))
            latest = list(filter(step, built))[:_LATEST]
            with_it = fsum(abs(cell.expected - cell.actual) for cell in latest)
            without = fsum(abs(cell.expected - cell.actual - step(cell)) for cell in latest)
            stored, replayed = fsum(c.actual for c in built), fsum(c.actual + step(c) for c in built)
            if with_it < without and stored * replayed > 0:
                yield name, stored / replayed
