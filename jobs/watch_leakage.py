"""After a sweep: audits each serving or newest version for leakage, and posts the verdicts that are news."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from analysis.assess.leakage import assess_audit
from analysis.catalog import Catalog
from analysis.findings import Case, LeakageFacts, State
from analysis.leakage import Rebuild
from analysis.leakage.audit import Auditor
from analysis.leakage.declared import LeakageOptions
from analysis.leakage.verdicts import Audit, Route
from analysis.models import family, serving_or_newest
from analysis.names import Names
from analysis.plans import fingerprint
from analysis.reasons import Verdict
from connectors.dbt.variants import variants
from ledger import audits, findings, marks
from ledger.audits import Audited
from ledger.database import Database
from ledger.mirror import Mirror

_MARK = "leakage"


@dataclass(frozen=True)
class LeakageWatch:
    database: Database
    mirror: Mirror
    options: LeakageOptions
    rebuild: Callable[[Names, str], Rebuild | None]  # None for a model with no scenario.
    clock: Callable[[], datetime]

    def run(self) -> None:
        snapshot, chosen = self.mirror.snapshot(), fingerprint(repr(self.options))
        with self.database.read() as connection:
            seen, stored = marks.read(connection, _MARK), audits.latest(connection)
        if not snapshot.generation or seen == (mark := f"{chosen} {snapshot.generation}"):
            return
        auditor = Auditor(snapshot.graph, self.options, variants)
        alike: dict[str, list[Audit]] = {}
        rebuilds: dict[str, Rebuild | None] = {}
        for model in serving_or_newest(snapshot.catalog):
            with self.database.read() as connection:
                rebuild, leaked = audits.known(connection, stored.get(model))
            rebuilds[model] = rebuild if rebuild and rebuild.features else self.rebuild(snapshot.names, model)
            if auditor.is_in_use or rebuilds[model]:
                audit = auditor.audit(model, rebuilds[model], leaked)
                if model not in stored or stored[model].signature != audit.signature:
                    alike.setdefault(audit.signature, []).append(audit)
        with self.database.write() as connection:
            if marks.advance(connection, _MARK, seen, mark):
                is_first = not (stored and seen.startswith(chosen))
                for own in alike.values():
                    _tell(connection, own, stored, rebuilds, snapshot.catalog, is_first, self.clock())
                _withdraw_replaced(connection, self.clock())


def _tell(
    connection: Connection,
    alike: Sequence[Audit],
    stored: Mapping[str, Audited],
    rebuilds: Mapping[str, Rebuild | None],
    catalog: Catalog,
    is_first: bool,
    now: datetime,
) -> None:
    families = {own.model.urn: family(catalog, own.model.urn) for own in alike}
    earlier = {
        model: [
            (row, case)
            for row in stored.values()
            if row.family == own and (case := findings.by_id(connection, row.finding_id))
        ]
        for model, own in families.items()
    }
    reasons = {own.model.urn: _why_unposted(own, earlier[own.model.urn], is_first) for own in alike}
    alike = sorted(alike, key=lambda own: bool(reasons[own.model.urn]))
    lead = alike[0].model.urn
    filed = next((case for _, case in reversed(earlier[lead]) if case.state is State.APPROVED), None)
    finding = assess_audit(alike, catalog, now, filed)
    # A repair is worth telling wherever it closes an incident.
    unposted = "" if finding.plan and not alike[0].standing.is_suspect else reasons[lead]
    state = State.UNPOSTED if unposted else State.OPEN if finding.plan else State.NOTICE
    if number := findings.add(connection, finding, state, unposted):
        signature = alike[0].signature
        audits.record(
            connection,
            [
                Audited(model, own, signature, number, number, rebuilds[model])
                for model, own in families.items()
            ],
        )


def _why_unposted(audit: Audit, earlier: Sequence[tuple[Audited, Case]], is_first: bool) -> str:
    """`earlier` holds the latest finding on each version of the model."""
    same = [case for row, case in earlier if row.signature == audit.signature]
    was = next((case.finding.facts for row, case in earlier if row.model == audit.model.urn), None)
    if any(case.state is State.DISMISSED for case in same) and audit.standing.is_suspect:
        return "the same verdict was dismissed for another version"
    if audit.standing.gate is Verdict.BLOCKED:
        return ""
    if is_first:
        return "it stood so when leakage was first checked"
    if isinstance(was, LeakageFacts):
        is_same = was.audit.standing is audit.standing and not audit.standing.is_suspect
        return "its verdict is as it was" if is_same else ""
    is_proved = audit.standing.gate is Verdict.CLEAR and audit.route is not Route.NO_PATH
    return "another version had the same verdict" if same and not is_proved else ""


def _withdraw_replaced(connection: Connection, now: datetime) -> None:
    current = {row.finding_id for row in audits.latest(connection).values()}
    for case in findings.of_kind(connection, "leakage", State.OPEN):
        if case.id not in current:
            findings.withdraw(connection, case, "a later audit has replaced it", now)
