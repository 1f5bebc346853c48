"""The server behind the routes: the one write path, the queue before it and the search index after it.

Nothing runs in the background. Work that has come due is done at the start of the next access.
"""

import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from connectors.datahub import schemas
from connectors.datahub.files import ChangeType, timeseries_key
from sandbox.datahub import hooks, validators
from sandbox.datahub.store import AspectVersion, ChangeLogEntry, Entity, Transaction
from sandbox.datahub.switches import Switches
from sandbox.datahub.writes import SYSTEM_ACTOR, RequestError, Write


class MetadataService:
    def __init__(self, switches: Switches) -> None:
        self.switches = switches
        self._lock = threading.RLock()
        self._entities: dict[str, Entity] = {}
        self._queued: deque[tuple[float, Write]] = deque()
        self._unindexed: deque[tuple[float, ChangeLogEntry]] = deque()
        # URN to whether it is soft-deleted.
        self._index: dict[str, bool] = {}
        self._log: list[ChangeLogEntry] = []
        self._timeseries: dict[str, dict[tuple[str, str], AspectVersion]] = {}  # By aspect, URN and key.
        self._failed: list[str] = []

    def submit(self, writes: Sequence[Write], *, queued: bool) -> None:
        """Take a whole request or, with a RequestError, none of it."""
        with self._up_to_date():
            admitted: list[Write] = []
            for write in writes:
                with _attach_to_error(write):
                    admitted += filter(None, [validators.admitted(write, self.switches)])
            if queued:
                self._queued.extend((time.monotonic(), write) for write in admitted)
            else:
                self._commit(admitted)
            self._catch_up()

    def ingest(self, writes: Sequence[Write]) -> list[str]:
        """Commit each write by itself, as an ingestion run does, and return why any were refused."""
        lenient = replace(self.switches, unknown_aspects="drop", unknown_fields="drop")
        refused = []
        with self._up_to_date():
            for write in writes:
                try:
                    if admitted := validators.admitted(write, lenient):
                        self._commit([admitted])
                except RequestError as error:
                    refused.append(f"{write.aspect} of {write.urn}: {error}")
            self._catch_up()
        return refused

    def settle(self) -> None:
        with self._lock:
            self._catch_up(everything=True)

    def entity(self, urn: str) -> Entity:
        with self._up_to_date():
            return self._entities.get(urn, {})

    def stored_urns(self) -> list[str]:
        with self._up_to_date():
            return sorted(self._entities)

    def indexed_urns(self, *, with_soft_deleted: bool) -> list[str]:
        with self._up_to_date():
            return sorted(urn for urn, removed in self._index.items() if with_soft_deleted or not removed)

    def changes(self, start: int = 0) -> list[ChangeLogEntry]:
        with self._up_to_date():
            return self._log[start:]

    def timeseries(self, aspect: str, first: int, last: int) -> list[tuple[str, AspectVersion]]:
        """List the indexed values of every entity between two times, both included, newest first."""
        with self._up_to_date():
            rows = self._timeseries.get(aspect, {}).items()
            found = [(urn, row) for (urn, _), row in rows if first <= row.value["timestampMillis"] <= last]
        return sorted(found, key=lambda each: -each[1].value["timestampMillis"])

    def failed_in_queue(self) -> list[str]:
        with self._up_to_date():
            return list(self._failed)

    @contextmanager
    def _up_to_date(self) -> Iterator[None]:
        with self._lock:
            self._catch_up()
            yield

    def _commit(self, writes: Sequence[Write], committed_by: str | None = None) -> None:
        transaction = Transaction(self._entities)
        for write in writes:
            if write.change_type is ChangeType.DELETE:
                transaction.delete(write)
                continue
            with _attach_to_error(write):
                value = validators.value_to_store(write, transaction, self.switches)
            if value is not None:
                transaction.put(write, value, committed_by or write.actor)
        changes = transaction.commit()
        self._log += changes
        self._unindexed.extend((time.monotonic(), change) for change in changes)
        for urn in {write.urn for write in writes if write.header("X-DataHub-Sync-Index-Update") == "true"}:
            self._index[urn] = bool(transaction.value(urn, "status").get("removed"))

    def _catch_up(self, *, everything: bool = False) -> None:
        def due(since: float, delay: float) -> bool:
            return everything or since + delay <= time.monotonic()

        while self._queued and due(self._queued[0][0], self.switches.async_delay):
            _, write = self._queued.popleft()
            try:
                self._commit([write], SYSTEM_ACTOR)
            except RequestError as error:
                self._failed.append(f"{write.aspect} of {write.urn}: {error}")
        while self._unindexed and due(self._unindexed[0][0], self.switches.index_delay):
            _, change = self._unindexed.popleft()
            self._add_to_index(change)
            self._run_hooks(change)

    def _add_to_index(self, change: ChangeLogEntry) -> None:
        if change.aspect == schemas.key_aspect(change.urn)[0]:
            if change.after:
                self._index.setdefault(change.urn, False)
            else:
                self._index.pop(change.urn, None)
        elif change.after and schemas.is_timeseries(change.aspect):
            key = change.urn, timeseries_key(change.after.value)
            self._timeseries.setdefault(change.aspect, {})[key] = change.after
        elif change.aspect == "status" and change.urn in self._index:
            self._index[change.urn] = bool(change.after and change.after.value.get("removed"))

    def _run_hooks(self, change: ChangeLogEntry) -> None:
        stored = Transaction(self._entities)
        self._commit([*hooks.incident_summaries(change, stored), *hooks.siblings(change, stored)])


@contextmanager
def _attach_to_error(write: Write) -> Iterator[None]:
    try:
        yield
    except RequestError as error:
        error.write = write
        raise
