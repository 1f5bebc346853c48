"""What the demo's chapters are made of, and what they play on."""

import os
import shutil
import subprocess
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from sandbox.datahub import LocalDataHub
from sandbox.story.records import Record, save, table

DAYS_TO_PASS = 6  # The story's clock starts this far behind.
# The local Slack has members with these addresses.
ANALYST = {"NAME": "Analyst", "EMAIL": "analyst@example.com"}
DATA_LEAD = {"NAME": "Data lead", "EMAIL": "datalead@example.com"}


@dataclass
class StoryStep:
    """A step of the story. Either the panel's button plays `act`, or `happened` sees the person act."""

    title: str
    text: str
    button: str = ""
    act: Callable[[], object] | None = None
    happened: Callable[[], bool] | None = None
    played_at: float | None = None

    @property
    def done(self) -> bool:
        return self.happened() if self.happened else self.played_at is not None


@dataclass
class Chapter:
    """A series of steps that are played in order. It can begin at any time, unless it follows another."""

    title: str
    steps: list[StoryStep]
    settings: dict[str, Any] = field(default_factory=dict)  # The sections of headwater.toml that it needs.
    follows: "Chapter | None" = None

    @property
    def next_step(self) -> StoryStep | None:
        """Return the step whose button is to be pressed next, if there is one."""
        if self.follows and self.follows.next_step:
            return None
        return next((step for step in self.steps if step.act and not step.done), None)


@dataclass
class Story:
    hub: LocalDataHub
    folder: Path
    title: str
    intro: str
    chapters: list[Chapter] = field(default_factory=list)
    import_file: Callable[[Path], object] | None = None  # What `headwater import` does.
    ask_interlock: Callable[[str], str] = str  # What `headwater interlock` says.
    ingestion_token: str = "local-ingestion-token"
    behind: timedelta = timedelta()  # The clock starts in the past, so that days can pass.
    started_at: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        self.hub.add_token(self.ingestion_token, "urn:li:corpuser:datahub")

    @property
    def steps(self) -> list[StoryStep]:
        return [step for chapter in self.chapters for step in chapter.steps]

    @property
    def repository(self) -> Path | None:
        return self.folder / "dbt" if self.chapters and shutil.which("git") else None

    def clock(self) -> datetime:
        return datetime.now(UTC) - self.behind

    def commit(self, files: Mapping[str, str], message: str, author: Mapping[str, str] = ANALYST) -> None:
        if shutil.which("git"):
            _git_commit(self.folder / "dbt", files, message, author, self.clock())

    def ingest(self, records: list[Record]) -> None:
        if refused := self.hub.load([save(records, self.folder / "catalog.json")]):
            raise ValueError(refused[0])
        self.hub.settle()

    def has_incident(self, name: str, title: str = "") -> bool:
        incidents = (self.hub.aspect(urn, "incidentInfo") or {} for urn in self.hub.urns("incident"))
        return any(table(name, "dbt") in info["entities"] and title in info["title"] for info in incidents)


def _git_commit(
    folder: Path, files: Mapping[str, str], message: str, author: Mapping[str, str], at: datetime
) -> None:
    """Commit files of the dbt project, so that cards can name a commit."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n", encoding="utf-8")
    stamp = {**author, "DATE": at.isoformat(timespec="seconds")}
    environment = {
        # The user's own hooks, signing and repository have no part in this one.
        **{name: value for name, value in os.environ.items() if not name.startswith("GIT_")},
        **dict.fromkeys(("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"), os.devnull),
        **{f"GIT_{role}_{name}": value for role in ("AUTHOR", "COMMITTER") for name, value in stamp.items()},
    }
    for arguments in (["init"], ["add", "--all"], ["commit", "--message", message]):
        subprocess.run(["git", *arguments], cwd=folder, env=environment, check=True, capture_output=True)
