"""Changes that touch any number of findings, made a part at a time so that clicks get their turn."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import TypeVar

from sqlalchemy import ColumnElement, Connection, select, update

from analysis.findings import State
from analysis.findings.delivery import Snooze
from ledger import checkpoints, outbox, routing
from ledger.codec import decode
from ledger.database import Database
from ledger.tables import findings

_ROWS, _CARDS = 200, 20
_RELEASING, _LONGEST_RELEASE = "releasing findings since", timedelta(minutes=1)

Item = TypeVar("Item")


def in_parts(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def release(database: Database, ids: Sequence[int], at: datetime, now: datetime) -> None:
    """Sets when these findings are to be routed. Until the last is set, `is_releasing` says so."""
    for part in in_parts(ids, _ROWS):
        with database.write() as connection:
            routing.route_at(connection, part, at)
            if part[-1] == ids[-1]:
                checkpoints.forget(connection, _RELEASING)
            else:
                checkpoints.put(connection, _RELEASING, now.isoformat())


def is_releasing(connection: Connection, now: datetime) -> bool:
    """Tells whether only some of a sweep's findings are due yet. After a crash that soon lapses."""
    since = checkpoints.read(connection, _RELEASING)
    return bool(since) and abs(now - datetime.fromisoformat(since)) < _LONGEST_RELEASE


def look_at_open_cards(database: Database, now: datetime) -> None:
    _make_due(database, (findings.c.state == State.OPEN) & findings.c.held.is_(None), now)


def prepare_end(database: Database, snooze: Snooze, now: datetime) -> None:
    """Does the bulk of ending a snooze that has run out: clears its copies, and makes all that waits due."""
    with database.read() as connection:
        texts = connection.scalars(select(findings.c.snooze).where(findings.c.snooze.is_not(None)).distinct())
        copies = [text for text in texts if (shown := decode(Snooze, text)).id == snooze.id and shown.is_copy]
        has_copy = findings.c.snooze.in_(copies)
        ids = connection.scalars(select(findings.c.id).where(has_copy)).all()
    for part in in_parts(ids, _CARDS):
        with database.write() as connection:
            cleared = update(findings).where(findings.c.id.in_(part), has_copy).values(snooze=None)
            for number in connection.scalars(cleared.returning(findings.c.id)).all():
                outbox.redraw(connection, number, now)
    _make_due(database, findings.c.route_at > now, now)


def _make_due(database: Database, condition: ColumnElement[bool], now: datetime) -> None:
    with database.read() as connection:
        ids = connection.scalars(select(findings.c.id).where(condition)).all()
    for part in in_parts(ids, _ROWS):
        with database.write() as connection:
            connection.execute(
                update(findings).where(findings.c.id.in_(part), condition).values(route_at=now)
            )
