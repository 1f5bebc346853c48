"""One file's text, however its editor saved it."""

import codecs
import os
import re
from pathlib import Path
from typing import Any

import yaml

from analysis.sql.results import UnreadableSqlError
from connectors.files.bounded import MIB, FileError, read_bounded

MAX_BYTES = 2 * MIB


def read_text(path: Path) -> str:
    """Raises UnreadableSqlError."""
    try:
        # Opening a pipe would wait for ever.
        if os.path.exists(path) and not path.is_file():  # noqa: PTH110  (It never raises.)
            raise UnreadableSqlError("is not in a regular file")
        data = read_bounded(path, MAX_BYTES, to_shrink="")
    except FileError as error:
        raise UnreadableSqlError(error.problem) from None
    text = _decoded(data).replace("\ufeff", "").rstrip("\0\x1a")
    if "\0" in text:
        raise UnreadableSqlError("is not text")
    return re.sub(r"\r\n?", "\n", text)


def read_yaml(path: Path) -> dict[str, Any]:
    """Raises UnreadableSqlError."""
    try:
        return mapping(yaml.safe_load(read_text(path)))
    # PyYAML lets a value that does not fit its tag, such as `!!bool x`, fail as it may.
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise UnreadableSqlError("is not valid YAML" + (f" (line {mark.line + 1})" if mark else "")) from None


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def named(value: Any, key: str = "name") -> list[dict[str, Any]]:
    """The entries of a YAML list that have the key."""
    entries = value if isinstance(value, list) else []
    return [entry for entry in entries if key in mapping(entry)]


def _decoded(data: bytes) -> str:
    # SQL starts with ASCII, whose NULs give away a wide encoding. Detection would only guess at the rest.
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return data.decode("utf-32", "replace")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    if 0 in data[:2]:
        return data.decode("utf-16-le" if data[0] else "utf-16-be", "replace")
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")
