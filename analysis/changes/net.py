"""Works out an asset's net change from the last state that somebody accepted.

If `amount >= 1` became `>= 50`, nobody has accepted that, and a deploy makes it `>= 51`, then the net change
is that `>= 1` became `>= 51`. For SQL it is found by comparing the accepted text with the new text. Other
changes are joined end to end.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Self

from analysis.catalog.assets import Sql
from analysis.changes import Change, Kind
from analysis.changes.definition import sql_changes
from analysis.changes.facts import ChangeFacts
from analysis.changes.pair import Pair
from analysis.evidence.precedent import PastChange
from analysis.findings.finding import Case
from analysis.findings.states import State

UNACCEPTED = (State.OPEN, State.QUIET)


@dataclass
class Net:
    """What one deploy comes to, and what it did to the unaccepted changes before it."""

    changes: list[Change]
    replaced: list[Change] = field(default_factory=list)
    reverted: list[Change] = field(default_factory=list)


@dataclass(frozen=True)
class Earlier:
    """The changes to one asset that a new deploy is held against."""

    unaccepted: list[Change]  # Nobody has decided them, or their incident is still open.
    flagged: list[tuple[Change, int]]  # People found them harmful, in this finding. Undoing one is a repair.
    approved: list[tuple[Change, int]]  # Those with an open incident, even if they have been edited since.

    @classmethod
    def among(
        cls, cases: Sequence[Case[ChangeFacts]], blamed: Collection[int | None], since: datetime
    ) -> Self:
        """Sorts an asset's findings. A decided change from before `since` has become the normal state."""
        earlier, decided = cls([], [], []), [case for case in cases if case.state not in UNACCEPTED]
        for case in cases:
            is_recent = case.finding.found_at > since and case.state is not State.WITHDRAWN
            is_harmful = is_recent and (case.state in (State.APPROVED, State.RESOLVED) or case.id in blamed)
            for change in (change for change in case.facts.changes if change.kind.moves_data):
                is_open = case.state in UNACCEPTED or (is_recent and case.is_ongoing)
                if is_open and not ended_by(case, change, cases):
                    earlier.unaccepted.append(change)
                if is_harmful and not ended_by(case, change, decided):
                    earlier.flagged.append((change, case.id))
                if is_recent and case.is_ongoing:
                    earlier.approved.append((change, case.id))
        return earlier

    def is_repaired_by(self, change: Change) -> bool:
        return any(change.undoes(flagged) for flagged, _ in self.flagged)

    def is_undone_by(self, change: Change) -> bool:
        return self.is_repaired_by(change) or any(map(change.undoes, self.unaccepted))

    def repairs(self, net: Net, seen: Sequence[PastChange]) -> tuple[tuple[Change, int | None], ...]:
        """Pairs each step that takes something back with the decided finding to tell of it, if any."""
        repairs: list[tuple[Change, int | None]] = [
            (row_of(change, seen).change, number)
            for change in net.changes
            for flagged, number in self.flagged
            if change.undoes(flagged)
        ]
        for reverted in net.reverted:
            step = row_of(replace(reverted, after=reverted.before), seen).change
            told = [number for change, number in self.approved if starts_alike(change, reverted)]
            repairs += [(step, number) for number in told] or [(step, None)]
        return tuple(dict.fromkeys(repairs))


def net_change(
    pair: Pair, steps: Sequence[Change], unaccepted: Sequence[Change], baselines: Mapping[str, Sequence[Sql]]
) -> Net:
    """Combines one deploy's `steps` with the earlier changes to the asset that nobody has accepted."""
    net, compared = Net(list(steps)), set[Change]()
    edits = [step for step in steps if step.baseline]
    for key in dict.fromkeys(
        change.baseline for change in unaccepted if edits and change.baseline in baselines
    ):
        until_now = sql_changes(replace(pair, after=pair.before, node=pair.earlier), baselines[key])
        # One that can no longer be found, as when the schemas have changed, is left to be joined end to end.
        earlier = [change for change in unaccepted if change.baseline == key and _is_in(change, until_now)]
        compared.update(earlier)
        if earlier:
            _rebase(net, edits, earlier, until_now, sql_changes(pair, baselines[key]))
    for change in (change for change in unaccepted if change not in compared):
        if step := next((step for step in net.changes if continues(step, change)), None):
            whole = joined(change, step)
            net.changes = [other for other in net.changes if other is not step] + ([whole] if whole else [])
            (net.replaced if whole else net.reverted).append(change)
    return net


def _rebase(
    net: Net, edits: Sequence[Change], earlier: Sequence[Change], was: Sequence[Change], now: Sequence[Change]
) -> None:
    """Restates the edits that touch an `earlier` change. `was` and `now` are both against its baseline."""
    if not (touched := [change for change in earlier if not _is_in(change, now)]):
        return
    # The baseline is also older than some changes that have been accepted since. Edits to those stay edits.
    others = [change for change in was if not _is_in(change, [*now, *touched])]
    apart = {edit: other for edit in edits for other in others if continues(edit, other)}
    restated = [
        change
        for change in now
        if not _is_in(change, [*was, *edits])
        if not any(starts_alike(change, other) and _ends_alike(change, edit) for edit, other in apart.items())
    ]
    # An edit that reads the same from the baseline is from now on compared with that.
    restated += [change for change in now if _is_in(change, edits) and not _is_in(change, was)]
    absorbed = [edit for edit in edits if not _is_in(edit, [*now, *apart])]
    net.changes = [
        *(change for change in net.changes if not _is_in(change, [*absorbed, *restated])),
        *restated,
    ]
    for change in touched:
        goes_on = any(later.is_at_place_of(change) or not _is_in(later, edits) for later in restated)
        is_reverted = not goes_on or any(edit.undoes(change) for edit in edits)
        (net.reverted if is_reverted else net.replaced).append(change)


def continues(later: Change, earlier: Change) -> bool:
    """Whether the later change takes the earlier one back, or goes on from where that left off."""
    return later.undoes(earlier) or later.supersedes(earlier)


def joined(earlier: Change, later: Change) -> Change | None:
    """Returns the one change that two consecutive ones come to, or None if they cancel out."""
    if later.undoes(earlier) or earlier.before == later.after:
        return None
    head, found, tail = earlier.summary.rpartition(earlier.after or "\0")
    if later.kind is Kind.SERVING_CHANGED:
        summary = later.summary
    elif found and later.after:
        summary = head + later.after + tail
    else:
        summary = f"{earlier.summary}, and then {later.summary.partition(': ')[2]}"
    affected = tuple(dict.fromkeys(earlier.affected + later.affected)) * bool(
        earlier.affected and later.affected
    )
    return replace(
        later,
        before=earlier.before,
        summary=summary,
        affected=earlier.affected if later.kind.breaks else affected,
        baseline=earlier.baseline,
    )


def starts_alike(one: Change, other: Change) -> bool:
    return one.kind is other.kind and one.is_at_place_of(other) and one.before == other.before


def ended_by(
    case: Case[ChangeFacts], change: Change, cases: Iterable[Case[ChangeFacts]]
) -> Case[ChangeFacts] | None:
    """Returns the later finding, of those on the same asset, whose deploy replaced or reverted the change."""
    later = [other for other in cases if other.id > case.id]
    recorded = next((c for c in later if change in (*c.facts.replaces, *c.facts.reverts)), None)
    # Each deploy was compared with the SQL from before this change, unless it counted as accepted then.
    if recorded or (change.baseline and case.state in UNACCEPTED and not case.decisions):
        return recorded
    standing = (other for other in later if other.state is not State.WITHDRAWN)
    return next((c for c in standing if any(continues(step, change) for step in c.facts.changes)), None)


def row_of(change: Change, rows: Sequence[PastChange]) -> PastChange:
    """Finds the step, among a deploy's rows in the history, that left a net change as it is."""
    alike = [row for row in rows if _ends_alike(row.change, change)]
    return next((row for row in alike if row.change == change), (alike or rows)[0])


def _ends_alike(one: Change, other: Change) -> bool:
    return one.is_at_place_of(other) and one.after == other.after


def _is_in(change: Change, changes: Iterable[Change]) -> bool:
    """Whether it is among them, apart from the columns that it affects, which grow as others are added."""
    return any(replace(other, affected=change.affected) == change for other in changes)
