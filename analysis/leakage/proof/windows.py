"""Windows over rows that are not yet bounded: harmless only if they look back along availability."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from analysis.leakage import Fault, SqlVerdict
from analysis.leakage.proof.anchors import anchors_in, column_names, key_advice
from analysis.leakage.proof.guards import LATE, GuardChecker
from analysis.leakage.proof.keys import NUMBERS_DECISIONS, alternatives, fixed_in, never_null_keys
from analysis.leakage.proof.neutrality import alone, ignores_repeats, null_doubt, over_none
from analysis.leakage.proof.relations import MAX_KEYS, Pending, RowSet
from analysis.leakage.proof.terms import (
    DECIDED,
    NULL,
    Faults,
    Op,
    Term,
    branches,
    choice,
    column,
    flag,
    make,
    opaque,
    rewriter,
    unpadded,
    within,
)
from analysis.leakage.proof.worlds import World

Given = tuple[tuple[Term, bool], ...]
_POSITIONAL = ("lag", "lead", "firstvalue", "lastvalue", "nthvalue")


def windowed(rows: RowSet, terms: Sequence[Term], checker: GuardChecker) -> tuple[RowSet, list[Term]]:
    added: list[Pending] = []
    keys = list(rows.keys)

    def mixed(term: Term) -> Term | None:
        if term.op is not Op.WINDOW:
            return None if term.unmixed else term
        window = make(Op.WINDOW, *map(rewrite, term.args), data=term.data)
        value = _value(window, rows, checker, added)
        if value.op is Op.ROW_NUMBER:
            keys.append(frozenset([value, *window.args[1].args]))
        return value

    rewrite = rewriter(mixed)
    values = list(map(rewrite, terms))
    pending = [each for each in rows.pending if each.undated or replace(each, undated=True) not in added]
    rows = replace(rows, pending=tuple(dict.fromkeys(pending + added)), keys=tuple(keys[-MAX_KEYS:]))
    return checker.settle(rows) if added else rows, values


def _value(window: Term, rows: RowSet, checker: GuardChecker, added: list[Pending]) -> Term:
    call, order = window.args[0], _order(window)
    if following := _next_availability(window, rows, added):
        return following
    faults = window.faults | _next_decision(window, rows, checker)
    unbounded = rows.marks
    reads = {read for read in window.reads if read.table and not (read.late and read in unbounded)}
    for pending in rows.pending:
        if pending.single:
            faults |= checker.differences(pending, rows, [*call.args, *window.args[1:]])
        elif (key := _backward_key(window, pending, checker)) is not None:
            reads |= pending.marks
            added += _horizons(key, pending, rows)
            if order and key is order[0] and order[1] == order[2]:
                added.append(replace(pending, undated=True))
        elif _ignores(window, pending, rows, checker):
            keys = make(Op.LIST, *window.args[1:])
            reads |= keys.reads if pending.pad else pending.marks
            if what := null_doubt(call, alone(call, checker.future(pending, rows)) or NULL, pending, rows):
                faults |= checker.doubt(pending, what, call.data.line)
        else:
            faults |= _mixing(window, pending, rows, checker)
    faults = faults or _other_decisions(window, rows, checker)
    decided = [DECIDED] if checker.mentions_decision(call) else []
    value = opaque([*map(column, reads), *decided], faults)
    if call.data.name != "rownumber":
        return value
    rising = [window.args[1], order[0]] if order and not order[1] and rows.pending and not faults else []
    is_whole = (
        not window.args[1].args and not window.reads_late and any(map(checker.is_time, window.args[2].args))
    )
    return make(Op.ROW_NUMBER, value, *rising, data=NUMBERS_DECISIONS if is_whole else None)


def _order(window: Term) -> tuple[Term, bool, bool] | None:
    """Returns the first key that orders a partition, whether it descends, and whether nulls come first."""
    _, partition, order = window.args
    keys = zip(order.args, window.data.descending, window.data.nulls_first, strict=True)
    return next((key for key in keys if key[0] not in partition.args), None)


def _backward_key(window: Term, pending: Pending, checker: GuardChecker) -> Term | None:
    """Returns the key by which no row that the window sees became available after the current one."""
    if pending.time is None:
        return None
    present = World(dict(pending.given), None, (), checker.is_decision)

    def is_availability(key: Term) -> bool:
        # A row number follows its own order, within its own partition.
        while key.op is Op.ROW_NUMBER and key.args[2:] and set(key.args[1].args) <= set(window.args[1].args):
            key = key.args[2]
        time = present.value(key)
        # Rows that were grouped by their day are bounded a whole day at a time.
        is_grain = pending.grain is not None and time is present.value(pending.grain)
        while (time.op is Op.TRUNCATE and is_grain) or _keeps_order(time):
            time = time.args[0]
        return time is pending.time

    for key in window.args[1].args:
        if is_availability(key) and not pending.pad:
            return key
    order = _order(window)
    if order is None or not window.data.is_known or not is_availability(order[0]):
        return None
    key, descending, nulls_first = order
    sees_later = window.data.before if descending else window.data.after
    sees_padding = pending.pad and nulls_first != descending and not window.args[1].reads & pending.marks
    return None if sees_later or sees_padding else key


def _keeps_order(time: Term) -> bool:
    return time.op is Op.EPOCH or (time.op is Op.SHIFT and not time.data.months)


def _horizons(key: Term, pending: Pending, rows: RowSet) -> Iterator[Pending]:
    """Yields the times that need a bound too, as a row of a union's other branch sees up to its time."""
    times = {each.time for each in rows.pending}
    stack: list[tuple[Term, Given]] = [(key, ())]
    while stack:
        time, given = stack.pop()
        if time.op is Op.IF and time.args[0].op is Op.FLAG:
            test, then, otherwise = time.args
            stack += [(then, (*given, (test, True))), (otherwise, (*given, (test, False)))]
        elif given and times.isdisjoint(within(time)) and (time is not NULL or not pending.pad):
            yield Pending(pending.site, time, pending.marks, given=given)


def _ignores(window: Term, pending: Pending, rows: RowSet, checker: GuardChecker) -> bool:
    """Says whether future rows count for nothing, as in a conditional aggregate."""
    call = window.args[0]
    if window.data.by_position and not (window.data.before and window.data.after and not window.args[2].args):
        return False
    future = checker.future(pending, rows)
    value = alone(call, future)
    empty = alone(call, checker.absent(pending)) if pending.pad else value
    is_ignored = value is not None and value is empty and call.data.name not in _POSITIONAL
    if undated := checker.undated(pending, rows):
        is_ignored = is_ignored and alone(call, undated) is value
    checker.used |= future.used if is_ignored else set()
    return is_ignored and (value is over_none(call) or not window.args[2].args)


def _next_availability(window: Term, rows: RowSet, added: list[Pending]) -> Term | None:
    """Evaluates `LEAD(available_at)`, which is null without the future, and otherwise in the future."""
    call, order = window.args[0], _order(window)
    if len(rows.pending) != 1 or order is None or window.faults or len(call.args) < 2:
        return None
    pending = rows.pending[0]
    if pending.pad or pending.given or not order[0] is call.args[1] is pending.time:
        return None
    if call.data.name != ("lag" if order[1] else "lead") or window.data.before == window.data.after:
        return None
    exists, time = flag(map(column, pending.marks)), opaque()
    site = replace(pending.site, meets_decision=False, settled=False)
    added.append(Pending(site, time, exists.identity, given=((exists, True),), pad=exists, single=True))
    return choice(exists, time, call.args[3] if len(call.args) > 3 else NULL)


def _next_decision(window: Term, rows: RowSet, checker: GuardChecker) -> Faults:
    """Faults a window that takes features from a later decision, the future of an earlier one."""
    call, order = window.args[0], _order(window)
    times = {anchor.time for anchor in rows.anchors} | checker.used
    if order is None or not call.reads_late or not (times := times.intersection(branches(order[0]))):
        return frozenset()
    sees_later = window.data.before if order[1] else window.data.after
    if not sees_later or all(fixed_in(rows, window.args[1].args, time) for time in times):
        return frozenset()
    table = min(read.table for read in call.reads if read.late)
    reason = f"`{call.data.snippet}` takes rows of `{table}` from a later decision than the row's own."
    return frozenset([Fault(SqlVerdict.LEAK, reason, table, checker.within, call.data.line)])


def _other_decisions(window: Term, rows: RowSet, checker: GuardChecker) -> Faults:
    """Faults a window that mixes bounded rows, unless within one decision or backwards in time."""
    call, order = window.args[0], _order(window)
    is_feature = window.reads_late
    for anchor in anchors_in(rows, checker):
        # Which rows a window counts or steps over is a feature too, where post-outcome rows decide that.
        counts_rows = bool(window.args[2].args) or call.data.snippet != "LIMIT"
        is_moved = is_feature or (
            counts_rows and (anchor.selects or (anchor.repeats and not ignores_repeats(call)))
        )
        if not is_moved or anchor.pooled or not anchor.time.reads.isdisjoint(checker.outer.reads):
            continue
        partition = window.args[1].args
        if fixed_in(rows, never_null_keys(rows, partition), anchor.time) or (
            order and _looks_back(window, order, anchor.time)
        ):
            continue
        table = min((read.table for read in window.reads if read.late), default=min(checker.late, default=""))
        reason = (
            f"`{call.data.snippet}` mixes rows of `{table}` that are bounded for different decisions, "
            "so that a later decision may move an earlier one. Partition by the decision time too"
            f"{key_advice(anchor.time, column_names(partition))}."
        )
        return frozenset([Fault(SqlVerdict.UNCHECKED, reason, table, checker.within, call.data.line)])
    return frozenset()


def _looks_back(window: Term, order: tuple[Term, bool, bool], time: Term) -> bool:
    """Says whether a window sees only the rows of decisions that are no later than the row's own."""
    key, descending, nulls_first = order
    if not window.data.is_known or (window.data.before if descending else window.data.after):
        return False
    while _keeps_order(key):
        key = key.args[0]
    # A time that an outer join left null sorts last, and then sees every decision.
    is_padded = unpadded(key) is not key and key.args[0].reads_late and nulls_first == descending
    times = {
        each.args[0] if each.op is Op.BELOW and not each.reads_late else each for each in alternatives(key)
    }
    return time in times and not is_padded


def _mixing(window: Term, pending: Pending, rows: RowSet, checker: GuardChecker) -> Faults:
    call, order = window.args[0].data, _order(window)
    what = f"`{call.snippet}` runs before any guard, and so sees {LATE}"
    if order and pending.time and not (window.data.before if order[1] else window.data.after):
        key = unpadded(order[0])
        if pending.time in within(key) and key.op not in (Op.TRUNCATE, Op.IF, Op.ROW_NUMBER):
            what = f"`{call.snippet}` runs before any guard, in an order that may let it see {LATE}"
            return checker.doubt(pending, what, call.line)
    return checker.blame(pending, rows, what, call.line or pending.site.line)
