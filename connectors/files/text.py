"""Reads CSV and SQL however an editor saved them. TOML, JSON and YAML are decoded by their own libraries."""

import math
import os
import re
from pathlib import Path

from charset_normalizer import from_bytes

from analysis.sql.results import UnreadableSqlError
from connectors.files.bounded import MIB, FileError, read_bounded

ENCODING_NAMES = "UTF-8, UTF-16, UTF-32 or Windows-1252"

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "utf_16_le", "utf_16_be"]
_SAMPLE = 4096
_ASCII_PAIR = re.compile(r"[!-~]{2}")
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x19]")
MAX_SQL_BYTES = 2 * MIB


def decode_text(data: bytes) -> str | None:
    """Decodes a file, or returns None if it is not text in one of `ENCODING_NAMES`.

    Byte-order marks and end-of-file padding are dropped. Line endings and inner NULs are kept.
    """
    # The library's own threshold and ranking are made for prose. They refuse SQL that opens with a row of
    # dashes, and take a short table in UTF-8 for Windows-1252 or for Chinese in UTF-16.
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    possible = {encoding for match in matches for encoding in match.could_be_from_charset}
    if not possible:
        return None
    text = data.decode(max(possible, key=lambda encoding: _rank(data, encoding)))
    sample = text[:_SAMPLE]
    if len(_CONTROL.findall(sample)) > len(sample) / 20:
        return None
    return text.replace("\ufeff", "").rstrip("\0\x1a")


def _rank(data: bytes, encoding: str) -> tuple[int, int]:
    """Ranks an encoding by how much ASCII it finds, as CSV and SQL are full of it, then by `_ENCODINGS`."""
    sample = data[:_SAMPLE].decode(encoding, "replace")
    return len(_ASCII_PAIR.findall(sample)), -_ENCODINGS.index(encoding)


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
        return read_bounded(path, MAX_SQL_BYTES, to_shrink="")
    except FileError as error:
        raise UnreadableSqlError(error.problem) from None
