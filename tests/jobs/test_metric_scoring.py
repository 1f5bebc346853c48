"""Scoring from saved states, and when and how many metrics are read."""

import random
import threading
from dataclasses import replace
from datetime import timedelta

import pytest
from sqlalchemy import func, select

from analysis.findings import State
from analysis.metrics import DetectorOptions, Reading, Series, replay
from analysis.metrics.detector import advance
from analysis.metrics.metric import Metric
from jobs.watches.episodes import episode_updates
from jobs.watches.metric_schedule import ReadSchedule
from jobs.watches.metrics import MetricWatch
from ledger import tables
from ledger.features import metrics as readings
from tests.watched import DAY, HOUR, START, Watched

ROUND = timedelta(minutes=15)


@pytest.fixture
def scored(monkeypatch):
    """The number of readings in each call of the detector."""
    sizes = []
    monkeypatch.setattr(replay, "advance", lambda *given: sizes.append(len(given[1])) or advance(*given))
    return sizes


def test_scoring_from_a_saved_state_ends_as_a_full_replay_does(tmp_path):
    shop, dice = Watched(tmp_path, 330, step=HOUR), random.Random(3)
    missing = set(dice.sample(range(1, 320), 8))
    shop.rule = lambda n, value, _: None if n in missing else value
    for turn in range(9):
        shop.grow(dice.choice([0, 1, 30]), dice.choice([1, 1, 0.3]))
        somewhere = len(shop) - dice.choice([2, 20, 90, 300])
        if turn % 3 == 0:
            missing.pop()
        elif turn % 3 == 1:
            missing.add(somewhere)
        else:
            shop.values[""][somewhere] *= 0.5
        [series] = shop.read().series()
        whole = advance(None, series.readings, shop.metric.detector)
        assert shop.database.query(readings.position, "Revenue").state == whole.state
        assert shop.database.query(readings.points, "Revenue", shop.now, 400) == list(whole.points[-400:])
        assert shop.database.query(readings.load, "Revenue") == list(series.readings)


def test_a_late_row_costs_a_few_times_its_age_and_few_states_are_kept(tmp_path, scored):
    shop = Watched(tmp_path, 300, step=HOUR).read()
    for _ in range(20):
        shop.grow(13)
        shop.read()
    for age in (3, 40, 150):
        scored.clear()
        shop.values[""][-age] += 100
        shop.read()
        assert age <= sum(scored) <= max(30, 3 * age)
    states = select(func.count()).where(tables.checkpoints.c.name.startswith("state at"))
    assert shop.database.query(lambda connection: connection.scalar(states)) <= 9


def test_float_noise_is_not_scored_again(tmp_path, scored):
    shop = Watched(tmp_path).read()
    scored.clear()
    shop.rebuild(1 + 1e-14)
    assert scored == []


@pytest.mark.parametrize("future", [[400], range(100, 3000, 30)])
def test_rows_dated_in_the_future_hide_no_missing_data(tmp_path, future):
    shop = Watched(tmp_path)
    [series] = shop.series()
    ahead = tuple(Reading(START + n * DAY, 1) for n in future)
    shop.series = lambda: [Series("Revenue", series.readings + ahead)]
    assert "no_data" not in shop.read().outages
    assert shop.database.query(readings.position, "Revenue").last_at == series.readings[-1].at
    shop.grow(2)
    assert "no_data" in shop.read().outages


def hours_of_reads(tmp_path, loaded_at, **options):
    """The hours of one day at which a daily metric is read, if yesterday's row comes at `loaded_at`."""
    shop, reads = Watched(tmp_path), []
    [series] = shop.series()
    midnight = now = START + 70 * DAY

    def read():
        reads.append((now - midnight) / HOUR)
        return [Series("Revenue", series.readings[: 70 if reads[-1] >= loaded_at else 69])]

    metrics = [Metric("Revenue", "orders", read, **options)]
    watch = MetricWatch(metrics, shop.mirror, lambda: now, schedule=ReadSchedule(metrics, ROUND))
    reconciler = replace(shop.reconciler, clock=lambda: now)
    while now < midnight + DAY:
        reconciler.observe(watch)
        now += watch.schedule.tick
    return reads


def test_a_daily_metric_is_read_when_its_day_is_final_and_every_four_hours(tmp_path):
    assert hours_of_reads(tmp_path, 2) == [0, 4, 6, 10, 14, 18, 22]


def test_a_day_that_is_late_is_looked_for_soon(tmp_path):
    reads = hours_of_reads(tmp_path, 8.1)
    assert next(hour for hour in reads if hour >= 8.1) == 8.25 and len(reads) < 20


@pytest.mark.parametrize(("minutes", "reads"), [(480, 3), (10, 144)])
def test_a_metric_may_set_its_own_interval(tmp_path, minutes, reads):
    assert len(hours_of_reads(tmp_path, 2, interval=timedelta(minutes=minutes))) == reads


def test_queries_run_side_by_side_within_the_bound_and_files_on_the_jobs_thread(tmp_path):
    shop, together, threads = Watched(tmp_path), threading.Barrier(3, timeout=20), []

    def query():
        threads.append(threading.current_thread())
        together.wait()
        return []

    local = []
    metrics = [Metric(f"m{n}", "orders", query, is_remote=True) for n in range(30)]
    metrics.append(Metric("file", "orders", lambda: local.append(threading.current_thread()) or []))
    shop.reconciler.observe(MetricWatch(metrics, shop.mirror, lambda: shop.now, at_once=3))
    assert (len(threads), len(set(threads)), local) == (30, 3, [threading.current_thread()])
    assert "unreadable" not in shop.outages


def test_a_metric_whose_cards_fail_keeps_no_other_from_its_card(tmp_path, monkeypatch):
    def updates(current, name, scored):
        yield from episode_updates(current, name, scored) if name == "Revenue" else [1 / 0]

    monkeypatch.setattr("jobs.watches.metrics.episode_updates", updates)
    shop = Watched(tmp_path)
    shop.grow(times=0.3)
    broken = Metric("Broken", "orders", lambda: [replace(shop.series()[0], name="Broken")])
    shop.reconciler.observe(MetricWatch([broken, shop.metric], shop.mirror, lambda: shop.now))
    assert len(shop.episodes) == 1 and "unreadable" in shop.outages


def test_a_source_with_only_future_rows_lacks_data(tmp_path):
    shop = Watched(tmp_path).read()
    shop.series = lambda: [Series("Revenue", (Reading(START + 400 * DAY, 1),))]
    assert "no_data" in shop.read().outages


@pytest.mark.parametrize("step", [DAY, HOUR])
@pytest.mark.parametrize("hours", [8, -9])
def test_a_change_of_time_zone_neither_ends_an_episode_nor_posts_it_again(tmp_path, step, hours):
    shop = Watched(tmp_path, step=step, detector=DetectorOptions("none")).read()
    shop.pass_periods(times=0.3)
    shop.decide(shop.episodes[0], State.CONFIRMED)
    [series] = shop.series()
    shifted = [Reading(at + hours * HOUR, value) for at, value in series.readings]
    shop.series, shop.options["definition"] = lambda: [Series("Revenue", tuple(shifted))], "another zone"
    shop.grow(9 * HOUR // step + 1)
    for _ in range(2):
        assert [(case.state, case.facts.ended_at) for case in shop.read().episodes] == [
            (State.CONFIRMED, None)
        ]
        shifted.append(Reading(shifted[-1].at + step, shifted[-1].value))
        shop.grow()
