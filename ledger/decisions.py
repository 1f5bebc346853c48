"""The one way in for a person's decision, and so for every incident and DataHub write."""

from dataclasses import replace

from sqlalchemy import Connection, insert

from analysis.findings import Case, Decision, EpisodeFacts, State, WriteState
from analysis.plans import plan_hash
from ledger import chain, findings, outbox
from ledger.chain import Event
from ledger.codec import encode, plain, storable
from ledger.tables import decisions, incidents, writes


def decide(connection: Connection, case: Case, decision: Decision) -> bool:
    """False, with nothing recorded, unless the finding is still open at the case's version."""
    if not findings.move_on(connection, case, state=decision.outcome):
        return False
    decision = replace(decision, user_name=storable(decision.user_name), note=storable(decision.note))
    seen = {"version": case.version, "plan_hash": plan_hash(case.finding.plan)}
    row = insert(decisions).values(
        finding_id=case.id,
        outcome=decision.outcome,
        user_id=decision.user_id,
        user_name=decision.user_name,
        at=decision.at,
        note=decision.note,
        **seen,
    )
    decision_id = connection.execute(row.returning(decisions.c.id)).scalar_one()
    chain.append(
        connection, Event.DECISION, case.id, {"id": decision_id, **seen, **plain(decision)}, decision.at
    )
    if decision.outcome is State.CONFIRMED and isinstance(case.finding.facts, EpisodeFacts):
        _record_incident(
            connection, replace(case, decision=decision), case.finding.facts, decision, decision_id
        )
    if decision.outcome is not State.DISMISSED and case.finding.plan:
        pending = {"decision_id": decision_id, "state": WriteState.PENDING, "error": ""}
        steps = [{"position": n, "step": encode(step), **pending} for n, step in enumerate(case.finding.plan)]
        connection.execute(insert(writes), steps)
        outbox.write_back(connection, case.id, decision_id, decision.at)
    outbox.redraw(connection, case.id, decision.at)
    return True


def _record_incident(
    connection: Connection, case: Case, facts: EpisodeFacts, decision: Decision, decision_id: int
) -> None:
    incident = {
        "decision_id": decision_id,
        "asset": facts.asset.urn,
        "started_at": facts.episode.alerted_at,
        "cause_id": case.cause.change_id if case.cause else None,
    }
    connection.execute(insert(incidents).values(incident))
    payload = {**incident, "cause": plain(case.cause.change) if case.cause else None}
    chain.append(connection, Event.INCIDENT_CONFIRMED, case.id, payload, decision.at)
