"""The columns of each table of which all are known. A dbt source may list only the documented ones."""

from contextlib import suppress

from analysis.catalog import urns
from analysis.catalog.catalog import Catalog
from analysis.graph.comments import may_branch
from analysis.graph.derived import sql_context
from analysis.sql.results import Schemas, UnreadableSqlError

_MOST_STARS = 50  # In a chain of models that each select `*` from the next.
_REBUILT_WHOLE = ("", "table", "view", "ephemeral")


class WholeSchemas:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self._selected: dict[str, tuple[str, ...]] = {}

    def read_by(self, urn: str, depth: int = 0) -> Schemas:
        """Returns the columns of each table that an asset's SQL can read, or none if some may be unknown."""
        tables = sql_context(self.catalog, urn).tables
        return {name: self._columns(table, depth) for name, table in tables.items()}

    def is_defined_by_sql(self, table: str) -> bool:
        return bool(self._outputs(table, 0))

    def _columns(self, table: str, depth: int) -> tuple[str, ...]:
        members = self.catalog.members(table)
        in_warehouse = (asset for asset in members if urns.platform(asset.urn) != "dbt" and asset.columns)
        stored = next((tuple(column.name for column in asset.columns) for asset in in_warehouse), ())
        if not (outputs := self._outputs(table, depth)):
            return stored
        # Where the warehouse has more, a hook adds them, or one of the two has not been ingested since.
        names = {name.casefold() for name in outputs}
        if any(name.casefold().partition(".")[0] not in names for name in stored):
            return ()
        return (*outputs, *(name for name in stored if "." in name))

    def _outputs(self, table: str, depth: int) -> tuple[str, ...]:
        if table not in self._selected:
            self._selected[table] = ()
            with suppress(UnreadableSqlError):
                self._selected[table] = self._read(table, depth)
        return self._selected[table]

    def _read(self, table: str, depth: int) -> tuple[str, ...]:
        from analysis.sql.lineage import lineage
        from analysis.sql.names import is_unnamed
        from analysis.sql.statements import is_one_query

        catalog, statements = self.catalog, self.catalog.sql(table)
        is_rebuilt = catalog.property(table, "materialization") in _REBUILT_WHOLE
        if [sql.language for sql in statements] != ["sql"] or not is_rebuilt or may_branch(catalog, table):
            return ()
        text, dialect = statements[0].text, sql_context(catalog, table).dialect
        if catalog.property(table, "node_type") == "snapshot" or not is_one_query(text, dialect):
            return ()
        outputs = lineage(text, dialect, {}).outputs
        if "*" in outputs and depth < _MOST_STARS:
            outputs = lineage(text, dialect, self.read_by(table, depth + 1)).outputs
        return () if any(name == "*" or is_unnamed(name) for name in outputs) else outputs
