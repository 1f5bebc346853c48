"""Reads the whole catalog, or some of its entities, and says how it differs from the mirror."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from analysis.catalog.assets import DESCRIPTIVE, Asset
from analysis.changes.mass import is_tombstone
from analysis.progress import tracked
from connectors.datahub.aspects import ASPECTS, digest_of, to_asset
from connectors.datahub.client import DataHub, ForbiddenError
from connectors.datahub.transport import LONG_WAIT_SECONDS
from connectors.datahub.wire import Entity, decode_entity

log = logging.getLogger(__name__)


@dataclass
class Differences:
    changed: dict[str, Asset] = field(default_factory=dict)
    gone: set[str] = field(default_factory=set)
    respelt: dict[str, Asset] = field(default_factory=dict)  # To be stored again, though nothing changed.
    settling: dict[str, datetime] = field(default_factory=dict)  # Since when each asset has lacked an edge.


def sweep(
    datahub: DataHub,
    known: Mapping[str, Asset],
    only: Collection[str] | None = None,
    recheck: bool = False,
) -> Differences:
    """Compare DataHub with the known assets. Any failed page raises, as a part proves no deletion.

    `recheck` decodes the unchanged entities too, so that a garbled copy of one is replaced.
    """
    # A tombstone is known to be gone, so it is not looked up again. Scroll lists it if it returns.
    expected = (urn for urn, asset in known.items() if not is_tombstone(asset))
    found = Differences(gone=set(expected if only is None else only))

    by_digest = {asset.digest: urn for urn, asset in known.items()} if only is None and not recheck else {}

    def see(entity: Entity, digest: int = 0) -> None:
        if asset := to_asset(*entity, digest):
            found.gone.discard(asset.urn)
            was = known.get(asset.urn)
            if asset != was and not (was and digest and digest == was.digest):
                found.changed[asset.urn] = asset
            elif digest:
                found.respelt[asset.urn] = asset

    def unseen(entity_type: str) -> list[str]:
        return sorted(urn for urn in found.gone if urn.startswith(f"urn:li:{entity_type}:"))

    for entity_type, aspects in ASPECTS.items():
        try:
            listed = datahub.scroll_undecoded(entity_type, aspects) if only is None else ()
            for text in tracked(listed, f"Reading DataHub's {entity_type} entities"):
                if (digest := digest_of(text)) in by_digest:
                    found.gone.discard(by_digest[digest])
                else:
                    see(decode_entity(text), digest)
            # Scroll lists from the search index, which lags; only the database can say what is gone.
            for entity in datahub.get_many(entity_type, unseen(entity_type), aspects, LONG_WAIT_SECONDS):
                see(entity)
        except ForbiddenError as error:
            if entity_type not in DESCRIPTIVE:
                raise
            log.warning("Keeping the %s entities as they were. %s", entity_type, error)
            found.gone.difference_update(unseen(entity_type))
    found.gone = {urn for urn in found.gone if urn in known and not is_tombstone(known[urn])}
    return found
