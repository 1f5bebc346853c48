"""The recent use of each asset, kept apart from the mirror since it differs every day."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection

from analysis.catalog.usage import Usage
from ledger import checkpoints
from ledger.checkpoints import PeriodicTask
from ledger.codec import encode

_CHECKPOINT = "usage"
_VALID = timedelta(days=2)


@dataclass(frozen=True)
class _StoredUsage:
    by_node: dict[str, Usage]


def store(connection: Connection, by_node: Mapping[str, Usage], now: datetime) -> None:
    checkpoints.put(connection, _CHECKPOINT, encode(_StoredUsage(dict(by_node))))
    checkpoints.done(connection, PeriodicTask.USAGE, now)


def load(connection: Connection, now: datetime) -> dict[str, Usage]:
    """Returns the use of each node, or nothing if it was last read too long ago to be true still."""
    if checkpoints.is_due(connection, PeriodicTask.USAGE, _VALID, now):
        return {}
    return checkpoints.decoded(connection, _CHECKPOINT, _StoredUsage, _StoredUsage({})).by_node
