"""What is wrong with DataHub, a metric, a model or a channel, kept so that each outage is told once."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select

from ledger import checkpoints, tables
from ledger.codec import decode, encode, storable
from ledger.tables import outages

_ANNOUNCED = "announced: "
_PROMPT_OUTAGES = 2
_STEADY, _FORGOTTEN = timedelta(hours=1), timedelta(hours=6)


class OutageKind(StrEnum):
    UNSWEPT = "unswept"
    LOCKED_OUT = "locked_out"
    EMPTY_CATALOG = "empty_catalog"
    UNREADABLE = "unreadable"
    NO_DATA = "no_data"
    UNPLACED = "unplaced"
    UNMEASURED = "unmeasured"
    CARDS_HELD = "cards_held"
    CLONE_UNREAD = "clone_unread"
    INGESTION_STOPPED = "ingestion_stopped"
    METADATA_UNREAD = "metadata_unread"


OF_THE_SWEEP = (OutageKind.UNSWEPT, OutageKind.LOCKED_OUT)
OF_A_METRIC = (OutageKind.UNREADABLE, OutageKind.NO_DATA, OutageKind.UNPLACED)


class Outage(NamedTuple):
    kind: OutageKind
    name: str  # The metric's, the model's or the channel's, or "DataHub".


@dataclass(frozen=True, slots=True)
class Announced:
    """What the channel has been told of one subject, so that an outage that comes and goes makes no stream.

    The first two outages are announced with their ends at once. From the third, the end is announced only
    after an hour without a relapse, and until then nothing more is said. Six quiet hours wipe the count.
    """

    is_down: bool = False
    outages: int = 0
    well_since: datetime | None = None

    @property
    def is_flapping(self) -> bool:
        return self.outages > _PROMPT_OUTAGES

    def failed(self, now: datetime) -> "Announced":
        if self.is_down:
            return replace(self, well_since=None)
        return Announced(True, 1 if self.is_forgotten(now) else self.outages + 1)

    def worked(self, now: datetime) -> "Announced":
        if not self.is_down:
            return self
        since = min(self.well_since or now, now)
        return Announced(self.is_flapping and now - since < _STEADY, self.outages, since)

    def is_forgotten(self, now: datetime) -> bool:
        return not self.is_down and (self.well_since is None or abs(now - self.well_since) > _FORGOTTEN)


class News(NamedTuple):
    begun: list[Outage]
    ended: list[Outage]
    flapping: list[Outage]  # Those of `begun` whose end will be told late.


def standing(connection: Connection) -> dict[Outage, str]:
    """Each present outage, with the cause that it began with."""
    rows = connection.execute(select(outages).order_by(outages.c.kind, outages.c.name))
    return {Outage(OutageKind(row.kind), row.name): row.cause for row in rows}


def reconcile(connection: Connection, found: Mapping[Outage, str]) -> None:
    """Stores what has begun and ended. `found` has each outage looked for: its cause, or "" if absent."""
    known = standing(connection)
    for outage, cause in found.items():
        if cause and outage not in known:
            connection.execute(insert(outages).values(**outage._asdict(), cause=storable(cause)))
        elif not cause and outage in known:
            _delete(connection, outage)


def announce(connection: Connection, found: Mapping[Outage, str], now: datetime) -> News:
    """Reconciles, and returns what is to be told, which is less for an outage that comes and goes."""
    known, news = standing(connection), News([], [], [])
    reconcile(connection, found)
    noted = select(tables.checkpoints).where(tables.checkpoints.c.name.startswith(_ANNOUNCED))
    history = {row.name: decode(Announced, row.value) for row in connection.execute(noted)}
    for outage, cause in found.items():
        before = history.get(_checkpoint(outage)) or Announced()
        # The table has the last word, since a caller of `reconcile` gives notices of its own.
        is_end_owed = before.is_down and before.well_since is not None
        before = replace(before, is_down=outage in known or is_end_owed)
        after = before.failed(now) if cause else before.worked(now)
        if after != before:
            checkpoints.put(connection, _checkpoint(outage), encode(after))
        if after.is_down != before.is_down:
            (news.begun if after.is_down else news.ended).append(outage)
            if after.is_down and after.is_flapping:
                news.flapping.append(outage)
    return news


def forget(connection: Connection, outage: Outage) -> None:
    """Drops an outage without a word. If it is found again, it is told as new."""
    _delete(connection, outage)
    checkpoints.forget(connection, _checkpoint(outage))


def forget_unwatched(connection: Connection, metrics: Collection[str], models: Collection[str]) -> None:
    """Drops the outages of what has left the settings, which nothing would ever end."""
    watched = {**dict.fromkeys(OF_A_METRIC, metrics), OutageKind.UNMEASURED: models}
    for outage in standing(connection):
        if outage.kind in watched and outage.name not in watched[outage.kind]:
            forget(connection, outage)


def _delete(connection: Connection, outage: Outage) -> None:
    connection.execute(delete(outages).where(outages.c.kind == outage.kind, outages.c.name == outage.name))


def _checkpoint(outage: Outage) -> str:
    return f"{_ANNOUNCED}{outage.kind} {outage.name}"
