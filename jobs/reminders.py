"""Keeps cards up with their snoozes, and reminds a thread when one runs out or a critical finding waits."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache

from sqlalchemy import Connection

from analysis.catalog.catalog import Catalog
from analysis.findings import UNDECIDED, Severity, State
from analysis.findings.delivery import Snooze
from analysis.findings.finding import Case
from analysis.findings.traits import covering, traits_of
from blocks import snoozes as notes
from ledger import bursts, checkpoints, outbox, routing, snoozes
from ledger.database import Database
from ledger.mirror import Mirror
from ledger.privacy import Privacy

_RUNNING = "running snoozes"
_AT_ONCE, _MARKED_AT_ONCE = 25, 200


def end_snoozes(database: Database, mirror: Mirror, now: datetime) -> None:
    standing = database.query(snoozes.standing)
    for snooze in (snooze for snooze in standing if snooze.ends_at <= now):
        catalog = mirror.snapshot().catalog
        bursts.prepare_end(database, snooze, now)
        with database.write() as connection:
            for case in snoozes.end(connection, snooze, None, now):
                is_due = case.snooze and not case.snooze.is_copy and case.state is State.OPEN
                if is_due and not _snoozed_by(standing, case, catalog, now):
                    routing.mark_reminded(connection, [case.id])
                    outbox.tell_thread(connection, case, notes.ran_out(snooze, case), now)


def notice_snoozes(database: Database, now: datetime) -> None:
    """Makes every open card due to be looked at, when a snooze has begun or ended."""
    with database.read() as connection:
        running = " ".join(str(one.id) for one in snoozes.standing(connection) if one.starts_at <= now)
        if running == checkpoints.read(connection, _RUNNING):
            return
    bursts.look_at_open_cards(database, now)
    with database.write() as connection:
        checkpoints.put(connection, _RUNNING, running)


def show_snoozes(privacy: Privacy, cases: Sequence[Case], catalog: Catalog, now: datetime) -> None:
    """Puts a copy of the covering snooze on each of these cards, as its channel may see it."""
    standing = privacy.database.query(snoozes.standing)
    veiled = cache(lambda channel, snooze: privacy.for_channel(channel).snoozes([snooze]))
    for case in cases if standing else ():
        if case.snooze or case.state is not State.OPEN or not case.finding.is_alarm:
            continue
        if snooze := _snoozed_by(standing, case, catalog, now):
            [shown] = veiled(case.channel, snooze)
            with privacy.database.write() as connection:
                if snooze in snoozes.standing(connection):
                    snoozes.show_on(connection, case.id, replace(shown, is_copy=True), now)


def remind(
    database: Database, cases: Sequence[Case], catalog: Catalog, after: timedelta, now: datetime
) -> None:
    """Reminds of unanswered critical findings, once for each card however many findings share it."""
    for some in bursts.in_parts(cases, _AT_ONCE):
        with database.write() as connection:
            muted = snoozes.standing(connection)
            overdue = [case for case in some if not _put_off(connection, case, muted, catalog, after, now)]
        for case in overdue:
            _remind_of(database, case, muted, catalog, now)


def _put_off(
    connection: Connection,
    case: Case,
    muted: Sequence[Snooze],
    catalog: Catalog,
    after: timedelta,
    now: datetime,
) -> bool:
    """Sets when to look at the finding again. Returns False instead if a reminder is due now."""
    since = routing.unreminded_since(connection, case.id) if after and _is_urgent(case) else None
    if since is None:
        routing.look_again(connection, case, None)
    elif now < since + after:
        routing.look_again(connection, case, since + after)
    elif snooze := _snoozed_by(muted, case, catalog, now):
        routing.look_again(connection, case, snooze.ends_at)
    else:
        return False
    return True


def _remind_of(
    database: Database, case: Case, muted: Sequence[Snooze], catalog: Catalog, now: datetime
) -> None:
    with database.read() as connection:
        since = routing.unreminded_since(connection, case.id)
        sharing = routing.of_bundle(connection, case.bundle) if since and case.bundle else [case]
    urgent = [each for each in sharing if _is_urgent(each) and not _snoozed_by(muted, each, catalog, now)]
    note = notes.reminder(urgent, now - since) if since and urgent else None
    ids = [each.id for each in urgent]
    with database.write() as connection:
        is_unmoved = routing.look_again(connection, case, None)
        if not (is_unmoved and note and routing.unreminded_since(connection, case.id)):
            return
        routing.mark_reminded(connection, ids[:_MARKED_AT_ONCE])
        outbox.tell_thread(connection, case, note, now)
    for part in bursts.in_parts(ids[_MARKED_AT_ONCE:], _MARKED_AT_ONCE):
        with database.write() as connection:
            routing.mark_reminded(connection, part)


def _is_urgent(case: Case) -> bool:
    return bool(case.ts) and case.state in UNDECIDED and case.finding.severity is Severity.CRITICAL


def _snoozed_by(standing: Sequence[Snooze], case: Case, catalog: Catalog, now: datetime) -> Snooze | None:
    return covering(standing, case.id, traits_of(case.finding, catalog), now)
