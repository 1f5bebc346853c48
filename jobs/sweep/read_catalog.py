"""Reads DataHub until it holds still, and keeps back the edges that may yet return."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from analysis.catalog import urns
from analysis.catalog.assets import DESCRIPTIVE, Asset, AssetType
from analysis.catalog.catalog import Catalog
from analysis.catalog.losses import find_losses, needs_second_look
from analysis.catalog.settling import awaiting_queries, only_lost_edges, with_edges_of
from analysis.changes.memory import remember_runs
from connectors.datahub.client import DataHub
from connectors.datahub.sweep import Differences, sweep

_MOST_REREADS = 3
# These change all day long, and make no finding by themselves.
BACKGROUND = (DESCRIPTIVE - {AssetType.QUERY}) | {AssetType.RUN}


@dataclass(frozen=True)
class CatalogReader:
    datahub: DataHub
    settling: timedelta  # How long an edge must stay away to count as gone.
    clock: Callable[[], datetime]
    pause: Callable[[], object] | None = None  # Waits out an ingestion; true if the bot is stopping instead.
    harmed: frozenset[str] = frozenset()  # The assets on which a change was approved as an incident.

    def read(
        self,
        known: Catalog,
        since: Mapping[str, datetime],
        only: Collection[str] | None,
        recheck: bool = False,
    ) -> Differences | None:
        """Reads until two sweeps agree.

        Ingestion writes aspect by aspect, and one change should be one card. And a sweep during which an
        outage begins or ends sees only a few of the losses, which would pass for deletions.
        """
        only = None if only is None else {*only, *since}
        found, earlier = self._settled(known, since, only, recheck), Differences()
        for _ in range(_MOST_REREADS if known.assets and only is None else 0):
            is_changing = self.pause is not None and lineage_in(found) != lineage_in(earlier)
            losses, lost_before = (find_losses(known.assets, d.changed, d.gone) for d in (found, earlier))
            if not (is_changing or (losses != lost_before and needs_second_look(known.assets, losses))):
                break
            if self.pause and self.pause():
                return None
            earlier, found = found, self._settled(known, since, only, recheck)
        return found

    def _settled(
        self, known: Catalog, since: Mapping[str, datetime], only: Collection[str] | None, recheck: bool
    ) -> Differences:
        found, now = sweep(self.datahub, known.assets, only, recheck), self.clock()
        for urn, asset in remember_runs(known, found.respelt | found.changed, now, self.harmed).items():
            is_same = asset in (known.assets.get(urn), found.respelt.get(urn))
            (found.changed if is_same else found.respelt).pop(urn, None)
            (found.respelt if is_same else found.changed)[urn] = asset
        for urn in only_lost_edges(known, found.changed) | awaiting_queries(known, found.changed):
            if now - since.get(urn, now) < self.settling:
                found.settling[urn] = since.get(urn, now)
                found.changed[urn] = with_edges_of(known.assets[urn], found.changed[urn])
                if found.changed[urn] == known.assets[urn]:
                    del found.changed[urn]
        return found


def lineage_in(found: Differences) -> dict[str, Asset | None]:
    """The differences that could become a finding."""
    both = {**dict.fromkeys(found.gone), **found.changed}
    return {urn: asset for urn, asset in both.items() if urns.entity_type(urn) not in BACKGROUND}
