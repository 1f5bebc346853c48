"""Slack's rate limits as token buckets: a steady rate, and a burst that is let through."""

import math
from dataclasses import dataclass

from sandbox.slack.errors import Refusal


@dataclass(frozen=True)
class Rate:
    per_minute: int
    burst: int


TIER_1 = Rate(1, 10)
TIER_2 = Rate(20, 20)
TIER_3 = Rate(50, 50)
TIER_4 = Rate(100, 100)
PER_CHANNEL = Rate(60, 10)
ONCE_A_MINUTE = Rate(1, 1)


class Buckets:
    def __init__(self) -> None:
        self._levels: dict[str, tuple[float, float]] = {}

    def spend(self, key: str, rate: Rate, now: float) -> None:
        tokens, since = self._levels.get(key, (rate.burst, now))
        tokens = min(rate.burst, tokens + (now - since) * rate.per_minute / 60)
        if tokens < 1:
            raise Refusal(
                "ratelimited", status=429, retry_after=math.ceil((1 - tokens) * 60 / rate.per_minute)
            )
        self._levels[key] = (tokens - 1, now)
