"""The catalog at one moment, with twins counted as one table.

A *node* is an asset that data flows through, known by its first twin's URN.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from analysis.catalog import urns
from analysis.catalog.assets import Asset, AssetType, Column, Edge, Ref, Sql
from analysis.catalog.layout import NodeLayout, lay_out
from analysis.catalog.links import Adjacency
from analysis.catalog.packed import PackedColumns
from analysis.catalog.recent import Recent
from analysis.catalog.twins import MLFLOW_INPUT_PREFIX, find_twins, same_table
from analysis.sql.results import Lineage, UniqueKeys
from analysis.wording import plain_words

# What each SQL text was found to mean, or why it could not be read. Handed on, so that each is parsed once.
SqlReadings = dict[str, Lineage | str]


@dataclass(frozen=True)
class ServingRules:
    """What marks a model as serving, apart from a deployment."""

    tags: tuple[str, ...] = ("mlflow_production",)
    aliases: tuple[str, ...] = ("champion",)


class Standing(NamedTuple):
    """What the assets say of each other."""

    twins: dict[str, tuple[str, ...]]
    removed: frozenset[str]


class Catalog:
    def __init__(
        self,
        assets: Iterable[Asset] | dict[str, Asset],
        serving: ServingRules | None = None,
        sql_readings: SqlReadings | None = None,
        layout: NodeLayout | None = None,
        standing: Standing | None = None,
    ) -> None:
        """Index the assets. Pass `layout` and `standing` only if they are of exactly these assets."""
        if layout:
            self.layout = layout
        self.sql_readings = {} if sql_readings is None else sql_readings
        self.unique_keys: dict[str, UniqueKeys] = {}  # What each table's SQL proves, once it has been read.
        self.assets = assets if isinstance(assets, dict) else {asset.urn: asset for asset in assets}
        self.serving_rules = serving or ServingRules()
        self.standing = standing or Standing(
            find_twins(self.assets), frozenset(asset.urn for asset in self.assets.values() if asset.removed)
        )
        self._twins, self._removed = self.standing
        # Each of a wide table's changes asks about the same few tables.
        self._columns_by_name = Recent[dict[str, list[tuple[str, Column]]]]()
        self._labels = Recent[dict[str, set[str]]]()

    def with_assets(self, assets: Iterable[Asset]) -> "Catalog":
        """Build a catalog of other assets that shares this one's SQL readings, so none is parsed twice."""
        return Catalog(assets, self.serving_rules, self.sql_readings)

    def inherit(self, before: "Catalog", layout: NodeLayout, touched: Collection[str]) -> None:
        """Takes over what an earlier catalog has worked out, as far as the touched assets leave it true."""
        self.layout = layout
        sides = [asset for urn in touched for one in (before, self) if (asset := one.assets.get(urn))]
        is_true = {
            **dict.fromkeys(("numbers", "backflows"), layout.flows is before.flows),
            "_tagged_fields": not any(map(urns.split_field, touched)),
            "recorded_keys": self._twins is before._twins and not any(asset.keys for asset in sides),
        }
        vars(self).update(
            {name: vars(before)[name] for name in is_true.keys() & vars(before) if is_true[name]}
        )
        self.query_readers = readers = before.query_readers
        if queries := {query for asset in sides for query in asset.queries}:
            self.query_readers = readers | {
                query: readers.get(query, frozenset()).difference(touched) for query in queries
            }
            for asset in filter(None, map(self.assets.get, touched)):
                self.query_readers.update(
                    {query: self.query_readers[query] | {asset.urn} for query in asset.queries}
                )

    def node(self, urn: str) -> str:
        return twins[0] if (twins := self._twins.get(urn)) else urn

    def twins(self, urn: str) -> tuple[str, ...]:
        """Return every URN of the table, `urn` among them."""
        return self._twins.get(urn) or (urn,)

    def members(self, urn: str) -> list[Asset]:
        """Return the table's live twins. A URN that is only the end of an edge has none."""
        found = (self.assets.get(twin) for twin in self.twins(urn))
        return [asset for asset in found if asset and not asset.removed]

    def ref(self, urn: str) -> Ref:
        return Ref(urn, self.name(urn), urns.platform(self.twins(urn)[-1]))

    def name(self, urn: str) -> str:
        for twin in self.twins(urn):
            if (asset := self.assets.get(twin)) and asset.name:
                return asset.name
        name = urns.qualified_name(urn)
        if "/" in name:
            return name.rstrip("/").rpartition("/")[2] or name
        return name.rpartition(".")[2] if urns.entity_type(urn) == AssetType.DATASET else name

    def columns(self, urn: str) -> list[Column]:
        """Return the columns of all twins. One that twins spell in different case is listed once."""
        columns: dict[str, Column] = {}
        for asset in self.members(urn):
            taken = {name.casefold() for name in columns}
            for column in asset.columns:
                if column.name.casefold() not in taken:
                    columns.setdefault(column.name, column)
        return list(columns.values())

    def locate(self, urn: str, name: str) -> tuple[str, Column] | None:
        """Find the column and the twin whose schema holds it, which is where its tags belong."""
        alike = self._columns_by_name.get(urn, self._index_columns).get(name.casefold(), ())
        return max(alike, key=lambda pair: pair[1].name == name, default=None)  # The exact spelling wins.

    def owners(self, urn: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(owner for asset in self.members(urn) for owner in asset.owners))

    def owner_names(self, *assets: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.name(owner) for urn in assets for owner in self.owners(urn)))

    def domains(self, urn: str) -> set[str]:
        """Return the asset's domains and all their parent domains."""
        found: set[str] = set()
        waiting = [urn]
        while waiting:
            fresh = {domain for asset in self.members(waiting.pop()) for domain in asset.domains} - found
            found |= fresh
            waiting += fresh
        return found

    def assertions(self, urn: str) -> list[str]:
        twins = self.twins(urn)
        return [asset.urn for asset in self.live() if asset.subject in twins]

    def labels(self, urn: str) -> dict[str, set[str]]:
        """Return both twins' tags and terms by lower-case column name, and the table's under ""."""
        return self._labels.get(urn, self._read_labels)

    def _index_columns(self, urn: str) -> dict[str, list[tuple[str, Column]]]:
        found = defaultdict(list)
        for asset in self.members(urn):
            for column in asset.columns:
                found[column.name.casefold()].append((asset.urn, column))
        return found

    def _read_labels(self, urn: str) -> dict[str, set[str]]:
        labels: dict[str, set[str]] = defaultdict(set)
        for asset in self.members(urn):
            labels[""].update(asset.tags, asset.terms)
            has_any = PackedColumns.of(asset.columns).any_labelled or asset.urn in self._tagged_fields
            for column in asset.columns if has_any else ():
                field = self.assets.get(urns.field_urn(asset.urn, column.path)) or column
                labels[column.name.casefold()].update(column.tags, column.terms, field.tags, field.terms)
        return dict(labels)

    def property(self, urn: str, name: str) -> str:
        texts = (text for asset in self.members(urn) for key, text in asset.properties if key == name)
        return next(texts, "")

    def sql(self, urn: str) -> tuple[Sql, ...]:
        """Return what defines the asset: its own SQL, or else the queries recorded as writing to it."""
        members = self.members(urn)
        for asset in members:
            if asset.sql:
                return asset.sql
        queries = (self.assets.get(query) for asset in members for query in asset.queries)
        return tuple(sorted({sql for query in queries if query for sql in query.sql}, key=lambda s: s.text))

    def upstreams(self, urn: str, of_type: str = "") -> list[str]:
        return self._neighbours(self.backflows, urn, of_type)

    def downstreams(self, urn: str, of_type: str = "") -> list[str]:
        return self._neighbours(self.flows, urn, of_type)

    def ancestors(self, urn: str, passes: Callable[[str], bool]) -> Iterator[str]:
        """Yield each node upstream once, going on only above those that `passes`."""
        waiting, seen = [urn], {urn}
        while waiting:
            fresh = [node for node in self.upstreams(waiting.pop()) if node not in seen]
            seen.update(fresh)
            yield from fresh
            waiting += filter(passes, fresh)

    def of_type(self, kind: str) -> list[str]:
        return self.nodes[self.starting(f"urn:li:{kind}:")]

    def starting(self, prefix: str) -> slice:
        """Return the range of node numbers whose URNs start with the prefix."""
        beyond = prefix[:-1] + chr(ord(prefix[-1]) + 1)
        return slice(bisect_left(self.nodes, prefix), bisect_left(self.nodes, beyond))

    @cached_property
    def nodes(self) -> list[str]:
        return self.layout.nodes

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {node: number for number, node in enumerate(self.nodes)}

    @cached_property
    def flows(self) -> Adjacency:
        return self.layout.flows

    @cached_property
    def backflows(self) -> Adjacency:
        return self.flows.reversed()

    def edges(self) -> Iterator[Edge]:
        """Return every flow between two nodes, a column edge counting as one."""
        sources, targets = self.flows.sources.tolist(), self.flows.targets.tolist()
        return map(Edge, map(self.nodes.__getitem__, sources), map(self.nodes.__getitem__, targets))

    @cached_property
    def dangling(self) -> dict[str, list[str]]:
        """Map each soft-deleted asset to the live readers that still name it as their upstream."""
        holders = self.live() if self._removed else ()
        edges = {edge for asset in holders for edge in asset.edges if edge.source in self._removed}
        readers: dict[str, list[str]] = {}
        for source, target in sorted(edges):
            # A dbt model's readers name its warehouse table, which stays behind when the model is deleted.
            direct = self.downstreams(target) if same_table(source, target) else [self.node(target)]
            if nodes := [node for node in direct if urns.entity_type(node) != AssetType.RUN]:
                readers.setdefault(source, []).extend(nodes)
        return readers

    @cached_property
    def schema_writers(self) -> dict[str, str]:
        """Map each MLflow input dataset to the run whose inputs its schema shows, where that is known.

        Runs that share an input's name overwrite one schema, newest first, so it is that of the oldest.
        """
        writers = {}
        for logged in filter(self.downstreams, self.nodes[self.starting(MLFLOW_INPUT_PREFIX)]):
            runs = self.downstreams(logged)
            (time, oldest), *rest = sorted(
                (self.assets[r].created if r in self.assets else 0, r) for r in runs
            )
            if not rest or 0 < time < rest[0][0]:
                writers[logged] = oldest
        return writers

    def live(self) -> Iterator[Asset]:
        return (asset for asset in self.assets.values() if not asset.removed)

    def is_removed(self, urn: str) -> bool:
        """Tell whether the asset is soft-deleted. Other assets may still hold edges to it."""
        return urn in self._removed

    def _neighbours(self, links: Adjacency, urn: str, of_type: str) -> list[str]:
        number = self.numbers.get(self.node(urn))
        if number is None:
            return []
        nodes = [self.nodes[target] for target in links.targets[links.row(number)].tolist()]
        return [node for node in nodes if urns.entity_type(node) == of_type] if of_type else nodes

    @cached_property
    def layout(self) -> NodeLayout:
        return lay_out(self)

    @cached_property
    def query_readers(self) -> dict[str, frozenset[str]]:
        """Map each query to the assets that it is recorded as writing."""
        found = defaultdict(set)
        for asset in self.assets.values():
            for query in asset.queries:
                found[query].add(asset.urn)
        return {query: frozenset(readers) for query, readers in found.items()}

    @cached_property
    def recorded_keys(self) -> dict[str, list[tuple[str, ...]]]:
        """Map each table to its schema's primary key, and the keys that assertions on it test."""
        keys: dict[str, list[tuple[str, ...]]] = {}
        for asset in (asset for asset in self.live() if asset.keys):
            keys.setdefault(self.node(asset.subject or asset.urn), []).extend(asset.keys)
        return keys

    @cached_property
    def _tagged_fields(self) -> frozenset[str]:
        """Return the tables that have a column whose labels are on an entity of its own."""
        return frozenset(field[0] for urn in self.assets if (field := urns.split_field(urn)))


def spellings(catalog: Catalog, label: str) -> set[str]:
    """Return the label's id and name in plain words, whole and by last segment (`dbt:race` is race)."""
    names = (urns.qualified_name(label), catalog.name(label))
    return {plain_words(part) for name in names for part in (name, re.split(r"[.:/=]", name)[-1])} - {""}
