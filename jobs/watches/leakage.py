"""After a sweep: audits serving and new model versions for leakage, and posts the verdicts that are news."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from analysis.catalog.catalog import Catalog
from analysis.catalog.models import family, serving_or_newest, versions
from analysis.findings.delivery import Unsent
from analysis.findings.facts import LeakageFacts
from analysis.findings.finding import Case, State
from analysis.findings.plans import fingerprint
from analysis.gate.reasons import Verdict
from analysis.graph.names import Names
from analysis.leakage import Rebuild
from analysis.leakage.assess import assess_audit, open_incidents
from analysis.leakage.audit import Auditor
from analysis.leakage.declared import LeakageOptions
from analysis.leakage.verdicts import Audit, Route, Standing
from connectors.dbt.variants import variants
from ledger import findings, marks
from ledger.database import Database
from ledger.features import leakage as audits
from ledger.features.leakage import Audited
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
        mark = f"{chosen} {snapshot.generation}"
        with self.database.read() as connection:
            seen = marks.read(connection, _MARK)
            if seen == mark or not snapshot.generation:
                return
            stored = audits.latest(connection)
            waiting = {case.id for case in findings.of_kind(connection, "leakage", State.OPEN)}
        auditor, catalog = Auditor(snapshot.graph, self.options, variants), snapshot.catalog
        alike: dict[str, list[Audit]] = {}
        rebuilds: dict[str, Rebuild | None] = {}
        for model in _watched(catalog, stored):
            with self.database.read() as connection:
                rebuild, leaked = audits.known(connection, stored.get(model))
            rebuilds[model] = rebuild if rebuild and rebuild.features else self.rebuild(snapshot.names, model)
            if auditor.is_in_use or rebuilds[model]:
                audit = auditor.audit(model, rebuilds[model], leaked)
                if model not in stored or stored[model].signature != audit.signature:
                    alike.setdefault(audit.signature, []).append(audit)
        # Filing a superseded version's leak would open an incident on a table that is repaired.
        superseded = (
            row for row in stored.values() if row.finding_id in waiting and row.model not in rebuilds
        )
        moot = {
            row.model
            for row in superseded
            if auditor.audit(row.model, row.rebuild).standing is Standing.CLEAR_FOR_RELEASE
        }
        with self.database.write() as connection:
            if marks.advance(connection, _MARK, seen, mark):
                is_first = not (stored and seen.startswith(chosen))
                for own in alike.values():
                    _tell(connection, own, stored, rebuilds, catalog, is_first, self.clock())
                _withdraw_replaced(connection, moot, self.clock())


def _watched(catalog: Catalog, stored: Mapping[str, Audited]) -> list[str]:
    """With the versions that came and were superseded between two sweeps."""
    models = serving_or_newest(catalog)
    lines = (versions(catalog, own) for own in sorted({row.family for row in stored.values()}))
    since = (
        line[max((n + 1 for n, own in enumerate(line) if own in stored), default=len(line)) :]
        for line in lines
    )
    return list(dict.fromkeys([*models, *(model for line in since for model in line)]))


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
    reasons = {}
    for own in alike:
        kin = (row for row in stored.values() if row.family == families[own.model.urn])
        earlier = [(row, case) for row in kin if (case := findings.by_id(connection, row.finding_id))]
        reasons[own.model.urn] = _why_unposted(own, earlier, is_first)
    alike = sorted(alike, key=lambda own: bool(reasons[own.model.urn]))
    filed = open_incidents(
        findings.of_kind(connection, "leakage", State.APPROVED), set(families.values()), catalog
    )
    finding = assess_audit(alike, catalog, now, filed)
    # A repair is worth telling wherever it closes an incident.
    unposted = "" if finding.plan and not alike[0].standing.is_suspect else reasons[alike[0].model.urn]
    state = State.UNPOSTED if unposted else State.OPEN if finding.plan else State.NOTICE
    if number := findings.add(connection, finding, state, unposted):
        for own in alike:
            audits.record(connection, own, families[own.model.urn], number, rebuilds[own.model.urn])


def _why_unposted(audit: Audit, earlier: Sequence[tuple[Audited, Case]], is_first: bool) -> str:
    """`earlier` holds the latest finding on each version of the model."""
    same = [case for row, case in earlier if row.signature == audit.signature]
    was = next((case.finding.facts for row, case in earlier if row.model == audit.model.urn), None)
    if any(case.state is State.DISMISSED for case in same) and audit.standing.is_suspect:
        return Unsent.DISMISSED_BEFORE
    if audit.standing.gate is Verdict.BLOCKED:
        return ""
    if is_first:
        return Unsent.FIRST_AUDIT
    if isinstance(was, LeakageFacts):
        is_same = was.audit.standing is audit.standing and not audit.standing.is_suspect
        return Unsent.SAME_VERDICT if is_same else ""
    is_proved = audit.standing.gate is Verdict.CLEAR and audit.route is not Route.NO_PATH
    return Unsent.SAME_AS_OTHER_VERSION if same and not is_proved else ""


def _withdraw_replaced(connection: Connection, moot: set[str], now: datetime) -> None:
    rows = audits.latest(connection).values()
    for case in findings.of_kind(connection, "leakage", State.OPEN):
        models = {row.model for row in rows if row.finding_id == case.id}
        if not models:
            findings.withdraw(connection, case, "a later audit has replaced it", now)
        elif (
            models <= moot
            and isinstance(facts := case.finding.facts, LeakageFacts)
            and facts.audit.standing.is_suspect
        ):
            findings.withdraw(
                connection, case, "a later version has replaced it, and its table is repaired", now
            )
