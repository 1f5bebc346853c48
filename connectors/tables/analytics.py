"""Reads Google Analytics' exports: several tables in a file, whose rows count days from a date in a comment.

# All Users
# Start date: 20250106
# End date: 20250210
Nth day,Users
0000,1284
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta

from dateutil.relativedelta import SU, relativedelta

from analysis.errors import HeadwaterError
from analysis.metrics import Reading, Series
from connectors.tables.columns import mostly
from connectors.tables.dates import is_time
from connectors.tables.margins import Record
from connectors.tables.numbers import is_number

OFFSET_NAME = re.compile(
    r"nth[ _]?(minute|hour|day|week|month|year)|(minute|hour|day|week|month|year)[ _]index", re.IGNORECASE
)

_DATE = r"((?:19|20)\d\d-?\d\d-?\d\d)"
# The comments that give a report's first and last day. In other languages only their digits are known.
_PERIODS = (
    re.compile(rf"^# ?start date: ?{_DATE}$(?:\n# ?end date: ?{_DATE}$)?", re.IGNORECASE | re.MULTILINE),
    re.compile(r"^# ?(20\d{6})-(20\d{6})$", re.MULTILINE),
    re.compile(r"^#[^\d\n]+(20\d{6})\n#[^\d\n]+(20\d{6})$", re.MULTILINE),
)
_OFFSET = re.compile(r"\d{1,6}")
_COHORT_AGE = re.compile(r"(?:Day|Week|Month) 0")
_DAY = timedelta(days=1)
_STEPS = {
    "minute": relativedelta(minutes=1),
    "hour": relativedelta(hours=1),
    "day": relativedelta(days=1),
    "week": relativedelta(weeks=1),
    "month": relativedelta(months=1),
    "year": relativedelta(years=1),
}


@dataclass(frozen=True)
class Section:
    """One table of a report, with what the comments above it say."""

    records: list[Record]  # The header, then the rows.
    dates: tuple[datetime, ...]  # The report's first day and, if given, its last.
    audience: str  # Which users it counts, such as "All Users".
    step: str = ""  # What its offsets count, if it has any.


def report_sections(source: str, records: Sequence[Record]) -> list[Section]:
    """Returns a report's tables over time, with dates in place of offsets, or none for any other file."""
    if not _described(records[:30]):
        return []
    sections = [section for section in _split(records) if len(section.records) > 1]
    timed = [dated for section in sections if (dated := _over_time(source, section))]
    if not timed and len(sections) > 1:
        raise HeadwaterError(
            f"{source} is a Google Analytics report of {len(sections)} tables, and none is by date. "
            "Export one with Date or Nth day as a dimension."
        )
    if not sections:
        raise HeadwaterError(f"{source} has a header but no rows. Check the export that writes it.")
    return timed


def _described(comments: Sequence[Record]) -> Section | None:
    """Starts a section from the comments above a table, if they give its dates."""
    text = "\n".join(record.cells[0] for record in comments)
    for match in filter(None, (pattern.search(text) for pattern in _PERIODS)):
        with suppress(ValueError):
            days = [date.fromisoformat(day) for day in match.groups() if day]
            above = text[: match.start()].removesuffix("\n").rpartition("\n")[2]
            return Section([], tuple(datetime.combine(day, time()) for day in days), above.strip("#- "))
    return None


def _split(records: Sequence[Record]) -> Iterator[Section]:
    section = Section([], (), "")
    comments: list[Record] = []
    for record in records:
        if record.cells[0].startswith("#") and record.cells[0][1:2] in ("", " ", "-"):
            comments.append(record)
            continue
        follows_title = len(section.records) == 1 and len(section.records[0].filled()) == 1
        is_apart = comments or record.after_blank or follows_title
        if is_apart and not any(is_number(cell) or is_time(cell) for cell in record.cells):
            yield section
            section = Section([], section.dates, section.audience)
        if not section.records:
            section = _described(comments) or section
        section.records.append(record)
        comments = []
    yield section


def _over_time(source: str, section: Section) -> Section | None:
    # An exploration names its segments in a row above the header.
    is_second = any(map(OFFSET_NAME.fullmatch, section.records[1].cells))
    header, *rows = section.records[is_second:]
    if any(map(_COHORT_AGE.fullmatch, header.cells)):
        return None  # Its newest cohorts have not reached each age yet, which would look like a drop.
    rows = [row for row in rows if row.cells[0] or "Grand total" not in row.cells]
    for index, name in enumerate(header.cells):
        cells = [row.cell(index) for row in rows]
        # Universal Analytics writes dates under "Day Index", and offsets under "Week Index".
        if (named := OFFSET_NAME.fullmatch(name)) and mostly(cells, _is_offset) and section.dates:
            step = (named[1] or named[2]).lower()
            return replace(section, records=[header, *_dated(source, rows, index, step, section)], step=step)
    columns = ([row.cell(index) for row in rows] for index in range(len(header.cells)))
    if any(mostly(cells, lambda cell: is_time(cell) or _is_digit_date(cell)) for cells in columns):
        return replace(section, records=[header, *rows])
    return None


def _is_offset(cell: object) -> bool:
    return _OFFSET.fullmatch(str(cell)) is not None


def _is_digit_date(cell: object) -> bool:
    return re.fullmatch(r"20\d\d[01]\d(?:\d\d){0,3}", str(cell)) is not None


def _dated(source: str, rows: list[Record], index: int, step: str, section: Section) -> Iterator[Record]:
    """Writes each offset as a time, and leaves out the periods that the report covers only in part."""
    first = section.dates[0]
    end = section.dates[1] + _DAY if len(section.dates) > 1 else None
    last_offset = max(int(row.cell(index)) for row in rows if _is_offset(row.cell(index)))
    origin, whole_from = _origin(step, first, end, last_offset)
    for row in rows:
        if not _is_offset(cell := row.cell(index)):
            if cell or row not in (rows[0], rows[-1]):  # Else a total, of partial periods too.
                yield row
            continue
        try:
            start, stop = (origin + _STEPS[step] * (int(cell) + more) for more in (0, 1))
        except (OverflowError, ValueError):
            start = stop = datetime.max  # noqa: DTZ901
        if start >= (end or stop):
            raise HeadwaterError(
                f"{source}, line {row.line}: the {step} lies after the end date in the comment above it. "
                "Correct the comment, or export the report again."
            )
        if start >= whole_from and stop <= (end or stop):
            yield row._replace(cells=(*row.cells[:index], start.isoformat(), *row.cells[index + 1 :]))


def _origin(step: str, first: datetime, end: datetime | None, last_offset: int) -> tuple[datetime, datetime]:
    """Returns where period 0 starts, and the time from which periods are surely whole."""
    if step in ("month", "year"):
        return first.replace(day=1, month=first.month if step == "month" else 1), first
    if step == "week" and end and (sunday := first + relativedelta(weekday=SU(-1))) != first:
        # Weeks count from the start date, or are the calendar's, from Sunday. Their number may tell which.
        from_start, from_sunday = ((end - _DAY - start).days // 7 for start in (first, sunday))
        if last_offset == from_sunday:
            return sunday if from_sunday > from_start else first, first + _DAY
    return first, first


def merge_sections(source: str, found: Sequence[tuple[Section, Series]]) -> list[Series]:
    """Joins a comparison period to its series, and names apart those of other audiences or steps."""
    parts: defaultdict[str, list[Series]] = defaultdict(list)
    for section, series in found:
        namesakes = [other for other, each in found if each.name == series.name]
        notes = [section.audience] * any(other.audience != section.audience for other in namesakes)
        notes += [f"by {section.step or 'date'}"] * any(other.step != section.step for other in namesakes)
        note = ", ".join(filter(None, notes))
        parts[f"{series.name} ({note})" if note else series.name].append(series)
    merged = []
    for name, pieces in parts.items():
        readings: set[Reading] = {reading for piece in pieces for reading in piece.readings}
        if len(dict(readings)) < len(readings):
            raise HeadwaterError(
                f"{source} has several tables that give the same column different values for the same dates. "
                "Export one of them, or remove the others."
            )
        merged.append(replace(pieces[0], name=name, readings=tuple(sorted(readings))))
    return merged
