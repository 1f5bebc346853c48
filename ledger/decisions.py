"""The one way in for a person's decision, and so for every incident, verdict and DataHub write."""

from dataclasses import fields, replace
from datetime import UTC

from sqlalchemy import Connection, insert

from analysis.findings import State, WriteState
from analysis.findings.finding import Case, Decision
from analysis.findings.plans import plan_hash
from ledger import chain, findings, kinds, outbox
from ledger.chain import Event
from ledger.codec import encode, plain, storable
from ledger.tables import decisions, writes

_COLUMNS = [field.name for field in fields(Decision) if field.name not in ("id", "writes")]


def decide(connection: Connection, case: Case, decision: Decision) -> bool:
    """Records a decision and queues its writes, if the finding is at the case's version and allows it."""
    effects = kinds.effects(connection, case.facts)
    if decision.outcome not in case.choices or not (counted := effects.check(connection, case, decision)):
        return False
    decision, outcome = counted, counted.outcome
    reopened = {"state": State.OPEN, "closed_incidents": "", "route_at": decision.at}
    values = reopened if outcome is State.CORRECTED else {"state": outcome}
    if not findings.compare_and_set(connection, case, note="", **values):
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
    payload = {**seen, **entry, "plan": [plain(step) for step in plan]}
    chain.append(connection, Event.DECISION, case.id, payload, decision.at)
    effects.record(connection, case, decision)
    if plan:
        pending = {"decision_id": decision.id, "state": WriteState.PENDING, "error": ""}
        connection.execute(
            insert(writes), [{"position": n, "step": encode(s), **pending} for n, s in enumerate(plan)]
        )
        outbox.write_back(connection, case.id, decision.id, decision.at)
    outbox.redraw(connection, case.id, decision.at)
    if outcome is State.CORRECTED:
        outbox.refresh(connection, decision.at)
    return True
