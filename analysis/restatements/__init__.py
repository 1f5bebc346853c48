"""A restatement is a change to many of a metric's closed periods at once, as when a table is rebuilt."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from analysis.metrics import Reading


class Correction(NamedTuple):
    """One period's value before and after. None stands for a period without a row."""

    at: datetime
    before: float | None
    after: float | None

    @property
    def change(self) -> float:
        return (self.after or 0) - (self.before or 0)

    @property
    def share(self) -> float:
        """The size of the change, as a share of the value before. A change from nothing counts as 1."""
        return abs(self.change / self.before) if self.before else float(bool(self.change))


@dataclass(frozen=True)
class Comparison:
    """One series as its source now gives it, and how that differs from an earlier history."""

    name: str
    measure: str  # The column that it is a segment of. Only series of one measure can be added up.
    step: timedelta
    readings: Sequence[Reading]
    corrections: Sequence[Correction] = ()  # Oldest first.
    added: frozenset[datetime] = frozenset()  # The periods that had no row at the last read.
    usual_days: float = 0  # How many days' worth of corrections one read of it usually brings.
    vouched_until: datetime | None = None  # A person has said that the history up to here is right.
    pruned_until: datetime | None = None  # Nothing up to here is kept or compared.

    def now(self, start: datetime, end: datetime) -> dict[datetime, float]:
        """Returns the present values in a span, both ends included."""
        first = bisect_left(self.readings, start, key=lambda reading: reading.at)
        return dict(self.readings[first : bisect_right(self.readings, end, key=lambda reading: reading.at)])

    def earlier(self, start: datetime, end: datetime) -> dict[datetime, float]:
        """Returns the earlier history's values in a span, oldest first."""
        values: dict[datetime, float | None] = {**self.now(start, end)}
        values |= dict.fromkeys(self.added)
        values |= {at: before for at, before, _ in self.corrections if start <= at <= end}
        return {at: value for at, value in sorted(values.items()) if value is not None}


class Extent(NamedTuple):
    """The first and the last closed period that one read of a metric gave."""

    start: datetime
    end: datetime


@dataclass(frozen=True)
class AcceptedHistory:
    """What a metric's restated periods read before, by series. All its other periods are as stored."""

    extent: Extent  # Of the last read before the restatement.
    values: dict[str, dict[datetime, float | None]] = field(default_factory=dict)
    # Set if the newest periods were restated. Later ones come from the same table, and were never right.
    trusted_until: datetime | None = None
