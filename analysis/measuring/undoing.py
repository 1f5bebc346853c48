"""Which edits must be taken back together, for the project to run and to make sense."""

from collections.abc import Collection, Iterable, Sequence

from analysis.measuring import NotMeasuredError, WarehouseError
from analysis.measuring.edits import SqlEdit
from analysis.measuring.replay import ProjectState, Replay
from analysis.measuring.runs import Runs
from analysis.measuring.warehouse import MetricQuery
from analysis.sql.algorithms import reachable

Edits = frozenset[SqlEdit]
_MOST_COMPANIONS = 20


class Undoing:
    """`history` is in order, oldest first."""

    def __init__(self, runs: Runs, metric: MetricQuery, history: Sequence[SqlEdit]) -> None:
        self._runs, self._metric = runs, metric
        self._history = [edit for edit in history if edit.before]

    def node(self, edit: SqlEdit) -> str:
        return self._runs.project.catalog.node(edit.urn)

    def replay(self, edits: Iterable[SqlEdit]) -> Replay:
        return self._runs.replay(set(map(self.node, edits)))

    def state(self, undone: Collection[SqlEdit]) -> ProjectState:
        """Gives each model the SQL from before the oldest of its edits that are undone."""
        return ProjectState(
            {self.node(edit): edit.before for edit in reversed(self._history) if edit in undone}
        )

    def step(self, edit: SqlEdit) -> tuple[Edits, Edits, Edits]:
        """Returns what is undone with the edit and without it, and the others that share its effect.

        Without it, the later edits to its model are still undone, as are those that build on it.
        """
        undone = self.runnable(self._closed([edit]))
        later = self._closed(self._later(edit)) - {edit}
        for left_in in (undone - {edit} - self._partners(edit), later):
            if self._binds(left_in):
                break
        else:
            left_in = frozenset()
        return undone, left_in, frozenset(e for e in undone - left_in if self.node(e) != self.node(edit))

    def runnable(self, undone: Edits) -> Edits:
        """Adds the fewest edits with which the metric binds, such as the other half of a rename."""
        try:
            self._bind(undone)
        except NotMeasuredError as error:
            companions = self._companions(undone)
            if isinstance(error, WarehouseError) or not self._binds(self._closed([*undone, *companions])):
                raise
            for each in list(companions):
                fewer = [other for other in companions if other != each]
                if self._binds(self._closed([*undone, *fewer])):
                    companions = fewer
            return self._closed([*undone, *companions])
        return undone

    def all_of(self, edits: Iterable[SqlEdit]) -> Edits:
        """Returns what is undone with all the edits. Raises NotMeasuredError if one of them cannot be.

        The others alone are not the earlier SQL, and would seem to explain all of what they differ by.
        """
        undone = (self.runnable(self._closed([edit])) for edit in edits)
        return self.runnable(frozenset[SqlEdit]().union(*undone))

    def except_for(self, joint: Edits, own: Edits, edit: SqlEdit) -> Edits:
        """Takes an edit's model out of the joint revert, with what cannot stay reverted without it."""
        alone = {each for each in joint if self.node(each) == self.node(edit)} | self._partners(edit)
        for left_in in (alone, alone | own):
            if self._binds(joint - left_in):
                return joint - left_in
        raise NotMeasuredError("it moves nothing alone, but the others cannot be reverted without it")

    def _closed(self, edits: Iterable[SqlEdit]) -> Edits:
        return frozenset(reachable(edits, lambda edit: [*self._later(edit), *self._partners(edit)]))

    def _later(self, edit: SqlEdit) -> list[SqlEdit]:
        after = self._history[self._history.index(edit) + 1 :]
        return [other for other in after if self.node(other) == self.node(edit)]

    def _partners(self, edit: SqlEdit) -> set[SqlEdit]:
        nodes = set(map(self._runs.project.catalog.node, edit.partners))
        return {other for other in self._history if other.deploy == edit.deploy and self.node(other) in nodes}

    def _companions(self, undone: Edits) -> list[SqlEdit]:
        """Lists the other edits on the way to the metric, from the oldest deploy among these on."""
        project, deploys = self._runs.project, {edit.deploy for edit in undone}
        start = next((n for n, edit in enumerate(self._history) if edit.deploy in deploys), 0)
        on_the_way, nodes = project.ancestors(project.named_in(self._metric.sql)), set(map(self.node, undone))
        above = project.ancestors(nodes)
        return [
            edit
            for edit in self._history[start:]
            if edit not in undone
            and self.node(edit) in on_the_way
            and (self.node(edit) in above or nodes & project.ancestors([self.node(edit)]))
        ][:_MOST_COMPANIONS]

    def _bind(self, undone: Edits) -> None:
        replay = self.replay(undone)
        self._runs.columns(replay, self._runs.replayed(self._metric, replay, self.state(undone)))

    def _binds(self, undone: Edits) -> bool:
        try:
            self._bind(undone)
        except WarehouseError:
            raise
        except NotMeasuredError:
            return False
        return True
