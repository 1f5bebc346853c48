"""The catalog and its graph as bytes.

A part of the catalog is MessagePack: JSON of its assets' fields, and each asset's packed columns and column
edges. The graph is a JSON head followed by little-endian arrays. It is a cache, which the assets can rebuild.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields
from operator import attrgetter
from sys import intern
from typing import Any
from weakref import WeakKeyDictionary
from zlib import crc32

import msgspec
import numpy as np

from analysis.catalog.assets import Asset, Edge, Sql
from analysis.catalog.catalog import Catalog
from analysis.catalog.layout import NodeLayout
from analysis.catalog.links import Adjacency
from analysis.catalog.packed import PackedColumnEdges, PackedColumns, loads
from analysis.catalog.run_history import Loader, RunHistory
from analysis.graph import Graph
from analysis.graph.index import DecidingLinks, Index

PART_BYTES = 4_000_000
BUCKETS = 1024
_FIELDS = [field.name for field in fields(Asset) if field.name not in ("columns", "column_edges")]
_VALUES = attrgetter(*_FIELDS)
_SQL_VALUES = attrgetter(*(field.name for field in fields(Sql)))


def _texts(texts: list[str]) -> tuple[str, ...]:
    return tuple(map(intern, texts))


def _pairs(pairs: list[list[str]]) -> tuple[tuple[str, ...], ...]:
    return tuple([(intern(key), value) for key, value in pairs])


def _sql(text: str, written: str = "", language: str = "sql", ran_at: int = 0, history: Any = None) -> Sql:
    return Sql(text, written, language, ran_at, history and msgspec.convert(history, RunHistory))


_READERS: dict[str, Callable[[Any], object]] = {
    "urn": intern,
    "edges": lambda edges: tuple([Edge(intern(source), intern(target)) for source, target in edges]),
    "sql": lambda statements: tuple(_sql(*parts) for parts in statements),
    "loaders": lambda loaders: msgspec.convert(loaders, tuple[Loader, ...]),
    "keys": lambda keys: tuple(map(_texts, keys)),
    "not_null": _texts,
    **dict.fromkeys(("metrics", "properties"), _pairs),
    **dict.fromkeys(("queries", "owners", "tags", "terms", "siblings", "aliases", "domains"), _texts),
}


def bucket_of(urn: str) -> int:
    return crc32(urn.encode(errors="replace")) % BUCKETS


_MEMBERS: WeakKeyDictionary[Catalog, dict[int, frozenset[str]]] = WeakKeyDictionary()


def members(catalog: Catalog, bucket: int) -> frozenset[str]:
    """Returns the URNs of a bucket. The first call goes through the catalog, unless `hand_on` has."""
    if catalog not in _MEMBERS:
        found = defaultdict(list)
        for urn in catalog.assets:
            found[bucket_of(urn)].append(urn)
        _MEMBERS[catalog] = {number: frozenset(own) for number, own in found.items()}
    return _MEMBERS[catalog].get(bucket, frozenset())


def hand_on(before: Catalog, after: Catalog, touched: Iterable[str]) -> None:
    """Gives a catalog the buckets of an earlier one, from which only the touched assets can differ."""
    changed = defaultdict(set)
    for urn in touched:
        changed[bucket_of(urn)].add(urn)
    revised = {
        bucket: members(before, bucket) - own | {urn for urn in own if urn in after.assets}
        for bucket, own in changed.items()
    }
    if before in _MEMBERS:
        _MEMBERS[after] = _MEMBERS[before] | revised


def pack_assets(assets: Sequence[Asset]) -> bytes:
    rows = []
    for asset in assets:
        row = {name: value for name, value in zip(_FIELDS, _VALUES(asset), strict=True) if value}
        rows.append(row | {"sql": list(map(_SQL_VALUES, asset.sql))} if asset.sql else row)
    columns = [PackedColumns.of(asset.columns).data for asset in assets]
    edges = [PackedColumnEdges.of(asset.column_edges).data for asset in assets]
    return msgspec.msgpack.encode([msgspec.json.encode(rows), columns, edges])


def unpack_assets(part: bytes) -> Iterator[Asset]:
    text, *packed = msgspec.msgpack.decode(part)
    for row, columns, edges in zip(loads(text), *packed, strict=True):
        for name in row.keys() & _READERS.keys():
            row[name] = _READERS[name](row[name])
        yield Asset(**row, columns=PackedColumns(columns), column_edges=PackedColumnEdges(edges))


def pack_graph(graph: Graph) -> Iterator[bytes]:
    index = graph.index
    links = (graph.catalog.flows, index.across, index.within)
    arrays = [index.name_of, index.first_column, index.opaque, index.commented_out, index.recorded]
    arrays += [index.deciding.links, index.deciding.owners, index.deciding.replaced, index.deciding.implied]
    arrays += [array for rows in links if rows for array in (rows.starts, rows.targets, rows.kinds)]
    arrays = [array.astype(array.dtype.newbyteorder("<"), copy=False) for array in arrays]
    shapes = [(array.dtype.str, len(array)) for array in arrays]
    paths = index.deciding.paths
    layout = graph.catalog.layout
    texts = [graph.nodes, index.names, index.unreadable, index.readings, paths]
    yield msgspec.json.encode([*texts, layout.templates, layout.third_parties, shapes])
    for array in arrays:
        whole = array.view(np.uint8)
        yield from (whole[start : start + PART_BYTES].tobytes() for start in range(0, len(whole), PART_BYTES))


def unpack_graph(parts: Iterable[bytes]) -> tuple[NodeLayout, Index]:
    parts = iter(parts)
    nodes, names, unreadable, readings, paths, templates, third_parties, shapes = loads(next(parts))
    arrays = [np.empty(length, dtype=kind) for kind, length in shapes]
    for array in arrays:
        whole = array.view(np.uint8)
        for start in range(0, len(whole), PART_BYTES):
            whole[start : start + PART_BYTES] = np.frombuffer(next(parts), dtype=np.uint8)
    name_of, first_column, opaque, commented_out, recorded, links, owners, replaced, implied = arrays[:9]
    flows, across, *within = (Adjacency(*arrays[start : start + 3]) for start in range(9, len(arrays), 3))
    deciding = DecidingLinks(links, owners, paths, replaced, implied)
    index = Index(
        *(names, name_of, first_column, across, next(iter(within), None)),
        *(opaque, commented_out, recorded, unreadable, readings),
        deciding=deciding,
    )
    return NodeLayout(list(map(intern, nodes)), flows, templates, third_parties), index
