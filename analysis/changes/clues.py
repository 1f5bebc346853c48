"""The lines of SQL that a change touched, and the clues that lead from it to its commit."""

from collections.abc import Sequence
from datetime import datetime
from difflib import unified_diff

from analysis.catalog.assets import Sql
from analysis.catalog.catalog import Catalog
from analysis.changes import Change, Kind
from analysis.clone.nodes import catalog_node
from analysis.evidence.origins import NodeClue, SqlChange
from analysis.sql.credentials import without_credentials

_MOST_LINES, _MOST_SHOWN = 5000, 3000


def sql_diff(old: Sequence[Sql], new: Sequence[Sql]) -> str:
    """Returns the lines that differ, as their author wrote them if that is where the difference is."""
    for texts in ((_written(old), _written(new)), (_compiled(old), _compiled(new))):
        before, after = (text.splitlines()[:_MOST_LINES] for text in texts)
        if before and after and (lines := list(unified_diff(before, after, n=2, lineterm=""))[3:]):
            shown = ("…" if line.startswith("@@") else without_credentials([line])[0] for line in lines)
            return "\n".join(shown)[:_MOST_SHOWN]
    return ""


def clue(before: Catalog, after: Catalog, change: Change, seen_at: datetime) -> SqlChange | None:
    """Gathers what helps to find a change's commit. None unless a dbt node's file can make that change."""
    file = after.property(change.urn, "dbt_file_path") or before.property(change.urn, "dbt_file_path")
    if not file or change.kind in (Kind.OWNER_CHANGED, Kind.TAG_CHANGED):
        return None
    match change.kind:
        case Kind.COLUMN_ADDED:
            lost, gained = None, change.column
        case Kind.COLUMN_REMOVED:
            lost, gained = change.column, None
        case Kind.UPSTREAM_ADDED | Kind.UPSTREAM_REMOVED:
            lost = change.before and before.name(change.before)
            gained = change.after and after.name(change.after)
        case Kind.COLUMN_REWIRED:
            lost, gained = ((text or "").rpartition(".")[2] for text in (change.before, change.after))
        case Kind.SQL_CHANGED:
            lost, gained = None, None
        case _:
            lost, gained = change.before, change.after
    old, new = _written(before.sql(change.urn)), _written(after.sql(change.urn))
    fragments = (gained,) if gained else (), (lost,) if lost else ()
    return SqlChange(file, old, new, *fragments, seen_at, _node_clue(before, after, change.urn))


def _node_clue(before: Catalog, after: Catalog, urn: str) -> NodeClue | None:
    node = catalog_node(after, urn) if before.members(urn) else None
    if node is None:
        return None
    compiled = _compiled(before.sql(urn)), _compiled(after.sql(urn))
    inputs = ((before.members(one), after.members(one)) for one in after.upstreams(urn))
    has_changed_inputs = any([a.columns for a in was] != [a.columns for a in now] for was, now in inputs)
    return NodeClue(node.package, node.name, node.adapter, compiled, has_changed_inputs)


def _written(statements: Sequence[Sql]) -> str:
    return "\n".join(sql.written for sql in statements)


def _compiled(statements: Sequence[Sql]) -> str:
    return ";\n".join(sql.text for sql in statements)
