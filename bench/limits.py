"""Tries each limit just under and just over: `python -m bench.limits [WORD...]`.

Words choose cases by name. Each input is read in its own process, under a cap on memory and time. Linux only.
"""

import gzip
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from analysis.catalog import urns
from analysis.catalog.catalog import Catalog, ServingRules
from analysis.errors import HeadwaterError
from analysis.graph import Graph
from analysis.graph.names import Names
from analysis.leakage import PostOutcome, ProofQuestion
from analysis.leakage.proof import prove
from analysis.sql import parsing
from analysis.sql.lineage import lineage
from analysis.sql.results import UnreadableSqlError
from connectors.datahub import files
from connectors.datahub.aspects import to_assets
from connectors.dbt import manifest, packages
from connectors.files.text import MAX_SQL_BYTES, read_sql
from connectors.packs import document
from connectors.tables import backlog, table
from connectors.tables import parquet as parquet_files
from connectors.tables.frames import read_frame
from connectors.tables.scenarios import spec
from connectors.tables.series import read_series
from headwater import settings

MEMORY, SECONDS = 6 * 2**30, 300
START = datetime(2000, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Limit:
    size: int
    make: Callable[[int], bytes]  # An input of that size, in the limit's own unit.
    read: Callable[[Path], object]


def filled(size: int, item: Callable[[int], str], head: str = "", between: str = "", tail: str = "") -> bytes:
    """Builds an input of as many items as fit, then spaces up to the byte."""
    data, number = bytearray((head + item(0)).encode()), 1
    while len(data) + len(piece := between + item(number)) + len(tail) <= size:
        data += piece.encode()
        number += 1
    return bytes(data + tail.encode()).ljust(size)


def metadata(size: int) -> bytes:
    source, target = (urns.dataset_urn("snowflake", f"shop.main.{name}_#") for name in ("raw", "table"))
    edges = [
        {"upstreams": [urns.field_urn(source, f"c{n}")], "downstreams": [urns.field_urn(target, f"c{n}")]}
        for n in range(20)
    ]
    aspects = {
        "schemaMetadata": {"fields": [{"fieldPath": f"c{n}", "nativeDataType": "INT"} for n in range(20)]},
        "upstreamLineage": {"upstreams": [{"dataset": source}], "fineGrainedLineages": edges},
    }
    records = ",".join(
        json.dumps({"entityUrn": target, "aspectName": name, "aspect": {"json": value}})
        for name, value in aspects.items()
    )
    return filled(size, lambda n: records.replace("#", str(n)), "[", ",", "]")


def nested_metadata(depth: int) -> bytes:
    value = '{"a":' * depth + "1" + "}" * depth
    return f'[{{"entityUrn": "urn:li:tag:a", "aspectName": "a", "aspect": {{"json": {value}}}}}]'.encode()


def dbt_manifest(size: int) -> bytes:
    columns = {f"c{n}": {"name": f"c{n}", "description": "words " * 10, "meta": {}} for n in range(20)}
    sql = f"select {', '.join(columns)} from raw\n" + "-- a comment\n" * 100
    node = {"unique_id": "model.shop.m#", "resource_type": "model", "name": "m#", "package_name": "shop"}
    entry = '"model.shop.m#": ' + json.dumps(
        {**node, "columns": columns, "raw_code": sql, "compiled_code": sql}
    )
    head = '{"metadata": {"dbt_schema_version": "/manifest/v12.json"}, "nodes": {'
    return filled(size, lambda n: entry.replace("#", str(n)), head, ",", "}}")


def readings(size: int) -> bytes:
    return filled(size, lambda n: f"{(START + timedelta(minutes=n)).isoformat()},{n % 997}.25\n", "at,n\n")


def columns(count: int) -> bytes:
    return (",".join(f"c{n}" for n in range(count)) + "\n").encode()


def parquet(rows: int, width: int, cell: object) -> bytes:
    import pyarrow
    from pyarrow import parquet

    saved = pyarrow.BufferOutputStream()
    chunks = [pyarrow.array([cell] * min(1000, rows - done)) for done in range(0, rows, 1000)]
    parquet.write_table(pyarrow.table({f"c{n}": pyarrow.chunked_array(chunks) for n in range(width)}), saved)
    return saved.getvalue().to_pybytes()


def select(size: int) -> bytes:
    return filled(size, lambda n: f"coalesce(t.column_{n}, 0) + 1 as output_{n}", "select ", ",\n", " from t")


def union(size: int) -> bytes:
    return filled(size, lambda n: f"select id, amount from t{n} where id > {n}", between="\nunion all ")


def metric(number: int) -> str:
    return f'[[metrics]]\nname = "m{number}"\nasset = "orders"\nfile = "m{number}.csv"\n'


def properties(size: int) -> bytes:
    return filled(size, lambda n: f"  - name: m{n}\n    description: What the model holds.\n", "models:\n")


def history(rows: int) -> bytes:
    lines = (f"{START + timedelta(hours=n):%Y-%m-%d %H:%M},orders,filter\n" for n in range(rows))
    return ("date,asset,kind\n" + "".join(lines)).encode()


def read_catalog(path: Path) -> object:
    return Names(Graph(Catalog(to_assets(files.load_entities([path])), ServingRules())))


def read_history(path: Path) -> object:
    entities = {urns.dataset_urn("dbt", "shop.orders"): {"datasetProperties": {"name": "orders"}}}
    names = Names(Graph(Catalog(to_assets(entities), ServingRules())))
    return backlog.read_backlog(path, names, datetime.now(UTC))


def analyse_sql(path: Path) -> object:
    """Analyses the SQL both for its lineage and for leakage."""
    text = path.read_text()
    question = ProofQuestion((PostOutcome("t", "loaded_at"),), ("at",))
    return lineage(text, None, {}), prove(text, None, question)


_SCENARIO = {
    "decisions": {"path": "d.csv", "entity": "id", "time": "at", "label": "y"},
    "history": {"path": "h.csv", "time": "at"},
}

LIMITS = {
    "Metadata file, bytes": Limit(files.MAX_FILE_BYTES, metadata, read_catalog),
    "Metadata file, levels": Limit(files.MAX_DEPTH, nested_metadata, read_catalog),
    "Manifest, bytes": Limit(manifest.MAX_BYTES, dbt_manifest, manifest.read_manifest),
    "Manifest in gzip, bytes": Limit(
        manifest.MAX_BYTES, lambda n: gzip.compress(dbt_manifest(n), 1), manifest.read_manifest
    ),
    "CSV, bytes": Limit(table.MAX_BYTES, readings, read_series),
    "CSV in gzip, bytes": Limit(table.MAX_BYTES, lambda n: gzip.compress(readings(n), 1), read_frame),
    "CSV, lines": Limit(table.MAX_LINES, lambda n: b"a,b\n" + b"10,20\n" * (n - 1), read_frame),
    "CSV, columns": Limit(
        table.MAX_COLUMNS, lambda n: columns(n) + (b"1.234," * (n - 1) + b"1\n") * 100, read_frame
    ),
    "CSV, rows of 1,000 cells": Limit(
        table.MAX_CELLS // 1000, lambda n: columns(1000) + (b"1," * 599 + b"1\n") * n, read_frame
    ),
    "Parquet, rows of 20 cells": Limit(
        parquet_files.MAX_CELLS // 20, lambda n: parquet(n, 20, 1.5), read_frame
    ),
    "Parquet, texts of 8 KiB": Limit(
        parquet_files.MAX_UNPACKED_BYTES // 8192, lambda n: parquet(n, 1, "x" * 8188), read_frame
    ),
    "Imported history, rows": Limit(backlog.MAX_ROWS, history, read_history),
    "SQL file, bytes": Limit(MAX_SQL_BYTES, select, read_sql),
    "dbt YAML, bytes": Limit(MAX_SQL_BYTES, properties, packages.read_yaml),
    "SQL select, characters": Limit(parsing.MAX_CHARACTERS, select, analyse_sql),
    "SQL union, characters": Limit(parsing.MAX_CHARACTERS, union, analyse_sql),
    "SQL subqueries, levels": Limit(
        parsing.MAX_NESTING, lambda n: b"select a from (" * n + b"select a from t" + b") s" * n, analyse_sql
    ),
    "SQL calls, levels": Limit(
        parsing.MAX_NESTING,
        lambda n: b"select " + b"abs(" * n + b"a" + b")" * n + b" as b from t",
        analyse_sql,
    ),
    "Policy pack, bytes": Limit(
        document.MAX_BYTES, lambda size: filled(size, lambda n: f"a{n}: some words\n"), document.YamlDocument
    ),
    "Policy pack, levels": Limit(
        document.MAX_DEPTH, lambda n: b"[" * n + b"a" + b"]" * n, document.YamlDocument
    ),
    "Scenario, bytes": Limit(
        spec.MAX_BYTES, lambda n: json.dumps(_SCENARIO).encode().ljust(n), spec.read_spec
    ),
    "Settings, bytes": Limit(settings.MAX_BYTES, lambda n: filled(n, metric), settings.read_settings),
}


def attempt(name: str, path: Path) -> None:
    """Reads one input in the child process, and prints its refusal and what it took."""
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    began, refusal = time.perf_counter(), ""
    try:
        LIMITS[name].read(path)
    except (HeadwaterError, UnreadableSqlError) as error:
        refusal = str(error).replace(str(path), "FILE")
    # `ru_maxrss` would count the parent's peak too.
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    print(json.dumps([refusal, f"{time.perf_counter() - began:.1f} s, {int(peak) // 1024:,} MiB"]))


def measure(name: str, size: int) -> tuple[str | None, str]:
    """Returns the refusal, which is empty if the input was read and None after a crash, and what it took."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "input")).write_bytes(LIMITS[name].make(size))
        command = [sys.executable, "-m", "bench.limits", "--attempt", name, str(path)]
        try:
            done = subprocess.run(command, capture_output=True, text=True, timeout=SECONDS)
        except subprocess.TimeoutExpired:
            return None, f"over {SECONDS} s"
    if done.returncode:
        return None, done.stderr.strip().rpartition("\n")[2] or f"exit {done.returncode}"
    refusal, took = json.loads(done.stdout)
    return refusal, took


def main(words: list[str]) -> int:
    print("| Input | Limit | At the limit | One over | Refusal |\n|---|---|---|---|---|")
    failures = 0
    for name, limit in LIMITS.items():
        if not words or any(word.casefold() in name.casefold() for word in words):
            (wrong, under), (refusal, over) = measure(name, limit.size), measure(name, limit.size + 1)
            if wrong != "" or not refusal:
                failures, refusal = failures + 1, f"FAILED: {wrong or refusal}"
            print(f"| {name} | {limit.size:,} | {under} | {over} | {refusal} |", flush=True)
    return bool(failures)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--attempt"]:
        attempt(sys.argv[2], Path(sys.argv[3]))
    else:
        sys.exit(main(sys.argv[1:]))
