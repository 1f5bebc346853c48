"""Says once that Headwater cannot see something, and once that it can again."""

from collections.abc import Mapping
from datetime import datetime

from sqlalchemy import Connection

from blocks import outages as notices
from ledger import job_outages, outages, outbox
from ledger.outages import OF_THE_SWEEP, Outage
from ledger.outbox import Address, Reply


def tell_outages(
    connection: Connection, found: Mapping[Outage, str], channel: str, now: datetime
) -> list[Outage]:
    """`found` has each trouble looked for: its cause, or "" if absent. Returns those that have begun."""
    news = outages.announce(connection, found, now)
    begun, ended = news.begun, news.ended
    if (begun or ended) and job_outages.is_announced(connection, job_outages.SWEEP):
        # The channel has heard that the sweep fails, and will hear of its recovery from the same source.
        begun, ended = ([t for t in told if t.kind not in OF_THE_SWEEP] for told in (begun, ended))
    if begun or ended:
        is_flapping = any(trouble in begun for trouble in news.flapping)
        notice = notices.notice([(*trouble, found[trouble]) for trouble in begun], ended, is_flapping)
        outbox.reply(connection, Reply(Address(channel), notice, lasting=True), now)
    return news.begun
