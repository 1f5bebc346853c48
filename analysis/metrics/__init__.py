"""What the anomaly detector is told and what it answers. The detector itself is in `detector`."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Literal, NamedTuple


class Reading(NamedTuple):
    """One finite value at one moment, which is zone-aware and in UTC."""

    at: datetime
    value: float


@dataclass(frozen=True)
class Series:
    """Readings oldest first, at most one per moment. A gap is an absent reading, never a zero."""

    name: str
    readings: tuple[Reading, ...]
    timezone: str | None = None  # One that fits the offsets in its times, if they change with the seasons.


@dataclass(frozen=True)
class DetectorOptions:
    season: Literal["auto", "none", "daily", "weekly"] = "auto"
    direction: Literal["both", "up", "down"] = "both"
    min_effect: float = 0
    min_effect_percent: float = 0
    sensitivity: Literal["low", "normal", "high"] = "normal"
    timezone: str = "UTC"


@dataclass(frozen=True, slots=True)
class Episode:
    """A run of unusual readings, with the numbers of the one that opened it.

    `value` is the mean of the last `span` readings, and `history` counts the readings before the alert.
    `z` is (value − expected) / spread.
    `superseded` is true when it ended without recovering, because the level it had moved to broke as well.
    """

    alerted_at: datetime
    value: float
    expected: float
    low: float
    high: float
    z: float
    history: int
    ended_at: datetime | None = None
    span: int = 1
    season: str = ""
    spread: float = 0.0
    superseded: bool = False


@dataclass(frozen=True, slots=True)
class Point:
    """A reading and the band it was held against, which is absent while the detector warms up."""

    at: datetime
    value: float
    expected: float | None
    low: float | None
    high: float | None


class Verdict(StrEnum):
    ONCE = "expected_once"
    NEW_NORMAL = "new_normal"
    FALSE_ALARM = "false_alarm"


@dataclass(frozen=True, slots=True)
class Feedback:
    """A verdict on the episode opened at `alerted_at`, in force for the readings after `given_after`."""

    alerted_at: datetime
    verdict: Verdict
    given_after: datetime


@dataclass(frozen=True, slots=True)
class DetectorProgress:
    """`episodes` are those that the call opened, closed or left open; `step` is the usual gap."""

    state: bytes
    episodes: tuple[Episode, ...]
    points: tuple[Point, ...]
    warming_up: bool
    step: timedelta
