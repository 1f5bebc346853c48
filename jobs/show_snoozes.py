"""Keeps each open card showing the snooze that covers it, wherever that was set."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from analysis.catalog.catalog import Catalog
from analysis.findings import State
from analysis.findings.finding import Case
from analysis.findings.traits import covering, traits_of
from ledger import checkpoints, routing, snoozes
from ledger.database import Database
from ledger.privacy import Privacy

_RUNNING = "running snoozes"


def notice_snoozes(database: Database, now: datetime) -> None:
    """Makes every open card due to be looked at, when a snooze has begun or ended."""
    with database.read() as connection:
        running = " ".join(str(one.id) for one in snoozes.standing(connection) if one.starts_at <= now)
        if running == checkpoints.read(connection, _RUNNING):
            return
    with database.write() as connection:
        checkpoints.put(connection, _RUNNING, running)
        routing.look_at_open_cards(connection, now)


def show_snoozes(privacy: Privacy, cases: Sequence[Case], catalog: Catalog, now: datetime) -> None:
    """Puts a copy of the covering snooze on each of these cards, as its channel may see it."""
    with privacy.database.read() as connection:
        standing = snoozes.standing(connection)
    for case in cases if standing else ():
        if case.snooze or case.state is not State.OPEN or not case.finding.is_alarm:
            continue
        if snooze := covering(standing, case.id, traits_of(case.finding, catalog), now):
            [shown] = privacy.for_channel(case.channel).snoozes([snooze])
            with privacy.database.write() as connection:
                if snooze in snoozes.standing(connection):
                    snoozes.show_on(connection, case.id, replace(shown, is_copy=True), now)
