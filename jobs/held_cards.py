"""Says once that a channel's cards are held back, and once that they no longer are. It quotes no card."""

from collections.abc import Mapping
from datetime import datetime

from analysis.findings.delivery import Unsent
from jobs.notices import tell_outages
from ledger import outages, routing
from ledger.database import Database
from ledger.outages import Outage, OutageKind

_REASONS = (Unsent.CLOSED_CHANNEL, Unsent.SHARED_CHANNEL, Unsent.ROUTE_UNKNOWN)


def tell_of_held_cards(database: Database, causes: Mapping[str, str], main: str, now: datetime) -> None:
    """`causes` says, by channel, why a card has just been held."""
    with database.read() as connection:
        known = [trouble for trouble in outages.standing(connection) if trouble.kind is OutageKind.CARDS_HELD]
        still_held = set(map(_trouble, routing.channels_held_for(connection, _REASONS))) if known else set()
    found = {trouble: "" for trouble in known if trouble not in still_held}
    found |= {_trouble(channel): cause for channel, cause in causes.items() if _trouble(channel) not in known}
    if found:
        with database.write() as connection:
            # The main channel cannot be told of itself. The health checks still show it.
            if (of_main := _trouble(main)) in found:
                outages.reconcile(connection, {of_main: found.pop(of_main)})
            tell_outages(connection, found, main, now)


def _trouble(channel: str) -> Outage:
    return Outage(OutageKind.CARDS_HELD, f"Channel {channel}")
