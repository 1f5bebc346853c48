"""Tells a table's header and data from what surrounds them: titles, export details, units, totals, notes."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from connectors.tables.columns import is_gap, mostly
from connectors.tables.dates import is_time
from connectors.tables.numbers import CURRENCY, MEASURE, could_be_number, is_number, number_test

_HEADER_WITHIN = 100
_SAMPLE_ROWS = 400
_TOTAL_WORD = (
    r"(?i:(?:grand|sub)[- ]?)?"
    r"(?i:totals?|totale|totaal|sum|summe|gesamt\w*|average|avg|mean|итого|合計|合计|합계)"
)
_TOTAL = re.compile(rf"{_TOTAL_WORD}(?P<more>\b.+?)??:?")
_DATE_PATTERN = r"(?i:[ymdhs]{2,4}(?:[-/.: ][ymdhs]{2,4})+)"
_UNIT = re.compile(rf"{CURRENCY}|{MEASURE}|-|#|UTC|\(.*\)|\[.*\]|{_DATE_PATTERN}")
_HEADER_WORD = re.compile(
    r"(?<![a-z])(?:(?:date|time)\w*|ds|dt|ts|at|when|day|hour|week|month|year|period|datum|fecha|zeit"
    r"|value|amount|count|total|revenue|sales|price|score|id|age)(?![a-z])",
    re.IGNORECASE,
)
_RULE = re.compile(r"[-=+:]{3,}")
# How a cell of a comment, a rule or a total begins. One search spares most rows the closer look.
_ASIDE_START = re.compile(rf"\n(?!\d)(?:# |{_RULE.pattern}|{_TOTAL_WORD})")


class Record(NamedTuple):
    """One line of a file that is not blank, split into cells."""

    line: int
    cells: tuple[str, ...]
    after_blank: bool

    def cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""

    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


# The test that most of a column's cells pass, by column index. Text columns are absent.
_Kinds = dict[int, Callable[[object], bool]]


class HeaderAndRows(NamedTuple):
    header: Record | None
    body: list[Record]
    is_surely_header: bool  # False if the header could be the first row of a table that has none.


def split_header(records: Sequence[Record]) -> HeaderAndRows:
    """Finds the header, if any, and the data rows. A row that may be faulty data stays, to be reported."""
    sample = records[:: len(records) // _SAMPLE_ROWS + 1]
    dated = [record for record in sample if any(map(is_time, record.cells))]
    sample = dated or [record for record in sample if any(map(is_number, record.cells))]
    shapes = Counter(len(record.cells) for record in reversed(sample or records))
    width = shapes.most_common(1)[0][0]
    columns = {index: [record.cell(index) for record in reversed(sample)] for index in range(width)}
    kinds: _Kinds = {
        index: kind
        for index, cells in columns.items()
        for kind in (number_test(cells), is_time)
        if mostly(cells, kind)
    }
    used = sum(any(record.cell(index) for record in sample or records) for index in range(width))
    position = _find_header(records[:_HEADER_WITHIN], kinds, used)
    if position is None:
        start = next((at for at, record in enumerate(records) if _fits(record, kinds)), 0)
        header, body = None, list(records[start:])
    else:
        header, body = records[position], list(records[position + 1 :])
        if body and _is_units(body[0]):
            del body[0]
    names = header.cells if header else None
    body = [row for row in body if row.cells != names and not _is_aside(row, kinds)]
    is_sure = header is None or _is_surely_header(header, kinds)
    return HeaderAndRows(header, _without_footer(body, kinds, width), is_sure)


def _is_surely_header(header: Record, kinds: _Kinds) -> bool:
    """Whether no column of times or numbers has a value for its name, and one has a typical header word."""
    names = [name for index in kinds if (name := header.cell(index))]
    if any(is_gap(name) or is_number(name) or is_time(name) for name in names):
        return False
    return any(_HEADER_WORD.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)) for name in names)


def _find_header(records: Sequence[Record], kinds: _Kinds, width: int) -> int | None:
    ranks: dict[int, tuple[int, int, int]] = {}
    for position, record in enumerate(records):
        fits = _fits(record, kinds)
        if fits and all(is_gap(record.cell(index)) or index in fits for index in kinds):
            break
        # Commas in a title must not make it look fuller than the header.
        filled = record.filled()[:width]
        # A data frame leaves its index column unnamed.
        named = len(filled) + (not record.cells[0])
        if 2 * named <= width or any(kinds[index] is is_time for index in fits):
            continue
        if (ranks and _is_units(record)) or all(map(_RULE.fullmatch, filled)) or _is_total(record, kinds):
            continue
        if words := sum(not is_number(cell) and not is_time(cell) for cell in filled):
            # The header is the last line above the data; where all is text, the first full line is.
            ranks[position] = (words + (not record.cells[0]), len(filled), position if kinds else -position)
    return max(ranks, key=ranks.__getitem__, default=None)


def _fits(record: Record, kinds: _Kinds) -> list[int]:
    return [index for index, kind in kinds.items() if kind(record.cell(index))]


def _is_units(record: Record) -> bool:
    return all(map(_UNIT.fullmatch, record.filled()))


def _is_total(record: Record, kinds: _Kinds) -> bool:
    """Whether the row is labelled as a total, holds numbers and has no time."""
    labels = [
        index for index, cell in enumerate(record.cells) if cell[:1].isalpha() and _TOTAL.fullmatch(cell)
    ]
    if not labels or not any(map(could_be_number, record.cells)):
        return False
    times = [index for index, kind in kinds.items() if kind is is_time]
    if times:
        return not any(is_time(record.cell(index)) for index in times)
    return labels[0] == 0 and 0 in kinds


def _is_aside(record: Record, kinds: _Kinds) -> bool:
    first = record.cells[0]
    if (first[:1].isdigit() and 0 in kinds) or not _ASIDE_START.search("\n" + "\n".join(record.cells)):
        return False
    if first.startswith("# ") and 0 in kinds:
        return True
    return all(map(_RULE.fullmatch, record.filled())) or _is_total(record, kinds)


def _without_footer(body: list[Record], kinds: _Kinds, width: int) -> list[Record]:
    end = len(body)
    set_apart = next((at for at in range(end - 1, 0, -1) if body[at].after_blank), end)
    while end > 1 and _is_footer(body[end - 1], kinds, width, set_apart=end > set_apart):
        end -= 1
    return body[:end]


def _is_footer(record: Record, kinds: _Kinds, width: int, *, set_apart: bool) -> bool:
    first, filled, fits = record.cells[0], record.filled(), _fits(record, kinds)
    if first[:1].isdigit():
        return re.fullmatch(r"\d+ rows?\b.*", first) is not None
    if (label := _TOTAL.fullmatch(first)) and not label["more"]:
        return bool(kinds) and not any(kinds[index] is is_time for index in fits)
    if 0 not in kinds:
        is_one_cell = len(record.cells) == 1 < width
        return not fits and (is_one_cell or (set_apart and bool(kinds) and len(filled) == 1))
    if 0 in fits or is_gap(first) or any(kinds[index] is is_time for index in fits):
        return False
    # Words stand where the table has dates or numbers. With values beside them, they may be a typo.
    is_note = width > 1 and not any(map(could_be_number, filled))
    return is_note or first.endswith(":") or (set_apart and not any(map(str.isdigit, first)))
