"""Finds the changes that keep going back and forth, and how they settle.

The third flip gets a card that says so. Later ones are only recorded, until the asset has held still.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from analysis.changes import Change, Kind
from analysis.changes.facts import ChangeFacts, Flapping
from analysis.changes.index import ChangeIndex
from analysis.changes.literals import split
from analysis.changes.moves import without_dates
from analysis.evidence.precedent import PastChange
from analysis.findings import State
from analysis.findings.finding import Case

KEY_PREFIX = "flapping "

# A change flaps if it was also seen once within the first of these, or twice within the second.
_SOON, _REMEMBERED = timedelta(days=3), timedelta(days=30)
# How long it must hold to have settled. One that has flipped often may only be resting for the weekend.
_STILL, _STILL_AFTER_MANY, _MANY = timedelta(days=1), timedelta(days=3), 6


class Settled(NamedTuple):
    flapping: Flapping
    changes: list[Change]  # How the asset now differs from before it began to flap.
    last_finding: int


@dataclass(frozen=True)
class Flips:
    """The steps that sweeps have seen on one asset, oldest first."""

    rows: Sequence[PastChange]
    now: datetime

    def flapping(self, steps: Sequence[Change]) -> Flapping | None:
        """Says since when the steps have gone back and forth, if every one that moves data has."""
        flips = [self._flips_before(step) for step in steps if step.kind.moves_data]
        if not (flips and all(flips)):
            return None
        return Flapping(min(rows[0].seen_at for rows in flips), max(map(len, flips)) + 1)

    def card_for(self, step: Change, cases: Iterable[Case[ChangeFacts]]) -> Case[ChangeFacts] | None:
        """Returns the latest finding that has said that this step flaps."""
        told = (case for case in cases if is_flapping(case) and _identity(step) in self._identities(case))
        return max(told, key=lambda case: case.id, default=None)

    def settled(self, case: Case[ChangeFacts]) -> Settled | None:
        """Works out how a finding's changes have ended, once they have held still for long enough."""
        assert case.facts.flapping
        since, identities = case.facts.flapping.since, self._identities(case)
        flips = [row for row in self.rows if row.seen_at >= since and _identity(row.change) in identities]
        times = sorted({row.seen_at for row in flips})
        if not times:
            return None  # It was filed after the history was read.
        gaps = [later - at for at, later in pairwise(times) if times[-1] - later < _REMEMBERED]
        least = _STILL_AFTER_MANY if len(times) >= _MANY else _STILL
        if self.now - times[-1] < max(least, 2 * max(gaps, default=least)):
            return None
        standing = []
        for change in case.facts.changes:
            last = next(
                (row.change for row in reversed(self.rows) if _is_related(row.change, change)), change
            )
            if _identity(last) == _identity(change):
                standing.append(change)
            elif _identity(last) in identities and _values(last)[1] != _values(change)[0]:
                standing.append(last)  # It went round more than two states.
        flapping = replace(case.facts.flapping, flips=len(times), ended_at=times[-1])
        return Settled(flapping, standing, max(row.finding_id or 0 for row in flips))

    @cached_property
    def _index(self) -> ChangeIndex:
        return ChangeIndex(row.change for row in self.rows)

    def _flips_before(self, step: Change) -> list[PastChange]:
        near = map(self.rows.__getitem__, self._index.positions_near(step))
        recent = (row for row in near if self.now - row.seen_at <= _REMEMBERED)
        related = [row for row in recent if _is_related(row.change, step)]
        same = [row for row in related if _identity(row.change) == _identity(step)]
        # Two edits that show no values look alike, but only what has been taken back can flip.
        if not same or related[-1] is same[-1]:
            return []
        is_often = len(same) > 1 or self.now - same[-1].seen_at <= _SOON
        return related[related.index(same[0]) :] if is_often else []

    def _identities(self, case: Case[ChangeFacts]) -> set[object]:
        """Lists the steps of the cycle that a finding told of."""
        assert case.facts.flapping
        since, until = case.facts.flapping.since, case.finding.found_at
        earlier = (row.change for row in self.rows if since <= row.seen_at <= until)
        return {_identity(c) for c in earlier if any(_is_related(c, told) for told in case.facts.changes)}


def is_flapping(case: Case[ChangeFacts]) -> bool:
    """Whether its card stands for the flips that are still coming. A resolved one is an all-clear."""
    flapping = case.facts.flapping
    is_standing = case.state in (State.OPEN, State.DISMISSED) or case.is_ongoing
    return bool(flapping and not flapping.ended_at and is_standing)


def is_new_break(proof: str, cases: Iterable[Case[ChangeFacts]]) -> bool:
    """Whether a flip is proven to break something that no card of the flapping has named."""
    return bool(proof) and not any(is_flapping(case) and case.facts.evidence.proof == proof for case in cases)


def _identity(change: Change) -> tuple[object, ...]:
    return change.kind, (change.column or "").casefold(), change.data_type.casefold(), _values(change)


def _values(change: Change) -> tuple[str | None, ...]:
    """Returns its two sides, without the dates and run ids that are not what changed."""
    sides = (change.before, change.after)
    if not change.baseline:
        return sides
    undated = tuple(side and without_dates(side) for side in sides)
    if None in sides and change.kind is Kind.SQL_CHANGED:
        return tuple(side and " ".join(split(side).shape) for side in sides)
    return sides if undated[0] == undated[1] else undated


def _is_related(one: Change, other: Change) -> bool:
    """Whether two changes are to the same thing: of the same or the opposite kind, with a state in common."""
    if one.kind not in (other.kind, other.kind.opposite) or not replace(one, urn=other.urn).is_at_place_of(
        other
    ):
        return False
    states = [set(_values(change)) - {None} for change in (one, other)]
    return bool(states[0] & states[1]) or not any(states)
