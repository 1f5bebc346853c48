"""Exports the ledger as one JSON file for an auditor, and verifies one with no database. Both stream."""

import json
import os
import sqlite3
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, fields, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any, TextIO

import ijson
from msgspec.json import decode, encode

from analysis.errors import HeadwaterError
from analysis.surrogates import replace_lone_surrogates
from ledger.chain import GENESIS, PAGE, ChainVerdict, Entry, Event, Progress, verify_entries
from ledger.json_stream import JsonStream

FORMAT = "headwater-ledger-export-1"

_FIELDS = [field.name for field in fields(Entry)]
_SCRATCH = """
CREATE TABLE shown (id INTEGER PRIMARY KEY, finding_id INTEGER, finding TEXT);
CREATE INDEX latest_shown ON shown (finding_id, id);
CREATE TABLE decided (id INTEGER PRIMARY KEY, decision TEXT, shown_id INTEGER);
CREATE TABLE written (id INTEGER PRIMARY KEY, decision_id INTEGER, write TEXT);
CREATE TABLE stated (id INTEGER PRIMARY KEY, write TEXT);
"""


@dataclass(frozen=True, slots=True)
class Summary:
    entries: int
    writes: int
    head: str


class _Writes:
    """Derives each write from the entries alone, with its decision and the finding as that person saw it."""

    def __init__(self) -> None:
        # With no name, SQLite keeps a small cache and spills the rest to a file that it deletes.
        self._scratch = sqlite3.connect("")
        self._scratch.executescript(_SCRATCH)

    def close(self) -> None:
        self._scratch.close()

    def note(self, entry: Entry) -> None:
        if entry.kind in (Event.FINDING_CREATED, Event.FINDING_REVISED):
            finding = json.dumps(json.loads(entry.payload)["finding"])
            self._scratch.execute("INSERT INTO shown VALUES (NULL, ?, ?)", (entry.finding_id, finding))
        elif entry.kind == Event.DECISION:
            self._scratch.execute(
                "REPLACE INTO decided SELECT ?, ?, max(id) FROM shown WHERE finding_id IS ?",
                (json.loads(entry.payload)["id"], entry.payload, entry.finding_id),
            )
        elif entry.kind in (Event.WRITE_VERIFIED, Event.WRITE_FAILED):
            payload = json.loads(entry.payload)
            write = {"entry": entry.seq, "at": entry.at, "finding_id": entry.finding_id}
            write |= {name: payload.get(name) for name in ("step", "replaced", "sent", "read_back", "error")}
            row = (payload["decision_id"], json.dumps(write))
            self._scratch.execute("INSERT INTO written VALUES (NULL, ?, ?)", row)

    def derived(self) -> Iterator[str]:
        """Yields each write as JSON text."""
        for write, decision, finding in self._scratch.execute(
            "SELECT write, decision, finding FROM written LEFT JOIN decided ON decided.id = decision_id "
            "LEFT JOIN shown ON shown.id = shown_id ORDER BY written.id"
        ):
            yield f'{write[:-1]}, "decision": {decision or "null"}, "saw": {finding or "null"}}}'

    def state(self, writes: Iterable[object]) -> None:
        self._scratch.executemany("INSERT INTO stated VALUES (NULL, ?)", zip(map(encode, writes)))

    def are_as_stated(self) -> bool:
        stated = (text for (text,) in self._scratch.execute("SELECT write FROM stated ORDER BY id"))
        derived = (replace_lone_surrogates(text.encode()) for text in self.derived())
        pairs = zip_longest(stated, derived)
        return all(one and other and decode(one) == decode(other) for one, other in pairs)


def write(chain: Iterable[Entry], out: TextIO) -> Summary:
    """Writes the export, with one entry or write to a line."""
    head = GENESIS

    def noted() -> Iterator[str]:
        nonlocal head
        for entry in chain:
            writes.note(entry)
            head = entry.hash
            yield json.dumps({name: getattr(entry, name) for name in _FIELDS})

    with closing(_Writes()) as writes:
        out.write(f'{{\n  "format": "{FORMAT}",\n')
        counts = _write_list(out, "entries", noted()), _write_list(out, "writes", writes.derived())
        out.write(f'  "head": {json.dumps(head)}\n}}\n')
    return Summary(*counts, head)


def verify_file(path: Path, head: str | None, progress: Progress | None = None) -> ChainVerdict:
    """Verifies an export's chain, head and list of writes. `progress` counts megabytes."""
    try:
        with path.open("rb") as raw, closing(_Writes()) as writes:
            size = os.fstat(raw.fileno()).st_size

            def report() -> None:
                if progress and size:
                    progress(raw.tell() >> 20, (size >> 20) + 1)

            return _verify(path, JsonStream(raw), head, writes, report)
    except OSError as error:
        raise HeadwaterError(f"Cannot read {path}: {error.strerror}.") from None
    except sqlite3.OperationalError as error:
        raise HeadwaterError(f"Cannot keep notes in the temporary folder: {error}.") from None
    except (ijson.JSONError, ValueError, KeyError, TypeError, RecursionError, OverflowError, sqlite3.Error):
        raise HeadwaterError(
            f"{path} is not a whole ledger export. Make one with `headwater ledger export`."
        ) from None


def _verify(
    path: Path, stream: JsonStream, head: str | None, writes: _Writes, report: Callable[[], None]
) -> ChainVerdict:
    def items() -> Iterator[Any]:
        for number, item in enumerate(stream.items()):
            if number % PAGE == 0:
                report()
            yield item

    def noted(found: Iterator[Any]) -> Iterator[Entry]:
        for item in found:
            yield (entry := Entry(**item))
            writes.note(entry)  # Only once its hash has been found right.

    parts: dict[str, Any] = {}
    for key in stream.keys():  # noqa: SIM118
        # Another reader would take the last of two, which might not be the one that was checked.
        if key in parts:
            raise ValueError(key)
        if key == "entries":
            parts[key] = verify_entries(noted(found := items()), head)
            deque(found, maxlen=0)
        elif key == "writes":
            writes.state(items())
            parts[key] = None
        else:
            parts[key] = stream.value()
        if parts.get("format", FORMAT) != FORMAT:
            raise HeadwaterError(
                f"{path} is not in the format {FORMAT}. Verify it with the release that wrote it."
            )
    if missing := {"format", "head", "entries", "writes"} - parts.keys():
        raise KeyError(missing)
    verdict: ChainVerdict = parts["entries"]
    if verdict.problem:
        return verdict
    if verdict.head != parts["head"]:
        return replace(verdict, first_altered=verdict.entries + 1, problem="it is missing from the end")
    if not writes.are_as_stated():
        return replace(verdict, problem="its list of writes is not what its entries say")
    return verdict


def _write_list(out: TextIO, key: str, items: Iterable[str]) -> int:
    count = 0
    out.write(f'  "{key}": [')
    for count, item in enumerate(items, 1):
        out.write(f"{',' * (count > 1)}\n    {item}")
    out.write("\n  ],\n")
    return count
