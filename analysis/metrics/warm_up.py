"""What may be a weekend or a peak, in the days before a season can be found."""

import math

from analysis.metrics.bands import Score
from analysis.metrics.baseline import Fit
from analysis.metrics.history import DAY, WEEK, History, Sample


def may_be_a_weekend(history: History, fit: Fit, sample: Sample, score: Score) -> bool:
    """Tell whether a dip may be a weekend, in the two weeks before a weekly season can be found."""
    if fit.model.season == "weekly" or fit.step >= DAY / 2:
        return False
    if score.error >= -2 * score.spread or not DAY <= history.duration + fit.step < 2 * WEEK + DAY:
        return False
    if _weekday(sample) < 5:
        return False
    if history.duration < WEEK:
        return sample.value != 0
    return _repeats(score, history.value_at(sample.time - WEEK))


def may_be_a_peak(history: History, fit: Fit, sample: Sample, score: Score) -> bool:
    """Tell whether a reading repeats yesterday's or last week's, before that season can be found."""
    seen = history.duration + fit.step
    if not fit.model.season and DAY <= seen < 3 * DAY:
        return abs(score.z) > 3 and _repeats(score, history.value_at(sample.time - DAY))
    if fit.model.season != "daily" or seen >= 3 * WEEK or abs(score.z) <= 2:
        return False
    # In the first week, only the end of the weekend can be told: the days go back to where Friday was.
    is_after_weekend = score.z > 0 and _weekday(sample) <= 1
    lag = WEEK if seen >= WEEK + DAY else (_weekday(sample) + 3) * DAY if is_after_weekend else math.inf
    return lag <= seen and abs(score.value - history.value_at(sample.time - lag)) < abs(score.error) * 0.7


def _weekday(sample: Sample) -> int:
    return (sample.day - 1) % 7


def _repeats(score: Score, earlier: float) -> bool:
    return abs(score.value - earlier) < abs(score.error) / 5
