"""What a round of metrics costs beside the bare fetch of its rows, and how a replay grows with the readings.

    python -m bench.scoring_speed [METRICS]

Each metric is two years of hourly rows in a SQLite warehouse, declared as a user would. The bare fetch
runs the same queries on the same file with the `sqlite3` driver alone: connect, execute, fetch all rows.
Its best of three counts. The round is the whole job: querying, reading cells, comparing, scoring and storing.
"""

import gc
import random
import sqlite3
import sys
import timeit
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from sqlalchemy import func, insert, literal, select

from analysis.metrics import DetectorOptions, Reading
from analysis.metrics.detector import advance
from headwater.clients import build_datahub
from headwater.configuration import Configuration, Environment
from headwater.engines import open_database
from headwater.metrics import Sources
from headwater.settings import Settings
from jobs.reconcile import Reconciler
from jobs.watches.metrics import MetricWatch
from ledger import migrations, outages
from ledger.database import Database
from ledger.mirror import Mirror
from ledger.tables import checkpoints, readings, series

START = datetime(2025, 1, 6, tzinfo=UTC)
HOUR, HOURS = timedelta(hours=1), 2 * 365 * 24
METRICS = 500
LATE_BY = {"3 hours": 3, "2 days": 48, "a week": 168}


def seconds(work: Callable[[], object]) -> float:
    return timeit.timeit(work, setup=gc.enable, number=1)


def seasonal(seed: int, length: int, step: timedelta) -> list[Reading]:
    dice, times = random.Random(seed), (START + n * step for n in range(length))
    return [Reading(at, (1000 if at.weekday() < 5 else 600) * dice.gauss(1, 0.03)) for at in times]


def copy_first_metric(database: Database, names: list[str]) -> None:
    """Gives every metric the first one's stored history, which saves scoring the same past for each."""
    first = names[0]
    with database.write() as connection:
        for name in names[1:]:
            for table in (readings, series, checkpoints):
                key = table.c[0]
                named = [
                    column
                    for column in table.c
                    if column is key or column.name == "metric" or table is checkpoints
                ]
                values = [func.replace(c, first, literal(name)) if c in named else c for c in table.c]
                rows = select(*values).where(key.endswith(first) if table is checkpoints else key == first)
                connection.execute(insert(table).from_select(list(table.c), rows))


def rounds(count: int, folder: Path) -> None:
    """Times one round for each kind of news. Every metric gets one row in each."""
    names, path = [f"metric_{n:04}" for n in range(count)], folder / "warehouse.db"
    rows = [(f"{at:%Y-%m-%d %H:%M:%S}", value) for at, value in seasonal(1, HOURS + 1, HOUR)]
    news = {"one new row": rows.pop()}
    news |= {f"one row {late} late": rows[-hours] for late, hours in LATE_BY.items()}
    queries = [f"select at, value from {name} order by at" for name in names]

    def load(given: list[tuple[str, float]]) -> None:
        with closing(sqlite3.connect(path)) as warehouse, warehouse:
            for name in names:
                warehouse.execute(f"create table if not exists {name} (at primary key, value) without rowid")
                warehouse.executemany(f"insert into {name} values (?, ?)", given)

    def bare_fetch() -> None:
        for sql in queries:
            with closing(sqlite3.connect(path)) as warehouse:
                warehouse.execute(sql).fetchall()

    load([row for row in rows if row not in news.values()])
    source = {"asset": "orders", "url": f"sqlite:///{path}"}
    declared = [{"name": name, "sql": sql, **source} for name, sql in zip(names, queries, strict=True)]
    settings = Settings.model_validate({"metrics": declared})
    configuration = Configuration(settings, Environment.model_construct(), folder)
    with open_database(configuration, create=True) as database:
        migrations.migrate(database)
        mirror, now = Mirror(database, configuration.serving), START + (HOURS + 1.3) * HOUR
        sources = Sources(
            configuration, lambda: build_datahub(configuration), lambda: mirror.snapshot().names
        )
        watch = MetricWatch(list(map(sources.metric, settings.metrics)), mirror, lambda: now)
        reconciler = Reconciler(database, mirror, configuration.context_loader, [], "C1", lambda: now)
        first = seconds(lambda: reconciler.observe(replace(watch, metrics=watch.metrics[:1])))
        print(f"The first read of one metric, which scores all {HOURS:,} hours: {first:.2f} s")
        copy_first_metric(database, names)
        for number, (label, row) in enumerate(reversed(news.items()), 1):
            load([row])
            job = seconds(lambda: reconciler.observe(watch))
            fetch = min(seconds(bare_fetch) for _ in range(3))
            stored = database.query(lambda c: c.scalar(select(func.count()).select_from(readings)))
            if database.query(outages.standing) or stored != count * (HOURS + 1 - len(news) + number):
                raise SystemExit("The round did not store one row for each metric.")
            measured = f"round {job:.2f} s, bare fetch {fetch:.2f} s, ratio {job / fetch:.1f} (target 10)"
            print(f"{count:,} metrics, {label} each: {measured}")


def replays(length: int, step: timedelta) -> tuple[float, float]:
    """Ten short ones and a long one take turns, so that a busy machine slows both alike."""
    short, long = seasonal(1, length, step), seasonal(1, 10 * length, step)

    def replay(given: list[Reading], times: int) -> float:
        return seconds(lambda: [advance(None, given, DetectorOptions()) for _ in range(times)]) / times

    timed = [(replay(short, 10), replay(long, 1)) for _ in range(5)]
    return mean(first for first, _ in timed), mean(second for _, second in timed)


def main() -> None:
    with TemporaryDirectory() as folder:
        rounds(int(sys.argv[1]) if sys.argv[1:] else METRICS, Path(folder))
    day, five_minutes = timedelta(days=1), timedelta(minutes=5)
    for length, step in ((90, day), (3000, five_minutes), (10_000, five_minutes)):
        short, long = replays(length, step)
        measured = f"{length:,} readings {short:.3f} s, {10 * length:,} readings {long:.3f} s"
        print(f"Replay: {measured}, ratio {long / short:.1f} (target 12)")


if __name__ == "__main__":
    main()
