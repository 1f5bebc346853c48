"""One state of a dbt project, with each model's SQL naming tables as the catalog does."""

import re
from collections.abc import Mapping
from functools import cached_property

from analysis.catalog import urns
from analysis.sql.dialects import dialect_for
from analysis.sql.results import UnreadableSqlError
from connectors.dbt.manifest import Manifest, Node
from connectors.dbt.templates import Relation, Renderer, Scope


class Project:
    def __init__(self, manifest: Manifest, placed: Mapping[str, str]) -> None:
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
        """The template, then every macro that it uses."""
        node = self.nodes[urn]
        macros = sorted(self.manifest.macros_used(node))
        return [node.raw_code, *(self.manifest.macros[key].macro_sql for key in macros)]

    def rendered(self, urn: str, incremental: bool = True) -> str:
        """Raises UnreadableSqlError."""
        node = self.nodes[urn]
        scope = Scope(
            this=self._relation(urn),
            ref=lambda package, name, version: self._ref(node, package, name, version),
            source=lambda source, table: self._source(node, source, table),
            package=node.package_name,
            config=node.config,
            incremental=incremental and node.config.get("materialized") == "incremental",
        )
        return self._renderer.render(node.raw_code, scope)

    def compiled(self, urn: str, other: "Project") -> str:
        """Empty if dbt compiled none. With `--defer` it names the tables of the `other` manifest."""
        node = self.nodes[urn]
        text = without_injected_ctes(node)
        names: dict[str, str] = {}
        for project in (other, self):
            for table in sorted(self.parents(urn) | {urn}):
                if read := project.nodes.get(table):
                    names.update(dict.fromkeys(spellings(read), str(self._relation(table))))
        return respelt(text, names)

    @cached_property
    def _renderer(self) -> Renderer:
        return Renderer(self.manifest.macros.values(), self.manifest.metadata.project_name, self.adapter)

    def _relation(self, urn: str) -> Relation:
        return Relation(tuple(urns.qualified_name(urn).split(".")[-3:]), self.dialect)

    def _ref(self, node: Node, package: str, name: str, version: str) -> Relation:
        for read in self._read_by(node):
            if (
                read.resource_type != "source"
                and (read.name, read.version) == (name, version or read.latest_version)
                and package in ("", read.package_name)
            ):
                return self._relation(self._urns[read.unique_id])
        raise UnreadableSqlError(f"refers to {name}, which the manifest does not list among its inputs")

    def _source(self, node: Node, source: str, table: str) -> Relation:
        for read in self._read_by(node):
            if (read.source_name, read.name) == (source, table):
                return self._relation(self._urns[read.unique_id])
        raise UnreadableSqlError(f"refers to {source}.{table}, which the manifest does not list as a source")

    def _read_by(self, node: Node) -> list[Node]:
        return [self.manifest.nodes[key] for key in node.depends_on.nodes if key in self.manifest.nodes]


def respelt(text: str, names: Mapping[str, str]) -> str:
    if not names:
        return text
    choices = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(rf"(?<![\w.])(?:{choices})(?!\w)", lambda found: names[found[0]], text)


def spellings(node: Node) -> list[str]:
    if node.is_ephemeral:
        return [f"__dbt__cte__{name}" for name in (node.name, node.parts[-1])]
    return [str(name) for name in (node.relation_name, node.defer_relation.get("relation_name")) if name]


def without_injected_ctes(node: Node) -> str:
    """dbt pastes an ephemeral model into each reader. Taken out again, it changes once and not in each."""
    text = node.compiled_code
    if node.extra_ctes and (pasted := ", ".join(cte.sql for cte in node.extra_ctes)) in text:
        head, _, tail = text.partition(pasted)
        if tail.startswith(","):
            return f"{head} {tail[1:]}"
        return head.rstrip().removesuffix("with") + tail
    return text
