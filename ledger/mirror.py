"""The stored copy of the catalog."""

import threading
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain

from sqlalchemy import Connection, delete, func, insert, select, update

from analysis.catalog.assets import Asset
from analysis.catalog.catalog import Catalog, ServingRules
from analysis.catalog.revising import revise
from analysis.changes.facts import BaselineFacts
from analysis.errors import HeadwaterError
from analysis.findings.overview import Health
from analysis.findings.scope import Scope
from analysis.graph import Graph
from analysis.graph.index import INDEX_VERSION
from analysis.graph.names import Names
from analysis.wording import count, listed
from ledger import checkpoints, mirror_rows
from ledger.codec import encode, storable
from ledger.database import Database, replace_rows
from ledger.features.health import coverage as table_coverage
from ledger.mirror_parts import BUCKETS, PART_BYTES, bucket_of, hand_on, members, pack_assets, pack_graph
from ledger.mirror_rows import PARTS_AT_ONCE, SPARE_MANIFEST, MirrorManifest, batches, part_id, with_checksum
from ledger.readings import StoredReadings
from ledger.tables import mirror, mirror_parts, outages, unsettled

_COVERAGE, _COUNTED, _SCOPE = "coverage", "coverage of generation", "scope"
_STANDS_AS = "generation that stands as"
DAMAGED = (
    "Headwater’s mirror of DataHub is damaged, so assets and lineage may be missing from it. "
    "The next sweep rebuilds it."
)


@dataclass(frozen=True)
class Damage:
    """What is wrong with the stored rows."""

    buckets: frozenset[int] = frozenset()  # Those whose part must be written again.
    lost: frozenset[int] = frozenset()  # Those of them that are not in memory either.
    graph: bool = False
    manifest: bool = False

    def __bool__(self) -> bool:
        return bool(self.buckets) or self.graph or self.manifest


@dataclass(frozen=True)
class Snapshot:
    generation: int  # 0 while there is no whole catalog to answer from.
    swept_at: datetime | None  # When the last complete sweep began.
    error: str | None  # Why the latest sweep was incomplete.
    names: Names
    manifest: MirrorManifest
    damage: Damage = Damage()

    def whole(self) -> "Snapshot":
        """Returns itself, or raises if assets are lost, for a reader that needs the whole catalog."""
        if self.damage.lost:
            raise HeadwaterError(DAMAGED)
        return self

    def with_assets(self, assets: dict[str, Asset]) -> "Snapshot":
        """Returns a copy with these assets added, or in place of those with the same URNs."""
        catalog = self.catalog.with_assets((self.catalog.assets | assets).values())
        return replace(self, names=Names(Graph(catalog)))

    @property
    def graph(self) -> Graph:
        return self.names.graph

    @property
    def catalog(self) -> Catalog:
        return self.names.graph.catalog


class Mirror:
    """Keeps the stored catalog in memory, and loads what any process has changed in it."""

    def __init__(self, database: Database, serving: ServingRules) -> None:
        self._database = database
        self._serving = serving
        self._lock = threading.Lock()
        self._loaded: Snapshot | None = None

    def snapshot(self) -> Snapshot:
        """The catalog to answer from.

        A mirror that has lost assets counts as not yet swept, and `error` says why. It still holds the
        other assets, so that metrics are read and their alerts routed meanwhile.
        """
        held = self.as_stored()
        return replace(held, generation=0, swept_at=None, error=DAMAGED) if held.damage.lost else held

    def as_stored(self, verify: bool = False) -> Snapshot:
        """The catalog for a sweep to go on from. `verify` checks again the rows that were loaded earlier."""
        self._database.before_read()
        with self._lock, self._database.read(at_once=True) as connection:
            row = connection.execute(select(mirror.c.generation, mirror.c.swept_at, mirror.c.error)).one()
            verify = verify and self._loaded is not None
            if self._loaded is None or self._loaded.generation != row.generation:
                self._loaded = self._load(connection, row.generation)
            held = replace(self._loaded, swept_at=row.swept_at, error=row.error)
        return self._verified(held) if verify else held

    def stage(self, before: Snapshot, after: Graph, touched: Collection[str]) -> MirrorManifest:
        """Writes the next generation's parts unseen, a few at a time so that clicks get their turn.

        Besides the parts that hold `touched`, it writes those that are damaged or have no checksum.
        """
        if before.manifest.without_checksum:  # An asset whose URN was repaired moves to another bucket.
            touched = [*touched, *after.catalog.assets]
        stale = {*map(bucket_of, touched), *before.damage.buckets, *before.manifest.without_checksum}
        hand_on(before.catalog, after.catalog, touched)
        assets, generation = after.catalog.assets, before.generation + 1
        parts = ([assets[urn] for urn in sorted(members(after.catalog, bucket))] for bucket in stale)
        self._drop_staged(before.generation)
        ids = self._write(generation, map(pack_assets, parts))
        is_stored = (
            after.index is before.graph.index and after.catalog.layout[2:] == before.catalog.layout[2:]
        )
        is_stored = is_stored and not (before.damage or before.manifest.is_outdated)
        graph = before.manifest.graph if is_stored else self._write(generation, pack_graph(after))
        return MirrorManifest(
            before.manifest.assets | dict(zip(stale, ids, strict=True)), tuple(graph), INDEX_VERSION
        )

    def adopt(self, generation: int, manifest: MirrorManifest, names: Names) -> None:
        """Keeps the graph and deletes the parts that are no longer needed, once `advance` is committed."""
        with self._lock:
            self._loaded = Snapshot(generation, None, None, names, manifest)
        with self._database.read() as connection:
            older = set(
                connection.scalars(select(mirror_parts.c.id).where(mirror_parts.c.generation <= generation))
            )
        for batch in batches(sorted(older - {*manifest.assets.values(), *manifest.graph}), PARTS_AT_ONCE):
            with self._database.write() as connection:
                connection.execute(delete(mirror_parts).where(mirror_parts.c.id.in_(batch)))

    def _verified(self, held: Snapshot) -> Snapshot:
        """Checks the stored rows, outside the lock, since questions can be answered from memory meanwhile."""
        with self._database.read() as connection:
            if connection.scalar(select(mirror.c.generation)) != held.generation:
                return held
            _, is_intact = mirror_rows.read_manifest(connection, held.generation)
            buckets, graph = mirror_rows.damaged_parts(connection, held.manifest)
        lost = held.damage.lost
        return replace(held, damage=Damage(lost | buckets, lost, graph, not is_intact))

    def _drop_staged(self, generation: int) -> None:
        """Deletes what dead sweeps have staged. If one of them lives after all, `advance` refuses it."""
        is_current = select(mirror.c.id).where(mirror.c.generation == generation).exists()
        with self._database.write() as connection:
            connection.execute(delete(mirror_parts).where(mirror_parts.c.generation > generation, is_current))

    def _write(self, generation: int, parts: Iterable[bytes]) -> list[str]:
        ids: list[str] = []
        waiting, size = [], 0
        for body in chain(parts, [b""]):
            if body:
                ids.append(part_id(body))
                waiting.append({"id": ids[-1], "generation": generation, "body": body})
                size += len(body)
            if waiting and (size >= PART_BYTES or not body):
                with self._database.write() as connection:
                    connection.execute(insert(mirror_parts), waiting)
                waiting, size = [], 0
        return ids

    def _load(self, connection: Connection, generation: int) -> Snapshot:
        manifest, is_intact = mirror_rows.read_manifest(connection, generation)
        lost = set[int]() if manifest else set(range(BUCKETS))
        manifest = manifest or MirrorManifest()
        held, self._loaded = self._loaded, None
        stored = held.manifest.assets if held else {}
        same = {bucket for bucket, _ in manifest.assets.items() & stored.items()} - (
            held.damage.lost if held else set()
        )
        changed: dict[str, Asset] = {}
        for bucket, assets in mirror_rows.read_assets(
            connection, {b: part for b, part in manifest.assets.items() if b not in same}
        ):
            if assets is None:
                lost.add(bucket)
            changed.update((asset.urn, asset) for asset in assets or ())
        is_usable = manifest.graph_version == INDEX_VERSION and not lost
        is_same = held and is_usable and not held.damage and held.manifest.graph == manifest.graph
        before = held.catalog if held else Catalog([], self._serving)
        gone = {urn for bucket in stored.keys() - same for urn in members(before, bucket)} - changed.keys()
        readings = StoredReadings(self._database)
        if held and is_same:
            catalog = revise(before, changed, gone, readings, before.layout).catalog
            differing = [*gone, *(urn for urn, asset in changed.items() if asset != before.assets.get(urn))]
            names, built = held.names.of(held.graph.for_same_links(catalog, differing)), True
        else:
            held = None  # Its graph can go before the next one comes.
            parts = mirror_rows.read_graph(connection, manifest) if is_usable else None
            catalog = revise(before, changed, gone, readings, parts and parts[0]).catalog
            names, built = Names(Graph(catalog, parts and parts[1])), bool(parts)
        hand_on(before, catalog, [*changed, *gone])
        damage = Damage(frozenset(lost), frozenset(lost), is_usable and not built, not is_intact)
        return Snapshot(generation, None, None, names, manifest, damage)


def stored_damage(connection: Connection) -> str:
    """Which of the mirror's rows are damaged, in words. Empty if none is. It only reads."""
    manifest, is_intact = _current_manifest(connection)
    buckets, graph = mirror_rows.damaged_parts(connection, manifest)
    readings = sum(mirror_rows.unverified_readings(connection).values())
    found = {
        "its list of parts": not is_intact,
        f"{count(len(buckets), 'part')} of its catalog": buckets,
        "its lineage graph": graph,
        count(readings, "parsed SQL text"): readings,
    }
    return listed([words for words, is_damaged in found.items() if is_damaged], len(found))


def live_asset(connection: Connection, urn: str) -> Asset | None:
    """One asset that is not deleted, read without loading the catalog. None also if its part is damaged."""
    manifest, _ = _current_manifest(connection)
    parts = {bucket: part for bucket, part in manifest.assets.items() if bucket == bucket_of(urn)}
    stored = (asset for _, assets in mirror_rows.read_assets(connection, parts) for asset in assets or ())
    return next((asset for asset in stored if asset.urn == urn and not asset.removed), None)


def _current_manifest(connection: Connection) -> tuple[MirrorManifest, bool]:
    generation = connection.execute(select(mirror.c.generation)).scalar_one()
    manifest, is_intact = mirror_rows.read_manifest(connection, generation)
    return manifest or MirrorManifest(), is_intact


def advance(connection: Connection, generation: int, manifest: MirrorManifest) -> bool:
    """Makes what was staged the mirror. False if another sweep has got in between."""
    ids = [*manifest.assets.values(), *manifest.graph]
    stored = select(func.count()).where(mirror_parts.c.id.in_(ids)).scalar_subquery()
    claim = update(mirror).where(mirror.c.generation == generation, stored == len(ids))
    claim = claim.values(generation=generation + 1, manifest=with_checksum(manifest))
    if not connection.execute(claim).rowcount:
        return False
    checkpoints.put(connection, SPARE_MANIFEST, with_checksum((generation + 1, manifest)))
    return True


def mark_swept(connection: Connection, at: datetime) -> None:
    connection.execute(update(mirror).values(swept_at=at, error=None))


def mark_incomplete(connection: Connection, error: str) -> None:
    connection.execute(update(mirror).values(error=storable(error)))


def swept_scope(connection: Connection) -> Scope:
    return checkpoints.decoded(connection, _SCOPE, Scope, Scope())


def note_only_history(connection: Connection, generation: int) -> None:
    """Notes that this generation only adds or drops runs and queries on which nothing stands."""
    checkpoints.put(connection, _STANDS_AS, encode((generation, standing_as(connection, generation - 1))))


def standing_as(connection: Connection, generation: int) -> int:
    """Returns the earliest generation that is known to differ from this one in nothing but such history."""
    noted, earliest = checkpoints.decoded(connection, _STANDS_AS, tuple[int, int], (0, 0))
    return earliest if noted == generation else generation


def counted_generation(connection: Connection) -> int:
    return int(checkpoints.read(connection, _COUNTED) or 0)


def keep_coverage(connection: Connection, scope: Scope, facts: BaselineFacts, generation: int) -> None:
    checkpoints.put(connection, _COUNTED, str(generation))
    checkpoints.put(connection, _SCOPE, encode(scope))
    checkpoints.put(connection, _COVERAGE, encode(facts))


def health(connection: Connection) -> Health:
    row = connection.execute(select(mirror.c.swept_at, mirror.c.error)).one()
    coverage = checkpoints.decoded(connection, _COVERAGE, BaselineFacts | None, None)
    named = select(outages.c.name).distinct().order_by(outages.c.name)
    return Health(
        row.swept_at, row.error, coverage, tuple(connection.scalars(named)), table_coverage(connection)
    )


def settling_since(connection: Connection) -> dict[str, datetime]:
    return dict(connection.execute(select(unsettled.c.urn, unsettled.c.since)).all())


def keep_settling(connection: Connection, since: Mapping[str, datetime]) -> None:
    replace_rows(connection, unsettled, [{"urn": storable(urn), "since": at} for urn, at in since.items()])
