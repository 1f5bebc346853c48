"""What the catalog knows of a table: the keys in its schema, its dbt tests and its materialisation."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from analysis.catalog.assets import Asset
from analysis.catalog.catalog import Catalog
from analysis.leakage import TableFacts
from analysis.leakage.table_facts import materialisation_facts

_SETTING = re.compile(
    r"""\b(materialized|unique_key|incremental_strategy|updated_at|dbt_valid_to_current|"""
    r"""snapshot_meta_column_names)['"]?\s*[=:]\s*(\[[^\]]*\]|\{[^}]*\}|\([^)]*\)|"[^"]*"|'[^']*'|\w+)"""
)
_CONFIG = re.compile(r"\{\{-?\s*config\s*\(.*?\)\s*-?\}\}", re.DOTALL)


class CatalogFacts:
    def __init__(self, catalog: Catalog, declared: tuple[TableFacts, ...]) -> None:
        self._catalog, self._declared = catalog, declared

    def of(self, tables: Mapping[str, str]) -> tuple[TableFacts, ...]:
        """Returns the declared facts, and those of tables that are given as URNs by their names in SQL."""
        return (
            *self._declared,
            *(each for name, urn in tables.items() for each in self._of_table(name, urn)),
        )

    def _of_table(self, name: str, urn: str) -> Iterator[TableFacts]:
        catalog = self._catalog
        tests = (test for twin in catalog.twins(urn) for test in self._tests.get(twin, ()))
        for asset in (*catalog.members(urn), *tests):
            if asset.keys or asset.not_null:
                yield TableFacts(name, asset.keys, asset.not_null)
        config = self._config(urn)
        # dbt_project.yml can give a key that DataHub never sees. Only a manifest shows that there is none.
        is_seen = "unique_key" in config or catalog.property(urn, "template")
        stored = materialisation_facts(name, config)
        only_adds = config.get("incremental_strategy") == "append"
        is_open = config.get("materialized") == "incremental" and not (is_seen or only_adds)
        if is_open and stored.replaced_by is None:
            stored = TableFacts(name, replaced_by=(), may_have_key=True)
        if stored != TableFacts(name):
            yield stored

    def _config(self, urn: str) -> dict[str, Any]:
        """Returns a dbt model's settings. DataHub has most of them only where the model's file sets them."""
        catalog, config = self._catalog, self._in_file(urn)
        for setting, name in (("materialized", "materialization"), ("unique_key", "unique_key")):
            config |= {setting: value} if (value := catalog.property(urn, name)) else {}
        return config | (
            {"materialized": "snapshot"} if catalog.property(urn, "node_type") == "snapshot" else {}
        )

    def _in_file(self, urn: str) -> dict[str, Any]:
        template = self._catalog.property(urn, "template")
        texts = [template] if template else [sql.written or sql.text for sql in self._catalog.sql(urn)]
        calls = (call for text in texts for call in _CONFIG.findall(text))
        return {name: _value(value) for call in calls for name, value in _SETTING.findall(call)}

    @cached_property
    def _tests(self) -> dict[str, list[Asset]]:
        tests = defaultdict(list)
        for asset in self._catalog.live():
            if asset.subject:
                tests[asset.subject].append(asset)
        return tests


def _value(text: str) -> Any:
    with suppress(ValueError, SyntaxError, TypeError):
        return ast.literal_eval(text)
    return None if text == "none" else "?"
