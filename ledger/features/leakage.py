"""The latest leakage audit of each model version, and what was known of it when it was first seen."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import chain
from typing import Any

from sqlalchemy import Connection, Row, select

from analysis.catalog.catalog import Catalog
from analysis.catalog.models import family
from analysis.evidence.repairs import LeakAndSequels
from analysis.findings import Severity, State
from analysis.findings.finding import Case
from analysis.leakage import Rebuild
from analysis.leakage.facts import LeakageFacts
from analysis.leakage.verdicts import Audit, CheckMethod, LeakageVerdict
from ledger import findings, staging, tables
from ledger.codec import decode, encode, storable
from ledger.staging import NEW_FINDING, RowChange
from ledger.tables import audits

_LATEST_LEAKS, _MOST_SEQUELS = 50, 10


@dataclass(frozen=True, slots=True)
class Audited:
    model: str
    family: str
    signature: str
    finding_id: int
    first_finding_id: int
    rebuild: Rebuild | None


def latest(connection: Connection) -> dict[str, Audited]:
    """Returns each model's latest audit, the least recently told first."""
    rows = connection.execute(select(audits).order_by(audits.c.finding_id))
    return {row.model: _audited(row) for row in rows}


def of_model(connection: Connection, model: str) -> Audited | None:
    row = connection.execute(select(audits).where(audits.c.model == storable(model))).first()
    return _audited(row) if row else None


def case_of(connection: Connection, finding_id: int) -> Case[LeakageFacts] | None:
    return next(iter(findings.where(connection, LeakageFacts, tables.findings.c.id == finding_id)), None)


def leaks_with_sequels(connection: Connection, catalog: Catalog) -> list[LeakAndSequels]:
    """Pairs each of the latest findings of a leak with the next verdicts on any version of its model."""
    row = tables.findings.c
    query = select(row.id, row.asset, row.severity).where(row.kind == LeakageFacts.kind).order_by(row.id)
    lines: dict[str, list[int]] = defaultdict(list)
    leaks = []
    for number, model, severity in connection.execute(query):
        (line := lines[family(catalog, model)]).append(number)
        if severity in (Severity.CRITICAL, Severity.HIGH):
            leaks.append((line, len(line) - 1))
    runs = [line[at : at + 1 + _MOST_SEQUELS] for line, at in leaks[-_LATEST_LEAKS:] if at + 1 < len(line)]
    cases = findings.where(connection, LeakageFacts, row.id.in_(set(chain(*runs)))) if runs else ()
    found = {case.id: case.finding for case in cases}
    return [(found[leak], [found[number] for number in sequels]) for leak, *sequels in runs]


def known(connection: Connection, row: Audited | None) -> tuple[Rebuild | None, Audit | None]:
    """Returns the version's rebuild, and its first proof if that confirmed a leak nobody dismissed."""
    first = _proof(connection, row.first_finding_id) if row else None
    leak = first if first and first.standing is LeakageVerdict.CONFIRMED else None
    return row.rebuild if row else None, leak


def may_have_leaked(connection: Connection) -> set[int]:
    """Returns the ids of findings among which are all whose leak `known` can return, without decoding any."""
    row = tables.findings.c
    is_grave = row.severity.in_([Severity.CRITICAL, Severity.HIGH]) & (row.state != State.DISMISSED)
    return set(connection.scalars(select(row.id).where(row.kind == LeakageFacts.kind, is_grave)))


def on_open_cards(connection: Connection) -> list[str]:
    """Lists the models whose latest finding is open."""
    query = select(audits.c.model).join(tables.findings, tables.findings.c.id == audits.c.finding_id)
    return list(connection.scalars(query.where(tables.findings.c.state == State.OPEN)))


def record(
    connection: Connection, audit: Audit, family: str, finding_id: int, rebuild: Rebuild | None
) -> None:
    was = of_model(connection, audit.model.urn)
    first = was.first_finding_id if was and has_proof(connection, was.first_finding_id) else None
    staging.write(connection, [audit_row(audit, family, rebuild, first)], finding_id)


def audit_row(audit: Audit, family: str, rebuild: Rebuild | None, first: int | None) -> RowChange:
    """Makes a new finding a version's latest audit. It is the first too, if no `first` settled anything."""
    return staging.stored(
        audits,
        model=storable(audit.model.urn),
        family=storable(family),
        signature=audit.signature,
        finding_id=NEW_FINDING,
        first_finding_id=first or NEW_FINDING,
        rebuild=encode(rebuild),
    )


def has_proof(connection: Connection, finding_id: int) -> bool:
    return _proof(connection, finding_id) is not None


def _audited(row: Row[Any]) -> Audited:
    model, line, signature, finding_id, first, rebuild = tuple[Any, ...](row)
    rebuilt = None if rebuild == "null" else decode(Rebuild, rebuild)
    return Audited(model, line, signature, finding_id, first, rebuilt)


def _proof(connection: Connection, finding_id: int) -> Audit | None:
    """Returns the finding's audit, if that proved a leak or the lack of one and nobody dismissed it."""
    if not (case := case_of(connection, finding_id)) or case.state is State.DISMISSED:
        return None
    audit = case.facts.audit
    is_cleared = audit.standing is LeakageVerdict.CLEAR_FOR_RELEASE and audit.route is CheckMethod.SQL_PROOF
    return audit if is_cleared or audit.standing is LeakageVerdict.CONFIRMED else None
