"""What a watch of models has already worked out, so that it looks again only where something has changed."""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable
from functools import cache, partial
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

import msgspec
from sqlalchemy import Connection

from analysis.upstream_digests import DIGEST_BYTES, UpstreamDigests, digest
from jobs.watch import Round, StoreRows, Update
from ledger import checkpoints


class Remembered(msgspec.Struct, frozen=True):
    basis: bytes = b""  # A digest of all that bears on every model.
    nodes: bytes = b""
    models: bytes = b""
    more: bytes = b""  # The watch's own.


class ModelMemory:
    """A cache: whatever it holds is true of the digests beside it, and losing it costs only time."""

    def __init__(self, current: Round, watch: str, models: Iterable[str], basis: object) -> None:
        """`basis` is everything, other than what is upstream of a model, that its result depends on."""
        self._name, self._graph = f"models seen by {watch}", current.snapshot.graph
        self._models = {model for model in models if model in self._graph}
        self.upstream = UpstreamDigests(self._graph, self._models)
        self._basis = digest((_release(), basis, self.upstream.label_names))
        stored = current.database.query(_load, self._name)
        self.before = stored if stored.basis == self._basis else Remembered()
        known = self.before.models
        self._known = {known[at : at + DIGEST_BYTES] for at in range(0, len(known), DIGEST_BYTES)}
        self._touched, self._noted = self.upstream.touched(self.before.nodes), set[bytes]()

    def touch(self, nodes: Iterable[str]) -> None:
        """Counts these upstream nodes as changed."""
        self._touched = self.upstream.touched(self.before.nodes, nodes)

    def recalls(self, model: str, *facts: object) -> bool:
        """Tells whether these facts were noted of the model as it now is. If so, they stay noted."""
        if model in self._touched or model not in self._models:
            return False
        if is_known := (key := digest((model, facts))) in self._known:
            self._noted.add(key)
        return is_known

    def note(self, model: str, *facts: object) -> None:
        if model in self._models:
            self._noted.add(digest((model, facts)))

    def updates(self, more: bytes) -> list[Update]:
        after = Remembered(self._basis, self.upstream.digests, b"".join(sorted(self._noted)), more)
        if after == self.before:
            return []
        # Digests do not compress, but this gives them a checksum.
        text = b64encode(zlib.compress(msgspec.msgpack.encode(after), 0)).decode()
        return [StoreRows(partial(checkpoints.put, name=self._name, value=text))]


def _load(connection: Connection, name: str) -> Remembered:
    try:
        stored = zlib.decompress(b64decode(checkpoints.read(connection, name)))
        return msgspec.msgpack.decode(stored, type=Remembered)
    except (ValueError, zlib.error, msgspec.DecodeError):
        return Remembered()


@cache
def _release() -> str:
    """Fingerprints the code that reasons, since another release may judge the same catalog otherwise."""
    root, code = Path(__file__).parents[2], sha256(version("sqlglot").encode())
    for package in ("analysis", "connectors/dbt"):
        for file in sorted((root / package).rglob("*.py")):
            code.update(file.read_bytes())
    return code.hexdigest()
