"""The latest leakage audit of each model version, and what was known of it when it was first seen."""

from dataclasses import dataclass

from sqlalchemy import Connection, select

from analysis.facts import LeakageFacts
from analysis.findings import State
from analysis.leakage import Rebuild
from analysis.leakage.verdicts import Audit, Route, Standing
from ledger import findings
from ledger.codec import decode, encode, storable
from ledger.database import conflict_aware_insert
from ledger.tables import audits


@dataclass(frozen=True, slots=True)
class Audited:
    model: str
    family: str
    signature: str
    finding_id: int
    first_finding_id: int
    rebuild: Rebuild | None


def latest(connection: Connection) -> dict[str, Audited]:
    """By model, the least recently told first."""
    rows = connection.execute(select(audits).order_by(audits.c.finding_id))
    return {
        r.model: Audited(
            r.model,
            r.family,
            r.signature,
            r.finding_id,
            r.first_finding_id,
            decode(Rebuild | None, r.rebuild),
        )
        for r in rows
    }


def known(connection: Connection, own: Audited | None) -> tuple[Rebuild | None, Audit | None]:
    """The version's rebuild, and its first proof if that confirmed a leak that nobody dismissed."""
    first = _proof(connection, own.first_finding_id) if own else None
    return own.rebuild if own else None, first if first and first.standing is Standing.CONFIRMED else None


def record(connection: Connection, own: Audited) -> None:
    """An audit that settled nothing, as before the tables were tagged, gives way as the version's first."""
    model = storable(own.model)
    first = connection.scalar(select(audits.c.first_finding_id).where(audits.c.model == model))
    told = {"signature": own.signature, "finding_id": own.finding_id, "rebuild": encode(own.rebuild)}
    told["first_finding_id"] = first if first and _proof(connection, first) else own.first_finding_id
    statement = conflict_aware_insert(connection, audits).values(
        model=model, family=storable(own.family), **told
    )
    connection.execute(statement.on_conflict_do_update(index_elements=["model"], set_=told))


def _proof(connection: Connection, finding_id: int) -> Audit | None:
    case = findings.by_id(connection, finding_id)
    if (
        case is None
        or case.state is State.DISMISSED
        or not isinstance(facts := case.finding.facts, LeakageFacts)
    ):
        return None
    is_cleared = facts.audit.standing is Standing.CLEAR_FOR_RELEASE and facts.audit.route is Route.SQL_PROOF
    return facts.audit if is_cleared or facts.audit.standing is Standing.CONFIRMED else None
