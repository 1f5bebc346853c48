"""Hindsight's 42-case sweep, with each query really run and each route scored on its own.

Run as `python -m bench.leakage_sweep`.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pyarrow
from pyarrow import parquet

from analysis.leakage import FeatureVerdict, PostOutcome, ProofQuestion, SqlVerdict
from analysis.leakage.proof import prove
from headwater.cli.commands.audit_features import rebuild_scenario

REACHES = (1.0, 0.7, 0.4, 0.25, 0.15, 0.08, 0.02)
SEEDS = (20260727, 20260801, 20260815)
LOANS, TRAINING_LOANS = 4000, 2800
DECIDED = np.datetime64("2026-01-10T09:00", "us")

QUERY = """
SELECT l.loan_id, l.prediction_time, arg_max(p.days, p.available_at) AS days
FROM loans AS l
LEFT JOIN payments AS p ON p.loan_id = l.loan_id {guard}
GROUP BY l.loan_id, l.prediction_time
"""
UNGUARDED, GUARDED = QUERY.format(guard=""), QUERY.format(guard="AND p.available_at <= l.prediction_time")
SCENARIO = {
    "decisions": {
        "path": "decisions.parquet",
        "entity": "loan_id",
        "time": "prediction_time",
        "label": "defaulted",
        "split": "split",
        "base_features": ["debt", "income"],
        "trained_on": {"days": "days"},
    },
    "history": {"path": "payments.parquet", "time": "available_at"},
}


@dataclass(frozen=True)
class Routes:
    proof: bool
    collapse: bool
    changed: bool
    cleared: bool
    lost: float


def generate(seed, reach):
    """Each loan has an honest record the day before its decision, and another 31 days after."""
    random = np.random.default_rng(seed)
    risk, debt, income, honest, luck = random.normal(size=(5, LOANS))
    trouble = risk + 0.6 * luck
    defaulted = trouble > np.quantile(trouble, 0.7)
    before = np.maximum(28 + 9 * risk + 10 * honest, 0)
    telling = np.where(defaulted, random.normal(150, 12, LOANS), random.normal(4, 2, LOANS)).clip(0)
    after = np.where(random.permutation(LOANS) < reach * LOANS, telling, before)
    ids = np.arange(LOANS)
    loans = {
        "loan_id": ids,
        "prediction_time": np.full(LOANS, DECIDED),
        "defaulted": defaulted,
        "split": np.where(ids < TRAINING_LOANS, "train", "test"),
        "debt": debt + 0.45 * risk,
        "income": income - 0.2 * risk,
    }
    payments = {
        "loan_id": np.tile(ids, 2),
        "available_at": DECIDED + np.repeat([-1, 31], LOANS).astype("timedelta64[D]"),
        "days": np.concatenate([before, after]),
    }
    return pyarrow.table(loans), pyarrow.table(payments)


def check(sql, loans, payments):
    """Runs each route on the query and the tables, with nothing that says which case they are."""
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    with duckdb.connect(config=offline) as database, TemporaryDirectory() as name:
        folder = Path(name)
        database.register("loans", loans)
        database.register("payments", payments)
        trained = database.sql(f"SELECT loans.*, f.days FROM loans JOIN ({sql}) AS f USING (loan_id)")
        trained.write_parquet(str(folder / "decisions.parquet"))
        parquet.write_table(payments, folder / "payments.parquet")
        (folder / "scenario.json").write_text(json.dumps(SCENARIO))
        (feature,) = rebuild_scenario(folder / "scenario.json").features
    verdict = prove(sql, "duckdb", ProofQuestion((PostOutcome("payments"),))).verdict
    return Routes(
        proof=verdict is SqlVerdict.LEAK,
        collapse=feature.verdict is FeatureVerdict.CONFIRMED,
        changed=feature.changed_values > 0,
        cleared=verdict is SqlVerdict.SAFE and feature.verdict is FeatureVerdict.CLEAR_FOR_RELEASE,
        lost=feature.lost[0],
    )


def row(title, cases):
    routes = ("proof", "collapse", "changed", "cleared")
    counts = [f"{sum(getattr(case, route) for case in cases)} of {len(cases)}" for route in routes]
    return " | ".join([title, *counts, f"{fmean(case.lost for case in cases):.4f}"])


def main():
    print("cases | SQL proof | collapse | changed values | cleared | mean AUC lost")
    leaks, guarded = [], []
    for reach in REACHES:
        for seed in SEEDS:
            tables = generate(seed, reach)
            leaks.append(check(UNGUARDED, *tables))
            guarded.append(check(GUARDED, *tables))
        print(row(f"unguarded, reach {reach:.0%}", leaks[-len(SEEDS) :]))
    print(row("all unguarded", leaks))
    print(row("all guarded (false alarms)", guarded))


if __name__ == "__main__":
    main()
