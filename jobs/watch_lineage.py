"""Sweeps DataHub into the mirror, and turns what changed into findings."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from sqlalchemy import Connection

from analysis import urns
from analysis.assess.baseline import assess_baseline
from analysis.assess.change import assess_changes, reaches_nothing, reassess_changes
from analysis.assess.episode import replan_episode
from analysis.assets import DESCRIPTIVE, Asset, AssetType
from analysis.catalog import Catalog
from analysis.changes import Change, diff
from analysis.errors import HeadwaterError
from analysis.findings import ChangeFacts, EpisodeFacts, Finding, State
from analysis.graph import Graph
from analysis.precedent import EvidenceOptions
from connectors.datahub.client import DataHub
from connectors.datahub.sweep import Differences, sweep
from ledger import findings, mirror
from ledger.database import Database
from ledger.mirror import Mirror, Snapshot

log = logging.getLogger(__name__)

_MOST_REREADS = 3


@dataclass(frozen=True)
class LineageWatch:
    database: Database
    mirror: Mirror
    datahub: DataHub
    evidence: EvidenceOptions
    clock: Callable[[], datetime]
    settle: Callable[[], object] | None = None  # Waits for an ingestion that may be under way.

    def run(self) -> None:
        before = self.mirror.snapshot()
        try:
            found = self._steady_sweep(before.catalog.assets)
        except HeadwaterError as error:
            log.warning("The sweep was incomplete, so the mirror stays as it was. %s", error)
            with self.database.write() as connection:
                mirror.mark_incomplete(connection, str(error))
            return
        now = self.clock()
        # An empty DataHub is no baseline: all of its first ingestion would count as change.
        if _lineage(found) if not before.generation else found.changed or found.gone:
            self._record(before, found, now)
        else:
            with self.database.write() as connection:
                mirror.mark_swept(connection, now)

    def _steady_sweep(self, known: Mapping[str, Asset]) -> Differences:
        """Ingestion writes aspect by aspect. Read until two sweeps agree, so that one change is one card."""
        found, earlier = sweep(self.datahub, known), _lineage(Differences())
        for _ in range(_MOST_REREADS):
            if self.settle is None or _lineage(found) == earlier:
                break
            self.settle()
            earlier, found = _lineage(found), sweep(self.datahub, known)
        return found

    def _record(self, before: Snapshot, found: Differences, now: datetime) -> None:
        assets = {**before.catalog.assets, **found.changed}
        after = Catalog(
            (a for urn, a in assets.items() if urn not in found.gone), before.catalog.serving_rules
        )
        baseline = None if before.generation else assess_baseline(after, now)
        assessed = [] if baseline else self._assess(before, after, found, now)
        with self.database.write() as connection:
            if not mirror.advance(
                connection, before.generation, list(found.changed.values()), list(found.gone)
            ):
                return
            mirror.mark_swept(connection, now)
            _refresh_open_findings(connection, after, now)
            if baseline:
                findings.add(connection, baseline, State.NOTICE)
            for changes, finding in assessed:
                if reaches_nothing(finding, after):
                    finding_id = findings.add(connection, finding, State.UNPOSTED, "it reaches nothing")
                else:
                    finding_id = findings.add(connection, finding, State.OPEN)
                mirror.add_changes(connection, changes, before.generation + 1, now, finding_id)
        log.info(
            "Swept DataHub: %d entities stored, %d gone, %d findings.",
            len(found.changed),
            len(found.gone),
            len(assessed),
        )

    def _assess(
        self, before: Snapshot, after: Catalog, found: Differences, now: datetime
    ) -> list[tuple[list[Change], Finding]]:
        changes = diff(before.catalog, after, [*found.changed, *found.gone])
        if not changes:
            return []
        with self.database.read() as connection:
            history = mirror.past_changes(connection)
        graph = Graph(after)
        by_asset = [list(group) for _, group in groupby(changes, key=lambda change: change.urn)]
        assessed = [
            (own, assess_changes(before.graph, graph, own, history, now, self.evidence)) for own in by_asset
        ]
        return sorted(assessed, key=lambda pair: pair[1].severity.rank)


def _lineage(found: Differences) -> dict[str, Asset | None]:
    """The differences that could become a finding. Runs and people change all day long."""
    both = {**dict.fromkeys(found.gone), **found.changed}
    ignored = (DESCRIPTIVE - {AssetType.QUERY}) | {AssetType.RUN}
    return {urn: asset for urn, asset in both.items() if urns.entity_type(urn) not in ignored}


def _refresh_open_findings(connection: Connection, catalog: Catalog, now: datetime) -> None:
    """What was shown is what is written: a finding whose plan no longer fits gets a new version."""
    for case in findings.in_state(connection, State.OPEN):
        match facts := case.finding.facts:
            case ChangeFacts():
                finding, note = reassess_changes(case.finding, facts, catalog)
            case EpisodeFacts():
                finding, note = (
                    replan_episode(case.finding, facts, catalog),
                    "its asset has changed in DataHub",
                )
            case _:
                continue
        if finding is None:
            findings.withdraw(connection, case, note, now)
        elif finding.plan != case.finding.plan:
            findings.revise(connection, case, finding, note, now)
