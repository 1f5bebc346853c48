"""Seeded daily business metrics: 90 readings, a weekly season, 3% noise and one 30% drop."""

import random
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from analysis.metrics import Reading

DAYS = 90

Alerter = Callable[[Sequence[Reading]], list[datetime]]


class Figures(NamedTuple):
    false_alarms_per_500: float
    caught_percent: float


def series(seed: int) -> tuple[list[Reading], int]:
    """A healthy series, and the day from the fourth week on when its drop is to come."""
    chance = random.Random(seed)
    level, depth = 10 ** chance.uniform(1, 7), chance.uniform(0.05, 0.8)
    growth = chance.choice([0, chance.uniform(-0.005, 0.01)])
    weekend = [1.0] * 5 + [1 - depth] * 2
    week = chance.choice([weekend, [1 - depth * chance.random() for _ in range(7)]])
    start = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=chance.randrange(7))
    times = [start + timedelta(days=day) for day in range(DAYS)]
    values = [
        level * (1 + growth) ** day * week[at.weekday()] * chance.gauss(1, 0.03)
        for day, at in enumerate(times)
    ]
    return list(map(Reading, times, values)), chance.randrange(21, DAYS)


def measure(alerter: Alerter, seeds: range) -> Figures:
    """False alarms are counted on the healthy series, and the catch on a copy with the drop."""
    false_alarms = caught = 0
    for seed in seeds:
        healthy, day = series(seed)
        false_alarms += len(alerter(healthy))
        at, value = healthy[day]
        caught += at in alerter([*healthy[:day], Reading(at, 0.7 * value)])
    return Figures(500 * false_alarms / (DAYS * len(seeds)), 100 * caught / len(seeds))
