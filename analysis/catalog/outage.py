"""Tracks a catalog outage: which assets are missing, and how long to wait before believing the loss."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from analysis.catalog.assets import Asset
from analysis.catalog.losses import (
    EntityGroup,
    Shrinkage,
    count_additions,
    find_losses,
    linked_urns,
    total_in,
    within,
)

# How long the same number of entities must stay missing to count as deleted.
_UNEXPLAINED, _SOFT_DELETED, _LAST_FEW = timedelta(hours=6), timedelta(hours=1), timedelta(minutes=30)
GRADUAL = _UNEXPLAINED  # Losses within this time add up.
_DRIFT = 0.1  # A live catalog never holds quite still.
_USUAL_GAP = timedelta(minutes=30)  # This much of the time between two sweeps always counts.
_MANY_SOFT_DELETED = 5


@dataclass(frozen=True)
class Missing:
    """What one reading of DataHub lacks during an outage."""

    groups: frozenset[EntityGroup]  # Those that have fallen short since it began.
    counted: frozenset[str]  # The entities of those groups. Only these measure the outage.
    awaited: frozenset[str]  # With the losses elsewhere that nobody has explained, which may be part of it.
    counts_soft_deletions: bool
    replaced: int  # How many entities those groups have gained since it began.

    def number(self, earlier: int) -> int:
        """Count the missing entities. Replacements offset only the growth beyond the `earlier` count."""
        return max(len(self.counted) - self.replaced, min(len(self.counted), earlier))


@dataclass(frozen=True)
class LossTracker:
    told_at: datetime  # When its notice was written. The notice's button carries this.
    told: int  # How many entities were missing then.
    stops_reports: bool  # Its notice said that no change at all is reported.
    groups: tuple[EntityGroup, ...]
    counts_soft_deletions: bool
    fewest: int  # The fewest that have been missing since.
    steady: int  # How many have been missing for `steady_seconds`.
    swept_at: datetime
    steady_seconds: float = 0
    gap_seconds: float = 0  # The time between the last two sweeps.
    added: tuple[tuple[EntityGroup, int], ...] = ()  # How many entities the mirror has gained meanwhile.
    accepted_by: str = ""  # The approver who said that they were deleted on purpose.

    @classmethod
    def begin(cls, missing: Missing, stops_reports: bool, now: datetime) -> "LossTracker":
        number, groups = len(missing.counted), tuple(sorted(missing.groups))
        return cls(now, number, stops_reports, groups, missing.counts_soft_deletions, number, number, now)

    @property
    def id(self) -> str:
        return f"{self.told_at.isoformat()} {self.told}"

    def after(self, missing: Missing, shrinkage: Shrinkage | None, now: datetime) -> "LossTracker":
        """Update the outage after a sweep. The wait restarts while the catalog refills or drains.

        A gap between sweeps counts only as far as the gap before it was as long. So neither a jump of the
        clock nor a stop of the bot passes for hours in which the loss was seen to hold steady.
        """
        number, gap = missing.number(self.steady), max((now - self.swept_at).total_seconds(), 0)
        watched = min(gap, max(self.gap_seconds, _USUAL_GAP.total_seconds()))
        latest = replace(
            self,
            groups=tuple(sorted(missing.groups)),
            counts_soft_deletions=missing.counts_soft_deletions,
            swept_at=now,
            steady_seconds=self.steady_seconds + watched,
            gap_seconds=gap,
        )
        has_drifted = abs(number - self.steady) > _DRIFT * self.steady or latest.groups != self.groups
        # A catalog that has drained again is followed from there as it refills.
        if (shrinkage and (shrinkage.is_empty or has_drifted)) or number < self.fewest:
            return replace(latest, fewest=number, steady=number, steady_seconds=0)
        return latest

    def with_added(self, more: Mapping[EntityGroup, int]) -> "LossTracker":
        return replace(self, added=tuple(sorted((Counter(dict(self.added)) + Counter(more)).items())))

    def has_outgrown_notice(self, missing: Missing) -> bool:
        """Tell whether the loss has grown past what the notice said, which is all that approval covers."""
        return missing.number(self.told) > (1 + _DRIFT) * self.told

    def has_waited(self, shrinkage: Shrinkage | None, many_are_missing: bool) -> bool:
        """Tell whether the loss has held steady long enough. No `shrinkage` means nearly recovered."""
        wait = required_wait(shrinkage) if shrinkage else _UNEXPLAINED if many_are_missing else _LAST_FEW
        return wait is not None and self.steady_seconds >= wait.total_seconds()


def find_missing(
    known: Mapping[str, Asset],
    changed: Mapping[str, Asset],
    gone: Collection[str],
    settling: Iterable[str],
    shrinkage: Shrinkage | None,
    outage: LossTracker | None,
) -> Missing:
    """Find what an outage still lacks. In an affected group, lost labels or edges count as missing too."""
    groups = frozenset(outage.groups if outage else ()).union(shrinkage.groups if shrinkage else ())
    losses, with_labels = find_losses(known, changed, gone), find_losses(known, changed, gone, True)
    counted = within(groups, {*with_labels.unexplained, *settling})
    deleted = within(groups, losses.soft_deleted)
    counts_soft_deletions = bool(outage and outage.counts_soft_deletions) or bool(
        shrinkage and (shrinkage.is_explicit or len(deleted) >= _MANY_SOFT_DELETED)
    )
    if counts_soft_deletions:
        counted |= deleted
    added = count_additions(known, changed, losses) + Counter(dict(outage.added if outage else ()))
    replaced = total_in(groups, added)
    return Missing(groups, frozenset(counted), losses.unexplained | counted, counts_soft_deletions, replaced)


def to_keep(known: Mapping[str, Asset], changed: Mapping[str, Asset], missing: Missing) -> set[str]:
    """Return the assets to keep as last seen: the missing, and those that lost their link to one."""
    unlinked = (
        urn
        for urn, now in changed.items()
        if urn in known and not missing.awaited.isdisjoint(linked_urns(known[urn]) - linked_urns(now))
    )
    return {*missing.awaited, *unlinked}


def required_wait(shrinkage: Shrinkage) -> timedelta | None:
    """Return how long the loss must hold steady to be believed. An empty catalog never is."""
    if shrinkage.is_empty:
        return None
    return _SOFT_DELETED if shrinkage.is_explicit and not shrinkage.is_nearly_all else _UNEXPLAINED
