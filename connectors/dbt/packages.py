"""Reads dbt_project.yml, and lists the files of a project and of the packages that it has installed."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from analysis.errors import HeadwaterError
from analysis.sql.results import UnreadableSqlError
from connectors.files.text import read_source_file

PROJECT_FILE = "dbt_project.yml"
VARS_FILE = "vars.yml"
MAX_VALUES = 1_000_000


@dataclass
class Package:
    """A project, a package that it has installed, or a plain folder of SQL, which has no name."""

    root: Path
    name: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    models: list[Path] = field(default_factory=list)  # With snapshots, and Python models.
    macros: list[Path] = field(default_factory=list)
    properties: list[Path] = field(default_factory=list)
    seeds: list[Path] = field(default_factory=list)

    @property
    def target(self) -> Path:
        return self._folders("target-path", "target")[0]

    def installed(self) -> list["Package"]:
        return [read_package(file.parent) for file in self.installed_project_files()]

    def installed_project_files(self) -> list[Path]:
        return sorted(self._install_folder.glob(f"*/{PROJECT_FILE}")) if self.name else []

    def variables_for(self, home: "Package") -> dict[str, Any]:
        """Returns the vars that the models of `home` see in this project.

        The project's go before the package's, and in each, those under the package's name go first.
        """
        variables: dict[str, Any] = {}
        for package in (home, self):
            declared = mapping(package.settings.get("vars"))
            variables |= declared | mapping(declared.get(home.name))
        return variables

    def adapter(self) -> str:
        """Reads the adapter from the project's profiles.yml, never the home folder's with its secrets."""
        with suppress(UnreadableSqlError):
            profile = mapping(read_yaml(self.root / "profiles.yml").get(str(self.settings.get("profile"))))
            outputs = mapping(profile.get("outputs"))
            chosen = outputs.get(str(profile.get("target"))) or next(iter(outputs.values()), None)
            return str(mapping(chosen).get("type", ""))
        return ""

    def files(self, key: str, default: str) -> list[Path]:
        """Lists the files in the folders that a setting names, without those that dbt writes."""
        built = (self.target, self._install_folder)
        return [file for folder in self._folders(key, default) for file in walk(folder, built)]

    def place_of(self, file: Path) -> tuple[str, ...]:
        """Returns the folders and the name under which dbt_project.yml configures a model or a snapshot."""
        folders = self._folders("model-paths", "models") + self._folders("snapshot-paths", "snapshots")
        inside = (file.relative_to(folder) for folder in folders if file.is_relative_to(folder))
        return (*next(inside, Path()).parent.parts, file.stem)

    @property
    def _install_folder(self) -> Path:
        return self._folders("packages-install-path", "dbt_packages")[0]

    def _folders(self, key: str, default: str) -> list[Path]:
        given = self.settings.get(key) or default
        names = [str(name) for name in (given if isinstance(given, list) else [given])]
        # A folder that a template names is taken to be the usual one.
        return [Path(os.path.normpath(self.root / (default if "{{" in name else name))) for name in names]


def read_settings(project_file: Path) -> Package:
    """Reads a project's settings and vars, without listing its files."""
    root, settings = project_file.parent, _required_yaml(project_file)
    # Since dbt 1.12, the vars can have a file of their own.
    if not settings.get("vars") and (root / VARS_FILE).is_file():
        settings["vars"] = _required_yaml(root / VARS_FILE).get("vars")
    # YAML's aliases let a small file hold a huge value, or an endless one.
    values = [settings.get("vars")]
    for value in values:
        values += (
            value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
        )
        if len(values) > MAX_VALUES:
            raise HeadwaterError(f"The vars of {project_file} hold more than {MAX_VALUES:,} values.")
    return Package(root, str(settings.get("name") or root.name), settings)


def _required_yaml(path: Path) -> dict[str, Any]:
    try:
        return read_yaml(path)
    except UnreadableSqlError as error:
        raise HeadwaterError(f"{path} {error}. Correct it, as dbt needs it too.") from None


def read_package(root: Path) -> Package:
    package = read_settings(root / PROJECT_FILE)
    files = package.files("model-paths", "models") + package.files("snapshot-paths", "snapshots")
    package.models = with_suffix(files, ".sql", ".py")
    macros, seeds = package.files("macro-paths", "macros"), package.files("seed-paths", "seeds")
    package.macros, package.seeds = with_suffix(macros, ".sql"), with_suffix(seeds, ".csv")
    # dbt reads properties in each of these folders, so a source can be declared in any.
    files += macros + seeds + package.files("analysis-paths", "analyses")
    yaml_files = with_suffix(files + package.files("test-paths", "tests"), ".yml", ".yaml")
    package.properties = [file for file in yaml_files if file.name != PROJECT_FILE]
    return package


def read_yaml(path: Path) -> dict[str, Any]:
    """Returns the mapping in a YAML file. Raises UnreadableSqlError."""
    try:
        document = yaml.safe_load(read_source_file(path)) or {}
    except yaml.reader.ReaderError:
        raise UnreadableSqlError("is not valid YAML (it is not UTF-8 text)") from None
    # PyYAML lets a value that does not fit its tag, such as `!!bool x`, fail as it may.
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise UnreadableSqlError("is not valid YAML" + (f" (line {mark.line + 1})" if mark else "")) from None
    if not isinstance(document, dict):
        raise UnreadableSqlError("does not hold `key: value` lines at its top level")
    return document


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def with_suffix(files: Iterable[Path], *suffixes: str) -> list[Path]:
    """Returns the files that have one of the suffixes, each once."""
    return [file for file in dict.fromkeys(files) if file.suffix.lower() in suffixes]


def walk(top: Path, without: Iterable[Path] = ()) -> Iterator[Path]:
    """Yields the files under a folder. Of a subfolder that is a project, it yields only PROJECT_FILE."""

    def fail(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError | NotADirectoryError):
            raise HeadwaterError(f"{error.filename} cannot be listed ({error.strerror}). Make it readable.")

    seen = {path.resolve() for path in without}
    for name, folders, files in os.walk(top, onerror=fail, followlinks=True):
        folder = Path(name)
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        if folder.resolve() in seen or "pyvenv.cfg" in files:
            folders.clear()
        elif PROJECT_FILE in files and folder != top:
            folders.clear()
            yield folder / PROJECT_FILE
        else:
            yield from (folder / file for file in sorted(files) if not file.startswith("."))
        seen.add(folder.resolve())
