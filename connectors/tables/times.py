"""Parses columns of times. The day order and the epoch's unit are decided per column."""

import re
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from functools import partial
from itertools import compress
from typing import Literal, NamedTuple, cast

from connectors.tables.columns import TableColumn, is_gap, mostly, setting
from connectors.tables.dates import FieldOrder, UnknownZoneError, is_time, parse_moment
from connectors.tables.zones import find_zone, to_utc

DateOrder = Literal["dmy", "mdy"]

_BARE_NUMBER = re.compile(r"\d{1,20}(?:[.,]\d+)?")
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SPREADSHEET_EPOCH = datetime.combine(date(1899, 12, 30), time())


class FilledTimes(NamedTuple):
    """The times of a column, without its gaps."""

    rows: Sequence[int]
    written: list[datetime]  # With the offset that each states, if any.
    moments: list[datetime]  # In UTC.


def parse_times(
    column: TableColumn,
    timezone: str = "UTC",
    date_order: DateOrder | None = None,
    *,
    groups: Sequence[Hashable] | None = None,
) -> list[datetime | None]:
    """Returns one UTC time per cell, or None for a gap. Times without a zone are in `timezone`.

    `groups` says which sequence each row belongs to, since each passes through a repeated hour on its own.
    """
    rows, _, moments = parse_filled_times(column, find_zone(timezone), date_order, groups)
    return list(map(dict(zip(rows, moments, strict=True)).get, range(len(column.cells))))


def parse_filled_times(
    column: TableColumn, zone: tzinfo, date_order: DateOrder | None, groups: Sequence[Hashable] | None
) -> FilledTimes:
    """Parses a column as `parse_times` does, and keeps each time as it was written too."""
    if datetime not in column.types and mostly(column.cells, lambda cell: _bare_number(cell) is not None):
        parsed = _from_numbers(column)
    else:
        parsed = _from_dates(column, date_order, zone)
    written = list(filter(None, parsed))
    rows: Sequence[int] = range(len(parsed))
    if len(written) < len(parsed):
        rows, groups = list(compress(rows, parsed)), groups and list(compress(groups, parsed))
    try:
        return FilledTimes(rows, written, to_utc(written, zone, groups))
    except OverflowError:
        days = [min(moment.toordinal(), date.max.toordinal() - moment.toordinal()) for moment in written]
        row = rows[days.index(min(days))]
        raise column.error(row, "is outside the calendar. Correct it or remove the row.") from None


def is_numeric_time(cell: object) -> bool:
    """Whether a bare number could be a time: 2024, 202401, 20240131, 45322 or 1706659200."""
    number = _bare_number(cell)
    return number is not None and any(low <= number < high for low, high, _ in _NUMERIC_FORMS)


def _from_dates(column: TableColumn, date_order: DateOrder | None, zone: tzinfo) -> list[datetime | None]:
    # Typed times and ISO 8601 leave no order to decide.
    if column.types == {datetime}:
        return list(cast("Sequence[datetime]", column.cells))
    with suppress(TypeError, ValueError):
        return list(map(datetime.fromisoformat, cast("Sequence[str]", column.cells)))
    orders: tuple[FieldOrder, ...] = (date_order,) if date_order else ("dmy", "mdy")
    attempts = {order: _read_until_failure(column, order, zone) for order in orders}
    best = max(attempts.values(), key=len)
    if len(best) < len(column.cells):
        if not is_time(column.cells[len(best)]):
            raise column.error(len(best), "is not a date or time. Write it like 2024-01-31 14:30.")
        other = f"that {setting('date_order')} sets" if date_order else "of the dates above it"
        raise column.error(len(best), f"does not fit the day and month order {other}. Make them agree.")
    if date_order:
        return best
    if _year_comes_first(column, best, zone):
        raise column.error(
            next(index for index, moment in enumerate(best) if moment),
            f"may start or end with its year. Write four-digit years, or set {setting('date_order')}.",
        )
    if len(attempts["dmy"]) == len(attempts["mdy"]):
        for index, (day_first, month_first) in enumerate(zip(*attempts.values(), strict=True)):
            if day_first != month_first:
                raise column.error(
                    index,
                    "may have its day or its month first, and no other date settles it. "
                    f"Set {setting('date_order')} to dmy or mdy.",
                )
    return best


def _read_until_failure(column: TableColumn, order: FieldOrder, zone: tzinfo) -> list[datetime | None]:
    moments: list[datetime | None] = []
    for index, cell in enumerate(column.cells):
        if isinstance(cell, date):
            moments.append(cell if isinstance(cell, datetime) else datetime.combine(cell, time()))
        elif is_gap(cell):
            moments.append(None)
        else:
            try:
                moments.append(parse_moment(str(cell), order, zone))
            except UnknownZoneError:
                raise column.error(
                    index, "names its zone by an abbreviation. Set `timezone` to the place that uses it."
                ) from None
            except (ValueError, OverflowError):
                break
    return moments


def _year_comes_first(column: TableColumn, year_last: list[datetime | None], zone: tzinfo) -> bool:
    """Whether dates such as 24/01/15, 24/01/16 lie closer together when read with the year first."""
    if not any(re.match(r"\d\d[-/.]\w+[-/.]\d\d\b", str(cell)) for cell in column.cells[:20]):
        return False
    year_first = _read_until_failure(column, "ymd", zone)
    return len(year_first) == len(year_last) and _days_spanned(year_first) < _days_spanned(year_last)


def _days_spanned(moments: list[datetime | None]) -> int:
    days = [moment.toordinal() for moment in moments if moment]
    return max(days) - min(days)


def _bare_number(cell: object) -> Decimal | None:
    text = str(cell)
    return Decimal(text.replace(",", ".")) if _BARE_NUMBER.fullmatch(text) else None


def _from_epoch(per_second: int, number: Decimal) -> datetime:
    return EPOCH + timedelta(microseconds=int(number * 1_000_000 / per_second))


def _from_serial(number: Decimal) -> datetime:
    return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))


def _from_digits(number: Decimal) -> datetime:
    if number != int(number):
        raise ValueError(number)
    digits = str(int(number))
    digits += "0101000000"[len(digits) - 4 :]
    return datetime.fromisoformat(f"{digits[:8]}T{digits[8:]}")


# Size tells the forms apart. Where yyyymmddhh and yyyymmddhhmm overlap epochs (of the 2030s and 1970s),
# the calendar spelling wins.
_NUMERIC_FORMS: tuple[tuple[float, float, Callable[[Decimal], datetime]], ...] = (
    *((1900 * 100**pairs, 2100 * 100**pairs, _from_digits) for pairs in range(6)),
    (20_000, 80_000, _from_serial),
    *((1e8 * unit, 5e9 * unit, partial(_from_epoch, unit)) for unit in (1, 10**3, 10**6, 10**9)),
)


def _from_numbers(column: TableColumn) -> list[datetime | None]:
    numbers = [_bare_number(cell) for cell in column.cells]
    furthest = 0
    for low, high, convert in _NUMERIC_FORMS:
        moments: list[datetime | None] = []
        with suppress(ValueError):
            for cell, number in zip(column.cells, numbers, strict=True):
                if number is None and is_gap(cell):
                    moments.append(None)
                elif number is not None and low <= number < high:
                    moments.append(convert(number))
                else:
                    break
            else:
                return moments
        furthest = max(furthest, len(moments))
        if convert is _from_digits and 2 * len(moments) >= len(numbers) > 2:
            # So many valid dates are no coincidence: what ended the run is a typo, not an epoch.
            break
    raise column.error(
        furthest,
        "is not a time, or not in the form of the rest of the column. "
        f"Correct it, or name another {setting('time_column')}.",
    )
