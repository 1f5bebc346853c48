"""Sweeps DataHub into the mirror, and turns what changed into findings."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import groupby

from sqlalchemy import Connection

from analysis import urns
from analysis.assess.baseline import assess_baseline, coverage
from analysis.assess.change import assess_changes, why_unposted
from analysis.assets import DESCRIPTIVE, Asset, AssetType
from analysis.catalog import Catalog
from analysis.changes import Change, Kind, untold
from analysis.changes.clues import clue
from analysis.changes.diff import diff
from analysis.errors import HeadwaterError
from analysis.findings import Finding, State
from analysis.graph import Graph
from analysis.names import Names
from analysis.precedent import PastChange, newly_seen
from analysis.routing import Unsent
from analysis.scope import Scope
from analysis.serving import deployments_of
from analysis.settling import only_lost_edges, with_edges_of
from analysis.severity import Severity
from blocks import cards
from connectors.authorship import Authorship
from connectors.datahub.client import DataHub, ForbiddenError, UnauthorizedError
from connectors.datahub.sweep import Differences, sweep
from jobs.notices import tell_troubles
from jobs.refresh import Refresh
from ledger import findings, history, holds, mirror, outbox
from ledger.database import Database
from ledger.mirror import Mirror, Snapshot
from ledger.surroundings import Weighing
from ledger.troubles import Kind as Blind
from ledger.troubles import Trouble

log = logging.getLogger(__name__)

_MOST_REREADS = 3


@dataclass(frozen=True)
class _Assessed:
    finding: Finding
    seen: list[PastChange]
    unposted: str
    repairs: dict[Change, PastChange]


@dataclass(frozen=True)
class WatchOptions:
    channel: str
    scope: Scope
    settling: timedelta  # How long an edge must stay away to count as gone.


@dataclass(frozen=True)
class LineageWatch:
    database: Database
    mirror: Mirror
    datahub: DataHub
    authorship: Authorship
    weighing: Weighing
    options: WatchOptions
    clock: Callable[[], datetime]
    pause: Callable[[], object] | None = None  # Waits out an ingestion; true if the bot is stopping instead.
    audits: Sequence[Callable[[], None]] = ()  # Each reads the mirror that a complete sweep leaves.

    def run(self) -> None:
        before = self.mirror.snapshot()
        with self.database.read() as connection:
            since, scope = mirror.settling_since(connection), mirror.swept_scope(connection)
        try:
            found = self._steady_sweep(before.catalog, since)
        except HeadwaterError as error:
            self._note_failure(before, error)
            return
        if found is None:
            return
        now = self.clock()
        # An empty DataHub is no baseline: all of its first ingestion would count as change.
        if (
            (found.changed or found.gone or scope != self.options.scope)
            if before.generation
            else _lineage(found)
        ):
            self._record(before, found, scope, now)
        else:
            with self.database.write() as connection:
                self._note_success(connection, found, now)
        # Even with nothing new, waiting periods run out.
        Refresh(self.database, self.mirror, self.weighing, self.clock).run()
        # As callbacks, so that one that fails does not keep the others from running.
        with ExitStack() as stack:
            for audit in reversed(self.audits):
                stack.callback(audit)

    def _note_failure(self, before: Snapshot, error: HeadwaterError) -> None:
        """One failed sweep may be a restart of DataHub, but a token does not come back by itself."""
        log.warning("The sweep was incomplete, so the mirror stays as it was. %s", error)
        is_token = isinstance(error, UnauthorizedError | ForbiddenError)
        with self.database.write() as connection:
            mirror.mark_incomplete(connection, str(error))
            if is_token or before.error:
                trouble = Trouble(Blind.LOCKED_OUT if is_token else Blind.UNSWEPT, "DataHub")
                tell_troubles(connection, {trouble: str(error)}, self.options.channel, self.clock())

    def _note_success(self, connection: Connection, found: Differences, now: datetime) -> None:
        mirror.mark_swept(connection, now)
        mirror.keep_settling(connection, found.settling)
        over = {Trouble(kind, "DataHub"): "" for kind in (Blind.UNSWEPT, Blind.LOCKED_OUT)}
        tell_troubles(connection, over, self.options.channel, now)

    def _steady_sweep(self, known: Catalog, since: Mapping[str, datetime]) -> Differences | None:
        """Ingestion writes aspect by aspect. Read until two sweeps agree, so that one change is one card."""
        found, earlier = self._settled_sweep(known, since), _lineage(Differences())
        for _ in range(_MOST_REREADS):
            if self.pause is None or _lineage(found) == earlier:
                break
            if self.pause():
                return None
            earlier, found = _lineage(found), self._settled_sweep(known, since)
        return found

    def _settled_sweep(self, known: Catalog, since: Mapping[str, datetime]) -> Differences:
        found, now = sweep(self.datahub, known.assets), self.clock()
        for urn in only_lost_edges(known, found.changed):
            if now - since.get(urn, now) < self.options.settling:
                found.settling[urn] = since.get(urn, now)
                found.changed[urn] = with_edges_of(known.assets[urn], found.changed[urn])
                if found.changed[urn] == known.assets[urn]:
                    del found.changed[urn]
        return found

    def _record(self, before: Snapshot, found: Differences, was: Scope, now: datetime) -> None:
        known, scope = before.catalog, self.options.scope
        assets = (asset for urn, asset in {**known.assets, **found.changed}.items() if urn not in found.gone)
        after = Graph(Catalog(assets, known.serving_rules, dict(known.sql_readings)))
        watched, is_first = coverage(after, scope), not before.generation
        joined = {
            node
            for node in (after.nodes if was != scope else ())
            if scope.holds(after.catalog, node) and not was.holds(after.catalog, node)
        }
        assessed = [] if is_first else self._assess(before, after, found, now)
        with self.database.write() as connection:
            if not mirror.advance(
                connection, before.generation, list(found.changed.values()), list(found.gone)
            ):
                return
            mirror.keep_sql_readings(
                connection, {key: after.catalog.sql_readings[key] for key in after.derivation.keys}
            )
            mirror.keep_coverage(connection, scope, watched)
            self._note_success(connection, found, now)
            if is_first or joined:
                findings.add(connection, assess_baseline(watched, is_first, now), State.NOTICE)
            for item in assessed:
                is_new = item.finding.subject in joined
                _store(connection, replace(item, unposted=Unsent.NEW_BASELINE) if is_new else item, now)
        log.info(
            "Swept DataHub. Stored: %d, gone: %d, findings: %d.",
            len(found.changed),
            len(found.gone),
            len(assessed),
        )

    def _assess(self, before: Snapshot, after: Graph, found: Differences, now: datetime) -> list[_Assessed]:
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
            assessed.append(_Assessed(finding, seen, unposted, repairs))
        return sorted(assessed, key=lambda item: item.finding.severity.rank)


def _lineage(found: Differences) -> dict[str, Asset | None]:
    """The differences that could become a finding. Runs and people change all day long."""
    both = {**dict.fromkeys(found.gone), **found.changed}
    ignored = (DESCRIPTIVE - {AssetType.QUERY}) | {AssetType.RUN}
    return {urn: asset for urn, asset in both.items() if urns.entity_type(urn) not in ignored}


def _store(connection: Connection, item: _Assessed, now: datetime) -> None:
    state = {"": State.OPEN, Unsent.RATED_LOW: State.QUIET}.get(item.unposted, State.UNPOSTED)
    finding_id = findings.add(connection, item.finding, state, item.unposted)
    could_harm = state is not State.UNPOSTED
    rows = (
        replace(past, finding_id=finding_id, is_sample=could_harm and past.change not in item.repairs)
        for past in item.seen
    )
    history.add_changes(connection, rows)
    for change, past in item.repairs.items():
        case = findings.by_id(connection, past.finding_id or 0)
        if case and case.decisions:
            outbox.tell_thread(connection, case, cards.undone(change), now)
