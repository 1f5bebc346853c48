import math
import random
from dataclasses import astuple
from datetime import timedelta
from itertools import accumulate, pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.metrics import DetectorOptions, Feedback, Reading, Verdict
from analysis.metrics.detector import advance
from analysis.metrics.state import is_usable
from tests.analysis.metrics.metrics import DAY, FIVE_MINUTES, HOUR, MONDAY, alerts, noisy, timed

pytestmark = pytest.mark.filterwarnings("error")

OPTIONS = st.builds(
    DetectorOptions,
    season=st.sampled_from(["auto", "auto", "none", "daily", "weekly"]),
    direction=st.sampled_from(["both", "both", "up", "down"]),
    min_effect=st.sampled_from([0, 5]),
    timezone=st.sampled_from(["UTC", "America/New_York", "Asia/Kathmandu"]),
)
STEPS = st.sampled_from([timedelta(seconds=1), FIVE_MINUTES, HOUR, 6 * HOUR, DAY, DAY, 7 * DAY, 30 * DAY])
LEVELS = st.sampled_from([0, 1, 50, 100, -100]) | st.floats(allow_nan=False, allow_infinity=False)


@st.composite
def series(draw):
    """Stretches at any finite level, with or without noise, weekends and gaps."""
    step, chance = draw(STEPS), random.Random(draw(st.integers(0, 999)))
    share, weekend = draw(st.sampled_from([0, 0.03, 0.9])), draw(st.sampled_from([1, 0.2, 0]))
    stretches = draw(st.lists(st.tuples(LEVELS, st.sampled_from([1, 3, 10, 30, 60])), min_size=2, max_size=7))
    levels = [level for level, length in stretches for _ in range(length)]
    gaps = draw(st.sampled_from([[1], [1] * 9 + [2, 40], [0.3, 1, 1.7]]))
    times = [MONDAY + gap * step for gap in accumulate(chance.choice(gaps) for _ in levels)]
    return [
        Reading(at, level * (1 - share * chance.random()) * (weekend if at.weekday() > 4 else 1))
        for at, level in zip(times, levels, strict=True)
    ]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(series(), OPTIONS, st.data())
def test_batching_changes_nothing(readings, options, data):
    feedback = [
        Feedback(episode.alerted_at, verdict, readings[min(episode.history + delay, len(readings) - 1)].at)
        for episode in advance(None, readings, options).episodes
        for verdict, delay in data.draw(
            st.lists(st.tuples(st.sampled_from(Verdict), st.integers(0, 12)), max_size=2)
        )
    ]
    whole = advance(None, readings, options, feedback)
    cuts = data.draw(st.just(range(len(readings))) | st.lists(st.integers(0, len(readings))).map(sorted))
    state, episodes, points = None, {}, []
    for start, end in pairwise([0, *cuts, len(readings)]):
        progress = advance(state, readings[start:end], options, feedback)
        state = progress.state
        episodes |= {episode.alerted_at: episode for episode in progress.episodes}
        points += progress.points
    assert (tuple(episodes.values()), tuple(points), state) == (whole.episodes, whole.points, whole.state)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(series(), OPTIONS)
def test_any_finite_series_gives_finite_numbers_and_one_open_episode_at_most(readings, options):
    progress = advance(None, readings, options)
    for result in (*progress.episodes, *progress.points):
        assert all(math.isfinite(field) for field in astuple(result) if isinstance(field, float))
    assert all(not episode.low <= episode.value <= episode.high for episode in progress.episodes)
    assert all(episode.ended_at for episode in progress.episodes[:-1])


@pytest.mark.parametrize("scale", [1e-300, 1e-9, 1e12, 1e305, -1])
@pytest.mark.parametrize("step", [DAY, 7 * DAY, 30 * DAY])
def test_the_unit_and_the_step_do_not_change_the_answer(scale, step):
    values = noisy([100] * 40 + [50] + [100] * 10, seed=0)
    assert alerts(timed([scale * value for value in values], step)) == [40]


@pytest.mark.parametrize(
    ("step", "count", "size"),
    [(DAY, 2000, 6_000), (HOUR, 4000, 45_000), (timedelta(minutes=1), 12_000, 130_000)],
)
def test_the_state_stops_growing(step, count, size):
    assert len(advance(None, timed(noisy([100] * count, seed=0), step), DetectorOptions()).state) < size


def test_a_state_is_usable_only_whole_and_under_its_own_options():
    options = DetectorOptions(min_effect=5)
    state = advance(None, timed([100] * 30), options).state
    assert is_usable(state, DetectorOptions(min_effect=5.0))
    assert not is_usable(state, DetectorOptions())
    for damaged in (b"", state[:-1], state[:-1] + b"?", b"[0" + state[2:]):
        assert not is_usable(damaged, options)
        with pytest.raises(ValueError, match="replay from the start"):
            advance(damaged, [], options)


def test_a_reading_from_before_the_last_one_is_refused():
    readings = timed([100] * 30)
    with pytest.raises(ValueError, match="earlier than one already scored"):
        advance(advance(None, readings, DetectorOptions()).state, readings[:1], DetectorOptions())
