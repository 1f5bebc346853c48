"""Streams one JSON object from a file with ijson, a list item at a time."""

import io
import json
from collections.abc import Iterator
from typing import Any

import ijson

from analysis.surrogates import replace_lone_surrogates

_LONGEST_LINE = 1 << 28


class JsonStream:
    """The object that a file holds. What is not JSON raises `ijson.JSONError` or ValueError."""

    def __init__(self, file: io.BufferedReader) -> None:
        # ijson's own `items` takes gigabytes for some kilobytes of nested brackets, and hides a repeated key.
        self._events = ijson.basic_parse(_Utf8Lines(file), use_float=True)

    def keys(self) -> Iterator[str]:
        """Yields the object's keys. After each, the caller takes `value` or all of `items`."""
        self._expect("start_map")
        yield from (key for _, key in self._until("end_map"))
        next(self._events, None)  # Raises if text follows the object.

    def items(self) -> Iterator[Any]:
        self._expect("start_array")
        return (self._build(*event) for event in self._until("end_array"))

    def value(self) -> Any:
        return self._build(*next(self._events))

    def _build(self, event: str, scalar: Any) -> Any:
        if event == "start_map":
            members = zip(self._until("end_map"), self._events, strict=False)
            return {key: self._build(*first) if first[1] is None else first[1] for (_, key), first in members}
        if event == "start_array":
            return [self._build(*inner) for inner in self._until("end_array")]
        return scalar

    def _until(self, end: str) -> Iterator[tuple[str, Any]]:
        return iter(self._events.__next__, (end, None))

    def _expect(self, event: str) -> None:
        if next(self._events)[0] != event:
            raise ValueError(f"expected {event}")


class _Utf8Lines:
    """Feeds ijson, which takes only UTF-8. A shell on Windows redirects an export as UTF-16."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._text = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4]))

    def read(self, size: int) -> bytes:
        # Up to the end of a line, so that no surrogate pair is cut in two.
        lines = self._text.read(size) + self._text.readline(_LONGEST_LINE) if size else ""
        return replace_lone_surrogates(lines.encode())
