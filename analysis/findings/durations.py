"""Reads a span of time as people type it: "2h", "until tomorrow", "from saturday 22:00"."""

import re
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from analysis.errors import HeadwaterError

LONGEST = timedelta(days=90)
_FURTHEST = timedelta(days=366)
_MAX_TEXT = 80
_DAY = timedelta(days=1)
_MORNING = time(9)

_UNITS = {
    name: timedelta(minutes=minutes)
    for names, minutes in (
        ("m min minute", 1),
        ("h hr hour", 60),
        ("d day", 1440),
        ("w wk week", 7 * 1440),
        ("fortnight", 14 * 1440),
        ("mo month", 30 * 1440),
        ("y year", 365 * 1440),
    )
    for name in names.split()
}
_COUNTING = "one two three four five six seven eight nine ten eleven twelve"
_NUMBERS = {word: n for n, word in enumerate(_COUNTING.split(), 1)} | {"a": 1, "an": 1, "couple": 2, "few": 3}
_PIECE = re.compile(r" ?(?:and )?(\d+(?:\.\d+)?) ?([a-z]+?)s?(?![a-z]),?")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_CLOCK = re.compile(r"(?<!\S)(\d\d?)(?:[:.](\d\d))? ?(am|pm)?(?!\S)")
_HOURS = {"morning": 9, "noon": 12, "midday": 12, "afternoon": 14, "evening": 18, "night": 20}
_FILLER = re.compile(r"\b(?:for|until|from|at|on|the|this|over|of|rest|end)\b")
_SYNONYMS = {
    "day": "today",
    "eod": "today",
    "tonight": "today night",
    "overnight": "morning",
    "night": "morning",
    "weekend": "monday",
    "week": "monday",
    "next week": "monday",
}


def parse_span(start: str, end: str, now: datetime, timezone: str) -> tuple[datetime, datetime]:
    """Reads a start and an end, in UTC. An empty `start` is now, and an empty `end` a day after it."""
    local = now.astimezone(ZoneInfo(timezone))
    first = _read(start, local, None) if start.strip() else now.astimezone(UTC)
    if first - now > _FURTHEST:
        raise HeadwaterError("That starts more than a year from now: give an earlier start.")
    if now - first > LONGEST:
        raise HeadwaterError(f"That starts more than {LONGEST.days} days ago: give a later start.")
    last = _read(end, local, first) if end.strip() else first + _DAY
    if last <= first:
        raise HeadwaterError("That ends before it has started: give a later end.")
    if last <= now:
        raise HeadwaterError("That is already over: give an end in the future.")
    if last - first > LONGEST:
        raise HeadwaterError(f"That is longer than {LONGEST.days} days: give an earlier end.")
    return first, last


def _read(typed: str, now: datetime, start: datetime | None) -> datetime:
    """The end of a span that has this `start`, or with none, its start."""
    text = " ".join(typed.casefold().split())
    try:
        if len(text) > _MAX_TEXT:
            raise ValueError(text)
        if text == "now":
            return now.astimezone(UTC)
        if (start or text.startswith("in ")) and (length := _length(text)) is not None:
            return (start or now).astimezone(UTC) + length
        return _moment(text, now, start).astimezone(UTC)
    except (ValueError, OverflowError):
        examples = "2h, 3 days, tomorrow" if start else "9pm, saturday 22:00"
        raise HeadwaterError(
            f"I cannot read “{typed.strip()[:_MAX_TEXT]}” as a time: try {examples} or 2026-03-07 22:00."
        ) from None


def _length(text: str) -> timedelta | None:
    text = re.sub(r"^(?:for |in )?(?:the next (?=\w+ )|another (?=\w+ ))?", "", text)
    text = re.sub(r"^(?:the next|another) ", "1 ", text)
    text = re.sub(r"\ba (couple|few)(?: of)?\b", r"\1", text)
    text = re.sub(r"\bhalf an? ", "0.5 ", text)
    text = " ".join(str(_NUMBERS.get(word, word)) for word in text.split())
    text = re.sub(r"(\d+) and 1 half ([a-z]+)", r"\1.5 \2", text)
    text = re.sub(r"(\d+) ([a-z]+) and 1 half$", r"\1.5 \2", text)
    total, at = timedelta(), 0
    while (piece := _PIECE.match(text, at)) and piece[2] in _UNITS:
        total, at = total + float(piece[1]) * _UNITS[piece[2]], piece.end()
    return total if text and at == len(text) else None


def _moment(text: str, now: datetime, start: datetime | None) -> datetime:
    if re.match(r"\d{4}-\d\d-\d\d[t ]\d\d:\d\d(?! ?[ap]m)", text):
        exact = datetime.fromisoformat(text.upper().replace(" UTC", "Z"))
        return exact if exact.tzinfo else exact.replace(tzinfo=now.tzinfo)
    text = " ".join(_FILLER.sub(" ", text.replace(",", " ")).split())
    if start and text == "tonight":
        text = "today"
    day, clock = _day_and_clock(_SYNONYMS.get(text, text).replace("tonight", "today night"))
    # A weekday or a time alone is the first one to come.
    after = max(now, start.astimezone(now.tzinfo)) if start else now

    def on(when: date, whole: bool = False) -> datetime:
        usual = timedelta() if start is None else _DAY if whole else timedelta(hours=_MORNING.hour)
        return datetime.combine(when, time(), now.tzinfo) + (usual if clock is None else clock)

    if day in ("today", "tomorrow"):
        return on(now.date() + _DAY * (day == "tomorrow"), whole=day == "today")
    if day[:1].isdecimal():
        return on(date.fromisoformat(day), whole=True)
    if not day and clock is not None:
        today = on(after.date())
        return today if today > after else on(after.date() + _DAY)
    name = day.removeprefix("next ")
    weekday = [len(name) > 2 and known.startswith(name) for known in _WEEKDAYS].index(True)
    when = after.date() + _DAY * ((weekday - after.weekday()) % 7)
    is_today = when == after.date()
    is_past = on(when) <= after and not (start is None and clock is None)
    return on(when + 7 * _DAY) if is_past or (is_today and name != day) else on(when)


def _day_and_clock(text: str) -> tuple[str, timedelta | None]:
    """The words for the day, and the time since its midnight."""
    said = _CLOCK.sub("", text, count=1).split()
    part = next((word for word in said if word in _HOURS or word == "midnight"), "")
    day = " ".join(word for word in said if word != part)
    if not (found := _CLOCK.search(text)):
        return day, timedelta(hours=_HOURS.get(part, 24)) if part else None
    hour, minute = int(found[1]), int(found[2] or 0)
    half = found[3] or ("pm" if _HOURS.get(part, 0) > 12 >= hour else "")
    # A lone number may be a length without its unit, so it is not taken for an hour.
    if minute > 59 or hour > (12 if half else 23) or not (half or found[2] or day):
        raise ValueError(text)
    return day, timedelta(hours=hour % 12 + 12 * (half == "pm") if half else hour, minutes=minute)
