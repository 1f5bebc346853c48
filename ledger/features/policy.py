"""Which finding told of each restricted attribute that reaches a model, so that each is told once."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from analysis.policy import Exposure, ExposureRoute, Level
from ledger import staging
from ledger.codec import storable
from ledger.staging import NEW_FINDING, RowChange
from ledger.tables import exposures


class Told(NamedTuple):
    topic: str
    finding_id: int
    family: str
    host: str  # The feature table.
    level: Level
    route: ExposureRoute


def told(connection: Connection) -> list[Told]:
    """Lists the paths that cards have told of, oldest first. One that grew worse was told twice."""
    rows = connection.execute(select(exposures).order_by(exposures.c.finding_id))
    return [
        Told(r.topic, r.finding_id, r.family, r.host, Level(r.level), ExposureRoute(r.route)) for r in rows
    ]


def topic_of(exposure: Exposure) -> str:
    return storable(exposure.topic)


def remembered(found: Sequence[Exposure]) -> list[RowChange]:
    """Returns the rows that say that a new finding tells of these paths."""
    return [staging.stored(exposures, **row._asdict()) for row in rows_of(NEW_FINDING, found)]


def rows_of(finding_id: int, found: Sequence[Exposure]) -> list[Told]:
    """Lists each topic of `found`, which is worst first, at its worst tier and its surest route."""
    rows: dict[str, Told] = {}
    for path in found:
        family, host = storable(path.family), storable(path.table.urn)
        row = Told(topic_of(path), finding_id, family, host, path.level, path.route)
        first = rows.setdefault(row.topic, row)
        level = min(first.level, path.level, key=lambda level: level.rank)
        route = min(first.route, path.route, key=lambda route: route.rank)
        rows[row.topic] = first._replace(level=level, route=route)
    return list(rows.values())


def forgotten(row: Told) -> RowChange:
    return staging.deleted(exposures, topic=row.topic, finding_id=row.finding_id)
