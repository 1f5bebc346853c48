"""Reads one JSON object from a file a value at a time. What is not JSON raises ValueError."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

_CHUNK = 1 << 20
_LONGEST_VALUE = 1 << 28
_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_DECODER = json.JSONDecoder()


class JsonStream:
    def __init__(self, file: TextIO) -> None:
        self._file, self._text, self._at = file, "", 0

    def keys(self) -> Iterator[str]:
        """Of the object that is the whole file. After each, the caller takes `value` or all of `items`."""
        for _ in self._members("{", "}"):
            if not isinstance(key := self.value(), str) or not self._skip(":"):
                raise ValueError("expected a key")
            yield key
        if self._peek():
            raise ValueError("text after the end")

    def items(self) -> Iterator[Any]:
        return (self.value() for _ in self._members("[", "]"))

    def value(self) -> Any:
        self._peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except ValueError:
                if not self._read_more():
                    raise
            else:
                # A number at the edge of what has been read may go on, as in 1.5e+ and 3.
                if len(self._text) - end > 2 or not self._read_more():
                    self._at = end
                    return value

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        if not self._skip(opening):
            raise ValueError(f"expected {opening}")
        if self._skip(closing):
            return
        yield
        while self._skip(","):
            yield
        if not self._skip(closing):
            raise ValueError(f"expected {closing}")

    def _skip(self, mark: str) -> bool:
        is_next = self._peek() == mark
        self._at += is_next
        return is_next

    def _peek(self) -> str:
        while not (found := _NOT_SPACE.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def _read_more(self) -> bool:
        """Doubles what is held, so that a long value is parsed only a few times over."""
        if (held := len(self._text) - self._at) >= _LONGEST_VALUE:
            raise ValueError("a value is too long")
        if more := self._file.read(max(_CHUNK, held)):
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)
