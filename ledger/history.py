"""The changes that were seen or imported, and the confirmed incidents that still stand."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import date
from typing import Any

from sqlalchemy import Connection, Select, select

from analysis.changes import Change
from analysis.evidence.origins import Origin
from analysis.evidence.precedent import PastChange
from analysis.findings import State
from analysis.findings.overview import Incident
from ledger.codec import decode, encode, storable
from ledger.database import insert_rows, replace_rows
from ledger.tables import changes, deactivated, decisions, findings, incidents

_COLUMNS = ("deploy", "seen_at", "documented", "author_left", "is_sample", "finding_id")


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


def confirmed(connection: Connection) -> list[Incident]:
    """Lists the incidents, oldest first. An import's repeat of an asset and day counts only with a cause."""
    columns = (incidents.c[name] for name in ("asset", "started_at", "title", "cause_id"))
    query = select(*columns, findings.c.url, findings.c.id, findings.c.kind)
    query = standing(query.select_from(incidents.join(decisions).join(findings)))
    told_by: dict[tuple[str, date, bool], int] = {}
    kept = []
    order = (findings.c.kind == "backlog", incidents.c.cause_id.is_(None), incidents.c.id)
    for *fields, finding_id, kind in connection.execute(query.order_by(*order)):
        incident = replace(Incident(*fields), finding_id=finding_id)
        day = (incident.asset, incident.started_at.date())
        if kind != "backlog" or told_by.get((*day, bool(incident.cause_id)), finding_id) == finding_id:
            kept.append(incident)
            for with_cause in {False, bool(incident.cause_id)}:
                told_by.setdefault((*day, with_cause), finding_id)
    return sorted(kept, key=lambda incident: incident.started_at)


def past_changes(connection: Connection) -> list[PastChange]:
    """Lists the changes, oldest first. An import's are samples only while its approval stands.

    One that a sweep or another import has told already is left out, and that one takes its incident.
    """
    approvals = select(decisions.c.finding_id).where(decisions.c.outcome == State.APPROVED)
    approved = set(connection.scalars(standing(approvals)))
    query = select(changes, findings.c.kind.label("finding_kind"), findings.c.state).outerjoin(findings)
    rows = [(row, row.finding_kind == "backlog") for row in connection.execute(query.order_by(changes.c.id))]
    kept: dict[int, PastChange] = {}
    first: dict[object, PastChange] = {}
    told_as: dict[int, int] = {}
    marked = ((row, imported, imported and row.finding_id not in approved) for row, imported in rows)
    for row, is_imported, is_pending in sorted(marked, key=lambda each: each[1:]):
        past = PastChange(
            *(row.id, row.deploy, row.seen_at, decode(Change, row.body), decode(Origin | None, row.origin)),
            *(row.author, row.documented, row.author_left, row.is_sample and not is_pending, row.finding_id),
            is_pending=is_pending,
            is_withdrawn=row.state == State.WITHDRAWN,
        )
        same = first.setdefault(past.identity, past)
        if is_imported and same.finding_id != past.finding_id:
            told_as[past.id] = same.id
        elif not is_pending or row.state == State.OPEN:
            kept[past.id] = past
    for incident in reversed(confirmed(connection)):
        if cause := kept.get(told_as.get(incident.cause_id or 0, incident.cause_id or 0)):
            kept[cause.id] = replace(
                cause,
                incident_at=incident.started_at,
                incident_url=incident.url,
                incident_asset=incident.asset,
            )
    return sorted(kept.values(), key=lambda past: (past.seen_at, past.id))


def who_has_left(connection: Connection) -> frozenset[str]:
    return frozenset(connection.scalars(select(deactivated.c.member)))


def keep_who_has_left(connection: Connection, members: Collection[str]) -> None:
    replace_rows(connection, deactivated, [{"member": storable(member)} for member in members])
