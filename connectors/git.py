"""A local clone of the dbt repository, read with the git command."""

from dataclasses import dataclass
from pathlib import Path

from analysis.origins import Clue, Origin


@dataclass(frozen=True)
class GitOptions:
    path: Path
    ref: str = "HEAD"
    project_dir: str = ""
    fetch: bool = False


class Repository:
    def __init__(self, options: GitOptions) -> None:
        self.options = options

    def check(self) -> None:
        """Raise unless git runs, the folder is a repository and the ref names a commit."""

    def refresh(self) -> None:
        """Fetch, if the options ask for it."""

    def origin(self, clue: Clue) -> Origin:
        return Origin(clue.file, why="the clone was not searched")
