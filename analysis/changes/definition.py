"""Changes to the SQL that defines an asset, and the clues that lead from a change to its commit."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from difflib import unified_diff

from analysis.catalog.assets import AssetType, Sql
from analysis.catalog.catalog import Catalog
from analysis.catalog.urns import entity_type
from analysis.changes import Change, Kind
from analysis.changes.pair import Pair
from analysis.evidence.origins import SqlChange
from analysis.findings.plans import fingerprint
from analysis.graph.derived import sql_context
from analysis.sql.results import UnreadableSqlError

_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|--[^\n]*|\{#.*?(?:#\}|\Z)|/\*.*?(?:\*/|\Z)|\w+|\S""", re.DOTALL)
_RUN_VALUE = re.compile(
    r"\d{4}-\d\d-\d\d(?:[T ][\d:.+Z]+)?|20\d\d[01]\d[0-3]\d|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
)
_MOST_LINES, _MOST_SHOWN = 5000, 3000


def sql_changes(pair: Pair, old: Sequence[Sql] = (), new: Sequence[Sql] = ()) -> list[Change]:
    """Compares the asset's SQL in the two catalogs, or other versions of it that are given."""
    old, new = old or pair.before.sql(pair.earlier), new or pair.after.sql(pair.node)
    return [replace(change, baseline=sql_key(old)) for change in _differences(pair, old, new)]


def sql_key(statements: Sequence[Sql]) -> str:
    return fingerprint([(sql.text, sql.written) for sql in statements])[:32]


def _differences(pair: Pair, old: Sequence[Sql], new: Sequence[Sql]) -> Iterator[Change]:
    if not (old and new):
        return
    was, now = ([_tokens(sql.written) for sql in side if sql.written] for side in (old, new))
    edited = was != now
    if not edited and any(sql.text == sql.written for sql in (*old, *new)):
        return  # The text is the same, though one of the two ingestions may have lacked its compiled form.
    # If nobody edited it, the dates and ids in it are those of the run.
    old_shapes, new_shapes = (
        {_tokens(sql.text if edited else _RUN_VALUE.sub("0", sql.text)): sql for sql in side}
        for side in (old, new)
    )
    gone = [sql for shape, sql in old_shapes.items() if shape not in new_shapes]
    come = [sql for shape, sql in new_shapes.items() if shape not in old_shapes]
    if len(gone) == len(come) == 1 and come[0].language == "sql":
        changes = _compared(pair, gone[0], come[0])
        yield from (c for c in changes if edited or not _differs_by_run(c, come[0]))
    elif gone or come:
        words = "SQL changed" if new[0].language == "sql" else "its definition changed"
        yield pair.change(Kind.SQL_CHANGED, words, before=_joined(old), after=_joined(new))


def sql_diff(old: Sequence[Sql], new: Sequence[Sql]) -> str:
    """Returns the lines that differ, as their author wrote them if that is where the difference is."""
    for texts in ((_written(old), _written(new)), (_joined(old), _joined(new))):
        before, after = (text.splitlines()[:_MOST_LINES] for text in texts)
        if before and after and (lines := list(unified_diff(before, after, n=2, lineterm=""))[3:]):
            return "\n".join("…" if line.startswith("@@") else line for line in lines)[:_MOST_SHOWN]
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
    return SqlChange(file, old, new, (gained,) if gained else (), (lost,) if lost else (), seen_at)


def _compared(pair: Pair, old: Sql, new: Sql) -> list[Change]:
    from analysis.sql.compare import compare

    was, now = sql_context(pair.before, pair.earlier), sql_context(pair.after, pair.node)
    try:
        differences = compare(old.text, new.text, now.dialect, was.schemas, now.schemas)
    except UnreadableSqlError as error:
        vague = pair.change(Kind.SQL_CHANGED, f"SQL changed, and {error}", before=old.text, after=new.text)
        return [replace(vague, unreadable=str(error))]
    changes = []
    for found in differences:
        kind = Kind(found.kind)
        lost = (found.before if kind is Kind.COLUMN_RENAMED else found.column) or ""
        affected = (lost,) if kind.breaks or kind is Kind.COLUMN_ADDED else found.affected
        comes_or_goes = kind in (Kind.COLUMN_ADDED, Kind.COLUMN_REMOVED)
        before, after = (None, None) if comes_or_goes else (found.before, found.after)
        # A job has no columns of its own: they are those of the tables that it writes.
        columns = affected if entity_type(pair.node) == AssetType.DATASET else ()
        opens_with_column = (kind.breaks or kind.adds) and found.summary[0] == "`"
        words = f"column {found.summary}" if opens_with_column else found.summary
        changes.append(pair.change(kind, words, found.column, before, after, columns))
    return changes


def _differs_by_run(change: Change, sql: Sql) -> bool:
    # An incremental model compiles with its extra filter on most runs, and without it on a full refresh.
    filter_comes_or_goes = change.kind is Kind.FILTER_CHANGED and None in (change.before, change.after)
    if filter_comes_or_goes and "is_incremental" in sql.written:
        return True
    before, after = (_RUN_VALUE.sub("0", text or "") for text in (change.before, change.after))
    return change.before != change.after and before == after


def _written(statements: Sequence[Sql]) -> str:
    return "\n".join(sql.written for sql in statements)


def _joined(statements: Sequence[Sql]) -> str:
    return ";\n".join(sql.text for sql in statements)


def _tokens(text: str) -> tuple[str, ...]:
    """Splits SQL without comments, layout or case. It needs no parser, so it works on unparsable SQL too."""
    tokens = (token for token in _TOKEN.findall(text) if not token.startswith(("--", "/*", "{#")))
    return tuple(token if token[0] in "'\"" else token.casefold() for token in tokens)
