"""Finds the periods that an export's filter cut short, whose totals would look like drops."""

from calendar import monthrange
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from statistics import median_high

from connectors.tables.dates import is_range, parse_range

_DAY = timedelta(days=1)
_MONTHS_DIFFER_BY = timedelta(days=3)

_Period = tuple[datetime, datetime]


def partial_rows(cells: Sequence[object], starts: Sequence[datetime]) -> set[int]:
    """Returns the rows whose range of dates is shorter than it should be. `starts` are the parsed cells."""
    if not any(map(is_range, cells[:: len(cells) // 5 + 1])):
        return set()
    periods = [
        (start.replace(tzinfo=None), _end(cell, start)) for cell, start in zip(cells, starts, strict=True)
    ]
    partial = _partial(sorted(set(periods)))
    return {row for row, period in enumerate(periods) if period in partial}


def _end(cell: object, start: datetime) -> datetime:
    """Returns the end of a range, in the field order that gave its start. A single day ends as it starts."""
    for order in ("dmy", "mdy"):
        with suppress(ValueError):
            first, last = parse_range(str(cell), order, start.tzinfo or UTC)
            if first == start:
                return last.replace(tzinfo=None)
    return start.replace(tzinfo=None)


def _partial(periods: list[_Period]) -> set[_Period]:
    lengths = {period: period[1] - period[0] for period in periods}
    usual = median_high(lengths.values())
    months = set(filter(_is_whole_months, periods))
    if usual >= 27 * _DAY and 2 * len(months) >= len(periods):
        return {each for each in periods if each not in months or lengths[each] < usual - _MONTHS_DIFFER_BY}
    inner = [lengths[period] for period in periods[1:-1]] or [usual]
    # Where periods have one length, a short one is partial anywhere, as is a week that New Year splits.
    if 4 * Counter(inner)[usual] >= 3 * len(inner):
        return {period for period in periods if lengths[period] < usual}
    return {period for period in (periods[0], periods[-1]) if lengths[period] < min(inner)}


def _is_whole_months(period: _Period) -> bool:
    """Whether it runs from a month's first day to a month's last, or up to the first of a later one."""
    start, end = period
    return start.day == 1 and end > start and end.day in (1, monthrange(end.year, end.month)[1])
