import pytest

from analysis.metrics import DetectorOptions, Feedback, Verdict
from analysis.metrics.detector import advance
from tests.analysis.metrics.metrics import DAY, HOUR, alerts, episodes, noisy, spans, timed, weeks

steps = pytest.mark.parametrize("step", [DAY, HOUR], ids=["daily", "hourly"])


def said(verdict, readings, opened, after):
    return Feedback(readings[opened].at, verdict, readings[after].at)


@pytest.mark.parametrize("delay", [0, 2])
def test_what_was_expected_once_alerts_every_time_and_is_never_learned(delay):
    values, spikes = noisy([100] * 800, seed=0, share=0.01), list(range(200, 800, 61))
    for position in spikes:
        values[position] = 140
    readings = timed(values, HOUR)
    assert len(alerts(readings)) < len(spikes)
    assert alerts(readings, [said(Verdict.ONCE, readings, n, n + delay) for n in spikes]) == spikes


@steps
@pytest.mark.parametrize("factor", [0.5, 2])
@pytest.mark.parametrize("delay", [0, 3, 10])
def test_a_new_normal_ends_the_episode_and_keeps_the_season(step, factor, delay):
    day = DAY // step
    values, moved, fault = weeks(56, step), 29 * day, 43 * day
    values[moved:] = [factor * value for value in values[moved:]]
    values[fault] *= 0.5
    readings = timed(noisy(values, seed=delay), step)
    feedback = [said(Verdict.NEW_NORMAL, readings, moved, moved + delay)]
    assert spans(readings, feedback) == [(moved, moved + delay), (fault, fault + 1)]
    assert episodes(readings, feedback)[1].expected == pytest.approx(1000 * factor, rel=0.06)


def test_after_a_new_normal_the_old_level_alerts_at_once():
    readings = timed(noisy([100] * 30 + [50] * 3 + [100], seed=0))
    assert spans(readings, [said(Verdict.NEW_NORMAL, readings, 30, 31)]) == [(30, 31), (33, None)]


def test_a_new_normal_without_the_old_pattern_warms_up_again():
    readings = timed([*noisy(weeks(28), seed=0), *[0] * 30, 50])
    feedback = [said(Verdict.NEW_NORMAL, readings, 28, 29)]
    assert advance(None, readings[:32], DetectorOptions(), feedback).warming_up
    assert spans(readings, feedback) == [(28, 29), (58, None)]


@steps
@pytest.mark.parametrize("delay", [0, 5])
def test_a_false_alarm_excuses_a_like_deviation_but_not_a_larger_or_opposite_one(step, delay):
    values = noisy([100] * 400, seed=1, share=0.01)
    values[200], values[250], values[300], values[350] = 70, 68, 130, 40
    readings = timed(values, step)
    assert alerts(readings) == [200, 250, 300, 350]
    feedback = [said(Verdict.FALSE_ALARM, readings, 200, 200 + delay)]
    assert spans(readings, feedback) == [(200, 200 + min(delay, 1)), (300, 301), (350, 351)]


def test_a_false_alarm_on_a_level_that_stays_does_not_come_back():
    readings = timed(noisy([100] * 40 + [75] * 60, seed=0))
    assert spans(readings, [said(Verdict.FALSE_ALARM, readings, 40, 41)]) == [(40, 41)]


def test_feedback_on_no_episode_is_ignored():
    readings = timed(noisy([100] * 40 + [50] * 5, seed=0))
    strays = [said(verdict, readings, *when) for verdict in Verdict for when in ((20, 41), (40, 30))]
    assert spans(readings, strays) == [(40, None)]


def test_a_click_takes_effect_without_a_new_reading_and_only_once():
    readings, options = timed(noisy([100] * 40 + [50] * 2, seed=0)), DetectorOptions()
    feedback = [said(Verdict.NEW_NORMAL, readings, 40, 41)]
    clicked = advance(advance(None, readings, options).state, [], options, feedback)
    assert [episode.ended_at for episode in clicked.episodes] == [readings[41].at]
    again = advance(clicked.state, [], options, feedback)
    assert (again.state, again.episodes) == (clicked.state, ())
