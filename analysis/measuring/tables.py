"""Finds the catalogued table that a name in SQL means, and spells it so that the warehouse agrees."""

import re
from collections.abc import Collection, Iterable
from functools import cached_property

from sqlglot import exp

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.catalog.twins import is_mlflow_input
from analysis.measuring import NotMeasuredError
from analysis.measuring.guard import require_allowed_schema
from analysis.measuring.warehouse import Warehouse
from analysis.sql.dialects import dialect_for
from analysis.sql.names import NameIndex

_PLAIN = re.compile(r"[a-z_][a-z0-9_$]*")


class Tables:
    """The catalog's tables on one warehouse. Deleted ones count, since an earlier SQL may read them."""

    def __init__(self, catalog: Catalog, warehouse: Warehouse) -> None:
        self._catalog, self._warehouse = catalog, warehouse

    def resolve(self, table: exp.Table, upstreams: Collection[str] = ()) -> str:
        """Returns the node that a name means. A model's `upstreams` go before the connection's defaults."""
        parts, defaults = [part.name for part in table.parts], self._warehouse.defaults
        if len(found := _Index(self._catalog, upstreams).nodes(".".join(parts))) == 1:
            return found[0]
        for schema in parts[-2:-1] or defaults.schemas:
            database = parts[-3] if len(parts) > 2 else defaults.database
            found = self._everything.nodes(".".join(filter(None, [database, schema, parts[-1]])))
            found = [node for node in found if self._catalog.members(node)] or found
            found = [node for node in found if urns.environment(node) == "PROD"] or found
            if len(found) > 1:
                raise NotMeasuredError(f"reads `{'.'.join(parts)}`, which the catalog lists more than once")
            if found:
                return found[0]
        raise NotMeasuredError(f"reads `{'.'.join(parts)}`, which is not in the catalog")

    def qualify(self, table: exp.Table, node: str) -> None:
        """Gives a stored table its schema, so that no CTE and no system table can go by its name.

        Raises NotMeasuredError if that schema may not be read.
        """
        dialect, defaults = self._warehouse.dialect, self._warehouse.defaults
        catalogued = urns.qualified_name(self._catalog.twins(node)[-1]).split(".")[-2:-1]
        if table.db and not catalogued and table.db.casefold() not in map(str.casefold, defaults.schemas):
            raise NotMeasuredError(f"reads `{table.db}.{table.name}`, which is not in the catalog")
        if not table.db:
            schema = next(iter(catalogued or defaults.schemas), "")
            spelt = next((name for name in defaults.schemas if name.casefold() == schema.casefold()), schema)
            table.set("db", exp.to_identifier(spelt, quoted=not _PLAIN.fullmatch(spelt)))
        for part in table.parts if dialect == "snowflake" else ():
            # DataHub puts Snowflake's upper-case names in lower case, and a manifest is rendered with those.
            if _PLAIN.fullmatch(part.name):
                part.set("quoted", False)
        require_allowed_schema(
            table.catalog or defaults.database, table.db, self._warehouse.permissions, table.name
        )

    def is_here(self, node: str) -> bool:
        """Says whether a table can be on this warehouse, as far as the catalog tells."""
        platforms = map(urns.platform, self._catalog.twins(node))
        dialects = set(map(dialect_for, (self._catalog.property(node, "manifest_adapter"), *platforms)))
        if dialects == {None}:
            return urns.platform(node) == "dbt"
        return _family(self._warehouse.dialect) in map(_family, dialects)

    @cached_property
    def _everything(self) -> "_Index":
        catalog = self._catalog
        known = {catalog.node(urn) for urn in catalog.assets} | set(catalog.of_type(AssetType.DATASET))
        tables = (n for n in known if urns.entity_type(n) == AssetType.DATASET and not is_mlflow_input(n))
        return _Index(catalog, tables, self)


class _Index:
    def __init__(self, catalog: Catalog, nodes: Iterable[str], tables: Tables | None = None) -> None:
        self._tables = tables
        self._by_name: dict[str, set[str]] = {}
        for node in nodes:
            for twin in catalog.twins(node):
                self._by_name.setdefault(urns.qualified_name(twin), set()).add(node)
        self._names = NameIndex(self._by_name)

    def nodes(self, name: str) -> list[str]:
        found = sorted({node for key in self._names.closest(name) for node in self._by_name[key]})
        return list(filter(self._tables.is_here, found)) if self._tables else found


def _family(dialect: str | None) -> str | None:
    """Names one dialect for the engines that share their tables or their driver."""
    shared = {
        "redshift": "postgres",
        "spark": "databricks",
        "hive": "trino",
        "presto": "trino",
        "athena": "trino",
    }
    return shared.get(dialect or "", dialect)
