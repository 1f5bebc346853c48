"""Small dbt projects on disk, and `scan-sql` run on them in this process."""

import io
import json
from contextlib import redirect_stdout
from pathlib import Path

from headwater.cli.commands import scan_sql

GUARD = "p.available_at <= d.prediction_time"
STAGING = "select customer_id, amount, available_at from {{ source('raw', 'payments') }}"


def feature(table="{{ ref('stg_payments') }}", guard=""):
    """The table is read on line 3."""
    return (
        "select d.decision_id, sum(p.amount) as f\nfrom decisions d\n"
        f"join {table} p on p.customer_id = d.customer_id\n{guard}\ngroup by 1\n"
    )


def guarded(table="{{ ref('stg_payments') }}"):
    return feature(table, f"where {GUARD}")


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def project(root, files=None, **models):
    models = {f"models/{name}.sql": sql for name, sql in {"stg_payments": STAGING, **models}.items()}
    return write(root, {"dbt_project.yml": "name: shop\nprofile: shop\n", **models, **(files or {})})


class Scanned:
    def __init__(self, path, *tables, dialect=None, labels=()):
        with redirect_stdout(io.StringIO()) as printed:
            self.code = scan_sql.run(
                path, tables or ["payments"], "available_at", ["prediction_time"], labels, dialect, True
            )
        self.json = json.loads(printed.getvalue())
        self.files = {Path(file["path"]).stem: file for file in self.json["files"]}
        self.verdicts = {name: file["verdict"] for name, file in self.files.items()}
