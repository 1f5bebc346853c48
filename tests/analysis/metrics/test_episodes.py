import random

import numpy as np
import pytest

from analysis.metrics import DetectorOptions
from analysis.metrics.detector import advance, detect
from bench import daily
from tests.analysis.metrics.metrics import DAY, HOUR, alerts, episodes, noisy, spans, timed, weeks


def test_the_manuals_example_gives_the_manuals_numbers():
    [episode] = episodes(timed([98, 102, 100] * 10 + [80]))
    assert (episode.expected, episode.z) == (100, pytest.approx(-20 / episode.spread))
    assert (episode.spread, episode.low, episode.high) == pytest.approx((1.65, 93.35, 109.79), abs=0.005)


@pytest.mark.parametrize("seed", range(3))
def test_every_alert_states_numbers_that_add_up(seed):
    chance = random.Random(seed)
    values = [100 + chance.paretovariate(2) + 4 * (n // 150 % 2) for n in range(900)]
    found = episodes(timed(values, HOUR))
    assert found
    for episode in found:
        assert episode.value == pytest.approx(np.mean(values[: episode.history + 1][-episode.span :]))
        assert episode.z == pytest.approx((episode.value - episode.expected) / episode.spread)
        assert episode.low < episode.expected < episode.high
        assert not episode.low <= episode.value <= episode.high


def test_daily_drops_are_caught_on_the_day_with_few_false_alarms():
    figures = daily.measure(
        lambda readings: [episode.alerted_at for episode in detect(readings, DetectorOptions())], range(40)
    )
    assert figures.false_alarms_per_500 < 1
    assert figures.caught_percent >= 95


def test_each_of_several_like_drops_in_a_daily_metric_alerts():
    values = noisy(weeks(90), seed=4)
    for day in (30, 32, 47, 61, 76):
        values[day] *= 0.65
    assert alerts(timed(values)) == [30, 32, 47, 61, 76]


def test_a_shift_too_small_for_one_reading_is_found_by_a_mean():
    [episode] = episodes(timed(noisy([100] * 400 + [94] * 100, seed=2), HOUR))
    assert episode.span > 1
    assert 400 < episode.history < 416
    assert episode.ended_at is None


def test_a_long_episode_ends_when_the_old_level_returns():
    assert spans(timed(noisy([100] * 40 + [50] * 30 + [100] * 30, seed=0))) == [(40, 70)]


def test_a_fault_on_top_of_a_moved_level_supersedes_the_open_episode():
    readings = timed(noisy([100] * 40 + [50] * 30 + [10, 50, 50], seed=0))
    assert spans(readings) == [(40, 70), (70, 71)]
    first, second = episodes(readings)
    assert (first.superseded, second.superseded) == (True, False)
    assert second.expected == pytest.approx(50, abs=2)


def test_flapping_after_a_recovery_is_held_off_but_a_much_worse_reading_is_not():
    values = noisy([100] * 300, seed=0, share=0.01)
    values[200] = values[203] = values[206] = 80
    values[209] = 10
    assert spans(timed(values, HOUR)) == [(200, 201), (209, 210)]


def test_a_level_that_breaks_during_the_hold_off_alerts_when_it_is_over():
    values = noisy([100] * 200 + [70, 100] + [70] * 60, seed=0, share=0.01)
    assert spans(timed(values, HOUR)) == [(200, 201), (214, None)]


def test_spikes_that_keep_coming_are_learned_and_a_larger_one_still_alerts():
    chance = random.Random(0)
    values = [100 + chance.gauss(0, 1) + 40 * (n % 61 == 60) for n in range(1200)]
    values[1150] = 170
    assert [position for position in alerts(timed(values, HOUR)) if position > 400] == [1150]


HEALTHY = {
    "small counts": lambda chance, days: chance.poisson(0.4, len(days)),
    "rate near zero": lambda chance, days: chance.binomial(500, 0.001, len(days)) / 500,
    "compound growth": lambda chance, days: 1.02**days * chance.normal(100, 3, len(days)),
    "straight growth": lambda chance, days: 100 + 12 * days + chance.normal(0, 3, len(days)),
    "counter": lambda chance, days: 1e6 + 7200 * days,
    "skewed noise": lambda chance, days: chance.lognormal(5, 0.25, len(days)),
    "closed at weekends": lambda chance, days: (days % 7 < 5) * chance.normal(1000, 30, len(days)),
    "loss at weekends": lambda chance, days: 80 * (days % 7 < 5) + chance.normal(-40, 3, len(days)),
}


@pytest.mark.parametrize("kind", HEALTHY)
@pytest.mark.parametrize(("per_day", "length", "series"), [(1, 100, 10), (24, 1000, 1)])
def test_healthy_metrics_seldom_alert(kind, per_day, length, series):
    days = np.arange(length) / per_day
    drawn = [HEALTHY[kind](np.random.default_rng(seed), days) for seed in range(series)]
    assert sum(len(alerts(timed(values, DAY / per_day))) for values in drawn) <= 2


def test_a_growing_row_count_that_stalls_alerts():
    rows = 1e6 + np.cumsum(np.random.default_rng(0).poisson(1000, 60))
    assert alerts(timed([*rows, rows[-1]])) == [60]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [40, 60]),
        ({"direction": "up"}, [60]),
        ({"direction": "down"}, [40]),
        ({"min_effect": 60}, [60]),
        ({"min_effect_percent": 30}, [60]),
        ({"sensitivity": "high"}, [30, 40, 60]),
    ],
)
def test_options_choose_which_deviations_alert(options, expected):
    values = [196, 204, 200] * 24
    values[30], values[40], values[60] = 187, 150, 300
    assert alerts(timed(values), **options) == expected


def test_low_sensitivity_lets_a_marginal_deviation_pass():
    readings = timed([196, 204, 200] * 10 + [182])
    assert (alerts(readings), alerts(readings, sensitivity="low")) == ([30], [])


@pytest.mark.parametrize(
    ("season", "saturday"), [("auto", 200), ("weekly", 200), ("none", 1000), ("daily", 1000)]
)
def test_a_declared_season_is_the_only_one_used(season, saturday):
    points = advance(None, timed(weeks(28)), DetectorOptions(season=season)).points
    assert (points[-2].expected, points[-3].expected) == pytest.approx((saturday, 1000))
