"""The nodes of a catalog and the flows between them: laid out anew, or revised for a few changed assets."""

from collections.abc import Collection, Iterator
from itertools import chain, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from analysis.catalog import urns
from analysis.catalog.assets import DESCRIPTIVE, Asset, AssetType, Edge
from analysis.catalog.links import Adjacency, IntArray
from analysis.catalog.packed import PackedColumnEdges

if TYPE_CHECKING:
    from analysis.catalog.catalog import Catalog

Flow = tuple[str, str]
_OF_MODELS = (AssetType.MODEL, AssetType.MODEL_GROUP)


class NodeLayout(NamedTuple):
    nodes: list[str]  # In order. A node's number is its place here.
    flows: Adjacency
    templates: dict[str, bool]  # The jobs and dbt models that have runs, and whether each has lineage itself.
    third_parties: list[str]  # The assets, other than jobs, that hold a column edge into another node.


def lay_out(catalog: "Catalog") -> NodeLayout:
    """Leaves out the runs that only repeat their job's lineage, without the columns.

    A run that trains or uses a model is kept, as is one whose job records no lineage of its own.
    """
    templates = {asset.template: False for asset in catalog.live() if asset.template}
    near_models: set[str] = set()
    for edge in (edge for asset in (catalog.live() if templates else ()) for edge in asset.edges):
        if _is_of_model(edge):
            near_models.update(edge)
        elif _is_lineage(edge):
            templates.update((end, True) for end in edge if end in templates)
    flows, described, third_parties = set[Flow](), set[str](), list[str]()
    for asset in catalog.live():
        is_repeat = templates.get(asset.template, False) and asset.urn not in near_models
        own, is_third_party = _flows_of(catalog, asset, is_repeat)
        flows |= own
        third_parties += [asset.urn] if is_third_party else []
        if not is_repeat and urns.entity_type(asset.urn) not in DESCRIPTIVE:
            described.add(catalog.node(asset.urn))
    nodes = sorted(described.union(*flows))
    numbers = {node: number for number, node in enumerate(nodes)}
    return NodeLayout(nodes, Adjacency.of(len(nodes), *_numbered(flows, numbers)), templates, third_parties)


def revise(before: "Catalog", after: "Catalog", touched: Collection[str]) -> NodeLayout | None:
    """Returns the layout of `after`, or None if the change may alter what other assets contribute to it.

    No table may have been deleted or restored, nor have gained or lost a twin.
    """
    old = before.layout
    if (templates := _templates_after(before, after, touched)) is None:
        return None

    def is_repeat(catalog: "Catalog", asset: Asset) -> bool:
        if not templates.get(asset.template) or any(map(_is_of_model, asset.edges)):
            return False
        near = (*before.upstreams(asset.urn), *before.downstreams(asset.urn))
        models = (
            model for node in near if urns.entity_type(node) in _OF_MODELS for model in catalog.members(node)
        )
        return not any(asset.urn in edge for model in models for edge in model.edges)

    def held(catalog: "Catalog", holders: Collection[str]) -> Iterator[tuple[Asset, set[Flow], bool]]:
        for asset in filter(None, map(catalog.assets.get, holders)):
            if not asset.removed:
                yield asset, *_flows_of(catalog, asset, is_repeat(catalog, asset))

    was, now = list(held(before, touched)), list(held(after, touched))
    third_parties = [urn for urn in old.third_parties if urn not in touched]
    third_parties += [asset.urn for asset, _, is_third_party in now if is_third_party]
    had, has = (set[Flow]().union(*(own for _, own, _ in side)) for side in (was, now))
    gained = {flow for flow in has - had if flow[0] not in before.upstreams(flow[1])}
    if lost := had - has:
        # Either end, or a third party, may hold the same flow.
        ends = (twin for flow in lost for node in flow for twin in after.twins(node))
        lost.difference_update(*(own for _, own, _ in held(after, {*ends, *third_parties})))

    def is_node(node: str) -> bool:
        is_described = urns.entity_type(node) not in DESCRIPTIVE
        if is_described and any(not is_repeat(after, asset) for asset in after.members(node)):
            return True
        flows = [
            *((each, node) for each in before.upstreams(node)),
            *((node, each) for each in before.downstreams(node)),
        ]
        return any(node in flow for flow in gained) or not lost.issuperset(flows)

    candidates = {*map(after.node, touched), *chain.from_iterable(lost | gained)}
    flipped = {node for node in candidates if is_node(node) != (node in before.numbers)}
    if not (flipped or lost or gained):
        return NodeLayout(old.nodes, old.flows, templates, third_parties)
    nodes = sorted([*(n for n in old.nodes if n not in flipped), *(flipped - before.numbers.keys())])
    numbers = {node: number for number, node in enumerate(nodes)}
    sources, targets = old.flows.sources, old.flows.targets
    lost_sources, lost_targets = _numbered(lost, before.numbers)
    size = np.int64(len(old.nodes))
    kept = ~np.isin(sources * size + targets, lost_sources * size + lost_targets)
    moved, added = renumbering(old.nodes, numbers), _numbered(gained, numbers)
    pairs = (
        np.concatenate([moved[ends[kept]], new]) for ends, new in zip((sources, targets), added, strict=True)
    )
    return NodeLayout(nodes, Adjacency.of(len(nodes), *pairs), templates, third_parties)


def renumbering(nodes: list[str], numbers: dict[str, int]) -> IntArray:
    """Returns the new number of each of these nodes, or -1 for one that has none."""
    return np.fromiter((numbers.get(node, -1) for node in nodes), dtype=np.int32, count=len(nodes))


def _templates_after(before: "Catalog", after: "Catalog", touched: Collection[str]) -> dict[str, bool] | None:
    """Returns the templates, or None if an untouched run may have become a repeat, or ceased to be one."""

    def surely_has_lineage(urn: str) -> bool:
        return any(urn in edge and _is_lineage(edge) for asset in after.members(urn) for edge in asset.edges)

    templates = before.layout.templates
    for urn in touched:
        was, now = (catalog.assets.get(urn) for catalog in (before, after))
        had, has = (set(asset.edges if asset and not asset.removed else ()) for asset in (was, now))
        if now and now.template and now.template not in templates:
            if not surely_has_lineage(now.template):
                return None
            templates = {**templates, now.template: True}
        for edge, end in [(each, end) for each in had ^ has for end in each]:
            is_run = any(asset.template for side in (before, after) if (asset := side.assets.get(end)))
            if _is_of_model(edge) and is_run and end != urn:
                return None
            is_kept = templates.get(end) and (edge in has or surely_has_lineage(end))
            if _is_lineage(edge) and end in templates and not is_kept:
                return None
    return templates


def _flows_of(catalog: "Catalog", asset: Asset, is_repeat: bool) -> tuple[set[Flow], bool]:
    """Returns the flows that an asset records, and whether it is a third party to a column edge."""
    pairs: set[Flow] = set() if is_repeat else set(asset.edges)
    is_job, is_third_party, node = urns.entity_type(asset.urn) == AssetType.JOB, False, catalog.node
    ends, sources, targets, _, _ = PackedColumnEdges.of(asset.column_edges).parts()
    for source, target in ((ends[a], ends[b]) for a, b in set(zip(sources, targets, strict=True))):
        if not (catalog.is_removed(source) or catalog.is_removed(target)):
            # A job carries out the column edges that it holds.
            pairs.update(pairwise((source, asset.urn, target) if is_job else (source, target)))
            is_third_party |= not is_job and node(target) != node(asset.urn)
    live = ((node(a), node(b)) for a, b in pairs if not (catalog.is_removed(a) or catalog.is_removed(b)))
    return {flow for flow in live if flow[0] != flow[1]}, is_third_party


def _is_of_model(edge: Edge) -> bool:
    return any(urns.entity_type(end) in _OF_MODELS for end in edge)


def _is_lineage(edge: Edge) -> bool:
    return not any(urns.entity_type(end) in (*_OF_MODELS, AssetType.RUN) for end in edge)


def _numbered(flows: Collection[Flow], numbers: dict[str, int]) -> tuple[IntArray, IntArray]:
    ends = np.fromiter(map(numbers.__getitem__, chain.from_iterable(flows)), dtype=np.int32)
    return ends[::2], ends[1::2]
