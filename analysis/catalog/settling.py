"""Keeps edges that have vanished in the mirror for a while, since two ingestion sources often take turns."""

from collections.abc import Mapping
from dataclasses import replace

from analysis.catalog import urns
from analysis.catalog.assets import Asset, AssetType, ColumnEdge, Edge
from analysis.catalog.catalog import Catalog

_HOLD_LINEAGE = (AssetType.DATASET, AssetType.JOB, AssetType.CHART, AssetType.DASHBOARD)


def only_lost_edges(known: Catalog, changed: Mapping[str, Asset]) -> set[str]:
    """Return the assets that lost an edge, with no change to a schema or to SQL that would explain it."""
    lost = {urn for urn, asset in changed.items() if _has_lost(known.assets.get(urn), asset)}
    if not lost:
        return lost
    redefined = {
        known.node(urn) for urn, asset in changed.items() if _is_redefined(known.assets.get(urn), asset)
    }
    return {
        urn
        for urn in lost
        if known.node(urn) not in redefined and redefined.isdisjoint(_lost_ends(known, urn, changed[urn]))
    }


def awaiting_queries(known: Catalog, changed: Mapping[str, Asset]) -> set[str]:
    """Find the assets whose lineage names a query that is not ingested yet, as follows an SQL edit.

    With no SQL in between, the old text would never be compared with the new.
    """
    return {
        urn
        for urn, now in changed.items()
        if (was := known.assets.get(urn))
        and any(query in known.assets for query in was.queries)
        and any(q not in known.assets and q not in changed for q in now.queries if q not in was.queries)
    }


def with_edges_of(was: Asset, now: Asset) -> Asset:
    kept = replace(now, edges=was.edges, column_edges=was.column_edges, digest=0)
    return replace(kept, queries=was.queries, loaders=was.loaders)


def _has_lost(was: Asset | None, now: Asset) -> bool:
    if was is None or urns.entity_type(now.urn) not in _HOLD_LINEAGE:
        return False
    if now.loaders and set(was.queries) - set(now.queries):
        return False  # The query that read it has been edited, or has stopped.
    return not (set(was.edges) <= set(now.edges) and set(was.column_edges) <= set(now.column_edges))


def _is_redefined(was: Asset | None, now: Asset) -> bool:
    def definition(asset: Asset) -> object:
        return asset.removed, asset.sql, [(column.name, column.type) for column in asset.columns]

    return was is not None and definition(was) != definition(now)


def _lost_ends(known: Catalog, urn: str, now: Asset) -> set[str]:
    was = known.assets[urn]
    edges: set[Edge | ColumnEdge] = {*was.edges, *was.column_edges}
    edges -= {*now.edges, *now.column_edges}
    return {known.node(end) for edge in edges for end in (edge.source, edge.target)}
