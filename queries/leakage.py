"""Whether a model's features leak its target."""

from collections.abc import Callable
from dataclasses import dataclass

from analysis.catalog.models import family, version_of
from analysis.findings import State
from analysis.graph.names import Names
from analysis.leakage import Rebuild
from analysis.leakage.assess import assess_audit
from analysis.leakage.audit import Auditor
from analysis.leakage.declared import LeakageOptions
from analysis.leakage.verdicts import Audit, with_sweep_error
from connectors.dbt.variants import variants
from queries.query import PrivateError, Query, QueryContext


@dataclass(frozen=True)
class AuditQuery(Query[Audit]):
    urn: str  # A model version, or a group for its newest.
    options: LeakageOptions
    rebuild: Callable[[Names, str], Rebuild | None] | None = None  # Without it, the stored rebuild is used.
    uses_records: bool = True
    posts_card: bool = False  # For a verdict that a person could file, if that has none.

    def answer(self, context: QueryContext) -> Audit:
        model, stored, leaked = version_of(context.catalog, self.urn), None, None
        if self.uses_records:
            from ledger.features import leakage as audits

            with context.records().database.read() as connection:
                stored, leaked = audits.known(connection, audits.of_model(connection, model))
        rebuild = self.rebuild(context.names, model) if self.rebuild else stored
        audit = Auditor(context.names.graph, self.options, variants).audit(model, rebuild, leaked)
        if self.posts_card:
            _post(context, audit, rebuild)
        return with_sweep_error(audit, context.sweep_error)


def _post(context: QueryContext, audit: Audit, rebuild: Rebuild | None) -> None:
    from ledger import findings
    from ledger.features import leakage as audits

    records, model = context.records(), audit.model.urn
    finding = assess_audit([audit], context.catalog, context.now)
    with records.database.read() as connection:
        row = audits.of_model(connection, model)
        case = audits.case_of(connection, row.finding_id) if row else None
    if not records.viewer.may_see_unrouted(finding) or (case and not records.viewer.may_see(case)):
        raise PrivateError
    is_told = row and row.signature == audit.signature and case and case.state is not State.UNPOSTED
    with records.database.write() as connection:
        is_untold = finding.plan and not is_told and audits.of_model(connection, model) == row
        if is_untold and (number := findings.add(connection, finding, State.OPEN, asked=True)):
            audits.record(connection, audit, family(context.catalog, model), number, rebuild)
