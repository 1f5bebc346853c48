"""Reads and words periods. Each is held in UTC, where comparing two times ignores no clock change."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo

from dateutil import parser
from dateutil.relativedelta import relativedelta

from analysis.errors import HeadwaterError
from analysis.recall import Period
from analysis.wording import shortened

Span = tuple[datetime, datetime]  # The first and last instant that a date or time can mean.

_TICK = timedelta(microseconds=1)
_CALENDAR_UNITS = (relativedelta(years=1), relativedelta(months=1), timedelta(days=1), timedelta(hours=1))
_DATE = re.compile(r"(\d{4})-(\d\d)(?:-(\d\d))?|(\d{4})(\d\d)(\d\d)")
_TIME = re.compile(r"\d{4}-?\d\d-?\d\d[T ]\d")
_EPOCH = re.compile(r"(\d{9,10}|\d{12,13})(\.\d+)?")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
DAY_IN_WORDS = rf"(?:{_MONTH} {_DAY}|{_DAY} (?:of )?{_MONTH})(?:,? \d{{4}})?"


def as_dates(start: str, end: str, today: date) -> tuple[str, str]:
    """Writes days like "Dec 6" as dates. With no year, the window is the latest such one that has begun."""

    def in_year(text: str, year: int) -> str:
        if re.fullmatch(DAY_IN_WORDS, text, re.IGNORECASE):
            with suppress(ValueError):
                return parser.parse(text, default=datetime(year, 1, 1, tzinfo=UTC)).date().isoformat()
        return text

    # An end that names its year gives the start's. Otherwise the start is the last such day.
    latest = in_year(end, today.year) if re.search(r"\b\d{4}\b", end) else today.isoformat()
    year = int(latest[:4]) if re.match(r"\d{4}-", latest) else today.year
    first = in_year(start, year - (in_year(start, year) > latest))
    year = int(first[:4]) if re.match(r"\d{4}-", first) else year
    # From autumn to spring runs into the next year. Other ends before their start have been swapped.
    runs_over = first[5:7] >= "07" > in_year(end, year)[5:7]
    return first, in_year(end, year + runs_over)


def parse_period(start: str, end: str | None, timezone: str) -> Period:
    zone = zone_named(timezone)
    first = _required(start, zone)[0]
    last = _required(end, zone)[1] if end and end.strip() else None
    if last and last < first:
        raise HeadwaterError(f"The window ends ({end}) before it starts ({start}). Swap the two.")
    return Period(first, last)


def describe(period: Period, timezone: str) -> str:
    first = moment(period.start, timezone)
    if period.end is None:
        return f"since {first}"
    last = moment(period.end, timezone, closing=True)
    return first if first == last else f"{first} to {last}"


def moment(when: datetime, timezone: str, closing: bool = False) -> str:
    """Format a time, as a bare date if it opens a day or, with `closing`, ends one."""
    local = when.astimezone(zone_named(timezone))
    if local.time() == (time.max if closing else time.min):
        return local.date().isoformat()
    seconds = f":{local:%S}" if local.second and local.microsecond != time.max.microsecond else ""
    return f"{local:%Y-%m-%d %H:%M}{seconds} {local:%Z}"


def zone_named(timezone: str) -> tzinfo:
    try:
        return ZoneInfo(timezone)
    except (KeyError, ValueError, OSError):
        raise HeadwaterError(f"'{timezone}' is no time zone. Name one such as Europe/Paris.") from None


def read_span(text: str, zone: tzinfo) -> Span | None:
    """Parse an ISO 8601 month, day or time, or epoch seconds or milliseconds. None for other text."""
    text = text.strip().upper().replace(" UTC", "Z")
    with suppress(ValueError, OverflowError):
        if day := _DATE.fullmatch(text):
            return calendar_span([int(part) for part in day.groups() if part], zone)
        if epoch := _EPOCH.fullmatch(text):
            when = from_millis(float(text) * (1000 if len(epoch[1]) <= 10 else 1))
            return (when, when) if when else None
        if _TIME.match(text):
            when = datetime.fromisoformat(text)
            return _instants(when if when.tzinfo else when.replace(tzinfo=zone))
    return None


def calendar_span(parts: list[int], zone: tzinfo) -> Span | None:
    """Return the whole of a year, month, day or hour, given as that many numbers."""
    year, month, day, hour = [*parts, *(1, 1, 0)[len(parts) - 1 :]]
    try:
        first = datetime(year, month, day, hour, tzinfo=zone)
        after = first + _CALENDAR_UNITS[len(parts) - 1]
        opens = first.astimezone(UTC)
        return (opens, max(opens, after.astimezone(UTC) - _TICK)) if 1 < year < 9999 else None
    except (ValueError, OverflowError):
        return None


def from_millis(millis: object) -> datetime | None:
    """Convert epoch milliseconds to a time. None for anything else, and for the 0 that means unknown."""
    if not isinstance(millis, int | float) or not 0 < millis < 1e14:
        return None
    return datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=millis)


def _instants(when: datetime) -> Span:
    """Return the first and last instant of a local time, which differ when the clocks go back."""
    first, last = sorted(when.replace(fold=fold).astimezone(UTC) for fold in (0, 1))
    if not 1 < first.year < 9999:
        raise OverflowError  # It could not be shown in every zone.
    return first, last


def _required(text: str, zone: tzinfo) -> Span:
    if span := read_span(text, zone):
        return span
    raise HeadwaterError(
        f"'{shortened(text, 60)}' is no date or time. Write it as 2026-03-02 or 2026-03-02T14:30+01:00."
    )
