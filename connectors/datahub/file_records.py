"""The records of a metadata file, decoded one at a time so that the file is never in memory whole."""

import io
import json
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from analysis.errors import HeadwaterError
from connectors.files.bounded import MIB, json_problem, read_bounded

MAX_DEPTH = 64
FIX = "Export it again with `datahub ingest` and a sink of type `file`."

_CHUNK = MIB
_SPACE = re.compile(r"[ \t\n\r]*")
_AFTER_RECORD = re.compile(r"[ \t\n\r]*([,\]])[ \t\n\r]*")


def records(path: Path, limit: int) -> Iterator[tuple[Any, float]]:
    """Yields each record, with the share of the file that has been read."""
    streamed = 0
    try:
        for record in _streamed(path, limit):
            yield record
            streamed += 1
    except (OSError, ValueError, RecursionError):
        # What is no sound array in a regular file is read whole, which also finds the place of a fault.
        whole = _whole(path, limit)
        total = len(whole)
        for number in range(total):
            record = whole.popleft()  # Let go once it is parsed, or the file would be in memory twice.
            if number >= streamed:
                yield record, (number + 1) / total


def contents(path: Path, limit: int) -> bytes:
    return read_bounded(path, limit, to_shrink="Split it into several files.")


def _streamed(path: Path, limit: int) -> Iterator[tuple[Any, float]]:
    """Yields the items of a JSON array. Unlike ijson, Python's decoder takes all that `json.loads` takes."""
    if not path.is_file() or not 0 < (size := path.stat().st_size) <= limit:
        raise ValueError("It cannot be read twice, or its size is wrong.")
    with path.open("rb") as file:
        source = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4]), "surrogatepass", newline="")
        text, decode = source.read(_CHUNK).lstrip(" \t\n\r"), json.JSONDecoder().raw_decode
        if not text.startswith("["):
            raise ValueError("It is no array.")
        at, share = 1, file.tell() / size
        while True:
            try:
                record, end = decode(text, _past_space(text, at))
                following = _AFTER_RECORD.match(text, end)
            except json.JSONDecodeError:
                following = None
            if following:
                yield record, min(share, 1)
                at = following.end()
                if following[1] == "]":
                    break
            # The text ends within the record. To double it keeps the cost of a long record linear.
            elif (more := source.read(max(_CHUNK, len(text) - at))) and file.tell() <= limit:
                text, at, share = text[at:] + more, 0, file.tell() / size
            else:
                raise ValueError("It is not valid JSON.")
        if (text[at:] + source.read(_CHUNK)).strip(" \t\n\r") or source.read(1):
            raise ValueError("Text follows the array.")


def _past_space(text: str, at: int) -> int:
    return space.end() if (space := _SPACE.match(text, at)) else at


def _whole(path: Path, limit: int) -> deque[Any]:
    try:
        document = json.loads(contents(path, limit))
    except json.JSONDecodeError as error:
        raise HeadwaterError(f"{json_problem(path, error)}. {FIX}") from None
    except UnicodeDecodeError as error:
        raise HeadwaterError(f"{path}, byte {error.start}: not UTF-8 or UTF-16 text. {FIX}") from None
    except ValueError:
        raise HeadwaterError(f"{path} holds a number too long to read. {FIX}") from None
    except RecursionError:
        raise HeadwaterError(f"{path} is nested more than {MAX_DEPTH} levels deep. {FIX}") from None
    if isinstance(document, list):
        return deque(document)
    if isinstance(document, dict) and document.keys() & {"entityUrn", "proposedSnapshot"}:
        return deque([document])
    raise HeadwaterError(f"{path} is not a metadata file: expected a JSON array of records. {FIX}")
