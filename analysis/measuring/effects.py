"""Measures what a deploy does to an edited model, to the metrics below it, and to serving models' inputs.

The old side has every model of the deploy as it was, so that the figures are those of a real rebuild, and a
column that is renamed in two models still binds.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property, partial
from typing import TypeVar

from sqlglot import exp

from analysis.catalog.assets import Sql
from analysis.catalog.catalog import Catalog
from analysis.catalog.models import known_inputs, training_tables
from analysis.measuring import (
    InputEffect,
    Measurement,
    MetricEffect,
    NotMeasuredError,
    Readers,
    TableEffect,
    WarehouseError,
)
from analysis.measuring.comparison import Comparison
from analysis.measuring.edits import SqlEdit
from analysis.measuring.metric_effects import metric_effects, within_reach
from analysis.measuring.project import INCREMENTAL, Project
from analysis.measuring.replay import TODAY, ProjectState
from analysis.measuring.runs import Runs, agree
from analysis.measuring.sensitive import Sensitive
from analysis.measuring.warehouse import MetricQuery, Warehouse
from analysis.sql.parsing import column_names

MAX_METRICS, MAX_INPUT_TABLES = 10, 5
_LONGEST_SQL = 12_000
_NO_ROUTE = "emptying {} does not move it, so its route is unproven"

_Result = TypeVar("_Result")
Earlier = Mapping[str, tuple[Sql, ...]]  # By node. One with no SQL here has today's on both sides.


class DeployEffects:
    """Measures the models of one deploy. What they have in common, such as a metric, is computed once."""

    def __init__(
        self,
        catalog: Catalog,
        warehouse: Warehouse,
        edits: Sequence[SqlEdit],
        metrics: Sequence[MetricQuery],
        sensitive: Sensitive,
        now: datetime,
    ) -> None:
        self._catalog, self._metrics = catalog, metrics
        self._warehouse, self._sensitive, self._now = warehouse, sensitive, now
        self._earlier = {self._catalog.node(edit.urn): edit.before for edit in edits}
        self._edits = edits

    def measure(self, urn: str, readers: Readers, before: tuple[Sql, ...] = ()) -> Measurement:
        """Measures one model. `before` is its last accepted SQL, if that is older than the deploy."""
        node = self._catalog.node(urn)
        if self._unreachable:
            return Measurement(reason=self._unreachable, can_retry=True)
        try:
            return self._measured(node, readers, before or self._earlier.get(node, ()))
        except NotMeasuredError as error:
            below = [
                MetricEffect(metric.name, str(error))
                for metric in self._metrics
                if self._is_below(metric, node)
            ]
            return Measurement(
                None, str(error), isinstance(error, WarehouseError), tuple(below[:MAX_METRICS])
            )

    @cached_property
    def _runs(self) -> Runs:
        return Runs(Project(self._catalog, self._warehouse, self._edits))

    @cached_property
    def _unreachable(self) -> str:
        """Says why the warehouse cannot be reached, so that a deploy waits for it only once."""
        try:
            _ = self._warehouse.defaults
        except NotMeasuredError as error:
            return str(error)
        return ""

    def _measured(self, node: str, readers: Readers, before: tuple[Sql, ...]) -> Measurement:
        project, name = self._runs.project, self._catalog.name(node)
        project.model(node)
        deploy = {other: sql for other, sql in self._earlier.items() if self._can_run(other, sql)}
        deploy[node] = before
        upstream = {other: deploy[other] for other in project.ancestors([node]) & deploy.keys()}
        if not any(upstream.values()):
            raise NotMeasuredError(f"the SQL that {name} had before is not known")
        if any(project.model(node, sql).tree.find(exp.Collate) for sql in (before, ())):
            raise NotMeasuredError(f"{name} sets a collation, under which different texts compare as equal")
        # A model that nobody edited can change too, as when its `*` meets columns in another order.
        alone = {node: before} if before else upstream
        table, sql, together = _first(partial(self._compared, node, ()), upstream, alone)
        found = Measurement(table, together=self._others(together, node), sql=sql[:_LONGEST_SQL])
        if not (table.rows_before or table.rows_after):  # As while its source is being loaded anew.
            raise WarehouseError(f"{name} has no rows just now, with either SQL")
        if _is_unchanged(table):
            return found
        if before and found.together and table.rows_differing and self._is_harmless_alone(node, upstream):
            return replace(found, is_inherited=True)
        # One that only adds columns must not be shown with the harm that others do, if it can run apart.
        choices = (upstream, deploy) if table.keeps_values else (deploy, alone)
        failures: list[NotMeasuredError] = []
        metrics = tuple(self._metric_effects(node, readers.metrics, choices, failures))
        inputs = tuple(self._input_effects(node, readers.models, choices, failures))
        can_retry = any(isinstance(error, WarehouseError) for error in failures)
        return replace(found, metrics=metrics, inputs=inputs, can_retry=can_retry)

    def _is_harmless_alone(self, node: str, upstream: Earlier) -> bool:
        """Says whether a model's old and new SQL give the same rows from the deploy's new inputs.

        A model that logic moved to or from is part of the same edit, and may have no finding of its own.
        """
        moved = (edit.partners for edit in self._edits if self._catalog.node(edit.urn) == node)
        own = {node}.union(*moved)
        earlier = {other: sql if other in own else () for other, sql in upstream.items()}
        try:
            table = self._compared(node, (), earlier)[0]
        except WarehouseError:
            raise
        except NotMeasuredError:
            return False
        return _is_unchanged(table) and table.rows_after > 0

    def _can_run(self, node: str, before: tuple[Sql, ...]) -> bool:
        """Says whether another model of the deploy can be replayed. If not, both sides read it as stored."""
        project = self._runs.project
        try:
            project.model(node)
            project.model(node, before)
        except WarehouseError:
            raise
        except NotMeasuredError:
            return False
        return project.history_kept(node) in ("", INCREMENTAL)

    def _others(self, edited: Collection[str], node: str) -> tuple[str, ...]:
        return tuple(
            sorted(self._catalog.name(each) for each in edited if each != node and self._earlier[each])
        )

    def _compared(
        self, node: str, only: Collection[str], earlier: Earlier
    ) -> tuple[TableEffect, str, set[str]]:
        """Returns the effect on a table, the SQL that found it, and the edited models that it comes of."""
        runs, replay = self._runs, self._runs.replay(earlier)
        old, new = replay.table(node, ProjectState(earlier)), replay.table(node, TODAY)
        if kept := replay.incremental(new):
            raise NotMeasuredError(
                f"{kept[0]} is incremental, so its table is not what one run of its SQL gives"
            )
        columns = runs.columns(replay, old), runs.columns(replay, new)
        left_out = runs.order_dependent(replay, old, only) | runs.order_dependent(replay, new, only)
        comparison = Comparison(*columns, self._warehouse.dialect, only, left_out)
        statement = replay.statement(comparison.query(old.query, new.query))
        effect = comparison.effect(runs.row(statement), partial(self._is_sensitive, node, earlier))
        sql = statement.sql(self._warehouse.dialect, comments=False, pretty=True)
        return effect, sql, earlier.keys() & (old.models | new.models)

    def _is_sensitive(self, node: str, earlier: Earlier, column: str) -> bool:
        """Lineage is today's, so a sensitive input that an edit stops reading counts for every column."""
        project = self._runs.project
        for edited, sql in earlier.items():
            old, new = project.model(edited, sql), project.model(edited)
            gone = column_names(old.tree) - column_names(new.tree)
            if any(self._sensitive.holds(table, name) for table in old.reads for name in gone):
                return True
        return self._sensitive.holds(node, column)

    def _metric_effects(
        self,
        node: str,
        expected: Collection[str],
        choices: Sequence[Earlier],
        failures: list[NotMeasuredError],
    ) -> Iterator[MetricEffect]:
        below = [
            metric for metric in self._metrics if metric.name in expected or self._is_below(metric, node)
        ]
        below.sort(key=lambda metric: metric.name not in expected)
        for metric in below[:MAX_METRICS]:
            try:
                yield from _first(partial(self._on_metric, node, metric, metric.name in expected), *choices)
            except NotMeasuredError as error:
                failures.append(error)
                yield MetricEffect(metric.name, str(error))
        for metric in below[MAX_METRICS:]:
            yield MetricEffect(metric.name, f"only the first {MAX_METRICS} metrics are measured")
        declared = {metric.name for metric in self._metrics}
        yield from (
            MetricEffect(name, "it has no query in the settings") for name in expected if name not in declared
        )

    def _is_below(self, metric: MetricQuery, node: str) -> bool:
        project = self._runs.project
        try:
            project.require_known_inputs(metric.sql)
        except NotMeasuredError:
            return True
        return node in project.ancestors(project.named_in(metric.sql))

    def _on_metric(
        self, node: str, metric: MetricQuery, is_expected: bool, earlier: Earlier
    ) -> list[MetricEffect]:
        runs, replay = self._runs, self._runs.replay(earlier)
        replayed = runs.replayed(metric, replay, TODAY)
        runs.project.require_known_inputs(metric.sql)
        old, new = (runs.metric(metric, replay, state) for state in (ProjectState(earlier), TODAY))
        incremental, stored = next(iter(replay.incremental(replayed)), ""), runs.stored(metric)
        reached = within_reach(stored, old, new) if incremental else stored
        effects = metric_effects(metric, reached, old, new, self._now)
        if len(reached) < len(stored):
            effects = [replace(effect, is_recent=True) for effect in effects]
        if not any(effect.size for effect in effects):
            emptied = runs.metric(metric, replay, ProjectState(emptied=[node]))
            if all(agree(new, emptied, period) for period in {*new, *emptied}):
                if is_expected:
                    raise NotMeasuredError(_NO_ROUTE.format(self._catalog.name(node)))
                return []  # Lineage and the data agree that it does not read this model.
        together = self._others(earlier.keys() & replayed.models, node)
        return [replace(effect, incremental=incremental, together=together) for effect in effects]

    def _input_effects(
        self, node: str, models: Collection[str], choices: Sequence[Earlier], failures: list[NotMeasuredError]
    ) -> Iterator[InputEffect]:
        catalog, readers = self._catalog, defaultdict[tuple[str, frozenset[str]], list[str]](list)
        for model in models:
            inputs = known_inputs(catalog, model)
            tables = {catalog.node(stop.urn) for stop in inputs} | set(training_tables(catalog, model))
            below = [table for table in sorted(tables) if node in self._runs.project.ancestors([table])]
            if not below:
                yield InputEffect("", (catalog.name(model),), reason="the table that it reads is not known")
            for table in below:
                columns = {stop.column for stop in inputs if catalog.node(stop.urn) == table}
                # An input that is no column was computed, from any of them.
                is_known = all(catalog.locate(table, column) for column in columns)
                readers[table, frozenset(map(str.casefold, columns if is_known else ()))].append(
                    catalog.name(model)
                )
        for number, ((table, only), names) in enumerate(readers.items()):
            found = InputEffect(catalog.name(table), tuple(names), is_whole=not only)
            try:
                if number >= MAX_INPUT_TABLES:
                    raise NotMeasuredError(f"only the first {MAX_INPUT_TABLES} tables are measured")
                yield replace(found, effect=_first(partial(self._compared, table, only), *choices)[0])
            except NotMeasuredError as error:
                failures.append(error)
                yield replace(found, reason=str(error))


def _is_unchanged(table: TableEffect) -> bool:
    return table.keeps_values and not (table.added or table.is_reordered)


def _first(attempt: Callable[[Earlier], _Result], preferred: Earlier, other: Earlier) -> _Result:
    """Takes the preferred edits back for the old side or, if their SQL does not allow that, the others."""
    try:
        return attempt(preferred)
    except NotMeasuredError as error:
        if isinstance(error, WarehouseError) or other == preferred:
            raise
        try:
            return attempt(other)
        except NotMeasuredError:
            raise error from None
