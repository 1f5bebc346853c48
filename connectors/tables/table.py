"""Reads a delimited file into a header and rows of text, each with its line number."""

import csv
import io
import re
import unicodedata
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from analysis.errors import HeadwaterError
from connectors.files.bounded import MIB, read_bounded
from connectors.files.text import ENCODING_NAMES, decode_text
from connectors.privacy import withholding_cells
from connectors.tables.columns import TableColumn, distinct_names
from connectors.tables.dates import is_time
from connectors.tables.margins import Record, split_header
from connectors.tables.numbers import could_be_number

MAX_BYTES = 64 * MIB
MAX_COLUMNS = 2000
MAX_LINES = 4_000_000
MAX_CELLS = 40_000_000  # With short rows filled up, which the size of the file does not bound.

_TO_SHRINK = "Export a shorter period or fewer columns."
_OTHER_FORMATS = {
    b"PK\x03\x04": "an Excel workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"PAR1\x15": "a Parquet file",
    b"SQLite format 3": "a SQLite database",
    b"%PDF-": "a PDF document",
    b"<!DOCTYPE": "a web page",
    b"<!doctype": "a web page",
    b"<html": "a web page",
    b"<?xml": "an XML document",
    b"{": "JSON",
    b"[{": "JSON",
    b"[\n": "JSON",
}
_ACCENTED = re.compile(r"[\0-\x7f]?[^\0-\x7f]{1,256}")
# The comma comes last because it loses ties: it also turns up inside numbers.
_DELIMITERS = "\t;|,"
_SEP_LINE = re.compile(r'"?sep=([^\r\n"])"?[,;\t ]*(?=[\r\n])', re.IGNORECASE)
# Reading removes every NUL, so no file holds this line.
_END = "\0"


@dataclass(frozen=True)
class Table:
    """A file's rows, as wide as its header and with cells trimmed. `lines` holds each row's line number."""

    source: str
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    lines: tuple[int, ...]
    delimiter: str
    is_surely_header: bool  # False if `header` could be a row of cells.
    footer: tuple[Record, ...]  # What stands below the last row and was taken for totals and notes.

    def columns(self) -> list[TableColumn]:
        named = ((name, [row[index] for row in self.rows]) for index, name in enumerate(self.header))
        return [
            TableColumn(
                self.source,
                name,
                cells,
                self.lines,
                point_is_decimal=self.delimiter == ",",
                number=None if self.is_surely_header else number,
            )
            for number, (name, cells) in enumerate(named, 1)
        ]


@withholding_cells()
def read_table(path: str | Path) -> Table:
    """Reads the table in a CSV or TSV file, gzipped or not. Unnamed columns are "column 1" and so on."""
    return to_table(str(path), *read_records(path))


def read_records(path: str | Path) -> tuple[list[Record], str]:
    """Returns a file's lines that are not blank, split into cells, and the delimiter that split them."""
    source = str(path)
    text = _read_text(Path(path))
    if max(text.count("\n"), text.count("\r")) > MAX_LINES:
        raise HeadwaterError(f"{source} is over the limit of {MAX_LINES:,} lines. {_TO_SHRINK}")
    if declared := _SEP_LINE.match(text):
        delimiter, text = declared[1], text[declared.end() :]
    else:
        delimiter = _find_delimiter(text[:65_536])
    records = list(_records(source, text, delimiter))
    if not records:
        raise HeadwaterError(f"{source} is empty. Check the export that writes it.")
    return records, delimiter


def to_table(source: str, records: Sequence[Record], delimiter: str) -> Table:
    """Finds the header and the rows among the records of one table."""
    header, body, is_sure = split_header(records)
    if not body:
        raise HeadwaterError(f"{source} has a header but no rows. Check the export that writes it.")
    width = len(header.cells) if header else Counter(len(row.cells) for row in body).most_common(1)[0][0]
    if width * len(body) > MAX_CELLS:
        raise HeadwaterError(
            f"{source} has {len(body):,} rows in {width:,} columns, over the limit of {MAX_CELLS:,} cells. "
            f"{_TO_SHRINK}"
        )
    rows = [row.cells if len(row.cells) == width else _fitted(source, row, width, delimiter) for row in body]
    names = header.cells if header else ("",) * width
    kept = [index for index, name in enumerate(names) if name or any(row[index] for row in rows)]
    if len(kept) < width:
        rows = [tuple(row[index] for index in kept) for row in rows]
    lines = tuple(record.line for record in body)
    below = records[bisect_right(records, lines[-1], key=lambda record: record.line) :]
    footer = tuple(record for record in below if record.cells != names)
    names = distinct_names([names[index] for index in kept])
    return Table(source, names, tuple(rows), lines, delimiter, is_sure, footer)


def _read_text(path: Path) -> str:
    data = read_bounded(path, MAX_BYTES, to_shrink=_TO_SHRINK, unpack=True)
    for magic, kind in _OTHER_FORMATS.items():
        if data.startswith(magic):
            raise HeadwaterError(f"{path} is {kind}, not CSV. Save or export the table as CSV.")
    if (text := decode_text(data)) is None:
        raise HeadwaterError(
            f"{path} is not a text file in {ENCODING_NAMES}. Save or export the table as CSV in UTF-8."
        )
    text = text.replace("\0", "")  # Fixed-width exports pad with NULs.
    if unicodedata.is_normalized("NFC", text):
        return text
    # In pieces, since the time to order a run of accents grows with its square.
    return _ACCENTED.sub(lambda piece: unicodedata.normalize("NFC", piece[0]), text)


def _find_delimiter(sample: str) -> str:
    scores = {delimiter: _plausibility(sample, delimiter) for delimiter in _DELIMITERS}
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","


def _plausibility(sample: str, delimiter: str) -> float:
    """Scores a delimiter by how evenly it splits the rows and how many clean numbers and dates it leaves."""
    reader = csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows = list(islice(filter(None, reader), 100))
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0
    width, count = widths.most_common(1)[0]
    cells = [cell.strip() for row in rows if len(row) == width for cell in row[:20]]
    typed = sum(could_be_number(cell) or is_time(cell) for cell in cells)
    return count / len(rows) * (1 + typed / len(cells))


def _records(source: str, text: str, delimiter: str) -> Iterator[Record]:
    lines = chain(io.StringIO(text, newline=""), [_END])
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line, after_blank = 1, False
    try:
        for row in reader:
            if row and row[-1].endswith(_END):
                if row == [_END]:
                    return
                break
            if len(row) > MAX_COLUMNS and any(row[MAX_COLUMNS:]):
                raise HeadwaterError(
                    f"{source}, line {line} has more than the limit of {MAX_COLUMNS:,} columns. "
                    "Export only the columns that are needed."
                )
            cells = tuple(map(str.strip, row))[:MAX_COLUMNS]
            if is_filled := any(cells):
                yield Record(line, cells, after_blank)
            line, after_blank = reader.line_num + 1, not is_filled
    except csv.Error:
        raise HeadwaterError(
            f"{source}, line {line}: a cell runs past {csv.field_size_limit():,} characters. "
            "Check for a quote that is never closed."
        ) from None
    raise HeadwaterError(f"{source}, line {line}: a quote is never closed. Close it or remove it.")


def _fitted(source: str, record: Record, width: int, delimiter: str) -> tuple[str, ...]:
    if extra := [number for number, cell in enumerate(record.cells, 1) if cell and number > width]:
        raise HeadwaterError(
            f"{source}, line {record.line}: cell {extra[0]} lies beyond the table's {width} columns. "
            f"Put quotes around values that contain {delimiter!r}, or name every column in the header."
        )
    return (record.cells + ("",) * width)[:width]
