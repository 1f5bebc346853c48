"""The stored copy of the catalog."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from analysis.assets import Asset
from analysis.catalog import Catalog, ServingRules, SqlReadings
from analysis.facts import BaselineFacts
from analysis.graph import Graph
from analysis.names import Names
from analysis.overview import Health
from analysis.scope import Scope
from analysis.sql.results import Lineage
from ledger import marks
from ledger.codec import decode, encode, storable
from ledger.database import Database, conflict_aware_insert
from ledger.tables import assets, mirror, sql_readings, troubles, unsettled

_COVERAGE, _SCOPE = "coverage", "scope"


@dataclass(frozen=True)
class Snapshot:
    generation: int
    swept_at: datetime | None  # When the last complete sweep began.
    error: str | None  # Why the latest sweep was incomplete.
    names: Names

    @property
    def graph(self) -> Graph:
        return self.names.graph

    @property
    def catalog(self) -> Catalog:
        return self.names.graph.catalog


class Mirror:
    """Keeps the stored catalog in memory, and loads it again when any process has changed it."""

    def __init__(self, database: Database, serving: ServingRules) -> None:
        self._database = database
        self._serving = serving
        self._lock = threading.Lock()
        self._loaded: Snapshot | None = None

    def snapshot(self) -> Snapshot:
        with self._lock, self._database.read() as connection:
            row = connection.execute(select(mirror)).one()
            if self._loaded is None or self._loaded.generation != row.generation:
                stored = [decode(Asset, body) for body in connection.scalars(select(assets.c.body))]
                read = {
                    key: decode(Lineage | str, body) for key, body in connection.execute(select(sql_readings))
                }
                names = Names(Graph(Catalog(stored, self._serving, read)))
                self._loaded = Snapshot(row.generation, None, None, names)
            return replace(self._loaded, swept_at=row.swept_at, error=row.error)


def advance(connection: Connection, generation: int, changed: Sequence[Asset], gone: Sequence[str]) -> bool:
    """Store a sweep's differences. False, with nothing stored, if another sweep has moved the mirror on."""
    claim = update(mirror).where(mirror.c.generation == generation).values(generation=generation + 1)
    if not connection.execute(claim).rowcount:
        return False
    if changed:
        upsert = conflict_aware_insert(connection, assets)
        connection.execute(
            upsert.on_conflict_do_update(index_elements=["urn"], set_={"body": upsert.excluded.body}),
            [{"urn": storable(asset.urn), "body": encode(asset)} for asset in changed],
        )
    if gone:
        removal = delete(assets).where(assets.c.urn == bindparam("gone"))
        connection.execute(removal, [{"gone": storable(urn)} for urn in gone])
    return True


def mark_swept(connection: Connection, at: datetime) -> None:
    connection.execute(update(mirror).values(swept_at=at, error=None))


def mark_incomplete(connection: Connection, error: str) -> None:
    connection.execute(update(mirror).values(error=storable(error)))


def swept_scope(connection: Connection) -> Scope:
    scope: Scope = decode(Scope, marks.read(connection, _SCOPE) or "{}")
    return scope


def keep_coverage(connection: Connection, scope: Scope, facts: BaselineFacts) -> None:
    marks.put(connection, _SCOPE, encode(scope))
    marks.put(connection, _COVERAGE, encode(facts))


def health(connection: Connection) -> Health:
    row = connection.execute(select(mirror.c.swept_at, mirror.c.error)).one()
    coverage = decode(BaselineFacts | None, marks.read(connection, _COVERAGE) or "null")
    named = select(troubles.c.name).distinct().order_by(troubles.c.name)
    return Health(row.swept_at, row.error, coverage, tuple(connection.scalars(named)))


def settling_since(connection: Connection) -> dict[str, datetime]:
    return dict(connection.execute(select(unsettled.c.urn, unsettled.c.since)).all())


def keep_settling(connection: Connection, since: Mapping[str, datetime]) -> None:
    connection.execute(delete(unsettled))
    if since:
        connection.execute(
            insert(unsettled), [{"urn": storable(urn), "since": at} for urn, at in since.items()]
        )


def keep_sql_readings(connection: Connection, needed: SqlReadings) -> None:
    stored = set(connection.scalars(select(sql_readings.c.key)))
    if new := [{"key": key, "body": encode(needed[key])} for key in needed.keys() - stored]:
        connection.execute(insert(sql_readings), new)
    if unused := [{"unused": key} for key in stored - needed.keys()]:
        connection.execute(delete(sql_readings).where(sql_readings.c.key == bindparam("unused")), unused)
