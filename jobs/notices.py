"""Says once that Headwater cannot see something, and once that it can again."""

from collections.abc import Mapping
from datetime import datetime

from sqlalchemy import Connection

from blocks import troubles as notices
from ledger import outbox, troubles
from ledger.outbox import Address, Reply
from ledger.troubles import Trouble


def tell_troubles(
    connection: Connection, found: Mapping[Trouble, str], channel: str, now: datetime
) -> list[Trouble]:
    """`found` has each trouble looked for: its cause, or "" if absent. Returns those that have begun."""
    begun, ended = troubles.reconcile(connection, found)
    if begun or ended:
        notice = notices.notice([(*trouble, found[trouble]) for trouble in begun], ended)
        outbox.reply(connection, Reply(Address(channel), notice, lasting=True), now)
    return begun
