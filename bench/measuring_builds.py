"""Builds many shops as one dbt project, and asks Headwater's commands about each of them in turn."""

import io
import json
import os
import subprocess
from contextlib import closing, contextmanager, redirect_stdout
from pathlib import Path

import duckdb
import psycopg

from analysis.catalog import urns
from bench.measuring_projects import INPUTS, LATE_FROM, METRICS, SOURCES, source_tables
from sandbox.story.records import entity, lineage, mlflow_model, save, schema

DBT = Path(__file__).parents[1] / ".venv-dbt/bin/dbt"
OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
_QUIET = {"DBT_SEND_ANONYMOUS_USAGE_STATS": "false", "DO_NOT_TRACK": "1", "PYTHONDONTWRITEBYTECODE": ""}


class Database:
    """A database called `shop`: a DuckDB file in the folder, or one on the PostgreSQL server at `server`."""

    def __init__(self, folder, server=None):
        self.folder, self.dialect = folder, "postgres" if server else "duckdb"
        if server:
            self._login = {"host": server.host, "port": server.port, "user": server.username}
            with psycopg.connect(**self._login, autocommit=True) as connection:
                connection.execute("create database shop")
            self.url = server.set(database="shop").render_as_string()
            self.profile = {"type": "postgres", **self._login, "password": "", "dbname": "shop"}
            self.run("create schema main; alter database shop set search_path = main")
        else:
            self.url = f"duckdb:///{folder / 'shop.duckdb'}"
            self.profile = {"type": "duckdb", "path": str(folder / "shop.duckdb"), "config_options": OFFLINE}

    @contextmanager
    def connected(self):
        if self.dialect == "duckdb":
            connection = duckdb.connect(self.folder / "shop.duckdb", config=OFFLINE)
            connection.execute("set enable_progress_bar = false")
        else:
            connection = psycopg.connect(**self._login, dbname="shop", autocommit=True)
        with closing(connection):
            yield connection

    def run(self, sql):
        with self.connected() as connection:
            connection.execute(sql)

    def load(self, place, seed, orders):
        tables = source_tables(self.dialect, seed, orders).items()
        made = (f"create table {place}.{name} as {sql}; analyze {place}.{name}" for name, sql in tables)
        self.run(";".join([f"create schema {place}", *made]))

    def hold_back(self, place):
        """Takes the last days' orders out of a schema's sources, until `deliver`."""
        for name in ("orders", "archive"):
            late = f"from {place}.{name} where placed_at >= '{LATE_FROM}'"
            self.run(f"create table {place}.late_{name} as select * {late}; delete {late}")

    def deliver(self, place):
        for name in ("orders", "archive"):
            self.run(f"insert into {place}.{name} select * from {place}.late_{name}")


class DbtProject:
    def __init__(self, folder, database, shops):
        self._folder = folder
        for name in ("models", "macros"):
            (folder / name).mkdir(parents=True)
        output = {**database.profile, "schema": "main", "threads": 1}
        tables = [{"name": name} for name in SOURCES]
        sources = [{"name": name, "tables": tables} for name in sorted({shop.schema for shop in shops})]
        files = {
            "dbt_project.yml": {"name": "shop", "profile": "shop"},
            "profiles.yml": {"shop": {"target": "prod", "outputs": {"prod": output}}},
            "models/sources.yml": {"version": 2, "sources": sources},
        }
        for name, content in files.items():
            (folder / name).write_text(json.dumps(content))
        self.write(shops)

    def write(self, shops):
        for shop in shops:
            (self._folder / f"macros/{shop.prefix}money.sql").write_text(shop.macro())
            for model in shop.places:
                (self._folder / f"models/{shop.prefix}{model}.sql").write_text(shop.template(model))

    def run(self, *arguments):
        """Runs dbt, and returns the manifest that it leaves."""
        command = [DBT, "--quiet", "--log-level-file=none", *arguments, "--profiles-dir", "."]
        done = subprocess.run(
            command, cwd=self._folder, env=os.environ | _QUIET, capture_output=True, text=True, timeout=1800
        )
        if done.returncode:
            raise RuntimeError(f"dbt {arguments[0]} failed: {done.stdout}{done.stderr}")
        return json.loads((self._folder / "target/manifest.json").read_text())


def own_manifest(manifest, shop, path):
    """Saves the part of a manifest that one shop would have alone."""

    def is_own(key):
        kind, package, name = key.split(".")[:3]
        return package != "shop" or (
            name == shop.schema if kind == "source" else name.startswith(shop.prefix)
        )

    parts = ("nodes", "sources", "macros", "parent_map", "child_map")
    own = {part: {key: each for key, each in manifest[part].items() if is_own(key)} for part in parts}
    own["child_map"] = {key: list(filter(is_own, each)) for key, each in own["child_map"].items()}
    path.write_text(json.dumps(manifest | own))
    return path


def compiled_sql(manifest, shop):
    return {
        name: manifest["nodes"][f"model.shop.{shop.prefix}{name}"].get("compiled_code")
        for name in shop.places
    }


def catalog_file(path, shop, compiled, columns, dialect, is_served=True):
    """Saves what DataHub's dbt and MLflow connectors say of a shop. A model with no `compiled` has no SQL."""

    def urn(name, platform):
        place = f"{shop.schema}." if name in SOURCES else f"main.{shop.prefix}"
        return urns.dataset_urn(platform, f"shop.{place}{name}")

    def stored(name):
        return urn(name, "dbt" if shop.places.get(name) == "ephemeral" else dialect)

    records = []
    for name in (*SOURCES, *shop.places):
        node, twin, is_model = urn(name, "dbt"), urn(name, dialect), name in shop.places
        properties = {"manifest_adapter": dialect, "node_type": "model" if is_model else "source"}
        aspects = {"schemaMetadata": schema("dbt", columns[name])}
        if is_model:
            properties["materialization"] = shop.places[name]
            properties["dbt_file_path"] = f"models/{shop.prefix}{name}.sql"
            reads = [*shop.parents(name), *(each for each in SOURCES if f"[{each}]" in shop.texts[name])]
            aspects["upstreamLineage"] = lineage(node, map(stored, reads), "TRANSFORMED", {})
        if compiled.get(name):
            texts = {"viewLogic": shop.template(name), "formattedViewLogic": compiled[name]}
            aspects["viewProperties"] = {"materialized": True, "viewLanguage": "SQL", **texts}
        title = shop.prefix * is_model + name
        records += entity(node, datasetProperties={"name": title, "customProperties": properties}, **aspects)
        if stored(name) == twin:
            records += entity(twin, upstreamLineage=lineage(twin, [node], "COPY", {}))
    served = json.dumps(mlflow_model("churn_3", "production", f"{shop.prefix}features", INPUTS) * is_served)
    return save(
        records + json.loads(served.replace("dataPlatform:postgres", f"dataPlatform:{dialect}")), path
    )


def settings_file(path, shop, url, metrics=tuple(METRICS), has_warehouse=True, **warehouse):
    """Without `has_warehouse`, the metrics are read from `url` and nothing is measured."""
    sections = [("[warehouse]", {"url": url, **warehouse})] * has_warehouse
    for name in metrics:
        keys = {"name": name, "asset": shop.prefix + METRICS[name][0], "sql": shop.metric(name)}
        sections.append(
            ("[[metrics]]", keys | {"delay_minutes": 0} | ({} if has_warehouse else {"url": url}))
        )
    lines = (
        line
        for head, keys in sections
        for line in (head, *(f"{k} = {json.dumps(v)}" for k, v in keys.items()))
    )
    path.write_text("\n".join(lines))
    return path


def answer(command, *arguments):
    """Runs one of Headwater's commands in this process, and returns its JSON."""
    with redirect_stdout(io.StringIO()) as printed:
        command.run(*arguments)
    return json.loads(printed.getvalue())


def model_of(entry, shop):
    return urns.qualified_name(entry["urn"]).split(".")[-1].removeprefix(shop.prefix)
