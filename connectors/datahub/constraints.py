"""Reads a table's keys and non-null columns from its schema, or from an assertion on it."""

import re
from collections.abc import Mapping
from typing import Any

from analysis.catalog import urns

Keys = tuple[tuple[str, ...], ...]
_WEAKENING = ("where", "row_condition", "ignore_row_if")


def constraints(aspects: Mapping[str, Any]) -> tuple[Keys, tuple[str, ...]]:
    """Returns the keys and the non-null columns that an entity's aspects guarantee."""
    if info := aspects.get("assertionInfo"):
        return _asserted(info)
    schema = aspects.get("schemaMetadata") or {}
    fields = schema.get("fields") or ()
    paths = schema.get("primaryKeys") or [field["fieldPath"] for field in fields if field.get("isPartOfKey")]
    key = tuple(sorted(map(_name, paths)))
    # `nullable` defaults to false, and sources such as dbt never set it. One true value shows it is set.
    is_reported = any(field.get("nullable") for field in fields)
    required = (field["fieldPath"] for field in fields if is_reported and field.get("nullable") is False)
    return (key,) if key else (), tuple(sorted(map(_name, required)))


def _asserted(info: Mapping[str, Any]) -> tuple[Keys, tuple[str, ...]]:
    record = info.get("datasetAssertion") or info.get("customAssertion") or {}
    options = record.get("nativeParameters") or {}
    if any(options.get(name) for name in _WEAKENING):
        return (), ()
    fields = (urns.split_field(urn) for urn in record.get("fields") or filter(None, [record.get("field")]))
    columns = tuple(_name(field[1]) for field in fields if field)
    if combination := options.get("combination_of_columns"):
        return (tuple(re.findall(r"\w+", str(combination).lower())),), ()
    if record.get("operator") == "NOT_NULL" and record.get("aggregation") in (None, "IDENTITY"):
        return (), columns
    share = str(((record.get("parameters") or {}).get("value") or {}).get("value"))
    # DataHub's model spells the first of these so.
    is_share = record.get("aggregation") in ("UNIQUE_PROPOTION", "UNIQUE_PROPORTION")
    is_unique = is_share and record.get("operator") == "EQUAL_TO" and share in ("1", "1.0")
    return (columns,) if is_unique and columns else (), ()


def _name(path: str) -> str:
    return urns.column_name(path).lower()
