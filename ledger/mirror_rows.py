"""Reads the mirror's rows, and tells the damaged ones by their checksums.

A part's id ends in the checksum of its body. The manifest and each SQL reading start with theirs. A row that
was stored without a checksum counts as intact if it can be decoded.
"""

import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields
from uuid import uuid4

from sqlalchemy import Column, ColumnElement, Connection, LargeBinary, cast, func, select

from analysis.catalog.assets import Asset
from analysis.catalog.catalog import SqlReadings
from analysis.catalog.layout import NodeLayout
from analysis.catalog.packed import PackedColumnEdges, loads
from analysis.graph.index import INDEX_VERSION, Index
from analysis.sql.results import Lineage
from ledger.codec import decode, encode
from ledger.mirror_parts import bucket_of, unpack_assets, unpack_graph
from ledger.tables import checkpoints, mirror, mirror_parts, sql_readings

PARTS_AT_ONCE = 16
_BUCKETS_AT_ONCE = 128  # A part of the catalog is far smaller than one of the graph.
SPARE_MANIFEST = "mirror manifest"  # The mark that holds a second copy.
# What the decoders raise for bytes that are not what was written.
_UNDECODABLE = (ValueError, TypeError, LookupError, AttributeError, StopIteration, MemoryError, zlib.error)


@dataclass(frozen=True)
class MirrorManifest:
    """The ids of one generation's parts."""

    assets: dict[int, str] = field(default_factory=dict)  # By bucket.
    graph: tuple[str, ...] = ()
    graph_version: int = 0

    @property
    def without_checksum(self) -> set[int]:
        return {bucket for bucket, part in self.assets.items() if not _has_checksum(part)}

    @property
    def is_outdated(self) -> bool:
        """Whether another release stored these parts in a form that a sweep should write again."""
        return bool(self.without_checksum) or self.graph_version != INDEX_VERSION


def part_id(body: bytes) -> str:
    return f"{uuid4().hex}-{_checksum(body)}"


def with_checksum(value: object) -> str:
    text = encode(value)
    return f"{_checksum(text.encode())} {text}"


def read_manifest(connection: Connection, generation: int) -> tuple[MirrorManifest | None, bool]:
    """The manifest, from its spare copy if need be, and whether the first copy is intact."""
    if not generation:
        return MirrorManifest(), True
    with suppress(*_UNDECODABLE):
        text = _checked(connection.execute(select(_bytes(connection, mirror.c.manifest))).scalar_one())
        # Every field has a default, so a garbled key would pass for a mirror without assets.
        if json.loads(text).keys() == {known.name for known in fields(MirrorManifest)}:
            return decode(MirrorManifest, text), True
    spare = select(_bytes(connection, checkpoints.c.value)).where(checkpoints.c.name == SPARE_MANIFEST)
    with suppress(*_UNDECODABLE):
        written_for, manifest = decode(tuple[int, MirrorManifest], _checked(connection.scalar(spare) or b""))
        return manifest if written_for == generation else None, False
    return None, False


def read_parts(
    connection: Connection, ids: Sequence[str], at_once: int = PARTS_AT_ONCE
) -> Iterator[bytes | None]:
    """The body of each part in turn. None for one that is missing or fails its checksum."""
    query = select(mirror_parts.c.id, cast(mirror_parts.c.body, LargeBinary))
    for batch in batches(ids, at_once):
        bodies = dict(connection.execute(query.where(mirror_parts.c.id.in_(batch))).all())
        for part in batch:
            body = bodies.get(part)
            yield None if not body or (_has_checksum(part) and not part.endswith(_checksum(body))) else body


def read_assets(connection: Connection, parts: dict[int, str]) -> Iterator[tuple[int, list[Asset] | None]]:
    """Each bucket with its assets, or with None if its part is damaged."""
    for (bucket, part), body in zip(parts.items(), read_parts(connection, [*parts.values()]), strict=True):
        yield bucket, assets_in(body, None if _has_checksum(part) else bucket)


def assets_in(body: bytes | None, unverified_bucket: int | None = None) -> list[Asset] | None:
    """Unpacks a part, or returns None if it is damaged. One without a checksum is decoded in full."""
    try:
        assets = list(unpack_assets(_required(body)))
        for asset in assets if unverified_bucket is not None else ():
            list(iter(asset.columns))
            PackedColumnEdges.of(asset.column_edges).parts()
            # Repairing half a surrogate pair changes a URN's bucket.
            if bucket_of(asset.urn) != unverified_bucket and "\ufffd" not in asset.urn:
                return None
    except _UNDECODABLE:
        return None
    return assets


def read_graph(connection: Connection, manifest: MirrorManifest) -> tuple[NodeLayout, Index] | None:
    """The stored graph. None if one of its parts is damaged."""
    try:
        return unpack_graph(map(_required, read_parts(connection, manifest.graph)))
    except _UNDECODABLE:
        return None


def damaged_parts(connection: Connection, manifest: MirrorManifest) -> tuple[set[int], bool]:
    """The buckets whose part is damaged, and whether the graph is. Decodes only what has no checksum."""
    if manifest.without_checksum:
        buckets = {bucket for bucket, assets in read_assets(connection, manifest.assets) if assets is None}
        return buckets, False  # Its graph is in an earlier format, and is built anew without being read.
    bodies = read_parts(connection, [*manifest.assets.values()], _BUCKETS_AT_ONCE)
    buckets = {bucket for bucket, body in zip(manifest.assets, bodies, strict=True) if body is None}
    return buckets, not all(read_parts(connection, manifest.graph))


def stored_readings(connection: Connection, key: str) -> SqlReadings:
    """What that SQL text was found to mean. A damaged row is left out, so its text is parsed again."""
    readings = ((key, _reading(body)) for _, body in _reading_rows(connection, sql_readings.c.key == key))
    return {key: reading for key, reading in readings if reading is not None}


def unverified_readings(connection: Connection, *where: ColumnElement[bool]) -> dict[str, bool]:
    """The rows that no checksum vouches for, and whether each is damaged or only older than checksums."""
    return {
        key: not _is_json(body) for key, body in _reading_rows(connection, *where) if not _is_verified(body)
    }


def batches(keys: Sequence[str], size: int) -> Iterator[Sequence[str]]:
    return (keys[start : start + size] for start in range(0, len(keys), size))


def _reading_rows(connection: Connection, *where: ColumnElement[bool]) -> Iterator[tuple[str, bytes]]:
    yield from connection.execute(
        select(sql_readings.c.key, _bytes(connection, sql_readings.c.body)).where(*where)
    )


def _reading(body: bytes) -> Lineage | str | None:
    try:
        reading: Lineage | str = decode(Lineage | str, _checked(body))
    except _UNDECODABLE:
        return None
    return reading


def _is_json(body: bytes) -> bool:
    try:
        loads(body)
    except _UNDECODABLE:
        return False
    return True


def _bytes(connection: Connection, column: Column[str]) -> ColumnElement[bytes]:
    """A text column as bytes, since SQLite's driver raises on a row that is no longer UTF-8."""
    if connection.dialect.name == "postgresql":
        return func.convert_to(column, "UTF8", type_=LargeBinary)
    return cast(column, LargeBinary)


def _checksum(body: bytes) -> str:
    return f"{zlib.crc32(body):08x}"


def _has_checksum(part: str) -> bool:
    return "-" in part


def _is_verified(stored: bytes) -> bool:
    return stored[:9] == f"{_checksum(stored[9:])} ".encode()


def _checked(stored: bytes) -> str:
    """The JSON in a row. One that fails its checksum keeps that in front, and so is not JSON."""
    return (stored[9:] if _is_verified(stored) else stored).decode()


def _required(body: bytes | None) -> bytes:
    if not body:
        raise ValueError("The part is damaged.")
    return body
