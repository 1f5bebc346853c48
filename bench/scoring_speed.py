"""How the metric job's cost compares with reading its rows, and how a replay grows with the readings."""

import gc
import random
import timeit
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from sqlalchemy import create_engine, select

from analysis.catalog.catalog import ServingRules
from analysis.metrics import DetectorOptions, Reading, Series
from analysis.metrics.detector import advance
from analysis.metrics.metric import Metric
from headwater.features import stored_kinds
from jobs.reconcile import Reconciler
from jobs.watches.metrics import MetricWatch
from ledger import migrations
from ledger.context import ContextLoader
from ledger.database import Database
from ledger.mirror import Mirror
from ledger.tables import readings

START = datetime(2025, 1, 6, tzinfo=UTC)
METRICS = 1000
ROUNDS = 7  # A daily series is refitted once a week, so the mean of seven rounds holds one refit.


def seconds(work: Callable[[], object]) -> float:
    return timeit.timeit(work, setup=gc.enable, number=1)


def seasonal(seed: int, length: int, step: timedelta) -> list[Reading]:
    dice, times = random.Random(seed), (START + n * step for n in range(length))
    return [Reading(at, (1000 if at.weekday() < 5 else 600) * dice.gauss(1, 0.03)) for at in times]


def one_new_reading(history: int, folder: Path) -> tuple[float, float]:
    """The whole job, on SQLite: each source returns its full history with one more reading."""
    day = timedelta(days=1)
    series = [seasonal(seed, history + ROUNDS, day) for seed in range(METRICS)]
    database = Database(create_engine(f"sqlite:///{folder}/{history}.db"), stored_kinds)
    migrations.migrate(database)

    def job(length: int) -> Callable[[], None]:
        read = [[Series(f"metric {n}", tuple(values[:length]))] for n, values in enumerate(series)]
        metrics = [Metric(found[0].name, "orders", found.copy) for found in read]
        now = START + (length + 0.5) * day
        mirror = Mirror(database, ServingRules())
        reconciler = Reconciler(database, mirror, ContextLoader(), [], "C1", lambda: now)
        return partial(reconciler.observe, MetricWatch(metrics, mirror, lambda: now))

    def read_rows() -> None:
        with database.read() as connection:
            connection.execute(select(readings.c.series, readings.c.at, readings.c.value)).all()

    job(history)()
    rounds = [(seconds(job(history + n + 1)), seconds(read_rows)) for n in range(ROUNDS)]
    return mean(scoring for scoring, _ in rounds), mean(reading for _, reading in rounds)


def replays(length: int, step: timedelta) -> tuple[float, float]:
    """Ten short ones and a long one take turns, so that a busy machine slows both alike."""
    short, long = seasonal(1, length, step), seasonal(1, 10 * length, step)

    def replay(given: list[Reading], times: int) -> float:
        return seconds(lambda: [advance(None, given, DetectorOptions()) for _ in range(times)]) / times

    rounds = [(replay(short, 10), replay(long, 1)) for _ in range(5)]
    return mean(first for first, _ in rounds), mean(second for _, second in rounds)


def main() -> None:
    with TemporaryDirectory() as folder:
        for history in (90, 365):
            scoring, reading = one_new_reading(history, Path(folder))
            measured = f"job {scoring:.2f} s, reading the rows {reading:.2f} s"
            print(f"{METRICS:,} metrics of {history}: {measured}, ratio {scoring / reading:.1f} (target 10)")
    day, five_minutes = timedelta(days=1), timedelta(minutes=5)
    for length, step in ((90, day), (3000, five_minutes), (10_000, five_minutes)):
        short, long = replays(length, step)
        measured = f"{length:,} readings {short:.3f} s, {10 * length:,} readings {long:.3f} s"
        print(f"Replay: {measured}, ratio {long / short:.1f} (target 12)")


if __name__ == "__main__":
    main()
