"""Changes to the SQL that defines an asset."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from analysis.catalog.assets import AssetType, Sql
from analysis.catalog.catalog import Catalog
from analysis.catalog.urns import entity_type
from analysis.changes import Change, Kind
from analysis.changes.merge_keys import with_rekeying
from analysis.changes.moved_logic import SAME_RESULT, move_words
from analysis.changes.pair import Pair
from analysis.changes.runs import differing_statements, differs_by_run, is_edited, paired
from analysis.findings.plans import fingerprint
from analysis.graph.derived import keys_given, sql_context
from analysis.sql.results import Difference, UnreadableSqlError
from analysis.wording import listed

_OF_VALUES = (Kind.EXPRESSION_CHANGED, Kind.COLUMN_REWIRED)


def sql_changes(pair: Pair, old: Sequence[Sql] = (), new: Sequence[Sql] = ()) -> list[Change]:
    """Compares the asset's SQL in the two catalogs, or other versions of it that are given."""
    old, new = old or pair.before.sql(pair.earlier), new or pair.after.sql(pair.node)
    found = with_rekeying(pair, list(_differences(pair, old, new)))
    key = sql_key(old) if found else ""
    # A move leaves the result as it was, so it continues no earlier edit.
    return [replace(change, baseline=key) if change.kind.moves_data else change for change in found]


def sql_key(statements: Sequence[Sql]) -> str:
    return fingerprint([(sql.text, sql.written) for sql in statements])[:32]


def _differences(pair: Pair, old: Sequence[Sql], new: Sequence[Sql]) -> Iterator[Change]:
    if not (old and new):
        return
    gone, come = differing_statements(old, new)
    edited = bool(gone) and is_edited(old, new)
    for was, now in paired(gone, come):
        if now.language == "sql":
            changes = _compared(pair, was, now)
            yield from (c for c in changes if edited or not differs_by_run(c, now))
            gone.remove(was)
            come.remove(now)
    if gone and come:
        words = "SQL changed" if new[0].language == "sql" else "its definition changed"
        yield pair.change(Kind.SQL_CHANGED, words, before=_joined(gone), after=_joined(come))
    elif gone or come:
        words = "another query now runs for it" if come else "one of its queries no longer runs"
        yield pair.change(Kind.SQL_CHANGED, words, before=_joined(gone) or None, after=_joined(come) or None)


def _compared(pair: Pair, old: Sql, new: Sql) -> list[Change]:
    from analysis.changes.through import compared
    from analysis.sql.quoting import recased

    try:
        comparison = compared(pair, old.text, new.text)
        respelt = recased(old.text, new.text, sql_context(pair.after, pair.node).dialect)
    except UnreadableSqlError as error:
        vague = pair.change(Kind.SQL_CHANGED, f"SQL changed, and {error}", before=old.text, after=new.text)
        return [replace(vague, unreadable=str(error))]
    changes: list[Change] = []
    gains_key = bool(comparison.differences) and _gains_key(pair, old, new)
    through = tuple(sorted(comparison.through))
    moved = move_words(pair.before, pair.after, pair.node, through) if through else ""
    differences, doubt = comparison.differences, comparison.doubt
    if moved and (unmatched := _unmatched_columns(differences)):
        differences = tuple(
            found for found in differences if found.column not in unmatched or found.kind not in _OF_VALUES
        )
        doubt = doubt or f"the SQL behind {listed([f'`{name}`' for name in unmatched])} has another form"
    for found in differences:
        kind = Kind(found.kind)
        affected = (found.before or "",) if kind is Kind.COLUMN_RENAMED else found.affected
        comes_or_goes = found.column and kind in (Kind.COLUMN_ADDED, Kind.COLUMN_REMOVED)
        before, after = (None, None) if comes_or_goes else (found.before, found.after)
        # A job has no columns of its own: they are those of the tables that it writes.
        columns = affected if entity_type(pair.node) == AssetType.DATASET else ()
        opens_with_column = (kind.breaks or kind.adds) and found.summary[0] == "`"
        words = f"column {found.summary}" if opens_with_column else found.summary
        if moved and not (changes or doubt):
            words += f", as {moved}"
        change = pair.change(kind, words, found.column, before, after, columns)
        changes.append(replace(change, moves_rows=found.moves_rows, gains_key=gains_key))
    if doubt:
        changes.append(pair.change(Kind.SQL_CHANGED, f"{moved}, and the result may differ: {doubt}"))
    elif moved and not changes:
        changes.append(pair.change(Kind.LOGIC_MOVED, f"{moved}, {SAME_RESULT}"))
    # A macro such as `star` quotes names as the catalog spells them, which need not be as they are stored.
    typed = _as_written(pair.before, pair.earlier, old) + _as_written(pair.after, pair.node, new)
    for was, now in (names for names in respelt if any(f'"{name}"' in typed for name in names)):
        doubt = f"now stores `{was}` as `{now}`, which a reader that names it as before will not find"
        change = pair.change(Kind.SQL_CHANGED, f"its SQL {doubt}", now, was, now, (now,))
        changes.append(replace(change, unreadable=doubt))
    return [replace(change, through=through) for change in changes] if through else changes


def _as_written(catalog: Catalog, urn: str, sql: Sql) -> str:
    return catalog.property(urn, "template") or sql.written or sql.text


def _unmatched_columns(differences: Sequence[Difference]) -> list[str]:
    """Lists the columns whose two versions cannot be set side by side, as when a formula leaves a union."""
    edits = (found for found in differences if found.kind == Kind.EXPRESSION_CHANGED)
    return list(
        dict.fromkeys(each.column for each in edits if each.column and not (each.before and each.after))
    )


def _gains_key(pair: Pair, old: Sql, new: Sql) -> bool:
    was, now = keys_given(pair.before, pair.earlier, old.text), keys_given(pair.after, pair.node, new.text)
    return not all(any({*earlier} <= {*key} for earlier in was) for key in now)


def _joined(statements: Sequence[Sql]) -> str:
    return ";\n".join(sql.text for sql in statements)
