"""Files that go with an answer or a card."""

import csv
import io
import re
from collections.abc import Sequence
from typing import NamedTuple, Self


class Attachment(NamedTuple):
    name: str
    title: str
    content: bytes

    @classmethod
    def named(cls, stem: str, extension: str, title: str, content: bytes) -> Self:
        return cls(f"{re.sub(r'[^A-Za-z0-9_.]+', '-', stem)[:86]}.{extension}", title[:200], content)


def to_csv(rows: Sequence[tuple[object, ...]]) -> bytes:
    """Writes CSV that a spreadsheet opens as plain text and numbers."""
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
