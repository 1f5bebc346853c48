"""Sweeps DataHub into the mirror, and turns what changed into findings."""

import logging
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby

from sqlalchemy import Connection

from analysis.assess.baseline import assess_baseline, coverage
from analysis.assess.change import assess_changes, why_unposted
from analysis.catalog import Catalog
from analysis.changes import Kind, untold
from analysis.changes.clues import clue
from analysis.changes.diff import diff
from analysis.errors import HeadwaterError
from analysis.findings import State
from analysis.graph import Graph
from analysis.names import Names
from analysis.precedent import newly_seen
from analysis.routing import Unsent
from analysis.scope import Scope
from analysis.serving import deployments_of
from analysis.severity import Severity
from connectors.authorship import Authorship
from connectors.datahub.client import ForbiddenError, UnauthorizedError
from connectors.datahub.sweep import Differences
from jobs.file_findings import Assessed, file_waiting
from jobs.notices import tell_troubles
from jobs.read_catalog import CatalogReader, lineage_in
from jobs.refresh import Refresh
from ledger import findings, holds, mirror, unfiled
from ledger.codec import encode
from ledger.database import Database
from ledger.mirror import Mirror, Snapshot
from ledger.surroundings import Weighing
from ledger.troubles import Kind as Blind
from ledger.troubles import Trouble

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LineageWatch:
    database: Database
    mirror: Mirror
    reader: CatalogReader
    authorship: Authorship
    weighing: Weighing
    scope: Scope
    channel: str
    clock: Callable[[], datetime]
    audits: Sequence[Callable[[], None]] = ()  # Each reads the mirror that a complete sweep leaves.

    def run(self, only: Collection[str] | None = None) -> None:
        """With `only`, just those entities are read, and that does not count as a sweep."""
        if self._update(only):
            # Even with nothing new, waiting periods run out.
            Refresh(self.database, self.mirror, self.weighing, self.clock).run()
            # As callbacks, so that one that fails does not keep the others from running.
            with ExitStack() as stack:
                for audit in reversed(self.audits):
                    stack.callback(audit)

    def _update(self, only: Collection[str] | None) -> bool:
        file_waiting(self.database, self.clock())  # What a crash left.
        before, is_sweep = self.mirror.snapshot(), only is None
        if not (is_sweep or before.generation):
            return False
        with self.database.read() as connection:
            since, scope = mirror.settling_since(connection), mirror.swept_scope(connection)
        try:
            found = self.reader.read(before.catalog, since, only)
        except HeadwaterError as error:
            if is_sweep:
                self.note_failure(error)
            return False
        if found is None:
            return False
        now, has_news = self.clock(), bool(found.changed or found.gone or scope != self.scope)
        # An empty DataHub is no baseline: all of its first ingestion would count as change.
        if has_news if before.generation else lineage_in(found):
            self._record(before, found, scope, is_sweep, now)
        else:
            with self.database.write() as connection:
                self._note_success(connection, found, is_sweep, now)
        return is_sweep or has_news

    def note_failure(self, error: HeadwaterError) -> None:
        """One failed sweep may be a restart of DataHub, but a token does not come back by itself."""
        log.warning("The sweep was incomplete, so the mirror stays as it was. %s", error)
        is_token = isinstance(error, UnauthorizedError | ForbiddenError)
        with self.database.write() as connection:
            has_failed_before = mirror.health(connection).error
            mirror.mark_incomplete(connection, str(error))
            if is_token or has_failed_before:
                trouble = Trouble(Blind.LOCKED_OUT if is_token else Blind.UNSWEPT, "DataHub")
                tell_troubles(connection, {trouble: str(error)}, self.channel, self.clock())

    def _note_success(
        self, connection: Connection, found: Differences, is_sweep: bool, now: datetime
    ) -> None:
        mirror.keep_settling(connection, found.settling)
        if is_sweep:
            mirror.mark_swept(connection, now)
            over = {Trouble(kind, "DataHub"): "" for kind in (Blind.UNSWEPT, Blind.LOCKED_OUT)}
            tell_troubles(connection, over, self.channel, now)

    def _record(
        self, before: Snapshot, found: Differences, was: Scope, is_sweep: bool, now: datetime
    ) -> None:
        known, scope = before.catalog, self.scope
        with self.database.read() as connection:
            known.sql_readings.update(mirror.stored_readings(connection))
        assets = (
            asset
            for urn, asset in {**known.assets, **found.respelt, **found.changed}.items()
            if urn not in found.gone
        )
        after = Graph(Catalog(assets, known.serving_rules, dict(known.sql_readings)))
        watched, is_first = coverage(after, scope), not before.generation
        joined = {
            node
            for node in (after.nodes if was != scope else ())
            if scope.holds(after.catalog, node) and not was.holds(after.catalog, node)
        }
        assessed = [] if is_first else self._assess(before, after, found, now)
        bodies = [
            encode(replace(item, unposted=Unsent.NEW_BASELINE) if item.finding.subject in joined else item)
            for item in assessed
        ]
        manifest = self.mirror.stage(before, after, [*found.changed, *found.respelt, *found.gone])
        with self.database.write() as connection:
            if not mirror.advance(connection, before.generation, manifest):
                return
            mirror.keep_coverage(connection, scope, watched)
            self._note_success(connection, found, is_sweep, now)
            if is_first or joined:
                findings.add(connection, assess_baseline(watched, is_first, now), State.NOTICE)
            unfiled.add(connection, bodies)
        file_waiting(self.database, now)
        self.mirror.adopt(before.generation + 1, manifest, after)
        log.info(
            "Swept DataHub. Stored: %d, gone: %d, findings: %d.",
            len(found.changed),
            len(found.gone),
            len(assessed),
        )

    def _assess(self, before: Snapshot, after: Graph, found: Differences, now: datetime) -> list[Assessed]:
        changes = diff(before.catalog, after.catalog, [*found.changed, *found.gone])
        if not changes:
            return []
        with self.database.read() as connection:
            around = self.weighing.load(connection, Names(after), now)
            flagged = findings.ids_in_state(connection, State.OPEN, State.APPROVED)
            recalled = holds.touched_since(connection, before.swept_at or now)
        units = deployments_of(before.catalog).items() if recalled else ()
        stopped = {model for unit, models in units if unit in recalled for model in models}
        # An import may be stale or partial, so only what a sweep saw says where a column stands.
        swept = [past for past in around.precedent.changes if past.deploy.startswith("sweep")]
        latest = {(past.change.urn, past.change.kind, past.change.column): past for past in swept}.values()
        recent = (past for past in latest if (now - past.seen_at).days < self.weighing.evidence.waiting_days)
        repairable = [past for past in recent if past.incident_at or past.finding_id in flagged]
        find_origin, assessed = self.authorship.finder(after.catalog, fetch=True), []
        for _, group in groupby(
            untold(changes, (past.change for past in swept)), key=lambda change: change.urn
        ):
            clues = {change: clue(before.catalog, after.catalog, change, now) for change in group}
            deploy = f"sweep {before.generation + 1}"
            seen = [
                newly_seen(change, deploy, now, find_origin(own) if own else None)
                for change, own in clues.items()
            ]
            finding = assess_changes(before.graph, seen, around)
            repairs = {change: past for change in clues for past in repairable if change.undoes(past.change)}
            only_repairs = len(repairs) == len(seen) and finding.severity is not Severity.CRITICAL
            unposted = Unsent.REPAIR if only_repairs else why_unposted(finding, after.catalog)
            if all(change.kind is Kind.SERVING_CHANGED and change.urn in stopped for change in clues):
                unposted = Unsent.BY_RECALL
            undone = tuple((change, past.finding_id) for change, past in repairs.items())
            assessed.append(Assessed(finding, tuple(seen), unposted, undone))
        return sorted(assessed, key=lambda item: item.finding.severity.rank)
