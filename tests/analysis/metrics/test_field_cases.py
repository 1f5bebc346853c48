import math
import random
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from analysis.metrics import DetectorOptions
from analysis.metrics.detector import advance
from tests.analysis.metrics.metrics import (
    DAY,
    FIVE_MINUTES,
    HOUR,
    MONDAY,
    alerts,
    episodes,
    noisy,
    spans,
    timed,
    weeks,
)

CALM = [99, 101, 100, 100, 99, 101, 100]
steps = pytest.mark.parametrize("step", [DAY, HOUR], ids=["daily", "hourly"])
all_steps = pytest.mark.parametrize("step", [DAY, HOUR, FIVE_MINUTES], ids=["daily", "hourly", "5min"])
seeds = pytest.mark.parametrize("seed", range(3))


@all_steps
@pytest.mark.parametrize("repeats", [4, 5, 8, 30])
def test_a_reading_is_never_part_of_its_own_baseline(step, repeats):
    [episode] = episodes(timed([*CALM * repeats, 0], step))
    assert (episode.value, episode.history) == (0, 7 * repeats)
    assert episode.expected == pytest.approx(100, abs=1)


@steps
@seeds
@pytest.mark.parametrize("second", [50, 300, 1000])
def test_a_spike_does_not_widen_the_band_for_the_next_fault(step, seed, second):
    chance, week = random.Random(seed), 7 * DAY // step
    values = [chance.choice([99, 101]) if seed else 99 + n % 2 * 2 for n in range(5 * week + 2)]
    values[3 * week], values[-1] = 1000, second
    assert alerts(timed(values, step)) == [3 * week, 5 * week + 1]


def test_a_spike_does_not_widen_the_band_of_a_five_minute_series():
    values = noisy([100] * 6100, seed=0, share=0.01)
    values[2000], values[6050] = 1000, 300
    assert alerts(timed(values, FIVE_MINUTES)) == [2000, 6050]


@all_steps
@pytest.mark.parametrize(("flat", "then"), [(0, 10), (0, 1), (0, -0.002), (0.1, 0.2), (5, 4)])
def test_a_flat_series_that_moves_alerts_with_a_finite_score(step, flat, then):
    [episode] = episodes(timed([flat] * 30 + [then], step))
    assert (episode.value, episode.expected) == (then, pytest.approx(flat))
    assert 4 < abs(episode.z) < math.inf


@all_steps
@pytest.mark.parametrize("value", [0, 0.1, -7.3, 1e15 / 3])
def test_a_flat_series_is_quiet_through_rounding_error(step, value):
    assert alerts(timed([value] * 30 + [value, value * 3 / 3, value * (1 + 1e-12)] * 20, step)) == []


@steps
@pytest.mark.parametrize("first_day", [0, 2, 4])
@pytest.mark.parametrize("proportional", [True, False])
def test_weekends_are_quiet_and_a_tuesday_at_the_weekend_level_alerts(step, first_day, proportional):
    start, chance = MONDAY + first_day * DAY, random.Random(first_day)
    values = weeks(38 - first_day, step, start)
    tuesday = (36 - first_day) * DAY // step
    values[tuesday : tuesday + DAY // step] = [200] * (DAY // step)
    values = [value + chance.gauss(0, 0.03 * value if proportional else 15) for value in values]
    readings = timed(values, step, start)
    assert spans(readings) == [(tuesday, tuesday + DAY // step)]
    [episode] = episodes(readings)
    assert (episode.season, episode.expected) == ("weekly", pytest.approx(1000, rel=0.06))


@pytest.mark.parametrize("first_day", [5, 6])
def test_an_hourly_series_that_starts_on_a_weekend_is_quiet_once_it_has_two_weeks(first_day):
    start = MONDAY + first_day * DAY
    readings = timed(noisy(weeks(35, HOUR, start), first_day), HOUR, start)
    assert all(position < 14 * 24 for position in alerts(readings))
    assert alerts(readings, season="weekly") == []


@seeds
@pytest.mark.parametrize("start", [datetime(2026, 2, 9, 5, tzinfo=UTC), datetime(2026, 10, 5, 4, tzinfo=UTC)])
def test_a_morning_peak_follows_the_local_clock_across_a_change_of_time(seed, start):
    zone = ZoneInfo("America/New_York")
    peaks = [1000 if (start + n * HOUR).astimezone(zone).hour == 9 else 100 for n in range(35 * 24)]
    readings = timed(noisy(peaks, seed, 0.02 * seed), HOUR, start)
    assert alerts(readings, timezone="America/New_York") == []
    assert alerts(readings)[0] // 24 == 27


@pytest.mark.parametrize("name", ["America/New_York", "Europe/London", "Australia/Sydney"])
def test_days_that_start_at_local_midnight_keep_their_weekday(name):
    local = timed(noisy(weeks(120), seed=1), DAY, datetime(2026, 1, 5, tzinfo=ZoneInfo(name)))
    assert alerts([reading._replace(at=reading.at.astimezone(UTC)) for reading in local], timezone=name) == []


@all_steps
def test_five_readings_are_warming_up(step):
    progress = advance(None, timed([100, 101, 99, 100, 0], step), DetectorOptions())
    assert (progress.warming_up, progress.episodes, progress.step) == (True, (), step)
    assert [point.expected for point in progress.points] == [None] * 5


@steps
@seeds
def test_a_gap_is_never_a_zero_and_does_not_shift_the_season(step, seed):
    chance, day = random.Random(seed), DAY // step
    readings = timed(noisy(weeks(60, step), seed), step)
    kept = [*readings[: 28 * day], *(reading for reading in readings[38 * day :] if chance.random() < 0.8)]
    assert alerts(kept) == []


@pytest.mark.parametrize(("step", "seed"), [(DAY, 0), (DAY, 1), (DAY, 2), (HOUR, 3)])
@pytest.mark.parametrize("factor", [0, 0.5, 0.7, 3])
@pytest.mark.parametrize("weekend", [1000, 200])
def test_a_level_that_moves_and_stays_is_one_open_episode(step, seed, factor, weekend):
    values, moved = weeks(90 if step == DAY else 42, step, weekend=weekend), (28 + seed) * DAY // step
    values[moved:] = [factor * value for value in values[moved:]]
    readings = timed(noisy(values, seed), step)
    assert spans(readings[: moved + 40 * DAY // step]) == [(moved, None)]
    assert alerts(readings) == [moved]


@all_steps
@seeds
def test_a_bad_reading_followed_by_a_normal_one_has_recovered(step, seed):
    values = noisy([100] * 260, seed)
    values[200] = 50
    assert spans(timed(values, step)) == [(200, 201)]


@pytest.mark.parametrize("scale", [1, 0.01, 1000])
def test_an_exact_pattern_that_slips_by_a_day_is_quiet(scale):
    readings = timed([scale * value for value in (*CALM * 5, 100, *CALM)])
    assert advance(None, readings, DetectorOptions()).episodes == ()
