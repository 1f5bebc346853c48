"""Turns a path into the models that `scan-sql` proves, each with every SQL text that it can run as."""

import os
import re
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from analysis.errors import HeadwaterError
from analysis.leakage import TableFacts
from analysis.leakage.projects import REF, ProjectModel, ScannedProject
from analysis.leakage.table_facts import materialisation_facts
from analysis.sql.dialects import dialect_for
from analysis.wording import listed
from connectors.dbt.compiled import hole_values, lines_in
from connectors.dbt.folder import ProjectFolder
from connectors.dbt.guarantees import tested_facts
from connectors.dbt.manifest import DbtNode
from connectors.dbt.packages import PROJECT_FILE, Package, read_package, walk, with_suffix
from connectors.dbt.stand_ins import stand_ins
from connectors.dbt.templates import DbtRelation, TemplateScope
from connectors.dbt.variants import JINJA, Templates

_CREATES = re.compile(
    r"""^\s*create\s[\w\s]{0,40}?(?:table|view)\s+(?:if not exists\s+)?([\w."`-]+)""", re.I | re.M
)
_BRANCHES = re.compile(
    r"is_incremental|full_refresh|target\.name|\bif\b[^%}\n]{0,200}\b(?:target(?!\.type)|env_var)\b", re.I
)
_ONE_BRANCH = "is compiled for one of its branches only, and for the others it"


def read_projects(given: Path, dialect: str | None = None) -> list[ScannedProject]:
    """Reads the dbt project around a path, or else the plain SQL files and the projects under it.

    A project is read whole, and the models at or under the path are the ones shown. Paths are absolute.
    """
    path = Path(os.path.abspath(given))  # noqa: PTH100  (A link keeps its place in the project.)
    try:
        if not path.exists():
            raise HeadwaterError(f"{given} does not exist. Give a SQL file, a folder or a dbt project.")
        path = path.parent if path.name == PROJECT_FILE else path
        root = next((folder for folder in (path, *path.parents) if (folder / PROJECT_FILE).is_file()), None)
    except OSError as error:
        raise HeadwaterError(f"{given} cannot be read ({error.strerror}). Check the path.") from None
    if root:
        return [_read_project(root, path, dialect)]
    files = list(walk(path))
    loose = with_suffix(files, ".sql") if path.is_dir() else [path]
    plain = _ModelRenderer(Package(path, models=loose, macros=loose), dialect).project(set(loose))
    roots = [file.parent for file in files if file.name == PROJECT_FILE]
    return [plain, *(_read_project(root, root, dialect) for root in roots)]


def _read_project(root: Path, path: Path, dialect: str | None) -> ScannedProject:
    package = read_package(root)
    shown = [model for model in with_suffix(package.models, ".sql") if model.is_relative_to(path)]
    if not shown and path != root:
        # Such as an analysis: it is no model, but it was asked for.
        shown = with_suffix(walk(path), ".sql") if path.is_dir() else [path]
        package.models += [file for file in shown if file not in package.models]
    return _ModelRenderer(package, dialect).project(set(shown))


class _ModelRenderer:
    """Renders the models of one project, or of one plain folder."""

    def __init__(self, package: Package, dialect: str | None) -> None:
        self._folder = ProjectFolder(package)
        self._manifest = self._folder.manifest
        nodes, adapter = self._manifest.nodes.values(), self._manifest.metadata.adapter_type
        self._dialect = dialect or dialect_for(adapter)
        macros = [*self._manifest.macros.values(), *stand_ins()]
        self._templates = Templates(self._dialect, macros, package.name, adapter)
        self._without_macros = Templates(self._dialect, (), package.name, adapter)
        self._sources = {f"{n.source_name}.{n.name}": n.parts[-1] for n in nodes if n.source_name}
        self._tables = {_table_name(node) for node in nodes if not node.source_name}
        self._absent: set[str] = set()

    def project(self, shown: set[Path]) -> ScannedProject:
        nodes = [node for node in self._manifest.nodes.values() if node.is_built_by_sql]
        models = tuple(replace(self._model(n), shown=Path(n.original_file_path) in shown) for n in nodes)
        remarks = list(self._folder.remarks)
        if self._absent:
            remarks.append(f"Not followed further, as no SQL is at hand: {listed(sorted(self._absent), 5)}.")
        doubts = tuple(self._folder.doubts) if shown else ()
        others = (node for node in self._manifest.nodes.values() if not node.is_built_by_sql)
        facts = tuple(each for node in others for each in self._tested(node))
        return ScannedProject(models, self._sources, tuple(remarks), doubts, facts)

    def _tested(self, node: DbtNode) -> list[TableFacts]:
        table = f"{node.source_name or REF}.{_table_name(node)}".lower()
        return [tested_facts(table, entry) for entry in self._folder.entries(node)]

    def _model(self, node: DbtNode) -> ProjectModel:
        template = node.raw_code
        created = [found.split(".")[-1].strip('"`') for found in _CREATES.findall(template)]
        aliases = [node.name, node.alias, self._folder.built_alias(node), *created]
        variants: dict[str, tuple[int, ...]] = {}
        problem = self._folder.unreadable.get(node.unique_id, "")
        config = self._folder.config(node)
        if JINJA.search(template):
            scope = TemplateScope(self._relation(node), self._ref, self._source, node.package_name)
            rendered = self._templates.render(template, scope, self._folder.variables(node))
            aliases.append(rendered.alias)
            config |= rendered.config
            variants, problem = rendered.finished()
            if compiled := self._folder.compiled(node, self._relation):
                if problem:
                    others, problem = self._other_branches(node, compiled, scope, problem)
                    variants |= others
                variants.setdefault(compiled, lines_in(template, compiled))
        elif not problem:
            variants = {template: ()}
        name, names = _table_name(node), tuple(filter(None, aliases))
        config |= {"materialized": "snapshot"} if node.resource_type == "snapshot" else {}
        stored = materialisation_facts(f"{REF}.{name}".lower(), config)
        facts = tuple(each for each in (stored, *self._tested(node)) if each != TableFacts(each.table))
        return ProjectModel(
            name, node.original_file_path, names, variants, problem, self._dialect, facts=facts
        )

    def _other_branches(
        self, node: DbtNode, compiled: str, scope: TemplateScope, problem: str
    ) -> tuple[dict[str, tuple[int, ...]], str]:
        """Renders the branches that dbt did not compile, with each macro's text from the one that it did."""
        macros = (self._manifest.macros[key] for key in self._manifest.macros_used(node))
        project = self._manifest.metadata.project_name
        if any(_BRANCHES.search(macro.macro_sql) for macro in macros if macro.package_name == project):
            return {}, f"{_ONE_BRANCH} {problem}"
        if not _BRANCHES.search(node.raw_code):
            return {}, ""
        rendered = self._without_macros.render(node.raw_code, scope, self._folder.variables(node))
        variants, left = rendered.finished(hole_values(rendered, compiled, self._sources))
        return variants, left and f"{_ONE_BRANCH} {problem}"

    def _relation(self, node: DbtNode) -> DbtRelation:
        """Names a table with a qualifier, so that a CTE of the same name does not hide it."""
        return DbtRelation((node.source_name or REF, _table_name(node)), self._dialect, quoted=None)

    def _ref(self, package: str, name: str, version: str) -> DbtRelation:
        if found := self._manifest.find_ref(package, str(name), version):
            return self._relation(found[0])
        # Where no readable YAML lists a model's versions, they go by the names of their files.
        table = f"{name}_v{version}" if f"{name}_v{version}" in self._tables else str(name)
        relation = self._templates.relation(REF, table)
        if table not in self._tables:
            self._absent.add(table)
        return relation

    def _source(self, source: str, table: str) -> DbtRelation:
        relation = self._templates.relation(source, table)
        self._sources.setdefault(f"{source}.{table}", str(table))
        return relation


def _table_name(node: DbtNode) -> str:
    """Returns the name of a model's file, which tells its versions apart, or any other node's name."""
    return PureWindowsPath(node.original_file_path).stem if node.resource_type == "model" else node.name
