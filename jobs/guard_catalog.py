"""Keeps the mirror as it is while DataHub's catalog is empty or implausibly shrunken."""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import Connection

from analysis.assets import Asset
from analysis.changes.mass import is_mass
from analysis.losses import Group, Shrinkage, find_losses, implausible, net_losses
from analysis.outage import Outage
from blocks import catalog_notices
from connectors.datahub.sweep import Differences
from jobs.notices import tell_troubles
from ledger import catalog_outages, mirror, outbox, troubles
from ledger.database import Database
from ledger.outbox import Address, Reply
from ledger.troubles import Kind, Trouble

log = logging.getLogger(__name__)

_UNSWEPT, _LOCKED_OUT = Trouble(Kind.UNSWEPT, "DataHub"), Trouble(Kind.LOCKED_OUT, "DataHub")


@dataclass(frozen=True)
class Believed:
    """A reading of DataHub that may go into the mirror."""

    net_losses: Counter[Group]
    ends: Outage | None = None
    despite: Shrinkage | None = None  # A loss that an approver or time has confirmed.

    @property
    def takes_loss(self) -> bool:
        """Whether it ends an outage with assets still missing."""
        return bool(self.ends and (self.despite or self.net_losses[Group()] > 0))


@dataclass(frozen=True)
class CatalogGuard:
    database: Database
    channel: str

    def check(self, known: Mapping[str, Asset], found: Differences, now: datetime) -> Believed | None:
        """None if the reading shows an outage, which is then recorded and told once."""
        with self.database.read() as connection:
            outage = catalog_outages.current(connection)
            earlier = catalog_outages.recent_losses(connection, outage.told_at if outage else now)
        losses = find_losses(known, found.changed, found.gone)
        shrinkage = implausible(known, found.changed, losses, earlier)
        believed = Believed(net_losses(known, found.changed, losses), outage, shrinkage)
        if not (outage or shrinkage):
            return believed
        # Once it is on, it is not over while anything at all is still to come back.
        missing = {
            *find_losses(known, found.changed, found.gone, with_labels=True).unexplained,
            *found.settling,
        }
        is_soft = bool(shrinkage and losses.soft_deleted) or bool(outage and outage.counts_soft_deletions)
        number = len(missing | losses.soft_deleted if is_soft else missing)
        if outage:
            latest = outage.after(number, shrinkage, now)
            if not number or latest.has_waited(shrinkage, is_mass(losses.unexplained), now):
                return believed
            if outage.accepted_by and not (shrinkage and outage.has_outgrown_notice(number)):
                return believed
        with self.database.write() as connection:
            self._hold(connection, number, shrinkage, is_soft, now)
            mirror.keep_settling(connection, mirror.settling_since(connection) | found.settling)
        return None

    def note_success(self, connection: Connection, believed: Believed, is_sweep: bool, now: datetime) -> None:
        """Ends whatever outage was on, in the transaction that stores the reading."""
        if believed.ends:
            catalog_outages.keep(connection, None)
            catalog_outages.forget_losses(connection)
        else:
            catalog_outages.add_losses(connection, believed.net_losses, now)
        over = {_UNSWEPT: "", _LOCKED_OUT: ""}
        if believed.ends:
            for trouble in over:
                troubles.forget(connection, trouble)
            loss = believed.despite
            notice = catalog_notices.accepted(loss, believed.ends) if loss else catalog_notices.recovered()
            outbox.reply(connection, Reply(Address(self.channel), notice, lasting=True), now)
        elif is_sweep:
            tell_troubles(connection, over, self.channel, now)

    def _hold(
        self, connection: Connection, missing: int, shrinkage: Shrinkage | None, is_soft: bool, now: datetime
    ) -> None:
        outage = catalog_outages.current(connection)  # Read again, since a click may have come meanwhile.
        if shrinkage and (outage is None or (outage.accepted_by and outage.has_outgrown_notice(missing))):
            outage = Outage.begin(missing, is_soft, now)
            notice = catalog_notices.shrunk(shrinkage, outage)
            outbox.reply(connection, Reply(Address(self.channel), notice, lasting=True), now)
            log.warning("The mirror is kept, since in DataHub %s.", catalog_notices.shortfall(shrinkage))
        if outage:
            outage = replace(outage.after(missing, shrinkage, now), counts_soft_deletions=is_soft)
            catalog_outages.keep(connection, outage)
        state = (
            catalog_notices.shortfall(shrinkage) if shrinkage else f"{missing:,} of its assets are not back"
        )
        cause = f"In DataHub, {state}, so Headwater keeps the mirror from before."
        mirror.mark_incomplete(connection, cause)
        troubles.reconcile(connection, {_UNSWEPT: cause})
