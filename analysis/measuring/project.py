"""The catalog's models as checked queries on one warehouse, and which of them depend on which."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property

from sqlglot import exp

from analysis.catalog import urns
from analysis.catalog.assets import AssetType, Sql
from analysis.catalog.catalog import Catalog
from analysis.changes.versions import ProjectVersion
from analysis.measuring import NotMeasuredError, WarehouseError
from analysis.measuring.edits import SqlEdit
from analysis.measuring.guard import checked_query, runnable
from analysis.measuring.tables import Tables
from analysis.measuring.warehouse import Warehouse
from analysis.measuring.watermarks import take_watermarks
from analysis.sql.algorithms import reachable
from analysis.sql.names import EPHEMERAL_PREFIX, bare_name
from analysis.sql.parsing import parse
from analysis.sql.references import cte_number
from analysis.sql.results import UnreadableSqlError

NODE = "node"  # The key in a table's `meta` under which its node is written.
INCREMENTAL = "is incremental"
_REFRESHED_WHOLE = ("materialized_view", "dynamic_table")


@dataclass(frozen=True)
class Model:
    """A checked query, each of whose tables has its node. The tree is shared: copy it before changing it."""

    name: str
    tree: exp.Query
    reads: frozenset[str]
    watermarks: tuple[str, ...] = ()  # The conditions on its own table, which the tree is without.


@contextmanager
def about(name: str) -> Iterator[None]:
    """Puts a subject in front of the clause of any refusal, as in "orders calls `random()`"."""
    try:
        yield
    except WarehouseError:
        raise
    except (NotMeasuredError, UnreadableSqlError) as error:
        raise NotMeasuredError(f"{name} {error}") from None


def stored_tables(tree: exp.Expr) -> list[exp.Table]:
    """Returns the references that are neither to a CTE nor to a function."""
    tables = tree.find_all(exp.Table)
    return [table for table in tables if isinstance(table.this, exp.Identifier) and not cte_number(table)]


class Project:
    def __init__(self, catalog: Catalog, warehouse: Warehouse, edits: Sequence[SqlEdit] = ()) -> None:
        self.catalog, self.warehouse, self.tables = catalog, warehouse, Tables(catalog, warehouse)
        self._edits, self._versions = edits, ProjectVersion(catalog, catalog, warehouse.dialect)
        self._models: dict[tuple[str, tuple[Sql, ...]], Model] = {}
        self._parents: dict[str, set[str]] = {}

    def text(self, query: exp.Query) -> str:
        with about("the SQL"):
            return runnable(query, self.warehouse.dialect, self.warehouse.permissions)

    def sql(self, node: str) -> tuple[Sql, ...]:
        """Returns a table's SQL today, or the last that it had if it has been deleted."""
        deleted = self.catalog.assets.get(node)
        return self.catalog.sql(node) or (deleted.sql if deleted else ())

    def is_ephemeral(self, node: str) -> bool:
        asset = self.catalog.assets.get(node)
        return asset is not None and ("materialization", "ephemeral") in asset.properties

    def history_kept(self, node: str) -> str:
        """Says why a table may hold other rows than one run of its SQL gives, as in "is incremental"."""
        is_refreshed = self.catalog.property(node, "materialization") in _REFRESHED_WHOLE
        return "" if is_refreshed else self._versions.history_kept(node)

    def model(self, node: str, earlier: tuple[Sql, ...] = ()) -> Model:
        """Returns a table's query today, or this earlier one. Raises NotMeasuredError."""
        statements, name = earlier or self.sql(node), self.catalog.name(node)
        if (node, statements) not in self._models:
            with about(name):
                if urns.entity_type(node) != AssetType.DATASET or not self.tables.is_here(node):
                    raise NotMeasuredError("is not a table of this warehouse")
                if "python" in (self.catalog.property(node, "language"), *(s.language for s in statements)):
                    raise NotMeasuredError("is a Python model")
                if [sql.language for sql in statements] != ["sql"]:
                    raise NotMeasuredError("is not defined by one query" if statements else "has no SQL")
                found = self._read(name, statements[0].text, self._inputs(node))
                if node in found.reads:
                    found = self._refreshed(node, found)
            # No replay shows what the runs of the past have loaded, so such an edit would seem to do nothing.
            if earlier and found.watermarks and found.watermarks != self.model(node).watermarks:
                raise NotMeasuredError(f"{name} is incremental, and the edit changes which rows a run loads")
            self._models[node, statements] = found
        return self._models[node, statements]

    def query(self, name: str, sql: str) -> Model:
        """Checks a query that builds no table, such as a metric's."""
        with about(f"the query of {name}"):
            return self._read(name, sql, ())

    def ancestors(self, nodes: Collection[str]) -> set[str]:
        """Returns these tables and all that they come from, by lineage or by their SQL."""
        return set(reachable(nodes, self.parents))

    def require_known_inputs(self, sql: str) -> None:
        """Refuses a query over a model or view that has neither SQL nor lineage, and so may read anything."""
        for node in sorted(self.ancestors(self.named_in(sql))):
            kind = self.catalog.property(node, "node_type")
            if kind in ("source", "seed") or self.sql(node) or self.parents(node) or not _is_table(node):
                continue
            parts = urns.qualified_name(self.catalog.twins(node)[-1]).casefold().split(".")
            schemas = parts[-2:-1] or self.warehouse.defaults.schemas
            if kind == "model" or any(
                f"{schema.casefold()}.{parts[-1]}" in self._views for schema in schemas
            ):
                raise NotMeasuredError(f"the catalog does not say what {self.catalog.name(node)} reads")

    @cached_property
    def _views(self) -> set[str]:
        return self.warehouse.views()

    def parents(self, node: str) -> set[str]:
        if node not in self._parents:
            named = (self.named_in(sql.text, self._inputs(node)) for sql in self.sql(node))
            self._parents[node] = set(self.catalog.upstreams(node)).union(*named) - {node}
        return self._parents[node]

    def named_in(self, sql: str, upstreams: Collection[str] = ()) -> set[str]:
        """Returns the catalogued tables that a text names, as far as it can be read. It need not be safe."""
        found = set()
        with suppress(UnreadableSqlError):
            for table in (
                each for tree in parse(sql, self.warehouse.dialect) for each in stored_tables(tree)
            ):
                try:
                    found.add(self.tables.resolve(table, upstreams))
                except WarehouseError:
                    raise
                except NotMeasuredError:
                    continue
        return found

    def _inputs(self, node: str) -> list[str]:
        """Lists the tables that lineage says a model's text may name, which holds its ephemeral models'."""
        above = self.catalog.ancestors(node, lambda up: self.is_ephemeral(up) or not _is_table(up))
        return list(filter(_is_table, above))

    def _read(self, name: str, sql: str, upstreams: Collection[str]) -> Model:
        tree = checked_query(sql, self.warehouse.dialect, self.warehouse.permissions)
        for table in stored_tables(tree):
            table.meta[NODE] = self.tables.resolve(table, upstreams)
        self._unpaste(tree, upstreams)
        return Model(name, tree, _nodes_in(tree))

    def _refreshed(self, node: str, model: Model) -> Model:
        """Returns the full refresh of a model that reads itself, if it only does so to skip old rows."""
        watermarks = take_watermarks(model.tree, lambda table: table.meta.get(NODE) == node)
        if self.history_kept(node) != INCREMENTAL or node in (reads := _nodes_in(model.tree)):
            raise NotMeasuredError("is incremental, and reads itself")
        return Model(model.name, model.tree, reads, watermarks)

    def _unpaste(self, tree: exp.Query, upstreams: Collection[str]) -> None:
        """Reads each ephemeral model that dbt pasted in as a table, so that its own edits are its own."""
        ephemerals = {
            EPHEMERAL_PREFIX + bare_name(urns.qualified_name(node)): node
            for node in filter(self.is_ephemeral, upstreams)
        }
        for cte in list(tree.find_all(exp.CTE)):
            if not (node := ephemerals.get(cte.alias.lower())):
                continue
            earlier = (edit.before for edit in self._edits if self.catalog.node(edit.urn) == node)
            if any(self._is_pasted(cte, sql) for version in (self.sql(node), *earlier) for sql in version):
                for table in tree.find_all(exp.Table):
                    if cte_number(table) == cte_number(cte):
                        table.meta[NODE] = node
                cte.pop()

    def _is_pasted(self, cte: exp.CTE, sql: Sql) -> bool:
        """Says whether a CTE is this SQL, apart from the models that are pasted into that in turn."""
        try:
            own = checked_query(sql.text, self.warehouse.dialect, self.warehouse.permissions)
        except NotMeasuredError:
            return False
        for inner in [each for each in own.ctes if each.alias.lower().startswith(EPHEMERAL_PREFIX)]:
            inner.pop()
        if not own.ctes:
            own.set("with_", None)
        return bool(own == cte.this)


def _nodes_in(tree: exp.Query) -> frozenset[str]:
    return frozenset(filter(None, (table.meta.get(NODE) for table in tree.find_all(exp.Table))))


def _is_table(node: str) -> bool:
    return urns.entity_type(node) == AssetType.DATASET
