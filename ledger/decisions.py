"""The one way in for a person's decision, and so for every incident, verdict and DataHub write."""

from dataclasses import replace

from sqlalchemy import Connection, insert, select

from analysis.findings import Case, Decision, EpisodeFacts, State, WriteState
from analysis.plans import plan_hash
from ledger import chain, findings, outbox
from ledger.chain import Event
from ledger.codec import encode, plain, storable
from ledger.tables import decisions, feedback, incidents, series, writes

_COLUMNS = ("outcome", "user_id", "user_name", "at", "note", "severity", "cost", "currency", "verdict")


def decide(connection: Connection, case: Case, decision: Decision) -> bool:
    """False, with nothing recorded, unless the finding is at the case's version and allows the outcome."""
    if decision.outcome not in case.choices or not findings.move_on(connection, case, state=decision.outcome):
        return False
    decision = replace(decision, user_name=storable(decision.user_name), note=storable(decision.note))
    plan = case.plan_for(decision.outcome)
    seen = {"version": case.version, "plan_hash": plan_hash(plan)}
    row = insert(decisions).values(
        finding_id=case.id, **seen, **{name: getattr(decision, name) for name in _COLUMNS}
    )
    decision = replace(decision, id=connection.execute(row.returning(decisions.c.id)).scalar_one())
    entry = {name: value for name, value in plain(decision).items() if name != "writes"}
    chain.append(connection, Event.DECISION, case.id, {**seen, **entry}, decision.at)
    if isinstance(facts := case.finding.facts, EpisodeFacts):
        if decision.outcome is State.CONFIRMED:
            _record_incident(connection, replace(case, decisions=(decision,)), facts, decision)
        elif decision.verdict:
            _record_verdict(connection, facts, decision)
    if plan:
        pending = {"decision_id": decision.id, "state": WriteState.PENDING, "error": ""}
        connection.execute(
            insert(writes), [{"position": n, "step": encode(s), **pending} for n, s in enumerate(plan)]
        )
        outbox.write_back(connection, case.id, decision.id, decision.at)
    outbox.redraw(connection, case.id, decision.at)
    return True


def _record_incident(connection: Connection, case: Case, facts: EpisodeFacts, decision: Decision) -> None:
    incident = {
        "decision_id": decision.id,
        "asset": facts.asset.urn,
        "started_at": facts.episode.alerted_at,
        "cause_id": case.cause.change_id if case.cause else None,
    }
    connection.execute(insert(incidents).values(incident))
    payload = {**incident, "cause": plain(case.cause.change) if case.cause else None}
    chain.append(connection, Event.INCIDENT_CONFIRMED, case.id, payload, decision.at)


def _record_verdict(connection: Connection, facts: EpisodeFacts, decision: Decision) -> None:
    """It counts from the next reading on, so that a replay scores the earlier ones as they were scored."""
    name, alerted_at = facts.metric.name, facts.episode.alerted_at
    latest = connection.scalar(select(series.c.last_at).where(series.c.name == name)) or alerted_at
    row = {"series": name, "alerted_at": alerted_at, "verdict": decision.verdict, "given_after": latest}
    connection.execute(insert(feedback).values(decision_id=decision.id, **row))
