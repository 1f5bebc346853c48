"""Writes CSV that a spreadsheet opens as plain text and numbers."""

import csv
import io
from collections.abc import Sequence


def to_csv(rows: Sequence[tuple[object, ...]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_inert, row) for row in rows)
    # Excel needs the byte-order mark to read UTF-8.
    return text.getvalue().encode("utf-8-sig", errors="replace")


def _inert(cell: object) -> object:
    """Puts an apostrophe before a cell that a spreadsheet would run as a formula."""
    is_formula = isinstance(cell, str) and (
        cell.startswith(("\t", "\r")) or cell.lstrip().startswith(("=", "+", "-", "@"))
    )
    return f"'{cell}" if is_formula else cell
