"""Reads a file whole, and never more of it than its limit. docs/reference/limits.md lists the limits."""

import gzip
import io
import json
import os
import zlib
from pathlib import Path

from analysis.errors import HeadwaterError

MIB = 2**20

_GZIP = b"\x1f\x8b"


class FileError(HeadwaterError):
    """A file that is absent, unreadable or too large. `problem` continues a sentence that names it."""

    def __init__(self, message: str, problem: str = "") -> None:
        super().__init__(message)
        self.problem = problem


def read_bounded(
    path: Path, limit: int, *, to_shrink: str, to_find: str = "Check the path.", unpack: bool = False
) -> bytes:
    """Reads a file of at most `limit` bytes, or raises FileError with the advice `to_shrink` or `to_find`.

    With `unpack`, a gzip file is unpacked, and the limit holds both before and after.
    """
    try:
        with path.open("rb") as file:
            # A pipe reports no size, so the limit also holds while reading.
            data = None if os.fstat(file.fileno()).st_size > limit else _up_to(file, limit)
        if unpack and data and data.startswith(_GZIP):
            with gzip.GzipFile(fileobj=io.BytesIO(data)) as unpacked:
                data = _up_to(unpacked, limit)
    except (FileNotFoundError, ValueError):  # No file has a NUL in its name.
        problem, fix = "does not exist", to_find
    except IsADirectoryError:
        problem, fix = "is a directory", "Name a file."
    except (EOFError, gzip.BadGzipFile, zlib.error):
        problem, fix = "is a cut-off or damaged gzip file", "Export or copy it again."
    except OSError as error:
        problem, fix = f"cannot be read ({error.strerror})", "Check its path and rights."
    else:
        if data is not None:
            return data
        problem, fix = f"is over the limit of {_size(limit)}{', uncompressed' * unpack}", to_shrink
    raise FileError(f"{path} {problem}. {fix}", problem)


def json_problem(path: Path, error: json.JSONDecodeError) -> str:
    """Says where a file stops being JSON."""
    if not error.doc.strip():
        return f"{path} is empty"
    return f"{path}, line {error.lineno}, column {error.colno}: not valid JSON, or cut short ({error.msg})"


def _up_to(file: io.BufferedIOBase, limit: int) -> bytes | None:
    # One read of `limit` bytes would reserve them all, however small the file.
    content = io.BytesIO()
    while chunk := file.read(min(MIB, limit + 1)):
        content.write(chunk)
        if content.tell() > limit:
            return None
    return content.getvalue()


def _size(limit: int) -> str:
    units = ((MIB, "MiB"), (10**6, "MB"), (1000, "kB"), (1, "bytes"))
    return next(f"{limit // size} {name}" for size, name in units if limit % size == 0)
