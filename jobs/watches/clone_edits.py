"""Makes findings of what differs between two commits of a dbt project, as a sweep does for two catalogs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from analysis.changes import Kind, untold
from analysis.changes.assess import reassess_changes
from analysis.changes.definition import sql_key
from analysis.clone import Project
from analysis.clone.attribution import DEPLOY_LAG
from analysis.clone.edits import AssetEdit, ProjectComparison, chained
from analysis.clone.nodes import CatalogNode
from analysis.evidence.origins import Origin
from analysis.evidence.precedent import newly_seen
from connectors.authorship import Authorship
from connectors.clone.history import ProjectHistory
from connectors.clone.projects import ProjectReader
from jobs.sweep.assess import SweepAssessment
from jobs.watch import Round
from ledger.features.changes import Unfiled
from ledger.features.clone import Awaited


class CloneAssessment:
    def __init__(
        self, current: Round, authorship: Authorship, reader: ProjectReader, before: Project, after: Project
    ) -> None:
        self._current, self._reader, snapshot = current, reader, current.snapshot
        self._catalog, self._history = snapshot.catalog, ProjectHistory(reader)
        self._sweep = SweepAssessment(
            current.database, authorship, current.context_loader, snapshot, snapshot.names, current.now
        )
        self._latest = ProjectComparison(self._catalog, before, after, reader.source)
        self._with_author = authorship.matcher(self._catalog)
        self._comparison, self._origin = cache(self._compare_with), cache(self._find_origin)

    def of_nodes(
        self, nodes: Sequence[CatalogNode], awaited: Mapping[str, Awaited]
    ) -> tuple[list[Unfiled], dict[str, Awaited]]:
        """Returns the findings, worst first, and the edits that are left for the catalog to show.

        A compiled model shows a macro's edit at its next ingestion, unless that lacks the compiled SQL.
        """
        found, left, now = list[Unfiled](), dict[str, Awaited](), self._current.now
        for node in nodes:
            waiting = awaited.get(node.urn)
            if waiting and node.is_compiled:
                if waiting.sql == sql_key(self._catalog.sql(node.urn)) and now <= waiting.until:
                    left[node.urn] = waiting
            elif waiting and (missed := self._missed(node, waiting)):
                found += self._findings(node, missed)
                continue
            if not (edit := self._latest.edit(node)):
                continue
            if node.is_compiled and edit.changes[0].kind is Kind.MACRO_CHANGED:
                sql = sql_key(self._catalog.sql(node.urn))
                left.setdefault(node.urn, Awaited(self._latest.before.commit, sql, now + DEPLOY_LAG))
                if any(
                    past.change.kind is Kind.MACRO_CHANGED for past in self._sweep.swept.get(node.urn, ())
                ):
                    found += self._findings(node, edit, only_revert=True)
            else:
                found += self._findings(node, edit)
        return sorted(found, key=lambda item: item.finding.severity.rank), left

    def _missed(self, node: CatalogNode, awaited: Awaited) -> AssetEdit | None:
        """Returns the awaited edit, unless the catalog had shown its commit before the clone did."""
        edit = self._edit_since(awaited.commit, node)
        if not (edit and edit.changes):
            return None
        commit = self._origin(awaited.commit, edit.keys).commit
        since = commit.at if commit else awaited.until - DEPLOY_LAG
        is_told = any(
            past.change.baseline and past.seen_at >= since for past in self._sweep.swept.get(node.urn, ())
        )
        return None if is_told else edit

    def _findings(self, node: CatalogNode, edit: AssetEdit, only_revert: bool = False) -> Iterator[Unfiled]:
        unaccepted = [change for change, _ in self._sweep.earlier(node.urn).unaccepted if change.since]
        steps = untold(edit.changes, (past.change for past in self._sweep.swept.get(node.urn, ())))
        steps, net = chained(steps, unaccepted, lambda commit: self._edit_since(commit, node))
        if not steps or (only_revert and not any(map(steps[0].undoes, unaccepted))):
            return
        origin, graph = self._origin(edit.changes[0].since, edit.keys), self._current.snapshot.graph
        deploy = f"sweep of commit {self._latest.after.commit[:12]}"
        seen = [newly_seen(step, deploy, self._current.now, origin) for step in steps]
        item = self._sweep.assess(graph, self._catalog, seen)
        finding, diff = item.finding, edit.diff
        if net and finding.facts.replaces:
            # Joined end to end, two edits read "this, and then that". Git can say what they come to.
            whole, diff = net.changes[-1], net.diff
            changes = [
                replace(c, summary=whole.summary, affected=whole.affected) if c.kind is whole.kind else c
                for c in finding.facts.changes
            ]
            finding = reassess_changes(finding, changes, seen, self._current.context) or finding
        yield replace(item, finding=replace(finding, facts=replace(finding.facts, sql_diff=diff)))

    def _edit_since(self, commit: str, node: CatalogNode) -> AssetEdit | None:
        """Returns None if the clone has lost that commit, or the asset had another name in it."""
        comparison = self._comparison(commit)
        key = self._latest.after.node_key(node.package, node.name)
        if comparison is None or not (node.template or key in comparison.before.definitions):
            return None
        return comparison.edit(node) or AssetEdit([])

    def _compare_with(self, commit: str) -> ProjectComparison | None:
        if commit == self._latest.before.commit:
            return self._latest
        if not self._reader.repository.has(commit):
            return None
        return replace(self._latest, before=self._reader.read(commit, self._latest.after))

    def _find_origin(self, since: str, keys: frozenset[str]) -> Origin:
        comparison = self._comparison(since) or self._latest
        return self._with_author(self._history.of_edit(comparison.before, comparison.after, keys))
