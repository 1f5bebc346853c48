"""Digests of stretches of a series, so that a read is compared only with the stored rows that may differ."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from hashlib import blake2b
from operator import itemgetter

import numpy as np

from analysis.metrics import Reading

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_STEPS = 128
# The last bits of a sum depend on the order in which the warehouse added. Nine digits are left.
_NOISY_BITS = 22
_time, _value = itemgetter(0), itemgetter(1)


@dataclass(frozen=True)
class Digests:
    """Stretch number n begins n lengths after 1970. One without readings has no digest."""

    length: timedelta
    by_stretch: Mapping[int, str]

    def differences(self, earlier: "Digests | None") -> list[tuple[datetime, datetime]] | None:
        """Lists the spans that differ, with the first and last stretch. None if there is no telling."""
        if earlier is None or earlier.length != self.length or not self.by_stretch:
            return None
        now, was = self.by_stretch, earlier.by_stretch
        numbers = {number for number in {*now, *was} if now.get(number) != was.get(number)}
        spans: list[tuple[int, int]] = []
        for number in sorted(numbers | {min(now), max(now)}) if numbers else ():
            first = spans.pop()[0] if spans and spans[-1][1] == number else number
            spans.append((first, number + 1))
        return [(_EPOCH + first * self.length, _EPOCH + end * self.length) for first, end in spans]


def digests_of(readings: Sequence[Reading], step: timedelta) -> Digests:
    length = _STEPS * min(max(step, timedelta(minutes=1)), timedelta(days=1))
    bits = np.fromiter(map(_value, readings), np.float64, len(readings)).view(np.uint64)
    rounded = (bits + np.uint64(1 << _NOISY_BITS - 1)) >> np.uint64(_NOISY_BITS)
    found, start = {}, 0
    while start < len(readings):
        number = (readings[start].at - _EPOCH) // length
        end = bisect_left(readings, _EPOCH + (number + 1) * length, start, key=_time)
        # The ends tell all the times of a stretch that has no gap.
        is_full = (end - start) * step == length
        stamped = (readings[start], readings[end - 1]) if is_full else readings[start:end]
        times = np.array([reading.at.timestamp() for reading in stamped])
        found[number] = blake2b(rounded[start:end].tobytes() + times.tobytes(), digest_size=6).hexdigest()
        start = end
    return Digests(length, found)


def within(readings: Sequence[Reading], spans: Sequence[tuple[datetime, datetime]]) -> list[Reading]:
    bounds = ([bisect_left(readings, at, key=_time) for at in span] for span in spans)
    return [reading for start, end in bounds for reading in readings[start:end]]
