"""Turns the differences between the mirror and a sweep into findings, one for each changed asset."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby
from operator import attrgetter

from analysis.catalog.serving import deployments_of
from analysis.changes import Change, Kind, untold
from analysis.changes.assess import assess_changes, on_one_card, why_unposted
from analysis.changes.clues import clue
from analysis.changes.diff import diff
from analysis.changes.mass import as_last_seen, is_mass
from analysis.evidence.precedent import newly_seen
from analysis.findings.delivery import Unsent
from analysis.findings.finding import State
from analysis.findings.severity import Severity
from analysis.graph import Graph
from analysis.graph.names import Names
from connectors.authorship import Authorship
from jobs.file_findings import Assessed
from ledger import findings
from ledger.context import ContextLoader
from ledger.database import Database
from ledger.features import recall as holds
from ledger.mirror import Snapshot


@dataclass(frozen=True)
class SweepAssessment:
    database: Database
    authorship: Authorship
    context_loader: ContextLoader
    before: Snapshot
    after: Graph
    now: datetime

    def findings(
        self, touched: Sequence[str], returned: Collection[str], is_mass_deletion: bool
    ) -> list[Assessed]:
        """Worst first. Assets that `returned` from a mass deletion are compared with how they were before."""
        earlier, after = self.before.graph, self.after.catalog
        changes, by_return = diff(earlier.catalog, after, touched), list[Change]()
        if returned:
            earlier = Graph(as_last_seen(earlier.catalog, returned))
            real = diff(earlier.catalog, after, touched)
            by_return = sorted(set(changes) - set(real), key=lambda change: change.summary)
            changes = real
        assessed = self._assess(earlier, changes, by_return) if changes or by_return else []
        if is_mass_deletion or is_mass(returned):
            return [replace(item, finding=on_one_card(item.finding)) for item in assessed]
        return assessed

    def _assess(
        self, earlier: Graph, changes: Sequence[Change], by_return: Sequence[Change]
    ) -> list[Assessed]:
        """Of the changes that only a return makes, those count that take back what the deletion raised."""
        before, after, now = earlier.catalog, self.after.catalog, self.now
        with self.database.read() as connection:
            around = self.context_loader.load(connection, Names(self.after), now)
            flagged = findings.ids_in_state(connection, State.OPEN, State.APPROVED)
            recalled = holds.touched_since(connection, self.before.swept_at or now)
        units = deployments_of(before).items() if recalled else ()
        stopped = {model for unit, models in units if unit in recalled for model in models}
        # An import may be stale or partial, so only what a sweep saw says where a column stands.
        swept = [past for past in around.precedent.changes if past.deploy.startswith("sweep")]
        latest = {(past.change.urn, past.change.kind, past.change.column): past for past in swept}.values()
        recent = (
            past for past in latest if (now - past.seen_at).days < self.context_loader.evidence.waiting_days
        )
        repairable = [past for past in recent if past.incident_at or past.finding_id in flagged]
        reversals = (
            change
            for change in by_return
            if change.kind is Kind.ASSET_ADDED or any(change.undoes(past.change) for past in repairable)
        )
        news = sorted(untold([*changes, *reversals], (past.change for past in swept)), key=attrgetter("urn"))
        find_origin, assessed = self.authorship.finder(after, fetch=True), []
        for _, group in groupby(news, key=attrgetter("urn")):
            clues = {change: clue(before, after, change, now) for change in group}
            deploy = f"sweep {self.before.generation + 1}"
            seen = [
                newly_seen(change, deploy, now, find_origin(hint) if hint else None)
                for change, hint in clues.items()
            ]
            finding = assess_changes(earlier, seen, around)
            repairs = {change: past for change in clues for past in repairable if change.undoes(past.change)}
            only_repairs = len(repairs) == len(seen) and finding.severity is not Severity.CRITICAL
            unposted = Unsent.REPAIR if only_repairs else why_unposted(finding, after)
            if all(change.kind is Kind.SERVING_CHANGED and change.urn in stopped for change in clues):
                unposted = Unsent.BY_RECALL
            undone = tuple((change, past.finding_id) for change, past in repairs.items())
            assessed.append(Assessed(finding, tuple(seen), unposted, undone))
        return sorted(assessed, key=lambda item: item.finding.severity.rank)
