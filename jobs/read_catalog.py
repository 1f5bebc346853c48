"""Reads DataHub until it holds still, and keeps back the edges that may yet return."""

import logging
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from analysis import urns
from analysis.assets import DESCRIPTIVE, Asset, AssetType
from analysis.catalog import Catalog
from analysis.settling import ahead_of_their_query, only_lost_edges, with_edges_of
from connectors.datahub.client import DataHub
from connectors.datahub.sweep import Differences, sweep

log = logging.getLogger(__name__)

_MOST_REREADS, _LOGGED_EVERY = 3, 20_000
# These change all day long, and make no finding by themselves.
BACKGROUND = (DESCRIPTIVE - {AssetType.QUERY}) | {AssetType.RUN}


@dataclass(frozen=True)
class CatalogReader:
    datahub: DataHub
    settling: timedelta  # How long an edge must stay away to count as gone.
    clock: Callable[[], datetime]
    pause: Callable[[], object] | None = None  # Waits out an ingestion; true if the bot is stopping instead.

    def read(
        self, known: Catalog, since: Mapping[str, datetime], only: Collection[str] | None
    ) -> Differences | None:
        """Ingestion writes aspect by aspect. Read until two sweeps agree, so that one change is one card."""
        only = None if only is None else {*only, *since}
        found, earlier = self._settled(known, since, only), lineage_in(Differences())
        for _ in range(_MOST_REREADS if known.assets and only is None else 0):
            if self.pause is None or lineage_in(found) == earlier:
                break
            if self.pause():
                return None
            earlier, found = lineage_in(found), self._settled(known, since, only)
        return found

    def _settled(
        self, known: Catalog, since: Mapping[str, datetime], only: Collection[str] | None
    ) -> Differences:
        found, now = sweep(self.datahub, known.assets, only, _log_progress), self.clock()
        for urn in only_lost_edges(known, found.changed) | ahead_of_their_query(known, found.changed):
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


def _log_progress(entities: int) -> None:
    if entities % _LOGGED_EVERY == 0:
        log.info("Sweeping DataHub: %d entities so far.", entities)
