"""How far readings stray from what was expected, and how far they must stray to alert."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from analysis.metrics import robust
from analysis.metrics.forecast import Model
from analysis.metrics.history import DAY, WEEK
from analysis.metrics.robust import Flags, Floats

SPANS = (1, 4, 16, 64)

STOP_Z = 3.3

_LEAST_Z = 4.2
_DAILY_DROP_Z = 3.8
_DAILY_RISE_Z = 5.6
_TAIL_RANK = 4
_TAIL_FACTOR, _TAIL_CAP = 2.0, 6.0
_LEAST_SLOW_Z = 4.5
_MARGIN = 1.05
_PEAK_RANK = 6
_PEAK_CAP = 3.0
_SMALLEST_SHARE = 0.05
_STEP_SPREAD = 0.7
_HANDFUL = 5
_ENOUGH = 5
_IDLE, _UNKNOWN_PEAK = 0.02, 0.2
_ENOUGH_FOR_A_FLOOR = 21
_SMALL_COUNT = 10


@dataclass(slots=True)
class Noise:
    """The spread is `spread` where `typical` is expected, and grows with the expected value to `power`.

    `scales` holds, for each span with enough history, [spread of its mean in single spreads, z down, z up].
    """

    spread: float
    typical: float
    power: float
    least: float
    scales: list[list[float]]
    lowest: float = 0.0  # The smallest usual reading, as a share of what was expected.
    stop: list[float] = field(default_factory=list)  # How many zeros make a stop, and the mean and deviation.

    def floor(self, expected: float) -> float:
        """Return the value under which a series that never nears zero has collapsed, however noisy it is."""
        is_far_from_zero = self.lowest > 0.3 or (self.lowest > 0 and self.at(expected) < 0.36 * expected)
        is_busy = expected > max(self.typical / 10, 0)
        return expected * min(0.1, self.lowest / 2) if is_far_from_zero and is_busy else -math.inf

    def at(self, expected: float) -> float:
        weight = max(expected / self.typical, _SMALLEST_SHARE) ** self.power if self.power else 1.0
        return max(self.spread * weight, self.least)


def measure(values: Floats, expected: Floats, usual: Flags, step: float, model: Model) -> Noise:
    errors = values - expected
    varies, weights = bool(model.season or model.slope), np.ones(len(values))
    noise = _spread(errors[usual], expected[usual], varies)
    if noise.power:
        weights = np.maximum(expected / noise.typical, _SMALLEST_SHARE) ** noise.power
    _floor(noise, values, errors, usual, varies)
    spreads = np.maximum(noise.spread * weights, noise.least)

    # Within a day, it takes some days to see how long the usual pauses are.
    noise.stop = _stop(values, usual) if len(values) * step >= 2 * WEEK else []
    busy = usual & (expected > max(noise.typical / 10, 0))
    is_small_count = (values == np.rint(values)).all() and noise.typical < _SMALL_COUNT
    if model.multiplies and busy.sum() >= _ENOUGH_FOR_A_FLOOR and not is_small_count:
        noise.lowest = float((values[busy] / expected[busy]).min())

    if not spreads.all():
        noise.scales = [[1.0, _LEAST_Z, _LEAST_Z]]
        return noise
    calm = int(usual.sum())
    caution = _threshold_factor((errors / spreads)[usual], len(model.shape))
    block = min(max(round(2 * DAY / step), 1), 48)
    for span in SPANS:
        if span > 1 and (calm < 4 * span or model.memory < span):
            break
        scores, scale = errors / spreads, 1.0
        if span > 1:
            mean = np.full(span, 1 / span)
            pooled = np.sqrt(np.convolve(spreads * spreads, mean)[: len(values)])
            scores = np.convolve(errors, mean)[: len(values)] / pooled
            ordinary = np.convolve(errors * usual, mean)[: len(values)] / pooled
            scale = max(robust.spread(ordinary[usual]), 1.1 / math.sqrt(span))
        starts = np.arange(0, max(len(values) - block // 2, 1), max(block, span))
        # No block starts inside an episode, so that a long one counts once.
        starts = starts[usual[starts] | (starts == 0)]
        least = (_LEAST_Z if span == 1 else _LEAST_SLOW_Z) * caution
        learned = [_learned_threshold(np.maximum.reduceat(side * scores, starts)) / scale for side in (-1, 1)]
        down, up = (max(least, z) for z in learned)
        if step >= DAY / 2:
            up = max(up, _DAILY_RISE_Z * caution)
        if span == 1 and step >= DAY / 2:
            # Dips that shade into the usual noise, as bad weather does, widen the band. Clear faults do not.
            mild = np.sort(scores[scores > -_TAIL_CAP])
            tail = -_TAIL_FACTOR * float(mild[min(_TAIL_RANK, len(mild) // 2)]) if len(mild) else 0
            down = max(_DAILY_DROP_Z * caution, min(tail, _TAIL_CAP))
        noise.scales.append([scale, down, up])
    return noise


def _stop(values: Floats, usual: Flags) -> list[float]:
    """Work out how long a run of zeros must be to alert, where a single zero is nothing unusual.

    Its mean must lie `STOP_Z` spreads under the series' own, and it must last over twice the longest before.
    """
    values = values[usual]
    active = np.flatnonzero(values)
    if len(active) < 2 * _ENOUGH or values.min() < 0:
        return []
    values = values[active[0] : active[-1] + 1]
    mean, deviation = float(values.mean()), float(values.std())
    longest = int(np.diff(active).max()) - 1
    needed = max(math.floor((STOP_Z * deviation / mean) ** 2) + 1, 2 * longest + 1, 2)
    return [needed, mean, deviation] if deviation else []


def _threshold_factor(scores: Floats, slots: int) -> float:
    """Return how much to widen the thresholds when the errors are few or autocorrelated."""
    scores = scores.clip(-3, 3)
    autocorrelation = max(float((scores[1:] * scores[:-1]).sum()) / (float((scores * scores).sum()) or 1), 0)
    free = len(scores) - min(slots, len(scores) / 2) - 2
    independent = max(free * (1 - autocorrelation) / (1 + autocorrelation), 1.5)
    return 1 + 1.5 / independent + (_HANDFUL / free) ** 4


def _learned_threshold(peaks: Floats) -> float:
    """Set a threshold just past the highest peak, capped because an extreme peak was a fault."""
    highest = np.sort(peaks)[-_PEAK_RANK:]
    return _MARGIN * min(float(highest[-1]), _PEAK_CAP * float(highest[0]))


def _spread(errors: Floats, expected: Floats, varies: bool) -> Noise:
    """Estimate the noise, and how it grows with the value, by comparing quiet and busy readings."""
    typical = float(expected.mean())
    if not varies or typical <= 0 or expected.min() < -typical / 2:
        return Noise(robust.spread(errors), typical, 0.0, 0.0, [])
    shares = np.maximum(expected / typical, _SMALLEST_SHARE)
    least, most = float(shares.min()), float(shares.max())
    proportional = Noise(robust.spread(errors / shares), typical, 1.0, 0.0, [])
    if most < 1.5 * least:
        return proportional
    busy = shares > math.sqrt(least * most)
    low, high = shares[~busy], shares[busy]
    quiet, loud = robust.spread(errors[~busy] / low), robust.spread(errors[busy] / high)
    if len(high) < min(3 * _ENOUGH, len(low) / 4):
        # Idle hours say nothing of how much a nightly batch varies, and its first few runs say little.
        of_peaks = max(loud * (1 + 3 / len(high)), _UNKNOWN_PEAK * typical / len(high))
        is_idle = robust.median(expected[~busy]) < _IDLE * robust.median(expected[busy])
        return replace(proportional, spread=max(proportional.spread, of_peaks)) if is_idle else proportional

    # Noise is taken to be proportional unless the quiet readings stray clearly more than that allows.
    if quiet <= loud * (1 + 1 / math.sqrt(min(len(low), len(high)))) and len(low) >= _ENOUGH:
        return replace(proportional, spread=max(proportional.spread, loud if 2 * quiet < loud else 0.0))
    excess = math.log(quiet * (1 + 3 / len(low)) / loud) if quiet and loud else math.inf
    power = (
        min(max(1 - excess / math.log(high.mean() / low.mean()), 0.0), 1.0) if len(low) >= _ENOUGH else 0.0
    )
    scaled = errors / shares**power
    spread = max(robust.spread(scaled[busy]), robust.spread(scaled[~busy]) if len(low) >= _ENOUGH else 0.0)
    return Noise(spread, typical, power, 0.0, [])


def _floor(noise: Noise, values: Floats, errors: Floats, usual: Flags, varies: bool) -> None:
    """Keep the spread meaningful for small counts, and for series that seldom or never move."""
    size = float(np.abs(values[usual]).mean())
    sizes = np.abs(errors)
    moved = sizes > 1e-9 * size
    if noise.spread <= 1e-9 * size:
        # A value that moves anyway, though in an exact pattern, is allowed more than one that never has.
        noise.least = (1e-2 if varies else 1e-3) * size
    # Rare events on a floor of zero are the series' nature once they recur, even if each was reported.
    recurs = robust.median(values) == 0 and np.count_nonzero(moved[1:] & ~moved[:-1]) >= 2
    steps = np.sort(sizes[moved if recurs else moved & usual])
    if len(steps) >= 2 and moved[usual].mean() < 2 / 3:
        noise.least = max(noise.least, _STEP_SPREAD * float(steps[len(steps) // 4]))
    if (moved & (sizes <= 2)).any() and (values == np.rint(values)).all():
        noise.least = max(noise.least, _STEP_SPREAD)
