"""Builds a manifest from a project's files, as `dbt parse` does, and finds what dbt last compiled for it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from analysis.errors import HeadwaterError
from analysis.sql.results import UnreadableSqlError
from connectors.dbt.compiled import compiled_sql
from connectors.dbt.guarantees import inherited_config
from connectors.dbt.manifest import DbtManifest, DbtNode, Macro, Metadata, read_manifest
from connectors.dbt.packages import PROJECT_FILE, Package, mapping, read_yaml
from connectors.dbt.templates import DbtRelation
from connectors.files.text import read_sql

_COMMENT = re.compile(r"\{#.*?(?:#\}|\Z)", re.DOTALL)
_BLOCK = re.compile(r"\{%-?\s*(macro|test|materialization)\s+(\w+).*?(?:\{%-?\s*end\1\s*-?%\}|\Z)", re.DOTALL)
_SNAPSHOT = re.compile(r"\{%-?\s*snapshot\s+(\w+).*?(?:endsnapshot\s*-?%\}|\Z)", re.DOTALL)


class ProjectFolder:
    """A project as its files are now. A file that cannot be read stops no other."""

    def __init__(self, project: Package) -> None:
        self._project = project
        self._packages = [project, *project.installed()]
        self.remarks: list[str] = []
        self.doubts: list[str] = []  # What could not be read, and may hide a table's name from any model.
        self.unreadable: dict[str, str] = {}  # Why a model has no SQL, by its unique id.
        self._built = self._read_built_manifest()
        self._built_models = {
            project.root / node.original_file_path.replace("\\", "/"): node
            for node in self._built.nodes.values()
            if node.resource_type == "model" and node.package_name in ("", project.name)
        }
        # A source's name in the warehouse is in the built manifest even if its package is not installed.
        self._nodes = {key: node for key, node in self._built.nodes.items() if node.source_name}
        self._described: dict[str, dict[str, str]] = defaultdict(dict)  # A node's fields, by its file's stem.
        self._entries: dict[str, list[dict[str, Any]]] = defaultdict(
            list
        )  # In YAML, by stem or source.table.
        installed = {package.name for package in self._packages}
        self._macros = {k: m for k, m in self._built.macros.items() if m.package_name not in installed}
        for package in self._packages:
            for path in package.macros:
                self._read_macros(package, path)
            for path in package.properties:
                try:
                    self._read_properties(package, path)
                except UnreadableSqlError as error:
                    self.doubts.append(
                        f"{path} {error}, so its sources, aliases and versions are not known "
                        "and a leak could be missed. Correct it, as dbt needs it too."
                    )
        for package in self._packages:
            for path in package.models:
                self._read_model(package, path)
            for path in package.seeds:
                self._add(package, path, "seed", name=path.stem)
        adapter = self._built.metadata.adapter_type or (project.name and project.adapter())
        metadata = Metadata(adapter_type=adapter, project_name=project.name)
        self.manifest = DbtManifest(metadata=metadata, nodes=self._nodes, macros=self._macros)

    def variables(self, node: DbtNode) -> dict[str, Any] | None:
        """Returns the `vars` that a model sees, or None in a plain folder, where they are not known."""
        if not self._project.name:
            return None
        home = next(package for package in self._packages if package.name == node.package_name)
        return self._project.variables_for(home)

    def config(self, node: DbtNode) -> dict[str, Any]:
        """Returns a node's settings, but for those that its own file gives."""
        home = next(package for package in self._packages if package.name == node.package_name)
        config = inherited_config(
            self._project, home, Path(node.original_file_path), f"{node.resource_type}s"
        )
        for entry in self.entries(node):
            config |= mapping(entry.get("config"))
        return config

    def entries(self, node: DbtNode) -> list[dict[str, Any]]:
        """Returns what the YAML files say of a node."""
        if node.source_name:
            return self._entries[f"{node.source_name}.{node.name}"]
        return self._entries[
            Path(node.original_file_path).stem if node.resource_type == "model" else node.name
        ]

    def built_alias(self, node: DbtNode) -> str:
        """Returns the name that dbt last gave a model's table, which a macro may have chosen."""
        built = self._built_models.get(Path(node.original_file_path))
        return built.alias if built else ""

    def compiled(self, node: DbtNode, relation_of: Callable[[DbtNode], DbtRelation]) -> str:
        """Returns the SQL that dbt compiled for a model, unless the model or a macro has changed since."""
        project, path = self._project, Path(node.original_file_path)
        if (built := self._built_models.get(path)) and built.raw_code:
            if not self._is_current(built, node):
                return ""
            if built.compiled_code:
                tables = ((table, relation_of(table)) for table in (built, *self._built.inputs(built)))
                return compiled_sql(built, tables).replace("\r\n", "\n")
        with suppress(OSError, ValueError, UnreadableSqlError):
            file = project.target / "compiled" / project.name / path.relative_to(project.root)
            inputs = (path, project.root / PROJECT_FILE, *project.macros)
            if file.stat().st_mtime >= max(source.stat().st_mtime for source in inputs):
                return read_sql(file)
        return ""

    def _is_current(self, built: DbtNode, node: DbtNode) -> bool:
        texts = [(built.raw_code.lstrip("\ufeff"), node.raw_code)]
        for key in self._built.macros_used(built):
            if (macro := self._built.macros[key]).package_name == self._project.name:
                texts.append((macro.macro_sql, self._macros[key].macro_sql if key in self._macros else ""))
        return all(then.split() == now.split() for then, now in texts)

    def _read_built_manifest(self) -> DbtManifest:
        path, built = self._project.target / "manifest.json", None
        try:
            built = read_manifest(path) if self._project.name and path.is_file() else None
        except HeadwaterError as error:
            self.remarks.append(f"The manifest is not used. {error}")
        return built or DbtManifest(metadata=Metadata(), nodes={})

    def _read_macros(self, package: Package, path: Path) -> None:
        try:
            text = read_sql(path)
        except UnreadableSqlError as error:
            if path not in package.models:
                self.doubts.append(f"{path} {error}, so its macros are not known and a leak could be missed.")
            return
        comments = [comment.span() for comment in _COMMENT.finditer(text)]
        for block in _BLOCK.finditer(text):
            if block[1] == "macro" and not any(start < block.start() < end for start, end in comments):
                macro = Macro(name=block[2], package_name=package.name, macro_sql=block[0])
                self._macros[f"macro.{package.name}.{macro.name}"] = macro

    def _read_properties(self, package: Package, path: Path) -> None:
        document = read_yaml(path)
        for source, source_name in _entries(document, "sources"):
            for table, name in _entries(source, "tables"):
                identifier = str(table.get("identifier") or name)
                self._add(package, path, "source", name=name, source_name=source_name, identifier=identifier)
                self._entries[f"{source_name}.{name}"].append(table)
        for seed in document["seeds"] if isinstance(document.get("seeds"), list) else ():
            self._entries[str(mapping(seed).get("name"))].append(mapping(seed))
        for snapshot, name in _entries(document, "snapshots"):
            self._entries[name].append(snapshot)
            if relation := snapshot.get("relation"):
                template = f"select * from {{{{ {relation} }}}}"
                self._add(package, path, "snapshot", name=name, raw_code=template)
        for model, name in _entries(document, "models"):
            self._described[name] |= _alias(model)
            self._entries[name].append(model)
            versions = {number: entry for entry, number in _entries(model, "versions", "v")}
            latest = str(model.get("latest_version") or max(versions, key=lambda v: (len(v), v), default=""))
            for number, entry in versions.items():
                fields = {"name": name, "version": number, "latest_version": latest}
                stem = str(entry.get("defined_in") or f"{name}_v{number}")
                self._described[stem] |= fields | _alias(entry)
                # A version that lists its own columns or tests may have dropped the model's.
                is_own = any(key in entry for key in ("columns", "tests", "data_tests", "constraints"))
                self._entries[stem] += [{"config": model.get("config")} if is_own else model, entry]

    def _read_model(self, package: Package, path: Path) -> None:
        fields = {"name": path.stem, **self._described[path.stem]}
        try:
            if path.suffix.lower() == ".py":
                raise UnreadableSqlError("is in Python")
            text = read_sql(path)
        except UnreadableSqlError as error:
            self.unreadable[self._add(package, path, "model", **fields)] = str(error)
            return
        snapshots = _snapshots(text)
        for name, template in snapshots.items():
            alias = self._described[name].get("alias", "")
            self._add(package, path, "snapshot", name=name, alias=alias, raw_code=template)
        if not snapshots and not _holds_only_macros(text):
            self._add(package, path, "model", **fields, raw_code=text)

    def _add(self, package: Package, path: Path, kind: str, **fields: Any) -> str:
        """Adds a node and returns its id, which holds its path, as two files may have one name."""
        key = f"{kind}.{path}.{fields.get('source_name', '')}.{fields['name']}"
        fields |= {"package_name": package.name, "original_file_path": str(path)}
        self._nodes[key] = DbtNode(unique_id=key, resource_type=kind, **fields)
        return key


def _entries(parent: dict[str, Any], section: str, key: str = "name") -> Iterator[tuple[dict[str, Any], str]]:
    """Yields each entry of a YAML list, with its value for the key. Raises UnreadableSqlError."""
    entries = parent.get(section) or []
    if not isinstance(entries, list) or not all(key in mapping(entry) for entry in entries):
        raise UnreadableSqlError(f"has `{section}` that are not a list of `- {key}:` entries")
    return ((entry, str(entry[key])) for entry in entries)


def _alias(entry: dict[str, Any]) -> dict[str, str]:
    alias = mapping(entry.get("config")).get("alias")
    return {"alias": str(alias)} if alias else {}


def _snapshots(text: str) -> dict[str, str]:
    """Returns the template of each snapshot in a file, on the lines that it has there."""
    blocks = list(_SNAPSHOT.finditer(text))
    if len(blocks) == 1:
        return {blocks[0][1]: text}
    if "{%" in _SNAPSHOT.sub("", text):
        return {}
    return {block[1]: "\n" * text.count("\n", 0, block.start()) + block[0] for block in blocks}


def _holds_only_macros(text: str) -> bool:
    rest, blocks = _BLOCK.subn("", _COMMENT.sub("", text))
    return blocks > 0 and not re.sub(r"--.*", "", rest).strip()
