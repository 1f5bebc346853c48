"""Remembers what each review was made from, so that the next looks only at what has been touched since."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Connection, select

from ledger import chain, checkpoints
from ledger.codec import encode
from ledger.tables import entries, findings


@dataclass(frozen=True)
class Reviewed:
    basis: str = ""  # A fingerprint of all that every finding depends on.
    seq: int = 0  # The last entry in the chain when the review began.
    again: tuple[str, ...] = ()  # The assets for which it asked for an update, which may not have been made.
    timed: tuple[str, ...] = ()  # The assets whose findings can come due with no entry in the chain.


@dataclass(frozen=True)
class Owed:
    """What a review has to look at."""

    name: str
    last: Reviewed
    basis: str
    seq: int
    assets: frozenset[str] | None  # None for all of them.


def owed(connection: Connection, name: str, basis: str) -> Owed:
    """Call it before reading anything that the review works from, so that a later change is still owed."""
    last, seq = (
        checkpoints.decoded(connection, _checkpoint(name), Reviewed, Reviewed()),
        chain.head(connection)[0],
    )
    if last.basis != basis:
        return Owed(name, last, basis, seq, None)
    touched = select(entries.c.finding_id).where(entries.c.seq > last.seq)
    assets = connection.scalars(select(findings.c.asset).where(findings.c.id.in_(touched)))
    return Owed(name, last, basis, seq, frozenset({*assets, *last.again}))


def result(made: Owed, again: Collection[str] = (), timed: Collection[str] = ()) -> Reviewed:
    return Reviewed(made.basis, made.seq, tuple(sorted(again)), tuple(sorted(timed)))


def keep(connection: Connection, name: str, reviewed: Reviewed) -> None:
    checkpoints.put(connection, _checkpoint(name), encode(reviewed))


def _checkpoint(name: str) -> str:
    return f"reviewed {name}"
