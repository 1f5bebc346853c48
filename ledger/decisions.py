"""The one way in for a person's decision, and so for every incident, verdict and DataHub write."""

import json
from dataclasses import replace
from datetime import UTC

from sqlalchemy import Connection, insert, select

from analysis.findings.facts import BacklogFacts, CandidateFacts, EpisodeFacts, HoldFacts, RecallFacts
from analysis.findings.finding import Case, Decision, State, WriteState
from analysis.findings.plans import plan_hash
from analysis.findings.timeline import Incident
from ledger import chain, findings, outbox
from ledger.chain import Event
from ledger.codec import encode, plain, storable
from ledger.features import recall as holds
from ledger.tables import changes, decisions, feedback, incidents, series, writes

_COLUMNS = (
    "outcome",
    "user_id",
    "user_name",
    "at",
    "note",
    "cause_id",
    "severity",
    "cost",
    "currency",
    "verdict",
    "with_unknown",
)


def decide(connection: Connection, case: Case, decision: Decision) -> bool:
    """False, with nothing recorded, unless the finding is at the case's version and allows the outcome."""
    if decision.outcome not in case.choices or not (counted := _as_counted(connection, case, decision)):
        return False
    decision, outcome = counted, counted.outcome
    if not findings.compare_and_set(
        connection, case, state=State.OPEN if outcome is State.CORRECTED else outcome, note=""
    ):
        return False
    decision = replace(
        decision,
        at=decision.at.astimezone(UTC),
        user_name=storable(decision.user_name),
        note=storable(decision.note),
    )
    plan = case.plan_for(outcome, decision.cause_id, decision.with_unknown)
    seen = {"version": case.version, "plan_hash": plan_hash(plan)}
    row = insert(decisions).values(
        finding_id=case.id, **seen, **{name: getattr(decision, name) for name in _COLUMNS}
    )
    decision = replace(decision, id=connection.execute(row.returning(decisions.c.id)).scalar_one())
    entry = {name: value for name, value in plain(decision).items() if name != "writes"}
    chain.append(
        connection,
        Event.DECISION,
        case.id,
        {**seen, **entry, "plan": [plain(step) for step in plan]},
        decision.at,
    )
    facts = case.finding.facts
    if outcome is State.CONFIRMED and isinstance(facts, CandidateFacts):
        incident = Incident(facts.asset.urn, facts.began, case.finding.title, decision.cause_id, None)
        _record_incident(connection, case, decision, incident)
    elif outcome is State.APPROVED and isinstance(facts, BacklogFacts):
        _record_backlog(connection, case, facts, decision)
    elif outcome is State.APPROVED and isinstance(facts, HoldFacts):
        holds.apply(connection, case, decision)
    elif decision.verdict and isinstance(facts, EpisodeFacts):
        _record_verdict(connection, facts, decision)
    if plan:
        pending = {"decision_id": decision.id, "state": WriteState.PENDING, "error": ""}
        connection.execute(
            insert(writes), [{"position": n, "step": encode(s), **pending} for n, s in enumerate(plan)]
        )
        outbox.write_back(connection, case.id, decision.id, decision.at)
    outbox.redraw(connection, case.id, decision.at)
    if outcome in (State.CONFIRMED, State.CORRECTED) or isinstance(facts, BacklogFacts | HoldFacts):
        outbox.refresh(connection, decision.at)
    return True


def _as_counted(connection: Connection, case: Case, decision: Decision) -> Decision | None:
    """An approval that needs a second counts as an endorsement. None if it may not be made."""
    facts, first = case.finding.facts, case.endorsement
    if decision.outcome is not State.APPROVED or not isinstance(facts, HoldFacts):
        return replace(decision, with_unknown=False)
    if not holds.is_current(connection, facts) or (first and first.user_id == decision.user_id):
        return None
    decision = replace(decision, with_unknown=first.with_unknown) if first else decision
    if isinstance(facts, RecallFacts) and not case.plan_for(State.APPROVED, None, decision.with_unknown):
        return None
    is_first = first is None and case.escalation(decision.with_unknown)
    return replace(decision, outcome=State.ENDORSED) if is_first else decision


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


def _record_backlog(connection: Connection, case: Case, facts: BacklogFacts, decision: Decision) -> None:
    """Its changes were stored with the finding, in order."""
    ids = connection.scalars(
        select(changes.c.id).where(changes.c.finding_id == case.id).order_by(changes.c.id)
    ).all()
    for old in facts.backlog.incidents:
        cause_id = None if old.cause is None else ids[old.cause]
        _record_incident(connection, case, decision, Incident(old.asset, old.at, old.title, cause_id, None))


def _record_verdict(connection: Connection, facts: EpisodeFacts, decision: Decision) -> None:
    """It counts from the next reading on, so that a replay scores the earlier ones as they were scored."""
    name, alerted_at = facts.metric.name, facts.episode.alerted_at
    latest = connection.scalar(select(series.c.last_at).where(series.c.name == name)) or alerted_at
    row = {"series": name, "alerted_at": alerted_at, "verdict": decision.verdict, "given_after": latest}
    connection.execute(insert(feedback).values(decision_id=decision.id, **row))
