"""Keeps the history of changes in memory, and reads only what the database has gained since the last time.

Changes and incidents are only ever added, and whatever alters their meaning enters the chain, but for the
address of an incident's card. The chain's hash shows if the database has been restored meanwhile.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, Engine, func, select, true

from analysis.evidence.change_log import ChangeLog, positions_of
from analysis.evidence.precedent import PastChange
from analysis.findings import State
from analysis.findings.overview import Incident
from ledger import chain, history
from ledger.tables import changes, decisions, entries, findings, incidents

_LAST_ID = select(func.coalesce(func.max(changes.c.id), 0))
_OF_INCIDENTS = select(decisions.c.finding_id).where(decisions.c.id.in_(select(incidents.c.decision_id)))
_CARDS = select(findings.c.url).where(findings.c.id.in_(_OF_INCIDENTS)).order_by(findings.c.id)


@dataclass(frozen=True)
class _Kept:
    log: ChangeLog
    head: tuple[int, str]
    last_id: int
    imports: list[tuple[int, str, int]]
    told_as: dict[int, int]
    imported: set[object]
    blame: dict[int, Incident]
    cards: Sequence[str | None]


_kept = WeakKeyDictionary[Engine, _Kept]()


def load(connection: Connection) -> ChangeLog:
    """Returns what `history.past_changes` does. Call it first, lest another thread has seen a later state."""
    earlier = _kept.get(connection.engine)
    kept = (earlier and _carried_on(connection, earlier)) or _read_all(connection)
    _kept[connection.engine] = kept
    return kept.log


def _read_all(connection: Connection) -> _Kept:
    head, last_id = chain.head(connection), connection.execute(_LAST_ID).scalar_one()
    told = history.told_changes(connection, true())
    blame = history.first_incidents(history.confirmed(connection), told.told_as)
    log = ChangeLog(history.with_incident(p, blame[p.id]) if p.id in blame else p for p in told.changes)
    imports, cards = history.import_states(connection), connection.scalars(_CARDS).all()
    return _Kept(log, head, last_id, imports, told.told_as, told.imported, blame, cards)


def _carried_on(connection: Connection, kept: _Kept) -> _Kept | None:
    """Brings it up to date. Returns None for an import, a change out of order, or another history."""
    head, (seq, digest), log = chain.head(connection), kept.head, kept.log
    states, may_move_blame = dict[int, str](), False
    if history.import_states(connection) != kept.imports:
        return None
    if head != kept.head:
        if connection.scalar(select(entries.c.hash).where(entries.c.seq == seq)) != digest:
            return None
        touched = select(entries.c.finding_id).where(entries.c.seq > seq)
        states = dict(
            connection.execute(
                select(findings.c.id, findings.c.state).where(findings.c.id.in_(touched))
            ).all()
        )
        with_incident = select(incidents.c.id).join(decisions).where(decisions.c.finding_id.in_(touched))
        may_move_blame = connection.scalar(with_incident.limit(1)) is not None
    if (added := _added(connection, kept)) is None:
        return None
    positions = positions_of(log.columns.finding, states.keys())
    flipped = {
        position: replace(past, is_withdrawn=not past.is_withdrawn)
        for position, past in zip(positions.tolist(), log.at(positions), strict=True)
        if past.is_withdrawn != (states[past.finding_id or 0] == State.WITHDRAWN)
    }
    log, blame, cards = log.amended(flipped, added), kept.blame, connection.scalars(_CARDS).all()
    if may_move_blame or cards != kept.cards:
        blame = history.first_incidents(history.confirmed(connection), kept.told_as)
        moved = {number for number in {*blame, *kept.blame} if blame.get(number) != kept.blame.get(number)}
        places = positions_of(log.columns.id, moved).tolist()
        log = log.amended({at: history.with_incident(log[at], blame.get(log[at].id)) for at in places}, [])
    last_id = added[-1].id if added else kept.last_id
    return replace(kept, log=log, head=head, last_id=last_id, blame=blame, cards=cards)


def _added(connection: Connection, kept: _Kept) -> list[PastChange] | None:
    """Returns the new changes, if they simply go at the end."""
    rows = history.stored_rows(connection, changes.c.id > kept.last_id)
    added = list(map(history.past_change, rows))
    times = [past.seen_at for past in (*kept.log[-1:], *added)]
    is_repeat = any(past.identity in kept.imported for past in added)
    return None if is_repeat or times != sorted(times) else added
