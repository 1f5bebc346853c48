"""What the ledger needs to know of each kind of finding: how to decode it, and the effects of deciding it."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any, Generic, NamedTuple

from sqlalchemy import Connection

from analysis.findings.facts import Facts
from analysis.findings.finding import Case, Decision, Finding, SomeFacts
from analysis.findings.plans import Step
from ledger.codec import adapter


class Effects(Generic[SomeFacts]):
    """What else is checked or recorded for one kind, in the same transaction. Most kinds need none of it."""

    writes_are_independent = False  # Otherwise no write is made if one of the plan's targets has gone.

    def check(self, connection: Connection, case: Case[SomeFacts], decision: Decision) -> Decision | None:
        """Returns the decision as it is to be recorded, or None if it may not be made now."""
        return replace(decision, with_unknown=False)

    def record(self, connection: Connection, case: Case[SomeFacts], decision: Decision) -> None:
        """Records what follows from the decision, which has its row and its id by now."""

    def check_write(self, connection: Connection, case: Case[SomeFacts], step: Step) -> None:
        """Raises HeadwaterError if an approved write that was held up must no longer be made."""

    def after_writes(self, connection: Connection, now: datetime) -> None:
        """Runs once all of a decision's writes have landed or failed."""

    def after_storing(
        self,
        connection: Connection,
        finding_id: int,
        earlier: Finding[SomeFacts] | None,
        finding: Finding[SomeFacts],
        now: datetime,
    ) -> None:
        """Runs when a finding is raised, and each time that it is revised."""


class StoredKind(NamedTuple):
    facts: type[Facts]
    effects: Effects[Any]


# By stored name. It is a function, so that a command which reads no finding imports no feature.
Kinds = Callable[[], Mapping[str, StoredKind]]


def named(connection: Connection, kind: str) -> StoredKind:
    """Looks the kind up in the registry that the connection's `Database` was given."""
    registry: Kinds = connection.get_execution_options()["kinds"]
    return registry()[kind]


def effects(connection: Connection, facts: Facts) -> Effects[Any]:
    return named(connection, facts.kind).effects


def decode_finding(connection: Connection, body: str) -> Finding:
    stored = json.loads(body)
    facts = named(connection, stored["facts"]["kind"]).facts
    finding: Finding = adapter(Finding, facts).validate_python(stored)
    return finding
