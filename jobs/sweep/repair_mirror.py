"""Finds damage to the stored mirror, repairs it, and says once what could not be seen."""

import logging
from dataclasses import replace
from datetime import datetime

from analysis.catalog.losses import carries_data
from blocks import catalog_notices
from blocks.kit import Json
from connectors.datahub.sweep import Differences
from ledger import outbox, readings
from ledger.database import Database
from ledger.mirror import Mirror, Snapshot, advance
from ledger.mirror_parts import bucket_of

log = logging.getLogger(__name__)

_NAMED = 5


def repair(database: Database, mirror: Mirror, channel: str, now: datetime) -> Snapshot:
    """Checks every stored row, and writes again what memory or the other rows still hold.

    Assets that are lost need a sweep, and the snapshot that is returned says which buckets they were in.
    """
    held, bad_readings = mirror.as_stored(verify=True), readings.mend(database)
    if held.damage.lost or not (held.damage or bad_readings):
        return held
    manifest = mirror.stage(held, held.graph, ())
    with database.write() as connection:
        if is_stored := advance(connection, held.generation, manifest):
            outbox.tell_channel(connection, channel, catalog_notices.repaired(), now)
    if is_stored:
        log.warning("The stored mirror was damaged, and is repaired with nothing lost.")
        mirror.adopt(held.generation + 1, manifest, held.names)
    return mirror.as_stored()


def refill(before: Snapshot, found: Differences) -> tuple[Snapshot, Differences, Json]:
    """Puts the lost assets back as DataHub has them now, so that they do not count as new.

    Returns the filled mirror, the differences that are left, and the notice to post.
    """
    reread = {urn: asset for urn, asset in found.changed.items() if bucket_of(urn) in before.damage.lost}
    filled = before.with_assets(reread)
    rest = {urn: asset for urn, asset in found.changed.items() if urn not in reread}
    log.warning("The stored mirror was damaged. Entities read again from DataHub: %d.", len(reread))
    nodes = sorted(set(map(filled.catalog.node, reread)), key=lambda urn: (not carries_data(urn), urn))
    notice = catalog_notices.rebuilt([filled.catalog.name(urn) for urn in nodes[:_NAMED]], len(nodes))
    return filled, replace(found, changed=rest), notice
