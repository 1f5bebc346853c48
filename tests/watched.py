"""A metric's source and the watch over it, on a database, without Slack or DataHub."""

import random
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import cache

from sqlalchemy import create_engine

from analysis.catalog.catalog import ServingRules
from analysis.findings import State
from analysis.findings.finding import Decision
from analysis.metrics import Reading, Series
from analysis.metrics.facts import EpisodeFacts
from analysis.metrics.metric import Metric
from analysis.restatements.facts import RestatementFacts
from headwater.features import stored_kinds
from jobs.reconcile import Reconciler
from jobs.watches.metrics import MetricWatch
from ledger import decisions, findings, migrations, outages
from ledger.context import ContextLoader
from ledger.database import Database
from ledger.mirror import Mirror

START, DAY, HOUR = datetime(2025, 1, 8, tzinfo=UTC), timedelta(days=1), timedelta(hours=1)


@cache
def empty_ledger():
    connection = sqlite3.connect(":memory:")
    migrations.migrate(Database(create_engine("sqlite://", creator=lambda: connection), stored_kinds))
    return connection


class Watched:
    """`values` has each segment's periods from START. `rule` is what the table's model makes of each."""

    def __init__(self, folder, periods=70, segments=("",), step=DAY, level=24_000, noise=0.02, **options):
        with closing(sqlite3.connect(folder / "ledger.db")) as file:
            empty_ledger().backup(file)
        self.database = Database(create_engine(f"sqlite:///{folder}/ledger.db"), stored_kinds)
        self.step, self.level, self.noise, self.options = step, level, noise, options
        self.dice, self.values = random.Random(7), {segment: [] for segment in segments}
        self.rule, self.window = lambda n, value, segment: value, None
        self.mirror = Mirror(self.database, ServingRules())
        self.reconciler = Reconciler(self.database, self.mirror, ContextLoader(), [], "C1", lambda: self.now)
        self.grow(periods)

    def __len__(self):
        return len(next(iter(self.values.values())))

    @property
    def now(self):
        return START + (len(self) + 0.5) * self.step

    @property
    def metric(self):
        return Metric("Revenue", "orders", self.series, **self.options)

    def series(self):
        found, first = [], max(0, len(self) - self.window) if self.window else 0
        for segment, values in self.values.items():
            built = ((n, self.rule(n, values[n], segment)) for n in range(first, len(values)))
            if rows := tuple(Reading(START + n * self.step, v) for n, v in built if v is not None):
                found.append(Series(f"Revenue ({segment})" if segment else "Revenue", rows))
        return found

    def grow(self, periods=1, times=1):
        for values in self.values.values():
            values += [self.level * times * self.dice.gauss(1, self.noise) for _ in range(periods)]

    def read(self):
        self.reconciler.observe(MetricWatch([self.metric], self.mirror, lambda: self.now))
        assert "unreadable" not in self.outages
        return self

    def pass_periods(self, periods=1, times=1):
        for _ in range(periods):
            self.grow(1, times)
            self.read()

    def rebuild(self, factor=1, periods=None, segments=None):
        """Has the model multiply these periods, or all, by a factor. None drops their rows."""

        def rule(n, value, segment):
            if (periods is None or n in periods) and (segments is None or segment in segments):
                return None if factor is None else value * factor
            return value

        self.rule = rule
        return self.read()

    def decide(self, case, outcome):
        with self.database.write() as connection:
            latest = findings.by_id(connection, case.id)
            assert decisions.decide(connection, latest, Decision(outcome, "U1", "Ada", self.now))

    @property
    def outages(self):
        return {outage.kind.name.lower() for outage in self.database.query(outages.standing)}

    @property
    def restatements(self):
        return self.database.query(findings.of_kind, RestatementFacts, *State)

    @property
    def episodes(self):
        return self.database.query(findings.of_kind, EpisodeFacts, *State)

    @property
    def told(self):
        """Every finding, as its state and, for a restatement, what it says."""
        said = [(case.state.value, case.facts.summary) for case in self.restatements]
        return said + [(case.state.value, "episode") for case in self.episodes]
