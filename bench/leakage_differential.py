"""Checks the SQL proof against execution: no decision's output may change when the rows that became
available after that decision are removed, and the stored tables are rebuilt as they then stood.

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

from analysis.leakage import PostOutcome, ProofQuestion, SqlVerdict, TableFacts
from analysis.leakage.projects import ProjectModel, ScannedProject
from analysis.leakage.proof import prove
from analysis.leakage.scan import scan
from bench.leakage_queries import Query, generate
from bench.leakage_queries_decisions import STORED

PAYMENTS = TableFacts("payments", keys=(("payment_id",),), not_null=("payment_id",))
ONE_DECISION = TableFacts("decisions", keys=(("customer_id",),))
DATABASES = 2  # Of each kind: with one decision for each customer, and with several.
CUSTOMERS = 120  # In each. A query costs nearly the same on many as on few, and each is a case of its own.
OTHER_DIALECTS = ("postgres", "snowflake", "bigquery")

_COLUMNS = {
    "decisions": "decision_id INT, customer_id INT, region TEXT, prediction_time TIMESTAMP",
    "profiles": "customer_id INT, score INT, available_at TIMESTAMP",
    "payments": (
        "payment_id INT, customer_id INT, amount BIGINT, status TEXT, "
        "paid_at TIMESTAMP, available_at TIMESTAMP"
    ),
}
_SETTINGS = {"threads": 1, "autoinstall_known_extensions": False, "enable_external_access": False}
_MINUTES = (1, 5, 20, 50, 90, 200, 400, 700, 1300, 1500, 2500, 4000, 9000, 20_000, 42_000, 70_000)
_REGIONS = ("north", "north", "south", "east")
_CLEAR = (SqlVerdict.SAFE, SqlVerdict.NOT_APPLICABLE)
_DUCKDB_ONLY = ("ASOF ", "SEMI JOIN", "ANTI JOIN", "DISTINCT ON")


def tables(random, customers, is_single=False):
    """Draws rows. Decisions fall on three moments, two of them on one day, so that each can be replayed."""
    rows = {name: [] for name in _COLUMNS}
    ids = iter(random.sample(range(1, 20 * customers), 12 * customers))
    day = datetime.fromisoformat("2024-02-20") + timedelta(days=random.randrange(30))
    minutes = (random.randrange(200, 700), random.choice((1439, 1100)), 1440 * random.randint(3, 20))
    moments = [day + timedelta(minutes=minute) for minute in minutes]
    for customer in range(customers):
        own, region = (
            random.sample(moments, 1 if is_single else random.randint(1, 3)),
            random.choice(_REGIONS),
        )
        for decided in own if random.random() < 0.95 else ():
            rows["decisions"].append((1000 + len(rows["decisions"]), customer, region, decided))
        if random.random() < 0.9:
            known = own[0] + timedelta(days=random.randint(-9, 3))
            rows["profiles"].append((customer, random.randint(1, 9), known))
        # No two of a customer's payments arrive together, since ASOF would pick either.
        offsets = [-m for m in random.sample(_MINUTES, random.choice((0, 1, 1, 2, 3, 5)))]
        offsets += random.sample(_MINUTES, random.choice((0, 1, 2, 3, 4)))
        offsets += [odd for odd, share in ((0, 0.25), (None, 0.08)) if random.random() < share]
        blank = random.choice((0.06, 0.06, 0.6))
        for offset in offsets:
            arrived = own[0] + timedelta(minutes=offset or 0)
            paid = arrived - timedelta(minutes=random.choice(_MINUTES))
            values = (random.randint(1, 99_999), random.choice(("ok", "late", "failed")), paid)
            values = [None if random.random() < blank else value for value in values]
            rows["payments"].append((next(ids), customer, *values, None if offset is None else arrived))
    return rows


class Database:
    """One set of rows as it is now, and as it stood at each moment of decision."""

    def __init__(self, rows, random):
        self.now, self._past = load(rows, random), []
        for moment in sorted({decision[-1] for decision in rows["decisions"]}):
            known = [payment for payment in rows["payments"] if not payment[-1] or payment[-1] <= moment]
            # A row of no decision has no moment, and so must be the same at all of them.
            decided = {None, *(decision[0] for decision in rows["decisions"] if decision[-1] == moment)}
            self._past.append((decided, load(rows | {"payments": known}, random)))

    def differs(self, sql):
        """Says whether any decision's rows, whose first column is its id, have changed since it was made."""
        now = output(self.now, sql)
        changed = ((decided, now.items() ^ output(then, sql).items()) for decided, then in self._past)
        return any(row[0] in decided for decided, rows in changed for row, _ in rows)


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
    for name, sql in STORED.items():
        connection.execute(f"CREATE TABLE {name} AS {sql}")
    return connection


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
    proof: object  # With a verdict and a reason.

    @property
    def cleared(self):
        return self.proof.verdict in _CLEAR


def judged(query, sql, dialect):
    """Asks the proof, with the keys declared and no schemas, as when files are scanned."""
    facts = (PAYMENTS, *[ONE_DECISION] * query.is_single)
    question = ProofQuestion((PostOutcome("payments"),), facts=facts)
    if not query.files:
        return prove(sql, dialect, question)
    models = [
        ProjectModel(
            name, name, (), {text: ()}, dialect=dialect, shown=False, facts=(known,) if known else ()
        )
        for name, text, known in query.files
    ]
    features = ProjectModel("features", "features", (), {sql: ()}, dialect=dialect)
    return scan([ScannedProject((*models, features))], question).files[0]


def trials(seed, queries):
    random = Random(seed)
    databases = {
        is_single: [Database(tables(random, CUSTOMERS, is_single), random) for _ in range(DATABASES)]
        for is_single in (False, True)
    }
    for number in range(queries):
        query = generate(seed, number)
        first, *others = databases[query.is_single][:: 1 if number % 2 else -1]
        differs, dialect, sql = first.differs(query.run), "duckdb", query.sql
        if number % 4 == 3 and not query.files:
            other = OTHER_DIALECTS[number % 3]
            if text := translated(sql, other, first.now, output(first.now, sql)):
                dialect, sql = other, text
        proof = judged(query, sql, dialect)
        # Running it is the slow part, so the other databases are asked only where there is a doubt.
        if not differs and (query.slips or proof.verdict not in _CLEAR):
            differs = any(database.differs(query.run) for database in others)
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
