"""Checks the chain, and that the tables which cards and precedent read still say what it says."""

import json
from collections.abc import Iterator
from dataclasses import replace

from sqlalchemy import Connection, select

from ledger import chain
from ledger.chain import Entry, Event, Verdict
from ledger.codec import plain
from ledger.tables import chain_head, decisions, incidents

# For each kind of entry: the columns that its payload repeats.
_RECORDS = {
    Event.DECISION: [column for column in decisions.c if column.name != "finding_id"],
    Event.INCIDENT_CONFIRMED: list(incidents.c),
}
# Columns that older entries do not have, with the value that their migration gave the rows.
_LATER = {"with_unknown": False}


def verify(connection: Connection, published: str | None = None) -> Verdict:
    rows = {
        kind.value: {tuple(map(plain, row)) for row in connection.execute(select(*own))}
        for kind, own in _RECORDS.items()
    }
    contradicted: list[int] = []

    def matched() -> Iterator[Entry]:
        for entry in chain.read(connection):
            yield entry
            # Only an entry whose hash was right gets here, so its payload is as it was written.
            if entry.kind in rows:
                payload = json.loads(entry.payload)
                row = tuple(
                    payload.get(column.name, _LATER.get(column.name))
                    for column in _RECORDS[Event(entry.kind)]
                )
                contradicted.extend([] if row in rows[entry.kind] else [entry.seq])
                rows[entry.kind].discard(row)

    verdict = chain.verify_entries(matched(), published)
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
            verdict, first_altered=contradicted[0], problem="the stored decision or incident differs from it"
        )
    if any(rows.values()):
        return replace(
            verdict, first_altered=seq + 1, problem="it is missing for a stored decision or incident"
        )
    return verdict
