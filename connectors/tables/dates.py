"""Parses one date, time or range in any common spelling. `times` decides what takes a whole column."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dateutil import parser

FieldOrder = Literal["dmy", "mdy", "ymd"]

CLOCK = re.compile(
    r"(?<![\d:+])(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r"|(?= ?[AaPp][Mm]\b))(?: ?(?P<half>[AaPp])\.?[Mm]\b\.?)?"
    r"(?: ?(?:UTC|GMT)?(?P<offset>[-+]\d\d?(?::?\d\d)?)(?: UTC)?"
    r"| ?(?P<zone>[A-Z][A-Za-z]+/[\w/+-]+|[A-Z]{2,5}\b|[Zz]\b))?"
)
_ISO = re.compile(r"\d{4}-(?:\d\d-\d\d|W\d\d)|\d{8}T\d{4}")
_YEAR_FIRST = re.compile(r"(\d{4}) ?[-/.年년] ?(\d\d?)(?: ?[-/.月월] ?(\d\d?)[.日일]?|[月월])?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)\.?")
_MONTH_YEAR = re.compile(r"(\d\d?)[-/](\d{4})")
_QUARTER = re.compile(r"(?:(\d{4})[- ]?)?Q([1-4])(?:[- ](\d{4}))?")
_MONTH_NAME = re.compile(r"(?<![a-z])(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)", re.IGNORECASE)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]* ", re.IGNORECASE)
_WEEK_START = re.compile(
    r"(?:w/?[cb]\b\.?|(?:week|wk) (?:of|commencing|beginning|starting)|from):? ", re.IGNORECASE
)
_WEEK_END = re.compile(r"(?:w/e|(?:week|wk) end(?:ing|ed)):? ", re.IGNORECASE)
_WEEK_NUMBER = re.compile(
    r"^(?:week|wk|[ck]?w) ?\d\d?(?:: | ?\((?=.*\)$))| \((?:week|wk|[ck]?w) ?\d\d?\)$", re.IGNORECASE
)
# A bare hyphen or slash separates two dates only where the dates themselves leave no doubt of it.
_RANGES = (
    re.compile(r"(.+?)(?: (?:-|to|through|thru|until|bis|au|al) | ?(?:[–—~〜→]|\.\.) ?)(.+)"),
    re.compile(r"(\d{4}-\d\d-\d\d[^/,]*)[/,] ?(\d{4}-\d\d-\d\d.*)"),
    re.compile(r"([^-:]+)-([^-:]+)"),
)
_EIGHT_DIGITS = re.compile(r"^((?:19|20)\d\d)(\d\d)(\d\d)$")
_DAY_ALONE = re.compile(r"(\d\d?)(?:\.|st|nd|rd|th)?")
_DAY_AND_YEAR = re.compile(rf"{_DAY_ALONE.pattern}(?:,? \d{{4}}|(?:, '?| ')\d\d)")
_WITHOUT_YEAR = re.compile(r"\d\d?([/.])\d\d?\.?")
_LONGEST = 80


class UnknownZoneError(ValueError):
    """An abbreviation such as CST, which several parts of the world use."""


def is_time(cell: object) -> bool:
    """Whether the cell is a date under some field order. Bare numbers are not."""
    if not isinstance(cell, str):
        return isinstance(cell, date)
    for order in ("dmy", "mdy"):
        try:
            parse_moment(cell, order, UTC)
        except UnknownZoneError:
            return True
        except (ValueError, OverflowError):
            continue
        return True
    return False


def is_range(cell: object) -> bool:
    """Whether the cell gives a period by its first and last date, under some field order."""
    for order in ("dmy", "mdy") if isinstance(cell, str) else ():
        with suppress(ValueError):
            return bool(parse_range(str(cell), order, UTC))
    return False


def parse_moment(text: str, order: FieldOrder, local: tzinfo) -> datetime:
    """Parses a time, or the start of a period, which is naive if it names no zone. Raises ValueError."""
    if _ISO.match(text):
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    text = _tidy(text)
    if period := _find_range(text, order, local):
        return period[0]
    if ending := _WEEK_END.match(text):
        return _parse_single(text[ending.end() :], order, local) - timedelta(days=6)
    return _parse_single(text, order, local)


def parse_range(text: str, order: FieldOrder, local: tzinfo) -> tuple[datetime, datetime]:
    """Parses both ends of a range such as "Dec 30 - Jan 5, 2025". Raises ValueError."""
    if period := _find_range(_tidy(text), order, local):
        return period
    raise ValueError(text)


def _tidy(text: str) -> str:
    """Evens out the spacing, and removes words such as "Week of" from around the dates."""
    if len(text) > _LONGEST:
        raise ValueError(text)
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    if (bare := _WEEK_NUMBER.sub("", text)) != text:
        text = bare.removesuffix(")")
    return text[start.end() :] if (start := _WEEK_START.match(text)) else text


def _find_range(text: str, order: FieldOrder, local: tzinfo) -> tuple[datetime, datetime] | None:
    match = next(filter(None, (pattern.fullmatch(text) for pattern in _RANGES)), None)
    if not match:
        return None
    first, last = (_EIGHT_DIGITS.sub(r"\1-\2-\3", half.strip()) for half in match.groups())
    if _DAY_AND_YEAR.fullmatch(last) and (month := _MONTH_NAME.search(first)):
        last = f"{month[0]} {last}"
    with suppress(ValueError, OverflowError):
        end = _parse_single(last, order, local)
        for spelling in _completions(first, end):
            with suppress(ValueError):
                start = _parse_single(spelling, order, local)
                # A year that the start does not give is the one before only across New Year.
                is_likely = spelling == first or start.year == end.year or start.month > end.month
                if is_likely and start.replace(tzinfo=None) <= end.replace(tzinfo=None):
                    return start, end
    return None


def _completions(first: str, end: datetime) -> list[str]:
    """Spells out a range's start with the month or year that it leaves to the end, the likeliest first."""
    if day := _DAY_ALONE.fullmatch(first):
        return [f"{month:%Y-%m}-{day[1]}" for month in (end, end.replace(day=1) - timedelta(days=1))]
    years = (end.year, end.year - 1)
    if numeric := _WITHOUT_YEAR.fullmatch(first):
        return [f"{first.rstrip('.')}{numeric[1]}{year}" for year in years]
    return [first] if re.search(r"\d{4}", first) else [first, *(f"{first} {year}" for year in years)]


def _parse_single(text: str, order: FieldOrder, local: tzinfo) -> datetime:
    if _ISO.match(text):
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    clock = CLOCK.search(text)
    if not clock:
        return datetime.combine(_parse_date(text, order), time())
    before = text[: clock.start()].removesuffix(" at ").rstrip("T ,-_")
    day = _parse_date(f"{before}{text[clock.end() :]}", order)
    moment = datetime.combine(day, time()) + _since_midnight(clock)
    if clock["offset"]:
        return moment.replace(tzinfo=timezone(_parse_offset(clock["offset"])))
    return _in_named_zone(moment, clock["zone"], local) if clock["zone"] else moment


@lru_cache(maxsize=4096)
def _parse_date(text: str, order: FieldOrder) -> date:
    text = _WEEKDAY.sub("", text)
    if match := _YEAR_LAST.fullmatch(text):
        if order == "ymd" and len(match[4]) == 4:
            raise ValueError(text)
        fields = dict(zip(order, map(int, match.group(1, 3, 4)), strict=True))
        century = 0 if len(match[4]) == 4 else 2000 if fields["y"] < 69 else 1900
        return date(century + fields["y"], fields["m"], fields["d"])
    # Without a day, 2024.05 is an amount.
    if (match := _YEAR_FIRST.fullmatch(text)) and (match[3] or "." not in text):
        return date(int(match[1]), int(match[2]), int(match[3] or 1))
    if match := _MONTH_YEAR.fullmatch(text):
        return date(int(match[2]), int(match[1]), 1)
    if (match := _QUARTER.fullmatch(text)) and (match[1] or match[3]):
        return date(int(match[1] or match[3]), 3 * int(match[2]) - 2, 1)
    # dateutil would take a third number, as in a faulty range, for the year or the time.
    if _MONTH_NAME.search(text) and len(re.findall(r"\d+", text)) <= 2:
        return _parse_worded_date(text, order)
    raise ValueError(text)


def _parse_worded_date(text: str, order: FieldOrder) -> date:
    # dateutil fills missing fields from its default, so two defaults expose a missing year or month.
    try:
        first, second = (
            parser.parse(text, default=default, ignoretz=True, yearfirst=order == "ymd").date()
            for default in (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 1, tzinfo=UTC))
        )
    except ArithmeticError:
        raise ValueError(text) from None
    if first != second:
        raise ValueError(text)
    return first


def _since_midnight(clock: re.Match[str]) -> timedelta:
    hour, minute, second = (int(part or 0) for part in clock.group("hour", "minute", "second"))
    # Meter exports end a day at 24:00.
    if minute > 59 or second > 59 or (hour, minute, second) > ((12, 59, 59) if clock["half"] else (24, 0, 0)):
        raise ValueError(clock[0])
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"] in "Pp" else 0)
    microsecond = int((clock["fraction"] or "").ljust(6, "0")[:6])
    return timedelta(0, hour * 3600 + minute * 60 + second, microsecond)


def _parse_offset(text: str) -> timedelta:
    """Parses an offset from UTC, such as +05:30, -0800 or +1."""
    digits = text[1:].replace(":", "")
    hours, minutes = (digits, "0") if len(digits) <= 2 else (digits[:-2], digits[-2:])
    size = timedelta(hours=int(hours), minutes=int(minutes))
    return -size if text[0] == "-" else size


def _in_named_zone(moment: datetime, name: str, local: tzinfo) -> datetime:
    if name.upper() in ("Z", "UTC", "GMT"):
        return moment.replace(tzinfo=UTC)
    if "/" in name:
        try:
            return moment.replace(tzinfo=ZoneInfo(name))
        except (ZoneInfoNotFoundError, OSError):
            raise ValueError(name) from None
    for fold in (0, 1):
        if (zoned := moment.replace(tzinfo=local, fold=fold)).tzname() == name:
            return zoned
    raise UnknownZoneError(name)
