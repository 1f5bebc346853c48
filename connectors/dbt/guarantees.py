"""Reads what dbt's tests and constraints guarantee of a table, and the settings that a model inherits."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from analysis.leakage import TableFacts
from analysis.leakage.table_facts import column_list
from connectors.dbt.packages import Package, mapping

_COMBINATIONS = {
    "unique_combination_of_columns": "combination_of_columns",
    "expect_compound_columns_to_be_unique": "column_list",
}
# A test with any of these may pass, or only warn, while some rows break it.
_WEAKENING = ("where", "row_condition", "error_if", "ignore_row_if")


def tested_facts(table: str, entry: Mapping[str, Any]) -> TableFacts:
    """Reads the keys and the non-null columns from a table's entry in a YAML file."""
    keys: list[tuple[str, ...]] = []
    not_null: list[str] = []
    holders = [(entry, ""), *((mapping(each), mapping(each).get("name")) for each in _list(entry, "columns"))]
    for holder, column in holders:
        for kind, options in _checks(holder):
            given = column or options.get("column_name") or options.get("columns") or ""
            columns = column_list(options.get(_COMBINATIONS[kind]) or "" if kind in _COMBINATIONS else given)
            if columns and kind in (
                "unique",
                "primary_key",
                "expect_column_values_to_be_unique",
                *_COMBINATIONS,
            ):
                keys.append(columns)
            if kind in ("not_null", "primary_key", "expect_column_values_to_not_be_null"):
                not_null += columns
    return TableFacts(table, tuple(keys), tuple(not_null))


def _checks(holder: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields each constraint, and each test that fails on any one row, with its options."""
    for constraint in map(mapping, _list(holder, "constraints")):
        yield str(constraint.get("type")), constraint
    for test in (*_list(holder, "tests"), *_list(holder, "data_tests")):
        name, options = next(iter(test.items()), ("", {})) if isinstance(test, dict) else (test, {})
        if "test_name" in mapping(test):
            name, options = test["test_name"], test
        options = mapping(options)
        options = options | mapping(options.get("arguments")) | mapping(options.get("config"))
        is_weak = (
            any(map(options.get, _WEAKENING)) or str(options.get("severity", "error")).lower() != "error"
        )
        if options.get("enabled", True) is True and not is_weak:
            yield str(name).rpartition(".")[2], options


def inherited_config(project: Package, home: Package, path: Path, section: str) -> dict[str, Any]:
    """Returns the settings that dbt_project.yml gives a file, with those of the nearest folder on top."""
    config: dict[str, Any] = {}
    for package in (home, project):
        level = mapping(package.settings.get(section))
        for part in (home.name, *home.place_of(path), ""):
            config |= {
                str(key).lstrip("+"): value
                for key, value in level.items()
                if str(key).startswith("+") or not isinstance(value, dict)
            }
            level = mapping(level.get(part))
    return config


def _list(holder: Mapping[str, Any], key: str) -> list[Any]:
    value = holder.get(key)
    return value if isinstance(value, list) else []
