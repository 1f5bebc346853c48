"""Takes a metric's value apart into what adds up over slices: one sum, or the two sums of a ratio."""

from typing import NamedTuple

from sqlglot import exp

from analysis.measuring import NotMeasuredError

_NOT_ADDITIVE = "its value is not a sum, a count, an average or a ratio of sums"
_COUNTS = ("count_if", "countif")
_DIVISIONS = ("safe_divide", "try_divide", "div0", "div0null")
_ZERO_GUARDS = ("coalesce", "ifnull", "nvl", "nullif", "zeroifnull", "nullifzero")


class Measure(NamedTuple):
    numerator: exp.Expr
    denominator: exp.Expr | None = None


def split_measure(value: exp.Expr) -> Measure:
    """Splits `round(100 * avg(x), 1)` into `100 * sum(x)` and `count(x)`. Raises NotMeasuredError.

    A distinct count passes, since it often adds up. The control run shows whether it does.
    """
    value = _bare(value)
    call = value.this if isinstance(value, exp.Filter) else value
    if isinstance(call, exp.Sum | exp.Count) or _function_name(call) in _COUNTS:
        return Measure(as_number(value))
    if isinstance(call, exp.Avg) and not isinstance(call.this, exp.Distinct):
        parts: list[exp.Expr] = [exp.Sum(this=call.this.copy()), exp.Count(this=call.this.copy())]
        if call is not value:
            parts = [exp.Filter(this=part, expression=value.expression.copy()) for part in parts]
        return Measure(*map(as_number, parts))
    if isinstance(value, exp.Neg):
        return _scaled(value.this, exp.Mul, exp.Literal.number(-1))
    if isinstance(value, exp.Add | exp.Sub):
        return Measure(exp.paren(type(value)(this=_sum(value.left), expression=_sum(value.right))))
    if isinstance(value, exp.Mul):
        factor, other = sorted((value.left, value.right), key=_is_constant, reverse=True)
        if _is_constant(factor):
            return _scaled(other, exp.Mul, factor)
    if isinstance(value, exp.Div) or _function_name(value) in _DIVISIONS:
        above, below = (value.left, value.right) if isinstance(value, exp.Div) else value.expressions
        return _scaled(above, exp.Div, below) if _is_constant(below) else Measure(_sum(above), _sum(below))
    raise NotMeasuredError(_NOT_ADDITIVE)


def as_number(value: exp.Expr) -> exp.Expr:
    """Returns a value as a float, and 0 for NULL, so that a slice without it does not void a difference."""
    return exp.Coalesce(
        this=exp.cast(value, exp.DataType.build("double")), expressions=[exp.Literal.number(0)]
    )


def _sum(value: exp.Expr) -> exp.Expr:
    measure = split_measure(value)
    if measure.denominator:
        raise NotMeasuredError(_NOT_ADDITIVE)
    return measure.numerator


def _scaled(value: exp.Expr, operator: type[exp.Mul | exp.Div], factor: exp.Expr) -> Measure:
    measure = split_measure(value)
    scaled = operator(this=measure.numerator, expression=as_number(factor))
    return measure._replace(numerator=exp.paren(scaled))


def _bare(value: exp.Expr) -> exp.Expr:
    """Strips brackets, casts, rounding and guards against a zero or a NULL."""
    name = _function_name(value)
    if isinstance(value, exp.Paren | exp.Cast):
        return _bare(value.this)
    if name == "round" or (name in _ZERO_GUARDS and all(map(_is_constant, value.expressions[1:]))):
        return _bare(value.expressions[0])
    if isinstance(value, exp.Case) and len(value.args["ifs"]) == 1:
        results = (value.args["ifs"][0].args["true"], value.args.get("default"))
        computed = [result for result in results if result and not _is_constant(result)]
        if len(computed) == 1 and isinstance(_bare(computed[0]), exp.Div):
            return _bare(computed[0])
    return value


def _is_constant(value: exp.Expr) -> bool:
    return not value.find(exp.Column, exp.AggFunc, exp.Star, exp.Query)


def _function_name(value: exp.Expr) -> str:
    return value.name.lower() if isinstance(value, exp.Anonymous) else ""
