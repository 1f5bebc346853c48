"""Tells from an asset's findings which of its changes are unaccepted, and which were found harmful."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import groupby
from typing import NamedTuple, Self

from analysis.catalog.assets import Sql
from analysis.changes import Change
from analysis.changes.assess import NO_LONGER_IN_CATALOG
from analysis.changes.facts import ChangeFacts
from analysis.changes.index import ChangeIndex
from analysis.changes.net import Net, continues, ends_alike, net_change, rows_of, starts_alike
from analysis.changes.pair import Pair
from analysis.evidence.precedent import PastChange
from analysis.findings import State
from analysis.findings.finding import Case

UNACCEPTED = (State.OPEN, State.QUIET)

Flagged = tuple[Change, Case[ChangeFacts]]


@dataclass(frozen=True)
class Earlier:
    """The changes to one asset that a new deploy is held against."""

    unaccepted: list[Flagged] = field(default_factory=list)  # Undecided, or their incident is still open.
    harmful: list[Flagged] = field(default_factory=list)  # Undoing one is a repair, which needs no card.
    once_harmful: list[Change] = field(default_factory=list)  # Those that have long been the normal state.
    ongoing: list[Flagged] = field(default_factory=list)  # With an open incident, even if edited since.

    @classmethod
    def among(
        cls, cases: Sequence[Case[ChangeFacts]], blamed: Collection[int | None], since: datetime
    ) -> Self:
        """Sorts an asset's findings. What was settled before `since` has become the normal state."""
        earlier, decided = cls(), [case for case in cases if not _is_undecided(case)]
        for case in cases:
            settled_at = max([case.finding.found_at, *(made.at for made in case.decisions)])
            is_blamed = case.id in blamed and case.state is not State.WITHDRAWN
            is_harmful = is_blamed or case.state in (State.APPROVED, State.RESOLVED)
            ended = ended_by(case, cases) if _is_undecided(case) or case.is_ongoing else None
            ended_for_good = ended_by(case, decided) if is_harmful else {}
            for change in (change for change in case.facts.changes if change.kind.moves_data):
                if ended is not None and change not in ended:
                    earlier.unaccepted.append((change, case))
                if is_harmful and change not in ended_for_good:
                    if case.state is State.APPROVED or settled_at > since:
                        earlier.harmful.append((change, case))
                    else:
                        earlier.once_harmful.append(change)
                if case.is_ongoing:
                    earlier.ongoing.append((change, case))
        return earlier

    def compared_with(self, steps: Sequence[Change]) -> list[Change]:
        """Lists what the steps are netted against. A harmful change is among it if one seems to undo it."""
        near = ChangeIndex(steps).near
        undone = (change for change, _ in self.harmful if any(step.undoes(change) for step in near(change)))
        return list(dict.fromkeys([*(change for change, _ in self.unaccepted), *undone]))

    def is_undone_by(self, step: Change) -> bool:
        return any(step.undoes(change) for change, _ in (*self.unaccepted, *self.harmful))

    def news(self, net: Net, steps: Sequence[Change]) -> list[Change]:
        """Returns the changes that deserve a card: all but repairs, and any harmful one that has returned."""
        once_harmful, harms = ChangeIndex(self.once_harmful), ChangeIndex(harm for harm, _ in self.harmful)
        changes = set(net.changes)
        returned = (step for step in steps if step in once_harmful and step not in changes)
        return [*(c for c in net.changes if not any(map(c.undoes, harms.near(c)))), *returned]

    def repairs(self, net: Net, seen: Sequence[PastChange]) -> tuple[tuple[Change, int | None], ...]:
        """Pairs each step that takes something back with the decided finding to tell of it, if any."""
        flagged = [*self.ongoing, *self.harmful]
        harms, index = (ChangeIndex(change for change, _ in each) for each in (self.harmful, flagged))
        repairs: list[tuple[Change, int | None]] = [
            (row.change, case.id)
            for change, row in zip(net.changes, rows_of(net.changes, seen), strict=True)
            for harm, case in map(self.harmful.__getitem__, harms.positions_near(change))
            if change.undoes(harm)
        ]
        steps = rows_of((replace(reverted, after=reverted.before) for reverted in net.reverted), seen)
        for reverted, row in zip(net.reverted, steps, strict=True):
            near = map(flagged.__getitem__, index.positions_near(reverted))
            told = (case.id for change, case in near if starts_alike(change, reverted))
            repairs += [(row.change, number) for number in told] or [(row.change, None)]
        return tuple(dict.fromkeys(repairs))


class Remainder(NamedTuple):
    """What later deploys have left of an undecided finding's changes."""

    changes: list[Change]
    is_replaced: bool  # It has lost one to another finding, rather than to a revert.

    @classmethod
    def of(cls, case: Case[ChangeFacts], cases: Sequence[Case[ChangeFacts]]) -> Self:
        ends = ended_by(case, cases)
        return cls(
            [change for change in dict.fromkeys(case.facts.changes) if change not in ends],
            not all(ends.values()),
        )

    def without(self, told: Sequence[Change], counts_as_replaced: bool = True) -> "Remainder":
        """Drops the changes that end as one of those that another finding has `told`."""
        near = ChangeIndex(told).near
        kept = [change for change in self.changes if not any(ends_alike(change, c) for c in near(change))]
        return Remainder(kept, self.is_replaced or (counts_as_replaced and kept != self.changes))


def merge_reopened(
    remainders: Mapping[int, Remainder], reopened: int, replayed: list[Change], absorbed: Sequence[Change]
) -> dict[int, Remainder]:
    """Gives a reopened finding what `replay` found. Of two that then tell one change, the older keeps it."""
    older = [change for number, left in remainders.items() if number < reopened for change in left.changes]
    whole = remainders[reopened]._replace(changes=replayed).without(older)
    newer = {n: left.without(absorbed, bool(whole.changes)) for n, left in remainders.items() if n > reopened}
    return {**remainders, reopened: whole, **newer}


class _Deploy(NamedTuple):
    state: State
    replaces: set[Change]
    reverts: set[Change]
    steps: ChangeIndex


def ended_by(case: Case[ChangeFacts], cases: Iterable[Case[ChangeFacts]]) -> dict[Change, bool]:
    """Maps each change that a later finding's deploy has ended to whether that was a revert."""
    later = [
        _Deploy(
            other.state, set(other.facts.replaces), set(other.facts.reverts), ChangeIndex(other.facts.changes)
        )
        for other in cases
        if other.id > known_through(case)
    ]
    ends = {}
    for change in case.facts.changes if later else ():
        found = [each for each in later if change in each.replaces or change in each.reverts]
        # An undecided edit was compared with each later deploy. Any other is known only by what follows it.
        if not (found or (_is_undecided(case) and (change.baseline or case.decisions))):
            standing = (each for each in later if each.state is not State.WITHDRAWN)
            found = [each for each in standing if any(continues(s, change) for s in each.steps.near(change))]
        for _, replaces, reverts, steps in found[:1]:
            is_undone = change in reverts or any(step.undoes(change) for step in steps.near(change))
            ends[change] = is_undone and change not in replaces
    return ends


def known_through(case: Case[ChangeFacts]) -> int:
    """Returns the id of the last finding whose deploy this one's changes include."""
    return max(case.id, case.facts.replayed_through)


def replay(
    pair: Pair, changes: Sequence[Change], later: Sequence[PastChange], baselines: Mapping[str, Sequence[Sql]]
) -> tuple[list[Change], list[Change]]:
    """Carries a reopened finding's changes through the deploys that came while they counted as accepted.

    Returns what they have become, and the steps that are now part of that.
    """
    deploys = [[row.change for row in rows] for _, rows in groupby(later, lambda row: row.finding_id)]
    versions = [
        next((baselines.get(step.baseline, ()) for step in steps if step.baseline), ()) for steps in deploys
    ]
    absorbed: list[Change] = []
    reverted: list[Change] = []
    for number, steps in enumerate(deploys):
        following = next(filter(None, versions[number + 1 :]), ())
        net = net_change(pair, steps, changes, baselines, versions[number], following)
        near, ended = ChangeIndex(reverted).near, {*net.replaced, *net.reverted}
        again = [step for step in net.unrelated if any(starts_alike(step, change) for change in near(step))]
        changes = [*(change for change in changes if change not in ended), *net.continued, *again]
        apart = set(net.unrelated).difference(again)
        absorbed += [step for step in steps if step not in apart]
        reverted += net.reverted
    return list(changes), absorbed


def _is_undecided(case: Case) -> bool:
    """Whether nobody has decided it. One that went with its asset opens again when that returns."""
    return case.state in UNACCEPTED or (
        case.state is State.WITHDRAWN and case.note.endswith(NO_LONGER_IN_CATALOG)
    )
