"""Warehouses that are a file: SQLite and DuckDB."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from sqlalchemy import URL

from analysis.errors import HeadwaterError

_ENGINES = {"sqlite": "SQLite", "duckdb": "DuckDB"}
# DuckDB also opens md:name and s3://bucket/key. One letter before the colon is a Windows drive.
_SCHEME = re.compile(r"\w{2,}:")
_LOCKED = re.compile(
    r"Could not set lock on file|File is already open in|used by another process|Unique file handle conflict"
)


def is_in_memory(url: URL) -> bool:
    name = url.database or ":memory:"
    return name.startswith((":memory:", "file::memory:")) or url.query.get("mode") == "memory"


def file_of(url: URL) -> Path | None:
    """Return the local file that the URL names, if it names one."""
    backend, name = url.get_backend_name(), url.database or ""
    if backend not in _ENGINES or is_in_memory(url) or (backend == "duckdb" and _SCHEME.match(name)):
        return None
    return Path(unquote(urlsplit(name).path) if name.startswith("file:") and url.query.get("uri") else name)


def require_file(url: URL) -> None:
    """Raises if the URL names a file that is not there, which connecting might create."""
    if (file := file_of(url)) and not file.is_file():
        engine = _ENGINES[url.get_backend_name()]
        raise HeadwaterError(f"There is no {engine} database at {file}. Check the path in the warehouse URL.")


def is_locked(url: URL, error: Exception) -> bool:
    """Tell whether DuckDB refused its file because something else writes to it. SQLite waits by itself."""
    return url.get_backend_name() == "duckdb" and _LOCKED.search(str(error)) is not None
