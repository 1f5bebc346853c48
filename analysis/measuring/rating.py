"""What a measurement does to a change's severity, and to the money at risk."""

from collections.abc import Sequence

from analysis.changes import Change, Kind
from analysis.evidence.money import MEASURED_ON, AtRisk, MoneyBaseline, is_money, period_words
from analysis.findings import Severity
from analysis.graph.impact import Audience, Impact
from analysis.measuring import Measurement, TableEffect

MATERIAL = 0.01  # A metric, or the rows that a model reads, moving by this share is a harm.

# What an edit to SQL shows as in the table's schema and lineage, which the comparison covers too.
_SIDE_EFFECTS = (Kind.COLUMN_ADDED, Kind.UPSTREAM_ADDED, Kind.UPSTREAM_REMOVED, Kind.COLUMN_REWIRED)


def is_in_sql(change: Change) -> bool:
    """Says whether running its model's old SQL takes the change back."""
    return bool(change.baseline) or change.kind in _SIDE_EFFECTS or not change.kind.moves_data


def is_edit(changes: Sequence[Change]) -> bool:
    """Says whether a model's code or values have changed, so that it is measured or says why not."""
    return any(
        c.baseline or c.kind.is_only_in_git or c.kind.alters_values or c.kind is Kind.SQL_CHANGED
        for c in changes
    )


def is_complete(measured: Measurement) -> bool:
    reasons = [*(effect.reason for effect in measured.metrics), *(each.reason for each in measured.inputs)]
    return measured.table is not None and not any(reasons)


def measured_severity(
    provisional: Severity, measured: Measurement, changes: Sequence[Change], impact: Impact
) -> Severity:
    """Rates a change by what it moves. It is lowered only as far as all that it reaches was measured."""
    if measured.table is None:
        return provisional
    sizes = [effect.size for effect in measured.metrics]
    sizes += [each.effect.share for each in measured.inputs if each.effect]
    if max(sizes, default=0) >= MATERIAL:
        return min(provisional, Severity.HIGH, key=lambda severity: severity.rank)
    breaks = any(c.kind.breaks or c.kind is Kind.QUERY_BROKEN or not is_in_sql(c) for c in changes)
    is_unsure = not is_complete(measured) or measured.table.left_out or measured.table.retyped
    if breaks or (is_unsure and not measured.is_inherited):
        return provisional
    if measured.is_harmless:
        return Severity.LOW
    has_other_readers = impact.hits(Audience.DASHBOARD, Audience.CHART) or not sizes
    if has_other_readers and _size(measured.table) >= MATERIAL:
        return provisional
    return max(provisional, Severity.MEDIUM, key=lambda severity: severity.rank)


def measured_money(measured: Measurement) -> AtRisk | None:
    """Returns the largest move of a metric that is money."""
    moved = [effect for effect in measured.metrics if is_money(effect.unit) and effect.size]
    if not (effect := max(moved, key=lambda each: abs(each.after - each.before), default=None)):
        return None
    whole = MoneyBaseline(effect.before, effect.unit, period_words(effect.step), MEASURED_ON + effect.metric)
    lost = abs(effect.after - effect.before)
    return AtRisk(lost, whole) if lost > abs(effect.before) * effect.size / 4 else None


def _size(table: TableEffect) -> float:
    """Returns the share of its rows that differ, or of a sum that moved, if that is more."""
    sums = (column.sums for column in table.columns if column.sum_moved)
    return max([table.share, *(abs(pair[1] / pair[0] - 1) if pair and pair[0] else 1 for pair in sums)])
