"""Decides whether the facts bound the rows that may be from the future, and words the fault if not."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from analysis.leakage import Fault, SqlVerdict
from analysis.leakage.proof.relations import MAX_FACTS, MAX_PENDING, Pending, RowSet, lost
from analysis.leakage.proof.spans import in_words
from analysis.leakage.proof.terms import Faults, Op, Term, constant, make, unpadded, within
from analysis.leakage.proof.worlds import World

LATE = "rows of `{table}` that became available after the decision"
REACHES = (
    "Rows of `{table}` that became available after the decision reach the output, as no guard excludes them"
)
FILLED_LATER = (
    "`{end}` is filled in when the next version of a row of `{table}` arrives, "
    "which may be after the decision"
)
VANISHES = (
    "A decision whose only rows of `{table}` are later ones is dropped, while one with no rows is kept, "
    "because the filter comes after the outer join"
)


@dataclass
class GuardChecker:
    """Checks whether the facts of one select bound its future rows, and words the fault if they do not."""

    within: str
    source_decides: bool = False  # A post-outcome table's own decision column counts as one.
    outer: RowSet = field(default_factory=RowSet)  # The row for which a subquery is run.
    decisions: set[Term] = field(default_factory=set)
    used: set[Term] = field(default_factory=set)  # The decision times on which its conclusions rest.
    repeats: bool = False  # A join has given each decision as many rows as it has post-outcome ones.
    late: set[str] = field(default_factory=set)  # The post-outcome tables that have been read.

    def is_time(self, term: Term) -> bool:
        """Says whether a term is the time of the row's own decision."""
        term = unpadded(term)
        if term.op is Op.BELOW and not term.reads_late:
            term = term.args[0]
        return term.op is not Op.EARLIEST and self.is_decision(term)

    def is_decision(self, term: Term, optimistic: bool = False) -> bool:
        if term.op is Op.COLUMN and term.decides:
            return optimistic or self.source_decides or not term.data[0].late
        if optimistic and perhaps(term) in self.decisions:
            return True
        return term.op is Op.EARLIEST or term in self.decisions

    def mentions_decision(self, term: Term) -> bool:
        return term.decides or (bool(self.decisions) and not self.decisions.isdisjoint(within(term)))

    def future(self, pending: Pending, rows: RowSet, optimistic: bool = False) -> World:
        """Returns the world in which such a row is at hand."""
        self.decisions |= rows.decisions
        facts = (*self.outer.facts, *rows.facts)
        is_limit = partial(self.is_decision, optimistic=True) if optimistic else self.is_decision
        return World(dict(pending.given), pending.time, facts, is_limit, optimistic)

    def absent(self, pending: Pending) -> World:
        """Returns the world in which a row of nulls stands for it."""
        flags = dict(pending.given) | ({pending.pad: False} if pending.pad else {})
        return World(flags, None, (), self.is_decision)

    def settle(self, rows: RowSet, others: Sequence[Pending] = ()) -> RowSet:
        """Drops what the facts bound, by a decision or by another row that still needs a bound itself."""
        left = list(rows.pending)
        self.decisions |= rows.decisions
        for pending in rows.pending if rows.facts else ():
            world = self.future(pending, rows)
            if not pending.broken and world.is_impossible() and not self.undated(pending, rows):
                self.used |= world.used
                left.remove(pending)
        for position in reversed(range(len(left))):
            pending, rest = left[position], left[:position] + left[position + 1 :]
            if self._follows(pending, [*rest, *others, *self.outer.pending], rows):
                left = rest
        if len(left) > MAX_PENDING:
            reason = "`{table}` is read too many times over to follow"
            left = [lost(frozenset().union(*(self.doubt(each, reason) for each in left)))]
        return replace(rows, pending=tuple(left))

    def undated(self, pending: Pending, rows: RowSet) -> World | None:
        """Returns the world of a row with no availability, if such a row can have seen future rows."""
        if not pending.undated or pending.time is None:
            return None
        world = World({**dict(pending.given), pending.time: None}, None, rows.facts, self.is_decision)
        return None if world.is_impossible() else world

    def _follows(self, pending: Pending, others: Sequence[Pending], rows: RowSet) -> bool:
        if pending.time is None or pending.pad or self.undated(pending, rows):
            return False
        times = {each.time for each in others if not each.pad and set(each.given) <= set(pending.given)}
        facts = (*self.outer.facts, *rows.facts)
        if not times - {None} or not any(fact.reads >= pending.time.reads for fact in facts):
            return False
        return World(dict(pending.given), pending.time, facts, times.__contains__).is_impossible()

    def filter(self, rows: RowSet, condition: Term, others: Sequence[Pending] = ()) -> RowSet:
        parts = condition.conjuncts
        pending = tuple(self._filtered(each, rows, parts) for each in rows.pending)
        keys = tuple(key - pinned(parts) for key in rows.keys)
        rows = replace(rows, pending=pending, facts=(*rows.facts, *parts)[-MAX_FACTS:], keys=keys)
        return self.settle(rows.tainted(condition.faults), others)

    def _filtered(self, pending: Pending, rows: RowSet, parts: Sequence[Term]) -> Pending:
        touching = [make(Op.IS_TRUE, part) for part in parts if part.reads & pending.marks]
        if not pending.pad or not touching:
            return pending
        if not all(map(self.absent(pending).allows, touching)):
            return replace(pending, pad=None, broken=False, single=False)
        if pending.single and all(map(self.indifference(pending, rows), touching)):
            return pending
        return replace(pending, broken=True, single=False)

    def indifference(
        self, pending: Pending, rows: RowSet, optimistic: bool = False
    ) -> Callable[[Term], bool]:
        """Tests whether a term is the same for a future row as for the row of nulls."""
        future, absent = self.future(pending, rows, optimistic), self.absent(pending)
        undated = self.undated(pending, rows)

        def is_same(term: Term) -> bool:
            if not term.reads & pending.marks:
                return True
            value = future.value(term)
            same = value is absent.value(term) and not value.reads & pending.marks
            same = same and (undated is None or undated.value(term) is value)
            self.used |= future.used if same and not optimistic else set()
            return same

        return is_same

    def differences(self, pending: Pending, rows: RowSet, terms: Iterable[Term]) -> Faults:
        """Returns the faults of values beside which there is always exactly one row, future or null."""
        moved = [term for term in terms if term.reads & pending.marks]
        if not moved or all(map(self.indifference(pending, rows), moved)):
            return frozenset()
        unsure = all(map(self.indifference(pending, rows, optimistic=True), moved))
        return self.blame(pending, rows, f"A value is taken from {LATE}", unsure=unsure)

    def blame(
        self, pending: Pending, rows: RowSet, what: str = "", line: int | None = None, unsure: bool = False
    ) -> Faults:
        """Returns the faults of unbounded rows. `what` says what happens to them, and may name `{table}`."""
        if pending.causes:
            return pending.causes
        site, best_case = pending.site, self.future(pending, rows, optimistic=True)
        if site.ends_version and not unsure:
            return self._fault(SqlVerdict.LEAK, pending, FILLED_LATER.replace("{end}", site.available), None)
        excluded = best_case.is_impossible()
        if excluded and not pending.broken and self.undated(pending, rows):
            reason = f"A row with a null `{site.available}` passes the guard, after a window gave it {LATE}"
            return self.doubt(pending, reason)
        if unsure or (excluded and not pending.broken):
            what = f"The condition on `{site.available}` takes a form that cannot be shown to exclude {LATE}"
            return self.doubt(pending, what, line)
        if excluded:
            what, line = VANISHES, None
        elif best_case.overshoot:
            what = f"The guard on `{site.available}` lets in rows of `{{table}}` from up to "
            what, line = what + f"{in_words(best_case.overshoot)} after the decision", None
        return self._fault(SqlVerdict.LEAK, pending, what or REACHES, line)

    def doubt(self, pending: Pending, what: str, line: int | None = None) -> Faults:
        return pending.causes or self._fault(SqlVerdict.UNCHECKED, pending, what, line)

    def _fault(self, verdict: SqlVerdict, pending: Pending, what: str, line: int | None) -> Faults:
        site = pending.site
        is_mixing = line and not (site.meets_decision and site.within == self.within)
        within, line = (self.within, line) if is_mixing else (site.within, site.line)
        guard = f"`{site.available} <= {site.decision}` {site.place}"
        if site.ends_version:
            end = site.available
            guard = f"`{end} is null or {end} > {site.decision}` {site.place}, as the only use of `{end}`"
        reason = what.replace("{table}", site.table) + "."
        return frozenset([Fault(verdict, reason, site.table, within, line, guard)])

    def closed(self, rows: RowSet, what: str, line: int | None) -> tuple[RowSet, Faults]:
        """Returns rows that no later guard can reach, with faults on their values, and the set's faults."""
        others = (each for each in rows.pending if not each.single)
        faults = frozenset().union(*(self.blame(each, rows, what, line) for each in others))
        singles = [each for each in rows.pending if each.single]

        def judged(term: Term) -> Term:
            moved = frozenset().union(*(self.differences(each, rows, [term]) for each in singles))
            return make(Op.VALUE, term, data=moved) if moved else term

        return replace(rows.with_values(judged), pending=()), faults


def perhaps(time: Term) -> Term:
    """Wraps a time that may only have been given a decision time's name."""
    return make(Op.VALUE, time, data="perhaps")


def pinned(conditions: Iterable[Term]) -> set[Term]:
    """Returns the terms that conditions hold to one value."""
    found = set()
    for each in conditions:
        if each.op is Op.EQ:
            found |= {one for one, other in (each.args, each.args[::-1]) if other.op is Op.CONSTANT}
        elif each.op in (Op.LE, Op.LT) and each.args[0].op is Op.ROW_NUMBER:
            found |= {each.args[0]} if each.args[1] is constant(1 if each.op is Op.LE else 2) else set()
    return found
