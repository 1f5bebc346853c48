"""An asset's columns and column edges as bytes. A large catalog has millions, too many to hold as objects."""

import zlib
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar, cast

import msgspec

from analysis.catalog.assets import Column, ColumnEdge
from analysis.surrogates import replace_lone_surrogates

Item = TypeVar("Item")
ColumnRow = tuple[str, str, str, tuple[str, ...], tuple[str, ...]]
_EdgeParts = tuple[list[str], list[int], list[int], list[str], list[str]]

_WINDOW = -11  # Small, and without a header: each is a kilobyte or so.


def loads(data: bytes) -> Any:
    """Decode stored JSON. A mirror from an earlier release can hold half a surrogate pair."""
    return msgspec.json.decode(replace_lone_surrogates(data))


class _Packed(Sequence[Item]):
    """A sequence held as bytes, and equal to the tuple of its items. With none, `data` is empty."""

    __slots__ = ("data",)

    def __init__(self, data: bytes) -> None:
        self.data = data

    @abstractmethod
    def __iter__(self) -> Iterator[Item]: ...

    def __getitem__(self, at: Any) -> Any:
        return [*iter(self)][at]

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return bool(self.data)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, _Packed) and self.data == other.data:
            return True
        return isinstance(other, _Packed | tuple) and [*iter(self)] == [*iter(other)]

    def __hash__(self) -> int:
        return hash(tuple(iter(self)))

    def __repr__(self) -> str:
        return repr(tuple(iter(self)))


class PackedColumns(_Packed[Column]):
    """JSON: the names, the paths if any differs, the types, and the tags and terms of those that have any."""

    __slots__ = ()

    @classmethod
    def of(cls, columns: Sequence[Column]) -> "PackedColumns":
        if type(columns) is PackedColumns:
            return columns
        return cls.of_rows([(c.name, c.path, c.type, c.tags, c.terms) for c in columns])

    @classmethod
    def of_rows(cls, rows: Sequence[ColumnRow]) -> "PackedColumns":
        if not rows:
            return cls(b"")
        names, paths, types, tags, terms = zip(*rows, strict=True)
        labelled = (
            [(at, *row[3:]) for at, row in enumerate(rows) if row[3] or row[4]] if any(tags + terms) else ()
        )
        text = msgspec.json.encode((names, () if paths == names else paths, types, labelled))
        return cls(bytes(memoryview(text)))  # A copy leaves none of the encoder's spare room behind.

    def __iter__(self) -> Iterator[Column]:
        names, paths, types, labelled = loads(self.data) if self.data else ((),) * 4
        labels = {at: (tuple(tags), tuple(terms)) for at, tags, terms in labelled}
        for at, (name, path, kind) in enumerate(zip(names, paths or names, types, strict=True)):
            yield Column(name, path, kind, *labels.get(at, ()))

    @property
    def names(self) -> list[str]:
        return loads(self.data)[0] if self.data else []

    @property
    def any_labelled(self) -> bool:
        return bool(self.data) and not self.data.endswith(b",[]]")


class PackedColumnEdges(_Packed[ColumnEdge]):
    """Deflated JSON of what `parts` returns."""

    __slots__ = ()

    @classmethod
    def of(cls, edges: Sequence[tuple[str, str, str, str]]) -> "PackedColumnEdges":
        if type(edges) is PackedColumnEdges:
            return edges
        if not edges:
            return cls(b"")
        sources, source_columns, targets, target_columns = zip(*edges, strict=True)
        ends = {urn: at for at, urn in enumerate(dict.fromkeys(sources + targets))}
        numbered: Iterable[list[int]] = (list(map(ends.__getitem__, side)) for side in (sources, targets))
        deflater = zlib.compressobj(1, zlib.DEFLATED, _WINDOW, 4)
        text = msgspec.json.encode((list(ends), *numbered, source_columns, target_columns))
        return cls(deflater.compress(text) + deflater.flush())

    def parts(self) -> _EdgeParts:
        """Unpack the URNs, each edge's source and target as indexes into them, and its two columns."""
        if not self.data:
            return [], [], [], [], []
        return cast(_EdgeParts, loads(zlib.decompress(self.data, _WINDOW, 2048)))

    def __iter__(self) -> Iterator[ColumnEdge]:
        ends, *lists = self.parts()
        rows: Iterable[Any] = zip(*lists, strict=True)
        return (ColumnEdge(ends[source], read, ends[target], made) for source, target, read, made in rows)
