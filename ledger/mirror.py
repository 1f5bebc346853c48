"""The stored copy of the catalog."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import chain
from uuid import uuid4

from sqlalchemy import Connection, delete, func, insert, select, update

from analysis.assets import Asset
from analysis.catalog import Catalog, ServingRules, SqlReadings
from analysis.facts import BaselineFacts
from analysis.graph import Graph
from analysis.graph.index import INDEX_VERSION
from analysis.names import Names
from analysis.overview import Health
from analysis.scope import Scope
from analysis.sql.results import Lineage
from ledger import marks
from ledger.codec import decode, encode, storable
from ledger.database import Database, conflict_aware_insert
from ledger.mirror_parts import PART_BYTES, bucket_of, pack_assets, pack_graph, unpack_assets, unpack_graph
from ledger.tables import mirror, mirror_parts, sql_readings, troubles, unsettled

_PARTS_AT_ONCE, _READINGS_AT_ONCE = 16, 500
_COVERAGE, _SCOPE = "coverage", "scope"


@dataclass(frozen=True)
class Snapshot:
    generation: int
    swept_at: datetime | None  # When the last complete sweep began.
    error: str | None  # Why the latest sweep was incomplete.
    names: Names
    manifest: "Manifest"

    @property
    def graph(self) -> Graph:
        return self.names.graph

    @property
    def catalog(self) -> Catalog:
        return self.names.graph.catalog


@dataclass(frozen=True)
class Manifest:
    """The ids of one generation's parts."""

    assets: dict[int, str] = field(default_factory=dict)  # By bucket.
    graph: tuple[str, ...] = ()
    graph_version: int = 0


class Mirror:
    """Keeps the stored catalog in memory, and loads what any process has changed in it."""

    def __init__(self, database: Database, serving: ServingRules) -> None:
        self._database = database
        self._serving = serving
        self._lock = threading.Lock()
        self._loaded: Snapshot | None = None

    def snapshot(self) -> Snapshot:
        self._database.before_read()
        with self._lock, self._database.read(at_once=True) as connection:
            row = connection.execute(select(mirror.c.generation, mirror.c.swept_at, mirror.c.error)).one()
            if self._loaded is None or self._loaded.generation != row.generation:
                self._loaded = self._load(connection, row.generation)
            return replace(self._loaded, swept_at=row.swept_at, error=row.error)

    def stage(self, before: Snapshot, after: Graph, touched: Iterable[str]) -> Manifest:
        """Writes the next generation's parts unseen, a few at a time so that clicks get their turn."""
        buckets: dict[int, list[Asset]] = {bucket_of(urn): [] for urn in touched}
        for urn, asset in after.catalog.assets.items():
            if (own := buckets.get(bucket_of(urn))) is not None:
                own.append(asset)
        generation = before.generation + 1
        self._drop_staged(before.generation)
        ids = self._write(generation, map(pack_assets, buckets.values()))
        graph = self._write(generation, pack_graph(after))
        with self._database.read() as connection:
            stored = set(connection.scalars(select(sql_readings.c.key)))
        for keys in _batches(sorted(set(after.index.readings) - stored), _READINGS_AT_ONCE):
            rows = [{"key": key, "body": encode(after.catalog.sql_readings[key])} for key in keys]
            with self._database.write() as connection:
                connection.execute(
                    conflict_aware_insert(connection, sql_readings).on_conflict_do_nothing(), rows
                )
        return Manifest(
            before.manifest.assets | dict(zip(buckets, ids, strict=True)), tuple(graph), INDEX_VERSION
        )

    def adopt(self, generation: int, manifest: Manifest, graph: Graph) -> None:
        """Once `advance` is committed: keeps the graph, and deletes what is no longer needed."""
        with self._lock:
            self._loaded = Snapshot(generation, None, None, Names(graph), manifest)
        with self._database.read() as connection:
            older = set(
                connection.scalars(select(mirror_parts.c.id).where(mirror_parts.c.generation <= generation))
            )
            unread = set(connection.scalars(select(sql_readings.c.key))) - set(graph.index.readings)
        for key, unused, at_once in (
            (mirror_parts.c.id, older - {*manifest.assets.values(), *manifest.graph}, _PARTS_AT_ONCE),
            (sql_readings.c.key, unread, _READINGS_AT_ONCE),
        ):
            for batch in _batches(sorted(unused), at_once):
                with self._database.write() as connection:
                    connection.execute(delete(key.table).where(key.in_(batch)))

    def _drop_staged(self, generation: int) -> None:
        """What sweeps that died have left. If one of them lives after all, `advance` refuses it."""
        is_current = select(mirror.c.id).where(mirror.c.generation == generation).exists()
        with self._database.write() as connection:
            connection.execute(delete(mirror_parts).where(mirror_parts.c.generation > generation, is_current))

    def _write(self, generation: int, parts: Iterable[bytes]) -> list[str]:
        ids: list[str] = []
        waiting, size = [], 0
        for body in chain(parts, [b""]):
            if body:
                ids.append(uuid4().hex)
                waiting.append({"id": ids[-1], "generation": generation, "body": body})
                size += len(body)
            if waiting and (size >= PART_BYTES or not body):
                with self._database.write() as connection:
                    connection.execute(insert(mirror_parts), waiting)
                waiting, size = [], 0
        return ids

    def _load(self, connection: Connection, generation: int) -> Snapshot:
        manifest: Manifest = decode(Manifest, connection.execute(select(mirror.c.manifest)).scalar_one())
        held, assets = self._loaded.manifest.assets if self._loaded else {}, list[Asset]()
        same = {bucket for bucket, part in manifest.assets.items() if held.get(bucket) == part}
        if self._loaded:
            assets = [asset for urn, asset in self._loaded.catalog.assets.items() if bucket_of(urn) in same]
        self._loaded = None  # Its graph can go before the next one comes.
        for body in _parts(
            connection, [part for bucket, part in manifest.assets.items() if bucket not in same]
        ):
            assets += unpack_assets(body)
        if manifest.graph_version == INDEX_VERSION:
            layout, index = unpack_graph(_parts(connection, manifest.graph))
            graph = Graph(Catalog(assets, self._serving, layout=layout), index)
        else:
            graph = Graph(Catalog(assets, self._serving, stored_readings(connection)))
        return Snapshot(generation, None, None, Names(graph), manifest)


def _parts(connection: Connection, ids: Sequence[str]) -> Iterator[bytes]:
    query = select(mirror_parts.c.id, mirror_parts.c.body)
    for batch in _batches(ids, _PARTS_AT_ONCE):
        yield from map(dict(connection.execute(query.where(mirror_parts.c.id.in_(batch))).all()).pop, batch)


def _batches(keys: Sequence[str], size: int) -> Iterator[Sequence[str]]:
    return (keys[start : start + size] for start in range(0, len(keys), size))


def stored_readings(connection: Connection) -> SqlReadings:
    """A snapshot comes without them, since only building a graph needs them."""
    return {key: decode(Lineage | str, body) for key, body in connection.execute(select(sql_readings))}


def advance(connection: Connection, generation: int, manifest: Manifest) -> bool:
    """Makes what was staged the mirror. False if another sweep has got in between."""
    ids = [*manifest.assets.values(), *manifest.graph]
    stored = select(func.count()).where(mirror_parts.c.id.in_(ids)).scalar_subquery()
    claim = update(mirror).where(mirror.c.generation == generation, stored == len(ids))
    return bool(
        connection.execute(claim.values(generation=generation + 1, manifest=encode(manifest))).rowcount
    )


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
