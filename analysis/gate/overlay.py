"""Lays an edit over a catalog, so that the catalog before and after differs by that edit alone."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from analysis.catalog import urns
from analysis.catalog.assets import Asset, AssetType, Column
from analysis.catalog.catalog import Catalog
from analysis.catalog.twins import is_stand_in
from analysis.changes import Change

_Item = TypeVar("_Item")
_LISTS = ("queries", "owners", "tags", "terms", "siblings", "aliases", "metrics", "domains")
_VALUES = ("name", "has_computed_fields", "template", "status", "email", "created")


@dataclass(frozen=True)
class Edit:
    """Some assets, by URN, as they were and as they will be. One that is on one side only comes or goes."""

    before: Mapping[str, Asset]
    after: Mapping[str, Asset]
    changes: tuple[Change, ...] = ()  # Those that comparing the assets cannot find.
    blind_spots: tuple[str, ...] = ()


@dataclass(frozen=True)
class Overlay:
    before: Catalog
    after: Catalog
    # As after, but with what was removed put back. What reads it here has not been repaired.
    unrepaired: Catalog
    missing: frozenset[str]  # Tables that were there before the edit, and that the catalog does not hold.


def overlay(catalog: Catalog, edit: Edit) -> Overlay:
    unreadable = {change.urn for change in edit.changes if change.unreadable}
    before = _laid(catalog, edit.before, edit.after, unreadable)
    after = _laid(catalog, edit.after, edit.before, unreadable)
    restored = [_restored(before.assets.get(urn), asset) for urn, asset in after.assets.items()]
    held = set(catalog.nodes)
    missing = frozenset(
        before.node(urn)
        for urn, asset in edit.before.items()
        if _is_table(asset) and not any(catalog.node(twin) in held for twin in before.twins(urn))
    )
    return Overlay(before, after, _like(catalog, restored), missing)


def _like(catalog: Catalog, assets: Iterable[Asset]) -> Catalog:
    """It shares the catalog's readings, so that SQL which the edit leaves alone is parsed once."""
    return Catalog(assets, catalog.serving_rules, catalog.sql_readings)


def _laid(
    catalog: Catalog, side: Mapping[str, Asset], other: Mapping[str, Asset], unreadable: set[str]
) -> Catalog:
    assets = dict(catalog.assets)
    side, other = ({urn: a for urn, a in given.items() if not a.removed} for given in (side, other))
    for urn, mine in side.items():
        assets[urn] = _merged(assets.get(urn, mine), mine, other.get(urn, mine))
    for urn in sorted(other.keys() - side.keys()):
        assets[urn] = _merged(assets.get(urn, other[urn]), other[urn], other[urn])
        # To stop declaring a source is not to drop its table.
        if ("node_type", "source") not in other[urn].properties:
            for twin in set(catalog.twins(urn)) - side.keys():
                assets[twin] = replace(assets.get(twin, Asset(twin)), removed=True)
    laid = _like(catalog, assets.values())
    for urn, mine in side.items():
        theirs = other.get(urn, mine)
        rewritten = mine.sql != theirs.sql or urn in unreadable
        if rewritten or mine != theirs:
            for twin in filter(assets.__contains__, laid.twins(urn)):
                assets[twin] = _following(laid, assets[twin], mine, theirs, rewritten and twin != urn)
    return _like(catalog, assets.values())


def _merged(held: Asset, mine: Asset, theirs: Asset) -> Asset:
    """The catalog's asset, with the edit's definition and whatever else the two sides disagree on."""
    fields: dict[str, Any] = {
        name: _shifted(getattr(held, name), getattr(mine, name), getattr(theirs, name)) for name in _LISTS
    }
    for name in _VALUES:
        if getattr(mine, name) != getattr(theirs, name):
            fields[name] = getattr(mine, name)
    properties = dict(mine.properties) | dict(_shifted(held.properties, mine.properties, theirs.properties))
    return replace(
        held,
        removed=False,
        columns=_columns(held, mine, theirs),
        edges=_shifted((*held.edges, *mine.edges), mine.edges, theirs.edges),
        # Recorded column edges belong to the SQL that they were recorded from.
        column_edges=mine.column_edges
        if mine.sql
        else _shifted((*held.column_edges, *mine.column_edges), mine.column_edges, theirs.column_edges),
        sql=mine.sql or held.sql,
        properties=tuple(sorted((properties | dict(set(mine.properties) - set(theirs.properties))).items())),
        **fields,
    )


def _following(catalog: Catalog, twin: Asset, mine: Asset, theirs: Asset, rewritten: bool) -> Asset:
    """A warehouse table has a schema and lineage of its own, which its dbt model's next run changes."""
    node = catalog.node(twin.urn)
    sources = [{catalog.node(e.source) for e in a.edges if e.target == a.urn} for a in (mine, theirs)]
    unread = sources[1] - sources[0] - {node}
    return replace(
        twin,
        columns=_columns(twin, mine, theirs) if twin.columns else (),
        edges=tuple(edge for edge in twin.edges if catalog.node(edge.source) not in unread),
        column_edges=tuple(
            edge
            for edge in twin.column_edges
            if (source := catalog.node(edge.source)) == node or not (rewritten or source in unread)
        ),
    )


def _shifted(held: Iterable[_Item], mine: Iterable[_Item], theirs: Iterable[_Item]) -> tuple[_Item, ...]:
    ours, others = set(mine), set(theirs)
    return tuple(sorted((set(held) - (others - ours)) | (ours - others), key=str))


def _columns(held: Asset, mine: Asset, theirs: Asset) -> tuple[Column, ...]:
    """In the edit's order, which tells a rename from a removal, then those that only the catalog has."""
    known, ours, others = ({c.name.casefold(): c for c in asset.columns} for asset in (held, mine, theirs))
    columns = []
    for key, own in ours.items():
        column, other = known.get(key, own), others.get(key, own)
        columns.append(
            replace(
                column,
                type=own.type if own.type != other.type else column.type,
                tags=_shifted(column.tags, own.tags, other.tags),
                terms=_shifted(column.terms, own.terms, other.terms),
            )
        )
    return (*columns, *(column for key, column in known.items() if key not in ours and key not in others))


def _restored(old: Asset | None, new: Asset) -> Asset:
    if old is None or old.removed or old == new:
        return new
    if new.removed:
        return old
    kept = {column.name.casefold() for column in new.columns}
    columns = (*new.columns, *(column for column in old.columns if column.name.casefold() not in kept))
    if not new.sql:
        return replace(new, columns=columns)
    # Lineage recorded after the edit cannot name a column that is gone, even where the SQL still does.
    return replace(new, columns=columns, column_edges=old.column_edges if old.sql == new.sql else ())


def _is_table(asset: Asset) -> bool:
    """Whether anything outside dbt could read it."""
    return (
        urns.entity_type(asset.urn) == AssetType.DATASET
        and not (asset.removed or is_stand_in(asset.urn))
        and ("materialization", "ephemeral") not in asset.properties
    )
