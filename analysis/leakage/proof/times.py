"""Date arithmetic, from each dialect's syntax to a few terms."""

from collections.abc import Callable
from dataclasses import dataclass

from sqlglot import exp

from analysis.leakage.proof.spans import DAY, Span, counted, length, number, span_of, unit_of
from analysis.leakage.proof.terms import Op, Term, make
from analysis.sql.parsing import given

Evaluate = Callable[[exp.Expr], Term]

_ADDS = (exp.DateAdd, exp.TimestampAdd, exp.DatetimeAdd, exp.TimeAdd, exp.TsOrDsAdd)
_SUBTRACTS = (exp.DateSub, exp.TimestampSub, exp.DatetimeSub)
_DIFFERENCES = (exp.DateDiff, exp.TimestampDiff, exp.DatetimeDiff)
_TRUNCATIONS = (exp.DateTrunc, exp.TimestampTrunc, exp.DatetimeTrunc)
_TO_TIMESTAMP = (exp.Timestamp, exp.Datetime, exp.TsOrDsToDatetime, exp.TsOrDsToTimestamp)
_TIMESTAMPS = ("timestamp", "timestamptz", "timestampntz", "timestampltz", "datetime", "datetime2")
_EPOCHS: dict[type[exp.Expr], str] = {
    exp.UnixDate: "day",
    exp.UnixSeconds: "second",
    exp.UnixMillis: "millisecond",
    exp.UnixMicros: "microsecond",
}
_BUCKETS = ("second", "minute", "hour", "day", "week", "month", "quarter", "year")


@dataclass(frozen=True, slots=True)
class Measure:
    """How a GAP counts the time from its first argument to its second."""

    unit: Span | None  # None for a bare subtraction, which gives days or an interval.
    whole: bool = False  # It counts boundaries or complete units, and so loses the remainder.


def time_term(node: exp.Expr, evaluate: Evaluate) -> Term | None:
    """Returns the term for date arithmetic, or None for anything that is not a known form of it."""
    if isinstance(node, exp.Add | exp.Sub):
        return _sum(node, evaluate)
    if isinstance(node, _ADDS + _SUBTRACTS):
        sign = 1 if isinstance(node, _ADDS) else -1
        unit = unit_of(node.args["unit"]) if node.args.get("unit") else "day"
        span = span_of(node.expression) or _counted(node.expression, unit, evaluate)
        if span is None:
            return _moved(evaluate(node.this), evaluate(node.expression), sign)
        return shifted(evaluate(node.this), span * sign)
    if isinstance(node, exp.LastDay):
        period = node.args.get("unit") or exp.true()
        return make(Op.STRICT, evaluate(node.this), evaluate(period), data="later")
    if isinstance(node, exp.AddMonths) and (span := counted(node.expression, "month")):
        return shifted(evaluate(node.this), span)
    if isinstance(node, _DIFFERENCES) and not node.args.get("zone"):
        unit = unit_of(node.args["unit"]) if node.args.get("unit") else "day"
        return _gap(evaluate(node.expression), evaluate(node.this), unit)
    if isinstance(node, exp.Extract):
        return _part(node.name, node.expression, evaluate)
    if isinstance(node, exp.DateBin):
        is_plain = not any(value for key, value in node.args.items() if key not in ("this", "expression"))
        return _bucket(node.this, node.expression, evaluate) if is_plain else None
    if isinstance(node, exp.Anonymous):
        return _named(node.name.lower(), node.expressions, evaluate)
    if isinstance(node, exp.Div) and (divisor := number(node.expression) or 0) > 0:
        gap = evaluate(node.this)
        if gap.op is Op.GAP and gap.data.unit and not gap.data.unit.months:
            return _divided(gap, divisor, node)
        return make(Op.STRICT, gap, evaluate(node.expression), data="div")
    if isinstance(node, exp.Cast) and not node.to.expressions and not node.args.get("format"):
        if node.to.is_type("date"):
            return _truncated(evaluate(node.this), "day")
        return evaluate(node.this) if node.to.is_type(*_TIMESTAMPS) else None
    if given(node, "zone", "format", "expression", "expressions") or not isinstance(node.this, exp.Expr):
        return None
    if isinstance(node, _TRUNCATIONS) and (unit := unit_of(node.args.get("unit"))):
        return _truncated(evaluate(node.this), unit)
    if isinstance(node, exp.Date | exp.TsOrDsToDate):
        return _truncated(evaluate(node.this), "day")
    if isinstance(node, _TO_TIMESTAMP):
        return evaluate(node.this)
    if isinstance(node, exp.TimeToUnix):
        return _part("epoch", node.this, evaluate)
    if unit := _EPOCHS.get(type(node)):
        return _epoch(_truncated(evaluate(node.this), unit), unit)
    return None


def shifted(time: Term, span: Span) -> Term:
    if time.op is Op.SHIFT and not span.months and not time.data.months:
        time, span = time.args[0], time.data + span
    return make(Op.SHIFT, time, data=span)


def _counted(amount: exp.Expr, unit: str | None, evaluate: Evaluate) -> Span | None:
    """Returns the span of a constant amount, which may be a column of a CTE of parameters."""
    if isinstance(amount, exp.Interval) and amount.this:
        return _counted(amount.this, unit_of(amount.args.get("unit")), evaluate)
    if isinstance(amount, exp.Neg):
        return (span := _counted(amount.this, unit, evaluate)) and span * -1
    if unit and isinstance(amount.unnest(), exp.Column) and (count := evaluate(amount)).is_number:
        return length(unit) * float(count.data)
    return counted(amount, unit)


def _truncated(time: Term, unit: str) -> Term:
    return time if unit == "microsecond" else make(Op.TRUNCATE, time, data=unit)


def _bucket(width: exp.Expr, time: exp.Expr, evaluate: Evaluate) -> Term | None:
    """Reads a bucket that is one unit wide, from the default origin, as a truncation to that unit."""
    unit = next((unit for unit in _BUCKETS if length(unit) == span_of(width)), None)
    return _truncated(evaluate(time), unit) if unit else None


def _epoch(time: Term, unit: str) -> Term:
    return make(Op.EPOCH, time, data=unit)


def _gap(start: Term, end: Term, unit: str | None) -> Term:
    if unit is None:
        return make(Op.STRICT, start, end, data="gap")
    return make(Op.GAP, start, end, data=Measure(length(unit), whole=unit != "microsecond"))


def _moved(time: Term, amount: Term, sign: int) -> Term:
    """Shifts a time by an amount that is not constant. It is presumably positive, which proves nothing."""
    return make(Op.STRICT, time, amount, data="later" if sign > 0 else "earlier")


def _divided(gap: Term, divisor: float, node: exp.Div) -> Term:
    # Where whole numbers divide to a whole number, the remainder is lost at the new unit.
    if gap.data.whole and not node.args.get("typed"):
        return make(Op.STRICT, gap, data=("div", divisor))
    return make(Op.GAP, *gap.args, data=Measure(gap.data.unit * divisor, gap.data.whole))


def _sum(node: exp.Add | exp.Sub, evaluate: Evaluate) -> Term:
    sign = 1 if isinstance(node, exp.Add) else -1
    if (folded := number(node)) is not None:
        return make(Op.CONSTANT, data=folded)
    if span := span_of(node.expression) or _counted(node.expression, None, evaluate):
        return shifted(evaluate(node.this), span * sign)
    if sign > 0 and (span := span_of(node.this)):
        return shifted(evaluate(node.expression), span)
    left = evaluate(node.this)
    if (amount := number(node.expression)) is not None and left.op not in (Op.GAP, Op.CONSTANT):
        if left.op is Op.EPOCH:
            return _epoch(shifted(left.args[0], length(left.data) * amount * sign), left.data)
        return shifted(left, Span(seconds=amount * sign * DAY))
    right = evaluate(node.expression)
    if sign > 0 or node.expression.find(exp.Interval):
        return _moved(left, right, sign)
    if left.op is right.op is Op.EPOCH and left.data == right.data:
        return make(Op.GAP, right.args[0], left.args[0], data=Measure(length(left.data)))
    return make(Op.GAP, right, left, data=Measure(None))


def _part(name: str, source: exp.Expr, evaluate: Evaluate) -> Term:
    name, term = name.lower(), evaluate(source)
    is_interval = term.op is Op.GAP and term.data.unit is None
    if name == "epoch" and is_interval:
        return make(Op.GAP, *term.args, data=Measure(length("second")))
    if name in ("day", "days") and is_interval:
        return _gap(term.args[0], term.args[1], "day")
    if name in ("epoch", "epoch_second"):
        return _epoch(term if name == "epoch" else _truncated(term, "second"), "second")
    return _truncated(term, "day") if name == "date" else make(Op.STRICT, term, data=("part", name))


def _named(name: str, args: list[exp.Expr], evaluate: Evaluate) -> Term | None:
    if name in ("date_sub", "datesub") and len(args) == 3:
        return _gap(evaluate(args[1]), evaluate(args[2]), unit_of(args[0]))
    if name in ("date_part", "datepart") and len(args) == 2 and args[0].is_string:
        return _part(args[0].name, args[1], evaluate)
    if name == "time_bucket" and len(args) == 2:
        return _bucket(args[0], args[1], evaluate)
    if name in ("to_timestamp", "to_timestamp_ntz") and len(args) == 1:
        return evaluate(args[0])
    return None
