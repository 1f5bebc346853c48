"""What differs between two catalogs, once for each table however many twins it has."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from analysis import urns
from analysis.assets import DESCRIPTIVE, AssetType, Sql
from analysis.catalog import Catalog
from analysis.twins import is_stand_in

_UNWATCHED = DESCRIPTIVE | {AssetType.RUN}
_TOKEN = re.compile(r"""'(?:[^']|'')*'|"[^"]*"|--[^\n]*|/\*.*?\*/|\w+|\S""", re.DOTALL)
_RUN_VALUE = re.compile(r"\d{4}-?\d\d-?\d\d(?:[T ][\d:.+Z]+)?|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Kind(StrEnum):
    COLUMN_REMOVED = "column_removed"
    UPSTREAM_REMOVED = "upstream_removed"
    COLUMN_ADDED = "column_added"
    UPSTREAM_ADDED = "upstream_added"
    SQL_CHANGED = "sql_changed"


@dataclass(frozen=True, slots=True)
class Change:
    urn: str
    kind: Kind
    column: str | None
    before: str | None
    after: str | None
    summary: str


def diff(before: Catalog, after: Catalog, touched: Iterable[str] | None = None) -> list[Change]:
    """`touched` names the assets whose stored form differs, if the caller knows them already."""
    if touched is None:
        touched = (urn for urn, asset in after.assets.items() if asset != before.assets.get(urn))
    nodes = {after.node(urn) for urn in _with_dependants(before, after, set(touched))}
    return [change for node in sorted(nodes) for change in _node_changes(before, after, node)]


def is_undone(change: Change, catalog: Catalog) -> bool:
    """Whether the catalog is back to how it was before the change."""
    upstreams = {twin for node in catalog.upstreams(change.urn) for twin in catalog.twins(node)}
    match change.kind:
        case Kind.COLUMN_ADDED:
            return catalog.locate(change.urn, change.column or "") is None
        case Kind.COLUMN_REMOVED:
            return (change.column or "").casefold() in set.intersection(
                *_schemas(catalog, change.urn).values() or [set()]
            )
        case Kind.UPSTREAM_ADDED:
            return change.after not in upstreams
        case Kind.UPSTREAM_REMOVED:
            return change.before in upstreams
        case Kind.SQL_CHANGED:
            return _tokens(_joined(catalog.sql(change.urn))) == _tokens(change.before or "")


def _with_dependants(before: Catalog, after: Catalog, touched: set[str]) -> set[str]:
    """An edge can be stored on its upstream end, and a table's SQL on a query."""
    held = (asset for catalog in (before, after) for urn in touched if (asset := catalog.assets.get(urn)))
    targets = {edge.target for asset in held for edge in asset.edges}
    readers = {urn for urn, asset in after.assets.items() if not touched.isdisjoint(asset.queries)}
    return touched | targets | readers


def _node_changes(before: Catalog, after: Catalog, node: str) -> Iterator[Change]:
    earlier = next((twin for twin in after.twins(node) if before.members(twin)), None)
    # Runs come and go with every execution, and a stand-in's schema is that of whichever run wrote it last.
    if not earlier or not after.members(node) or urns.entity_type(node) in _UNWATCHED or is_stand_in(node):
        return
    name = after.name(node)
    yield from _column_changes(before, after, earlier, node)
    old, new = (
        {after.node(up) for up in catalog.upstreams(urn) if urns.entity_type(up) != AssetType.RUN} - {node}
        for catalog, urn in ((before, earlier), (after, node))
    )
    for up in sorted(old - new):
        yield Change(
            node, Kind.UPSTREAM_REMOVED, None, up, None, f"{name}: no longer reads {before.name(up)}"
        )
    for up in sorted(new - old):
        yield Change(node, Kind.UPSTREAM_ADDED, None, None, up, f"{name}: now reads {after.name(up)}")
    old_sql, new_sql = before.sql(earlier), after.sql(node)
    if old_sql and new_sql and not _same_sql(old_sql, new_sql):
        yield Change(node, Kind.SQL_CHANGED, None, _joined(old_sql), _joined(new_sql), f"{name}: SQL changed")


def _schemas(catalog: Catalog, urn: str) -> dict[str, set[str]]:
    members = catalog.members(urn)
    return {
        asset.urn: {column.name.casefold() for column in asset.columns} for asset in members if asset.columns
    }


def _column_changes(before: Catalog, after: Catalog, earlier: str, node: str) -> Iterator[Change]:
    """Twins are ingested at different times, so only the first to show a change reports it."""
    old, new = _schemas(before, earlier), _schemas(after, node)
    both = [twin for twin in new if twin in old]
    if not both:
        return
    name = after.name(node)
    added = set.union(*(new[twin] for twin in both)) - set.union(*old.values())
    removed = set.intersection(*(old[twin] for twin in both)) - set.intersection(
        *(new[twin] for twin in both)
    )
    for column in before.columns(earlier):
        if column.name.casefold() in removed:
            summary = f"{name}: column `{column.name}` was removed"
            yield Change(node, Kind.COLUMN_REMOVED, column.name, column.type, None, summary)
    for column in after.columns(node):
        if column.name.casefold() in added:
            summary = f"{name}: column `{column.name}` was added"
            yield Change(node, Kind.COLUMN_ADDED, column.name, None, column.type, summary)


def _same_sql(old: Sequence[Sql], new: Sequence[Sql]) -> bool:
    if [_tokens(sql.written) for sql in old] != [_tokens(sql.written) for sql in new]:
        return _tokens(_joined(old)) == _tokens(_joined(new))
    if any(sql.text == sql.written for sql in (*old, *new)):
        return True  # One of the two ingestions had no compiled SQL.
    # Nobody edited it, so dates and ids in the text are those of the run.
    old_shapes, new_shapes = ({_tokens(_RUN_VALUE.sub("0", sql.text)) for sql in side} for side in (old, new))
    return old_shapes == new_shapes


def _joined(statements: Sequence[Sql]) -> str:
    return ";\n".join(sql.text for sql in statements)


def _tokens(text: str) -> tuple[str, ...]:
    tokens = (token for token in _TOKEN.findall(text) if not token.startswith(("--", "/*")))
    return tuple(token if token[0] in "'\"" else token.casefold() for token in tokens)
