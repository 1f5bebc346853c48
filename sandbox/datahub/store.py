"""The primary database: versioned aspects, changed all at once or not at all."""

import time
from dataclasses import dataclass, replace
from typing import Any

from connectors.datahub import schemas
from connectors.datahub.files import ChangeType
from sandbox.datahub.writes import SYSTEM_ACTOR, Write

RETAINED_VERSIONS = 20
_NO_RUN = "no-run-id-provided"


@dataclass(frozen=True)
class AspectVersion:
    """One version of one aspect. Never changed in place, so readers can share it."""

    value: dict[str, Any]
    system_metadata: dict[str, Any]
    audit_stamp: dict[str, Any]

    @property
    def version(self) -> int:
        return int(self.system_metadata["version"])


@dataclass(frozen=True)
class ChangeLogEntry:
    """An entry of the change log. `after` is None for a deletion."""

    urn: str
    aspect: str
    change_type: ChangeType
    before: AspectVersion | None
    after: AspectVersion | None
    stamp: dict[str, Any]


# Aspect name to its retained versions, oldest first.
Entity = dict[str, tuple[AspectVersion, ...]]


def now_ms() -> int:
    return int(time.time() * 1000)


class Transaction:
    """Stages writes, which its own reads see at once and the store only on `commit`."""

    def __init__(self, entities: dict[str, Entity]) -> None:
        self._entities = entities
        self._staged: dict[str, Entity] = {}
        self._changes: list[ChangeLogEntry] = []

    def entity(self, urn: str) -> Entity:
        return self._staged[urn] if urn in self._staged else self._entities.get(urn, {})

    def row(self, urn: str, aspect: str) -> AspectVersion | None:
        versions = self.entity(urn).get(aspect)
        return versions[-1] if versions else None

    def value(self, urn: str, aspect: str) -> dict[str, Any]:
        """Return the latest value; empty when there is none."""
        row = self.row(urn, aspect)
        return row.value if row else {}

    def put(self, write: Write, value: dict[str, Any], committed_by: str) -> None:
        if not self.entity(write.urn):
            key_name, key = schemas.key_aspect(write.urn)
            self._upsert(replace(write, aspect=key_name), key, committed_by)
        self._upsert(write, value, committed_by)

    def delete(self, write: Write) -> None:
        held = self.entity(write.urn)
        whole = write.aspect in ("", schemas.key_aspect(write.urn)[0])
        gone = [name for name in held if whole or name == write.aspect]
        self._staged[write.urn] = {name: rows for name, rows in held.items() if name not in gone}
        stamp = {"time": now_ms(), "actor": write.actor}
        self._changes += [
            ChangeLogEntry(write.urn, name, ChangeType.DELETE, held[name][-1], None, stamp) for name in gone
        ]

    def commit(self) -> list[ChangeLogEntry]:
        for urn, entity in self._staged.items():
            if entity:
                self._entities[urn] = entity
            else:
                self._entities.pop(urn, None)
        return self._changes

    def _upsert(self, write: Write, value: dict[str, Any], committed_by: str) -> None:
        versions = self.entity(write.urn).get(write.aspect, ())
        before = versions[-1] if versions else None
        now = now_ms()
        given = write.system_metadata
        observed = {"lastObserved": given.get("lastObserved") or now, "runId": given.get("runId", _NO_RUN)}
        if before:
            observed["lastRunId"] = before.system_metadata["runId"]
        if before and before.value == value:
            versions = (*versions[:-1], replace(before, system_metadata=before.system_metadata | observed))
        else:
            stamp = {"time": now, "actor": committed_by}
            metadata = {**given, **observed, **_next_version(before, write.actor, now)}
            after = AspectVersion(value, metadata, stamp)
            entry = ChangeLogEntry(write.urn, write.aspect, ChangeType.UPSERT, before, after, stamp)
            self._changes.append(entry)
            if schemas.is_timeseries(write.aspect):
                return
            versions = (*versions, after)[-RETAINED_VERSIONS:]
        self._staged[write.urn] = {**self.entity(write.urn), write.aspect: versions}


def _next_version(before: AspectVersion | None, actor: str, now: int) -> dict[str, Any]:
    caller = {"time": now, "actor": actor}
    if before is None:
        return {"version": "1", "aspectCreated": caller, "aspectModified": caller}
    earlier = before.system_metadata
    return {
        "version": str(before.version + 1),
        "aspectCreated": earlier["aspectCreated"],
        # The server's own writes leave the previous editor's name in place.
        "aspectModified": earlier["aspectModified"] if actor == SYSTEM_ACTOR else caller,
    }
