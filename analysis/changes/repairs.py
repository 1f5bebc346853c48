"""Recognises the edit that repairs a reader after a column upstream was renamed in an earlier deploy."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from analysis.catalog.assets import Sql
from analysis.changes import Change, Kind
from analysis.changes.definition import sql_changes
from analysis.changes.pair import Pair

_STRING_OR_NAME = re.compile(r"'(?:[^']|'')*'|\w+")


def follows_renames(pair: Pair, steps: Sequence[Change], history: Callable[[str], Iterable[Change]]) -> bool:
    """Says whether the steps only put new names in the place of those that the upstream tables have lost.

    `history` gives a table's earlier changes, oldest first.
    """
    catalog = pair.after
    if not all(step.baseline and not step.kind.breaks for step in steps):
        return False
    present = {
        column.name.casefold() for up in catalog.upstreams(pair.node) for column in catalog.columns(up)
    }
    new_names = {
        change.before.casefold(): change.after
        for table in catalog.ancestors(pair.node, bool)
        for change in history(table)
        if change.kind is Kind.COLUMN_RENAMED and change.before and change.after
        if change.before.casefold() not in present and change.after.casefold() in present
    }
    if not new_names:
        return False
    old, new = pair.before.sql(pair.earlier), catalog.sql(pair.node)
    return not sql_changes(pair, _renamed(old, new_names), _renamed(new, new_names))


def _renamed(statements: Sequence[Sql], new_names: Mapping[str, str]) -> list[Sql]:
    def renamed(found: re.Match[str]) -> str:
        return new_names.get(found[0].casefold(), found[0])

    return [replace(sql, text=_STRING_OR_NAME.sub(renamed, sql.text)) for sql in statements]
