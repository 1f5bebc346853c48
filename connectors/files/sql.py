"""Reads a SQL file however its editor saved it."""

import os
import re
from pathlib import Path

from analysis.sql.results import UnreadableSqlError
from connectors.files.bounded import MIB, FileError, read_bounded
from connectors.files.text import ENCODING_NAMES, decode_text

MAX_BYTES = 2 * MIB


def read_sql(path: Path) -> str:
    """Returns a file's text, with Unix line endings. Raises UnreadableSqlError."""
    text = decode_text(read_source_file(path))
    if text is None or "\0" in text:
        raise UnreadableSqlError(f"is not text in {ENCODING_NAMES}")
    return re.sub(r"\r\n?", "\n", text)


def read_source_file(path: Path) -> bytes:
    """Returns the bytes of a SQL file, or of a file that describes one. Raises UnreadableSqlError."""
    # Opening a pipe would wait for ever.
    if os.path.exists(path) and not os.path.isfile(path):  # noqa: PTH110, PTH113  (These never raise.)
        raise UnreadableSqlError("is not in a regular file")
    try:
        return read_bounded(path, MAX_BYTES, to_shrink="")
    except FileError as error:
        raise UnreadableSqlError(error.problem) from None
