"""Tells which models a change of the catalog can have touched, by a digest of each node upstream of them.

A node's digest covers its twins, SQL, tests and labelled fields, and every link into it. So a model whose
own node and whose upstream nodes all have known digests stands on just what it stood on before.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from functools import cached_property
from hashlib import blake2b
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from analysis.catalog import urns
from analysis.catalog.assets import Asset, AssetType
from analysis.catalog.links import Adjacency, IntArray
from analysis.graph import Graph

# Without what only says when something ran, which would make every table new each night.
_CONTENT = attrgetter(*(field.name for field in fields(Asset) if field.compare and field.name != "sql"))
_FIELD, _JOB = f"urn:li:{AssetType.FIELD}:", f"urn:li:{AssetType.JOB}:"
_LABELS = (f"urn:li:{AssetType.TAG}:", f"urn:li:{AssetType.TERM}:")
_ENCODE = msgspec.msgpack.Encoder(enc_hook=attrgetter("data")).encode
DIGEST_BYTES = 8

_Links = tuple[IntArray, IntArray, IntArray]  # Sources, targets and kinds.


def digest(value: Any) -> bytes:
    try:
        encoded = _ENCODE(value)
    except UnicodeEncodeError:  # Half a surrogate pair.
        encoded = ascii(value).encode()
    return blake2b(encoded, digest_size=DIGEST_BYTES).digest()


def as_numbers(digests: bytes) -> IntArray:
    return np.frombuffer(digests, dtype="<u8")


class UpstreamDigests:
    def __init__(self, graph: Graph, models: Iterable[str]) -> None:
        self._graph, self._catalog = graph, graph.catalog
        self._owner = np.concatenate([graph.owner, graph.index.deciding.owners]).astype(np.int32, copy=False)
        self._attached: dict[str, list[Asset]] = defaultdict(list)
        self._label_names: list[tuple[str, str]] = []
        self._find_attached()
        self._close_over(list(map(graph.number, models)))
        self.nodes = [graph.nodes[number] for number in self._numbers.tolist()]

    @property
    def label_names(self) -> list[tuple[str, str]]:
        """Lists what each tag and term is called, which bears on any node that carries it."""
        return sorted(self._label_names)

    @cached_property
    def digests(self) -> bytes:
        """Returns the digests of `nodes`, end to end."""
        sums = np.zeros(len(self._graph.nodes), dtype=np.uint64)
        sums[self._numbers] = as_numbers(b"".join(map(self._of_node, self.nodes)))
        identity = np.zeros_like(sums)
        identity[self._numbers] = as_numbers(b"".join(map(digest, self.nodes)))
        places = self._places()

        def named(points: IntArray) -> IntArray:
            return _mixed(identity[self._owner[points]] + places[points])

        for layer, (sources, targets, kinds) in enumerate(self._links):
            ends = _mixed(named(sources) + (kinds.astype(np.uint64) << np.uint64(8)) + np.uint64(layer))
            np.add.at(sums, self._owner[targets], _mixed(ends ^ named(targets)))
        return bytes(sums[self._numbers].astype("<u8").tobytes())

    def touched(self, known: bytes, also: Iterable[str] = ()) -> set[str]:
        """Returns the nodes whose digest is not known, those in `also`, and all downstream of either."""
        changed = self._numbers[~np.isin(as_numbers(self.digests), as_numbers(known))]
        return set(self._reached(self._flows, [*changed.tolist(), *map(self._graph.number, also)]))

    def above(self, models: Iterable[str]) -> list[str]:
        """Lists these models, which must be among the digested ones, and every node upstream of them."""
        return self._reached(self._flows.reversed(), list(map(self._graph.number, models)))

    def _reached(self, links: Adjacency, starts: Sequence[int]) -> list[str]:
        return [self._graph.nodes[number] for number in np.flatnonzero(links.closure(starts)).tolist()]

    def _find_attached(self) -> None:
        """Finds the assets that describe a node without being one."""
        node = self._catalog.node
        for urn, asset in self._catalog.assets.items():
            if asset.subject:
                self._attached[node(asset.subject)].append(asset)
            if urn.startswith(_FIELD) and (field := urns.split_field(urn)):
                self._attached[node(field[0])].append(asset)
            elif urn.startswith(_LABELS):
                self._label_names.append((urn, self._catalog.name(urn)))

    def _close_over(self, starts: list[int]) -> None:
        """Finds the nodes upstream, by the catalog's edges or by any link of the graph, and their links."""
        every, owner, size = list(self._every_link()), self._owner, len(self._graph.nodes)
        inside = self._catalog.backflows.closure(starts)
        while True:
            kept = (np.flatnonzero(inside[owner[targets]]) for _, targets, _ in every)
            self._links = [(s[at], t[at], k[at]) for (s, t, k), at in zip(every, kept, strict=True)]
            sources, targets = (
                owner[np.concatenate([links[end] for links in self._links])] for end in (0, 1)
            )
            if not len(outside := sources[~inside[sources]]):
                break
            inside |= self._catalog.backflows.closure(np.unique(outside))
        self._numbers, self._flows = np.flatnonzero(inside), Adjacency.of(size, sources, targets)

    def _every_link(self) -> Iterator[_Links]:
        """Yields each layer of links between points. A marked point counts as a link to itself."""
        index, flows = self._graph.index, self._catalog.flows
        deciding = index.deciding
        yield 2 * flows.sources, 2 * flows.targets, flows.kinds
        yield index.across.sources, index.across.targets, index.across.kinds
        sources, targets, kinds = deciding.links.reshape(-1, 3).T
        yield sources, targets, kinds
        extra = np.arange(len(self._graph.owner), len(self._owner))
        for marked in (deciding.replaced, extra):
            yield marked, marked, np.zeros_like(marked)
        yield deciding.implied >> 32, deciding.implied & 0xFFFFFFFF, np.zeros_like(deciding.implied)
        if index.within:
            yield index.within.sources, index.within.targets, index.within.kinds

    def _places(self) -> IntArray:
        """Numbers each point within its node, which other nodes' coming and going does not change."""
        first, size = self._graph.index.first_column, len(self._graph.nodes)
        columns = np.arange(2, first[-1] + 2) - first[:-1].repeat(np.diff(first))
        named = {path: digest(path) for path in set(self._graph.index.deciding.paths)}
        extra = as_numbers(b"".join(map(named.__getitem__, self._graph.index.deciding.paths)))
        return np.concatenate(
            [np.tile(np.arange(2, dtype=np.uint64), size), columns.astype(np.uint64), extra]
        )

    def _of_node(self, node: str) -> bytes:
        catalog = self._catalog
        twins = catalog.twins(node)
        assets = [catalog.assets[twin] for twin in twins if twin in catalog.assets]
        assets += sorted(self._attached.get(node, ()), key=attrgetter("urn"))
        statements = [(sql.text, sql.written, sql.language) for sql in catalog.sql(node)]
        # Two things downstream count: what else a job writes, and which other runs log the same input.
        outputs = catalog.downstreams(node) if node.startswith(_JOB) else ()
        around = (outputs, catalog.schema_writers.get(node), self._graph.column_names(node))
        return digest((twins, list(map(_CONTENT, assets)), statements, around))


def _mixed(numbers: IntArray) -> IntArray:
    """Scatters each number's bits, as SplitMix64 does."""
    numbers = (numbers ^ numbers >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    numbers = (numbers ^ numbers >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(numbers ^ numbers >> np.uint64(31))
