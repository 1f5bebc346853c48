"""Checks the SQL proof against execution: each query runs in DuckDB with and without future rows.

Run as `python -m bench.leakage_differential [--queries N] [--seed S] [--show]`.
"""

import argparse
import sys
import time
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from random import Random

import duckdb
import sqlglot

from analysis.leakage import PostOutcome, Proof, ProofQuestion, SqlVerdict
from analysis.leakage.proof import prove
from bench.leakage_queries import Query, generate

QUESTION = ProofQuestion((PostOutcome("payments"),))  # No schemas, as when a file is scanned.
DATABASES = 5
CUSTOMERS = 160  # In each. A query costs nearly the same on many as on few, and each is a case of its own.
OTHER_DIALECTS = ("postgres", "snowflake", "bigquery")

_COLUMNS = {
    "decisions": "decision_id INT, customer_id INT, prediction_time TIMESTAMP",
    "profiles": "customer_id INT, score INT, available_at TIMESTAMP",
    "payments": (
        "payment_id INT, customer_id INT, amount BIGINT, status TEXT, "
        "paid_at TIMESTAMP, available_at TIMESTAMP"
    ),
}
_SETTINGS = {"threads": 1, "autoinstall_known_extensions": False, "enable_external_access": False}
_MINUTES = (1, 5, 20, 50, 90, 200, 400, 700, 1300, 1500, 2500, 4000, 9000, 20_000, 42_000, 70_000)
_CLEAR = (SqlVerdict.SAFE, SqlVerdict.NOT_APPLICABLE)
_DUCKDB_ONLY = ("ASOF ", "SEMI JOIN", "ANTI JOIN", "DISTINCT ON")


def tables(random, customers):
    """Draws rows, with one decision for each customer, so that a payment is either in the future or not."""
    rows = {name: [] for name in _COLUMNS}
    ids = iter(random.sample(range(1, 20 * customers), 12 * customers))
    for customer in range(customers):
        minute = random.choice((0, 1439, *random.sample(range(1440), 6)))
        decided = datetime.fromisoformat("2024-02-20") + timedelta(days=random.randrange(45), minutes=minute)
        if random.random() < 0.95:
            rows["decisions"].append((1000 + customer, customer, decided))
        if random.random() < 0.9:
            known = decided + timedelta(days=random.randint(-9, 3))
            rows["profiles"].append((customer, random.randint(1, 9), known))
        # No two of a customer's payments arrive together, since ASOF would pick either.
        offsets = [-m for m in random.sample(_MINUTES, random.choice((0, 1, 1, 2, 3, 5)))]
        offsets += random.sample(_MINUTES, random.choice((0, 1, 2, 3, 4)))
        offsets += [odd for odd, share in ((0, 0.25), (None, 0.08)) if random.random() < share]
        for offset in offsets:
            arrived = decided + timedelta(minutes=offset or 0)
            paid = arrived - timedelta(minutes=random.choice(_MINUTES))
            values = (random.randint(1, 99_999), random.choice(("ok", "late", "failed")), paid)
            values = [None if random.random() < 0.06 else value for value in values]
            rows["payments"].append((next(ids), customer, *values, None if offset is None else arrived))
    return rows


def without_future(rows):
    decided = {customer: moment for _, customer, moment in rows["decisions"]}
    known = [p for p in rows["payments"] if not (p[-1] and p[1] in decided and p[-1] > decided[p[1]])]
    return rows | {"payments": known}


def load(rows, random):
    connection = duckdb.connect(config=_SETTINGS)
    for name, columns in _COLUMNS.items():
        connection.execute(f"CREATE TABLE {name} ({columns})")
        values = [
            "(" + ", ".join("NULL" if value is None else f"'{value}'" for value in row) + ")"
            for row in random.sample(rows[name], len(rows[name]))
        ]
        if values:
            connection.execute(f"INSERT INTO {name} VALUES {', '.join(values)}")
    return connection


def databases(seed):
    """Pairs of the same database, with and without its future rows."""
    random = Random(seed)
    drawn = [tables(random, CUSTOMERS) for _ in range(DATABASES)]
    return [(load(rows, random), load(without_future(rows), random)) for rows in drawn]


def output(connection, sql):
    return Counter(connection.execute(sql).fetchall())


def translated(sql, dialect, connection, expected):
    """Translates the query, or returns None if sqlglot cannot, or the way back changes its output."""
    if any(word in sql for word in _DUCKDB_ONLY):
        return None
    strict = {"unsupported_level": sqlglot.ErrorLevel.RAISE}
    try:
        there = sqlglot.transpile(sql, read="duckdb", write=dialect, **strict)[0]
        back = sqlglot.transpile(there, read=dialect, write="duckdb", **strict)[0]
        return there if output(connection, back) == expected else None
    except (sqlglot.errors.SqlglotError, duckdb.Error):
        return None


@dataclass(frozen=True)
class Trial:
    number: int
    query: Query
    dialect: str
    sql: str  # As the proof saw it.
    differs: bool
    proof: Proof

    @property
    def cleared(self):
        return self.proof.verdict in _CLEAR


def trials(seed, queries):
    pairs = databases(seed)
    for number in range(queries):
        query = generate(seed, number)
        (whole, past), *others = pairs[number % DATABASES :] + pairs[: number % DATABASES]
        expected = output(whole, query.sql)
        differs = expected != output(past, query.sql)
        dialect, sql = "duckdb", query.sql
        if number % 4 == 3:
            other = OTHER_DIALECTS[number % 3]
            if text := translated(sql, other, whole, expected):
                dialect, sql = other, text
        proof = prove(sql, dialect, QUESTION)
        # Running it is the slow part, so the other databases are asked only where there is a doubt.
        if not differs and (query.slips or proof.verdict not in _CLEAR):
            differs = any(output(whole, query.sql) != output(past, query.sql) for whole, past in others)
        yield Trial(number, query, dialect, sql, differs, proof)


def _share(part, whole):
    return f"{len(part):,} of {len(whole):,} ({len(part) / max(len(whole), 1):.1%})"


def _show(title, offenders):
    for trial in sorted(offenders, key=lambda trial: len(trial.sql)):
        slips = ", ".join(trial.query.slips) or "none"
        print(f"-- {title}: query {trial.number}, {trial.dialect}; slips: {slips}")
        print(f"-- {trial.proof.verdict}: {trial.proof.reason}\n{trial.sql};\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queries", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", action="store_true", help="print the offending queries, shortest first")
    options, started = parser.parse_args(), time.monotonic()
    ran = list(trials(options.seed, options.queries))
    leaks, harmless = [t for t in ran if t.differs], [t for t in ran if not t.differs]
    passed, held = [t for t in leaks if t.cleared], [t for t in harmless if not t.cleared]
    designed, accidental = ([t for t in harmless if bool(t.query.slips) is slip] for slip in (False, True))
    held_designed, held_accidental = ([t for t in some if not t.cleared] for some in (designed, accidental))
    if options.show:
        _show("LEAK PASSED", passed)
        _show("NOT CLEARED", held_designed)
        _show("NOT CLEARED, HARMLESS BY ACCIDENT", held_accidental)
    dialects = ", ".join(f"{name} {n:,}" for name, n in Counter(t.dialect for t in ran).most_common())
    print(f"{len(ran):,} queries, seed {options.seed}, {time.monotonic() - started:.0f} s: {dialects}")
    print(f"Output differs, passed as safe: {_share(passed, leaks)}")
    print(f"Output differs, unchecked: {_share([t for t in leaks if t.proof.verdict == 'unchecked'], leaks)}")
    print(f"Harmless, not cleared: {_share(held, harmless)}")
    print(f"  written to be harmless: {_share(held_designed, designed)}")
    print(f"  written to leak, but no database shows it: {_share(held_accidental, accidental)}")
    return 1 if passed else 0


if __name__ == "__main__":
    sys.exit(main())
