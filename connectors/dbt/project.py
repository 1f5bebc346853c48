"""One state of a dbt project: each model's SQL, naming tables as the catalog does, and its columns."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from analysis.catalog import urns
from analysis.catalog.catalog import Catalog
from analysis.sql.dialects import dialect_for
from analysis.sql.lineage import lineage
from analysis.sql.results import Schemas, UnreadableSqlError
from connectors.dbt.checkouts import Checkout
from connectors.dbt.compiled import compiled_sql
from connectors.dbt.context import RunContext, RunInputs
from connectors.dbt.jinja import Sandbox
from connectors.dbt.manifest import DbtManifest, DbtNode
from connectors.dbt.model_code import ModelCode
from connectors.dbt.templates import DbtRelation, Renderer
from connectors.dbt.tracing import TracingSandbox
from connectors.dbt.unknowns import Branches
from connectors.dbt.warehouse import DbtColumn

# Stands in a schema for the columns that nothing names, so that a star carries the doubt downstream.
_UNKNOWN = "headwater_unknown_columns"
_STAR = re.compile(
    r"(?:select|distinct|,)\s*((?:\w+\.)?\*(?:\s*(?:exclude|except|rename)\b\s*(?:\([^)]*\)|\w+))?)", re.I
)


class ProjectState:
    """A manifest whose tables go by their URNs in the catalog, with its files if they are at hand."""

    def __init__(
        self,
        manifest: DbtManifest,
        placed: Mapping[str, str],
        catalog: Catalog | None = None,
        checkout: Checkout | None = None,
    ) -> None:
        self.manifest = manifest
        self.checkout = checkout
        self.adapter = manifest.metadata.adapter_type
        self.dialect = dialect_for(self.adapter)
        self._urns = placed
        # A source can name a table that the project builds, and then the model speaks for it.
        ordered = sorted(manifest.nodes.items(), key=lambda item: item[1].resource_type != "source")
        self.nodes = {placed[key]: node for key, node in ordered}
        self.columns = ModelColumns(self, catalog or Catalog(()))
        self._codes: dict[str, ModelCode] = {}
        self._variables: dict[str, dict[str, Any] | None] = {}

    def parents(self, urn: str) -> set[str]:
        keys = self.manifest.tables_behind(self.nodes[urn].depends_on.nodes) if urn in self.nodes else ()
        return {self._urns[key] for key in keys} - {urn}

    def variables(self, urn: str) -> dict[str, Any] | None:
        """Returns the vars that a model sees, or None if the file that sets them is not at hand."""
        if (package := self.nodes[urn].package_name) not in self._variables:
            self._variables[package] = self.checkout.variables(package) if self.checkout else None
        return self._variables[package]

    def code(self, urn: str) -> ModelCode:
        if urn not in self._codes:
            node = self.nodes[urn]
            self._codes[urn] = ModelCode(
                self.manifest, node.raw_code, node.depends_on.macros, self.variables(urn)
            )
        return self._codes[urn]

    def rendered(
        self,
        urn: str,
        run: RunInputs | None = None,
        branches: Branches | None = None,
        columns: "ModelColumns | None" = None,
    ) -> str:
        """Renders a model's template. Raises UnreadableSqlError.

        `branches` answers for the unknown values that the run gives, and `columns` replaces this side's.
        """
        node = self.nodes[urn]
        if not node.raw_code:
            raise UnreadableSqlError("is not in the manifest")

        def ref(package: str, name: str, version: str) -> DbtRelation:
            found = self.manifest.find_ref(str(package), str(name), version)
            return self._input(node, found, f"{name}, which the manifest does not list among its inputs")

        def source(source: str, table: str) -> DbtRelation:
            found = self.manifest.find_source(str(source), str(table))
            return self._input(node, found, f"{source}.{table}, which the manifest does not list as a source")

        if branches:
            self._tracing.branches = branches
        renderer = self._renderers[branches is not None]
        context = RunContext(renderer, self.manifest, node, columns or self.columns, run or RunInputs())
        return context.render(self.relation(urn), ref, source)

    def compiled(self, urn: str, other: "ProjectState") -> str:
        """Returns the SQL that dbt compiled, if any. With `--defer` that names the tables of `other`."""
        tables = (
            (project.nodes[table], self.relation(table))
            for project in (other, self)
            for table in sorted(self.parents(urn) | {urn})
            if table in project.nodes
        )
        return compiled_sql(self.nodes[urn], tables) if self.nodes[urn].compiled_code else ""

    def relation(self, urn: str) -> DbtRelation:
        is_cte = urn in self.nodes and self.nodes[urn].is_ephemeral
        return DbtRelation(tuple(urns.qualified_name(urn).split(".")[-3:]), self.dialect, is_cte=is_cte)

    @cached_property
    def _tracing(self) -> TracingSandbox:
        return TracingSandbox(marks_lines=False)

    @cached_property
    def _renderers(self) -> list[Renderer]:
        """Returns the plain renderer, and the one that carries unknown values."""
        macros, name = self.manifest.macros.values(), self.manifest.metadata.project_name
        orders = self.checkout.search_orders if self.checkout else None
        return [Renderer(macros, name, self.adapter, box, orders) for box in (Sandbox(), self._tracing)]

    def _input(self, node: DbtNode, candidates: list[DbtNode], missing: str) -> DbtRelation:
        for table in candidates:
            if table.unique_id in node.depends_on.nodes:
                return self.relation(self._urns[table.unique_id])
        raise UnreadableSqlError(f"refers to {missing}")


class ModelColumns:
    """Works out each model's columns from its SQL, since a manifest lists only the documented ones.

    Models are derived after those that they read. Any other table has the columns that the catalog lists.
    """

    def __init__(self, project: ProjectState, catalog: Catalog) -> None:
        self._project, self._catalog = project, catalog
        self._tables: dict[str, list[str]] = {}
        self.lost: dict[str, set[str]] = {}  # The columns that the edit takes from each table, in lower case.

    def of(self, urn: str) -> list[str]:
        return [name for name in self._listed(urn) if name != _UNKNOWN]

    def is_partial(self, urn: str) -> bool:
        return _UNKNOWN in self._listed(urn)

    def assume(self, urn: str, names: Sequence[str]) -> None:
        self._tables[urn] = list(names) or [_UNKNOWN]

    def derive(self, urn: str, sql: str) -> None:
        """Works out a model's columns from its SQL. Raises UnreadableSqlError."""
        outputs = lineage(sql, self._project.dialect, self.schemas(urn)).outputs
        self._tables[urn] = [_UNKNOWN if name.casefold() in ("*", _UNKNOWN) else name for name in outputs]

    def complete(self, urn: str, names: Sequence[str]) -> None:
        """Takes `names` for what the SQL leaves unnamed."""
        named = {name.casefold() for name in self.of(urn)}
        self._tables[urn] = [*self.of(urn), *(name for name in names if name.casefold() not in named)]

    def include(self, urn: str, names: Sequence[str]) -> None:
        """Takes `names` for some of what the SQL leaves unnamed."""
        named = {name.casefold() for name in self.of(urn)}
        self._tables[urn] = [*self._listed(urn), *(name for name in names if name.casefold() not in named)]

    def schemas(self, urn: str) -> Schemas:
        """Returns the tables that a model reads, with their columns."""
        tables = self._project.parents(urn)
        return {urns.qualified_name(table): self._listed(table) if self.of(table) else [] for table in tables}

    def named(self, parts: Sequence[str]) -> DbtRelation | None:
        urn = self._urn(DbtRelation(tuple(parts), self._project.dialect))
        return self._project.relation(urn) if urn else None

    def columns(self, relation: object) -> list[DbtColumn] | None:
        if not (urn := self._urn(relation)) or self.is_partial(urn):
            return None
        types = {column.name.casefold(): column.type for column in self._catalog.columns(urn)}
        names, dialect = self.of(urn), self._project.dialect
        # The catalog lists a struct's fields beside it.
        whole = (name for name in names if "." not in name or name.partition(".")[0] not in names)
        return [DbtColumn(name, types.get(name.casefold()) or "text", dialect) for name in whole]

    def may_have(self, relation: object, column: str) -> bool:
        return column.casefold() not in self.lost.get(self._urn(relation), ())

    def _listed(self, urn: str) -> list[str]:
        if urn not in self._tables:
            self.assume(urn, [column.name for column in self._catalog.columns(urn)])
        return self._tables[urn]

    def _urn(self, relation: object) -> str:
        return self._urns_by_name.get(str(relation).strip().casefold(), "")

    @cached_property
    def _urns_by_name(self) -> dict[str, str]:
        project = self._project
        in_target = {
            str(DbtRelation(node.parts, project.dialect)): urn for urn, node in project.nodes.items()
        }
        in_catalog = {str(project.relation(urn)): urn for urn in project.nodes}
        return {name.casefold(): urn for name, urn in (in_target | in_catalog).items()}


def stars(sql: str) -> set[str]:
    return {"".join(star.split()).casefold() for star in _STAR.findall(sql)}
