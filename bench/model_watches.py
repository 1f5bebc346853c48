"""`python -m bench.model_watches [MODELS [TABLES]]`: the leakage and policy watches after one table changes.

Each figure is processor time, beside the same watch's first round, which looks at every model.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.model_catalog import SETTINGS, HeldCatalog, decisions, features, generated
from bench.write_lock import Transactions
from headwater.subprocesses import tune_for_large_catalogs
from tests.catalogs import table
from tests.journeys.world import World


def main(models: int = 2000, tables: int = 10_000) -> None:
    tune_for_large_catalogs()
    changes = {
        "the first round": (),
        "a table that no model reads changes": (table("idle_5", "other"),),
        "a feature table starts to leak": (features(1, leaks=True),),
        "a column is tagged as race": (decisions(3, has_race=True),),
        "a new table reads post-outcome rows": (table("report", "id", ["payments"]),),
    }
    with TemporaryDirectory() as folder, World(Path(folder), **SETTINGS) as world:
        held, reconciler = (
            HeldCatalog(world.bot, generated(models, models // 4, tables)),
            world.bot.reconciler,
        )
        first, timed = dict[str, float](), Transactions()
        print(f"{models:,} models on {models // 4:,} feature tables, among {tables:,} tables")
        for label, assets in changes.items():
            if assets:
                held.change(*assets)
            world.wait(minutes=10)
            for watch in (watch for watch in reconciler.watches if watch.name in ("policy", "leakage")):
                timed.job = watch.name
                began = time.process_time()
                reconciler.observe(watch)
                took = time.process_time() - began
                share = took / first.setdefault(watch.name, took)
                print(f"{watch.name:8} {label:38} {took:6.2f} s {share:6.3f} of the first", flush=True)
        for name, seen in timed.seen.items():
            print(f"{name:8} its longest write transaction: {1000 * max(seen)[0]:.1f} ms")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
