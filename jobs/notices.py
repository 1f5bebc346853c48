"""Says once that Headwater cannot see something or holds cards back, and once that this is over."""

from collections.abc import Mapping
from datetime import datetime

from sqlalchemy import Connection

from analysis.findings.delivery import Unsent
from blocks import outages as notices
from ledger import job_outages, outages, outbox, routing
from ledger.database import Database
from ledger.outages import OF_THE_SWEEP, Outage, OutageKind

_REASONS = (Unsent.CLOSED_CHANNEL, Unsent.SHARED_CHANNEL, Unsent.ROUTE_UNKNOWN)


def tell_outages(
    connection: Connection, found: Mapping[Outage, str], channel: str, now: datetime
) -> list[Outage]:
    """Announces outages, and returns those begun. `found` has each one's cause, or "" if it is absent."""
    news = outages.announce(connection, found, now)
    begun, ended = news.begun, news.ended
    if (begun or ended) and job_outages.is_announced(connection, job_outages.SWEEP):
        # The channel has heard that the sweep fails, and will hear of its recovery from the same source.
        begun, ended = ([t for t in told if t.kind not in OF_THE_SWEEP] for told in (begun, ended))
    if begun or ended:
        is_flapping = any(outage in begun for outage in news.flapping)
        notice = notices.notice([(*outage, found[outage]) for outage in begun], ended, is_flapping)
        outbox.tell_channel(connection, channel, notice, now)
    return news.begun


def tell_of_held_cards(database: Database, causes: Mapping[str, str], main: str, now: datetime) -> None:
    """Says that a channel's cards are held back, quoting none. `causes` has why one has just been held."""
    with database.read() as connection:
        known = [outage for outage in outages.standing(connection) if outage.kind is OutageKind.CARDS_HELD]
        still_held = set(map(_held_in, routing.channels_held_for(connection, _REASONS))) if known else set()
    found = {outage: "" for outage in known if outage not in still_held}
    found |= {_held_in(channel): cause for channel, cause in causes.items() if _held_in(channel) not in known}
    if found:
        with database.write() as connection:
            # The main channel cannot be told of itself. The health checks still show it.
            if (of_main := _held_in(main)) in found:
                outages.reconcile(connection, {of_main: found.pop(of_main)})
            tell_outages(connection, found, main, now)


def _held_in(channel: str) -> Outage:
    return Outage(OutageKind.CARDS_HELD, f"Channel {channel}")
