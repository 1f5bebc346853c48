"""Time and peak memory of the ledger's commands at two sizes: python -m bench.ledger [ENTRIES]"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sqlalchemy import Table, create_engine, insert, update

from ledger import chain, migrations, tables
from ledger.chain import Event
from ledger.database import Database

_AT = datetime(2026, 1, 1, tzinfo=UTC)
_TEXT = "x" * 200
_COMMANDS = {
    "verify": ("ledger", "verify"),
    "export": ("ledger", "export", "export.json"),
    "verify the export": ("ledger", "verify", "export.json"),
}
_BLANK = dict.fromkeys(("kind", "metric", "asset", "state", "body", "plan_hash", "note"), "")
_DECISION = dict.fromkeys(("plan_hash", "outcome", "user_id", "user_name", "note", "currency"), "x")

Row = dict[str, Any]


def _events(number: int) -> Iterator[tuple[Event, Row, Table | None, Row]]:
    """Four entries for one finding. Half of them have a row to be matched, more than in real use."""
    finding = {"id": number, "key": str(number), "version": 1, **_BLANK}
    decision = {"id": number, "version": 1, "at": _AT, **_DECISION}
    incident = {"id": number, "decision_id": number, "asset": "a", "title": _TEXT, "started_at": _AT}
    yield Event.FINDING_CREATED, {"finding": {"title": _TEXT}}, tables.findings, finding
    yield Event.DECISION, decision, tables.decisions, {**decision, "finding_id": number}
    yield Event.INCIDENT_CONFIRMED, incident, tables.incidents, incident
    yield Event.WRITE_VERIFIED, {"decision_id": number, "step": {}, "sent": _TEXT}, None, {}


def _fill(path: Path, entries: int) -> None:
    database = Database(create_engine(f"sqlite:///{path}"))
    migrations.migrate(database)
    seq, head, findings = 0, chain.GENESIS, entries // 4
    names = [column.name for column in tables.entries.c]
    with database.write() as connection:
        for first in range(1, findings + 1, 1000):
            rows: dict[Table, list[Row]] = {table: [] for table in tables.metadata.sorted_tables}
            for number in range(first, min(first + 1000, findings + 1)):
                for kind, payload, table, row in _events(number):
                    text = json.dumps(payload, default=lambda _: "2026-01-01T00:00:00Z")
                    fields = (seq := seq + 1, _AT.isoformat(), kind.value, number, text, head)
                    head = chain.entry_hash(*fields)
                    rows[tables.entries].append(dict(zip(names, (*fields, head), strict=True)))
                    if table is not None:
                        rows[table].append(row)
            for table, batch in rows.items():
                if batch:
                    connection.execute(insert(table), batch)
        connection.execute(update(tables.chain_head).values(seq=seq, hash=head))
    database.engine.dispose()


def _measure(folder: str, arguments: tuple[str, ...]) -> tuple[float, float, float]:
    """Seconds, processor seconds and peak megabytes of the whole command."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HEADWATER_")}
    environment |= {"DATABASE_URL": "sqlite:///headwater.db", "PYTHONPATH": str(Path(__file__).parents[1])}
    began, command = time.monotonic(), [sys.executable, "-m", "headwater", *arguments]
    process = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"headwater {' '.join(arguments)} failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.monotonic() - began, usage.ru_utime + usage.ru_stime, peak / 1e6


def main(largest: int) -> None:
    sizes, measured = (0, largest // 10, largest), {}
    for size in sizes:
        with tempfile.TemporaryDirectory(prefix="headwater-ledger-") as folder:
            # A child's peak starts from its parent's, so the parent stays small.
            with ProcessPoolExecutor(1) as apart:
                apart.submit(_fill, Path(folder, "headwater.db"), size).result()
            measured[size] = {name: _measure(folder, command) for name, command in _COMMANDS.items()}
    print(f"{'':18}{'entries':>10}{'seconds':>10}{'CPU s':>10}{'peak MB':>10}")
    for name in _COMMANDS:
        for size in sizes:
            print(f"{name:18}{size:>10,}", *(f"{figure:9.1f}" for figure in measured[size][name]))
        empty, small, large = (measured[size][name] for size in sizes)
        print(f"{name:18}{'ratio':>10}", *(f"{b / a:8.2f}×" for a, b in zip(small, large, strict=True)))
        print(f"{name:18}{'less start':>10}{'':10}{(large[1] - empty[1]) / (small[1] - empty[1]):9.2f}×")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
