"""Decides when an outage and its end are announced, so that one that comes and goes makes no stream.

The first two outages are announced with their ends at once. From the third, the end is announced only after
an hour without a relapse, and until then nothing more is said. Six quiet hours wipe the count.
"""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

_PROMPT_OUTAGES = 2
_STEADY, _FORGOTTEN = timedelta(hours=1), timedelta(hours=6)


@dataclass(frozen=True, slots=True)
class Announced:
    """What the channel has been told of one subject."""

    is_down: bool = False
    outages: int = 0
    well_since: datetime | None = None

    @property
    def is_flapping(self) -> bool:
        return self.outages > _PROMPT_OUTAGES

    def failed(self, now: datetime) -> "Announced":
        if self.is_down:
            return replace(self, well_since=None)
        return Announced(True, 1 if self.is_forgotten(now) else self.outages + 1)

    def worked(self, now: datetime) -> "Announced":
        if not self.is_down:
            return self
        since = min(self.well_since or now, now)
        return Announced(self.is_flapping and now - since < _STEADY, self.outages, since)

    def is_forgotten(self, now: datetime) -> bool:
        return not self.is_down and (self.well_since is None or abs(now - self.well_since) > _FORGOTTEN)
