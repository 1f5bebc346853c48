"""Lays an edit over a catalog, so that the catalog before and after differs by that edit alone."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from analysis.catalog import urns
from analysis.catalog.assets import Asset, AssetType, Column
from analysis.catalog.catalog import Catalog
from analysis.catalog.twins import is_mlflow_input
from analysis.changes import Change, Kind
from analysis.gate.told_once import with_relistings_joined

_Item = TypeVar("_Item")
_LISTS = ("queries", "owners", "tags", "terms", "siblings", "aliases", "metrics", "domains")
_VALUES = ("name", "has_computed_fields", "template", "status", "email", "created")


@dataclass(frozen=True)
class Cause:
    """What was edited outside a model's own file."""

    words: str  # As in "the edited var `start`".
    is_alone: bool  # Whether nothing else can have added or removed its columns.


@dataclass(frozen=True)
class Edit:
    """Some assets, by URN, as they were and as they will be. One that is on one side only comes or goes."""

    before: Mapping[str, Asset]
    after: Mapping[str, Asset]
    changes: tuple[Change, ...] = ()  # Those that comparing the assets cannot find.
    blind_spots: tuple[str, ...] = ()
    causes: Mapping[str, Cause] = field(default_factory=dict)  # By asset.
    # Columns that are renamed or removed. Comparing the assets may miss one, or misread a rename.
    losses: tuple[Change, ...] = ()
    relisted: frozenset[str] = frozenset()  # Unedited models whose macro lists other columns than it did.

    def explained(self, found: Iterable[Change]) -> list[Change]:
        """Adds what only the edit knows to the changes that comparing its assets found."""
        told = {
            (loss.urn, kind, (name or "").casefold())
            for loss in self.losses
            for kind in (Kind.COLUMN_REMOVED, Kind.COLUMN_ADDED, Kind.COLUMN_RENAMED)
            for name in (loss.column, *loss.affected)
        }
        kept = (c for c in found if (c.urn, c.kind, (c.column or "").casefold()) not in told)
        joined = with_relistings_joined([*kept, *self.losses], self.relisted)
        return [self._with_cause(change) for change in joined]

    def _with_cause(self, change: Change) -> Change:
        cause = self.causes.get(change.urn)
        if not cause or (not cause.is_alone and (change.kind.breaks or change.kind.adds)):
            return change
        return replace(change, summary=f"{change.summary}; it uses {cause.words}")


@dataclass(frozen=True)
class Overlay:
    before: Catalog
    after: Catalog
    # As after, but with what was removed put back. What reads it here has not been repaired.
    unrepaired: Catalog
    missing: frozenset[str]  # Tables that were there before the edit, and that the catalog does not hold.


def overlay(catalog: Catalog, edit: Edit) -> Overlay:
    unreadable = {change.urn for change in edit.changes if change.unreadable}
    before = _with_side(catalog, edit.before, edit.after, unreadable)
    # A table that the edit brings never existed before it, unless it is known to have been deleted.
    new = (urn for urn in edit.after.keys() - edit.before.keys() if not catalog.is_removed(urn))
    absent = {
        twin for urn in new for twin in catalog.twins(urn) if before.is_removed(twin)
    } - edit.before.keys()
    if absent:
        before = catalog.with_assets(asset for urn, asset in before.assets.items() if urn not in absent)
    after = _with_side(catalog, edit.after, edit.before, unreadable)
    restored = [_restored(before.assets.get(urn), asset) for urn, asset in after.assets.items()]
    stored = set(catalog.nodes)
    missing = frozenset(
        before.node(urn)
        for urn, asset in edit.before.items()
        if _is_table(asset) and not any(catalog.node(twin) in stored for twin in before.twins(urn))
    )
    return Overlay(before, after, catalog.with_assets(restored), missing)


def _with_side(
    catalog: Catalog, side: Mapping[str, Asset], other: Mapping[str, Asset], unreadable: set[str]
) -> Catalog:
    assets = dict(catalog.assets)
    side, other = ({urn: a for urn, a in given.items() if not a.removed} for given in (side, other))
    for urn, ours in side.items():
        assets[urn] = _merged(assets.get(urn, ours), ours, other.get(urn, ours))
    for urn in sorted(other.keys() - side.keys()):
        assets[urn] = _merged(assets.get(urn, other[urn]), other[urn], other[urn])
        # To stop declaring a source is not to drop its table.
        if ("node_type", "source") not in other[urn].properties:
            for twin in set(catalog.twins(urn)) - side.keys():
                assets[twin] = replace(assets.get(twin, Asset(twin)), removed=True)
    laid = catalog.with_assets(assets.values())
    for urn, ours in side.items():
        theirs = other.get(urn, ours)
        rewritten = ours.sql != theirs.sql or urn in unreadable
        if rewritten or ours != theirs:
            for twin in filter(assets.__contains__, laid.twins(urn)):
                assets[twin] = _rebuilt_twin(laid, assets[twin], ours, theirs, rewritten and twin != urn)
    return catalog.with_assets(assets.values())


def _merged(stored: Asset, ours: Asset, theirs: Asset) -> Asset:
    """Apply to the stored asset the definition in `ours`, and its other differences from `theirs`."""
    fields: dict[str, Any] = {
        name: _patched(getattr(stored, name), getattr(ours, name), getattr(theirs, name)) for name in _LISTS
    }
    fields |= {name: getattr(ours, name) for name in _VALUES if getattr(ours, name) != getattr(theirs, name)}
    properties = dict(ours.properties) | dict(_patched(stored.properties, ours.properties, theirs.properties))
    # How a model is built is part of its definition, of which the catalog may have an older one.
    properties |= {key: value for key, value in ours.properties if key in ("materialization", "unique_key")}
    return replace(
        stored,
        removed=False,
        columns=_merged_columns(stored, ours, theirs),
        edges=_patched((*stored.edges, *ours.edges), ours.edges, theirs.edges),
        keys=_patched((*stored.keys, *ours.keys), ours.keys, theirs.keys),
        not_null=_patched((*stored.not_null, *ours.not_null), ours.not_null, theirs.not_null),
        # Recorded column edges belong to the SQL that they were recorded from.
        column_edges=ours.column_edges
        if ours.sql
        else _patched((*stored.column_edges, *ours.column_edges), ours.column_edges, theirs.column_edges),
        sql=ours.sql or stored.sql,
        properties=tuple(sorted((properties | dict(set(ours.properties) - set(theirs.properties))).items())),
        **fields,
    )


def _rebuilt_twin(catalog: Catalog, twin: Asset, ours: Asset, theirs: Asset, rewritten: bool) -> Asset:
    """Update a twin's schema and lineage as the next run of its edited dbt model would."""
    node = catalog.node(twin.urn)
    sources = [{catalog.node(e.source) for e in a.edges if e.target == a.urn} for a in (ours, theirs)]
    unread = sources[1] - sources[0] - {node}
    return replace(
        twin,
        columns=_merged_columns(twin, ours, theirs) if twin.columns else (),
        edges=tuple(edge for edge in twin.edges if catalog.node(edge.source) not in unread),
        column_edges=tuple(
            edge
            for edge in twin.column_edges
            if (source := catalog.node(edge.source)) == node or not (rewritten or source in unread)
        ),
    )


def _patched(stored: Iterable[_Item], ours: Iterable[_Item], theirs: Iterable[_Item]) -> tuple[_Item, ...]:
    wanted, unwanted = set(ours), set(theirs)
    return tuple(sorted((set(stored) - (unwanted - wanted)) | (wanted - unwanted), key=str))


def _merged_columns(stored: Asset, ours: Asset, theirs: Asset) -> tuple[Column, ...]:
    """Merge columns in the edit's order, which tells a rename from a removal, then the catalog's."""
    known, these, those = ({c.name.casefold(): c for c in asset.columns} for asset in (stored, ours, theirs))
    columns = []
    for key, edited in these.items():
        column, other = known.get(key, edited), those.get(key, edited)
        data_type = edited.type if edited.type != other.type else column.type
        tags = _patched(column.tags, edited.tags, other.tags)
        terms = _patched(column.terms, edited.terms, other.terms)
        columns.append(replace(column, type=data_type, tags=tags, terms=terms))
    return (*columns, *(column for key, column in known.items() if key not in these and key not in those))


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
    """Tell whether anything outside dbt could read it."""
    return (
        urns.entity_type(asset.urn) == AssetType.DATASET
        and not (asset.removed or is_mlflow_input(asset.urn))
        and ("materialization", "ephemeral") not in asset.properties
    )
