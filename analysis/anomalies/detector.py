"""A rolling Z-score: each reading against the earlier ones, with a run of bad readings as one episode."""

import json
from collections.abc import Sequence
from dataclasses import astuple, replace
from datetime import UTC, datetime, timedelta
from statistics import median

from analysis.anomalies import DetectorOptions, Episode, Feedback, Point, Progress, Verdict
from analysis.series import Reading

_WINDOW = 168
_WARM_UP = 14
_THRESHOLDS = {"low": 6.0, "normal": 4.5, "high": 3.5}


def is_usable(state: bytes, options: DetectorOptions) -> bool:
    return state.startswith(_header(options))


def detect(readings: Sequence[Reading], options: DetectorOptions) -> list[Episode]:
    return list(advance(None, readings, options).episodes)


def advance(
    state: bytes | None,
    readings: Sequence[Reading],
    options: DetectorOptions,
    feedback: Sequence[Feedback] = (),
) -> Progress:
    saved = json.loads(state.removeprefix(_header(options))) if state else [[], [], 0, 0.0, None]
    values, times, seen, raised, opened = saved
    episodes = [Episode(datetime.fromtimestamp(opened[0], UTC), *opened[1:])] if opened else []
    points = []
    for reading in [*readings, None]:
        for given in feedback:
            after = given.given_after.timestamp()
            due = after < reading.at.timestamp() if reading else bool(times) and after <= times[-1]
            if not (due and episodes and episodes[-1].ended_at is None) or given.verdict is Verdict.ONCE:
                continue
            if episodes[-1].alerted_at == given.alerted_at:
                episodes[-1] = replace(episodes[-1], ended_at=given.given_after)
                if given.verdict is Verdict.NEW_NORMAL:
                    values = [value + episodes[-1].value - episodes[-1].expected for value in values]
                else:
                    raised = 1.25 * abs(episodes[-1].z)
        if reading is None:
            break
        at, value = reading
        times, seen = [*times[-15:], at.timestamp()], seen + 1
        if len(values) < _WARM_UP:
            values.append(value)
            points.append(Point(at, value, None, None, None))
            continue
        expected = median(values)
        spread = max(1.4826 * median(abs(past - expected) for past in values), abs(expected) * 1e-3) or 1.0
        reach = max(_THRESHOLDS[options.sensitivity], raised) * spread
        reach = max(reach, options.min_effect, abs(expected) * options.min_effect_percent / 100)
        low, high = expected - reach, expected + reach
        points.append(Point(at, value, expected, low, high))
        is_open = bool(episodes) and episodes[-1].ended_at is None
        if (value < low and options.direction != "up") or (value > high and options.direction != "down"):
            if not is_open:
                episodes.append(
                    Episode(at, value, expected, low, high, (value - expected) / spread, seen - 1)
                )
            continue
        if is_open:
            episodes[-1] = replace(episodes[-1], ended_at=at)
        values = [*values[1 - _WINDOW :], value]
    opened = None
    if episodes and episodes[-1].ended_at is None:
        opened = [episodes[-1].alerted_at.timestamp(), *astuple(episodes[-1])[1:7]]
    gaps = [times[n] - times[n - 1] for n in range(1, len(times))]
    return Progress(
        _header(options) + json.dumps([values, times, seen, raised, opened]).encode(),
        tuple(episodes),
        tuple(points),
        len(values) < _WARM_UP,
        timedelta(seconds=median(gaps) if gaps else 0),
    )


def _header(options: DetectorOptions) -> bytes:
    return json.dumps([0, *astuple(options)]).encode()
