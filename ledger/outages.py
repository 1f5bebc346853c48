"""What is wrong with DataHub, a metric, a model or a channel, kept so that each trouble is told once."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select

from ledger import checkpoints, tables
from ledger.codec import decode, encode, storable
from ledger.flapping import Announced
from ledger.tables import troubles

_ANNOUNCED = "announced: "


class OutageKind(StrEnum):
    UNSWEPT = "unswept"
    LOCKED_OUT = "locked_out"
    EMPTY_CATALOG = "empty_catalog"
    UNREADABLE = "unreadable"
    NO_DATA = "no_data"
    UNPLACED = "unplaced"
    UNMEASURED = "unmeasured"
    CARDS_HELD = "cards_held"


OF_THE_SWEEP = (OutageKind.UNSWEPT, OutageKind.LOCKED_OUT)
OF_A_METRIC = (OutageKind.UNREADABLE, OutageKind.NO_DATA, OutageKind.UNPLACED)


class Outage(NamedTuple):
    kind: OutageKind
    name: str  # The metric's, the model's or the channel's, or "DataHub".


class News(NamedTuple):
    begun: list[Outage]
    ended: list[Outage]
    flapping: list[Outage]  # Those of `begun` whose end will be told late.


def standing(connection: Connection) -> dict[Outage, str]:
    """Each present trouble, with the cause that it began with."""
    rows = connection.execute(select(troubles).order_by(troubles.c.kind, troubles.c.name))
    return {Outage(OutageKind(row.kind), row.name): row.cause for row in rows}


def reconcile(connection: Connection, found: Mapping[Outage, str]) -> tuple[list[Outage], list[Outage]]:
    """`found` has each trouble looked for: its cause, or "" if absent. Returns those begun and ended."""
    known = standing(connection)
    begun = [trouble for trouble, cause in found.items() if cause and trouble not in known]
    ended = [trouble for trouble, cause in found.items() if not cause and trouble in known]
    for trouble in begun:
        connection.execute(insert(troubles).values(**trouble._asdict(), cause=storable(found[trouble])))
    for trouble in ended:
        _delete(connection, trouble)
    return begun, ended


def announce(connection: Connection, found: Mapping[Outage, str], now: datetime) -> News:
    """Reconciles, and returns what is to be told, which is less for a trouble that comes and goes."""
    known, news = standing(connection), News([], [], [])
    reconcile(connection, found)
    noted = select(tables.checkpoints).where(tables.checkpoints.c.name.startswith(_ANNOUNCED))
    history = {row.name: decode(Announced, row.value) for row in connection.execute(noted)}
    for trouble, cause in found.items():
        before = history.get(_mark(trouble)) or Announced()
        # The table has the last word, since a caller of `reconcile` gives notices of its own.
        is_end_owed = before.is_down and before.well_since is not None
        before = replace(before, is_down=trouble in known or is_end_owed)
        after = before.failed(now) if cause else before.worked(now)
        if after != before:
            checkpoints.put(connection, _mark(trouble), encode(after))
        if after.is_down != before.is_down:
            (news.begun if after.is_down else news.ended).append(trouble)
            if after.is_down and after.is_flapping:
                news.flapping.append(trouble)
    return news


def forget(connection: Connection, trouble: Outage) -> None:
    """Drops a trouble without a word. If it is found again, it is told as new."""
    _delete(connection, trouble)
    connection.execute(delete(tables.checkpoints).where(tables.checkpoints.c.name == _mark(trouble)))


def forget_unwatched(connection: Connection, metrics: Collection[str], models: Collection[str]) -> None:
    """Drops the troubles of what has left the settings, which nothing would ever end."""
    watched = {**dict.fromkeys(OF_A_METRIC, metrics), OutageKind.UNMEASURED: models}
    for trouble in standing(connection):
        if trouble.kind in watched and trouble.name not in watched[trouble.kind]:
            forget(connection, trouble)


def _delete(connection: Connection, trouble: Outage) -> None:
    connection.execute(
        delete(troubles).where(troubles.c.kind == trouble.kind, troubles.c.name == trouble.name)
    )


def _mark(trouble: Outage) -> str:
    return f"{_ANNOUNCED}{trouble.kind} {trouble.name}"
