"""Stores findings and loads them as cases. Each change also enters the chain and redraws the card."""

from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, func, select, update

from analysis.findings import (
    Case,
    ChangeFacts,
    Decision,
    EpisodeFacts,
    Finding,
    State,
    WriteProgress,
    WriteState,
)
from analysis.plans import plan_hash
from ledger import chain, outbox
from ledger.chain import Event
from ledger.codec import decode, encode, plain, storable
from ledger.database import conflict_aware_insert
from ledger.tables import decisions, findings, incidents, writes


def add(connection: Connection, finding: Finding, state: State, note: str = "") -> int | None:
    """Returns the new id, or None if a finding with this key exists."""
    row = {"key": finding.key, "kind": finding.facts.kind, "state": state, "version": 1, "note": note}
    statement = conflict_aware_insert(connection, findings).values(
        subject=_subject(finding), **row, **_content(finding)
    )
    finding_id: int | None = connection.scalar(statement.on_conflict_do_nothing().returning(findings.c.id))
    if finding_id is not None:
        payload = {"state": state, "note": note, **_entry(finding, 1)}
        chain.append(connection, Event.FINDING_CREATED, finding_id, payload, finding.found_at)
        if state is not State.UNPOSTED:
            outbox.redraw(connection, finding_id, finding.found_at)
    return finding_id


def revise(connection: Connection, case: Case, finding: Finding, note: str, now: datetime) -> None:
    """Replace an open finding, so that the buttons of its earlier card stop working."""
    if move_on(connection, case, note=storable(note), **_content(finding)):
        payload = {"note": note, **_entry(finding, case.version + 1)}
        chain.append(connection, Event.FINDING_REVISED, case.id, payload, now)
        outbox.redraw(connection, case.id, now)


def withdraw(connection: Connection, case: Case, note: str, now: datetime) -> None:
    if move_on(connection, case, state=State.WITHDRAWN, note=storable(note)):
        chain.append(connection, Event.FINDING_WITHDRAWN, case.id, {"note": note}, now)
        outbox.redraw(connection, case.id, now)


def annotate(connection: Connection, case: Case, finding: Finding, now: datetime) -> None:
    """Update facts that change no write, such as a metric's recovery. The card's buttons stay good."""
    unmoved = (findings.c.id == case.id) & (findings.c.version == case.version)
    if connection.execute(update(findings).where(unmoved).values(body=encode(finding))).rowcount:
        chain.append(connection, Event.FINDING_REVISED, case.id, _entry(finding, case.version), now)
        outbox.redraw(connection, case.id, now)


def move_on(connection: Connection, case: Case, **values: object) -> bool:
    """Compare and set: changes the finding only if it is still open and at the case's version."""
    unmoved = (
        (findings.c.id == case.id) & (findings.c.version == case.version) & (findings.c.state == State.OPEN)
    )
    return bool(
        connection.execute(
            update(findings).where(unmoved).values(version=case.version + 1, **values)
        ).rowcount
    )


def place(connection: Connection, finding_id: int, channel: str, ts: str) -> None:
    connection.execute(update(findings).where(findings.c.id == finding_id).values(channel=channel, ts=ts))


def by_id(connection: Connection, finding_id: int) -> Case | None:
    return next(iter(_cases(connection, findings.c.id == finding_id)), None)


def by_key(connection: Connection, key: str) -> Case | None:
    return next(iter(_cases(connection, findings.c.key == key)), None)


def by_message(connection: Connection, channel: str, ts: str) -> Case | None:
    return next(iter(_cases(connection, (findings.c.channel == channel) & (findings.c.ts == ts))), None)


def in_state(connection: Connection, *states: State) -> list[Case]:
    return _cases(connection, findings.c.state.in_(states))


def ids_in_state(connection: Connection, *states: State) -> set[int]:
    return set(connection.scalars(select(findings.c.id).where(findings.c.state.in_(states))))


def latest_episode(connection: Connection, metric: str) -> Case | None:
    own = (findings.c.kind == "episode") & (findings.c.subject == storable(metric.casefold()))
    return by_id(connection, connection.scalar(select(func.max(findings.c.id)).where(own)) or 0)


def _subject(finding: Finding) -> str:
    match facts := finding.facts:
        case EpisodeFacts():
            return storable(facts.metric.casefold())
        case ChangeFacts():
            return storable(facts.asset.urn)
    return ""


def _content(finding: Finding) -> dict[str, str]:
    return {"body": encode(finding), "plan_hash": plan_hash(finding.plan)}


def _entry(finding: Finding, version: int) -> dict[str, object]:
    return {"version": version, "plan_hash": plan_hash(finding.plan), "finding": plain(finding)}


def _cases(connection: Connection, condition: ColumnElement[bool]) -> list[Case]:
    rows = connection.execute(select(findings).where(condition).order_by(findings.c.id)).all()
    return [_case(connection, row) for row in rows]


def _case(connection: Connection, row: Row[Any]) -> Case:
    latest = (
        select(decisions, incidents.c.cause_id).outerjoin(incidents).where(decisions.c.finding_id == row.id)
    )
    decision, progress = None, []
    if made := connection.execute(latest.order_by(decisions.c.id.desc())).first():
        decision = Decision(
            State(made.outcome), made.user_id, made.user_name, made.at, made.note, made.cause_id
        )
        steps = select(writes.c.state, writes.c.error).where(writes.c.decision_id == made.id)
        done = connection.execute(steps.order_by(writes.c.position))
        progress = [WriteProgress(WriteState(state), error) for state, error in done]
    finding = decode(Finding, row.body)
    return Case(
        row.id,
        row.version,
        State(row.state),
        finding,
        row.note,
        decision,
        tuple(progress),
        row.channel,
        row.ts,
    )
