"""Measures a finding's changes from the edits that are stored, and keeps that true as others follow."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta

from analysis.catalog.assets import Sql
from analysis.catalog.catalog import Catalog
from analysis.changes import Change
from analysis.changes.assess import reassess_changes
from analysis.changes.definition import sql_changes
from analysis.changes.facts import ChangeFacts
from analysis.changes.pair import Pair
from analysis.findings import UNDECIDED
from analysis.findings.finding import Case
from analysis.graph import Graph
from analysis.measuring import Measurement, Readers
from analysis.measuring.effects import DeployEffects
from analysis.measuring.sensitive import Sensitive
from analysis.measuring.warehouse import MetricQuery, Warehouse
from jobs.watch import Revise, Round, Update
from ledger.features import changes as stored
from ledger.features import measuring


@dataclass
class ChangeMeasuring:
    """The findings of one deploy share their queries, for as long as this is kept."""

    warehouse: Warehouse
    metrics: Sequence[MetricQuery]
    sensitive: Callable[[Graph], Sensitive]
    _deploys: dict[object, DeployEffects] = field(default_factory=dict)

    def measure(self, current: Round, case: Case[ChangeFacts]) -> Measurement:
        facts, graph, catalog = case.facts, current.snapshot.graph, current.snapshot.catalog
        deploys = frozenset(
            past.deploy for past in current.context.precedent.changes if past.finding_id == case.id
        )
        with current.database.read() as connection:
            since = measuring.edits_since(connection, deploys)
            baselines = stored.baselines(connection, facts.changes)
        node = catalog.node(case.finding.subject)
        edited_again = {catalog.node(edit.urn) for edit in since if edit.deploy not in deploys}
        if node in edited_again:
            return Measurement(reason=f"{facts.asset.name} has been edited again since")
        edits = [e for e in since if e.deploy in deploys and catalog.node(e.urn) not in edited_again]
        before = next((edit.before for edit in edits if catalog.node(edit.urn) == node), ())
        if before and any(sql != before for sql in baselines.values()):
            # It goes on from an unaccepted change, and is told against the SQL from before that.
            fitting = (sql for sql in baselines.values() if _tells_all(catalog, node, sql, facts.changes))
            if not (before := next(fitting, ())):
                return Measurement(reason=f"other edits to {facts.asset.name} have come between these")
        key = current.snapshot.generation, deploys
        if key not in self._deploys:
            about = (edits, self.metrics, self.sensitive(graph), current.now)
            self._deploys[key] = DeployEffects(catalog, self.warehouse, *about)
        return self._deploys[key].measure(node, Readers.of(facts.metrics, facts.impact), before)


def outdated(current: Round) -> Iterator[Case[ChangeFacts]]:
    """Yields the recent findings whose figures a later edit may have changed, as by taking a filter away."""
    catalog, options = current.snapshot.catalog, current.context_loader.evidence
    for case in current.cases(ChangeFacts, *UNDECIDED):
        measured = case.facts.measured
        is_recent = current.now - case.finding.found_at <= timedelta(days=options.suspect_days)
        if measured and measured.table and is_recent:
            edited = set(
                map(catalog.node, current.database.query(measuring.edited_after, measured.last_edit))
            )
            together = {name for effect in measured.metrics for name in effect.together}
            is_above = bool(edited) and not edited.isdisjoint(catalog.ancestors(case.finding.subject, bool))
            if is_above or not together.isdisjoint(map(catalog.name, edited)):
                yield case


def with_measurement(
    current: Round, seen: Case[ChangeFacts], case: Case[ChangeFacts], measured: Measurement
) -> list[Update]:
    """Revises a finding with the measurement of the changes that were `seen`."""
    if measured.table is None and (earlier := case.facts.measured) and earlier.table:
        measured = replace(earlier, can_retry=measured.can_retry, last_edit=measured.last_edit)
    facts = replace(case.facts, measured=replace(measured, subject=seen.facts.fingerprint))
    rows = [past for past in current.context.precedent.changes if past.finding_id == case.id]
    finding = reassess_changes(replace(case.finding, facts=facts), facts.changes, rows, current.context)
    note = "it was measured in the warehouse"
    return [Revise(case, finding, note, stays_quiet=measured.table is None)] if finding else []


def _tells_all(catalog: Catalog, node: str, sql: tuple[Sql, ...], changes: Sequence[Change]) -> bool:
    """Says whether these changes, and no others, lead from an earlier SQL to today's."""
    found = sql_changes(Pair(catalog, catalog, node, node), sql)
    return {change for change in found if change.baseline} == {
        change for change in changes if change.baseline
    }
