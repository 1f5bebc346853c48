"""Keeps the missing assets in the mirror while DataHub's catalog is empty or implausibly shrunken."""

import logging
from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import datetime

from sqlalchemy import Connection

from analysis.catalog.losses import (
    EntityGroup,
    Shrinkage,
    count_additions,
    find_losses,
    find_shrinkage,
    is_only_clean_up,
    net_losses,
)
from analysis.catalog.outage import LossTracker, Missing, find_missing, to_keep
from analysis.changes.mass import is_mass
from blocks import catalog_notices
from connectors.datahub.sweep import Differences
from jobs.notices import tell_outages
from ledger import catalog_outages, mirror, outages, outbox
from ledger.database import Database
from ledger.mirror import Snapshot
from ledger.outages import Outage, OutageKind

log = logging.getLogger(__name__)

_UNSWEPT, _LOCKED_OUT = Outage(OutageKind.UNSWEPT, "DataHub"), Outage(OutageKind.LOCKED_OUT, "DataHub")


@dataclass(frozen=True)
class Believed:
    """As much of a reading of DataHub as may go into the mirror."""

    found: Differences
    net_losses: Counter[EntityGroup] = field(default_factory=Counter)
    ends: LossTracker | None = None
    despite: Shrinkage | None = None  # A loss that an approver or time has confirmed.
    is_partial: bool = False  # An outage goes on, and `found` leaves out what it has taken away.
    added: Counter[EntityGroup] = field(default_factory=Counter)  # The new entities of a partial reading.

    @property
    def takes_loss(self) -> bool:
        """Whether it ends an outage with assets still missing."""
        return bool(self.ends and (self.despite or self.net_losses[EntityGroup()] > 0))


@dataclass(frozen=True)
class CatalogGuard:
    database: Database
    channel: str

    def check(self, before: Snapshot, found: Differences, now: datetime) -> Believed | None:
        """Records an outage and tells of it once. None if so much is missing that nothing is believed."""
        with self.database.read() as connection:
            outage = catalog_outages.current(connection)
            earlier = catalog_outages.recent_losses(connection, outage.told_at if outage else now)
        known = before.catalog.assets
        losses = find_losses(known, found.changed, found.gone)
        shrinkage = find_shrinkage(
            known, found.changed, losses, earlier, dict(outage.added if outage else ())
        )
        whole = Believed(found, net_losses(known, found.changed, losses), outage, shrinkage)
        if not (outage or shrinkage):
            return whole
        missing = find_missing(known, found.changed, found.gone, found.settling, shrinkage, outage)
        if outage and (
            (not shrinkage and is_only_clean_up(known, missing.awaited))
            or _is_confirmed(outage, missing, shrinkage, is_mass(missing.counted - losses.soft_deleted), now)
        ):
            return whole
        # A damaged mirror cannot be rebuilt from part of a catalog.
        stops_reports = bool(before.damage.lost or (shrinkage and shrinkage.is_most))
        kept = to_keep(known, found.changed, missing)
        with self.database.write() as connection:
            self._hold(connection, missing, shrinkage, stops_reports, now)
            # An edge that has stayed away for its settling time must not start that time again.
            since = mirror.settling_since(connection).items()
            settling = {urn: at for urn, at in since if stops_reports or urn in kept} | found.settling
            mirror.keep_settling(connection, settling)
        if stops_reports:
            return None
        changed = {urn: asset for urn, asset in found.changed.items() if urn not in kept}
        rest = Differences(changed, set(), found.respelt, settling)
        return Believed(rest, is_partial=True, added=count_additions(known, changed, losses))

    def note_success(self, connection: Connection, believed: Believed, is_sweep: bool, now: datetime) -> None:
        """Ends whatever outage the reading ends, in the transaction that stores it."""
        mirror.keep_settling(connection, believed.found.settling)
        if believed.is_partial:
            if outage := catalog_outages.current(connection):
                catalog_outages.keep(connection, outage.with_added(believed.added))
            return
        if is_sweep:
            mirror.mark_swept(connection, now)
        over = {_UNSWEPT: "", _LOCKED_OUT: "", Outage(OutageKind.EMPTY_CATALOG, "DataHub"): ""}
        if believed.ends:
            catalog_outages.end(connection)
            for ended in over:
                outages.forget(connection, ended)
            loss = believed.despite
            notice = catalog_notices.accepted(loss, believed.ends) if loss else catalog_notices.recovered()
            outbox.tell_channel(connection, self.channel, notice, now)
        else:
            catalog_outages.add_losses(connection, believed.net_losses, now)
            if is_sweep:
                tell_outages(connection, over, self.channel, now)

    def _hold(
        self,
        connection: Connection,
        missing: Missing,
        shrinkage: Shrinkage | None,
        stops_reports: bool,
        now: datetime,
    ) -> None:
        outage = catalog_outages.current(connection)  # Read again, since a click may have come meanwhile.
        if shrinkage and _needs_notice(outage, missing, stops_reports):
            outage = replace(
                LossTracker.begin(missing, stops_reports, now), added=outage.added if outage else ()
            )
            outbox.tell_channel(connection, self.channel, catalog_notices.shrunk(shrinkage, outage), now)
            log.warning("The mirror is kept, since in DataHub %s.", catalog_notices.shortfall(shrinkage))
        if outage:
            catalog_outages.keep(connection, outage.after(missing, shrinkage, now))
        not_back = f"{len(missing.awaited):,} of its assets are not back"
        state = catalog_notices.shortfall(shrinkage) if shrinkage else not_back
        cause = f"In DataHub, {state}, so Headwater keeps the mirror from before."
        mirror.mark_incomplete(connection, cause)
        outages.reconcile(connection, {_UNSWEPT: cause})


def _is_confirmed(
    outage: LossTracker, missing: Missing, shrinkage: Shrinkage | None, many_are_missing: bool, now: datetime
) -> bool:
    """Whether an approver or time has confirmed that what is missing was deleted."""
    if outage.accepted_by and not (shrinkage and outage.has_outgrown_notice(missing)):
        return True
    return outage.after(missing, shrinkage, now).has_waited(shrinkage, many_are_missing)


def _needs_notice(outage: LossTracker | None, missing: Missing, stops_reports: bool) -> bool:
    """Tells whether to post a notice: a second only if the first is untrue, or its click cannot count."""
    if outage is None or (stops_reports and not outage.stops_reports):
        return True
    return bool(outage.accepted_by) and outage.has_outgrown_notice(missing)
