"""Which finding told of each restricted attribute that reaches a model, so that each is told once."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, insert, select

from analysis.policy import Exposure, Level, Route
from ledger.codec import storable
from ledger.tables import exposures


class Told(NamedTuple):
    key: str
    finding_id: int
    family: str
    level: Level
    route: Route


def told(connection: Connection) -> list[Told]:
    """Oldest first. One that grew worse was told twice."""
    rows = connection.execute(select(exposures).order_by(exposures.c.finding_id))
    return [Told(row.key, row.finding_id, row.family, Level(row.level), Route(row.route)) for row in rows]


def key_of(exposure: Exposure) -> str:
    return storable(exposure.key)


def remember(connection: Connection, finding_id: int, found: Iterable[Exposure]) -> None:
    if rows := [Told(key_of(e), finding_id, storable(e.family), e.level, e.route)._asdict() for e in found]:
        connection.execute(insert(exposures), rows)


def forget(connection: Connection, keys: Collection[str]) -> None:
    if keys:
        removal = delete(exposures).where(exposures.c.key == bindparam("gone"))
        connection.execute(removal, [{"gone": key} for key in keys])
