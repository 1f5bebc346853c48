"""Directed links between numbered things, in compressed sparse rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

IntArray = NDArray[Any]

_KIND_BITS, _MOST_KEPT_BYTES = 12, 10_000_000


@dataclass(frozen=True)
class Adjacency:
    starts: IntArray  # Where each source's row begins in `targets`, and at the end where the last one stops.
    targets: IntArray
    kinds: IntArray

    @classmethod
    def of(
        cls, size: int, sources: IntArray, targets: IntArray, kinds: IntArray | None = None
    ) -> "Adjacency":
        """Build the rows from pairs. Duplicates keep their lowest kind, which must be under 4,096."""
        keys = sources.astype(np.int64)
        keys *= size
        keys += targets
        keys <<= _KIND_BITS
        if kinds is not None:
            keys |= kinds
        keys.sort()
        lowest = (keys & (1 << _KIND_BITS) - 1).astype(np.uint8 if kinds is None else kinds.dtype)
        keys >>= _KIND_BITS
        first = np.ones(len(keys), dtype=bool)
        np.not_equal(keys[1:], keys[:-1], out=first[1:])
        rows, columns = np.divmod(keys[first], max(size, 1))
        starts = np.zeros(size + 1, dtype=np.int32)
        np.cumsum(np.bincount(rows, minlength=size), out=starts[1:])
        return cls(starts, columns.astype(np.int32), lowest[first])

    @property
    def sources(self) -> IntArray:
        return np.repeat(np.arange(len(self.starts) - 1, dtype=np.int32), np.diff(self.starts))

    def reversed(self) -> "Adjacency":
        return Adjacency.of(len(self.starts) - 1, self.targets, self.sources, self.kinds)

    def row(self, source: int) -> slice:
        return slice(self.starts[source], self.starts[source + 1])

    def closure(self, starts: Sequence[int] | IntArray) -> IntArray:
        """Mark every number that can be reached from the starts, themselves included."""
        seen, level = np.zeros(len(self.starts) - 1, dtype=bool), np.asarray(starts, dtype=np.intp)
        while len(level):
            seen[level] = True
            neighbours = self.targets.take(self.leaving(level)[0])
            level = np.unique(neighbours[~seen[neighbours]])
        return seen

    def reachable(self, source: int) -> IntArray:
        """Return, in order, every number that can be reached from the source, itself included."""
        return np.flatnonzero(self.closure([source]))

    def reached_marks(self, source: int) -> IntArray:
        """Mark what `reachable` returns. They are kept, since each change asks about the same hubs."""
        size, kept = len(self.starts) - 1, self._marks
        if (packed := kept.get(source)) is None:
            if len(kept) * size > 8 * _MOST_KEPT_BYTES:
                kept.clear()
            packed = kept[source] = np.packbits(self.closure([source]))
        return np.unpackbits(packed, count=size).astype(bool)

    @cached_property
    def _marks(self) -> dict[int, IntArray]:
        return {}

    def leaving(self, sources: IntArray) -> tuple[IntArray, IntArray]:
        """Return the index in `targets` of each outgoing link, and of its source in `sources`."""
        return spans(self.starts, sources)


def spans(starts: IntArray, chosen: IntArray) -> tuple[IntArray, IntArray]:
    """Expand each chosen n to `range(starts[n], starts[n + 1])`, paired with n's index in `chosen`."""
    ends = starts[1:].take(chosen)
    counts = ends - starts.take(chosen)
    places = np.arange(len(chosen)).repeat(counts)
    numbers = (ends - counts.cumsum()).take(places)
    numbers += np.arange(len(places))
    return numbers, places
