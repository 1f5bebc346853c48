"""Seeded series for the detector's tests, and its answers as positions in them."""

import random
from datetime import UTC, datetime, timedelta

from analysis.metrics import DetectorOptions, Reading
from analysis.metrics.detector import advance

MONDAY = datetime(2026, 1, 5, tzinfo=UTC)
DAY, HOUR, FIVE_MINUTES = timedelta(days=1), timedelta(hours=1), timedelta(minutes=5)


def timed(values, step=DAY, start=MONDAY):
    return [Reading(start + n * step, float(value)) for n, value in enumerate(values)]


def noisy(values, seed, share=0.03):
    chance = random.Random(seed)
    return [value * chance.gauss(1, share) for value in values]


def weeks(days, step=DAY, start=MONDAY, weekday=1000, weekend=200):
    return [weekend if (start + n * step).weekday() > 4 else weekday for n in range(days * DAY // step)]


def episodes(readings, feedback=(), **options):
    return advance(None, readings, DetectorOptions(**options), feedback).episodes


def spans(readings, feedback=(), **options):
    """Where each episode opened, and where it ended or None."""
    position = {reading.at: n for n, reading in enumerate(readings)} | {None: None}
    found = episodes(readings, feedback, **options)
    return [(position[episode.alerted_at], position[episode.ended_at]) for episode in found]


def alerts(readings, feedback=(), **options):
    return [opened for opened, _ in spans(readings, feedback, **options)]
