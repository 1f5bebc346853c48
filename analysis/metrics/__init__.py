"""What the anomaly detector is told and what it answers. The detector itself is in `detector`."""

from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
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
class Event:
    """Days on which a team expects its metrics to move, both ends included."""

    name: str
    start: date
    end: date
    every: Literal["year", "month"] | None = None
    expect: Literal["higher", "lower", "zero"] | None = None


@dataclass(frozen=True)
class DetectorOptions:
    season: Literal["auto", "none", "daily", "weekly"] = "auto"
    direction: Literal["both", "up", "down"] = "both"
    min_effect: float = 0
    min_effect_percent: float = 0
    sensitivity: Literal["low", "normal", "high"] = "normal"
    timezone: str = "UTC"
    holidays: str = "auto"  # A region such as US or ES-MD, "auto" for the time zone's, or "none".
    events: tuple[Event, ...] = ()

    def in_zone(self, guessed: str) -> "DetectorOptions":
        """Takes a time zone that only fits the readings' offsets, and so says nothing of the country."""
        return replace(self, timezone=guessed, holidays="none" if self.holidays == "auto" else self.holidays)


@dataclass(frozen=True, slots=True)
class Episode:
    """A run of unusual readings, with the numbers of the one that opened it.

    `value` is the mean of the last `span` readings, and `history` counts the readings before the alert.
    `z` is (value − expected) / spread.
    `superseded` is true when it ended without recovering, because the level it had moved to broke as well,
    or lasted so long that the detector adopted it. In that last case `settled` is true too. If the level from
    before it comes back within 60 days of its start, the episode is given again as recovered, with that later
    end.
    `calendar` names the occasion that shaped the expected value and the band, if one did.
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
    settled: bool = False
    calendar: str = ""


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
    EVERY_YEAR = "every_year"
    EVERY_MONTH = "every_month"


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
