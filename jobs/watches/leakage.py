"""After a sweep: audits serving and new model versions for leakage, and posts the verdicts that are news."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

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
from analysis.leakage.declared import LeakageOptions
from analysis.leakage.facts import LeakageFacts
from analysis.leakage.verdicts import Audit, CheckMethod
from jobs.watch import Batches, Raise, Round, Watch, Withdraw, revised
from jobs.watches.leakage_audits import ChangedAudits
from ledger.features import leakage as audits
from ledger.features.leakage import Audited
from ledger.job_outages import JobPurpose


class LeakageWatch(Watch):
    name = "leakage"
    duty = JobPurpose("Watching for leakage", "new model versions are not being audited")

    def __init__(self, options: LeakageOptions, rebuild: Callable[[Names, str], Rebuild | None]) -> None:
        """Takes the settings, and a function that rebuilds a model, or gives None if it has no scenario."""
        self.options, self.rebuild, self.settings = options, rebuild, fingerprint(repr(options))

    def observe(self, current: Round) -> Batches:
        snapshot, database = current.snapshot, current.database
        stored = database.query(audits.latest)
        rebuilds: dict[str, Rebuild | None] = {}
        for model in _watched(snapshot.catalog, stored):
            rebuild = stored[model].rebuild if model in stored else None
            rebuilds[model] = rebuild if rebuild and rebuild.features else self.rebuild(snapshot.names, model)
        changed = ChangedAudits(current, self.options, stored, rebuilds)
        alike: dict[str, list[Audit]] = {}
        for audit in changed.new_verdicts():
            alike.setdefault(audit.signature, []).append(audit)
        if alike:
            verdicts = _Verdicts(current, stored, rebuilds)
            yield from ([verdicts.raised(group)] for group in alike.values())
        by_finding: dict[int, list[Audited]] = {}
        for row in (database.query(audits.latest) if alike else stored).values():
            by_finding.setdefault(row.finding_id, []).append(row)
        for case in current.cases(LeakageFacts, State.OPEN):
            if not (rows := by_finding.get(case.id)):
                yield [Withdraw(case, "a later audit has replaced it")]
            # Filing a superseded version's leak would open an incident on a table that is repaired.
            elif case.facts.is_alarm and all(r.model not in rebuilds and changed.is_clear(r) for r in rows):
                yield [Withdraw(case, "a later version has replaced it, and its table is repaired")]
        yield changed.to_remember()

    def review(self, current: Round) -> Batches:
        """Keeps each card's word on whether its model is serving true."""
        for case in current.cases(LeakageFacts, State.OPEN, State.APPROVED):
            now = serving(current.snapshot.catalog, case.finding.subject).serving
            if now != case.facts.audit.serving:
                facts = replace(case.facts, audit=replace(case.facts.audit, serving=now))
                yield revised(case, replace(case.finding, facts=facts))


def _watched(catalog: Catalog, stored: Mapping[str, Audited]) -> list[str]:
    """Lists the models to audit, with the versions that came and were superseded between two sweeps."""
    models = serving_or_newest(catalog)
    for name in sorted({row.family for row in stored.values()}):
        line = versions(catalog, name)
        models += line[max((n + 1 for n, model in enumerate(line) if model in stored), default=len(line)) :]
    return list(dict.fromkeys(models))


class _Verdicts:
    """Turns one round's new verdicts into findings."""

    def __init__(
        self, current: Round, stored: Mapping[str, Audited], rebuilds: Mapping[str, Rebuild | None]
    ) -> None:
        self._current, self._stored, self._rebuilds = current, stored, rebuilds
        self._approved = current.cases(LeakageFacts, State.APPROVED)
        self._by_family: dict[str, list[Audited]] = {}
        for row in stored.values():
            self._by_family.setdefault(row.family, []).append(row)

    def raised(self, alike: Sequence[Audit]) -> Raise:
        """Makes one finding of the audits that have the very same verdict."""
        current, catalog = self._current, self._current.snapshot.catalog
        is_first = current.has_new_settings or not self._stored
        families = {audit.model.urn: family(catalog, audit.model.urn) for audit in alike}
        reasons, rows = {}, []
        with current.database.read() as connection:
            case_of = cache(partial(audits.case_of, connection))
            has_proof = cache(partial(audits.has_proof, connection))
            for audit in alike:
                model, was = audit.model.urn, self._stored.get(audit.model.urn)
                kin = self._by_family.get(families[model], ())
                earlier = [(row, case) for row in kin if (case := case_of(row.finding_id))]
                reasons[model] = _why_unposted(audit, earlier, is_first)
                first = was.first_finding_id if was and has_proof(was.first_finding_id) else None
                rows.append(audits.audit_row(audit, families[model], self._rebuilds[model], first))
        alike = sorted(alike, key=lambda audit: bool(reasons[audit.model.urn]))
        incidents = open_incidents(self._approved, set(families.values()), catalog)
        finding = assess_audit(alike, catalog, current.now, incidents)
        # A repair is worth telling wherever it closes an incident.
        unposted = "" if finding.plan and not finding.is_alarm else reasons[alike[0].model.urn]
        state = State.UNPOSTED if unposted else State.OPEN if finding.plan else State.NOTICE
        return Raise(finding, state, unposted, rows=rows)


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
