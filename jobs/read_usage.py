"""Once a day, apart from the sweep: reads how much the dashboards, tables and charts are used.

Each asset takes one request. DataHub's scroll of a whole time series cannot stand in: its cursor is the
timestamp, which all of a day's buckets share, so it skips all but one page of each day.
"""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from zlib import crc32

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.catalog.usage import Usage, summed_up, usage_by_node
from analysis.errors import HeadwaterError
from connectors.datahub.client import DataHub, UnavailableError
from connectors.datahub.usage import ASPECTS, LOOK_BACK, to_reports
from ledger import checkpoints, usage
from ledger.checkpoints import PeriodicTask
from ledger.database import Database
from ledger.mirror import Mirror

log = logging.getLogger(__name__)

# The most assets of each type that are asked about. The use of the others is unknown.
MOST_READ: dict[str, int] = {AssetType.DASHBOARD: 2000, AssetType.DATASET: 4000, AssetType.CHART: 1000}
_EVERY = timedelta(days=1)
_FAILURES_IN_A_ROW, _SAMPLE = 3, 200
_WITHOUT_USAGE = ("dbt", "mlflow")


@dataclass(frozen=True)
class UsageReader:
    database: Database
    mirror: Mirror
    datahub: DataHub
    clock: Callable[[], datetime]
    is_stopping: Callable[[], bool] = lambda: False

    def run(self) -> None:
        """Reads and stores the usage if it is due. What cannot be read is unknown until the next day."""
        now = self.clock()
        if not self.database.query(checkpoints.is_due, PeriodicTask.USAGE, _EVERY, now):
            return
        snapshot = self.mirror.snapshot()
        if not snapshot.generation or snapshot.error:
            return
        catalog = snapshot.catalog
        found: dict[str, Usage | None] = {}
        try:
            for kind in MOST_READ:
                found.update(self._read(_in_order(catalog, kind), kind, now))
        except UnavailableError as error:
            if not found:
                raise
            log.warning("Only part of the usage statistics could be read today. %s", error)
        if not self.is_stopping():
            by_node = usage_by_node(catalog, found)
            with self.database.write() as connection:
                usage.store(connection, by_node, now)

    def _read(self, assets: Sequence[str], kind: str, now: datetime) -> Iterator[tuple[str, Usage | None]]:
        """Reads as many as it may. If that is not all, it leaves the platforms whose sample has no usage."""
        asked, recording, failures = Counter[str](), set[str](), 0
        for urn in assets:
            platform = urns.platform(urn)
            if len(assets) > MOST_READ[kind] and asked[platform] >= _SAMPLE and platform not in recording:
                continue
            if asked.total() == MOST_READ[kind] or self.is_stopping():
                return
            asked[platform] += 1
            try:
                reports = to_reports(urn, self.datahub.timeseries(urn, ASPECTS[kind], now - LOOK_BACK))
            except HeadwaterError as error:
                if (failures := failures + 1) < _FAILURES_IN_A_ROW:
                    continue
                if isinstance(error, UnavailableError):
                    raise
                log.warning("No more %s are read today. %s", ASPECTS[kind], error)
                return
            failures = 0
            recording.update([platform] if reports else [])
            yield urn, summed_up(reports, now)


def _in_order(catalog: Catalog, kind: str) -> list[str]:
    """Lists first what lineage leads to, which a change can reach. The rest of the order is a fair sample."""
    nodes = sorted(
        catalog.of_type(kind), key=lambda node: (not catalog.upstreams(node), crc32(node.encode()))
    )
    return [urn for node in nodes for urn in catalog.twins(node) if urns.platform(urn) not in _WITHOUT_USAGE]
