"""Faults that an open episode, a small count or a short history must not hide, nor invent."""

import numpy as np
import pytest

from analysis.metrics import DetectorOptions, Feedback, Verdict
from analysis.metrics.detector import advance
from tests.analysis.metrics.metrics import DAY, HOUR, MONDAY, alerts, episodes, noisy, spans, timed, weeks


@pytest.mark.parametrize("level", [1.4, 0.7])
@pytest.mark.parametrize("fault", [0, 0.45])
@pytest.mark.parametrize("later", [1, 2, 6, 10, 20])
def test_an_open_episode_hides_no_later_drop(level, fault, later):
    values = weeks(85, weekend=600)
    values[56:] = [level * value for value in values[56:]]
    values[56 + later] *= fault
    assert spans(timed(noisy(values, later))) == [(56, 56 + later), (56 + later, 57 + later)]


def test_an_hourly_promotion_hides_no_outage():
    values = noisy([100] * 400 + [140] * 3 + [0] * 2 + [140] * 20, seed=0)
    assert spans(timed(values, HOUR)) == [(400, 403), (403, 405)]


def test_a_dip_that_the_next_day_makes_up_is_one_episode():
    assert alerts(timed(noisy([100] * 40 + [20, 180] + [100] * 5, seed=0))) == [40]


def test_the_end_of_a_promotion_after_an_outage_is_its_recovery_and_no_alert():
    readings, options = (
        timed(noisy([100] * 40 + [140] * 4 + [0] + [140] * 4 + [100] * 9, seed=0)),
        DetectorOptions(),
    )
    before = advance(None, readings[:47], options)
    assert [episode.superseded for episode in before.episodes] == [True, False]
    [promotion] = advance(before.state, readings[47:], options).episodes
    assert (promotion.alerted_at, promotion.ended_at) == (readings[40].at, readings[49].at)
    assert not promotion.superseded


def test_a_level_that_stays_settles_after_six_weeks_and_its_repair_is_still_told():
    readings = timed(noisy([100] * 40 + [60] * 60 + [100] * 10, seed=0))
    [settled] = episodes(readings[:100])
    assert (settled.ended_at, settled.settled, settled.superseded) == (readings[82].at, True, True)
    [repaired] = episodes(readings)
    assert (repaired.ended_at, repaired.settled, repaired.superseded) == (readings[100].at, False, False)


def test_a_fall_back_from_a_settled_rise_or_an_accepted_level_alerts():
    assert alerts(timed(noisy([100] * 40 + [150] * 60 + [100], seed=0))) == [40, 100]
    readings = timed(noisy([100] * 40 + [60] * 60 + [100], seed=0))
    assert alerts(readings, [Feedback(readings[40].at, Verdict.NEW_NORMAL, readings[90].at)]) == [40, 100]


@pytest.mark.parametrize(("rate", "within"), [(5, 4), (2, 9), (1, 20)])
@pytest.mark.parametrize("seed", range(4))
def test_a_small_count_that_stops_is_one_episode_until_it_resumes(rate, within, seed):
    counts = np.random.default_rng(seed).poisson(rate, 160)
    counts[120:150], counts[150] = 0, 2 * rate + 1
    [(opened, ended)] = [span for span in spans(timed(counts)) if 115 <= span[0] <= 150]
    assert opened < 120 + within
    assert ended == 150


def test_a_count_that_pauses_by_habit_has_not_stopped():
    counts = np.random.default_rng(0).poisson(6, 200) * (np.arange(200) % 7 < 4)
    assert [episode for episode in episodes(timed(counts)) if episode.value == 0] == []


@pytest.mark.parametrize("seed", range(3))
def test_zero_alerts_however_noisy_a_series_that_never_nears_it(seed):
    values = [*np.random.default_rng(seed).uniform(450, 1550, 80), 0]
    assert alerts(timed(values))[-1] == 80


@pytest.mark.parametrize(("hours", "seed"), [({2}, 0), ({2}, 1), ({23}, 2), ({3, 4}, 3), ({1, 13}, 4)])
def test_a_nightly_batch_alerts_only_when_it_is_missed(hours, seed):
    values, missed = noisy([5000 * (n % 24 in hours) for n in range(24 * 24)], seed), 22 * 24 + min(hours)
    values[missed] = 0
    *others, last = alerts(timed(values, HOUR))
    assert last == missed
    assert len(others) <= 1


@pytest.mark.parametrize("first_day", range(1, 4))
def test_an_hourly_metric_with_busy_days_and_quiet_weekends_does_not_alert_each_monday(first_day):
    start = MONDAY + first_day * DAY
    values = weeks(30, HOUR, start, weekend=600) * (1.1 - np.cos(np.arange(30 * 24) / 24 * 2 * np.pi))
    assert alerts(timed(noisy(values, first_day, 0.04), HOUR, start)) == []


@pytest.mark.parametrize(("sign", "level", "fault"), [(1, 0.15, 0), (-1, 1.4, 0), (1, 3, 0.5)])
def test_a_second_break_shows_from_a_low_a_negative_or_a_high_level(sign, level, fault):
    values = [100] * 60 + [100 * level] * 4 + [100 * level * fault]
    assert alerts(timed(noisy([sign * value for value in values], seed=0))) == [60, 64]


def test_a_level_that_returns_after_months_neither_alerts_nor_stretches_its_episode():
    assert spans(timed(noisy([100] * 40 + [60] * 95 + [100] * 10, seed=0))) == [(40, 82)]
