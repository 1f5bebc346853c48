"""Which files a dbt project or a plain folder holds, and what its YAML says of them."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from analysis.errors import HeadwaterError
from analysis.sql.results import UnreadableSqlError
from connectors.sql_files.text import mapping, named, read_yaml

PROJECT_FILE = "dbt_project.yml"


@dataclass
class Package:
    """A project, a package that it has installed, or a plain folder, which has no name."""

    root: Path
    name: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    models: list[Path] = field(default_factory=list)  # With snapshots, and Python models.
    macros: list[Path] = field(default_factory=list)
    properties: list[Path] = field(default_factory=list)
    seeds: set[str] = field(default_factory=set)

    def folders(self, *keys: str, default: str) -> list[Path]:
        given = next((self.settings[key] for key in keys if self.settings.get(key)), default)
        names = [str(name) for name in (given if isinstance(given, list) else [given])]
        # A folder that a template names is taken to be the usual one.
        return [Path(os.path.normpath(self.root / (default if "{{" in name else name))) for name in names]

    @property
    def target(self) -> Path:
        return self.folders("target-path", default="target")[0]

    def installed(self) -> list["Package"]:
        folder = self.folders("packages-install-path", default="dbt_packages")[0]
        return [read_package(path.parent) for path in sorted(folder.glob(f"*/{PROJECT_FILE}"))]

    def adapter(self) -> str:
        """From the project's own profiles.yml. The home folder's holds credentials, and is not read."""
        with suppress(UnreadableSqlError):
            profile = mapping(read_yaml(self.root / "profiles.yml").get(str(self.settings.get("profile"))))
            outputs = mapping(profile.get("outputs"))
            chosen = outputs.get(str(profile.get("target"))) or next(iter(outputs.values()), None)
            return str(mapping(chosen).get("type", ""))
        return ""


@dataclass
class Properties:
    """The names that YAML files give to tables."""

    sources: dict[tuple[str, str], str] = field(default_factory=dict)  # Each one's name in the warehouse.
    versions: dict[tuple[str, str], str] = field(default_factory=dict)  # File stems. "" is the latest.
    aliases: dict[str, str] = field(default_factory=dict)  # By file stem.
    snapshots: dict[str, tuple[Path, str]] = field(
        default_factory=dict
    )  # With the relation that each copies.

    def read(self, path: Path) -> None:
        """Raises UnreadableSqlError."""
        document = read_yaml(path)
        for source in named(document.get("sources")):
            for table in named(source.get("tables")):
                identifier = str(table.get("identifier") or table["name"])
                self.sources[str(source["name"]), str(table["name"])] = identifier
        for snapshot in named(document.get("snapshots")):
            if "relation" in snapshot:
                self.snapshots[str(snapshot["name"])] = (path, str(snapshot["relation"]))
        for model in named(document.get("models")):
            name = str(model["name"])
            self._alias(name, model)
            versions = {str(entry["v"]): entry for entry in named(model.get("versions"), "v")}
            for number, entry in versions.items():
                self.versions[name, number] = str(entry.get("defined_in") or f"{name}_v{number}")
                self._alias(self.versions[name, number], entry)
            latest = str(model.get("latest_version") or max(versions, key=lambda v: (len(v), v), default=""))
            if latest in versions:
                self.versions[name, ""] = self.versions[name, latest]

    def _alias(self, stem: str, entry: dict[str, Any]) -> None:
        if alias := mapping(entry.get("config")).get("alias"):
            self.aliases[stem] = str(alias)


def read_package(root: Path) -> Package:
    try:
        settings = read_yaml(root / PROJECT_FILE)
    except UnreadableSqlError as error:
        raise HeadwaterError(f"{root / PROJECT_FILE} {error}. Correct it, as dbt needs it too.") from None
    package = Package(root, str(settings.get("name") or root.name), settings)
    folders = package.folders("model-paths", "source-paths", default="models")
    folders += package.folders("snapshot-paths", default="snapshots")
    built = {package.target, *package.folders("packages-install-path", default="dbt_packages")}
    files = list(dict.fromkeys(file for folder in folders for file in walk(folder, built)))
    package.models = ending(files, ".sql", ".py")
    package.properties = ending(files, ".yml", ".yaml")
    for folder in package.folders("macro-paths", default="macros"):
        package.macros += ending(walk(folder), ".sql")
    for folder in package.folders("seed-paths", "data-paths", default="seeds"):
        package.seeds |= {file.stem for file in ending(walk(folder), ".csv")}
    return package


def project_above(path: Path) -> Path | None:
    return next((folder for folder in (path, *path.parents) if (folder / PROJECT_FILE).is_file()), None)


def ending(files: Iterable[Path], *suffixes: str) -> list[Path]:
    return [file for file in files if file.suffix.lower() in suffixes]


def walk(top: Path, without: Iterable[Path] = ()) -> Iterator[Path]:
    """Every file. Of a dbt project further down, only its project file."""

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
