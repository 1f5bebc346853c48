"""Checks the chain, and that the tables which cards and precedent read still say what it says."""

import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, DefaultClause, RowMapping, Table, cast, literal, select

from ledger import chain
from ledger.chain import ChainVerdict, Entry, Event, Progress
from ledger.codec import plain
from ledger.tables import chain_head, decisions, incidents

# For each kind of entry: the table whose row it repeats.
_RECORDS = {Event.DECISION: decisions, Event.INCIDENT_CONFIRMED: incidents}


class _Records:
    """A table's rows, walked in step with the chain. Writers go one at a time, so ids rise along it."""

    def __init__(self, rows: Iterable[RowMapping], defaults: dict[str, Any]) -> None:
        self._defaults = defaults
        self._rows = iter(rows)
        self._next = next(self._rows, None)
        self._has_skipped = False

    @property
    def has_strays(self) -> bool:
        return self._has_skipped or self._next is not None

    def holds(self, said: dict[str, Any]) -> bool:
        if not isinstance(said.get("id"), int):
            return False
        while self._next is not None and self._next["id"] < said["id"]:
            self._next, self._has_skipped = next(self._rows, None), True
        if self._next is None or self._next["id"] != said["id"]:
            return False
        row, self._next = self._next, next(self._rows, None)
        expected = self._defaults | said
        return all(plain(value) == expected.get(name) for name, value in row.items())


def _column_defaults(connection: Connection, table: Table) -> dict[str, Any]:
    """What a migration gives the existing rows when it adds a column, which their entries do not mention."""
    defaults = {}
    for column in table.columns:
        if isinstance(default := column.server_default, DefaultClause):
            value = literal(default.arg) if isinstance(default.arg, str) else default.arg
            defaults[column.name] = plain(connection.scalar(select(cast(value, column.type))))
    return defaults


def verify(
    connection: Connection, published: str | None = None, progress: Progress | None = None
) -> ChainVerdict:
    """Verifies the chain and the tables, holding a page of each at a time."""
    contradicted: int | None = None

    def matched(entries: Iterable[Entry]) -> Iterator[Entry]:
        nonlocal contradicted
        for entry in entries:
            yield entry
            # Only an entry whose hash was right gets here, so its payload is as it was written.
            if entry.kind in records and contradicted is None:
                said = {**json.loads(entry.payload), "finding_id": entry.finding_id}
                contradicted = None if records[entry.kind].holds(said) else entry.seq

    with ExitStack() as cursors:
        records: dict[str, _Records] = {}
        for kind, table in _RECORDS.items():
            in_order = select(table).order_by(table.c.id).execution_options(yield_per=chain.PAGE)
            defaults = _column_defaults(connection, table)
            records[kind] = _Records(cursors.enter_context(connection.execute(in_order)).mappings(), defaults)
        entries = cursors.enter_context(closing(chain.read(connection, progress)))
        verdict = chain.verify_entries(matched(entries), published)
    recorded = connection.execute(select(chain_head.c.seq, chain_head.c.hash)).first()
    seq, head = recorded or (verdict.entries, None)
    is_other_head = (verdict.entries, verdict.head) != (seq, head)
    has_strays = any(rows.has_strays for rows in records.values())
    checks = (
        (verdict.entries < seq, verdict.entries + 1, "it is missing from the end"),
        (is_other_head, min(seq + 1, verdict.entries), "it is not the recorded head"),
        (contradicted, contradicted, "the stored decision or incident differs from it"),
        (has_strays, seq + 1, "it is missing for a stored decision or incident"),
    )
    for has_failed, entry, problem in checks:
        if has_failed and not verdict.problem:
            return replace(verdict, first_altered=entry, problem=problem)
    return verdict
