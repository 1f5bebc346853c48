"""Proves what moved a metric, by computing it again with each suspect edit taken back.

A suspect is ruled out only when all of these hold:
- the control: with today's SQL, the replay gives the values that were read;
- the knockout: emptying its model moves the metric, so the replay does pass through it;
- reverting it moves nothing, neither alone nor with all the other suspects reverted.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from math import copysign, fsum

from analysis.measuring import MetricMove, NotMeasuredError, Revert, Standing, WarehouseError
from analysis.measuring.edits import SqlEdit
from analysis.measuring.metric_effects import NOT_REPRODUCED
from analysis.measuring.replay import ProjectState
from analysis.measuring.runs import Period, Runs, Values, agree
from analysis.measuring.undoing import Undoing
from analysis.measuring.verdicts import EXPLAINS
from analysis.measuring.warehouse import MetricQuery
from analysis.wording import listed

_OVERSHOOTS, _SLIGHT = 1.5, 0.1
# The control may miss by this share of a period's move, as it does where a table rounds what is inserted.
_NEAR_ENOUGH = 0.01
_EXPLAINS_ALL = 0.8  # Then nothing is left for a suspect that could not be reverted to share with another.


@dataclass(frozen=True)
class _Trial:
    """The metric with an edit taken back, beside the same replay with that edit left in."""

    reverted: Values
    kept: Values
    today: Values
    undone: frozenset[SqlEdit]
    needed: frozenset[SqlEdit] = frozenset()  # The edits of other models without which it does not run.


@dataclass(frozen=True)
class Outcome:
    reverts: Mapping[SqlEdit, Revert]
    jointly: float | None
    values: Values  # The metric without its cause, or else without all the suspects. Empty if neither helps.
    can_retry: bool


class Prover:
    """`history` has every edit from the first suspect's deploy on, oldest first."""

    def __init__(self, runs: Runs, metric: MetricQuery, move: MetricMove, history: Sequence[SqlEdit]) -> None:
        self._runs, self._metric, self._move = runs, metric, move
        self._undoing = Undoing(runs, metric, history)
        self._actual = {(cell.series, cell.at): cell.actual for cell in move.cells}
        self._gaps = {(cell.series, cell.at): cell.expected - cell.actual for cell in move.cells}
        self._can_retry = False

    def prove(self, suspects: Sequence[SqlEdit], others: Sequence[str]) -> Outcome:
        """`others` names the suspects that cannot be reverted, behind which one of these could hide."""
        trials, reverts = self._trials(suspects)
        others = [*others, *(self._name(edit) for edit in reverts)]
        try:
            joint = self._joint(trials) if trials else None
            failure = ""
        except NotMeasuredError as error:
            joint, failure = None, self._reason(error)
        jointly = self._share(joint) if joint else None
        if others and (jointly or 0) < _EXPLAINS_ALL:
            failure = failure or f"{listed(list(dict.fromkeys(others)))} could not be reverted with it"
        for edit, trial in trials.items():
            found = Revert(
                Standing.UNKNOWN, self._share(trial), together=tuple(sorted(map(self._name, trial.needed)))
            )
            if self._differ(trial.reverted, trial.kept):
                reverts[edit] = self._rated(found, trial)
            else:
                reverts[edit] = self._unmoved(found, edit, trials, joint, failure)
        if joint and not any((each.restores or 0) >= _EXPLAINS_ALL for each in reverts.values()):
            for edit, trial in trials.items():
                if reverts[edit].standing is Standing.SLIGHT and self._is_masked(joint, edit, trial):
                    reverts[edit] = replace(reverts[edit], standing=Standing.JOINT)
        causes = [edit for edit in trials if reverts[edit].standing is Standing.CAUSE]
        best = min(causes, key=lambda edit: abs(1 - (reverts[edit].restores or 0)), default=None)
        shown = trials[best] if best else joint if (jointly or 0) >= _SLIGHT else None
        values = self._restored(shown) if shown else {}
        return Outcome(reverts, jointly if len(trials) > 1 else None, values, self._can_retry)

    def _trials(self, suspects: Sequence[SqlEdit]) -> tuple[dict[SqlEdit, _Trial], dict[SqlEdit, Revert]]:
        trials, failed = {}, {}
        for edit in suspects:
            try:
                trials[edit] = self._trial(edit)
            except NotMeasuredError as error:
                failed[edit] = Revert(Standing.UNKNOWN, reason=self._reason(error))
        return trials, failed

    def _trial(self, edit: SqlEdit) -> _Trial:
        undone, left_in, needed = self._undoing.step(edit)
        today, reverted = self._computed(undone, ()), self._computed(undone, undone)
        self._require_control(today, reverted, self._name(edit))
        return _Trial(reverted, self._computed(undone, left_in), today, undone, needed)

    def _joint(self, trials: Mapping[SqlEdit, _Trial]) -> _Trial:
        undone = self._undoing.runnable(
            frozenset[SqlEdit]().union(*(trial.undone for trial in trials.values()))
        )
        today, reverted = self._computed(undone, ()), self._computed(undone, undone)
        self._require_control(today, reverted, "the deploy")
        return _Trial(reverted, today, today, undone)

    def _computed(self, through: Collection[SqlEdit], undone: Collection[SqlEdit]) -> Values:
        return self._runs.metric(self._metric, self._undoing.replay(through), self._undoing.state(undone))

    def _require_control(self, today: Values, reverted: Values, name: str) -> None:
        if self._reproduces(today):
            return
        if self._reproduces(reverted):
            self._can_retry = True
            raise NotMeasuredError(
                f"only the old SQL gives the values that were read, so {name} is not built yet"
            )
        raise NotMeasuredError(NOT_REPRODUCED)

    def _reproduces(self, values: Values) -> bool:
        """Says whether a run gets most periods right, and those hold most of the move."""
        matching = self._matching(values)
        gaps = [fsum(abs(self._gaps[period]) for period in periods) for periods in (matching, self._gaps)]
        return 2 * len(matching) >= len(self._gaps) and 2 * gaps[0] >= gaps[1]

    def _matching(self, values: Values) -> list[Period]:
        return [
            period
            for period, actual in self._actual.items()
            if agree(values, self._actual, period)
            or abs(values.get(period, 0) - actual) <= _NEAR_ENOUGH * abs(self._gaps[period])
        ]

    def _differ(self, one: Values, other: Values) -> bool:
        return not all(agree(one, other, period) for period in self._actual)

    def _restored(self, trial: _Trial) -> Values:
        """Returns the move's periods with the edit taken back.

        An edit to a rebuilt table also moved the history from which the expected values were learnt. What it
        did there is divided out, or any old filter would seem to restore any later drop.
        """
        stored, replayed = defaultdict[str, float](float), defaultdict[str, float](float)
        for cell in self._move.earlier:
            period = cell.series, cell.at
            is_rebuilt = agree(trial.today, {period: cell.actual}, period)
            stored[cell.series] += cell.actual
            replayed[cell.series] += cell.actual + is_rebuilt * _step(trial, period)
        scales = {
            name: total / replayed[name] for name, total in stored.items() if total * replayed[name] > 0
        }
        return {
            period: (self._actual[period] + _step(trial, period)) * scales.get(period[0], 1)
            for period in self._matching(trial.today)
        }

    def _share(self, trial: _Trial) -> float | None:
        if not self._differ(trial.reverted, trial.kept):
            return 0.0
        restored = self._restored(trial)
        gap = fsum(abs(self._gaps[period]) for period in restored)
        moves = (copysign(1, self._gaps[p]) * (value - self._actual[p]) for p, value in restored.items())
        return round(fsum(moves) / gap, 4) if gap else None

    def _rated(self, found: Revert, trial: _Trial) -> Revert:
        if found.restores is None:
            return replace(found, reason="it moves the metric, and the other edits cancel that out")
        restored = self._restored(trial)
        cells = [cell for cell in self._move.cells if (cell.series, cell.at) in restored]
        is_in_band = None
        if all(cell.low is not None and cell.high is not None for cell in cells):
            low, high = fsum(cell.low or 0 for cell in cells), fsum(cell.high or 0 for cell in cells)
            is_in_band = low <= fsum(restored.values()) <= high
        if found.restores >= EXPLAINS and (found.restores <= _OVERSHOOTS or is_in_band):
            return replace(found, standing=Standing.CAUSE, is_in_band=is_in_band)
        standing = Standing.PART if found.restores >= _SLIGHT else Standing.SLIGHT
        return replace(found, standing=standing, is_in_band=is_in_band)

    def _unmoved(
        self,
        found: Revert,
        edit: SqlEdit,
        trials: Mapping[SqlEdit, _Trial],
        joint: _Trial | None,
        failure: str,
    ) -> Revert:
        """Decides about an edit whose revert moves nothing."""
        undoing, trial, name = self._undoing, trials[edit], self._name(edit)
        # Two edits to one text cannot be reverted apart, so either may rely on the other.
        same_model = (other for each, other in trials.items() if undoing.node(each) == undoing.node(edit))
        is_entangled = any(self._differ(other.reverted, other.today) for other in same_model)
        try:
            emptied = ProjectState(emptied=[undoing.node(edit)])
            if not self._differ(
                self._runs.metric(self._metric, undoing.replay(trial.undone), emptied), trial.today
            ):
                reason = f"emptying {name} does not move the metric, so the route from it is unproven"
                return Revert(Standing.UNKNOWN, reason=reason)
            if not is_entangled and joint and (moved := self._moved_in(joint, edit, trial)):
                is_slight = moved < _SLIGHT * fsum(map(abs, self._gaps.values()))
                return replace(found, standing=Standing.SLIGHT if is_slight else Standing.JOINT)
        except NotMeasuredError as error:
            return Revert(Standing.UNKNOWN, reason=self._reason(error))
        if is_entangled:
            failure = f"another edit to {name} moves it, and the two cannot be reverted apart"
        if failure:
            return replace(found, reason=f"it moves nothing alone, but {failure}")
        return replace(found, standing=Standing.RULED_OUT)

    def _moved_in(self, joint: _Trial, edit: SqlEdit, trial: _Trial) -> float:
        """Adds up what this edit's model moves the metric by, with every other suspect reverted."""
        rest = self._undoing.except_for(joint.undone, trial.undone, edit)
        runs = (self._computed(joint.undone, s) for s in (rest, self._undoing.runnable(rest | trial.undone)))
        steps = (_Trial(joint.reverted, values, joint.today, joint.undone) for values in runs)
        return max(
            fsum(abs(_step(step, p)) for p in self._actual if not agree(step.reverted, step.kept, p))
            for step in steps
        )

    def _is_masked(self, joint: _Trial, edit: SqlEdit, trial: _Trial) -> bool:
        """Says whether an edit that restores little alone restores much once the others are reverted."""
        try:
            rest = self._computed(joint.undone, self._undoing.except_for(joint.undone, trial.undone, edit))
        except NotMeasuredError as error:
            self._can_retry |= isinstance(error, WarehouseError)
            return False
        added = (self._share(joint) or 0) - (self._share(replace(joint, reverted=rest)) or 0)
        return added >= 2 * _SLIGHT

    def _reason(self, error: NotMeasuredError) -> str:
        self._can_retry |= isinstance(error, WarehouseError)
        return str(error)

    def _name(self, edit: SqlEdit) -> str:
        return self._runs.project.catalog.name(edit.urn)


def _step(trial: _Trial, period: Period) -> float:
    return trial.reverted.get(period, 0) - trial.kept.get(period, 0)
