"""Runs replayed queries in the warehouse, each text once."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from functools import cache

from sqlglot import exp

from analysis.measuring import NotMeasuredError, is_close
from analysis.measuring.project import Project
from analysis.measuring.replay import ProjectState, Replay, Replayed
from analysis.measuring.ties import order_dependent_columns
from analysis.measuring.warehouse import MetricQuery, ResultColumn

Period = tuple[str, datetime]  # Of one series.
Values = Mapping[Period, float]


class Runs:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._columns, self._rows = cache(project.warehouse.columns), cache(project.warehouse.rows)
        self._replays: dict[frozenset[str], Replay] = {}
        self._dependent: dict[tuple[exp.Query, frozenset[str]], set[str]] = {}
        self._values: dict[tuple[str, str], Values] = {}

    def replay(self, edited: Collection[str]) -> Replay:
        return self._replays.setdefault(frozenset(edited), Replay(self.project, edited))

    def columns(self, replay: Replay, replayed: Replayed) -> list[ResultColumn]:
        """Binds a query without running it."""
        return self.described(replay.statement(replayed.query))

    def described(self, statement: exp.Query) -> list[ResultColumn]:
        query = statement.copy()
        clause = query.args.pop("with_", None)
        unread = exp.select("*").from_(query.subquery("unread", copy=False), copy=False).limit(0, copy=False)
        unread.set("with_", clause)
        return self._columns(self.project.text(unread))

    def row(self, statement: exp.Query) -> Sequence[object]:
        return self._rows(self.project.text(statement), 1)[0]

    def order_dependent(self, replay: Replay, replayed: Replayed, only: Collection[str] = ()) -> set[str]:
        statement = replay.statement(replayed.query)
        if (key := (statement, frozenset(only))) not in self._dependent:
            dialect = self.project.warehouse.dialect
            self._dependent[key] = order_dependent_columns(statement, dialect, self, only)
        return self._dependent[key]

    def stored(self, metric: MetricQuery) -> Values:
        """Reads a metric from the tables as they are."""
        replay = self.replay(())
        return self._read(metric, replay, self.replayed(metric, replay, ProjectState()))

    def replayed(self, metric: MetricQuery, replay: Replay, state: ProjectState) -> Replayed:
        if not metric.sql:
            raise NotMeasuredError("it is not defined by SQL")
        return replay.query(self.project.query(metric.name, metric.sql), state)

    def metric(self, metric: MetricQuery, replay: Replay, state: ProjectState) -> Values:
        """Computes a metric through the models, as they are in that state."""
        replayed = self.replayed(metric, replay, state)
        if not state.emptied and self.order_dependent(replay, replayed):
            raise NotMeasuredError("its values depend on the order in which tied rows happen to be read")
        return self._read(metric, replay, replayed)

    def _read(self, metric: MetricQuery, replay: Replay, replayed: Replayed) -> Values:
        sql = self.project.text(replay.statement(replayed.query))
        if (metric.name, sql) not in self._values:
            found = metric.read(sql)
            self._values[metric.name, sql] = {(s.name, at): value for s in found for at, value in s.readings}
        return self._values[metric.name, sql]


def agree(one: Values, other: Values, period: Period) -> bool:
    """Says whether two runs give a period the same value. No row counts as 0."""
    first, second = one.get(period, 0), other.get(period, 0)
    return is_close(first, second) or abs(first - second) < 1e-12
