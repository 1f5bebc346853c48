"""Metrics that hang or fail are told promptly and in few notices, which quote no cell."""

import threading
from dataclasses import replace
from datetime import timedelta

import pytest

from analysis.errors import HeadwaterError
from analysis.metrics import Reading, Series
from analysis.metrics.metric import Metric
from jobs.watches import metric_notices
from jobs.watches import metrics as watch_metrics
from ledger import outages
from tests.journeys.outages import after_runs, examined, gauge, notices, running, told
from tests.journeys.world import until

SECRET = "Ada Lovelace"


@pytest.fixture
def slow(monkeypatch):
    """Every read counts as a slow one."""
    monkeypatch.setattr(watch_metrics, "_BATCH_SECONDS", 0)
    monkeypatch.setattr(metric_notices, "FIRST_WAIT_SECONDS", 0)


def time_out():
    raise HeadwaterError("The warehouse did not answer within 60 seconds.")


def read(world, *metrics):
    seen = len(notices(world))
    world.bot.reconciler.observe(replace(world.bot.metrics, metrics=metrics))
    world.deliver()
    return notices(world)[seen:]


def daily(world, name, days_ago=1):
    last = world.now.replace(hour=0, minute=0) - timedelta(days=days_ago)
    return Series(name, tuple(Reading(last - timedelta(days=n), 100 + n % 3) for n in range(20, -1, -1)))


def test_a_hung_warehouse_is_told_in_mid_round_and_holds_up_no_other_source(make_world, slow):
    hung = [{"name": f"m{n}", "asset": "orders", "url_env": "HUNG", "sql": "select 1"} for n in range(500)]
    world = make_world(metrics=[*hung, {"name": "Orders", "asset": "orders", "file": "m.csv"}])
    world.load(world.shop.catalog())
    answered, was_read = threading.Event(), threading.Event()

    def prepare(bot):
        reads = [time_out, *[lambda: answered.wait() and time_out()] * 499, lambda: was_read.set() or []]
        metrics = [replace(metric, read=r) for metric, r in zip(bot.metrics.metrics, reads, strict=True)]
        bot.metrics = replace(bot.metrics, metrics=metrics)

    with running(world, prepare) as vitals:
        [notice] = told(world, 1)
        assert "m0 cannot be read" in notice and "499 more metrics of its source" in notice
        until(was_read.is_set)
        assert vitals.readiness() == (
            False,
            {**vitals.readiness().checks, "jobs": "1 metric cannot be read."},
        )
        answered.set()
        assert "489 more not shown" in told(world, 2)[1]
        after_runs(vitals)
        assert len(notices(world)) == 2 and gauge(vitals, "troubles", "unreadable") == 500
        assert examined(world)["Jobs"].startswith("failed: 500 metrics cannot be read. m0, m1,")

    world.restart(metrics=[])
    with running(world) as vitals:
        assert vitals.readiness().is_ready


def test_metrics_that_failed_go_last_and_take_turns(world, monkeypatch):
    tried = []

    def metric(name, work):
        return Metric(name, "orders", lambda: tried.append(name) or work())

    metrics = metric("a", time_out), metric("b", time_out), metric("healthy", list)
    read(world, *metrics)
    monkeypatch.setattr(watch_metrics, "RETRY_SECONDS", 0)
    tried.clear()
    assert read(world, *metrics) == read(world, *metrics) == []
    assert tried == ["healthy", "a", "healthy", "b"]


def test_silent_segments_are_counted_and_not_named(world, caplog):
    def sales(*ages):
        found = [daily(world, f"Sales ({SECRET} {n})", age) for n, age in enumerate(ages)]
        return read(world, Metric("Sales", "orders", lambda: found))

    [first], again, [worse], [over] = sales(1, 1, 5), sales(1, 1, 5), sales(1, 5, 5), sales(1, 1, 1)
    assert first.startswith("Sales has no data") and "1 of its 3 segments" in first and again == []
    assert "2 of its 3 segments" in worse and over == "Sales has data again."
    assert SECRET not in first + worse + caplog.text


@pytest.mark.parametrize("step", ["read", "advance", "store"])
def test_an_unexpected_error_is_logged_once_without_its_message(world, caplog, monkeypatch, step):
    def crash(*_):
        raise ValueError(SECRET)

    metric = Metric("Sales", "orders", crash if step == "read" else lambda: [daily(world, "Sales")])
    if step == "store":
        monkeypatch.setattr(watch_metrics.staging, "write", crash)
        with pytest.raises(HeadwaterError) as failure:
            read(world, metric)
        said = str(failure.value)
    else:
        monkeypatch.setattr(watch_metrics, "score", crash)
        [said] = read(world, metric) + read(world, metric)
    assert caplog.text.count("ValueError at") == 1 and SECRET not in caplog.text + said


def test_a_metric_that_fails_every_other_round_makes_no_stream(world):
    for work in [time_out, list] * 10:
        world.wait(minutes=15)
        read(world, Metric("Sales", "orders", work))
    assert len(notices(world)) == 5
    with world.database.read() as connection:
        assert outages.standing(connection) == {}
    world.wait(hours=1)
    assert read(world, Metric("Sales", "orders", list)) == ["Sales is being read again."]
