"""Times a measurement against building the same models with their old and their new SQL, once each."""

import re
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from pytest import skip

from bench import measuring_truth as truth
from bench.measuring_builds import Database, answer, catalog_file, settings_file
from bench.measuring_projects import generated_shop
from headwater.cli.commands import changes
from tests.postgres import temporary_postgres

# Models whose SQL is cheap and dear, with metrics far from them and near.
_EDITS = (
    ("stg_payments", "state = 'ok'", "state = 'ok' and cents >= 1500"),
    ("int_payments", "sum(amount) as total", "sum(distinct amount) as total"),
    ("fct_orders", "o.status <> 'void'", "o.status = 'paid'"),
)


def report_cost(seed, payments, engines=("duckdb", "postgres")):
    print(f"\nSeconds to measure, against building twice, with {payments:,} payments")
    print(f"  {'':<24}{'the model alone':<28}with a metric and a model's inputs")
    for engine in engines:
        with TemporaryDirectory() as folder:
            if engine == "duckdb":
                _time_edits(Database(Path(folder)), seed, payments)
                continue
            try:
                with temporary_postgres() as server:
                    _time_edits(Database(Path(folder), server), seed, payments)
            except skip.Exception as reason:
                print(f"  postgres: {reason}")


def _time_edits(database, seed, payments):
    shop = generated_shop(seed, "", "raw", database.dialect)
    # A plain filter is the cheapest model to build, and so the worst case.
    plain = re.sub(
        r"\(select .*?\)\nselect id",
        "(select * from [payments])\nselect id",
        shop.texts["stg_payments"],
        flags=re.S,
    )
    shop = replace(
        shop, texts=shop.texts | {"stg_payments": plain}, places=dict.fromkeys(shop.places, "table")
    )
    database.load("raw", seed, payments * 4 // 5)
    built = _build(database, shop, shop.places, "main")
    with database.connected() as connection:
        columns = truth.columns_of(connection, shop, {})
    database.run("create schema copy")
    for edit in _EDITS:
        after, below = shop.edited([edit]), [name for name in shop.below(edit[:1]) if name != "daily"]
        rebuilt = _build(database, after, below, "copy")
        ratios = []
        for parts, is_whole in ((edit[:1], False), ([*below, "Revenue"], True)):
            measuring = _measure(database, (shop, after), columns, is_whole)
            building = sum(times[part] for times in (built, rebuilt) for part in parts)
            ratios.append(f"{measuring:.1f} / {building:.1f} = {measuring / building:.1f}×")
        print(f"  {database.dialect:<10}{edit[0]:<14}{ratios[0]:<28}{ratios[1]}", flush=True)


def _build(database, shop, models, schema):
    """Builds these models in a schema, over the others in `main`. Returns the time of each and the metric."""
    times = {}
    with database.connected() as connection:
        for model in models:
            sql = shop.sql(model)
            for name in models:
                sql = sql.replace(f"shop.main.{name}", f"shop.{schema}.{name}")
            connection.execute(f"drop table if exists {schema}.{model}")
            started = time.perf_counter()
            connection.execute(f"create table {schema}.{model} as {sql}")
            times[model] = time.perf_counter() - started
            connection.execute(f"analyze {schema}.{model}")
        started = time.perf_counter()
        truth.series(connection, shop.metric("Revenue", f"{schema}."))
    return times | {"Revenue": time.perf_counter() - started}


def _measure(database, shops, columns, is_whole):
    """Returns the time of the whole `changes` command, Headwater's own work included."""
    folder, files = database.folder, []
    for number, shop in enumerate(shops):
        compiled = {name: shop.sql(name) for name in shop.places}
        files.append(
            catalog_file(folder / f"{number}.json", shop, compiled, columns, database.dialect, is_whole)
        )
    metrics = ["Revenue"] * is_whole
    settings = settings_file(folder / "headwater.toml", shops[0], database.url, metrics, timeout_seconds=600)
    started = time.perf_counter()
    found = answer(changes, files[:1], files[1:], None, settings, True)["changes"][0]["measured"]
    seconds = time.perf_counter() - started
    parts = [found, *found["metrics"], *found["inputs"]]
    if len(parts) != 1 + 2 * is_whole or any(part["reason"] for part in parts):
        raise RuntimeError(f"The measurement that was timed is not complete: {found}")
    return seconds
