"""SQL on disk: one file, a folder, or dbt projects."""

import os
from pathlib import Path

from analysis.errors import HeadwaterError
from analysis.leakage.projects import Project
from connectors.sql_files.layout import PROJECT_FILE, Package, ending, project_above, read_package, walk
from connectors.sql_files.models import Reader


def read_projects(given: Path, dialect: str | None = None) -> list[Project]:
    """A project is read whole, and the models at or under the path are the ones shown. Paths are absolute."""
    path = Path(os.path.abspath(given))  # noqa: PTH100  (A link keeps its place in the project.)
    try:
        if not path.exists():
            raise HeadwaterError(f"{given} does not exist. Give a SQL file, a folder or a dbt project.")
        path = path.parent if path.name == PROJECT_FILE else path
        root = project_above(path)
    except OSError as error:
        raise HeadwaterError(f"{given} cannot be read ({error.strerror}). Check the path.") from None
    if root:
        return [_project(root, path, dialect)]
    files = list(walk(path)) if path.is_dir() else []
    loose = ending(files, ".sql") if path.is_dir() else [path]
    folder = Reader(Package(path, models=loose, macros=loose), dialect).read(set(loose))
    roots = [file.parent for file in files if file.name == PROJECT_FILE]
    return [folder, *(_project(root, root, dialect) for root in roots)]


def _project(root: Path, path: Path, dialect: str | None) -> Project:
    package = read_package(root)
    shown = [model for model in ending(package.models, ".sql") if model.is_relative_to(path)]
    if not shown and path != root:
        # Such as an analysis: it is no model, but it was asked for.
        shown = ending(walk(path), ".sql") if path.is_dir() else [path]
        package.models += [file for file in shown if file not in package.models]
    return Reader(package, dialect).read(set(shown))
