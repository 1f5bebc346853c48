"""Looks in the dbt clone, after each sweep, for the edits that DataHub cannot show."""

from dataclasses import dataclass
from functools import partial

from analysis.clone.nodes import catalog_nodes
from analysis.errors import HeadwaterError
from connectors.authorship import Authorship
from connectors.clone.projects import ProjectReader
from connectors.git import Repository
from jobs.watch import Batches, Outages, Round, StoreRows, Update, Watch
from jobs.watches.changes import ChangeWatch
from jobs.watches.clone_edits import CloneAssessment
from ledger.codec import encode
from ledger.features import clone as stored
from ledger.features.changes import add_unfiled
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
        if (seen.branch, seen.commit) == (branch, tip) and not seen.awaited:
            return []
        reader, before = ProjectReader(repository), current.database.query(stored.last_project, branch)
        if before is None:
            after = reader.read(tip)
            look, bodies = stored.Look(branch, tip, after.names), []
        else:
            nodes = list(
                catalog_nodes(current.snapshot.catalog, seen.awaited if tip == before.commit else None)
            )
            held = (before.node_key(node.package, node.name) for node in nodes)
            after = before if tip == before.commit else reader.follow(before, tip, held)
            assessment = CloneAssessment(current, self.authorship, reader, before, after)
            found, awaited = assessment.of_nodes(nodes, seen.awaited if seen.branch == branch else {})
            look, bodies = stored.Look(branch, tip, after.names, awaited), list(map(encode, found))
        if look == seen:
            return []
        return [
            StoreRows(partial(stored.advance, seen=seen, look=look, encoded_project=encode(after))),
            StoreRows(partial(add_unfiled, bodies=bodies)),
        ]
