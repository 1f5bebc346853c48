"""After a sweep: audits serving and new model versions for leakage, and posts the verdicts that are news."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from sqlalchemy import Connection

from analysis.catalog.catalog import Catalog
from analysis.catalog.models import family, serving_or_newest, versions
from analysis.catalog.serving import serving
from analysis.findings import State
from analysis.findings.delivery import Unsent
from analysis.findings.finding import Case
from analysis.findings.plans import fingerprint
from analysis.gate import GateVerdict
from analysis.graph.names import Names
from analysis.leakage import Rebuild
from analysis.leakage.assess import assess_audit, open_incidents
from analysis.leakage.audit import Auditor
from analysis.leakage.declared import LeakageOptions
from analysis.leakage.facts import LeakageFacts
from analysis.leakage.verdicts import Audit, CheckMethod, LeakageVerdict
from connectors.dbt.variants import variants
from jobs.watch import Batches, Raise, Round, Watch, Withdraw, revised
from ledger.features import leakage as audits
from ledger.features.leakage import Audited
from ledger.job_outages import JobPurpose

_AT_ONCE = 10


class LeakageWatch(Watch):
    name = "leakage"
    duty = JobPurpose("Watching for leakage", "new model versions are not being audited")

    def __init__(self, options: LeakageOptions, rebuild: Callable[[Names, str], Rebuild | None]) -> None:
        """Takes the settings, and a function that rebuilds a model, or gives None if it has no scenario."""
        self.options, self.rebuild, self.settings = options, rebuild, fingerprint(repr(options))

    def observe(self, current: Round) -> Batches:
        snapshot, database = current.snapshot, current.database
        stored = database.query(audits.latest)
        auditor = Auditor(snapshot.graph, self.options, variants)
        alike: dict[str, list[Audit]] = {}
        rebuilds: dict[str, Rebuild | None] = {}
        for model in _watched(snapshot.catalog, stored):
            rebuild, leaked = database.query(audits.known, stored.get(model))
            rebuilds[model] = rebuild if rebuild and rebuild.features else self.rebuild(snapshot.names, model)
            if auditor.is_in_use or rebuilds[model]:
                audit = auditor.audit(model, rebuilds[model], leaked)
                if model not in stored or stored[model].signature != audit.signature:
                    alike.setdefault(audit.signature, []).append(audit)
        approved = current.cases(LeakageFacts, State.APPROVED) if alike else []
        news = (_raised(current, group, stored, rebuilds, approved) for group in alike.values())
        while batch := list(islice(news, _AT_ONCE)):
            yield batch
        with database.read() as connection:
            latest = audits.latest(connection).values()
        for case in current.cases(LeakageFacts, State.OPEN):
            rows = [row for row in latest if row.finding_id == case.id]
            # Filing a superseded version's leak would open an incident on a table that is repaired.
            is_moot = case.facts.is_alarm and all(
                row.model not in rebuilds
                and auditor.audit(row.model, row.rebuild).standing is LeakageVerdict.CLEAR_FOR_RELEASE
                for row in rows
            )
            if not rows:
                yield [Withdraw(case, "a later audit has replaced it")]
            elif is_moot:
                yield [Withdraw(case, "a later version has replaced it, and its table is repaired")]

    def review(self, current: Round) -> Batches:
        """Keeps each card's word on whether its model is serving true."""
        for case in current.cases(LeakageFacts, State.OPEN, State.APPROVED):
            now = serving(current.snapshot.catalog, case.finding.subject).serving
            facts = replace(case.facts, audit=replace(case.facts.audit, serving=now))
            yield revised(case, replace(case.finding, facts=facts))


def _watched(catalog: Catalog, stored: Mapping[str, Audited]) -> list[str]:
    """Lists the models to audit, with the versions that came and were superseded between two sweeps."""
    models = serving_or_newest(catalog)
    for name in sorted({row.family for row in stored.values()}):
        line = versions(catalog, name)
        models += line[max((n + 1 for n, model in enumerate(line) if model in stored), default=len(line)) :]
    return list(dict.fromkeys(models))


def _raised(
    current: Round,
    alike: Sequence[Audit],
    stored: Mapping[str, Audited],
    rebuilds: Mapping[str, Rebuild | None],
    approved: Sequence[Case],
) -> Raise:
    """Makes one finding of the audits that have the very same verdict."""
    catalog, is_first = current.snapshot.catalog, current.has_new_settings or not stored
    families = {audit.model.urn: family(catalog, audit.model.urn) for audit in alike}
    reasons = {}
    for audit in alike:
        kin = (row for row in stored.values() if row.family == families[audit.model.urn])
        with current.database.read() as connection:
            earlier = [(row, case) for row in kin if (case := audits.case_of(connection, row.finding_id))]
        reasons[audit.model.urn] = _why_unposted(audit, earlier, is_first)
    alike = sorted(alike, key=lambda audit: bool(reasons[audit.model.urn]))
    incidents = open_incidents(approved, set(families.values()), catalog)
    finding = assess_audit(alike, catalog, current.now, incidents)
    # A repair is worth telling wherever it closes an incident.
    unposted = "" if finding.plan and not finding.is_alarm else reasons[alike[0].model.urn]

    def remember(connection: Connection, finding_id: int) -> None:
        for audit in alike:
            audits.record(connection, audit, families[audit.model.urn], finding_id, rebuilds[audit.model.urn])

    state = State.UNPOSTED if unposted else State.OPEN if finding.plan else State.NOTICE
    return Raise(finding, state, unposted, remember)


def _why_unposted(audit: Audit, earlier: Sequence[tuple[Audited, Case[LeakageFacts]]], is_first: bool) -> str:
    """Returns why the audit is no news, if so. `earlier` has the latest finding on each version."""
    same = [case for row, case in earlier if row.signature == audit.signature]
    was = next((case.finding.facts for row, case in earlier if row.model == audit.model.urn), None)
    if any(case.state is State.DISMISSED for case in same) and audit.standing.is_suspect:
        return Unsent.DISMISSED_BEFORE
    if audit.standing.gate is GateVerdict.BLOCKED:
        return ""
    if is_first:
        return Unsent.FIRST_AUDIT
    if was:
        is_same = was.audit.standing is audit.standing and not audit.standing.is_suspect
        return Unsent.SAME_VERDICT if is_same else ""
    is_proved = audit.standing.gate is GateVerdict.CLEAR and audit.route is not CheckMethod.NO_PATH
    return Unsent.SAME_AS_OTHER_VERSION if same and not is_proved else ""
