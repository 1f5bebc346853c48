"""Snoozes and planned silences. Setting and ending one both enter the chain."""

from dataclasses import replace
from datetime import datetime

from sqlalchemy import Connection, insert, select, update

from analysis.findings.delivery import Snooze
from analysis.findings.finding import Case
from ledger import chain, outbox
from ledger.chain import Event
from ledger.codec import decode, encode, plain
from ledger.findings import cases_where
from ledger.tables import findings, snoozes


def add(connection: Connection, snooze: Snooze, card: int | None, now: datetime) -> Snooze:
    """Stores a snooze. `card` is the finding on whose card it was set, which shows it."""
    row = insert(snoozes).values(body=encode(snooze), ends_at=snooze.ends_at, is_over=False)
    snooze = replace(snooze, id=connection.execute(row.returning(snoozes.c.id)).scalar_one())
    chain.append(connection, Event.SNOOZED, card, plain(snooze), now)
    if card:
        show_on(connection, card, snooze, now)
    return snooze


def show_on(connection: Connection, card: int, snooze: Snooze, now: datetime) -> None:
    connection.execute(update(findings).where(findings.c.id == card).values(snooze=encode(snooze)))
    outbox.redraw(connection, card, now)


def standing(connection: Connection) -> list[Snooze]:
    """Lists the snoozes that are planned, running or only just over, the first to end first."""
    query = select(snoozes.c.id, snoozes.c.body).where(~snoozes.c.is_over).order_by(snoozes.c.ends_at)
    return [replace(decode(Snooze, body), id=number) for number, body in connection.execute(query)]


def end(connection: Connection, snooze: Snooze, user_id: str | None, now: datetime) -> list[Case]:
    """Ends a snooze, which with no user has run out. Returns the findings whose cards showed it."""
    running = update(snoozes).where(snoozes.c.id == snooze.id, ~snoozes.c.is_over)
    if not connection.execute(running.values(is_over=True)).rowcount:
        return []
    chain.append(connection, Event.SNOOZE_ENDED, None, {"id": snooze.id, "user_id": user_id}, now)
    # By id, since the text on a card may be an earlier release's encoding of the same snooze.
    on_cards = connection.scalars(
        select(findings.c.snooze).where(findings.c.snooze.is_not(None)).distinct()
    ).all()
    showing = findings.c.snooze.in_([text for text in on_cards if decode(Snooze, text).id == snooze.id])
    cases = cases_where(connection, showing)
    connection.execute(update(findings).where(showing).values(snooze=None))
    connection.execute(update(findings).where(findings.c.route_at > now).values(route_at=now))
    for case in cases:
        outbox.redraw(connection, case.id, now)
    return cases
