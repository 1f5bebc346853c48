"""The dbt projects of the clone as they were at the last look, in a checkpoint for each branch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import Connection, delete

from analysis.clone import Project
from ledger import checkpoints, outages, tables
from ledger.codec import encode
from ledger.outages import Outage, OutageKind

OUTAGE = Outage(OutageKind.CLONE_UNREAD, "The dbt clone")
_PREFIX = "clone "
_SUMMARY = f"{_PREFIX}summary"


@dataclass(frozen=True)
class Awaited:
    """An edit to a macro or var, which is expected to show in a model's compiled SQL."""

    commit: str  # The one before it.
    sql: str  # The key of the model's SQL when the edit was seen.
    until: datetime


@dataclass(frozen=True)
class Look:
    """What was last looked at. It is stored apart from the definitions, which are many."""

    branch: str = ""
    commit: str = ""
    projects: tuple[str, ...] = ()
    awaited: Mapping[str, Awaited] = field(default_factory=dict)  # By node.


def last_look(connection: Connection) -> Look:
    return checkpoints.decoded(connection, _SUMMARY, Look, Look())


def last_project(connection: Connection, branch: str) -> Project | None:
    return checkpoints.decoded(connection, f"{_PREFIX}at {branch}", Project, None)


def advance(connection: Connection, seen: Look, look: Look, encoded_project: str) -> bool:
    """Stores a look, unless another worker has stored one since `seen`."""
    stored = checkpoints.read(connection, _SUMMARY)
    is_as_seen = last_look(connection) == seen
    if not (is_as_seen and checkpoints.compare_and_set(connection, _SUMMARY, stored, encode(look))):
        return False
    checkpoints.put(connection, f"{_PREFIX}at {look.branch}", encoded_project)
    return True


def is_remembered(connection: Connection) -> bool:
    return bool(last_look(connection).branch) or OUTAGE in outages.standing(connection)


def forget(connection: Connection) -> None:
    connection.execute(delete(tables.checkpoints).where(tables.checkpoints.c.name.startswith(_PREFIX)))
    outages.forget(connection, OUTAGE)


def followed_projects(connection: Connection) -> tuple[str, ...]:
    """Returns the dbt projects whose edits are being read, which is none during an outage."""
    return () if OUTAGE in outages.standing(connection) else last_look(connection).projects
