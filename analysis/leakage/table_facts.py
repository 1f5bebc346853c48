"""Gathers what is known of tables: from declarations, from dbt's settings and from SQL statements."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from analysis.leakage import Snapshot, TableFacts
from analysis.sql.names import bare_name, name_parts, same_table

_WORD = re.compile(r"\w+")


class FactIndex:
    """Finds everything that is known of the table that a name in SQL means."""

    def __init__(self, facts: Iterable[TableFacts]) -> None:
        self._by_bare_name: dict[str, list[TableFacts]] = defaultdict(list)
        for each in facts:
            self._by_bare_name[bare_name(each.table)].append(each)

    def of(self, name: str) -> TableFacts:
        found = [each for each in self._by_bare_name.get(bare_name(name), ()) if same_table(each.table, name)]
        # A short name that can mean several tables takes the risks of all, and the guarantees of none.
        is_clear = all(same_table(one.table, other.table) for one in found for other in found)
        sure = [each for each in found if is_clear or len(name_parts(each.table)) <= len(name_parts(name))]
        replacing = [set(each.replaced_by) for each in found if each.replaced_by is not None]
        append_only = any(each.append_only for each in sure)
        return TableFacts(
            name,
            tuple(dict.fromkeys(key for each in sure for key in each.keys if key)),
            tuple(dict.fromkeys(column for each in sure for column in each.not_null)),
            tuple(sorted(set.intersection(*replacing))) if replacing and not append_only else None,
            append_only,
            next((each.snapshot for each in found if each.snapshot), None),
            next((each.columns for each in sure if each.columns), ()),
            any(each.may_have_key for each in found),
        )


def declared_facts(
    keys: Iterable[tuple[str, Sequence[str]]],
    not_null: Iterable[tuple[str, Sequence[str]]],
    append_only: Iterable[str],
) -> Iterator[TableFacts]:
    """Restates a user's flags or settings."""
    yield from (TableFacts(table, keys=(column_list(columns),)) for table, columns in keys)
    yield from (TableFacts(table, not_null=column_list(columns)) for table, columns in not_null)
    yield from (TableFacts(table, append_only=True) for table in append_only)


def materialisation_facts(table: str, config: Mapping[str, Any]) -> TableFacts:
    """Reads from a dbt model's settings whether its table keeps versions of rows, or overwrites them."""
    facts, kind = TableFacts(table), str(config.get("materialized") or "").lower()
    if kind == "snapshot":
        given = config.get("snapshot_meta_column_names")
        names = given if isinstance(given, Mapping) else {}
        start, end = (str(names.get(name) or name).lower() for name in ("dbt_valid_from", "dbt_valid_to"))
        updated_at = str(config.get("updated_at") or "").lower()
        return replace(
            facts, snapshot=Snapshot(start, end, updated_at, bool(config.get("dbt_valid_to_current")))
        )
    strategy, key = str(config.get("incremental_strategy") or "").lower(), config.get("unique_key")
    if kind in ("table", "view", "ephemeral", "materialized_view", "dynamic_table") or strategy == "append":
        return facts
    if strategy in ("insert_overwrite", "microbatch", "replace_where"):
        return replace(facts, replaced_by=())
    return replace(facts, replaced_by=column_list(key)) if key else facts


def column_list(given: object) -> tuple[str, ...]:
    """Reads a column, a list of them or a text with commas. It is empty if any is an expression."""
    items = given if isinstance(given, list | tuple) else str(given).strip("[]").split(",")
    names = tuple(str(item).strip().strip("\"'`").lower() for item in items)
    return names if all(map(_WORD.fullmatch, names)) else ()
