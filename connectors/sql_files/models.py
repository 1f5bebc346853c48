"""Turns the files of one project, or of one plain folder, into the SQL that each can run as."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from analysis.errors import HeadwaterError
from analysis.leakage.projects import REF, Model, Project
from analysis.sql.dialects import dialect_for
from analysis.sql.results import UnreadableSqlError
from analysis.wording import listed
from connectors.dbt.manifest import Macro, Manifest, read_manifest
from connectors.dbt.stand_ins import stand_ins
from connectors.dbt.templates import Relation, Scope
from connectors.dbt.variants import JINJA, Templates
from connectors.sql_files.compiled import Compiled, hole_values, lines_in
from connectors.sql_files.layout import Package, Properties
from connectors.sql_files.macros import holds_only_macros, macros_in, texts_used
from connectors.sql_files.text import mapping, read_text

_SNAPSHOT = re.compile(r"\{%-?\s*snapshot\s+(\w+).*?(?:endsnapshot\s*-?%\}|\Z)", re.DOTALL)
_CREATES = re.compile(
    r"""^\s*create\s[\w\s]{0,40}?(?:table|view)\s+(?:if not exists\s+)?([\w."`-]+)""", re.I | re.M
)
_BRANCHES = re.compile(
    r"is_incremental|full_refresh|target\.name|\bif\b[^%}\n]{0,200}\b(?:target(?!\.type)|env_var)\b", re.I
)
_ONE_BRANCH = "is compiled for one of its branches only, and for the others it"


class Reader:
    def __init__(self, project: Package, dialect: str | None) -> None:
        self._project, self._remarks = project, list[str]()
        self._packages = [project, *(project.installed() if project.name else ())]
        manifest = self._manifest()
        adapter = (manifest and manifest.metadata.adapter_type) or (project.name and project.adapter())
        self._dialect = dialect or dialect_for(adapter)
        self._properties = Properties()
        self._macros = self._read_macros(manifest)
        self._compiled = Compiled(project, manifest, self._macros, self._dialect)
        macros = [*self._macros, *stand_ins()]
        self._templates = Templates(self._dialect, macros, project.name, adapter)
        self._without_macros = Templates(self._dialect, (), project.name, adapter)
        self._stems: set[str] = set()
        self._absent: set[str] = set()

    def read(self, shown: set[Path]) -> Project:
        for path in (path for package in self._packages for path in package.properties):
            try:
                self._properties.read(path)
            except UnreadableSqlError as error:
                self._remarks.append(f"{path.name} {error}, so its aliases and versions are not known.")
        files = [(p, path, *found) for p in self._packages for path in p.models for found in _templates(path)]
        for name, (path, relation) in self._properties.snapshots.items():
            files.append((self._project, path, name, f"select * from {{{{ {relation} }}}}"))
        self._stems = {name for _, _, name, _ in files}
        models = [
            replace(self._model(package, path, name, template), shown=path in shown)
            for package, path, name, template in files
        ]
        if self._absent:
            absent = listed(sorted(self._absent), 5)
            self._remarks.append(f"Not followed further, as no SQL is at hand: {absent}.")
        sources = self._compiled.sources | {
            f"{source}.{table}": name for (source, table), name in self._properties.sources.items()
        }
        return Project(tuple(models), sources, tuple(self._remarks))

    def _manifest(self) -> Manifest | None:
        path = self._project.target / "manifest.json"
        try:
            return read_manifest(path) if self._project.name and path.is_file() else None
        except HeadwaterError as error:
            self._remarks.append(f"The manifest is not used. {error}")
            return None

    def _read_macros(self, manifest: Manifest | None) -> list[Macro]:
        at_hand = {package.name for package in self._packages}
        macros = [m for m in (manifest.macros.values() if manifest else ()) if m.package_name not in at_hand]
        for package in self._packages:
            for path in package.macros:
                try:
                    macros += macros_in(read_text(path), package.name)
                except UnreadableSqlError as error:
                    if path not in package.models:
                        self._remarks.append(f"{path.name} {error}, so its macros are not known.")
        return macros

    def _model(self, package: Package, path: Path, name: str, template: str | UnreadableSqlError) -> Model:
        node, properties = self._compiled.nodes.get(path), self._properties
        aliases = [properties.aliases.get(name, ""), node.alias if node else ""]
        aliases += [base for (base, _), stem in properties.versions.items() if stem == name]
        model = Model(name, str(path), tuple(filter(None, aliases)), dialect=self._dialect)
        if not isinstance(template, str):
            return replace(model, problem=str(template))
        created = [found.split(".")[-1].strip('"`') for found in _CREATES.findall(template)]
        if not JINJA.search(template):
            return replace(model, aliases=(*model.aliases, *created), variants={template: ()})
        scope = Scope(self._templates.relation(REF, name), self._ref, self._source, package.name)
        rendered = self._templates.render(template, scope, self._variables(package))
        variants, problem = rendered.finished()
        if compiled := self._compiled.sql(path, template):
            if problem:
                others, problem = self._other_branches(template, compiled, scope, package, problem)
                variants |= others
            variants.setdefault(compiled, lines_in(template, compiled))
        aliases = [*model.aliases, *created, rendered.alias]
        return replace(model, aliases=tuple(filter(None, aliases)), variants=variants, problem=problem)

    def _other_branches(
        self, template: str, compiled: str, scope: Scope, package: Package, problem: str
    ) -> tuple[dict[str, tuple[int, ...]], str]:
        """Where a macro cannot be rendered, its text is taken from the one branch that dbt compiled."""
        own = [macro for macro in self._macros if macro.package_name == self._project.name]
        if any(map(_BRANCHES.search, texts_used(template, own))):
            return {}, f"{_ONE_BRANCH} {problem}"
        if not _BRANCHES.search(template):
            return {}, ""
        rendered = self._without_macros.render(template, scope, self._variables(package))
        tables = [f"{source}.{table}" for source, table in self._properties.sources]
        variants, left = rendered.finished(hole_values(rendered, compiled, tables))
        return variants, left and f"{_ONE_BRANCH} {problem}"

    def _variables(self, package: Package) -> dict[str, Any] | None:
        if not self._project.name:
            return None
        variables: dict[str, Any] = {}
        for owner in (package, self._project):
            declared = mapping(owner.settings.get("vars"))
            variables |= declared | mapping(declared.get(package.name))
        return variables

    def _ref(self, _package: str, name: str, version: str) -> Relation:
        stems = (self._properties.versions.get((str(name), version)), f"{name}_v{version}", str(name))
        stem = next((stem for stem in stems if stem in self._stems), None)
        if not stem and str(name) not in self._project.seeds:
            self._absent.add(str(name))
        # Qualified, so that a CTE of the same name does not hide it.
        return self._templates.relation(REF, stem or name)

    def _source(self, source: str, table: str) -> Relation:
        relation = self._templates.relation(source, table)
        self._properties.sources.setdefault((source, table), table)
        return relation


def _templates(path: Path) -> Iterator[tuple[str, str | UnreadableSqlError]]:
    """The file's models by name. A file of snapshots can hold several, each left on its own lines."""
    try:
        if path.suffix.lower() == ".py":
            raise UnreadableSqlError("is in Python")
        text = read_text(path)
    except UnreadableSqlError as error:
        yield path.stem, error
        return
    snapshots = list(_SNAPSHOT.finditer(text))
    outside = _SNAPSHOT.sub("", text)
    if len(snapshots) == 1:
        yield snapshots[0][1], text
    elif snapshots and "{%" not in outside:
        yield from ((block[1], "\n" * text.count("\n", 0, block.start()) + block[0]) for block in snapshots)
    elif not holds_only_macros(text):
        yield path.stem, text
