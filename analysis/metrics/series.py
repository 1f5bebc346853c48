"""A metric over time, whatever it was read from."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple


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
