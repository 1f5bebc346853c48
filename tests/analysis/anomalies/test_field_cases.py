import math
from datetime import UTC, datetime, timedelta

from analysis.anomalies import DetectorOptions
from analysis.anomalies.detector import detect
from analysis.series import Reading

START = datetime(2026, 1, 5, tzinfo=UTC)
CALM = [99, 101, 100, 100, 99, 101, 100] * 4


def episodes(values):
    return detect(
        [Reading(START + timedelta(days=n), value) for n, value in enumerate(values)], DetectorOptions()
    )


def days(values):
    return [(episode.alerted_at - START).days for episode in episodes(values)]


def test_a_reading_is_never_part_of_its_own_baseline():
    assert days([*CALM, 0]) == [28]


def test_a_spike_does_not_widen_the_band():
    assert days([*CALM, 1000, *CALM[:14], 50]) == [28, 43]


def test_a_flat_series_is_quiet_until_it_moves_and_then_scores_finitely():
    assert days([0.1] * 31) == []
    assert math.isfinite(episodes([0] * 30 + [10])[0].z)


def test_a_level_that_moves_and_stays_is_one_open_episode():
    [episode] = episodes([*CALM, *[50] * 20])
    assert episode.ended_at is None
