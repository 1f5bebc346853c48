"""The settings for which the place where `init` runs is evidence: DataHub's address, and a dbt project."""

import os
from collections.abc import Iterator
from pathlib import Path

from analysis.errors import HeadwaterError
from connectors.git import GitOptions, Repository
from headwater.init import Proposal, Value
from headwater.settings import Settings

_PROJECT_FILE = "dbt_project.yml"
_SEMANTIC_MANIFEST = Path("target", "semantic_manifest.json")


def addresses(url: str, ui_url: str, settings: Settings) -> Iterator[Proposal]:
    """Proposes the address at which DataHub has answered, and the one that cards should link to."""
    if not settings.datahub.url:
        reason = "DataHub answered here. DATAHUB_GMS_URL goes before this, if it is set."
        yield Proposal("datahub", {"url": url}, reason, is_sure=True)
    if settings.datahub.ui_url:
        return
    if url.endswith("/gms") and url.startswith(f"{ui_url}/"):
        reason = "The metadata service is reached through DataHub's own pages."
        yield Proposal("datahub", {"ui_url": ui_url}, reason, is_sure=True)
    else:
        reason = "Cards link here, which is a guess. Give the address at which people open DataHub."
        yield Proposal("datahub", {"ui_url": ui_url}, reason)


def dbt(folder: Path, settings: Settings) -> Iterator[Proposal]:
    """Proposes the dbt project that holds the settings' folder, or else the one in which `init` is run."""
    folder = folder.resolve()
    around = (place for start in (folder, Path.cwd()) for place in (start, *start.parents))
    if not (project := next((place for place in around if os.path.lexists(place / _PROJECT_FILE)), None)):
        return
    if not settings.dbt.repository:
        yield _repository(project, folder)
    manifest = project / _SEMANTIC_MANIFEST
    if manifest.is_file() and not settings.dbt.model_dump().get("semantic_manifest"):
        reason = "dbt has written this file, which has the project's metrics. They run in [warehouse]."
        values = {"semantic_manifest": _relative(manifest, folder)}
        yield Proposal("dbt", values, reason, is_sure=False)


def _repository(project: Path, folder: Path) -> Proposal:
    root = next((place for place in (project, *project.parents) if os.path.lexists(place / ".git")), project)
    inside = "" if root == project else project.relative_to(root).as_posix()
    values: dict[str, Value] = {"repository": _relative(root, folder)}
    values |= {"project_dir": inside} if inside else {}
    repository = Repository(GitOptions(root, project_dir=inside))
    try:
        repository.check()
    except HeadwaterError as error:
        return Proposal(
            "dbt", values, f"There is a {_PROJECT_FILE} here, but its history cannot be read. {error}"
        )
    branch = repository.branch()
    reason = f"This clone has a {_PROJECT_FILE}. Whichever branch is checked out is watched, now {branch}."
    return Proposal("dbt", values, reason, is_sure=True)


def _relative(path: Path, folder: Path) -> str:
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:  # It is on another drive.
        return path.as_posix()
