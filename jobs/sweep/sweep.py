"""Sweeps DataHub into the mirror, and turns what changed into findings."""

import logging
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from analysis.catalog.catalog import Catalog
from analysis.catalog.losses import carries_data, find_losses
from analysis.changes.coverage import assess_baseline, coverage
from analysis.changes.memory import has_new_runs
from analysis.errors import HeadwaterError
from analysis.findings import State
from analysis.findings.delivery import Unsent
from analysis.findings.scope import Scope
from analysis.graph import Graph
from analysis.graph.revising import revise
from connectors.authorship import Authorship
from connectors.datahub.client import ForbiddenError, UnauthorizedError
from connectors.datahub.sweep import Differences
from jobs.notices import tell_outages
from jobs.reconcile import Reconciler
from jobs.sweep.assess import SweepAssessment
from jobs.sweep.guard_catalog import Believed, CatalogGuard
from jobs.sweep.read_catalog import CatalogReader, lineage_in
from jobs.sweep.remember_deleted import Deletions
from jobs.sweep.repair_mirror import refill, repair
from jobs.watches.changes import ChangeWatch
from ledger import catalog_outages, findings, mirror, outbox, readings
from ledger.codec import encode
from ledger.context import ContextLoader
from ledger.database import Database
from ledger.features import changes, measuring
from ledger.mirror import Mirror, Snapshot
from ledger.outages import OF_THE_SWEEP, Outage, OutageKind
from ledger.readings import StoredReadings

log = logging.getLogger(__name__)

_CHECK = "Check its address, that ingestion has run, and what the token may view."


@dataclass(frozen=True)
class Sweep:
    database: Database
    mirror: Mirror
    reader: CatalogReader
    authorship: Authorship
    context_loader: ContextLoader
    scope: Scope
    channel: str
    clock: Callable[[], datetime]
    reconciler: Reconciler
    has_metrics: bool
    read_sql: Callable[[Catalog], None]  # Parses ahead what building a whole graph will need.

    def run(self, only: Collection[str] | None = None) -> None:
        """Sweeps, then runs the watches. With `only` it reads just those entities, which is no sweep."""
        watches = [watch for watch in self.reconciler.watches if watch.follows_sweep]
        filing = [watch for watch in watches if isinstance(watch, ChangeWatch)]
        was_cut_short = self.database.query(changes.oldest_unfiled, 1)
        if was_cut_short:
            self.reconciler.after_sweep(filing)
        # Even with nothing new, waiting periods run out. Part of a catalog is nothing to audit.
        if believed := self._update(only):
            self.reconciler.after_sweep(filing if believed.is_partial else watches)
            if only is None:
                self._count()

    def _count(self) -> None:
        """Counts what is watched, if the mirror has changed. That reads all of it, so no event does."""
        held = self.mirror.snapshot()
        if self.database.query(mirror.standing_as, held.generation) > self.database.query(
            mirror.counted_generation
        ):
            watched = coverage(held.graph, self.scope)
            with self.database.write() as connection:
                if mirror.swept_scope(connection) == self.scope:
                    mirror.keep_coverage(connection, self.scope, watched, held.generation)

    @property
    def _guard(self) -> CatalogGuard:
        return CatalogGuard(self.database, self.channel)

    def _update(self, only: Collection[str] | None) -> Believed | None:
        """Updates the mirror and returns what was stored, or None if the watches need not run."""
        is_sweep = only is None
        if is_sweep:
            before = repair(self.database, self.mirror, self.channel, self.clock())
        else:
            before = self.mirror.as_stored()
        with self.database.read() as connection:
            since, scope = mirror.settling_since(connection), mirror.swept_scope(connection)
            in_outage = catalog_outages.current(connection) is not None
        # Only a whole sweep can make a baseline, end an outage or repair the mirror.
        if not is_sweep and (in_outage or before.damage or not before.generation):
            return None
        if (found := self._read(before, since, only)) is None:
            return None
        if not is_sweep:
            # From a few entities, a deletion cannot be told from an outage.
            losses = find_losses(before.catalog.assets, found.changed, found.gone, with_labels=True)
            if any(map(carries_data, losses.unexplained)):
                return self._update(None)
            found.gone -= losses.vanished
        now = self.clock()
        if (believed := self._guard.check(before, found, now)) is None:
            return None
        has_news = bool(believed.found.changed or believed.found.gone or scope != self.scope)
        has_news |= is_sweep and bool(before.damage or before.manifest.is_outdated)
        has_news |= has_new_runs(before.catalog, believed.found.respelt.values())
        if has_news:
            self._record(before, believed, scope, is_sweep, now)
        else:
            with self.database.write() as connection:
                self._guard.note_success(connection, believed, is_sweep, now)
        return believed if is_sweep or has_news else None

    def _read(
        self, before: Snapshot, since: Mapping[str, datetime], only: Collection[str] | None
    ) -> Differences | None:
        """Reads how DataHub differs from the mirror. Returns None if that failed, or the bot is stopping."""
        reader = replace(self.reader, harmed=self.database.query(changes.harmed_assets))
        try:
            found = reader.read(before.catalog, since, only, bool(before.manifest.without_checksum))
        except HeadwaterError as error:
            if only is None:
                self.note_failure(error)
            return None
        if found and before.damage.lost and not (before.catalog.assets or lineage_in(found)):
            self.note_failure(
                HeadwaterError("Its catalog is empty, so the damaged mirror cannot be rebuilt.")
            )
            return None
        # An empty DataHub is no baseline: all of its first ingestion would count as change.
        if found and not (before.generation or lineage_in(found)):
            self._note_empty()
            return None
        return found

    def _note_empty(self) -> None:
        """Tells of an empty catalog. That is no failure for a team that watches only metrics."""
        if not self.has_metrics:
            self.note_failure(HeadwaterError(f"DataHub’s catalog is empty. {_CHECK}"))
            return
        found = {Outage(kind, "DataHub"): "" for kind in OF_THE_SWEEP}
        found[Outage(OutageKind.EMPTY_CATALOG, "DataHub")] = f"If that is not intended: {_CHECK}"
        with self.database.write() as connection:
            mirror.mark_swept(connection, self.clock())
            tell_outages(connection, found, self.channel, self.clock())

    def note_failure(self, error: HeadwaterError) -> None:
        """Records a failed sweep. It is told at the second, or at once if DataHub refuses the token."""
        log.warning("The sweep was incomplete, so the mirror stays as it was. %s", error)
        is_token = isinstance(error, UnauthorizedError | ForbiddenError)
        with self.database.write() as connection:
            has_failed_before = mirror.health(connection).error
            mirror.mark_incomplete(connection, str(error))
            if is_token or has_failed_before:
                outage = Outage(OutageKind.LOCKED_OUT if is_token else OutageKind.UNSWEPT, "DataHub")
                tell_outages(connection, {outage: str(error)}, self.channel, self.clock())

    def _record(
        self, before: Snapshot, believed: Believed, was: Scope, is_sweep: bool, now: datetime
    ) -> None:
        found, scope, notices = believed.found, self.scope, []
        if before.damage.lost:
            before, found, notice = refill(before, found)
            notices.append(notice)
        deletions = Deletions.find(self.database, before, found, believed.takes_loss, now)
        is_whole = not deletions.revision.is_local or bool(before.damage or before.manifest.is_outdated)
        is_whole = is_whole or (
            is_sweep and readings.has_piled_up(self.database, len(before.graph.index.readings))
        )
        if is_whole:
            self.read_sql(deletions.revision.catalog)
        after = Graph(deletions.revision.catalog) if is_whole else revise(before.graph, deletions.revision)
        names, is_first = before.names.of(after), not before.generation
        watched = coverage(after, scope) if is_first or was != scope else None
        joined = {
            node
            for node in (after.nodes if was != scope else ())
            if scope.holds(after.catalog, node) and not was.holds(after.catalog, node)
        }
        if watched and (is_first or joined):
            watched = replace(
                watched, gaps=(*watched.gaps, *self.authorship.unseen_edits(after.catalog, scope))
            )
        last_seen = deletions.last_seen
        assessment = SweepAssessment(
            self.database, self.authorship, self.context_loader, last_seen, names, now
        )
        touched = [*found.changed, *found.gone]
        assessed = [] if is_first else assessment.findings(touched, deletions.returned, deletions.is_mass)
        edits = [] if is_first else assessment.edits(touched)
        bodies = [
            encode(replace(item, unposted=Unsent.NEW_BASELINE) if item.finding.subject in joined else item)
            for item in assessed
        ]
        manifest = self.mirror.stage(before, after, deletions.revision.touched)
        readings.save(after.catalog)
        # No other thread has this catalog yet, and the readings that it has used can leave memory.
        after.catalog.sql_readings = StoredReadings(self.database)
        with self.database.write() as connection:
            if not mirror.advance(connection, before.generation, manifest):
                return
            if after.index is before.graph.index and deletions.revision.is_only_history(before.catalog):
                mirror.note_only_history(connection, before.generation + 1)
            if watched:
                mirror.keep_coverage(connection, scope, watched, before.generation + 1)
            self._guard.note_success(connection, believed, is_sweep, now)
            deletions.store(connection, now)
            for notice in (*notices, *deletions.notices):
                outbox.tell_channel(connection, self.channel, notice, now)
            if watched and (is_first or joined):
                findings.add(connection, assess_baseline(watched, is_first, now), State.NOTICE)
            changes.add_unfiled(connection, bodies)
            measuring.add_edits(connection, edits)
        self.mirror.adopt(before.generation + 1, manifest, names)
        if is_whole:
            readings.keep_only(self.database, after.index.readings)
        log.info(
            "Swept DataHub. Stored: %d, gone: %d, findings: %d.",
            len(found.changed),
            len(found.gone),
            len(assessed),
        )
