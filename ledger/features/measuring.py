"""Each deploy's edits to SQL, the day's use of the warehouse, and requests to measure."""

from collections.abc import Collection, Sequence
from datetime import UTC, date, datetime

from sqlalchemy import Connection, func, select

from analysis.catalog.assets import Sql
from analysis.changes.definition import sql_key
from analysis.findings import UNDECIDED, State
from analysis.findings.finding import Case
from analysis.measuring.edits import SqlEdit
from ledger import chain, checkpoints, findings, tables
from ledger.chain import Event
from ledger.codec import decode, encode, storable
from ledger.database import insert_rows
from ledger.features.changes import keep_baseline
from ledger.tables import sql_baselines, sql_edits

MEASURABLE = (*UNDECIDED, State.QUIET)  # The states in which a finding can still take a measurement.
_SPENT, _ASKED = "warehouse seconds", "asked to measure "


def add_edits(connection: Connection, edits: Sequence[SqlEdit]) -> None:
    rows = []
    for edit in edits:
        keep_baseline(connection, edit.before)
        row = {"deploy": edit.deploy, "urn": storable(edit.urn), "partners": encode(edit.partners)}
        rows.append({**row, "baseline": sql_key(edit.before)})
    insert_rows(connection, sql_edits, rows)


def edits_since(connection: Connection, deploys: Collection[str]) -> list[SqlEdit]:
    """Loads the edits of these deploys and of every later one, oldest first."""
    row = sql_edits.c
    first = select(func.min(row.id)).where(row.deploy.in_(deploys)).scalar_subquery()
    query = select(row.urn, row.deploy, sql_baselines.c.body, row.partners).where(row.id >= first)
    query = query.join(sql_baselines, sql_baselines.c.key == row.baseline).order_by(row.id)
    return [
        SqlEdit(urn, deploy, decode(tuple[Sql, ...], before), decode(tuple[str, ...], partners))
        for urn, deploy, before, partners in connection.execute(query)
    ]


def last_edit(connection: Connection) -> int:
    return connection.scalar(select(func.max(sql_edits.c.id))) or 0


def edited_after(connection: Connection, edit: int) -> set[str]:
    return set(connection.scalars(select(sql_edits.c.urn).where(sql_edits.c.id > edit)))


def seconds_spent(connection: Connection, now: datetime) -> float:
    """Returns how long the warehouse has worked for measurements today, by UTC."""
    today = now.astimezone(UTC).date()
    day, seconds = checkpoints.decoded(connection, _SPENT, tuple[date, float], (today, 0.0))
    return seconds if day == today else 0.0


def spend(connection: Connection, seconds: float, now: datetime) -> None:
    total = seconds_spent(connection, now) + seconds
    checkpoints.put(connection, _SPENT, encode((now.astimezone(UTC).date(), total)))


def ask(connection: Connection, finding_id: int, user_id: str, now: datetime) -> None:
    """Has a finding measured whatever the budget, and records who wanted that."""
    if not is_asked(connection, finding_id):
        checkpoints.put(connection, f"{_ASKED}{finding_id}", user_id)
        chain.append(connection, Event.MEASUREMENT_ASKED, finding_id, {"user_id": user_id}, now)


def is_asked(connection: Connection, finding_id: int) -> bool:
    return bool(checkpoints.read(connection, f"{_ASKED}{finding_id}"))


def answer(connection: Connection, finding_id: int) -> None:
    checkpoints.forget(connection, f"{_ASKED}{finding_id}")


def touched_after(connection: Connection, entry: int, kinds: Collection[str]) -> tuple[list[Case], int]:
    """Loads the undecided findings that have a later entry in the chain, and returns its latest."""
    entries, row = tables.entries.c, tables.findings.c
    latest = connection.scalar(select(func.max(entries.seq))) or 0
    if latest == entry:
        return [], latest
    is_touched = row.id.in_(select(entries.finding_id).where(entries.seq > entry))
    is_waiting = row.kind.in_(kinds) & row.state.in_(MEASURABLE)
    return findings.cases_where(connection, is_waiting & is_touched), latest
