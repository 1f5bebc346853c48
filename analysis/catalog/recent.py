"""Keeps what was worked out for the last few assets, without unpacking a whole catalog for good."""

from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")
_KEPT = 64


class Recent(Generic[T]):
    """A small cache. Unlike `lru_cache` on a method, it does not keep its owner alive."""

    def __init__(self) -> None:
        self._values: dict[str, T] = {}

    def get(self, urn: str, work_out: Callable[[str], T]) -> T:
        if (value := self._values.get(urn)) is None:
            if len(self._values) >= _KEPT:
                self._values = {}
            value = self._values[urn] = work_out(urn)
        return value
