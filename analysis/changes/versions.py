"""The models of one catalog as SQL that can be compared, with those upstream written into it on request."""

import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from analysis.catalog import urns
from analysis.catalog.assets import AssetType, Sql
from analysis.catalog.catalog import Catalog
from analysis.graph.derived import keyed_context, sql_context, written_tables
from analysis.sql.lineage import lineage
from analysis.sql.names import NameIndex, bare_name, same_table
from analysis.sql.parsing import reading, tables_read
from analysis.sql.results import Schemas, UnreadableSqlError
from analysis.sql.rewrites import is_pasted_as, pasted_models, unpasted
from analysis.sql.statements import Definition, is_one_query

_REBUILT_WHOLE = ("", "table", "view", "ephemeral")
_WRITES_ROWS = re.compile(r"\b(?:insert|update|delete|merge|truncate)\b|\{\{\s*(?!this\b)", re.IGNORECASE)


@dataclass(frozen=True)
class ModelSql:
    text: str
    schemas: Schemas
    reads: Mapping[str, str]  # The node of each table that it names, by its key in `schemas`.


class ProjectVersion:
    """One of two catalogs. Its models go by their nodes in `later`, so that both name them alike."""

    def __init__(self, catalog: Catalog, later: Catalog, dialect: str | None) -> None:
        self.catalog, self._later, self._dialect = catalog, later, dialect
        self._models: dict[str, ModelSql | None] = {}
        self._ancestors: dict[str, set[str]] = {}

    def urn(self, node: str) -> str:
        return next(filter(self.catalog.members, self._later.twins(node)), node)

    def sql(self, node: str) -> tuple[Sql, ...]:
        return self.catalog.sql(self.urn(node))

    def property(self, node: str, name: str) -> str:
        return self.catalog.property(self.urn(node), name)

    def template(self, node: str) -> str:
        """Returns the model's code as its author wrote it, as far as that is known."""
        kept = self.property(node, "template") or self.property(node, "incremental_template")
        return kept or "\n".join(sql.written for sql in self.sql(node))

    def upstreams(self, node: str) -> list[str]:
        return [self._later.node(up) for up in self.catalog.upstreams(self.urn(node), AssetType.DATASET)]

    def ancestors(self, node: str) -> set[str]:
        if node not in self._ancestors:
            self._ancestors[node] = set(map(self._later.node, self.catalog.ancestors(self.urn(node), bool)))
        return self._ancestors[node]

    def is_ephemeral(self, node: str) -> bool:
        return self.property(node, "materialization") == "ephemeral"

    def history_kept(self, node: str) -> str:
        """Says why a table may hold other rows than its SQL gives now, as in "is incremental"."""
        kind = self.property(node, "materialization").lower()
        if "snapshot" in (kind, self.property(node, "node_type")):
            return "is a snapshot"
        if kind == "incremental" or "is_incremental" in self.template(node):
            return "is incremental"
        if _WRITES_ROWS.search(self.property(node, "post_hook")):
            return "has a hook that may change its rows"
        return "" if kind in _REBUILT_WHOLE else f"is built as `{kind}`"

    def model(self, node: str) -> ModelSql | None:
        """Returns the one query that defines a table, if it has one that can be read."""
        if node not in self._models:
            self._models[node] = None
            statements = self.sql(node)
            if len(statements) == 1 and statements[0].language == "sql":
                with suppress(UnreadableSqlError), reading():
                    text = statements[0].text
                    is_same_engine = sql_context(self.catalog, self.urn(node)).dialect == self._dialect
                    if is_same_engine and is_one_query(text, self._dialect):
                        self._models[node] = self.read(node, text, self.pasted_in(node, text))
        return self._models[node]

    def pasted_in(self, node: str, text: str) -> dict[str, str]:
        """Names the tables of the ephemeral models that a text holds just as this catalog has them."""
        pasted = pasted_models(text, self._dialect)
        tables = sql_context(self.catalog, self.urn(node)).tables if pasted else {}
        found = {}
        for name, table in tables.items():
            query, statements = pasted.get(bare_name(name)), self.catalog.sql(table)
            if query and statements and self.is_ephemeral(table):
                with suppress(UnreadableSqlError):
                    if is_pasted_as(query, statements[0].text, self._dialect):
                        found[bare_name(name)] = name
        return found

    def read(self, node: str, text: str, ephemerals: Mapping[str, str]) -> ModelSql:
        """Reads a text of the model, with these ephemeral models as tables. Raises UnreadableSqlError."""
        urn = self.urn(node)
        _, schemas, tables = keyed_context(self.catalog, urn)
        schemas, text = dict(schemas), unpasted(text, self._dialect, ephemerals)
        schemas |= {name: self._selected(tables[name]) for name in ephemerals.values() if name in tables}
        keys_for, reads = NameIndex(schemas).closest, dict[str, str]()
        for name in tables_read(text, self._dialect):
            if keys := keys_for(name):
                reads |= {key: self._later.node(tables[key]) for key in keys}
            elif not same_table(name, _qualified_name(self.catalog, urn)):
                # An older text may read a table that is by now further upstream.
                above = {_qualified_name(self.catalog, self.urn(up)): up for up in self.ancestors(node)}
                key, *others = NameIndex(above).closest(name) or [name.lower()]
                reads[key] = above.get(key, key)
                if key in above and not others:
                    schemas[key] = tuple(column.name for column in self.catalog.columns(self.urn(above[key])))
        return ModelSql(text, schemas, reads)

    def opened(self, root: ModelSql, inlined: Collection[str]) -> tuple[set[str], set[str]]:
        """Returns which of those models the root reads through, and the tables at which that ends."""
        passed: set[str] = set()
        ends: set[str] = set()
        waiting = list(root.reads.values())
        while waiting:
            node = waiting.pop()
            if node not in inlined or not (model := self.model(node)):
                ends.add(node)
            elif node not in passed:
                passed.add(node)
                waiting += model.reads.values()
        return passed, ends

    def definition(self, node: str, root: ModelSql, inlined: Iterable[str] = ()) -> Definition:
        built: dict[str, Definition] = {}
        waiting = set(inlined)

        def upstream(model: ModelSql) -> dict[str, Definition]:
            for table in model.reads.values():
                if table in waiting and (found := self.model(table)):
                    waiting.remove(table)  # So that a cycle ends at a table.
                    built[table] = Definition(found.text, found.schemas, inlined=upstream(found))
            return {key: built[table] for key, table in model.reads.items() if table in built}

        return Definition(
            root.text, root.schemas, written_tables(self.catalog, self.urn(node)), upstream(root)
        )

    def _selected(self, ephemeral: str) -> tuple[str, ...]:
        """Returns an ephemeral model's columns from its SQL, as the catalog may list only the documented."""
        context = sql_context(self.catalog, ephemeral)
        with suppress(UnreadableSqlError):
            for sql in self.catalog.sql(ephemeral):
                outputs = lineage(sql.text, self._dialect, context.schemas).outputs
                return () if "*" in outputs else outputs
        return ()


def _qualified_name(catalog: Catalog, urn: str) -> str:
    return urns.qualified_name(catalog.twins(urn)[-1])
