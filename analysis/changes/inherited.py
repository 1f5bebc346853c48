"""What becomes of a new, lost or renamed column in the models below it that select `*`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.catalog.twins import is_mlflow_input
from analysis.changes import Change, Kind
from analysis.changes.pair import Pair
from analysis.graph.derived import sql_context
from analysis.sql.algorithms import reachable
from analysis.sql.results import UnreadableSqlError

_OF_SCHEMA = (Kind.COLUMN_ADDED, Kind.COLUMN_REMOVED, Kind.COLUMN_RENAMED)
_OF_A_MODEL = (AssetType.MODEL, AssetType.FEATURE, AssetType.PRIMARY_KEY, AssetType.RUN)
SELECTS_STAR = re.compile(r"(?:select|distinct|,|\.)\s*\*", re.IGNORECASE)
_STAR_MACRO = re.compile(r"\b(?:star|union_relations)\s*\(")
_GROUPS_BY_LIST = re.compile(r"\bdistinct\b|\bgroup\s+by\s+all\b|\bunion\b(?!\s+all\b)", re.IGNORECASE)
_COMMENT = re.compile(r"--[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)

_Move = tuple[bool, str]  # Whether a column has come or gone, and its name in lower case.


def without_inherited(changes: Sequence[Change], before: Catalog, after: Catalog) -> list[Change]:
    """Leaves out what a star only hands on, since the change where it began reaches all of that.

    A table that an ML model reads keeps its own, as that is where the model's input comes or goes.
    """
    changes = _with_renames_passed_on(changes, after)
    by_table: dict[str, list[Change]] = defaultdict(list)
    for change in changes:
        if change.kind in _OF_SCHEMA:
            by_table[change.urn].append(change)
    passive = {table: _not_written(before, after, table, found) for table, found in by_table.items()}
    moved = {
        table: {move for change in found if change not in passive[table] for move in _moves(change)}
        for table, found in by_table.items()
    }
    inherited: set[Change] = set()
    for table in _upstream_first(after, list(by_table)):
        sources = set(_sources(before, table)) & set(_sources(after, table))
        above = set().union(*(moved[source] for source in sources if source in moved))
        for change in passive[table]:
            moved[table] |= _moves(change)
            if _moves(change) <= above:
                inherited.add(change)
    read_by_models = {table for table in by_table if _is_read_by_a_model(after, table)}
    return [change for change in changes if change not in inherited or change.urn in read_by_models]


def regrouped(changes: Sequence[Change], before: Catalog, after: Catalog) -> Iterator[Change]:
    """Finds the models, such as `select distinct *`, whose grain follows the columns of a changed table."""
    told = {change.urn for change in changes if change.kind is Kind.GROUPING_CHANGED}
    reshaped = {c.urn for c in changes if c.kind in (Kind.COLUMN_ADDED, Kind.COLUMN_REMOVED)}
    for reader in sorted({reader for table in reshaped for reader in after.downstreams(table)} - told):
        text = _text(after, reader)
        if SELECTS_STAR.search(text) and _GROUPS_BY_LIST.search(text):
            yield from _regrouping(Pair(before, after, reader, reader))


def _regrouping(pair: Pair) -> Iterator[Change]:
    from analysis.changes.versions import ProjectVersion
    from analysis.sql.compare import changed_by_schemas

    dialect = sql_context(pair.after, pair.node).dialect
    was, now = (
        ProjectVersion(side, pair.after, dialect).model(pair.node) for side in (pair.before, pair.after)
    )
    with suppress(UnreadableSqlError):
        differences = changed_by_schemas(now.text, dialect, was.schemas, now.schemas) if was and now else ()
        for found in (each for each in differences if each.kind == Kind.GROUPING_CHANGED):
            words = f"its `*` brings other columns, so {found.summary}"
            change = pair.change(
                Kind.GROUPING_CHANGED, words, None, found.before, found.after, found.affected
            )
            yield replace(change, moves_rows=found.moves_rows)


def _with_renames_passed_on(changes: Sequence[Change], catalog: Catalog) -> list[Change]:
    """Merges a removal and an addition into a rename, where a `select *` inherits an upstream one."""
    found = {(c.urn, c.kind, (c.column or "").casefold()): c for c in changes}
    renames = [change for change in changes if change.kind is Kind.COLUMN_RENAMED]
    merged: set[Change] = set()
    passed_on = []
    while renames:
        rename = renames.pop()
        for urn in catalog.downstreams(rename.urn):
            lost = found.get((urn, Kind.COLUMN_REMOVED, (rename.before or "").casefold()))
            gained = found.get((urn, Kind.COLUMN_ADDED, (rename.after or "").casefold()))
            if lost and gained and merged.isdisjoint((lost, gained)):
                merged |= {lost, gained}
                summary = f"{catalog.name(urn)}: column `{lost.column}` was renamed to `{gained.column}`"
                passed_on.append(
                    Change(
                        urn, rename.kind, rename.column, rename.before, rename.after, summary, lost.affected
                    )
                )
                renames.append(passed_on[-1])
    return [*(change for change in changes if change not in merged), *passed_on]


def _moves(change: Change) -> set[_Move]:
    moves = {(change.kind is Kind.COLUMN_ADDED, name.casefold()) for name in change.affected}
    return moves | {(True, (change.after or "").casefold())} if change.kind is Kind.COLUMN_RENAMED else moves


def _text(catalog: Catalog, table: str) -> str:
    return _COMMENT.sub(" ", "\n".join(sql.text for sql in catalog.sql(table) if sql.language == "sql"))


def _not_written(before: Catalog, after: Catalog, table: str, changes: Sequence[Change]) -> set[Change]:
    """Picks the changes to columns that nobody added to the table's SQL, or took out of it."""
    texts = _text(before, table), _text(after, table)
    was, now = (
        catalog.property(table, "template")
        or "\n".join(sql.written or sql.text for sql in catalog.sql(table))
        for catalog in (before, after)
    )
    if not (all(map(SELECTS_STAR.search, texts)) and _is_readable(after, table)):
        # A macro spells a star out, and the search for what a loss breaks cannot follow that.
        is_macro = was == now and _STAR_MACRO.search(now)
        return {change for change in changes if is_macro and change.kind is Kind.COLUMN_ADDED}
    if was == now:
        return {change for change in changes if not (change.baseline and change.kind.breaks)}
    words = set(re.findall(r"\w+", " ".join(texts).casefold()))
    return {change for change in changes if words.isdisjoint(name for _, name in _moves(change))}


def _is_readable(catalog: Catalog, table: str) -> bool:
    from analysis.sql.parsing import parse

    dialect = sql_context(catalog, table).dialect
    with suppress(UnreadableSqlError):
        return all(parse(sql.text, dialect) for sql in catalog.sql(table))
    return False


def _sources(catalog: Catalog, table: str) -> Iterator[str]:
    return catalog.ancestors(table, lambda node: catalog.property(node, "materialization") == "ephemeral")


def _upstream_first(catalog: Catalog, tables: Sequence[str]) -> list[str]:
    among = set(tables)
    sources = {table: among.intersection(_sources(catalog, table)) for table in tables}
    return sorted(tables, key=lambda table: sum(1 for _ in reachable([table], sources.__getitem__)))


def _is_read_by_a_model(catalog: Catalog, table: str) -> bool:
    return any(urns.entity_type(r) in _OF_A_MODEL or is_mlflow_input(r) for r in catalog.downstreams(table))
