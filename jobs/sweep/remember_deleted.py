"""Keeps what a sweep finds deleted, and works out what has returned."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from analysis.catalog.assets import Asset
from analysis.catalog.losses import carries_data, find_losses
from analysis.catalog.revising import Revision, revise
from analysis.changes import mass
from blocks import catalog_notices
from blocks.kit import Json
from connectors.datahub.sweep import Differences
from ledger import catalog_outages
from ledger.database import Database
from ledger.mirror import Snapshot


@dataclass(frozen=True)
class Deletions:
    """One sweep's deletions and returns."""

    last_seen: Snapshot  # The mirror to compare with: a schema or SQL that is back stands as it was before.
    revision: Revision  # With tombstones in place of the deleted assets.
    is_mass: bool
    returned: set[str]
    notices: list[Json]
    mass_deletion_at: datetime | None  # That of the last one whose return has not been told.
    definitions: list[Asset] | None  # Those to keep of assets without their schema or SQL. None if as before.

    @classmethod
    def find(
        cls, database: Database, before: Snapshot, found: Differences, takes_loss: bool, now: datetime
    ) -> "Deletions":
        with database.read() as connection:
            deleted_at = catalog_outages.last_mass_deletion(connection)
            definitions = {asset.urn: asset for asset in catalog_outages.lost_definitions(connection)}
        known = before.catalog.assets
        losses = find_losses(known, found.changed, found.gone)
        is_mass = takes_loss or mass.is_mass(losses.vanished | losses.soft_deleted)
        deleted = mass.worth_remembering(known, found.gone) | (losses.vanished if is_mass else set())
        changed = found.respelt | found.changed | {urn: mass.tombstone(known[urn], now) for urn in deleted}
        gone, readings = found.gone - deleted, before.catalog.sql_readings
        revision = revise(before.catalog, changed, gone, readings)
        assets = revision.catalog.assets
        # Two sweeps must agree that the time is up, in case the clock is wrong at one.
        trusted_time = min(now, before.swept_at or now)
        removed = (assets[urn] for urn in revision.catalog.standing.removed)
        is_any_due = any(mass.is_expired(asset, trusted_time) for asset in removed)
        if forgotten := mass.forgettable(assets, trusted_time) if is_any_due else set():
            revision = revise(before.catalog, changed, gone | forgotten, readings)

        returned, notices = mass.returning(known, found.changed, deleted_at is not None), []
        if deleted_at and mass.is_mass_return(known, returned, deleted_at):
            notices.append(catalog_notices.returned(sum(map(carries_data, returned))))
            deleted_at = None
        still_lost = mass.lost_definitions(definitions, known, assets, found.changed, now)
        still_lost = {urn: was for urn, was in still_lost.items() if not mass.is_expired(was, trusted_time)}
        return cls(
            _with_definitions(before, definitions, found.changed),
            revision,
            is_mass,
            returned,
            notices,
            now if is_mass else deleted_at,
            None if still_lost == definitions else list(still_lost.values()),
        )

    def store(self, connection: Connection, now: datetime) -> None:
        """Stores the deletions and returns, in the transaction that advances the mirror."""
        catalog_outages.expect_return(connection, self.mass_deletion_at)
        catalog_outages.reopen_findings(connection, self.returned, now)
        if self.definitions is not None:
            catalog_outages.keep_lost_definitions(connection, self.definitions)


def _with_definitions(
    before: Snapshot, definitions: Mapping[str, Asset], changed: Mapping[str, Asset]
) -> Snapshot:
    known = before.catalog
    filled = {
        urn: mass.before_refill(lost, known.assets[urn], changed[urn])
        for urn, lost in definitions.items()
        if urn in changed and urn in known.assets
    }
    if all(asset == known.assets[urn] for urn, asset in filled.items()):
        return before
    return before.with_assets(filled)
