"""Loads the findings that can bear on an answer now, without reading those that are over."""

from collections.abc import Callable, Iterable
from datetime import datetime
from itertools import chain

from sqlalchemy import ColumnElement, Connection, Select, select, union_all

from analysis.changes.facts import ChangeFacts
from analysis.evidence import EvidenceOptions
from analysis.evidence.risk import horizon
from analysis.findings import UNDECIDED, State
from analysis.findings.concerns import UPHELD
from analysis.findings.finding import Case
from analysis.health.facts import FreshnessFacts, TestsFacts, VolumeFacts
from analysis.incidents.facts import ReportFacts
from analysis.metrics.facts import EpisodeFacts
from analysis.proxies.facts import ProxyFacts
from analysis.restatements.facts import RestatementFacts
from ledger.findings import cases_where
from ledger.tables import changes, findings

_AT_ONCE = 500
_WITHOUT_CARD = (State.QUIET, State.UNPOSTED)
# Each of these files one incident, so it is over once any has been closed.
_WITH_ONE_INCIDENT = tuple(
    facts.kind
    for facts in (
        ChangeFacts,
        ReportFacts,
        EpisodeFacts,
        RestatementFacts,
        FreshnessFacts,
        VolumeFacts,
        TestsFacts,
    )
)
_row = findings.c


def load(connection: Connection) -> list[Case]:
    """Loads the findings that wait or were upheld, oldest first. Most that have been closed are left out."""
    return _by_id(connection, connection.scalars(union_all(*_standing())))


def for_risk(connection: Connection, now: datetime, options: EvidenceOptions) -> list[Case]:
    """Also loads the closed changes that are recent or proven, since those still bear on a model's risk."""
    is_approved = (_row.kind == ChangeFacts.kind) & _row.state.in_(UPHELD)
    proven = select(_row.id).where(is_approved, _row.closed_incidents > "", _row.is_proven.is_not(False))
    recent = select(changes.c.finding_id).where(changes.c.seen_at >= now - horizon(options))
    ids = connection.scalars(union_all(*_standing(), proven)).all()
    upheld = select(_row.id).where(is_approved, _row.id.in_(recent))
    return _by_id(connection, [*ids, *connection.scalars(upheld)])


def for_status(
    connection: Connection, is_wanted: Callable[[str], bool], quiet_since: datetime | None
) -> list[Case]:
    """Also loads the wanted assets' proxies and, given `quiet_since`, their findings without a card.

    A change without a card counts from that time, and comes with the later ones, which may have ended it.
    """
    ids = list(connection.scalars(union_all(*_standing())))
    ids += (number for number, asset in _assets(connection, _row.kind == ProxyFacts.kind) if is_wanted(asset))
    if quiet_since:
        is_change, is_unposted = _row.kind == ChangeFacts.kind, _row.state.in_(_WITHOUT_CARD)
        others = (is_unposted & side for side in (_row.kind < ChangeFacts.kind, _row.kind > ChangeFacts.kind))
        ids += (number for each in others for number, asset in _assets(connection, each) if is_wanted(asset))
        times = (_row.found_at >= quiet_since, _row.found_at.is_(None))
        recent = chain.from_iterable(_assets(connection, is_change & is_unposted & time) for time in times)
        first = {asset: number for number, asset in sorted(recent, reverse=True) if is_wanted(asset)}
        later = _assets(connection, _row.id >= min(first.values())) if first else []
        ids += (number for number, asset in later if number >= first.get(asset, number + 1))
    return _by_id(connection, ids)


def _standing() -> list[Select[int]]:
    """Gives the ids in parts, each of which the database finds in one index."""
    upheld = select(_row.id).where(_row.state.in_(UPHELD))
    return [
        select(_row.id).where(_row.state.in_(UNDECIDED)),
        upheld.where(_row.kind.in_(_WITH_ONE_INCIDENT), _row.closed_incidents == ""),
        upheld.where(_row.kind.not_in(_WITH_ONE_INCIDENT)),
    ]


def _assets(connection: Connection, condition: ColumnElement[bool]) -> list[tuple[int, str]]:
    return [
        (number, asset) for number, asset in connection.execute(select(_row.id, _row.asset).where(condition))
    ]


def _by_id(connection: Connection, ids: Iterable[int]) -> list[Case]:
    ordered = sorted(set(ids))
    pages = (ordered[start : start + _AT_ONCE] for start in range(0, len(ordered), _AT_ONCE))
    return [case for page in pages for case in cases_where(connection, _row.id.in_(page))]
