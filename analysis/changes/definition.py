"""Changes to the SQL that defines an asset."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from analysis.catalog.assets import AssetType, Sql
from analysis.catalog.urns import entity_type
from analysis.changes import Change, Kind
from analysis.changes.pair import Pair
from analysis.changes.runs import differing_statements, differs_by_run, is_edited
from analysis.findings.plans import fingerprint
from analysis.graph.derived import gains_key, keyed_context
from analysis.sql.results import UnreadableSqlError


def sql_changes(pair: Pair, old: Sequence[Sql] = (), new: Sequence[Sql] = ()) -> list[Change]:
    """Compares the asset's SQL in the two catalogs, or other versions of it that are given."""
    old, new = old or pair.before.sql(pair.earlier), new or pair.after.sql(pair.node)
    return [replace(change, baseline=sql_key(old)) for change in _differences(pair, old, new)]


def sql_key(statements: Sequence[Sql]) -> str:
    return fingerprint([(sql.text, sql.written) for sql in statements])[:32]


def _differences(pair: Pair, old: Sequence[Sql], new: Sequence[Sql]) -> Iterator[Change]:
    if not (old and new):
        return
    gone, come = differing_statements(old, new)
    if len(gone) == len(come) == 1 and come[0].language == "sql":
        changes = _compared(pair, gone[0], come[0])
        yield from (c for c in changes if is_edited(old, new) or not differs_by_run(c, come[0]))
    elif gone or come:
        words = "SQL changed" if new[0].language == "sql" else "its definition changed"
        yield pair.change(Kind.SQL_CHANGED, words, before=_joined(old), after=_joined(new))


def _compared(pair: Pair, old: Sql, new: Sql) -> list[Change]:
    from analysis.sql.compare import compare

    was, now = keyed_context(pair.before, pair.earlier), keyed_context(pair.after, pair.node)
    try:
        differences = compare(old.text, new.text, now.dialect, was.schemas, now.schemas)
    except UnreadableSqlError as error:
        vague = pair.change(Kind.SQL_CHANGED, f"SQL changed, and {error}", before=old.text, after=new.text)
        return [replace(vague, unreadable=str(error))]
    changes = []
    is_newly_unique = bool(differences) and gains_key(pair.before, pair.after, pair.earlier, pair.node)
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
        change = pair.change(kind, words, found.column, before, after, columns)
        changes.append(replace(change, moves_rows=found.moves_rows, gains_key=is_newly_unique))
    return changes


def _joined(statements: Sequence[Sql]) -> str:
    return ";\n".join(sql.text for sql in statements)
