import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
from sqlalchemy import event, select, update

from analysis.catalog.catalog import ServingRules
from analysis.metrics import Reading, Series
from analysis.metrics.metric import Metric
from jobs.prune import SPARED_READINGS, Prune
from jobs.reconcile import Reconciler
from jobs.watches.metrics import MetricWatch
from ledger import inbox, outbox, tables
from ledger.context import ContextLoader
from ledger.features import metrics as readings
from ledger.features.episodes import episodes
from ledger.inbox import Question
from ledger.mirror import Mirror
from ledger.outbox import Address, Reply

START, DAY = datetime(2025, 1, 6, tzinfo=UTC), timedelta(days=1)
NOW = START + 200.5 * DAY


class Shop:
    """200 days of a metric that ends in a drop, from a source that always returns all of them."""

    def __init__(self, database, timezone=None):
        dice = random.Random(1)
        self.readings = [Reading(START + n * DAY, dice.gauss(1000, 20) - 500 * (n > 196)) for n in range(200)]
        metrics = [Metric("sales", "orders", lambda: [Series("sales", tuple(self.readings), timezone)])]
        self.database, mirror = database, Mirror(database, ServingRules())
        reconciler = Reconciler(database, mirror, ContextLoader(), [], "C1", lambda: NOW)
        self.observe = partial(reconciler.observe, MetricWatch(metrics, mirror, lambda: NOW))
        self.prune = Prune(database, metrics, 150, 14, lambda: NOW, batch=20, pause_seconds=0)
        self.observe()

    def rows(self, *names):
        with self.database.read() as connection:
            return [sorted(connection.execute(select(tables.metadata.tables[name]))) for name in names]

    def restate(self, index, by):
        self.readings[index] = Reading(self.readings[index].at, self.readings[index].value + by)
        self.observe()


def test_old_readings_go_and_the_source_does_not_bring_them_back(database):
    shop = Shop(database)
    others = [name for name in tables.metadata.tables if name not in ("readings", "checkpoints")]
    before = shop.rows(*others)
    shop.prune.run()
    [kept] = shop.rows("readings")
    assert [row.at for row in kept] == [reading.at for reading in shop.readings[50:]]
    statements = []
    event.listen(database.engine, "before_cursor_execute", lambda _, __, sql, *rest: statements.append(sql))
    shop.restate(10, 300)
    assert not [sql for sql in statements if sql.startswith(("INSERT INTO readings", "INSERT INTO series"))]
    assert shop.rows(*others) == before


@pytest.mark.parametrize(
    ("database", "timezone"), [("postgresql", None), ("sqlite", "Europe/Paris")], indirect=["database"]
)
def test_a_replay_after_pruning_ends_as_it_would_have_without(database, timezone):
    shop = Shop(database, timezone)
    before = shop.rows("series")
    for days in (150, 1):
        replace(shop.prune, readings_days=days).run()
    shop.restate(150, 1)
    assert shop.rows("series") != before
    shop.restate(150, -1)
    assert shop.rows("series") == before
    [kept], [cards] = shop.rows("readings"), shop.rows("findings")
    assert len(kept) == SPARED_READINGS and [card.state for card in cards] == ["open"]


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_stopped_run_leaves_nothing_that_counts_and_the_next_finishes_it(database):
    shop = Shop(database)
    shop.prune.stopping.set()
    shop.prune.run()
    assert len(shop.rows("readings")[0]) == 180
    with database.read() as connection:
        assert readings.past(connection, "sales").readings == shop.readings[50:]
    shop.prune.stopping.clear()
    replace(shop.prune, metrics=()).run()
    assert len(shop.rows("readings")[0]) == 150


def test_only_old_and_finished_queue_items_go(database):
    shop, old = Shop(database), NOW - 15 * DAY
    with database.write() as connection:
        for key, at in [("done", old), ("pending", old), ("recent", NOW - DAY), ("newest", old)]:
            inbox.receive(connection, key, Question("help", Address("C1"), "U1"), at)
        connection.execute(update(tables.inbox).where(tables.inbox.c.key != "pending").values(state="done"))
        [case] = episodes(connection, "sales")
        connection.execute(update(tables.findings).values(ts="1.0"))
        outbox.redraw(connection, case.id, old)
        for _ in range(45):
            outbox.reply(connection, Reply(Address("C1")), old)
        connection.execute(update(tables.outbox).values(state="abandoned", error="is_archived", due_at=old))
    shop.prune.run()
    asked, owed = shop.rows("inbox", "outbox")
    assert [row.key for row in asked] == ["pending", "recent", "newest"]
    assert [row.finding_id for row in owed] == [case.id, None]


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
@pytest.mark.parametrize("has_run", [False, True])
def test_a_run_with_the_clock_a_year_ahead_deletes_no_more_than_a_day_too_much(database, has_run):
    shop = Shop(database)
    with database.write() as connection:
        for key in ("recent", "newest"):
            inbox.receive(connection, key, Question("help", Address("C1"), "U1"), NOW)
        connection.execute(update(tables.inbox).values(state="done"))
    if has_run:
        shop.prune.run()
    replace(shop.prune, clock=lambda: NOW + 365 * DAY).run()
    kept, asked = shop.rows("readings", "inbox")
    assert len(kept) >= 149 and len(asked) == 2
