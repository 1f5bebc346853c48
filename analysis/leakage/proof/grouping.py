"""GROUP BY and DISTINCT: what becomes of future rows when rows are combined."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from analysis.leakage.proof.anchors import anchors_in, feature_mark
from analysis.leakage.proof.arrays import is_packing, packed
from analysis.leakage.proof.guards import LATE, GuardChecker
from analysis.leakage.proof.keys import fixes
from analysis.leakage.proof.neutrality import alone, ignores_repeats, null_doubt, over_none
from analysis.leakage.proof.relations import GuardSite, Pending, RowSet, faults_in, lost
from analysis.leakage.proof.terms import (
    DECIDED,
    Faults,
    Op,
    Term,
    choice,
    column,
    flag,
    make,
    opaque,
    rewriter,
    unpadded,
    within,
)
from analysis.sql.algorithms import reachable

_EXISTS = f"Whether a group exists depends on {LATE}"


@dataclass(frozen=True)
class Grouping:
    keys: Sequence[Term]
    line: int | None
    partial: bool = False  # Some groups leave keys out, as with ROLLUP, or the keys are not certain.
    common: Sequence[Term] = ()  # The keys that no group then leaves out.


@dataclass
class _Outcome:
    """What one kind of future row does to the groups."""

    pending: list[Pending] = field(default_factory=list)
    faults: dict[Term, Faults] = field(default_factory=dict)  # By aggregate.
    exact: dict[Term, Term] = field(default_factory=dict)  # Aggregates that stand for an availability.
    cases: dict[Term, tuple[Term, Term]] = field(default_factory=dict)  # A flag, and the value if it holds.
    nulls: dict[Term, tuple[Term, Term]] = field(default_factory=dict)  # The same, where known rows are null.


def grouped(
    rows: RowSet, by: Grouping, terms: Sequence[Term], checker: GuardChecker
) -> tuple[RowSet, list[Term]]:
    """Returns the groups, and the terms as they stand for a group."""
    unmixed = [term for term in terms if term.unmixed]
    calls = [each for each in within(*unmixed) if each.op is Op.AGGREGATE]
    rows = rows.tainted(faults_in(by.keys))
    outcomes = [_outcome(each, rows, by, calls, checker) for each in rows.pending]

    def mixed(term: Term) -> Term | None:
        if term.op is Op.AGGREGATE:
            return _aggregated(term, rows, by, outcomes, checker)
        if term.unmixed:
            return None
        if term in by.keys:
            return choice(flag(), term) if by.partial else term
        # A column that is neither a key nor aggregated sits in an aggregate that is not known as one.
        loose = [each for each in rows.pending if _is_loose(term, by.keys, each)]
        what = "A function that may be an aggregate takes in rows of `{table}` that are not yet bounded"
        faults = frozenset().union(*(checker.doubt(each, what, by.line) for each in loose))
        return opaque([term], faults) if faults else opaque([term], op=Op.UNKNOWN) if by.partial else term

    values = list(map(rewriter(mixed), terms))
    pending = tuple(each for outcome in outcomes for each in outcome.pending)
    facts = rows.facts if by.keys and not by.partial else ()
    keys = () if by.partial else (frozenset(by.keys),)
    return replace(rows, pending=pending, facts=facts, keys=keys), values


def _touches(terms: Sequence[Term], pending: Pending) -> bool:
    return any(term.reads & pending.marks for term in terms)


def _is_loose(term: Term, keys: Sequence[Term], pending: Pending) -> bool:
    def is_unkeyed(each: Term) -> bool:
        return each not in keys and bool(each.reads & pending.marks)

    below = reachable([term], lambda each: each.args if is_unkeyed(each) else ())
    return any(not each.args and is_unkeyed(each) for each in below)


def _outcome(
    pending: Pending, rows: RowSet, by: Grouping, calls: Sequence[Term], checker: GuardChecker
) -> _Outcome:
    if pending.single:
        moved = checker.differences(pending, rows, by.keys)
        faults = {call: checker.differences(pending, rows, call.args) for call in calls}
        return _Outcome([lost(moved)] if moved else [], faults)
    keeps_groups = bool(pending.pad) and not pending.broken and not _touches(by.keys, pending)
    # Groups that are keyed by availability can still be bounded, each as a whole.
    timed = [key for key in dict.fromkeys(by.keys) if pending.time and pending.time in within(key)]
    if timed and not by.partial:
        grain = timed[0] if len(timed) == 1 else None
        return _Outcome([replace(pending, broken=bool(pending.pad), grain=grain)])
    outcome, is_total = _Outcome(), not by.keys and not by.partial
    only_future, real = flag(), flag()
    future, absent = checker.future(pending, rows), checker.absent(pending)
    undated = checker.undated(pending, rows)
    for call in calls:
        if keeps_groups and ignores_repeats(call) and not _touches(call.args, pending):
            continue
        value = alone(call, future)
        if undated and alone(call, undated) is not value:
            value = None
        empty = alone(call, absent) if pending.pad else over_none(call)
        if value is None or empty is None:
            outcome.faults[call] = _mixing(call, pending, rows, checker, is_padding=value is not None)
        elif value is not empty or not (keeps_groups or is_total):
            outcome.cases[call] = (only_future, choice(real, value, empty))
        if value is not None and (what := null_doubt(call, value, pending, rows)):
            # A group whose known values are all null is null without such a row. COALESCE can hide that.
            all_null, arrived = flag(), flag()
            outcome.nulls[call] = (all_null, choice(arrived, value))
            marks = all_null.identity | arrived.identity
            given = ((all_null, True), (arrived, True), (only_future, False))
            causes = checker.doubt(replace(pending, causes=frozenset()), what, call.data.line)
            outcome.pending.append(Pending(pending.site, None, marks, causes, given, arrived, single=True))
    checker.used |= future.used
    if by.keys and not by.partial and not pending.pad and (earliest := _earliest(pending, rows, calls)):
        time = opaque()
        site = replace(pending.site, meets_decision=False, settled=False)
        outcome.exact = {
            call: packed(call, time, rows, checker) if is_packing(call, pending) else time
            for call in earliest
        }
        outcome.pending.append(Pending(site, time, time.reads))
        outcome.faults |= {call: _mixing(call, pending, rows, checker) for call in outcome.cases}
        return replace(outcome, cases={})
    causes = checker.blame(pending, rows, _EXISTS, by.line)
    ghost = Pending(pending.site, None, only_future.identity | real.identity, causes)
    ghost = replace(ghost, given=((only_future, True), (real, True)))
    if keeps_groups or is_total:
        if outcome.cases:
            what = f"An aggregate tells a decision that has only {LATE} from one that has none"
            causes = checker.blame(pending, rows, what, next(iter(outcome.cases)).data.line)
            outcome.pending.append(replace(ghost, causes=causes, pad=real, single=True))
    elif pending.pad or (pending.causes and not pending.given):
        outcome.pending.append(lost(causes))
    else:
        outcome.pending.append(ghost)
    return outcome


def _earliest(pending: Pending, rows: RowSet, calls: Sequence[Term]) -> list[Term]:
    """Finds the calls that date a group by its first row: MIN of availability, and arrays that hold it."""
    if len(rows.pending) > 1 or pending.given:
        return []
    minima = (call for call in calls if call.data.name == "min")
    found = [call for call in minima if call.args[0].op is Op.CONSTANT and call.args[1:] == (pending.time,)]
    return found + [call for call in calls if is_packing(call, pending)]


def _mixing(
    call: Term, pending: Pending, rows: RowSet, checker: GuardChecker, is_padding: bool = False
) -> Faults:
    best_case = checker.future(pending, rows, optimistic=True)
    unsure = not is_padding and alone(call, best_case, optimistic=True) is not None
    if unsure and alone(call, checker.future(pending, rows), optimistic=True) is not None:
        what = f"puts a constant in place of {LATE}, which shows if other values are lower"
        return checker.doubt(pending, f"`{call.data.snippet}` {what}", call.data.line)
    what = f"`{call.data.snippet}` takes in {LATE}"
    if len(call.args) > 1 and not _touches(call.args, pending):
        what = f"The rows of `{call.data.snippet}` are repeated or kept by a join to {LATE}"
    return checker.blame(pending, rows, what, call.data.line, unsure)


def _aggregated(
    call: Term, rows: RowSet, by: Grouping, outcomes: Sequence[_Outcome], checker: GuardChecker
) -> Term:
    for outcome in outcomes:
        if call in outcome.exact:
            return outcome.exact[call]
    faults = call.faults.union(*(outcome.faults.get(call, frozenset()) for outcome in outcomes))
    marks = frozenset().union(*(each.marks for outcome in outcomes for each in outcome.pending if each.time))
    sources = [column(read) for read in call.reads | marks if read in marks or read.table]
    anchors = anchors_in(rows, checker)
    # A count names no column, and yet says how many post-outcome rows there are.
    if not ignores_repeats(call) and not call.reads_late and any(a.selects or a.repeats for a in anchors):
        sources.append(feature_mark(checker))
    value = opaque([*sources, *([DECIDED] if checker.mentions_decision(call) else [])], faults)
    if not faults and call.data.name in ("min", "max", "anyvalue") and len(call.args) > 1:
        value = _bounded(call, value, rows, by, checker)
    for cases in (*(each.nulls for each in outcomes), *(each.cases for each in outcomes)):
        if call in cases:
            value = choice(*cases[call], value)
    return value


def _bounded(call: Term, value: Term, rows: RowSet, by: Grouping, checker: GuardChecker) -> Term:
    """Marks the latest of times that are all bounded as bounded, so that it can bound another read."""
    time = unpadded(call.args[1])
    if checker.is_decision(time):
        if time in by.keys or (time.reads and fixes(by.keys, time, rows.dependencies)):
            return make(Op.BELOW, time, value)
        return make(Op.EARLIEST, value) if call.data.name == "min" else value
    if not time.reads_late:
        return value
    probe = opaque()
    facts = (*rows.facts, call.args[0], make(Op.LE, probe, call.args[1]))
    world = checker.future(Pending(GuardSite(""), probe), replace(rows, facts=facts))
    if world.is_impossible() and len(world.used) == 1:
        return make(Op.BELOW, world.used.pop(), value)
    return value
