"""The changes that were seen or imported, and the confirmed incidents that still stand."""

from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import Connection, Select, delete, insert, select

from analysis.changes import Change
from analysis.findings import State
from analysis.origins import Origin
from analysis.precedent import PastChange
from analysis.timeline import Incident
from ledger.codec import decode, encode, storable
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
    """The database gives each its id."""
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
    if rows:
        connection.execute(insert(changes), rows)


def confirmed(connection: Connection) -> list[Incident]:
    """Oldest first."""
    columns = (incidents.c[name] for name in ("asset", "started_at", "title", "cause_id"))
    query = select(*columns, findings.c.url).select_from(incidents.join(decisions).join(findings))
    return [Incident(*row) for row in connection.execute(standing(query).order_by(incidents.c.started_at))]


def past_changes(connection: Connection) -> list[PastChange]:
    """Oldest first. An import's changes are samples once it is approved, and are gone if it is dismissed."""
    caused = {incident.cause_id: incident for incident in reversed(confirmed(connection))}
    query = select(changes, findings.c.kind.label("finding_kind"), findings.c.state).outerjoin(findings)
    found = []
    for row in connection.execute(query.order_by(changes.c.seen_at, changes.c.id)):
        is_imported, incident = row.finding_kind == "backlog", caused.get(row.id)
        if incident or not (is_imported and row.state == State.DISMISSED):
            found.append(
                PastChange(
                    *(
                        row.id,
                        row.deploy,
                        row.seen_at,
                        decode(Change, row.body),
                        decode(Origin | None, row.origin),
                    ),
                    *(row.author, row.documented, row.author_left),
                    is_sample=row.is_sample and (not is_imported or row.state == State.APPROVED),
                    finding_id=row.finding_id,
                    incident_at=incident.started_at if incident else None,
                    incident_url=incident.url if incident else None,
                )
            )
    return found


def who_has_left(connection: Connection) -> frozenset[str]:
    return frozenset(connection.scalars(select(deactivated.c.member)))


def keep_who_has_left(connection: Connection, members: Collection[str]) -> None:
    connection.execute(delete(deactivated))
    if members:
        connection.execute(insert(deactivated), [{"member": storable(member)} for member in members])
