"""The changes that were seen or imported, and the confirmed incidents that still stand."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, Select, func, select, true

from analysis.changes import Change
from analysis.evidence.origins import Origin
from analysis.evidence.precedent import PastChange
from analysis.findings import State
from analysis.findings.overview import Incident
from ledger.codec import decode, encode, storable
from ledger.database import insert_rows, replace_rows
from ledger.tables import changes, deactivated, decisions, findings, incidents

_COLUMNS = ("deploy", "seen_at", "documented", "author_left", "is_sample", "finding_id")


class ToldChanges(NamedTuple):
    changes: list[PastChange]  # Oldest first.
    told_as: dict[int, int]  # Each imported change that was left out, with the one that tells of it.
    imported: set[object]  # The identities of all imported changes.


def standing(query: Select[*tuple[Any, ...]]) -> Select[*tuple[Any, ...]]:
    """Narrows a query that joins `decisions` to those that no later correction has taken back."""
    later = decisions.alias()
    corrections = select(later.c.id).where(
        later.c.finding_id == decisions.c.finding_id,
        later.c.id > decisions.c.id,
        later.c.outcome == State.CORRECTED,
    )
    return query.where(~corrections.exists())


def add_changes(connection: Connection, seen: Iterable[PastChange]) -> None:
    """Stores the changes. The database gives each its id."""
    rows = [
        {
            **{name: getattr(past, name) for name in _COLUMNS},
            "urn": storable(past.change.urn),
            "kind": past.change.kind.value,
            "author": storable(past.author),
            "body": encode(past.change),
            "origin": encode(past.origin),
        }
        for past in seen
    ]
    insert_rows(connection, changes, rows)


def confirmed(connection: Connection, on_assets: ColumnElement[bool] | None = None) -> list[Incident]:
    """Lists the incidents, oldest first. An import's repeat of an asset and day counts only with a cause."""
    columns = (incidents.c[name] for name in ("asset", "started_at", "title", "cause_id"))
    query = select(*columns, findings.c.url, findings.c.id, findings.c.kind)
    query = standing(query.select_from(incidents.join(decisions).join(findings)))
    query = query if on_assets is None else query.where(on_assets)
    told_by: dict[tuple[str, date, bool], int | None] = {}
    kept = []
    order = (findings.c.kind == "backlog", incidents.c.cause_id.is_(None), incidents.c.id)
    for *fields, kind in connection.execute(query.order_by(*order)):
        incident = Incident(*fields)
        finding_id = incident.finding_id
        day = (incident.asset, incident.started_at.date())
        if kind != "backlog" or told_by.get((*day, bool(incident.cause_id)), finding_id) == finding_id:
            kept.append(incident)
            for with_cause in {False, bool(incident.cause_id)}:
                told_by.setdefault((*day, with_cause), finding_id)
    return sorted(kept, key=lambda incident: incident.started_at)


def past_changes(connection: Connection) -> list[PastChange]:
    """Lists the changes, oldest first, each with the first incident that it caused."""
    told = told_changes(connection, true())
    blame = first_incidents(confirmed(connection), told.told_as)
    return [with_incident(past, blame[past.id]) if past.id in blame else past for past in told.changes]


def of_asset(connection: Connection, twins: Sequence[str]) -> tuple[list[PastChange], list[Incident]]:
    """Returns an asset's changes and incidents, among some others. No change names its incident."""
    caused = select(incidents.c.asset).join(changes).where(changes.c.urn.in_(twins))
    found = confirmed(connection, incidents.c.asset.in_({*twins, *connection.scalars(caused)}))
    query = select(changes.c.id, changes.c.urn, findings.c.kind).select_from(
        incidents.join(changes).outerjoin(findings)
    )
    causes = connection.execute(query.where(incidents.c.asset.in_(twins))).all()
    # Whether an imported cause is told depends on the other changes to its asset.
    whole = {*twins, *(cause.urn for cause in causes if cause.kind == "backlog")}
    wanted = changes.c.urn.in_(whole) | changes.c.id.in_([cause.id for cause in causes])
    return told_changes(connection, wanted).changes, found


def told_changes(connection: Connection, condition: ColumnElement[bool]) -> ToldChanges:
    """Loads changes without their incidents. An import's are samples only while its approval stands.

    One that a sweep or another import has told already is left out, so a condition that takes an imported
    change must take all of its asset's.
    """
    rows = [(row, row.finding_kind == "backlog") for row in stored_rows(connection, condition)]
    imports = {row.finding_id for row, is_imported in rows if is_imported}
    approvals = select(decisions.c.finding_id).where(decisions.c.outcome == State.APPROVED)
    approved = set(connection.scalars(standing(approvals).where(decisions.c.finding_id.in_(imports))))
    kept: list[PastChange] = []
    first: dict[object, PastChange] = {}
    told_as: dict[int, int] = {}
    identities: set[object] = set()
    marked = ((row, imported, imported and row.finding_id not in approved) for row, imported in rows)
    for row, is_imported, is_pending in sorted(marked, key=lambda each: each[1:]):
        past = past_change(row, is_pending)
        same = first.setdefault(past.identity, past) if imports else past
        if is_imported:
            identities.add(past.identity)
        if is_imported and same.finding_id != past.finding_id:
            told_as[past.id] = same.id
        elif not is_pending or row.state == State.OPEN:
            kept.append(past)
    return ToldChanges(sorted(kept, key=lambda past: (past.seen_at, past.id)), told_as, identities)


def stored_rows(connection: Connection, condition: ColumnElement[bool]) -> Sequence[Row[Any]]:
    query = select(changes, findings.c.kind.label("finding_kind"), findings.c.state).outerjoin(findings)
    return connection.execute(query.where(condition).order_by(changes.c.id)).all()


def past_change(row: Row[Any], is_pending: bool = False) -> PastChange:
    return PastChange(
        *(row.id, row.deploy, row.seen_at, decode(Change, row.body), decode(Origin | None, row.origin)),
        *(row.author, row.documented, row.author_left, row.is_sample and not is_pending, row.finding_id),
        is_pending=is_pending,
        is_withdrawn=row.state == State.WITHDRAWN,
    )


def first_incidents(oldest_first: Sequence[Incident], told_as: Mapping[int, int]) -> dict[int, Incident]:
    """Maps each change's id to its first incident. A change takes those of an import's repeat of it."""
    return {told_as.get(one.cause_id, one.cause_id): one for one in reversed(oldest_first) if one.cause_id}


def with_incident(past: PastChange, incident: Incident | None) -> PastChange:
    at, url, asset = (incident.started_at, incident.url, incident.asset) if incident else (None, None, "")
    return replace(past, incident_at=at, incident_url=url, incident_asset=asset)


def import_states(connection: Connection) -> list[tuple[int, str, int]]:
    """Lists each import's id, state and version, of which any decision moves the last."""
    imports = select(findings.c.id, findings.c.state, findings.c.version).where(findings.c.kind == "backlog")
    return sorted((number, state, version) for number, state, version in connection.execute(imports))


def outcomes_known(connection: Connection, now: datetime, waiting: timedelta) -> list[object]:
    """Returns values that differ whenever the precedent does, by a new row or by the passing of time."""
    at, causes = changes.c.seen_at, changes.alias()
    may_be_blamed = select(incidents.c.id).join(causes).where(causes.c.urn == changes.c.urn).exists()
    settled = select(at).where(at <= now - waiting, changes.c.is_sample | may_be_blamed).order_by(at.desc())
    marks = (select(func.max(changes.c.id)), settled.limit(1), select(func.min(at)).where(at > now))
    return [
        *map(connection.scalar, marks),
        import_states(connection),
        [
            (one.asset, one.started_at, one.started_at <= now, one.cause_id, one.url)
            for one in confirmed(connection)
        ],
    ]


def who_has_left(connection: Connection) -> frozenset[str]:
    return frozenset(connection.scalars(select(deactivated.c.member)))


def keep_who_has_left(connection: Connection, members: Collection[str]) -> None:
    replace_rows(connection, deactivated, [{"member": storable(member)} for member in members])
