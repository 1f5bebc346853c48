"""How long a shrunken catalog is waited for, before it is taken as it is."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from analysis.losses import Shrinkage

# How long the same number of entities must stay missing to count as deleted.
_UNEXPLAINED, _SOFT_DELETED, _LAST_FEW = timedelta(hours=6), timedelta(hours=1), timedelta(minutes=30)
GRADUAL = _UNEXPLAINED  # Losses within this time add up.
_DRIFT = 0.1  # A live catalog never holds quite still.


@dataclass(frozen=True)
class Outage:
    told_at: datetime  # When its notice was written. The notice's button carries this.
    told: int  # How many entities were missing then.
    fewest: int  # The fewest that have been missing since.
    steady_since: datetime
    steady: int  # How many have been missing for that long.
    counts_soft_deletions: bool
    accepted_by: str = ""  # The approver who said that they were deleted on purpose.

    @classmethod
    def begin(cls, missing: int, counts_soft_deletions: bool, now: datetime) -> "Outage":
        return cls(now, missing, missing, now, missing, counts_soft_deletions)

    @property
    def id(self) -> str:
        return f"{self.told_at.isoformat()} {self.told}"

    def after(self, missing: int, shrinkage: Shrinkage | None, now: datetime) -> "Outage":
        """The outage after another sweep. The wait starts again while the catalog refills or drains."""
        has_moved = shrinkage and (shrinkage.is_empty or abs(missing - self.steady) > _DRIFT * self.steady)
        if has_moved or missing < self.fewest or now < self.steady_since:
            # A catalog that has drained again is followed from there as it refills.
            fewest = missing if has_moved else min(missing, self.fewest)
            return replace(self, fewest=fewest, steady_since=now, steady=missing)
        return self

    def has_outgrown_notice(self, missing: int) -> bool:
        """An approver's click covers what the notice told of, and no larger loss."""
        return missing > (1 + _DRIFT) * self.told

    def has_waited(self, shrinkage: Shrinkage | None, many_are_missing: bool, now: datetime) -> bool:
        """Without `shrinkage`, the catalog is nearly whole again and only the rest is waited for."""
        wait = patience(shrinkage) if shrinkage else _UNEXPLAINED if many_are_missing else _LAST_FEW
        return wait is not None and now - self.steady_since >= wait


def patience(shrinkage: Shrinkage) -> timedelta | None:
    """How long the loss must hold steady to be believed. An empty catalog never is."""
    if shrinkage.is_empty:
        return None
    return _SOFT_DELETED if shrinkage.is_explicit and not shrinkage.is_nearly_all else _UNEXPLAINED
