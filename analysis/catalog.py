"""The catalog at one moment, with twins counted as one table.

A *node* is an asset that data flows through, known by its first twin's URN.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from analysis import urns
from analysis.assets import DESCRIPTIVE, Asset, AssetType, Column, ColumnEdge, Edge, Ref, Sql
from analysis.sql.results import Lineage
from analysis.twins import find_twins, is_stand_in, same_table

# What each SQL text was found to mean, or why it could not be read. Handed on, so that each is parsed once.
SqlReadings = dict[str, Lineage | str]


@dataclass(frozen=True)
class ServingRules:
    """What marks a model as serving, apart from a deployment."""

    tags: tuple[str, ...] = ("mlflow_production",)
    aliases: tuple[str, ...] = ("champion",)


class Catalog:
    def __init__(
        self,
        assets: Iterable[Asset],
        serving: ServingRules | None = None,
        sql_readings: SqlReadings | None = None,
    ) -> None:
        self.sql_readings = {} if sql_readings is None else sql_readings
        self.assets = {asset.urn: asset for asset in assets}
        self.serving_rules = serving or ServingRules()
        self._twins = find_twins(self.assets)

    def node(self, urn: str) -> str:
        return self.twins(urn)[0]

    def twins(self, urn: str) -> tuple[str, ...]:
        """Every URN of the table, `urn` among them."""
        return self._twins.get(urn) or (urn,)

    def members(self, urn: str) -> list[Asset]:
        """The twins that the catalog describes. None for a URN that is only the end of an edge."""
        found = (self.assets.get(twin) for twin in self.twins(urn))
        return [asset for asset in found if asset and not asset.removed]

    def ref(self, urn: str) -> Ref:
        platforms = [urns.platform(twin) for twin in self.twins(urn)]
        return Ref(urn, self.name(urn), platforms[-1])

    def name(self, urn: str) -> str:
        for twin in self.twins(urn):
            if (asset := self.assets.get(twin)) and asset.name:
                return asset.name
        name = urns.qualified_name(urn)
        if "/" in name:
            return name.rstrip("/").rpartition("/")[2] or name
        return name.rpartition(".")[2] if urns.entity_type(urn) == AssetType.DATASET else name

    def columns(self, urn: str) -> list[Column]:
        """The columns of all twins. One that twins spell in different case is listed once."""
        columns: dict[str, Column] = {}
        for asset in self.members(urn):
            taken = {name.casefold() for name in columns}
            for column in asset.columns:
                if column.name.casefold() not in taken:
                    columns.setdefault(column.name, column)
        return list(columns.values())

    def locate(self, urn: str, name: str) -> tuple[str, Column] | None:
        """The twin whose schema holds the column, which is where a tag on it belongs."""
        held = [(asset.urn, column) for asset in self.members(urn) for column in asset.columns]
        exact = [pair for pair in held if pair[1].name == name]
        folded = [pair for pair in held if pair[1].name.casefold() == name.casefold()]
        return next(iter(exact or folded), None)

    def owners(self, urn: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(owner for asset in self.members(urn) for owner in asset.owners))

    def owner_names(self, *assets: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.name(owner) for urn in assets for owner in self.owners(urn)))

    def domains(self, urn: str) -> set[str]:
        """With the domains that hold those."""
        found: set[str] = set()
        waiting = [urn]
        while waiting:
            fresh = {domain for asset in self.members(waiting.pop()) for domain in asset.domains} - found
            found |= fresh
            waiting += fresh
        return found

    def assertions(self, urn: str) -> list[str]:
        twins = self.twins(urn)
        return [asset.urn for asset in self._live() if asset.subject in twins]

    def labels(self, urn: str) -> dict[str, set[str]]:
        """Tags and terms on either twin: the table's under "", a column's under its lower-case name."""
        labels: dict[str, set[str]] = defaultdict(set)
        for asset in self.members(urn):
            labels[""].update(asset.tags, asset.terms)
            for column in asset.columns:
                field = self.assets.get(urns.field_urn(asset.urn, column.path)) or column
                labels[column.name.casefold()].update(column.tags, column.terms, field.tags, field.terms)
        return dict(labels)

    def property(self, urn: str, name: str) -> str:
        return next(
            (text for asset in self.members(urn) for key, text in asset.properties if key == name), ""
        )

    def sql(self, urn: str) -> tuple[Sql, ...]:
        """What defines the asset: its own SQL, or else the queries recorded as writing to it."""
        members = self.members(urn)
        for asset in members:
            if asset.sql:
                return asset.sql
        queries = (self.assets.get(query) for asset in members for query in asset.queries)
        return tuple(sorted({sql for query in queries if query for sql in query.sql}, key=lambda s: s.text))

    def upstreams(self, urn: str) -> list[str]:
        return self._upstreams.get(self.node(urn), [])

    def downstreams(self, urn: str) -> list[str]:
        return self._downstreams.get(self.node(urn), [])

    @cached_property
    def nodes(self) -> list[str]:
        described = (
            self.node(asset.urn)
            for asset in self._live()
            if urns.entity_type(asset.urn) not in DESCRIPTIVE and asset.urn not in self._repeat_runs
        )
        return sorted({*described, *(end for edge in self.edges for end in edge)})

    @cached_property
    def edges(self) -> list[Edge]:
        """Every flow between two nodes, a column edge counting as one."""
        pairs: set[tuple[str, str]] = set()
        for asset in self._live():
            if asset.urn not in self._repeat_runs:
                pairs.update(asset.edges)
        for holder, edge in self.column_edges():
            stops = (edge.source, holder, edge.target) if holder else (edge.source, edge.target)
            pairs.update(pairwise(stops))
        merged = {
            Edge(self.node(a), self.node(b))
            for a, b in pairs
            if not (self.is_removed(a) or self.is_removed(b))
        }
        return sorted(edge for edge in merged if edge.source != edge.target)

    @cached_property
    def dangling(self) -> dict[str, list[str]]:
        """Each soft-deleted asset that live ones still name as their upstream, with those readers."""
        edges = {edge for asset in self._live() for edge in asset.edges if self.is_removed(edge.source)}
        readers: list[tuple[str, str]] = []
        for source, target in sorted(edges):
            # A dbt model's readers name its warehouse table, which stays behind when the model is deleted.
            direct = self.downstreams(target) if same_table(source, target) else [self.node(target)]
            readers += [(source, node) for node in direct if urns.entity_type(node) != AssetType.RUN]
        return _grouped(readers)

    @cached_property
    def schema_writers(self) -> dict[str, str]:
        """For each of MLflow's stand-ins, the run whose inputs its schema shows, if that can be told.

        Runs that share an input's name overwrite one schema, newest first, so it is that of the oldest.
        """
        writers = {}
        for logged in filter(is_stand_in, self._downstreams):
            runs = self._downstreams[logged]
            (time, oldest), *rest = sorted(
                (self.assets[r].created if r in self.assets else 0, r) for r in runs
            )
            if not rest or 0 < time < rest[0][0]:
                writers[logged] = oldest
        return writers

    def column_edges(self) -> Iterator[tuple[str, ColumnEdge]]:
        """Each recorded column edge, after the job that carries it out, if one does."""
        for asset in self._live():
            job = asset.urn if urns.entity_type(asset.urn) == AssetType.JOB else ""
            for edge in asset.column_edges:
                if not (self.is_removed(edge.source) or self.is_removed(edge.target)):
                    yield job, edge

    def _live(self) -> Iterator[Asset]:
        return (asset for asset in self.assets.values() if not asset.removed)

    def is_removed(self, urn: str) -> bool:
        """A soft delete leaves its edges behind in other assets."""
        return urn in self.assets and self.assets[urn].removed

    @cached_property
    def _upstreams(self) -> dict[str, list[str]]:
        return _grouped((target, source) for source, target in self.edges)

    @cached_property
    def _downstreams(self) -> dict[str, list[str]]:
        return _grouped(self.edges)

    @cached_property
    def _repeat_runs(self) -> frozenset[str]:
        """Executions of a job or dbt model, which only repeat its lineage without the columns.

        A run that trains or uses a model is kept, as is one whose job records no lineage of its own.
        """
        near_models: set[str] = set()
        with_lineage: set[str] = set()
        for asset in self._live():
            for edge in asset.edges:
                types = [urns.entity_type(end) for end in edge]
                if AssetType.MODEL in types or AssetType.MODEL_GROUP in types:
                    near_models.update(edge)
                elif AssetType.RUN not in types:
                    with_lineage.update(edge)
        return frozenset(
            run.urn for run in self._live() if run.template in with_lineage and run.urn not in near_models
        )


def _grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return dict(groups)
