"""Proves what moved a metric, by computing it again with each suspect edit taken back.

A suspect is ruled out only when all of these hold:
- the control: with today's SQL, the replay gives the values that were read;
- the knockout: emptying its model moves the metric, so the replay does pass through it;
- reverting it moves nothing, neither alone nor with all the other suspects reverted.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from analysis.measuring import MetricMove, NotMeasuredError, Revert, Standing, WarehouseError
from analysis.measuring.edits import SqlEdit
from analysis.measuring.metric_effects import NOT_REPRODUCED
from analysis.measuring.replay import ProjectState
from analysis.measuring.runs import Runs, Values
from analysis.measuring.shares import Shares, Trial
from analysis.measuring.undoing import Undoing
from analysis.measuring.verdicts import EXPLAINS
from analysis.measuring.warehouse import MetricQuery
from analysis.wording import listed

_OVERSHOOTS, _SLIGHT = 1.5, 0.1
_EXPLAINS_ALL = 0.8  # Then nothing is left for a suspect that could not be reverted to share with another.


@dataclass(frozen=True)
class Outcome:
    reverts: Mapping[SqlEdit, Revert]
    jointly: float | None
    values: Values  # The metric without its cause, or else without all the suspects. Empty if neither helps.
    can_retry: bool


class Prover:
    """`history` has every edit from the first suspect's deploy on, oldest first."""

    def __init__(self, runs: Runs, metric: MetricQuery, move: MetricMove, history: Sequence[SqlEdit]) -> None:
        self._runs, self._metric = runs, metric
        self._undoing = Undoing(runs, metric, history)
        self._shares = Shares(move)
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
        is_credible = joint is not None and self._shares.is_faithful(joint)
        jointly = self._shares.share(joint) if joint and is_credible else None
        if others and (jointly or 0) < _EXPLAINS_ALL:
            failure = failure or f"{listed(list(dict.fromkeys(others)))} could not be reverted with it"
        for edit, trial in trials.items():
            found = Revert(
                Standing.UNKNOWN,
                self._shares.share(trial),
                together=tuple(sorted(map(self._name, trial.needed))),
            )
            if self._shares.distance(trial.reverted, trial.kept):
                reverts[edit] = self._rated(found, trial, is_credible)
            else:
                reverts[edit] = self._unmoved(found, edit, trials, joint, failure)
        if joint and not any((each.restores or 0) >= _EXPLAINS_ALL for each in reverts.values()):
            for edit, trial in trials.items():
                if reverts[edit].standing is Standing.SLIGHT and self._is_masked(joint, edit, trial):
                    reverts[edit] = replace(reverts[edit], standing=Standing.JOINT)
        causes = [edit for edit in trials if reverts[edit].standing is Standing.CAUSE]
        best = min(causes, key=lambda edit: abs(1 - (reverts[edit].restores or 0)), default=None)
        shown = trials[best] if best else joint if (jointly or 0) >= _SLIGHT else None
        values = self._shares.restored(shown) if shown else {}
        return Outcome(reverts, jointly if len(trials) > 1 else None, values, self._can_retry)

    def _trials(self, suspects: Sequence[SqlEdit]) -> tuple[dict[SqlEdit, Trial], dict[SqlEdit, Revert]]:
        trials, failed = {}, {}
        for edit in suspects:
            try:
                trials[edit] = self._trial(edit)
            except NotMeasuredError as error:
                failed[edit] = Revert(Standing.UNKNOWN, reason=self._reason(error))
        return trials, failed

    def _trial(self, edit: SqlEdit) -> Trial:
        undone, left_in, needed = self._undoing.step(edit)
        today, reverted, kept = (self._computed(undone, state) for state in ((), undone, left_in))
        # A later edit, such as the repair, need not have been built into the move's periods.
        control = kept if self._shares.reproduces(kept) and not self._shares.reproduces(today) else today
        self._require_control(control, reverted, self._name(edit))
        return Trial(reverted, kept, control, undone, needed)

    def _joint(self, trials: Mapping[SqlEdit, Trial]) -> Trial:
        undone = self._undoing.runnable(
            frozenset[SqlEdit]().union(*(trial.undone for trial in trials.values()))
        )
        today, reverted = self._computed(undone, ()), self._computed(undone, undone)
        self._require_control(today, reverted, "the deploy")
        return Trial(reverted, today, today, undone)

    def _computed(self, through: Collection[SqlEdit], undone: Collection[SqlEdit]) -> Values:
        return self._runs.metric(self._metric, self._undoing.replay(through), self._undoing.state(undone))

    def _require_control(self, today: Values, reverted: Values, name: str) -> None:
        if self._shares.reproduces(today):
            return
        if self._shares.reproduces(reverted):
            self._can_retry = True
            raise NotMeasuredError(
                f"only the old SQL gives the values that were read, so {name} is not built yet"
            )
        raise NotMeasuredError(NOT_REPRODUCED)

    def _rated(self, found: Revert, trial: Trial, is_credible: bool) -> Revert:
        """Decides about an edit whose revert moves the metric."""
        if found.restores is None:
            return replace(
                found, reason="it would move the metric, so it is not built yet or others cancel it out"
            )
        if found.restores >= _SLIGHT and not (is_credible or self._shares.is_faithful(trial)):
            return replace(found, reason="reverting it moves the metric, but not back to its earlier values")
        is_in_band = self._shares.is_in_band(trial)
        if found.restores >= EXPLAINS and (found.restores <= _OVERSHOOTS or is_in_band):
            return replace(found, standing=Standing.CAUSE, is_in_band=is_in_band)
        standing = Standing.PART if found.restores >= _SLIGHT else Standing.SLIGHT
        return replace(found, standing=standing, is_in_band=is_in_band)

    def _unmoved(
        self,
        found: Revert,
        edit: SqlEdit,
        trials: Mapping[SqlEdit, Trial],
        joint: Trial | None,
        failure: str,
    ) -> Revert:
        """Decides about an edit whose revert moves nothing."""
        undoing, trial, name = self._undoing, trials[edit], self._name(edit)
        # Two edits to one text cannot be reverted apart, so either may rely on the other.
        same_model = (other for each, other in trials.items() if undoing.node(each) == undoing.node(edit))
        is_entangled = any(self._shares.distance(other.reverted, other.control) for other in same_model)
        try:
            self._runs.project.require_known_inputs(self._metric.sql)
            emptied = ProjectState(emptied=[undoing.node(edit)])
            if not self._shares.distance(
                self._runs.metric(self._metric, undoing.replay(trial.undone), emptied), trial.control
            ):
                reason = f"emptying {name} does not move the metric, so the route from it is unproven"
                return Revert(Standing.UNKNOWN, reason=reason)
            if not is_entangled and joint and (moved := self._moved_in(joint, edit, trial)):
                is_slight = moved < _SLIGHT * self._shares.size
                return replace(found, standing=Standing.SLIGHT if is_slight else Standing.JOINT)
        except NotMeasuredError as error:
            return Revert(Standing.UNKNOWN, reason=self._reason(error))
        if is_entangled:
            failure = f"another edit to {name} moves it, and the two cannot be reverted apart"
        if failure:
            return replace(found, reason=f"it moves nothing alone, but {failure}")
        return replace(found, standing=Standing.RULED_OUT)

    def _moved_in(self, joint: Trial, edit: SqlEdit, trial: Trial) -> float:
        """Adds up what this edit's model moves the metric by, with every other suspect reverted."""
        rest = self._undoing.except_for(joint.undone, trial.undone, edit)
        runs = (self._computed(joint.undone, s) for s in (rest, self._undoing.runnable(rest | trial.undone)))
        return max(self._shares.distance(joint.reverted, values) for values in runs)

    def _is_masked(self, joint: Trial, edit: SqlEdit, trial: Trial) -> bool:
        """Says whether an edit that restores little alone restores much once the others are reverted."""
        try:
            rest = self._computed(joint.undone, self._undoing.except_for(joint.undone, trial.undone, edit))
        except NotMeasuredError as error:
            self._can_retry |= isinstance(error, WarehouseError)
            return False
        added = (self._shares.share(joint) or 0) - (self._shares.share(replace(joint, reverted=rest)) or 0)
        return added >= 2 * _SLIGHT

    def _reason(self, error: NotMeasuredError) -> str:
        self._can_retry |= isinstance(error, WarehouseError)
        return str(error)

    def _name(self, edit: SqlEdit) -> str:
        return self._runs.project.catalog.name(edit.urn)
