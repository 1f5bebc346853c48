"""The peak memory of `headwater reach --catalog`, beside that of `json.load` of the same file.

    python -m bench.file_memory [TABLES]

Each runs in a process of its own, whose largest resident size counts, with Python and all that it imports.
The file is written both ways: indented, as DataHub's file sink writes it, and on one line.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bench.scale.catalog import Generated

TABLES = 10_000
_LOAD = "import json, sys; json.load(open(sys.argv[1], encoding='utf-8'))"
_HEADWATER = "from headwater.cli.app import main; main()"


def records(tables: int) -> Iterator[dict[str, Any]]:
    catalog = Generated(tables)
    for entity in map(catalog.dataset, range(tables)):
        head = {"entityType": "dataset", "entityUrn": entity.pop("urn"), "changeType": "UPSERT"}
        for name, aspect in entity.items():
            stamp = {"lastObserved": 1_770_000_000_000, "runId": "bench"}
            yield {**head, "aspectName": name, "aspect": {"json": aspect["value"]}, "systemMetadata": stamp}


def write(path: Path, tables: int, indent: int | None) -> None:
    with path.open("w") as file:
        for number, record in enumerate(records(tables)):
            file.write(("," if number else "[") + "\n" * bool(indent) + json.dumps(record, indent=indent))
        file.write("]")


def usage(*arguments: str | Path) -> tuple[float, float]:
    """Runs Python, and returns its peak memory in MiB and its CPU seconds."""
    child = subprocess.Popen([sys.executable, "-c", *arguments], stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{arguments[0]} failed.")
    return used.ru_maxrss / 1024, used.ru_utime + used.ru_stime


def main(tables: int) -> None:
    hub = next(records(tables))["entityUrn"]
    print("| File | `json.load` | `reach` from a hub | Ratio |\n|---|---|---|---|")
    with TemporaryDirectory() as folder:
        path = Path(folder, "catalog.json")
        for name, indent in (("Indented", 4), ("One line", None)):
            write(path, tables, indent)
            plain, ours = usage(_LOAD, path), usage(_HEADWATER, "reach", hub, "--catalog", path)
            cells = " | ".join(f"{peak:,.0f} MiB, {seconds:.1f} s" for peak, seconds in (plain, ours))
            print(f"| {name}, {path.stat().st_size / 2**20:,.0f} MiB | {cells} | {ours[0] / plain[0]:.2f} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else TABLES)
