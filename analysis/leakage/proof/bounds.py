"""How much later than a decision a time can be, given comparisons that hold."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from analysis.leakage.proof.spans import DAY, Span, length, nests
from analysis.leakage.proof.terms import Op, Term

Offsets = dict[Term, float]  # For each limit, the most seconds by which a time can follow it.
MAX_ROUNDS = 6
_NOT_UNDERSTOOD = (Op.UNKNOWN, Op.STRICT, Op.EPOCH)
_COARSEST_EXACT = 1.0  # In seconds. To lose less than this matters only if times hold fractions.


class Inequality(NamedTuple):
    """States that `early <= late + slack`, and that neither is null."""

    early: Term
    late: Term
    strict: bool = False
    slack: float = 0


def edges_of(comparison: Term, holds: bool = True) -> Iterator[Inequality]:
    left, right = comparison.args
    if comparison.op is not Op.EQ:
        strict = (comparison.op is Op.LT) == holds
        yield _edge(left, right, strict) if holds else _edge(right, left, strict)
    elif holds:
        yield from (_edge(left, right, False), _edge(right, left, False))


def _edge(early: Term, late: Term, strict: bool) -> Inequality:
    if early.op is late.op is Op.EPOCH and early.data == late.data:
        return Inequality(early.args[0], late.args[0], strict)
    for gap, other, sign in ((late, early, 1), (early, late, -1)):
        if gap.op is Op.GAP and (other.is_number or isinstance(other.data, Span)) and not other.args:
            start, end = gap.args[::sign]
            if isinstance(other.data, Span):
                return Inequality(start, end, strict, (other.data * -sign).most)
            return _at_least(start, end, gap, other.data * sign, strict)
    return Inequality(early, late, strict)


def _at_least(start: Term, end: Term, gap: Term, count: float, strict: bool) -> Inequality:
    unit: Span | None = gap.data.unit
    if unit is None:
        # Dates differ by days. Other numbers may be epochs, of which only the sign says anything.
        return Inequality(start, end, strict or count > 0, max(-count, 0) * DAY)
    if not gap.data.whole:
        return Inequality(start, end, strict, (unit * -count).most)
    fewest = count // 1 + 1 if strict else -(-count // 1)
    return Inequality(start, end, True, (unit * (1 - fewest)).most)


class Bounds:
    """Bounds times by comparisons. If optimistic, it trusts the unknown, to tell a leak from a doubt."""

    def __init__(
        self, edges: Sequence[Inequality], is_limit: Callable[[Term], bool], optimistic: bool = False
    ) -> None:
        self._is_limit, self._optimistic = is_limit, optimistic
        self._known: dict[Term, Offsets] = {}
        for _ in range(MAX_ROUNDS):
            self._changed = False
            for edge in edges:
                self._apply(edge)
            if not self._changed:
                break

    def of(self, time: Term) -> Offsets:
        found = [self._known.get(time, {}), {time: 0.0} if self._is_limit(time) else {}]
        if time.op is Op.SHIFT:
            found.append(_plus(self.of(time.args[0]), time.data.most))
        elif time.op in (Op.TRUNCATE, Op.BELOW):
            found.append(self.of(time.args[0]))
        elif time.op is Op.LEAST:
            found += [self.of(arg) for arg in time.args if self._optimistic or self._is_certain(arg)]
        elif time.op is Op.GREATEST:
            each = [self.of(arg) for arg in time.args]
            shared = set(each[0]).intersection(*each)
            found.append({limit: max(offsets[limit] for offsets in each) for limit in shared})
        elif self._optimistic and time.op in (*_NOT_UNDERSTOOD, Op.GAP, Op.IF) and time.data != "later":
            found += map(self.of, time.args)
        best: Offsets = {}
        for offsets in found:
            for limit, offset in offsets.items():
                best[limit] = min(offset, best.get(limit, offset))
        return best

    def _is_certain(self, time: Term) -> bool:
        """Says whether a time is never null, and so bounds a LEAST even where that skips nulls."""
        while not self._is_limit(time) and time.op in (Op.SHIFT, Op.TRUNCATE):
            time = time.args[0]
        return self._is_limit(time) or (time.op is Op.LEAST and any(map(self._is_certain, time.args)))

    def _apply(self, edge: Inequality) -> None:
        early, late = edge.early, edge.late
        offsets = _plus(self.of(late), edge.slack)
        self._push(early, offsets)
        if early.op is not Op.TRUNCATE or edge.slack > 0:
            return
        # A period that starts before another's start is over by then.
        if edge.strict and _starts(late, early.data):
            self._push(early.args[0], offsets)
        elif late.op is Op.SHIFT and late.data.most < 0 and _starts(late.args[0], early.data):
            self._push(early.args[0], self.of(late.args[0]))

    def _push(self, time: Term, offsets: Offsets) -> None:
        known = self._known.setdefault(time, {})
        better = {limit: at for limit, at in offsets.items() if at < known.get(limit, float("inf"))}
        if not better:
            return
        known.update(better)
        self._changed = True
        if time.op is Op.SHIFT:
            inner = time.args[0]
            self._push(inner, _plus(better, -time.data.least))
            if inner.op is Op.TRUNCATE and time.data.covers(length(inner.data)):
                self._push(inner.args[0], better)
        elif time.op is Op.TRUNCATE:
            self._push(time.args[0], _plus(better, length(time.data).most))
        elif time.op is Op.GREATEST or (
            self._optimistic and time.op in _NOT_UNDERSTOOD and time.data != "earlier"
        ):
            for arg in time.args:
                self._push(arg, better)

    def tolerance(self, edges: Sequence[Inequality]) -> float:
        """Returns the overshoot to excuse: lost fractions of a second if optimistic, and never a shift."""
        shifts = (edge.late.op is Op.SHIFT and edge.late.data.most > 0 for edge in edges)
        return _COARSEST_EXACT if self._optimistic and not any(shifts) else 0


def _plus(offsets: Offsets, seconds: float) -> Offsets:
    return {limit: offset + seconds for limit, offset in offsets.items()}


def _starts(time: Term, unit: str) -> bool:
    """Says whether a time is always the start of a period."""
    if time.op is Op.TRUNCATE:
        return nests(unit, time.data) or (time.data == "day" and _starts(time.args[0], unit))
    if time.op is not Op.SHIFT or not _starts(time.args[0], unit):
        return False
    span, period = time.data, length(unit)
    if period.months:
        return bool(not span.seconds and span.months % period.months == 0)
    return bool(span.seconds % period.seconds == 0 and (not span.months or period.seconds <= DAY))
