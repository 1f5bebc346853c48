"""The files that a manifest was built from, for what it does not hold: the project's vars and its seeds."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from analysis.errors import HeadwaterError
from connectors.dbt.manifest import DbtManifest, DbtNode
from connectors.dbt.packages import PROJECT_FILE, Package, mapping, read_settings


class Checkout:
    """A project's folder, with the packages that it has installed."""

    def __init__(self, project_file: Path) -> None:
        self.project = read_settings(project_file)

    def variables(self, package: str) -> dict[str, Any] | None:
        """Returns the vars that a package's models see, or None if that package is not installed here."""
        home = self._packages.get(package)
        return self.project.variables_for(home) if home else None

    def file(self, node: DbtNode) -> Path | None:
        home = self._packages.get(node.package_name)
        return home.root / node.original_file_path.replace("\\", "/") if home else None

    @property
    def search_orders(self) -> dict[str, list[str]]:
        """Returns the packages in which `adapter.dispatch` looks, by namespace, where the project says."""
        entries = self.project.settings.get("dispatch")
        return {
            str(entry.get("macro_namespace")): [str(package) for package in entry["search_order"]]
            for entry in map(mapping, entries if isinstance(entries, list) else ())
            if isinstance(entry.get("search_order"), list)
        }

    @cached_property
    def _packages(self) -> dict[str, Package]:
        installed = map(read_settings, self.project.installed_project_files())
        return {package.name: package for package in (*installed, self.project)}


Checkouts = tuple[Checkout | None, Checkout | None]


def find_checkouts(
    paths: tuple[Path, Path],
    manifests: tuple[DbtManifest, DbtManifest],
    given: tuple[Path | None, Path | None] = (None, None),
) -> Checkouts:
    """Returns the checkout of each side: the one given, or else the one that its manifest lies in."""
    old, new = (
        _given(project, manifest) if project else _around(path, manifest)
        for path, manifest, project in zip(paths, manifests, given, strict=True)
    )
    if not (old and new) or all(given) or not old.project.root.samefile(new.project.root):
        return old, new
    # One folder cannot show two states, and production's manifest is often downloaded into the checkout.
    if any(given):
        return (old, None) if given[0] else (None, new)
    built = (old.project.target / "manifest.json").resolve()
    return (old, None) if paths[0].resolve() == built != paths[1].resolve() else (None, new)


def _given(path: Path, manifest: DbtManifest) -> Checkout:
    checkout = Checkout(path / PROJECT_FILE if path.is_dir() else path)
    if not _is_project_of(checkout, manifest):
        raise HeadwaterError(
            f"{path} is the dbt project {checkout.project.name}, which its manifest was not built from. "
            f"Give the folder that holds that manifest's {PROJECT_FILE}."
        )
    return checkout


def _around(path: Path, manifest: DbtManifest) -> Checkout | None:
    folder = path.resolve().parent
    for file in (folder / PROJECT_FILE, folder.parent / PROJECT_FILE):
        with suppress(OSError):
            if file.is_file() and _is_project_of(checkout := Checkout(file), manifest):
                return checkout
    return None


def _is_project_of(checkout: Checkout, manifest: DbtManifest) -> bool:
    if named := manifest.metadata.project_name:
        return checkout.project.name == named
    # Before dbt 1.6, a manifest does not name its project.
    return any(node.package_name == checkout.project.name for node in manifest.nodes.values())
