"""How a query fits its tables after a change to either: whether it can run, and which column lands where."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from analysis.catalog import urns
from analysis.catalog.assets import AssetType, Sql
from analysis.catalog.catalog import Catalog
from analysis.changes import Change, Kind
from analysis.changes.inherited import SELECTS_STAR
from analysis.changes.pair import Pair
from analysis.changes.readers import breakage, located
from analysis.changes.whole_schemas import WholeSchemas
from analysis.graph.derived import sql_context, written_tables
from analysis.sql.results import UnreadableSqlError

if TYPE_CHECKING:
    from analysis.sql.faults import Fault

_BY_POSITION = re.compile(r"\b(?:union|intersect|except|minus|insert)\b", re.IGNORECASE)
_JOIN = re.compile(r"\bjoin\b", re.IGNORECASE)
_RESHAPING = (Kind.COLUMN_ADDED, Kind.COLUMN_REMOVED, Kind.COLUMN_RENAMED)


def misfits(
    changes: Sequence[Change], nodes: Collection[str], before: Catalog, after: Catalog
) -> list[Change]:
    """Finds the queries that have come to fail, and those in which columns have changed places.

    `nodes` are all that differ. A reader that fails on a dropped column is left to that column's change.
    """
    was, now = WholeSchemas(before), WholeSchemas(after)
    edited = {change.urn for change in changes if change.baseline or change.kind is Kind.ASSET_ADDED}
    reshaped = {change.urn for change in changes if change.kind in _RESHAPING}
    new_names = {
        name.casefold() for c in changes if c.kind in _RESHAPING for name in (c.column, *c.affected) if name
    }
    readers = {reader for node in nodes for reader in after.downstreams(node)}
    found: list[Change] = []
    for reader in sorted(edited | readers):
        if not (sql := _statement(after, reader)):
            continue
        pair = Pair(before, after, next(filter(before.members, after.twins(reader)), reader), reader)
        is_positional = bool(SELECTS_STAR.search(sql.text) and _BY_POSITION.search(sql.text))
        may_clash = not reshaped.isdisjoint(after.upstreams(reader)) and _JOIN.search(sql.text)
        if reader in edited or is_positional or (may_clash and new_names & _words(sql)):
            with suppress(UnreadableSqlError):
                failing = _new_faults(pair, sql, was, now)
                found += failing or (_swaps(pair, sql, was, now) if is_positional else ())
    told = _failing_by_removal(changes, after) if found else set()
    return [change for change in found if change.urn not in told]


def is_mended(change: Change, catalog: Catalog) -> bool:
    """Says whether a query that was found to fail no longer has that fault."""
    if change.kind is not Kind.QUERY_BROKEN:
        return False
    with suppress(UnreadableSqlError):
        sql = _statement(catalog, change.urn)
        left = _faults(WholeSchemas(catalog), change.urn, sql) if sql else ()
        return all(fault.words != change.after for fault in left)
    return False


def _statement(catalog: Catalog, urn: str) -> Sql | None:
    statements = catalog.sql(urn) if urns.entity_type(urn) in (AssetType.DATASET, AssetType.JOB) else ()
    return statements[0] if [sql.language for sql in statements] == ["sql"] else None


def _words(sql: Sql | None) -> set[str]:
    return set(re.findall(r"\w+", sql.text.casefold())) if sql else set()


def _faults(schemas: WholeSchemas, urn: str, sql: Sql) -> list["Fault"]:
    from analysis.sql.faults import faults

    dialect = sql_context(schemas.catalog, urn).dialect
    return faults(sql.text, dialect, schemas.read_by(urn), written_tables(schemas.catalog, urn))


def _new_faults(pair: Pair, sql: Sql, was: WholeSchemas, now: WholeSchemas) -> list[Change]:
    if not (found := _faults(now, pair.node, sql)):
        return []
    old_sql = _statement(pair.before, pair.earlier)
    old = {fault.words for fault in _faults(was, pair.earlier, old_sql)} if old_sql else set()
    tables, old_words = sql_context(pair.after, pair.node).tables, _words(old_sql)
    changes = []
    for fault in (fault for fault in found if fault.words not in old):
        # A name that is new to the query may be a column that the catalog has yet to ingest.
        if fault.name in old_words or all(now.is_defined_by_sql(tables[table]) for table in fault.lacking):
            place = located(pair.after, pair.node, sql, fault.line, "", fault.name, fault.words)
            changes.append(
                pair.change(Kind.QUERY_BROKEN, f"it will fail, since {place.how}", after=fault.words)
            )
    return changes


def _swaps(pair: Pair, sql: Sql, was: WholeSchemas, now: WholeSchemas) -> Iterator[Change]:
    """Tells what a star now puts in each place, if one of its tables has its columns in another order."""
    from analysis.sql.compare import changed_by_schemas

    old, new = was.read_by(pair.earlier), now.read_by(pair.node)
    context, old_sql = sql_context(pair.after, pair.node), _statement(pair.before, pair.earlier)
    moved = [name for name in sorted(old.keys() & new.keys()) if _is_reordered(old[name], new[name])]
    if not (moved and old_sql and old_sql.text == sql.text):
        return
    found = changed_by_schemas(sql.text, context.dialect, old, new, written_tables(pair.after, pair.node))
    if swapped := [each for each in found if Kind(each.kind).alters_values or each.kind == Kind.SQL_CHANGED]:
        names = (name for each in swapped for name in each.affected)
        affected = tuple(dict.fromkeys(names)) if all(each.affected for each in swapped) else ()
        table = pair.after.name(context.tables[moved[0]])
        words = f"its `*` takes the columns of `{table}` by position, and they have changed places"
        orders = (", ".join(side[moved[0]]) for side in (old, new))
        change = pair.change(Kind.COLUMN_REWIRED, words, None, next(orders), next(orders), affected)
        yield replace(change, moves_rows=any(each.moves_rows for each in swapped))


def _is_reordered(old: Sequence[str], new: Sequence[str]) -> bool:
    was, now = ([name.casefold() for name in side] for side in (old, new))
    shared = set(was) & set(now)
    return len(was) == len(now) and any(a != b and a in shared for a, b in zip(was, now, strict=True))


def _failing_by_removal(changes: Sequence[Change], catalog: Catalog) -> set[str]:
    removals: dict[str, list[Change]] = {}
    for change in (change for change in changes if change.kind.breaks):
        removals.setdefault(change.urn, []).append(change)
    failing = (reader for group in removals.values() for reader in breakage(catalog, group).failing)
    return {catalog.node(reader.asset.urn) for reader in failing}
