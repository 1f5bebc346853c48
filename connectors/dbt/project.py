"""One state of a dbt project: each model's SQL, naming tables as the catalog does, and its columns."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property

from analysis.catalog import urns
from analysis.sql.dialects import dialect_for
from analysis.sql.lineage import lineage
from analysis.sql.results import UnreadableSqlError
from connectors.dbt.compiled import compiled_sql
from connectors.dbt.manifest import DbtManifest, DbtNode
from connectors.dbt.templates import DbtRelation, Renderer, TemplateScope

# Stands in a schema for the columns that nothing names, so that a star carries the doubt downstream.
_UNKNOWN = "headwater_unknown_columns"
_STAR = re.compile(
    r"(?:select|distinct|,)\s*((?:\w+\.)?\*(?:\s*(?:exclude|except|rename)\b\s*(?:\([^)]*\)|\w+))?)", re.I
)


class ProjectState:
    """A manifest whose tables go by their URNs in the catalog."""

    def __init__(self, manifest: DbtManifest, placed: Mapping[str, str]) -> None:
        self.manifest = manifest
        self.adapter = manifest.metadata.adapter_type
        self.dialect = dialect_for(self.adapter)
        self._urns = placed
        # A source can name a table that the project builds, and then the model speaks for it.
        ordered = sorted(manifest.nodes.items(), key=lambda item: item[1].resource_type != "source")
        self.nodes = {placed[key]: node for key, node in ordered}

    def parents(self, urn: str) -> set[str]:
        keys = self.nodes[urn].depends_on.nodes if urn in self.nodes else ()
        return {self._urns[key] for key in keys if key in self._urns} - {urn}

    def code(self, urn: str) -> list[str]:
        """Returns the template, then every macro that it uses."""
        node = self.nodes[urn]
        macros = sorted(self.manifest.macros_used(node))
        return [node.raw_code, *(self.manifest.macros[key].macro_sql for key in macros)]

    def rendered(self, urn: str, incremental: bool = True) -> str:
        """Renders a model's template, for a later run or for the first. Raises UnreadableSqlError."""
        node = self.nodes[urn]

        def ref(package: str, name: str, version: str) -> DbtRelation:
            found = self.manifest.find_ref(package, name, version)
            return self._input(node, found, f"{name}, which the manifest does not list among its inputs")

        def source(source: str, table: str) -> DbtRelation:
            found = self.manifest.find_source(source, table)
            return self._input(node, found, f"{source}.{table}, which the manifest does not list as a source")

        is_later_run = incremental and node.config.get("materialized") == "incremental"
        scope = TemplateScope(self._relation(urn), ref, source, node.package_name, node.config, is_later_run)
        return self._renderer.render(node.raw_code, scope)

    def compiled(self, urn: str, other: "ProjectState") -> str:
        """Returns the SQL that dbt compiled, if any. With `--defer` that names the tables of `other`."""
        tables = (
            (project.nodes[table], self._relation(table))
            for project in (other, self)
            for table in sorted(self.parents(urn) | {urn})
            if table in project.nodes
        )
        return compiled_sql(self.nodes[urn], tables)

    @cached_property
    def _renderer(self) -> Renderer:
        return Renderer(self.manifest.macros.values(), self.manifest.metadata.project_name, self.adapter)

    def _relation(self, urn: str) -> DbtRelation:
        return DbtRelation(tuple(urns.qualified_name(urn).split(".")[-3:]), self.dialect)

    def _input(self, node: DbtNode, candidates: list[DbtNode], missing: str) -> DbtRelation:
        for table in candidates:
            if table.unique_id in node.depends_on.nodes:
                return self._relation(self._urns[table.unique_id])
        raise UnreadableSqlError(f"refers to {missing}")


class ModelColumns:
    """Works out each model's columns from its SQL, since a manifest lists only the documented ones.

    Models are derived after those that they read.
    """

    def __init__(self, project: ProjectState) -> None:
        self._project = project
        self._tables: dict[str, list[str]] = {}

    def of(self, urn: str) -> list[str]:
        return [name for name in self._tables.get(urn, ()) if name != _UNKNOWN]

    def is_partial(self, urn: str) -> bool:
        return _UNKNOWN in self._tables.get(urn, [_UNKNOWN])

    def assume(self, urn: str, names: Sequence[str]) -> None:
        self._tables[urn] = list(names) or [_UNKNOWN]

    def derive(self, urn: str, sql: str) -> None:
        """Works out a model's columns from its SQL. Raises UnreadableSqlError."""
        schemas = {
            urns.qualified_name(table): self._tables[table] if self.of(table) else []
            for table in self._project.parents(urn)
        }
        outputs = lineage(sql, self._project.dialect, schemas).outputs
        self._tables[urn] = [_UNKNOWN if name.casefold() in ("*", _UNKNOWN) else name for name in outputs]

    def complete(self, urn: str, names: Sequence[str]) -> None:
        """Takes `names` for what the SQL leaves unnamed."""
        named = {name.casefold() for name in self.of(urn)}
        self._tables[urn] = [*self.of(urn), *(name for name in names if name.casefold() not in named)]


def stars(sql: str) -> set[str]:
    return {"".join(star.split()).casefold() for star in _STAR.findall(sql)}
