"""Measurements in words, for cards, pull requests and the command line. Code is between backticks."""

import re
from collections.abc import Iterator

from analysis.changes import Change, Kind
from analysis.measuring import (
    FEWEST_VALUES,
    ColumnEffect,
    InputEffect,
    Measurement,
    MetricEffect,
    Revert,
    Slicing,
    Standing,
    TableEffect,
)
from analysis.wording import amount, count, listed, percent_change, period_name, sentence, shortened

NO_ROW_DIFFERS = "no row differs in today’s data"
_KEY = re.compile(r"(^|_)(id|key|sk|pk|no|number|year|month|day|zip)$", re.IGNORECASE)
_EDITS = {
    Kind.THRESHOLD_CHANGED: "the filter in",
    Kind.FILTER_CHANGED: "the filter in",
    Kind.JOIN_CHANGED: "the join in",
    Kind.GROUPING_CHANGED: "the grouping in",
}


def share(part: float) -> str:
    """Rounds a share, but never to nothing or to all."""
    if 0 < part < 0.005:
        return "under 1%"
    return "over 99%" if 0.995 <= part < 1 else f"{part:,.0%}"


def rows_words(table: TableEffect) -> str:
    """Says what happens to the rows, as in "drops 12% of rows (7,200 of 60,000)"."""
    before, gained = table.rows_before, table.rows_after - table.rows_before
    if not table.rows_differing:
        return _unchanged_rows(table)
    if not gained:
        names = [f"`{column.name}`" for column in table.columns if column.differs]
        where = f", in {listed(names)}" if names else ""
        return f"changes {share(table.share)} of rows ({table.rows_differing:,} of {before:,}){where}"
    if gained < 0:
        said = f"drops {share(-gained / before)} of rows ({-gained:,} of {before:,})"
    else:
        said = (
            f"adds {share(gained / before)} more rows ({gained:,} to {before:,})"
            if before
            else f"adds {count(gained, 'row')}"
        )
    changed = min(table.only_before, table.only_after)
    return f"{said}, and changes {changed:,} more" if changed else said


def _unchanged_rows(table: TableEffect) -> str:
    if any(column.sum_moved for column in table.columns):
        return "moves values by less than rows can be told apart"
    if table.dropped:
        gone = listed([f"`{name}`" for name in table.dropped])
        return f"drops {gone}, and no row differs in its other columns"
    where = ", in the columns compared" if table.left_out else ""
    return f"{NO_ROW_DIFFERS} ({count(table.rows_before, 'row')}){where}"


def shows_sum(table: TableEffect, column: ColumnEffect) -> bool:
    """Says whether a sum has moved, is not that of a key, and differs by more than a cell or two."""
    is_telling = 0 < table.rows_differing < FEWEST_VALUES
    return bool(column.sums) and column.sum_moved and not (is_telling or _KEY.search(column.name))


def column_lines(table: TableEffect) -> Iterator[str]:
    """Yields the sums and null rates that moved, largest first, and then the columns that came or went."""
    for column in sorted((c for c in table.columns if shows_sum(table, c)), key=_sum_size, reverse=True):
        before, after = column.sums or (0, 0)
        yield f"sum of `{column.name}` {percent_change(before, after)} ({amount(before)} → {amount(after)})"
    for column in table.columns:
        was, now = null_rates(table, column)
        if column.nulls_before != column.nulls_after and share(was) != share(now) and table.rows_after:
            yield f"`{column.name}` is null in {share(now)} of rows, from {share(was)}"
    for names, words in (
        (table.dropped if table.rows_differing else (), "dropped"),
        (table.added, "added"),
        (table.retyped, "another type"),
        (table.left_out, "not compared, since the order of tied rows decides them"),
    ):
        if names:
            yield f"{words}: {listed([f'`{name}`' for name in names])}"


def null_rates(table: TableEffect, column: ColumnEffect) -> tuple[float, float]:
    return column.nulls_before / (table.rows_before or 1), column.nulls_after / (table.rows_after or 1)


def metric_change(effect: MetricEffect) -> str:
    """Names a metric with its change, as in "Daily revenue −37%"."""
    name = effect.metric + effect.measure
    if not effect.size:
        return f"{name} does not move"
    if abs(effect.after - effect.before) < effect.size * abs(effect.before) / 4:
        return f"{name} moves up and down by {share(effect.size)}"
    return f"{name} {percent_change(effect.before, effect.after)}"


def metric_words(effect: MetricEffect) -> str:
    if effect.reason:
        return f"{effect.metric}: not measured, as {effect.reason}"
    period = period_name(effect.step)
    extent = f"{'the last ' * effect.is_recent}{count(effect.periods, period)}"
    if not effect.size:
        return f"{metric_change(effect)}, over {extent}"
    before, after = amount(effect.before, effect.unit), amount(effect.after, effect.unit)
    said = f"{metric_change(effect)}: {before} → {after} on average, over {extent}"
    said += f", with the edit to {listed(effect.together)}" if effect.together else ""
    if effect.incremental:
        return f"{said} (past {period}s stay, as {effect.incremental} is incremental)"
    return f"{said} (the rebuild restates its history)"


def input_words(found: InputEffect) -> str:
    readers = f"What {listed(found.models)} {'read' if found.models[1:] else 'reads'}"
    readers += f" from {found.table}" if found.table else ""
    readers = f"{found.table}, which feeds {listed(found.models)}" if found.is_whole else readers
    if found.effect is None:
        return f"{readers}: not measured, as {found.reason}"
    parts = [rows_words(found.effect), *list(column_lines(found.effect))[:1]]
    return f"{readers}: {'; '.join(map(_without_counts, parts))}"


def _without_counts(said: str) -> str:
    return re.sub(r" \([^`]*\)(, in .*)?$", "", said)


def opening(measured: Measurement) -> str:
    """Words a measurement's first sentence."""
    if measured.table is None:
        return f"Not measured: {measured.reason}."
    said = rows_words(measured.table)
    if measured.is_inherited:
        others = listed(measured.together)
        return f"By this edit, {NO_ROW_DIFFERS}. The table changes through the edit to {others}."
    together = f", with the edit to {listed(measured.together)} upstream" if measured.together else ""
    return f"{sentence(said)}{together}."


def in_brief(measured: Measurement) -> str:
    """Sums a measurement up for a notification, as in "drops 12% of rows; Daily revenue −37%"."""
    if measured.table is None:
        return ""
    if measured.is_inherited:
        return f"by this edit, {NO_ROW_DIFFERS}"
    rows = _without_counts(rows_words(measured.table)) + " with edits upstream" * bool(measured.together)
    moved = [metric_change(effect) for effect in by_size(measured)[:2] if effect.size]
    return "; ".join([rows, *moved])


def by_size(measured: Measurement) -> list[MetricEffect]:
    """Orders the metrics: the largest move first, then those that are unknown, then those that stay."""
    return sorted(measured.metrics, key=lambda effect: (-effect.size, not effect.reason))


def all_lines(measured: Measurement, most_columns: int = 5) -> list[str]:
    """Lists what follows a measurement's first sentence."""
    if measured.table is None:
        return []
    columns = [] if measured.is_inherited else list(column_lines(measured.table))[:most_columns]
    lines = [*map(metric_words, by_size(measured)), *map(input_words, measured.inputs)]
    return [*lines, *map(sentence, columns)]


def edit_name(change: Change, is_only_change: bool) -> str:
    """Names what a revert takes back, as in "the filter in stg_payments"."""
    name = change.summary.partition(": ")[0]
    if is_only_change and change.kind is Kind.EXPRESSION_CHANGED and change.column:
        return f"`{change.column}` in {name}"
    return f"{_EDITS.get(change.kind, 'the edit to') if is_only_change else 'the edit to'} {name}"


def restoring(restores: float, move: str, is_in_band: bool | None = None) -> str:
    """Words a share, as in "restores 98% of the drop, back inside the band"."""
    band = {True: ", back inside the band", False: ", still outside the band", None: ""}[is_in_band]
    if restores < 0:
        return f"makes the {move} {share(-restores)} larger"
    # A little more than all of it is only the forecast's error.
    part = (
        "all" if restores > 1.005 and is_in_band else "under 1%" if restores < 0.005 else f"{restores:,.0%}"
    )
    return f"restores {part} of the {move}{band}"


def revert_words(revert: Revert, move: str) -> str:
    """Says what reverting a suspect showed. `move` is what the metric did, such as "drop"."""
    if revert.standing is Standing.RULED_OUT:
        return "ruled out: reverting it moves nothing"
    if revert.standing is Standing.JOINT:
        return "not ruled out: it restores little or nothing alone, but more once the others are reverted"
    if revert.standing is Standing.UNKNOWN or revert.restores is None:
        return f"{'not measured' if revert.restores is None else 'not ruled out'}: {revert.reason}"
    together = f" with {listed(revert.together)}" if revert.together else ""
    return f"reverting it{together} {restoring(revert.restores, move, revert.is_in_band).partition(', ')[0]}"


def slice_lines(slicing: Slicing, move: str) -> list[str]:
    if slicing.reason:
        return [f"No slice is named: {slicing.reason}"]
    if not slicing.slices:
        return [f"The {move} is spread evenly over {listed([f'`{name}`' for name in slicing.dimensions], 6)}"]
    return [
        " and ".join(f"{column} = {shortened(value, 60)}" for column, value in each.where).replace("`", "'")
        + f": {each.share:.0%} of the {move}"
        for each in slicing.slices
    ]


def _sum_size(column: ColumnEffect) -> float:
    before, after = column.sums or (0, 0)
    return abs(after - before) / (abs(before) or abs(after) or 1)
