"""Reads the dbt projects of one commit. A file that an earlier reading has parsed is not read again."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from analysis.clone import Definition, Project, Role, Source
from analysis.errors import HeadwaterError
from connectors.clone.files import LOCK_FILE, ProjectFile, listed_packages, parse, read_settings
from connectors.git import MAX_BYTES, Repository

MAX_SEED_BYTES = 20_000_000
PROJECT_FILE = "dbt_project.yml"
_PACKAGE_FILES = ("packages.yml", "dependencies.yml", LOCK_FILE)
_FOLDERS = (
    ("macro-paths", "macros", {".sql": Role.MACRO}),
    ("model-paths", "models", {".sql": Role.SQL, ".py": Role.PYTHON}),
    ("snapshot-paths", "snapshots", {".sql": Role.SQL}),
    ("seed-paths", "seeds", {".csv": Role.SEED}),
)


class Layout(NamedTuple):
    """Where one dbt project keeps its files."""

    name: str  # Empty if its settings cannot be read, or it is not the one project of its name.
    root: str  # Ready to put before a path.
    settings: Mapping[str, Any]

    def role(self, path: str) -> Role | None:
        if not path.startswith(self.root):
            return None
        inside = path.removeprefix(self.root)
        if inside in (PROJECT_FILE, *_PACKAGE_FILES):
            return Role.VAR if inside == PROJECT_FILE else Role.PACKAGE
        suffix = posixpath.splitext(path)[1].lower()
        for setting, default, roles in _FOLDERS:
            if suffix in roles and path.startswith(self.folders(setting, default)):
                return roles[suffix]
        return None

    def folders(self, setting: str, default: str) -> tuple[str, ...]:
        given = self.settings.get(setting) or default
        names = (name for name in (given if isinstance(given, list) else [given]) if isinstance(name, str))
        # A folder that a template names is taken to be the usual one.
        return tuple(_folder(self.root, default if "{{" in name else name) for name in names)

    @property
    def shared_paths(self) -> list[str]:
        """The files and folders that define its macros, vars and packages."""
        files = (self.root + name for name in (PROJECT_FILE, *_PACKAGE_FILES))
        return [*files, *filter(None, self.folders("macro-paths", "macros"))]


class ProjectReader:
    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self.layouts = lru_cache(maxsize=8)(self._read_layouts)
        self._sources = lru_cache(maxsize=256)(self._read_sources)

    def read(self, commit: str, known: Project | None = None, roles: Iterable[Role] = Role) -> Project:
        """Reads the definitions of these roles. Raises HeadwaterError."""
        layouts, wanted = self.layouts(commit), set(roles)
        parsed: dict[tuple[str, str, str], dict[str, Definition]] = defaultdict(dict)
        for key, one in known.definitions.items() if known else ():
            # A model or seed may be known under the name that it had before a rename.
            if not key.startswith("node ") or key.endswith(f" {one.name}"):
                parsed[key.split()[1], one.file, one.blob][key] = one
        tree = self.repository.blobs(commit)
        files = [file for file in project_files(layouts, tree.items()) if file.role in wanted]
        unread = [file for file in files if file[1:] not in parsed]
        for file, sources in self.parsed(unread, with_sql=False):
            parsed[file[1:]] = {key: source.definition for key, source in sources.items()}
        definitions = {key: one for file in files for key, one in parsed[file[1:]].items()}
        return Project(commit, tuple(layout.name for layout in layouts if layout.name), definitions)

    def follow(self, before: Project, commit: str, held: Iterable[str]) -> Project:
        """Reads a later commit, and keeps each node that has lost its file but is `held` by the catalog.

        One whose file was renamed follows it. One whose file is gone stays as it was, in case that returns.
        """
        after = self.read(commit, before)
        unnamed = [layout.root for layout in self.layouts(commit) if not layout.name]
        if unnamed and (missing := [name for name in before.names if name not in after.names]):
            raise HeadwaterError(
                f"The dbt project {missing[0]} cannot be read. Check that {unnamed[0]}{PROJECT_FILE} and its "
                "list of packages are valid YAML, or set `dbt.project_dir` if two projects share a name."
            )
        if not (lost := [key for key in held if key in before.definitions and key not in after.definitions]):
            return after
        by_file = {one.file: one for key, one in after.definitions.items() if key.startswith("node ")}
        moved = self.repository.renames(before.commit, commit) if self.repository.has(before.commit) else {}
        was = {key: before.definitions[key] for key in lost}
        kept = {key: by_file.get(moved.get(one.file, one.file), one) for key, one in was.items()}
        return replace(after, definitions={**after.definitions, **kept})

    def source(self, definition: Definition) -> Source:
        """Reads a definition's text, which is None if the clone no longer has it."""
        sources = self._sources(ProjectFile(definition.role, "", definition.file, definition.blob))
        alike = [source for source in sources if source.definition.name == definition.name]
        alike.sort(key=lambda source: source.definition.digest != definition.digest)
        return alike[0]._replace(definition=definition) if alike else Source(definition)

    def parsed(
        self, files: Sequence[ProjectFile], with_sql: bool = True
    ) -> Iterator[tuple[ProjectFile, dict[str, Source]]]:
        """Parses the files. Seeds are read one at a time, since each may be large."""
        skipped = (Role.SEED,) if with_sql else (Role.SEED, Role.SQL)
        texts = self.repository.texts({file.blob for file in files if file.role not in skipped}, MAX_BYTES)
        for file in files:
            read = self.repository.texts({file.blob}, MAX_SEED_BYTES) if file.role is Role.SEED else texts
            yield file, parse(file, read.get(file.blob))

    def _read_sources(self, file: ProjectFile) -> list[Source]:
        return [source for _, sources in self.parsed([file]) for source in sources.values()]

    def _read_layouts(self, commit: str) -> list[Layout]:
        """Finds the projects under the configured folder, and the local packages that they install."""
        tree, top = self.repository.blobs(commit), self.repository.project_folder()
        marks = (path for path in tree if posixpath.basename(path) == PROJECT_FILE)
        roots = sorted((path.removesuffix(PROJECT_FILE) for path in marks), key=lambda root: root.count("/"))
        paths = [root + name for root in roots for name in (PROJECT_FILE, *_PACKAGE_FILES)]
        by_blob = self.repository.texts({tree[path] for path in paths if path in tree}, MAX_BYTES)
        texts = {path: by_blob.get(tree[path]) for path in paths if path in tree}
        layouts: list[Layout] = []
        waiting = [root for root in roots if root.startswith(top)]
        for root in waiting:
            settings = read_settings(texts[root + PROJECT_FILE]) or {}
            name = settings.get("name")
            is_valid = all(read_settings(texts.get(root + file, "")) is not None for file in _PACKAGE_FILES)
            is_valid = is_valid and isinstance(name, str) and name.isidentifier()
            layouts.append(Layout(str(name) if is_valid else "", root, settings))
            entries = (entry for file in _PACKAGE_FILES for entry in listed_packages(texts.get(root + file)))
            local = (
                _folder(root, entry["local"]) for entry in entries if isinstance(entry.get("local"), str)
            )
            waiting += [
                folder for folder in dict.fromkeys(local) if folder in roots and folder not in waiting
            ]
        return [_unless_shadowed(layout, layouts) for layout in layouts]


def project_files(layouts: Sequence[Layout], blobs: Iterable[tuple[str, str]]) -> Iterator[ProjectFile]:
    """Picks, from paths and their blobs, the files that dbt reads."""
    innermost_first = sorted(layouts, key=lambda layout: -len(layout.root))
    for path, blob in blobs:
        layout = next((layout for layout in innermost_first if path.startswith(layout.root)), None)
        if layout and layout.name and (role := layout.role(path)):
            yield ProjectFile(role, layout.name, path, blob)


def _unless_shadowed(layout: Layout, layouts: Sequence[Layout]) -> Layout:
    """Takes away the name of a project that shares it, unless all its namesakes are inside it."""
    namesakes = (other for other in layouts if other.name == layout.name)
    return (
        layout if all(other.root.startswith(layout.root) for other in namesakes) else layout._replace(name="")
    )


def _folder(root: str, name: str) -> str:
    folder = posixpath.normpath(root + name.replace("\\", "/"))
    return "" if folder == "." else f"{folder}/"
