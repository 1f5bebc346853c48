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
from analysis.changes.net import Net, continues, ends_alike, is_in, net_change, row_of, starts_alike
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
            for change in (change for change in case.facts.changes if change.kind.moves_data):
                if (_is_undecided(case) or case.is_ongoing) and not ended_by(case, change, cases):
                    earlier.unaccepted.append((change, case))
                if is_harmful and not ended_by(case, change, decided):
                    if case.state is State.APPROVED or settled_at > since:
                        earlier.harmful.append((change, case))
                    else:
                        earlier.once_harmful.append(change)
                if case.is_ongoing:
                    earlier.ongoing.append((change, case))
        return earlier

    def compared_with(self, steps: Sequence[Change]) -> list[Change]:
        """Lists what the steps are netted against. A harmful change is among it if one seems to undo it."""
        undone = (change for change, _ in self.harmful if any(step.undoes(change) for step in steps))
        return list(dict.fromkeys([*(change for change, _ in self.unaccepted), *undone]))

    def is_undone_by(self, step: Change) -> bool:
        return any(step.undoes(change) for change, _ in (*self.unaccepted, *self.harmful))

    def news(self, net: Net, steps: Sequence[Change]) -> list[Change]:
        """Returns the changes that deserve a card: all but repairs, and any harmful one that has returned."""
        returned = (step for step in steps if is_in(step, self.once_harmful) and step not in net.changes)
        return [*(c for c in net.changes if not any(c.undoes(harm) for harm, _ in self.harmful)), *returned]

    def repairs(self, net: Net, seen: Sequence[PastChange]) -> tuple[tuple[Change, int | None], ...]:
        """Pairs each step that takes something back with the decided finding to tell of it, if any."""
        repairs: list[tuple[Change, int | None]] = [
            (row_of(change, seen).change, case.id)
            for change in net.changes
            for harm, case in self.harmful
            if change.undoes(harm)
        ]
        for reverted in net.reverted:
            step = row_of(replace(reverted, after=reverted.before), seen).change
            told = (case.id for c, case in (*self.ongoing, *self.harmful) if starts_alike(c, reverted))
            repairs += [(step, number) for number in told] or [(step, None)]
        return tuple(dict.fromkeys(repairs))


class Remainder(NamedTuple):
    """What later deploys have left of an undecided finding's changes."""

    changes: list[Change]
    is_replaced: bool  # It has lost one to another finding, rather than to a revert.

    @classmethod
    def of(cls, case: Case[ChangeFacts], cases: Sequence[Case[ChangeFacts]]) -> Self:
        ends = {change: ended_by(case, change, cases) for change in case.facts.changes}
        is_replaced = any(later and not _reverts(later.facts, change) for change, later in ends.items())
        return cls([change for change, later in ends.items() if not later], is_replaced)

    def without(self, told: Sequence[Change], counts_as_replaced: bool = True) -> "Remainder":
        """Drops the changes that end as one of those that another finding has `told`."""
        kept = [change for change in self.changes if not any(ends_alike(change, other) for other in told)]
        return Remainder(kept, self.is_replaced or (counts_as_replaced and kept != self.changes))


def merge_reopened(
    remainders: Mapping[int, Remainder], reopened: int, replayed: list[Change], absorbed: Sequence[Change]
) -> dict[int, Remainder]:
    """Gives a reopened finding what `replay` found. Of two that then tell one change, the older keeps it."""
    older = [change for number, left in remainders.items() if number < reopened for change in left.changes]
    whole = remainders[reopened]._replace(changes=replayed).without(older)
    newer = {n: left.without(absorbed, bool(whole.changes)) for n, left in remainders.items() if n > reopened}
    return {**remainders, reopened: whole, **newer}


def ended_by(
    case: Case[ChangeFacts], change: Change, cases: Iterable[Case[ChangeFacts]]
) -> Case[ChangeFacts] | None:
    """Returns the later finding, of those on the same asset, whose deploy replaced or reverted the change."""
    later = [other for other in cases if other.id > known_through(case)]
    recorded = next((c for c in later if change in (*c.facts.replaces, *c.facts.reverts)), None)
    # An undecided edit was compared with each later deploy. Any other is known only by what follows it.
    if recorded or (_is_undecided(case) and (change.baseline or case.decisions)):
        return recorded
    standing = (other for other in later if other.state is not State.WITHDRAWN)
    return next((c for c in standing if any(continues(step, change) for step in c.facts.changes)), None)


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
        again = [step for step in net.unrelated if any(starts_alike(step, change) for change in reverted)]
        changes = [*(c for c in changes if c not in (*net.replaced, *net.reverted)), *net.continued, *again]
        absorbed += [step for step in steps if step in again or step not in net.unrelated]
        reverted += net.reverted
    return list(changes), absorbed


def _reverts(later: ChangeFacts, change: Change) -> bool:
    is_undone = change in later.reverts or any(step.undoes(change) for step in later.changes)
    return is_undone and change not in later.replaces


def _is_undecided(case: Case) -> bool:
    """Whether nobody has decided it. One that went with its asset opens again when that returns."""
    return case.state in UNACCEPTED or (
        case.state is State.WITHDRAWN and case.note.endswith(NO_LONGER_IN_CATALOG)
    )
