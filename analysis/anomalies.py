"""A rolling Z-score: each reading against the earlier ones, with a run of bad readings as one episode."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import fmean, median

from analysis.series import Reading

_RECOVERY = 3


@dataclass(frozen=True)
class DetectorOptions:
    window: int = 336
    warm_up: int = 14
    threshold: float = 4.0


@dataclass(frozen=True, slots=True)
class Episode:
    alerted_at: datetime
    value: float
    expected: float
    low: float
    high: float
    z: float
    history: int
    ended_at: datetime | None = None


def detect(readings: Sequence[Reading], options: DetectorOptions) -> list[Episode]:
    """A reading is never part of its own baseline, and no later reading is used."""
    episodes: list[Episode] = []
    baseline: deque[float] = deque(maxlen=options.window)
    calm: list[datetime] = []
    for at, value in readings:
        if len(baseline) >= options.warm_up:
            expected = fmean(baseline)
            deviation = (sum((past - expected) ** 2 for past in baseline) / (len(baseline) - 1)) ** 0.5
            spread = max(deviation, abs(expected) * 1e-3) or 1.0
            z, reach = (value - expected) / spread, options.threshold * spread
            is_open = bool(episodes) and episodes[-1].ended_at is None
            if abs(z) > options.threshold:
                calm = []
                if not is_open:
                    band = (expected - reach, expected + reach)
                    episodes.append(Episode(at, value, expected, *band, z, len(baseline)))
                continue
            calm = [*calm, at] if is_open else []
            if len(calm) == _RECOVERY:
                episodes[-1] = replace(episodes[-1], ended_at=calm[0])
        baseline.append(value)
    return episodes


def step(readings: Sequence[Reading]) -> timedelta:
    """The usual time between recent readings."""
    gaps = [(later.at - earlier.at).total_seconds() for earlier, later in pairwise(readings[-50:])]
    return timedelta(seconds=median(gaps) if gaps else 0)


def closed(readings: Sequence[Reading], now: datetime, delay: timedelta) -> list[Reading]:
    """A reading stamps the start of its bucket. Until the bucket ends it is only part of a total."""
    latest = now - step(readings) - delay
    return [reading for reading in readings if reading.at <= latest]
