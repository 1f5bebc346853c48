"""What lies upstream of the assets in question, and where the catalog cannot say."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.catalog.models import has_lineage, versions
from analysis.catalog.serving import deployments_of, is_model, may_serve
from analysis.catalog.twins import is_mlflow_input
from analysis.graph import Graph
from analysis.graph.names import Target
from analysis.graph.reach import BlindSpotReason, Reach
from analysis.graph.unlinked import is_static, unlinked_summary
from analysis.graph.upstream import is_derived
from analysis.status import Reason, gap

_NEEDS_A_TABLE = (AssetType.DASHBOARD, AssetType.CHART, AssetType.FEATURE, AssetType.MODEL)


def models_meant(catalog: Catalog, urn: str) -> list[str]:
    """Lists the models that a model, a group or a deployment stands for. Any other asset has none."""
    match urns.entity_type(urn):
        case AssetType.MODEL_GROUP:
            return versions(catalog, urn)
        case AssetType.DEPLOYMENT:
            return deployments_of(catalog).get(urn, [])
    return [urn] if is_model(catalog, urn) else []


def in_use(catalog: Catalog, target: Target) -> list[Target]:
    """Takes a group for its serving versions, or else its newest, and a deployment for what it runs."""
    models = models_meant(catalog, target.urn)
    if urns.entity_type(target.urn) == AssetType.MODEL_GROUP:
        models = [model for model in models if may_serve(catalog, model)] or models[-1:]
    return list(map(Target, models)) or [Target(catalog.node(target.urn), target.column)]


class Upstream:
    """Some assets or columns, its `ends`, together with all that feeds them."""

    def __init__(self, graph: Graph, ends: Sequence[Target]) -> None:
        self.graph, self.catalog, self.ends = graph, graph.catalog, ends
        catalog = graph.catalog
        above = [catalog.backflows.reachable(graph.number(urn)) for urn in {end.urn for end in ends}]
        numbers = np.unique(np.concatenate(above)).tolist() if above else []
        self.nodes = dict.fromkeys([*(end.urn for end in ends), *map(catalog.nodes.__getitem__, numbers)])

    @cached_property
    def tables(self) -> list[str]:
        datasets = (urn for urn in self.nodes if urns.entity_type(urn) == AssetType.DATASET)
        return [urn for urn in datasets if not is_mlflow_input(urn)]

    @cached_property
    def models(self) -> list[str]:
        return [urn for urn in self.nodes if is_model(self.catalog, urn)]

    @cached_property
    def deleted(self) -> dict[str, str]:
        """Maps each deleted asset that one of these still reads to that reader."""
        pairs = ((urn, reader) for urn, readers in self.catalog.dangling.items() for reader in readers)
        return {urn: reader for urn, reader in pairs if reader in self.nodes}

    def holds(self, urn: str) -> bool:
        return self.catalog.node(urn) in self.nodes or urn in self.deleted

    def is_reached_by(self, walk: Reach) -> bool | None:
        """Says whether a walk down comes to one of the ends. None if it possibly does."""
        found = {_arrives(walk, end) for end in self.ends}
        if True in found or None in found:
            return True if True in found else None
        unread = (spot.urn for spot in walk.unseen if spot.reason is BlindSpotReason.UNREADABLE_SQL)
        return None if walk.columns and any(urn in self.nodes for urn in unread) else False

    def gaps(self) -> Iterator[Reason]:
        """Yields the places at which the lineage stops short of a source."""
        catalog, ends = self.catalog, {end.urn for end in self.ends}
        for urn, reader in self.deleted.items():
            said = f"{catalog.name(urn)} was deleted, though {catalog.name(reader)} still reads it"
            yield gap(said, catalog.ref(reader))
        for urn in self.nodes:
            if is_mlflow_input(urn):
                if not catalog.upstreams(urn):
                    yield gap(f"The MLflow input {catalog.name(urn)} matches no table", catalog.ref(urn))
            elif not catalog.members(urn):
                yield gap(f"{catalog.name(urn)} is named in lineage but was never ingested", catalog.ref(urn))
            elif self._lacks_sources(urn, urn in ends):
                yield gap(f"No table is recorded upstream of {catalog.name(urn)}", catalog.ref(urn))
            elif said := unlinked_summary(catalog, urn):
                yield gap(said, catalog.ref(urn))

    def _lacks_sources(self, urn: str, is_end: bool) -> bool:
        catalog, kind = self.catalog, urns.entity_type(urn)
        if kind == AssetType.DATASET:
            return is_derived(catalog, urn) and not (catalog.upstreams(urn) or is_static(catalog, urn))
        if is_end:
            return not has_lineage(catalog, urn)
        return kind in _NEEDS_A_TABLE and not catalog.upstreams(urn)


def _arrives(walk: Reach, end: Target) -> bool | None:
    graph = walk.graph
    number = graph.number(end.urn)
    if number == graph.number(walk.source) and (not (end.column and walk.columns)):
        return True
    if not walk.touches(end.urn):
        return False
    if not end.column:
        is_spared = walk.columns and walk.inputs_known[number] and not walk.reads[number]
        return True if walk.certain[number] and not is_spared else None
    if number == graph.number(walk.source) and end.column.casefold() in map(str.casefold, walk.columns):
        return True
    points = graph.points(end.urn, end.column)
    if arrival := walk.arrival([*points, graph.all(end.urn)]):
        return arrival.certain or None
    return False if points else None
