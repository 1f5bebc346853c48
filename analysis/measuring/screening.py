"""Takes from a measurement what would tell a reader of a private metric, or of a private change."""

from collections.abc import Callable
from dataclasses import replace

from analysis.measuring import Measurement, TableEffect


def screened(
    measured: Measurement, may_see_metric: Callable[[str], bool], reads_every_route: bool
) -> Measurement:
    if measured.together and not reads_every_route:  # The comparison quotes the SQL of those edits.
        measured = replace(measured, sql="")
    shown = tuple(effect for effect in measured.metrics if may_see_metric(effect.metric))
    if shown == measured.metrics:
        return measured
    # A column's sum may be the hidden metric's total.
    inputs = tuple(replace(each, effect=_without_sums(each.effect)) for each in measured.inputs)
    return replace(measured, metrics=shown, table=_without_sums(measured.table), inputs=inputs)


def _without_sums(table: TableEffect | None) -> TableEffect | None:
    return table and replace(table, columns=tuple(replace(column, sums=None) for column in table.columns))
