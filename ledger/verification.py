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
    """Holds a page of each table at a time, however long the chain."""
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
    seq, head = connection.execute(select(chain_head.c.seq, chain_head.c.hash)).first() or (
        verdict.entries,
        None,
    )
    if verdict.problem:
        return verdict
    if verdict.entries < seq:
        return replace(verdict, first_altered=verdict.entries + 1, problem="it is missing from the end")
    if (verdict.entries, verdict.head) != (seq, head):
        return replace(
            verdict, first_altered=min(seq + 1, verdict.entries), problem="it is not the recorded head"
        )
    if contradicted:
        return replace(
            verdict, first_altered=contradicted, problem="the stored decision or incident differs from it"
        )
    if any(rows.has_strays for rows in records.values()):
        return replace(
            verdict, first_altered=seq + 1, problem="it is missing for a stored decision or incident"
        )
    return verdict
