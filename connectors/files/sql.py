"""Finds the SQL files in a folder, and reads each one however its editor saved it."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from analysis.errors import HeadwaterError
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


def with_suffix(files: Iterable[Path], *suffixes: str) -> list[Path]:
    return [file for file in files if file.suffix.lower() in suffixes]


def walk(top: Path, project_file: str, without: Iterable[Path] = ()) -> Iterator[Path]:
    """Yields the files under a folder. Of a subfolder that has a `project_file`, it yields only that."""

    def fail(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError | NotADirectoryError):
            raise HeadwaterError(f"{error.filename} cannot be listed ({error.strerror}). Make it readable.")

    seen = {path.resolve() for path in without}
    for name, folders, files in os.walk(top, onerror=fail, followlinks=True):
        folder = Path(name)
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        if folder.resolve() in seen or "pyvenv.cfg" in files:
            folders.clear()
        elif project_file in files and folder != top:
            folders.clear()
            yield folder / project_file
        else:
            yield from (folder / file for file in sorted(files) if not file.startswith("."))
        seen.add(folder.resolve())
