"""A team's past, from a file or from DataHub. It counts as evidence once a person approves it."""

from dataclasses import dataclass
from datetime import datetime

from analysis.changes import Change


@dataclass(frozen=True, slots=True)
class OldChange:
    at: datetime
    change: Change
    deploy: int  # Changes that went out together share it.
    author: str = ""
    documented: bool | None = None
    author_left: bool = False


@dataclass(frozen=True, slots=True)
class OldIncident:
    at: datetime
    asset: str
    title: str
    cause: int | None = None  # An index into the backlog's changes.
    cause_is_guess: bool = False


@dataclass(frozen=True, slots=True)
class Backlog:
    source: str
    changes: tuple[OldChange, ...]
    incidents: tuple[OldIncident, ...]
    remarks: tuple[str, ...] = ()  # What the person who approves it should know.
