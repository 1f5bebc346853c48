"""Turns what a sweep assessed into stored findings and remembered changes."""

from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import Connection

from analysis.changes import Change
from analysis.changes.assess import must_share_card
from analysis.evidence.precedent import PastChange
from analysis.findings.delivery import Unsent
from analysis.findings.finding import Finding, State
from blocks import cards
from ledger import findings, history, lost_cards
from ledger.codec import decode
from ledger.database import Database
from ledger.features import changes as unfiled

_AT_ONCE = 20


@dataclass(frozen=True)
class Assessed:
    finding: Finding
    seen: tuple[PastChange, ...]
    unposted: str
    repairs: tuple[tuple[Change, int | None], ...]  # Each with the finding whose change it undoes.


def file_waiting(database: Database, now: datetime) -> None:
    while True:
        with database.read() as connection:
            if unfiled.is_empty(connection):
                return
        with database.write() as connection:
            for body in unfiled.take(connection, _AT_ONCE):
                _file(connection, decode(Assessed, body), now)


def _file(connection: Connection, item: Assessed, now: datetime) -> None:
    state = {"": State.OPEN, Unsent.RATED_LOW: State.QUIET}.get(item.unposted, State.UNPOSTED)
    finding_id = findings.add(connection, item.finding, state, item.unposted)
    could_harm, repairs = state is not State.UNPOSTED, dict(item.repairs)
    rows = (
        replace(past, finding_id=finding_id, is_sample=could_harm and past.change not in repairs)
        for past in item.seen
    )
    history.add_changes(connection, rows)
    # A mass return is told once, and not in the thread for each asset.
    for change, undone in () if must_share_card(item.finding) else item.repairs:
        case = findings.by_id(connection, undone or 0)
        if case and case.decisions:
            lost_cards.follow_up(connection, case, cards.undone(change), now)
