"""The handle by which a test or the demo fills, inspects and upsets the local DataHub."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from analysis.catalog import urns
from connectors.datahub.files import read_proposals
from sandbox.datahub.access import ADMIN, DOCUMENTED, READER, AccessPolicy, Grant
from sandbox.datahub.catalog import MetadataService
from sandbox.datahub.gate import DataHubFault, Gate
from sandbox.datahub.routes import build_app
from sandbox.datahub.store import now_ms
from sandbox.datahub.switches import Switches
from sandbox.datahub.writes import Write

_ADMIN = "urn:li:corpuser:datahub"


class LocalDataHub:
    """A local DataHub, whose `app` runs with `sandbox.serving.serve`. Every method is thread-safe."""

    actor = "urn:li:corpuser:headwater"

    def __init__(self, token: str = "local-datahub-token") -> None:
        self.token = token
        self.switches = Switches()
        self._catalog = MetadataService(self.switches)
        self._gate = Gate(self._catalog)
        self.app = build_app(self._gate, self.switches)
        self.add_token(token, self.actor)

    @property
    def writes(self) -> list[Write]:
        """List every write received over HTTP, accepted or not. An unreadable one has an empty URN."""
        with self._gate.lock:
            return list(self._gate.writes)

    @property
    def failed_in_queue(self) -> list[str]:
        """Return why asynchronous writes failed after their callers were told of success."""
        return self._catalog.failed_in_queue()

    def add_token(
        self,
        token: str,
        actor_urn: str,
        read_only: bool = False,
        policies: Sequence[AccessPolicy] | None = None,
    ) -> None:
        """Accept a token. It gets the documented policy by default, or Admin for the root user."""
        if policies is None:
            policies = READER if read_only else ADMIN if actor_urn == _ADMIN else DOCUMENTED
        with self._gate.lock:
            self._gate.grants[token] = Grant(actor_urn, policies)

    def revoke_token(self, token: str) -> None:
        with self._gate.lock:
            # The actor is kept, so that the record names whose expired token tried to write.
            self._gate.grants[token].valid = False

    def load(self, paths: Sequence[Path], *, actor: str = _ADMIN, restamp: bool = False) -> list[str]:
        """Ingest metadata files in order, and return one line for each record that was refused.

        Aspects and fields that the SDK does not know are dropped. `restamp` puts the current time on
        every lineage edge, as connectors that parse SQL do on each run.
        """
        runs = [(path, [Write.of(actor, proposal) for proposal in read_proposals(path)]) for path in paths]
        return [
            f"{path}: {reason}"
            for path, writes in runs
            for reason in self._catalog.ingest([_restamped(write) for write in writes] if restamp else writes)
        ]

    def aspect(self, urn: str, name: str) -> dict[str, Any] | None:
        rows = self._catalog.entity(urn).get(name)
        return copy.deepcopy(rows[-1].value) if rows else None

    def urns(self, entity_type: str) -> list[str]:
        """Return what the primary database holds, sorted, whether or not it is indexed or soft-deleted."""
        return [urn for urn in self._catalog.stored_urns() if urns.entity_type(urn) == entity_type]

    def settle(self) -> None:
        """Apply queued writes, and bring the index, siblings and incident summaries up to date."""
        self._catalog.settle()

    def fail(self, path_contains: str, status: int, **options: Any) -> None:
        """Answer `status` to requests whose decoded path and query hold the text. See `DataHubFault`."""
        with self._gate.lock:
            self._gate.faults.append(DataHubFault(path_contains, status, **options))

    def clear_faults(self) -> None:
        with self._gate.lock:
            self._gate.faults.clear()


def _restamped(write: Write) -> Write:
    if write.aspect != "upstreamLineage":
        return write
    stamp = {"time": now_ms(), "actor": "urn:li:corpuser:_ingestion"}

    def visit(node: Any) -> Any:
        if isinstance(node, list):
            return [visit(item) for item in node]
        if not isinstance(node, dict):
            return node
        return {**node, "auditStamp": stamp} if "dataset" in node else {key: visit(node[key]) for key in node}

    return replace(write, value=visit(write.value))
