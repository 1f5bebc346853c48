"""Works out an asset's net change from the last state that somebody accepted.

If `amount >= 1` became `>= 50`, nobody has accepted that, and a deploy makes it `>= 51`, then the net change
is that `>= 1` became `>= 51`. For SQL it is found by comparing the accepted text with the new text. Other
changes are joined end to end.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from analysis.catalog.assets import Sql
from analysis.changes import Change, Kind
from analysis.changes.columns import retyped_on_return
from analysis.changes.definition import sql_changes
from analysis.changes.index import ChangeIndex
from analysis.changes.pair import Pair
from analysis.evidence.precedent import PastChange


@dataclass
class Net:
    """What one deploy comes to, and what it did to the unaccepted changes before it."""

    unrelated: list[Change]  # The steps that touch none of them.
    continued: list[Change] = field(default_factory=list)  # What those that it replaced have become.
    replaced: list[Change] = field(default_factory=list)
    reverted: list[Change] = field(default_factory=list)

    @property
    def changes(self) -> list[Change]:
        return [*self.unrelated, *self.continued]


def net_change(
    pair: Pair,
    steps: Sequence[Change],
    unaccepted: Sequence[Change],
    baselines: Mapping[str, Sequence[Sql]],
    old_sql: Sequence[Sql] = (),
    new_sql: Sequence[Sql] = (),
) -> Net:
    """Combines a deploy's steps with the unaccepted changes. Its SQL is the pair's, unless that is given."""
    net, waiting = Net(list(steps)), list(unaccepted)
    edits = [step for step in steps if step.baseline]
    keys = (change.baseline for change in unaccepted if edits and change.baseline in baselines)
    for key in dict.fromkeys(keys):
        was = sql_changes(replace(pair, after=pair.before, node=pair.earlier), baselines[key], old_sql)
        # One that can no longer be found, as when the schemas have changed, is left to be joined end to end.
        found = ChangeIndex(was)
        if earlier := dict.fromkeys(
            change for change in waiting if change.baseline == key and change in found
        ):
            waiting = [change for change in waiting if change not in earlier]
            _rebase(net, edits, list(earlier), was, sql_changes(pair, baselines[key], new_sql))
    unrelated, taken = ChangeIndex(net.unrelated), set[Change]()
    for change in waiting:
        if step := next((s for s in unrelated.near(change) if s not in taken and continues(s, change)), None):
            taken.add(step)
            net.continued += [whole] if (whole := _joined(change, step)) else []
            (net.replaced if whole else net.reverted).append(change)
    net.unrelated = [step for step in net.unrelated if step not in taken]
    return net


def _rebase(
    net: Net, edits: Sequence[Change], earlier: Sequence[Change], was: Sequence[Change], now: Sequence[Change]
) -> None:
    """Restates the edits that touch an `earlier` change. `was` and `now` are both against its baseline."""
    is_unreadable = any(change.unreadable for change in now)  # That brings no lost column back.
    in_edits, in_was, in_now, unrelated, continued = map(
        ChangeIndex, (edits, was, now, net.unrelated, net.continued)
    )
    touched = [c for c in earlier if c not in in_now and not (is_unreadable and c.kind.breaks)]
    if not touched:
        return
    # The baseline is also older than other changes, accepted or not. Edits to those are not this one's.
    in_touched = ChangeIndex(touched)
    others = ChangeIndex(change for change in was if change not in in_now and change not in in_touched)
    apart = {edit: other for edit in edits for other in others.near(edit) if continues(edit, other)}
    in_apart = ChangeIndex(apart)

    def goes_on(change: Change) -> bool:
        if change in in_edits:  # It reads the same from the baseline, as when a column is rewritten twice.
            return change in unrelated and any(_same_column(change, c) for c in in_touched.near(change))
        return not any(
            starts_alike(change, apart[e]) and ends_alike(change, e) for e in in_apart.near(change)
        )

    restated = [
        change for change in now if change.kind.moves_data and change not in in_was and goes_on(change)
    ]
    in_restated = ChangeIndex(restated)
    absorbed = ChangeIndex(edit for edit in edits if edit not in in_now and edit not in in_apart)
    net.unrelated = [step for step in net.unrelated if step not in absorbed and step not in in_restated]
    net.continued += [change for change in restated if change not in continued]
    for change in touched:
        is_undone = not restated or any(edit.undoes(change) for edit in in_edits.near(change))
        is_reverted = is_undone and not any(_same_column(later, change) for later in in_restated.near(change))
        (net.reverted if is_reverted else net.replaced).append(change)


def continues(later: Change, earlier: Change) -> bool:
    """Whether the later change takes the earlier one back, or goes on from where that left off."""
    return later.undoes(earlier) or later.supersedes(earlier)


def starts_alike(one: Change, other: Change) -> bool:
    return one.kind is other.kind and one.is_at_place_of(other) and one.before == other.before


def ends_alike(one: Change, other: Change) -> bool:
    return one.is_at_place_of(other) and one.after == other.after


def row_of(change: Change, rows: Sequence[PastChange]) -> PastChange:
    """Finds the step, among a deploy's rows in the history, that left a net change as it is."""
    return rows_of([change], rows)[0]


def rows_of(changes: Iterable[Change], rows: Sequence[PastChange]) -> list[PastChange]:
    """Finds that step for each of many net changes."""
    index, found = ChangeIndex(row.change for row in rows), []
    for change in changes:
        alike = [rows[at] for at in index.positions_near(change) if ends_alike(rows[at].change, change)]
        found.append(next((row for row in alike if row.change == change), (alike or rows)[0]))
    return found


def restated_rows(changes: Sequence[Change], rows: Sequence[PastChange]) -> list[PastChange]:
    """Returns each net change in the row of the step that left it as it is."""
    return [replace(row, change=change) for row, change in zip(rows_of(changes, rows), changes, strict=True)]


def _same_column(one: Change, other: Change) -> bool:
    return bool(one.column) and one.is_at_place_of(other)


def _joined(earlier: Change, later: Change) -> Change | None:
    """Returns the one change that two consecutive ones come to, or None if they cancel out."""
    if later.undoes(earlier) or earlier.before == later.after:
        return retyped_on_return(earlier, later) if earlier.kind is Kind.COLUMN_REMOVED else None
    head, found, tail = earlier.summary.rpartition(earlier.after or "\0")
    if later.kind is Kind.SERVING_CHANGED:
        summary = later.summary
    elif found and later.after:
        summary = head + later.after + tail
    else:
        summary = f"{earlier.summary}, and then {later.summary.partition(': ')[2]}"
    both = earlier.affected + later.affected if earlier.affected and later.affected else ()
    affected = earlier.affected if later.kind.breaks else tuple(dict.fromkeys(both))
    later = replace(later, moves_rows=earlier.moves_rows or later.moves_rows)
    later = replace(later, gains_key=earlier.gains_key or later.gains_key)
    return replace(
        later, before=earlier.before, summary=summary, affected=affected, baseline=earlier.baseline
    )
