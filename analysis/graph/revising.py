"""Makes the next graph from the last, working out again only what a change can have touched.

The links into a node follow from its own assets and from what lies upstream. So the *region* to redo is the
changed nodes and everything below them, and all other links are only numbered anew.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace

from analysis.catalog import urns
from analysis.catalog.assets import DESCRIPTIVE, Asset, AssetType
from analysis.catalog.catalog import Catalog
from analysis.catalog.packed import PackedColumnEdges, PackedColumns
from analysis.catalog.revising import Revision
from analysis.catalog.twins import is_mlflow_input
from analysis.graph import Graph
from analysis.graph.derived import derive, is_rebuilt_whole
from analysis.graph.splicing import splice

_LARGEST_REGION, _FEW = 0.4, 100  # As a share of the nodes. Beyond that, to start afresh is quicker.
_ATTEMPTS = 4
# What the SQL of a table's readers is read with, beside its columns.
_READ_BY_OTHERS = ("materialization", "dbt_unique_id")


def revise(before: Graph, revision: Revision) -> Graph:
    """Returns the graph of the revised catalog. If no link differs, it shares the index of `before`."""
    old, new = before.catalog, revision.catalog
    if not revision.is_local:
        return Graph(new)
    new.unique_keys = dict(old.unique_keys)  # Only here is it known which of them no longer hold.
    seeds = set(_seeds(old, new, revision.touched))
    if not seeds and new.flows is old.flows:
        return before.for_same_links(new, revision.touched)
    for _ in range(_ATTEMPTS):
        # A job's links depend on the columns of the tables that it writes.
        seeds |= {job for node in seeds for job in new.upstreams(node, AssetType.JOB)}
        if (region := _below(old, new, seeds, _FEW + _LARGEST_REGION * len(new.nodes))) is None:
            break
        for node in region:
            new.unique_keys.pop(node, None)
        index, unsettled = splice(before, new, region)
        if index:
            return Graph(new, index)
        seeds |= unsettled
    new.unique_keys.clear()
    return Graph(new)


def _seeds(old: Catalog, new: Catalog, touched: Collection[str]) -> Iterator[str]:
    """Yields the nodes whose own links may differ."""
    redefined: set[str] = set()
    for urn in touched:
        was, now = old.assets.get(urn), new.assets.get(urn)
        versions = [asset for asset in (was, now) if asset]
        kind = urns.entity_type(urn)
        if kind == AssetType.QUERY:
            redefined.update(map(new.node, new.query_readers.get(urn, ())))
        elif kind in DESCRIPTIVE:
            if len({(asset.subject, asset.keys, asset.removed) for asset in versions}) > 1 or not (
                was and now
            ):
                yield from (new.node(asset.subject) for asset in versions if asset.keys)
        elif not (was and now) or _shape(was) != _shape(now):
            is_node = new.node(urn) in old.numbers or new.node(urn) in new.numbers
            yield from (node for asset in versions if is_node for node in _fed_by(new, asset))
        elif (was.sql, was.queries, was.properties) != (now.sql, now.queries, now.properties):
            redefined.add(new.node(urn))
    yield from (node for node in redefined if _reads_otherwise(old, new, node))


def _shape(asset: Asset) -> tuple[object, ...]:
    """Returns what the graph takes from an asset, apart from its SQL and what that is read with."""
    lineage = asset.edges, asset.column_edges, asset.has_computed_fields, asset.siblings, asset.template
    order = (
        bool(asset.sql),
        asset.created,
    )  # Which twin's columns a job writes, and which run logged a schema.
    return asset.name, asset.removed, PackedColumns.of(asset.columns).names, asset.keys, lineage, order


def _fed_by(catalog: Catalog, asset: Asset) -> Iterator[str]:
    yield catalog.node(asset.urn)
    ends, _, targets, _, _ = PackedColumnEdges.of(asset.column_edges).parts()
    yield from (catalog.node(ends[at]) for at in set(targets))
    for source, target in asset.edges:
        yield catalog.node(target)
        # Which run a logged schema belongs to depends on all the runs that share it.
        yield from [source] if is_mlflow_input(source) else []


def _reads_otherwise(old: Catalog, new: Catalog, node: str) -> bool:
    """Tells an edit that changes some link from one that does not, such as a filter's new threshold."""
    if node not in old.numbers:
        return True
    new.unique_keys.pop(node, None)
    was, now = (
        (
            replace(derive(catalog, [node]), keys=set()),
            catalog.unique_keys.get(node, ()),
            is_rebuilt_whole(catalog, node),
            [catalog.property(node, name) for name in _READ_BY_OTHERS],
        )
        for catalog in (old, new)
    )
    return was != now


def _below(old: Catalog, new: Catalog, seeds: set[str], most: float) -> set[str] | None:
    """Returns the seeds and all that is, or was, downstream of them. None if that is more than `most`."""
    region, waiting = set(seeds), list(seeds)
    while waiting and len(region) <= most:
        node = waiting.pop()
        fresh = {*old.downstreams(node), *new.downstreams(node)} - region
        region |= fresh
        waiting += fresh
    return None if waiting else region
