"""What the catalog knows of a change that helps to find its commit."""

from datetime import datetime

from analysis.catalog.catalog import Catalog
from analysis.changes import Change, Kind
from analysis.evidence.origins import SqlChange


def clue(before: Catalog, after: Catalog, change: Change, seen_at: datetime) -> SqlChange | None:
    """None unless the asset is a dbt node, and the change one that its file can make."""
    file = after.property(change.urn, "dbt_file_path") or before.property(change.urn, "dbt_file_path")
    if not file or change.kind in (Kind.OWNER_CHANGED, Kind.TAG_CHANGED):
        return None
    match change.kind:
        case Kind.COLUMN_ADDED:
            lost, gained = None, change.column
        case Kind.COLUMN_REMOVED:
            lost, gained = change.column, None
        case Kind.UPSTREAM_ADDED | Kind.UPSTREAM_REMOVED:
            lost, gained = (
                change.before and before.name(change.before),
                change.after and after.name(change.after),
            )
        case Kind.COLUMN_REWIRED:
            lost, gained = ((text or "").rpartition(".")[2] for text in (change.before, change.after))
        case Kind.SQL_CHANGED:
            lost, gained = None, None
        case _:
            lost, gained = change.before, change.after
    old, new = ("\n".join(sql.written for sql in catalog.sql(change.urn)) for catalog in (before, after))
    return SqlChange(file, old, new, (gained,) if gained else (), (lost,) if lost else (), seen_at)
