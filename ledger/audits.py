"""The latest leakage audit of each model version, and what was known of it when it was first seen."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, select

from analysis.findings import LeakageFacts, State
from analysis.leakage import Rebuild
from analysis.leakage.verdicts import Audit, Standing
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
    """The version's rebuild, and its first audit if that confirmed a leak that nobody dismissed."""
    case = findings.by_id(connection, own.first_finding_id) if own else None
    facts = case.finding.facts if case and case.state is not State.DISMISSED else None
    is_leaky = isinstance(facts, LeakageFacts) and facts.audit.standing is Standing.CONFIRMED
    return own.rebuild if own else None, facts.audit if isinstance(facts, LeakageFacts) and is_leaky else None


def record(connection: Connection, rows: Sequence[Audited]) -> None:
    for own in rows:
        told = {"signature": own.signature, "finding_id": own.finding_id, "rebuild": encode(own.rebuild)}
        first = {
            "model": storable(own.model),
            "family": storable(own.family),
            "first_finding_id": own.first_finding_id,
        }
        statement = conflict_aware_insert(connection, audits).values(**first, **told)
        connection.execute(statement.on_conflict_do_update(index_elements=["model"], set_=told))
