"""Writes `written/` again by running real dbt on `shop/`, once for each edit below.

Run it with the Python of an environment of its own that has dbt-core 1.10 and dbt-duckdb.
"""

import gzip
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb

HERE = Path(__file__).parent
RAW = """
create schema raw;
create table raw.customers (id int, first_name text, last_name text, email text, country_code text);
create table raw.orders (id int, customer_id int, ordered_on date, status text);
create table raw.payments (id int, order_id int, method text, amount int);
"""
# Name -> the replacements that make it: file, old text, new text.
EDITS = {
    "same": [],
    "dropped": [("models/staging/stg_customers.sql", " last_name,", "")],
    "reworked": [
        ("macros/money.sql", "digits=2", "digits=0"),
        ("models/staging/order_totals.sql", "sum(amount) as total", "max(amount) as total"),
        ("models/marts/segments_v2.sql", "select", "{{ config(enabled=false) }}\nselect"),
        ("models/shop.yml", "latest_version: 2", "latest_version: 1"),
        ("snapshots/order_history.sql", "id, status", "id, status, ordered_on"),
        ("models/marts/mailing.sql", "", "select email from {{ ref('customers') }}\n"),
    ],
}
_LOCAL = ("root_path", "created_at", "invocation_id", "invocation_started_at", "run_started_at", "user_id")


def manifest(edits, *commands):
    with tempfile.TemporaryDirectory() as folder:
        project = Path(shutil.copytree(HERE / "shop", Path(folder) / "shop"))
        for name, old, new in edits:
            file = project / name
            file.write_text(file.read_text().replace(old, new, 1) if old else new)
        with duckdb.connect(project / "shop.duckdb") as database:
            database.execute(RAW)
        quiet = {**os.environ, "DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}
        for command in commands:
            dbt = Path(sys.executable).with_name("dbt")
            subprocess.run([dbt, "--quiet", *command.split()], cwd=project, env=quiet, check=True)
        return json.loads((project / "target/manifest.json").read_text(), object_hook=scrubbed)


def scrubbed(holder):
    return {key: value for key, value in holder.items() if key not in (*_LOCAL, "generated_at")}


def save(name, document):
    """Keeps only the macros that a model or snapshot calls."""
    waiting = [node for node in document["nodes"].values() if node["resource_type"] != "test"]
    used = {}
    while waiting:
        for macro in set(waiting.pop()["depends_on"]["macros"]) - used.keys():
            used[macro] = document["macros"][macro]
            waiting.append(used[macro])
    text = json.dumps({**document, "macros": dict(sorted(used.items())), "docs": {}})
    (HERE / "written" / f"{name}.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    # After a build the incremental model's table exists, so it compiles as production's would.
    save("prod_compiled", manifest([], "build", "compile"))
    save("prod_parsed", manifest([], "parse"))
    for name, edits in EDITS.items():
        save(f"{name}_compiled", manifest(edits, "compile --target ci"))
        save(f"{name}_parsed", manifest(edits, "parse --target ci"))
