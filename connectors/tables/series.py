"""Turns columns, from a file or a query, into metric series: which is the time, which are the values."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time
from pathlib import Path

from analysis.errors import HeadwaterError
from analysis.frames import name_key
from analysis.metrics import Reading, Series
from connectors.privacy import withholding_cells
from connectors.tables.columns import (
    TableColumn,
    find_column,
    is_gap,
    list_names,
    mostly,
    setting,
    with_header_confirmed,
)
from connectors.tables.dates import CLOCK, is_time
from connectors.tables.numbers import DecimalMark, is_number, parse_numbers, possible_values
from connectors.tables.table import read_table
from connectors.tables.times import DateOrder, infer_zone, is_numeric_time, parse_times, runs_backwards

_TIME_NAME = re.compile(r"timestamp|time|date_?time|date|ds|dt|ts|day|datum|fecha")
_TIME_WORD = re.compile(
    rf"(?:^|[\W_])(?:{_TIME_NAME.pattern}|t|at|epoch|unix\w*|period|hour|week|month|year)(?:$|[\W_])"
)
# A duration such as "time on page" is spelled like a time of day, so only the name tells them apart.
_CLOCK_NAME = re.compile(r"(?:time|hour|(?:uhr)?zeit|heure|hora)(?:_of_day|_\(.*\))?|column_2")


@dataclass(frozen=True)
class SeriesLayout:
    """The user's settings for what a table leaves ambiguous. `timezone` is for times that name none."""

    time_column: str | None = None
    value_columns: tuple[str, ...] = ()
    segment_column: str | None = None
    timezone: str = "UTC"
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None


DEFAULT_LAYOUT = SeriesLayout()


def read_series(path: str | Path, layout: SeriesLayout = DEFAULT_LAYOUT) -> list[Series]:
    """Reads the series in a CSV or TSV file, as `series_from_columns` finds them."""
    return series_from_columns(read_table(path).columns(), layout)


@withholding_cells()
def series_from_columns(columns: Sequence[TableColumn], layout: SeriesLayout) -> list[Series]:
    """Returns one series per value column, in order, or one per column and segment, like "revenue (EU)"."""
    named = (layout.time_column, layout.segment_column, *layout.value_columns)
    asked = {name_key(name) for name in named if name}
    # "column 2" is what an unnamed column is called, under a header or not.
    if any(name_key(column.name) in asked and column.name != f"column {column.number}" for column in columns):
        columns = with_header_confirmed(columns)
    segment = find_column(columns, layout.segment_column, "segment_column") if layout.segment_column else None
    others = [column for column in columns if column is not segment]
    when = find_column(columns, layout.time_column, "time_column") if layout.time_column else None
    when = when or _find_time(others or columns)
    others = [column for column in others if column is not when]
    measures = _value_columns(columns, others, layout)
    labels = [_label(cell) for cell in segment.cells] if segment else [""] * len(when.cells)

    moments = parse_times(_with_clock(when, others), layout.timezone, layout.date_order, groups=labels)
    timed = [index for index, moment in enumerate(moments) if moment]
    if not timed:
        raise when.error(0, f"is not a time. Name the column that holds them in {setting('time_column')}.")
    values = [parse_numbers(column.take(timed), layout.decimal, beside=others) for column in measures]
    _check_untimed(when, moments, measures, values)

    groups: defaultdict[str, list[tuple[datetime, int]]] = defaultdict(list)
    for row, moment in enumerate(filter(None, moments)):
        groups[labels[timed[row]]].append((moment, row))
    for rows in groups.values():
        if runs_backwards([moment for moment, _ in rows]):
            rows.reverse()
    _check_repeats(when, others, [[(at, timed[row]) for at, row in rows] for rows in groups.values()], layout)
    zone = infer_zone(when.cells, moments)
    return [
        Series(
            f"{column.name} ({label})" if segment else column.name, _readings(groups[label], numbers), zone
        )
        for column, numbers in zip(measures, values, strict=True)
        for label in sorted(groups)
    ]


def _readings(rows: list[tuple[datetime, int]], numbers: list[float | None]) -> tuple[Reading, ...]:
    latest = {moment: number for moment, row in rows if (number := numbers[row]) is not None}
    return tuple(map(Reading._make, sorted(latest.items())))


def _label(cell: object) -> str:
    # Not `is_gap`: as a segment, NA is North America.
    return ("" if cell is None else " ".join(str(cell).split())) or "blank"


def _find_time(columns: Sequence[TableColumn]) -> TableColumn:
    found = [column for column in columns if mostly(column.cells, is_time)]
    if not found:
        numeric = [column for column in columns if mostly(column.cells, is_numeric_time)]
        found = [column for column in numeric if _TIME_WORD.search(name_key(column.name))]
        found = found or [column for column in numeric if column is columns[0] and _counts_time(column)]
    if len(found) > 1:
        found = [column for column in found if _TIME_NAME.fullmatch(name_key(column.name))] or found
    if len(found) == 1:
        return found[0]
    problem = "several columns of times" if found else "no column of dates or times like 2024-01-31 14:30"
    raise HeadwaterError(
        f"{columns[0].source} has {problem}. "
        f"Set {setting('time_column')} to one of: {list_names(found or columns)}."
    )


def _counts_time(column: TableColumn) -> bool:
    """Whether a column holds long numbers that move one way, which are taken for times whatever its name."""
    texts = [str(cell) for cell in column.cells if not is_gap(cell)]
    long = all(re.match(r"\d{8}", text) for text in texts)
    return long and sorted(texts) in (texts, texts[::-1])


def _with_clock(when: TableColumn, others: Sequence[TableColumn]) -> TableColumn:
    """Joins a column of days with the time of day, where that has a column of its own."""
    named = [column for column in others if _CLOCK_NAME.fullmatch(name_key(column.name))]
    clocks = [column for column in named if mostly(column.cells, _is_clock)]
    if len(clocks) != 1 or any(":" in str(cell) for cell in when.cells):
        return when
    pairs = zip(when.cells, clocks[0].cells, strict=True)
    return replace(when, cells=[day if is_gap(day) or is_gap(at) else f"{day} {at}" for day, at in pairs])


def _is_clock(cell: object) -> bool:
    return isinstance(cell, time) or (isinstance(cell, str) and CLOCK.fullmatch(cell) is not None)


def _value_columns(
    columns: Sequence[TableColumn], others: Sequence[TableColumn], layout: SeriesLayout
) -> list[TableColumn]:
    if layout.value_columns:
        named = {find_column(columns, name, "value_column").name for name in layout.value_columns}
        return [column for column in columns if column.name in named]
    found = [column for column in others if mostly(column.cells, is_number) and not _is_row_index(column)]
    if found:
        return found
    for column in others:
        if any(map(is_number, column.cells)):
            parse_numbers(column, layout.decimal)
    raise HeadwaterError(
        f"{columns[0].source} has no column of numbers beside its times; it has {list_names(columns)}. "
        f"Add one, or name one in {setting('value_column')} to see which cell is not a number."
    )


def _is_row_index(column: TableColumn) -> bool:
    """Whether the column holds the unnamed row numbers that data frames write first."""
    return column.name in ("column 1", "Unnamed: 0") and sorted(map(str, column.cells)) in (
        sorted(map(str, range(start, start + len(column.cells)))) for start in (0, 1)
    )


def _check_untimed(
    when: TableColumn,
    moments: list[datetime | None],
    measures: list[TableColumn],
    values: list[list[float | None]],
) -> None:
    """Refuses a row that has numbers but no time, unless it is an unlabelled total at either end."""
    for index, moment in enumerate(moments):
        if moment or not any(is_number(column.cells[index]) for column in measures):
            continue
        is_total = index in (0, len(moments) - 1) and any(
            math.isclose(claimed, sum(filter(None, numbers)), rel_tol=1e-4)
            for column, numbers in zip(measures, values, strict=True)
            for claimed in possible_values(column.cells[index])
        )
        if not is_total:
            raise when.error(index, "leaves this row's values without a time. Fill it in or remove the row.")


def _check_repeats(
    when: TableColumn,
    others: Sequence[TableColumn],
    groups: list[list[tuple[datetime, int]]],
    layout: SeriesLayout,
) -> None:
    """Refuses a table where most times repeat: it holds several series, which would overwrite each other."""
    distinct = 0
    clashes: dict[int, int] = {}
    for rows in groups:
        first_row: dict[datetime, int] = {}
        for moment, index in rows:
            first = first_row.setdefault(moment, index)
            if first != index and any(column.cells[first] != column.cells[index] for column in others):
                clashes.setdefault(first, index)
        distinct += len(first_row)
    if 2 * len(clashes) <= distinct:
        return
    first, index = next(iter(clashes.items()))
    differing = [column for column in others if column.cells[first] != column.cells[index]]
    likely = [column for column in differing if not is_number(column.cells[index])]
    hint = f", probably {list_names(likely[:1])}" if likely else ""
    within = f" within each {layout.segment_column!r}" if layout.segment_column else ""
    raise when.error(
        index,
        f"repeats {when.place(first)}, as most times do{within}. Set {setting('segment_column')} to the "
        f"column that tells these rows apart{hint}, or add them up to one row per time.",
    )
