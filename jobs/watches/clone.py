"""Finds in the dbt clone the edits that DataHub cannot show, and makes change findings of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

from analysis.changes import Change, Kind, untold
from analysis.changes.assess import reassess_changes
from analysis.clone import Project
from analysis.clone.edits import AssetEdit, ProjectComparison
from analysis.clone.nodes import CatalogNode, catalog_nodes
from analysis.errors import HeadwaterError
from analysis.evidence.origins import Origin
from analysis.evidence.precedent import newly_seen
from connectors.authorship import Authorship
from connectors.clone.history import ProjectHistory
from connectors.clone.projects import ProjectReader
from connectors.git import Repository
from jobs.sweep.assess import SweepAssessment
from jobs.watch import Batches, Outages, Round, StoreRows, Update, Watch
from jobs.watches.changes import ChangeWatch
from ledger.codec import encode
from ledger.features import changes as unfiled
from ledger.features import clone as stored
from ledger.features.changes import Unfiled
from ledger.job_outages import JobPurpose


@dataclass(frozen=True)
class CloneWatch(Watch):
    authorship: Authorship

    name = "clone"
    duty = JobPurpose("Reading the dbt clone", "edits to Python models, seeds and macros go unreported")

    def observe(self, current: Round) -> Batches:
        if self.authorship.git is None:
            # A clone that is configured again starts from where it is then.
            yield [StoreRows(stored.forget)] if current.database.query(stored.is_remembered) else []
            return
        if current.snapshot.damage.lost:
            return
        repository, failure, updates = Repository(self.authorship.git), "", list[Update]()
        try:
            repository.refresh()
        except HeadwaterError as error:
            failure = str(error)
        try:
            updates = self._look(current, repository)
        except HeadwaterError as error:
            failure = failure or str(error)
        yield [Outages({stored.OUTAGE: failure})]
        if updates:
            yield updates
            yield from ChangeWatch().observe(current)

    def _look(self, current: Round, repository: Repository) -> list[Update]:
        """Compares the branch with how it last was. The first look at a branch is its baseline."""
        tip, branch = repository.tip(), repository.branch()
        seen = current.database.query(stored.last_look)
        if (seen.branch, seen.commit) == (branch, tip):
            return []
        reader, before = ProjectReader(repository), current.database.query(stored.last_project, branch)
        if before is None:
            after, bodies = reader.read(tip), []
        else:
            nodes = list(catalog_nodes(current.snapshot.catalog))
            after = reader.follow(before, tip, (before.node_key(node.package, node.name) for node in nodes))
            bodies = list(
                map(encode, _Edits(current, self.authorship, reader, before, after).findings(nodes))
            )
        look = stored.Look(branch, tip, after.names)
        return [
            StoreRows(partial(stored.advance, seen=seen, look=look, encoded_project=encode(after))),
            StoreRows(partial(unfiled.add_unfiled, bodies=bodies)),
        ]


class _Edits:
    """Assesses what differs between two versions of the project, as a sweep does for two catalogs."""

    def __init__(
        self, current: Round, authorship: Authorship, reader: ProjectReader, before: Project, after: Project
    ) -> None:
        self._current, self._reader, self._before, self._after = current, reader, before, after
        snapshot = current.snapshot
        self._assessment = SweepAssessment(
            current.database, authorship, current.context_loader, snapshot, snapshot.graph, current.now
        )
        self._comparisons = {before.commit: ProjectComparison(snapshot.catalog, before, after, reader.source)}
        self._history, self._with_author = ProjectHistory(reader), authorship.matcher(snapshot.catalog)
        self._origins: dict[frozenset[str], Origin] = {}

    def findings(self, nodes: list[CatalogNode]) -> list[Unfiled]:
        """Lists them worst first."""
        edits = ((node, self._comparisons[self._before.commit].edit(node)) for node in nodes)
        found = [item for node, edit in edits if edit for item in self._finding(node, edit)]
        return sorted(found, key=lambda item: item.finding.severity.rank)

    def _finding(self, node: CatalogNode, edit: AssetEdit) -> Iterator[Unfiled]:
        unaccepted = [change for change, _ in self._assessment.earlier(node.urn).unaccepted if change.since]
        steps, net = self._chained(node, untold(edit.changes, self._swept), unaccepted)
        if not steps:
            return
        if edit.keys not in self._origins:
            origin = self._history.of_edit(self._before, self._after, edit.keys)
            self._origins[edit.keys] = self._with_author(origin)
        deploy, graph = f"sweep of commit {self._after.commit[:12]}", self._current.snapshot.graph
        seen = [newly_seen(step, deploy, self._current.now, self._origins[edit.keys]) for step in steps]
        item = self._assessment.assess(graph, graph.catalog, seen)
        finding, diff = item.finding, edit.diff
        if net and finding.facts.replaces:
            # Joined end to end, two edits read "this, and then that". Git can say what they come to.
            whole = net.changes[-1]
            changes = [
                replace(c, summary=whole.summary, affected=whole.affected) if c.kind is whole.kind else c
                for c in finding.facts.changes
            ]
            finding, diff = (
                reassess_changes(finding, changes, seen, self._current.context) or finding,
                net.diff,
            )
        yield replace(item, finding=replace(finding, facts=replace(finding.facts, sql_diff=diff)))

    def _chained(
        self, node: CatalogNode, steps: list[Change], unaccepted: list[Change]
    ) -> tuple[list[Change], AssetEdit | None]:
        """Makes an edit go on from the unaccepted one before it, or undo it, by what git says of the two.

        Digests alone cannot tell, since a seed's also moves with its columns, and a model's with its calls.
        The second result is what the two edits come to.
        """
        step = next((step for step in steps if step.kind.is_only_in_git), None)
        earlier = next((change for change in unaccepted if step and change.kind is step.kind), None)
        if step is None or earlier is None:
            return [*steps, *(() if step else self._returned_cells(node, steps, unaccepted))], None
        others, step = [other for other in steps if other is not step], replace(step, before=earlier.after)
        if not (comparison := self._comparison(earlier.since, node)):
            return [*others, step], None
        net = comparison.edit(node)
        if not (net and net.changes[-1].kind is step.kind):
            return [*others, replace(step, after=earlier.before)], None
        return [*others, replace(step, since=earlier.since)], net

    def _returned_cells(
        self, node: CatalogNode, steps: list[Change], unaccepted: list[Change]
    ) -> list[Change]:
        """Finds what differs in a seed's column that comes back while its removal is unaccepted."""
        for removal in (change for change in unaccepted if change.kind is Kind.COLUMN_REMOVED):
            if any(step.undoes(removal) for step in steps):
                comparison = self._comparison(removal.since, node)
                net = comparison.edit(node) if comparison else None
                return [change for change in net.changes if change.kind.is_only_in_git] if net else []
        return []

    def _comparison(self, commit: str, node: CatalogNode) -> ProjectComparison | None:
        """Compares with an earlier commit, unless the clone has lost it or it has the asset by another name."""
        if commit not in self._comparisons:
            if not self._reader.repository.has(commit):
                return None
            last = self._comparisons[self._before.commit]
            self._comparisons[commit] = replace(last, before=self._reader.read(commit, self._after))
        comparison, key = self._comparisons[commit], self._after.node_key(node.package, node.name)
        return comparison if node.template or key in comparison.before.definitions else None

    @cached_property
    def _swept(self) -> list[Change]:
        history = self._current.context.precedent.changes
        return [past.change for past in history if past.deploy.startswith("sweep")]
