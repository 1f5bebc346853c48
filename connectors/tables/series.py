"""Turns columns, from a file or a query, into metric series: which is the time, which are the values."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time
from itertools import compress, repeat
from operator import eq, is_not, lt
from pathlib import Path
from typing import TypeVar

from analysis.errors import HeadwaterError
from analysis.frames import name_key
from analysis.metrics import Reading, Series
from connectors.privacy import withholding_cells
from connectors.tables.analytics import OFFSET_NAME, merge_sections, report_sections
from connectors.tables.columns import (
    TableColumn,
    find_column,
    garbage_collection_paused,
    is_gap,
    list_names,
    mostly,
    setting,
    with_header_confirmed,
)
from connectors.tables.dates import CLOCK, is_range, is_time
from connectors.tables.numbers import (
    DecimalMark,
    could_be_number,
    holds_numbers,
    is_number,
    is_total_of,
    parse_numbers,
)
from connectors.tables.periods import partial_rows
from connectors.tables.table import read_records, to_table
from connectors.tables.times import DateOrder, is_numeric_time, parse_filled_times
from connectors.tables.zones import find_zone, place_buckets, runs_backwards

_Cell = TypeVar("_Cell")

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
    unit: str = ""  # For a column that mixes units, such as ms and s.


DEFAULT_LAYOUT = SeriesLayout()


@withholding_cells()
def read_series(path: str | Path, layout: SeriesLayout = DEFAULT_LAYOUT) -> list[Series]:
    """Reads the series in a CSV or TSV file, as `series_from_columns` finds them."""
    source, (records, delimiter) = str(path), read_records(path)
    sections = report_sections(source, records)
    if not sections:
        return series_from_columns(to_table(source, records, delimiter).columns(), layout)
    tables = [(section, to_table(source, section.records, delimiter)) for section in sections]
    found = []
    for name in layout.value_columns or (None,):
        named = [each for each in tables if name and name_key(name) in map(name_key, each[1].header)]
        narrowed = replace(layout, value_columns=(name,) if name else ())
        for section, table in named or tables:
            found += [(section, series) for series in series_from_columns(table.columns(), narrowed)]
    return merge_sections(source, found)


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
    labels = [_label(cell) for cell in segment.cells] if segment else None

    zone = find_zone(layout.timezone)
    timed, written, moments = parse_filled_times(_with_clock(when, others), zone, layout.date_order, labels)
    if not timed:
        raise when.error(0, f"is not a time. Name the column that holds them in {setting('time_column')}.")
    moments, timezone = place_buckets(written, moments, zone)
    values = [
        parse_numbers(column.take(timed), layout.decimal, beside=others, unit=layout.unit)
        for column in measures
    ]
    _check_untimed(when, timed, measures, values)
    for row in partial_rows(when.take(timed).cells, written):
        for numbers in values:
            numbers[row] = None

    groups = _group([labels[index] for index in timed]) if labels else {"": range(len(timed))}
    timelines = {label: _Timeline(rows, moments) for label, rows in sorted(groups.items())}
    _check_repeats(when, others, list(timelines.values()), timed, layout)
    return [
        Series(f"{column.name} ({label})" if segment else column.name, timeline.readings(numbers), timezone)
        for column, numbers in zip(measures, values, strict=True)
        for label, timeline in timelines.items()
    ]


class _Timeline:
    """One segment's rows in order of time. Of rows with the same time, the one written later comes last."""

    def __init__(self, rows: Sequence[int], moments: list[datetime]) -> None:
        self.rows, self._moments = rows, _pick(moments, rows)
        self.repeats: list[int] = []  # The places in `rows` that have the same time as the place before.
        if all(map(lt, self._moments, self._moments[1:])):
            return
        self.rows = sorted(rows[::-1] if runs_backwards(self._moments) else rows, key=moments.__getitem__)
        self._moments = _pick(moments, self.rows)
        self.repeats = list(compress(range(1, len(rows)), map(eq, self._moments, self._moments[1:])))

    def readings(self, numbers: list[float | None]) -> tuple[Reading, ...]:
        values = _pick(numbers, self.rows)
        for place in self.repeats:
            if values[place] is None:
                values[place] = values[place - 1]
            values[place - 1] = None
        pairs = compress(zip(self._moments, values, strict=True), map(is_not, values, repeat(None)))
        with garbage_collection_paused():
            # This is `Reading._make` without a Python call for each row.
            return tuple(map(tuple.__new__, repeat(Reading), pairs))


def _pick(cells: list[_Cell], rows: Sequence[int]) -> list[_Cell]:
    return cells.copy() if rows == range(len(cells)) else [cells[row] for row in rows]


def _group(labels: list[str]) -> Mapping[str, Sequence[int]]:
    groups = defaultdict(list)
    for row, label in enumerate(labels):
        groups[label].append(row)
    return groups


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
    if len(found) > 1:
        found = [column for column in found if not mostly(column.cells, is_range)] or found
    if len(found) == 1:
        return found[0]
    if not found and (offsets := [column for column in columns if OFFSET_NAME.fullmatch(column.name)]):
        raise HeadwaterError(
            f"{columns[0].source} counts from a start date in column {offsets[0].label}, but gives none. "
            "Keep Google Analytics' comment above the header, such as `# Start date: 20250106`."
        )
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
    found = [column for column in others if holds_numbers(column.cells) and not _is_row_index(column)]
    # With nothing else to measure, 12K and 13K are no labels.
    found = found or [
        column for column in others if mostly(column.cells, could_be_number) and not _is_row_index(column)
    ]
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
    timed: Sequence[int],
    measures: list[TableColumn],
    values: list[list[float | None]],
) -> None:
    """Refuses a row that has numbers but no time, unless it is an unlabelled total at either end."""
    count = len(when.cells)
    for index in sorted(set(range(count)).difference(timed)) if len(timed) < count else ():
        if not any(could_be_number(column.cells[index]) for column in measures):
            continue
        is_total = index in (0, count - 1) and any(
            is_total_of(column.cells[index], sum(filter(None, numbers)))
            for column, numbers in zip(measures, values, strict=True)
        )
        if not is_total:
            raise when.error(index, "leaves this row's values without a time. Fill it in or remove the row.")


def _check_repeats(
    when: TableColumn,
    others: Sequence[TableColumn],
    timelines: list[_Timeline],
    timed: Sequence[int],
    layout: SeriesLayout,
) -> None:
    """Refuses a table where most times repeat: it holds several series, which would overwrite each other."""
    distinct = sum(len(timeline.rows) - len(timeline.repeats) for timeline in timelines)
    clashes: dict[int, int] = {}
    for timeline in timelines:
        first_places: dict[int, int] = {}
        for place in timeline.repeats:
            first_places[place] = first_places.get(place - 1, place - 1)
            first, index = timed[timeline.rows[first_places[place]]], timed[timeline.rows[place]]
            if any(column.cells[first] != column.cells[index] for column in others):
                clashes.setdefault(first, index)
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
