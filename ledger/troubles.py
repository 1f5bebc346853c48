"""What is wrong with watching DataHub, a metric or a model, kept so that each trouble is told once."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select

from ledger.codec import storable
from ledger.tables import troubles


class Kind(StrEnum):
    UNSWEPT = "unswept"
    LOCKED_OUT = "locked_out"
    UNREADABLE = "unreadable"
    NO_DATA = "no_data"
    UNPLACED = "unplaced"
    UNMEASURED = "unmeasured"


class Trouble(NamedTuple):
    kind: Kind
    name: str  # The metric's or model's, or for missing data the series'.


def reconcile(connection: Connection, found: Mapping[Trouble, str]) -> tuple[list[Trouble], list[Trouble]]:
    """`found` has each trouble looked for: its cause, or "" if absent. Returns those begun and ended."""
    known = {
        Trouble(Kind(kind), name)
        for kind, name in connection.execute(select(troubles.c.kind, troubles.c.name))
    }
    begun = [trouble for trouble, cause in found.items() if cause and trouble not in known]
    ended = [trouble for trouble, cause in found.items() if not cause and trouble in known]
    for trouble in begun:
        connection.execute(insert(troubles).values(**trouble._asdict(), cause=storable(found[trouble])))
    for kind, name in ended:
        connection.execute(delete(troubles).where(troubles.c.kind == kind, troubles.c.name == name))
    return begun, ended
