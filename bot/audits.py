"""Audits a model for leakage on demand."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from analysis.catalog.models import family, version_of
from analysis.findings.finding import State
from analysis.leakage.assess import assess_audit
from analysis.leakage.audit import Auditor
from analysis.leakage.declared import LeakageOptions
from analysis.leakage.verdicts import Audit, doubted
from connectors.dbt.variants import variants
from ledger import findings
from ledger.database import Database
from ledger.features import leakage as audits
from ledger.mirror import Snapshot
from ledger.privacy import Viewer


@dataclass(frozen=True)
class Audits:
    database: Database
    options: LeakageOptions
    clock: Callable[[], datetime]

    def audit(self, snapshot: Snapshot, urn: str, viewer: Viewer) -> Audit | None:
        """With its stored rebuild. A verdict that a person could file gets a card, if it has none.

        None if the model's verdict went, or would go, to a channel that the viewer cannot read.
        """
        model, catalog = version_of(snapshot.catalog, urn), snapshot.catalog
        with self.database.read() as connection:
            row = audits.of_model(connection, model)
            rebuild, leaked = audits.known(connection, row)
            case = findings.by_id(connection, row.finding_id) if row else None
        audit = Auditor(snapshot.graph, self.options, variants).audit(model, rebuild, leaked)
        finding = assess_audit([audit], catalog, self.clock())
        if not (viewer.may_see_unrouted(finding) and (case is None or viewer.may_see(case))):
            return None
        with self.database.write() as connection:
            row = audits.of_model(connection, model)
            case = (
                findings.by_id(connection, row.finding_id)
                if row and row.signature == audit.signature
                else None
            )
            is_untold = finding.plan and not (case and case.state is not State.UNPOSTED)
            if is_untold and (number := findings.add(connection, finding, State.OPEN, asked=True)):
                audits.record(connection, audit, family(catalog, model), number, rebuild)
        return doubted(audit, snapshot.error)
