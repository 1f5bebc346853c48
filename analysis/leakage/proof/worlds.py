"""Supposes that one row is from the future, and works out what conditions and values then come to."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from analysis.leakage.proof.bounds import Bounds, Inequality, edges_of
from analysis.leakage.proof.folding import COMPARISONS, NULL_IF_ANY_IS, folded, truth
from analysis.leakage.proof.terms import FALSE, NULL, TRUE, Op, Term, all_of, choice, constant, make, within

Goal = tuple[Term, bool | None]  # A condition, and what it must come to. None is SQL's null.
MAX_STEPS = 20_000
MAX_SPLITS = 4
MAX_LIFTED = 600  # Nodes. Moving a CASE out of a comparison copies the other side.
_SEALED = (Op.CONSTANT, Op.COLUMN, Op.FLAG, Op.VALUE, Op.BELOW, Op.EARLIEST, Op.ROW_NUMBER, Op.PACKED)
_LIFTED = (*NULL_IF_ANY_IS, Op.IS_NULL, Op.LEAST, Op.GREATEST)
_END_OF_TIME = re.compile(r"infinity|(2[1-9]|[3-9]\d)\d\d-\d\d-\d\d.*|2099-.*")


class World:
    """Supposes that `future` is later than every limit, the flags are as given, and the facts hold."""

    def __init__(
        self,
        flags: Mapping[Term, bool | None],
        future: Term | None,
        facts: Iterable[Term],
        is_limit: Callable[[Term], bool],
        optimistic: bool = False,
    ) -> None:
        self._flags, self._future, self._is_limit, self._optimistic = flags, future, is_limit, optimistic
        self.used: set[Term] = set()  # The limits that a conclusion rests on.
        self.overshoot: float | None = None  # By how many seconds the tightest guard misses.
        self._steps = 0
        self._values: dict[Term, Term] = {}
        self._edges: list[Inequality] = []
        self._facts = all_of([self.value(fact) for fact in facts])
        for fact in self._facts.conjuncts:
            self._edges += edges_of(fact) if fact.op in COMPARISONS else ()
        self._values = {}

    def is_impossible(self) -> bool:
        return not self._can([(self._facts, True)], [], {}, splits=MAX_SPLITS if self._future else 0)

    def allows(self, condition: Term) -> bool:
        return self._can([(self.value(condition), True)], self._edges, {})

    def value(self, term: Term) -> Term:
        if term not in self._values:
            self._values[term] = self._value(term)
        return self._values[term]

    def _value(self, term: Term) -> Term:
        if term in self._flags:
            return constant(self._flags[term])
        if term.op in _SEALED or term is self._future or self._is_limit(term):
            return term
        if term.op is not Op.IF:
            return self._applied(term, [self.value(arg) for arg in term.args])
        condition = self._decided(self.value(term.args[0]))
        if condition.op is Op.CONSTANT:
            return self.value(term.args[1 if condition is TRUE else 2])
        return _either(condition, self.value(term.args[1]), self.value(term.args[2]))

    def _applied(self, term: Term, args: list[Term]) -> Term:
        if term.op is Op.IS_TRUE:
            decided = self._decided(args[0])
            return decided if decided.op is Op.CONSTANT else make(Op.IS_TRUE, decided)
        if term.op in _LIFTED and sum(arg.size for arg in args) < MAX_LIFTED and self._spend():
            for position, arg in enumerate(args):
                if arg.op is Op.IF and not self._is_limit(arg):
                    before, after = args[:position], args[position + 1 :]
                    then, otherwise = ([*before, each, *after] for each in arg.args[1:])
                    return _either(arg.args[0], self._applied(term, then), self._applied(term, otherwise))
        result = folded(term.op, args, term.data)
        if result.op is Op.IS_NULL and self._is_present(result.args[0]):
            return FALSE
        if result.op in COMPARISONS and all(map(self._is_present, result.args)):
            for outcome, other in ((FALSE, True), (TRUE, False)):
                if not self._can([(result, other)], self._edges, {}):
                    return outcome
        return result

    def _decided(self, condition: Term) -> Term:
        """Returns a constant if the condition is always true or never, and otherwise the condition."""
        if not self._can([(condition, True)], self._edges, {}):
            return FALSE
        return condition if self._can([(make(Op.IS_TRUE, condition), False)], self._edges, {}) else TRUE

    def _is_present(self, term: Term) -> bool:
        if term is self._future or (term.op is not Op.IF and self._is_limit(term)):
            return True
        if term.op in (Op.SHIFT, Op.TRUNCATE, Op.EPOCH, Op.GAP, Op.LEAST, Op.GREATEST, *COMPARISONS):
            return all(map(self._is_present, term.args))
        return _is_end_of_time(term) or (term.op in (Op.CONSTANT, Op.FLAG) and term is not NULL)

    def _spend(self) -> bool:
        self._steps += 1
        return self._steps < MAX_STEPS

    def _can(
        self,
        goals: list[Goal],
        edges: Sequence[Inequality],
        settled: dict[Term, bool | None],
        choices: Sequence[list[list[Goal]]] = (),
        splits: int = 0,
    ) -> bool:
        """Says whether the goals can all hold, erring towards True. Choices combine only by a flag."""
        edges, settled, choices = list(edges), dict(settled), list(choices)
        while goals and self._spend():
            if not self._assume(goals, edges, settled, choices) or self._contradicts(edges):
                return False
            still_open = []
            for alternatives in choices:
                possible = [each for each in alternatives if self._can(list(each), edges, settled)]
                if not possible:
                    return False
                if len(possible) == 1:
                    goals += possible[0]
                else:
                    still_open.append(possible)
            choices = still_open
        tests = Counter(each[0][0][0] for each in choices if splits and each[0][0][0].op is Op.FLAG)
        shared = next((test for test, count in tests.items() if count > 1 and test not in settled), None)
        return shared is None or any(
            self._can([(shared, holds)], edges, settled, choices, splits - 1) for holds in (True, False)
        )

    def _assume(
        self,
        goals: list[Goal],
        edges: list[Inequality],
        settled: dict[Term, bool | None],
        choices: list[list[list[Goal]]],
    ) -> bool:
        while goals:
            term, wanted = goals.pop()
            if term in settled or term.op is Op.CONSTANT:
                if settled.get(term, truth(term)) is not wanted:
                    return False
                continue
            settled[term] = wanted
            if wanted is None and (term.op in (Op.IS_TRUE, Op.IS_NULL) or self._is_present(term)):
                return False
            if term.op is Op.NOT:
                goals.append((term.args[0], None if wanted is None else not wanted))
            elif term.op in (Op.AND, Op.OR) and wanted is (term.op is Op.AND):
                goals += [(arg, wanted) for arg in term.args]
            elif term.op in (Op.AND, Op.OR):
                choices.append([[(arg, wanted)] for arg in term.args])
            elif term.op is Op.IS_TRUE:
                choices.append([[(term.args[0], each)] for each in ((True,) if wanted else (False, None))])
            elif term.op is Op.IF:
                test, then, otherwise = term.args
                untrue = (make(Op.IS_TRUE, test), False)
                choices.append([[(test, True), (then, wanted)], [untrue, (otherwise, wanted)]])
            elif self._optimistic and self._may_guard(term):
                return False
            elif term.op in COMPARISONS and wanted is not None:
                found = list(edges_of(term, wanted))
                if any(self._ends_early(edge) for edge in found):
                    return False
                edges += found
        return True

    def _ends_early(self, edge: Inequality) -> bool:
        late = edge.late.args[0] if edge.late.op is Op.TRUNCATE else edge.late
        return _is_end_of_time(edge.early) and not self._is_limit(edge.early) and self._is_limit(late)

    def _contradicts(self, edges: list[Inequality]) -> bool:
        if self._future is None:
            return False
        bounds = Bounds(edges, self._is_limit, self._optimistic)
        offsets = bounds.of(self._future)
        tolerance = bounds.tolerance(edges) if offsets else 0
        if kept := [limit for limit, offset in offsets.items() if offset <= tolerance]:
            self.used.add(min(kept, key=lambda limit: limit.age))
        elif offsets:
            self.overshoot = min(*offsets.values(), self.overshoot or float("inf"))
        return bool(kept)

    def _may_guard(self, term: Term) -> bool:
        """Says whether something that is not understood sets the row's availability against a decision."""
        if self._future is None or not term.reads >= self._future.reads:
            return False
        if term.op is Op.EQ and _is_same_record(*term.args):
            return True
        parts = (term, *term.args)
        unknown = [each for each in parts if each.op in (Op.UNKNOWN, Op.STRICT) and each.data != "abs"]
        if any(arg.op is Op.LIST for arg in term.args):
            unknown = [term]
        insides = (set(within(each)) for each in unknown)
        return any(self._future in inside and any(map(self._is_limit, inside)) for inside in insides)


def _either(condition: Term, then: Term, otherwise: Term) -> Term:
    return then if then is otherwise else choice(condition, then, otherwise)


def _is_end_of_time(term: Term) -> bool:
    """Says whether a term is the kind of value that closes the last of a history's intervals."""
    while term.op is Op.TRUNCATE and term.args[0].op is Op.CONSTANT:
        term = term.args[0]
    if term.op is Op.VALUE:
        return bool(term.data == "currenttimestamp")
    return term.op is Op.CONSTANT and isinstance(term.data, str) and bool(_END_OF_TIME.fullmatch(term.data))


def _is_same_record(one: Term, other: Term) -> bool:
    """Says whether two terms are what looks like the key of a post-outcome table, in two reads of it."""
    if one.op is not Op.COLUMN or other.op is not Op.COLUMN:
        return False
    (read, name), (other_read, other_name) = one.data, other.data
    is_key = name == "id" or (name.endswith("_id") and read.table.removesuffix("s").endswith(name[:-3]))
    return bool(is_key and read.late and read.table == other_read.table and name == other_name)
