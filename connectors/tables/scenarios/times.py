"""Reads a column of times as microseconds since 1970."""

import re
from datetime import date, datetime, timedelta
from enum import Enum, auto

import numpy as np

from analysis.errors import HeadwaterError
from analysis.leakage.rebuild.inputs import Int64Array
from connectors.tables.columns import TableColumn
from connectors.tables.dates import CLOCK
from connectors.tables.scenarios.cells import distinct
from connectors.tables.times import EPOCH, DateOrder, is_numeric_time, parse_times

_TICK = timedelta(microseconds=1)
_SAMPLE_SIZE = 1000
# The table reader words its advice for metrics, whose options are flags too.
_FLAG = re.compile(r" \(--[a-z-]+\)")


class TimeStyle(Enum):
    DATE = auto()
    LOCAL = auto()
    ZONED = auto()


def read_times(
    column: TableColumn, timezone: str, order: DateOrder | None
) -> tuple[Int64Array, set[TimeStyle]]:
    """Returns the times, and the ways in which a sample of them is written."""
    kinds, codes = distinct(column)
    times = _plain_iso(kinds) if timezone == "UTC" else None
    if times is None:
        times = _any_spelling(kinds, timezone, order)
    sample = kinds.cells[:: len(kinds.cells) // _SAMPLE_SIZE + 1]
    return times[codes], {_style(cell) for cell in sample if not is_numeric_time(cell)}


def _plain_iso(column: TableColumn) -> Int64Array | None:
    """Reads typed times, or times in one ISO form, with Arrow. Returns None for any other column."""
    import pyarrow

    if not isinstance(column.cells[0], str | date):
        return None
    zone = "UTC" if _style(column.cells[0]) is TimeStyle.ZONED else None
    try:
        times = pyarrow.array(column.cells).cast(pyarrow.timestamp("us", zone))
    except pyarrow.ArrowException:
        return None
    return None if times.null_count else np.asarray(times.cast(pyarrow.int64()))


def _any_spelling(column: TableColumn, timezone: str, order: DateOrder | None) -> Int64Array:
    try:
        # The rows are no sequence, so their order says nothing about the hour that repeats in autumn.
        moments = parse_times(column, timezone, order, groups=range(len(column.cells)))
    except HeadwaterError as error:
        raise HeadwaterError(_FLAG.sub("", str(error)).replace("`time_column`", "column")) from None
    if None in moments:
        raise column.error(moments.index(None), "is no time. Fill it in, or remove the row.")
    return np.array([(moment - EPOCH) // _TICK for moment in moments if moment], dtype=np.int64)


def _style(cell: object) -> TimeStyle:
    if isinstance(cell, datetime):
        return TimeStyle.ZONED if cell.tzinfo else TimeStyle.LOCAL
    if not (clock := CLOCK.search(str(cell))):
        return TimeStyle.DATE
    return TimeStyle.ZONED if clock["offset"] or clock["zone"] else TimeStyle.LOCAL
