"""Confirmed and imported incidents, and what has become of those that were filed in DataHub."""

import json
from dataclasses import replace
from datetime import UTC, datetime

from sqlalchemy import Connection, insert, select

from analysis.catalog import urns
from analysis.evidence.precedent import PastChange
from analysis.evidence.risk_pattern import PREFIX
from analysis.findings import State, WriteState
from analysis.findings.finding import Case, Decision, Finding
from analysis.findings.overview import Incident
from analysis.findings.plans import RaiseIncident, Step
from analysis.incidents.assess import SomeCandidate, assess_backlog
from analysis.incidents.facts import Backlog, BacklogFacts
from ledger import chain, findings, history, outbox, tables
from ledger.chain import Event
from ledger.codec import decode, encode, storable
from ledger.kinds import Effects
from ledger.tables import changes, decisions, incidents, writes


class CandidateEffects(Effects[SomeCandidate]):
    def record(self, connection: Connection, case: Case[SomeCandidate], decision: Decision) -> None:
        if decision.outcome is State.CONFIRMED:
            finding, started_at = case.finding, case.facts.started_at
            incident = Incident(finding.subject, started_at, finding.title, decision.cause_id, None)
            _record_incident(connection, case, decision, incident)
            outbox.refresh(connection, decision.at)


class BacklogEffects(Effects[BacklogFacts]):
    def record(self, connection: Connection, case: Case[BacklogFacts], decision: Decision) -> None:
        """Records an approved import's incidents. Its changes were stored with the finding, in order."""
        stored = select(changes.c.id).where(changes.c.finding_id == case.id).order_by(changes.c.id)
        ids = connection.scalars(stored).all()
        for old in case.facts.backlog.incidents if decision.outcome is State.APPROVED else ():
            cause_id = None if old.cause is None else ids[old.cause]
            incident = Incident(old.asset, old.at, old.title, cause_id, None)
            _record_incident(connection, case, decision, incident)
        outbox.refresh(connection, decision.at)


def propose_backlog(connection: Connection, backlog: Backlog, now: datetime) -> Finding | None:
    """Proposes a team's past as one finding, unless all of it is on record or waits in an earlier card."""
    waiting = (case.facts.backlog for case in findings.of_kind(connection, BacklogFacts, State.OPEN))
    if any(replace(other, remarks=backlog.remarks) == backlog for other in waiting):
        return None
    finding = assess_backlog(backlog, history.past_changes(connection), history.confirmed(connection), now)
    finding_id = findings.add(connection, finding, State.OPEN) if finding else None
    if finding_id is None:
        return None
    rows = []
    for old in backlog.changes:
        author = old.author if urns.is_urn(old.author) else old.author.casefold()
        past = PastChange(0, f"import {finding_id}.{old.deploy}", old.at, old.change, finding_id=finding_id)
        rows.append(replace(past, author=author, documented=old.documented, author_left=old.author_left))
    history.add_changes(connection, rows)
    return finding


def filed(connection: Connection, urn: str | None = None) -> dict[str, tuple[int, bool]]:
    """Maps the incidents of upheld findings, or just this one, to their finding and whether they closed."""
    row = tables.findings.c
    query = select(writes.c.step, row.id, row.closed_incidents).select_from(
        writes.join(decisions).join(tables.findings)
    )
    query = history.standing(query).where(
        row.state.in_((State.APPROVED, State.CONFIRMED)),
        writes.c.state == WriteState.VERIFIED,
        writes.c.step.contains(encode(urn or "raise_incident"), autoescape=True),
    )
    return {
        step.urn: (finding_id, step.urn in closed.split())
        for text, finding_id, closed in connection.execute(query)
        if isinstance(step := decode(Step, text), RaiseIncident)
    }


def observe(connection: Connection, finding_id: int, urn: str, is_closed: bool, now: datetime) -> None:
    """Notes that someone else has resolved or reopened an incident, which changes what Resolve writes."""
    case = findings.by_id(connection, finding_id) if urn in filed(connection, urn) else None
    if case and (urn in case.closed_incidents) != is_closed:
        closed = " ".join(sorted(case.closed_incidents ^ {urn}))
        findings.compare_and_set(connection, case, closed_incidents=closed)
        payload = {"urn": urn, "is_resolved": is_closed}
        chain.append(connection, Event.INCIDENT_OBSERVED, case.id, payload, now)
        outbox.redraw(connection, case.id, now)


def with_causes(connection: Connection) -> list[Case]:
    """Loads the findings that have named a change as an incident's cause, even if that was undone."""
    naming = select(decisions.c.finding_id).join(incidents).where(incidents.c.cause_id.is_not(None))
    return findings.cases_where(connection, tables.findings.c.id.in_(naming))


def with_risk_patterns(connection: Connection) -> list[Case]:
    """Loads the findings whose decisions have written, or are about to write, a risk pattern."""
    wrote = select(decisions.c.finding_id).join(writes).where(writes.c.step.contains(PREFIX, autoescape=True))
    return findings.cases_where(connection, tables.findings.c.id.in_(wrote))


def _record_incident(connection: Connection, case: Case, decision: Decision, incident: Incident) -> None:
    row = {
        "decision_id": decision.id,
        "started_at": incident.started_at.astimezone(UTC),
        "cause_id": incident.cause_id,
    }
    row |= {"asset": storable(incident.asset), "title": storable(incident.title)}
    number = connection.scalar(insert(incidents).values(row).returning(incidents.c.id))
    cause = connection.scalar(select(changes.c.body).where(changes.c.id == incident.cause_id))
    payload = {"id": number, **row, "cause": json.loads(cause or "null")}
    chain.append(connection, Event.INCIDENT_CONFIRMED, case.id, payload, decision.at)
