"""Each metric's readings, kept so that history outlives the source's own window."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from analysis.series import Reading
from ledger.database import conflict_aware_insert
from ledger.tables import readings


def load(connection: Connection, metric: str) -> list[Reading]:
    query = select(readings.c.at, readings.c.value).where(readings.c.metric == metric).order_by(readings.c.at)
    return [Reading(at, value) for at, value in connection.execute(query)]


def store(connection: Connection, metric: str, fresh: Sequence[Reading]) -> None:
    if fresh:
        upsert = conflict_aware_insert(connection, readings)
        connection.execute(
            upsert.on_conflict_do_update(
                index_elements=["metric", "at"], set_={"value": upsert.excluded.value}
            ),
            [{"metric": metric, "at": at, "value": value} for at, value in fresh],
        )
