"""Sweeps DataHub into the mirror, and turns what changed into findings."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby

from sqlalchemy import Connection

from analysis import urns
from analysis.assess.baseline import assess_baseline
from analysis.assess.change import RATED_LOW, assess_changes, why_unposted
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
from analysis.serving import deployments_of
from analysis.severity import Severity
from blocks import cards
from connectors.authorship import Authorship
from connectors.datahub.client import DataHub
from connectors.datahub.sweep import Differences, sweep
from jobs.refresh import Refresh
from ledger import findings, history, holds, mirror, outbox
from ledger.database import Database
from ledger.mirror import Mirror, Snapshot
from ledger.outbox import Address, Reply
from ledger.surroundings import Weighing

log = logging.getLogger(__name__)

_MOST_REREADS = 3


@dataclass(frozen=True)
class _Assessed:
    finding: Finding
    seen: list[PastChange]
    unposted: str
    repairs: dict[Change, PastChange]


@dataclass(frozen=True)
class LineageWatch:
    database: Database
    mirror: Mirror
    datahub: DataHub
    authorship: Authorship
    weighing: Weighing
    clock: Callable[[], datetime]
    settle: Callable[[], object] | None = None  # Waits out an ingestion; true if the bot is stopping instead.
    audits: Sequence[Callable[[], None]] = ()  # Each reads the mirror that a complete sweep leaves.

    def run(self) -> None:
        before = self.mirror.snapshot()
        try:
            found = self._steady_sweep(before.catalog.assets)
        except HeadwaterError as error:
            log.warning("The sweep was incomplete, so the mirror stays as it was. %s", error)
            with self.database.write() as connection:
                mirror.mark_incomplete(connection, str(error))
            return
        if found is None:
            return
        now = self.clock()
        # An empty DataHub is no baseline: all of its first ingestion would count as change.
        if (found.changed or found.gone) if before.generation else _lineage(found):
            self._record(before, found, now)
        else:
            with self.database.write() as connection:
                mirror.mark_swept(connection, now)
        # Even with nothing new, waiting periods run out.
        Refresh(self.database, self.mirror, self.weighing, self.clock).run()
        # As callbacks, so that one that fails does not keep the others from running.
        with ExitStack() as stack:
            for audit in reversed(self.audits):
                stack.callback(audit)

    def _steady_sweep(self, known: Mapping[str, Asset]) -> Differences | None:
        """Ingestion writes aspect by aspect. Read until two sweeps agree, so that one change is one card."""
        found, earlier = sweep(self.datahub, known), _lineage(Differences())
        for _ in range(_MOST_REREADS):
            if self.settle is None or _lineage(found) == earlier:
                break
            if self.settle():
                return None
            earlier, found = _lineage(found), sweep(self.datahub, known)
        return found

    def _record(self, before: Snapshot, found: Differences, now: datetime) -> None:
        known = before.catalog
        assets = (asset for urn, asset in {**known.assets, **found.changed}.items() if urn not in found.gone)
        after = Graph(Catalog(assets, known.serving_rules, dict(known.sql_readings)))
        baseline = None if before.generation else assess_baseline(after, now)
        assessed = [] if baseline else self._assess(before, after, found, now)
        with self.database.write() as connection:
            if not mirror.advance(
                connection, before.generation, list(found.changed.values()), list(found.gone)
            ):
                return
            mirror.keep_sql_readings(
                connection, {key: after.catalog.sql_readings[key] for key in after.derivation.keys}
            )
            mirror.mark_swept(connection, now)
            if baseline:
                findings.add(connection, baseline, State.NOTICE)
            for item in assessed:
                _store(connection, item, now)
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
            unposted = "it undoes a flagged change" if only_repairs else why_unposted(finding, after.catalog)
            if all(change.kind is Kind.SERVING_CHANGED and change.urn in stopped for change in clues):
                unposted = "a recall or its release did it"
            assessed.append(_Assessed(finding, seen, unposted, repairs))
        return sorted(assessed, key=lambda item: item.finding.severity.rank)


def _lineage(found: Differences) -> dict[str, Asset | None]:
    """The differences that could become a finding. Runs and people change all day long."""
    both = {**dict.fromkeys(found.gone), **found.changed}
    ignored = (DESCRIPTIVE - {AssetType.QUERY}) | {AssetType.RUN}
    return {urn: asset for urn, asset in both.items() if urns.entity_type(urn) not in ignored}


def _store(connection: Connection, item: _Assessed, now: datetime) -> None:
    state = {"": State.OPEN, RATED_LOW: State.QUIET}.get(item.unposted, State.UNPOSTED)
    finding_id = findings.add(connection, item.finding, state, item.unposted)
    could_harm = state is not State.UNPOSTED
    rows = (
        replace(past, finding_id=finding_id, is_sample=could_harm and past.change not in item.repairs)
        for past in item.seen
    )
    history.add_changes(connection, rows)
    for change, past in item.repairs.items():
        case = findings.by_id(connection, past.finding_id or 0)
        if case and case.ts and case.decisions:
            outbox.reply(connection, Reply(Address(case.channel, case.ts), cards.undone(change)), now)
