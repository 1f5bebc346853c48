from dataclasses import replace

from analysis.findings import Severity, State
from analysis.findings.assessment import plan_writes
from analysis.findings.finding import Finding
from jobs.watch import Batches, Raise, Round, Watch, Withdraw
from ledger.job_outages import JobPurpose
from tests.toy.facts import OrphanFacts


class OrphanWatch(Watch):
    name = "ownership"
    duty = JobPurpose("Looking for tables with no owner", "they go unreported")

    def observe(self, current: Round) -> Batches:
        catalog = current.snapshot.catalog
        for urn in catalog.nodes:
            if catalog.sql(urn) and not catalog.owners(urn):
                facts = OrphanFacts(catalog.ref(urn))
                title = f"{facts.table.name} has no owner"
                finding = Finding(f"orphan:{urn}", title, Severity.MEDIUM, current.now, facts)
                plan = plan_writes(catalog, finding, urn, [], "OPERATIONAL", [title])
                yield [Raise(replace(finding, plan=plan))]

    def review(self, current: Round) -> Batches:
        for case in current.cases(OrphanFacts, State.OPEN):
            if current.snapshot.catalog.owners(case.finding.subject):
                yield [Withdraw(case, "it has an owner now")]
