"""Whether a row counts for nothing in an aggregate."""

from collections.abc import Iterator

from analysis.leakage.proof.nulls import advice, null_source, shown_filled
from analysis.leakage.proof.relations import Pending, RowSet
from analysis.leakage.proof.terms import FALSE, NULL, TRUE, Op, Term, constant, is_coalesce, unpadded
from analysis.leakage.proof.worlds import World

_COUNTS = ("count", "countif", "count_star", "approxdistinct")
_IGNORE_REPEATS = ("min", "max", "logicalor", "logicaland", "anyvalue", "approxdistinct")


def ignores_repeats(call: Term) -> bool:
    return bool(call.data.distinct or call.data.name in _IGNORE_REPEATS)


def over_none(call: Term) -> Term:
    return constant(0) if call.data.name in _COUNTS else constant("") if call.data.empty else NULL


def alone(call: Term, world: World, optimistic: bool = False) -> Term | None:
    """Returns the aggregate of a world's rows alone, or None if they would change that of others."""
    name, (condition, *operands) = call.data.name, call.args
    if not world.allows(condition) or any(world.value(operands[at]) is NULL for at in call.data.skipping):
        return over_none(call)
    if not operands:
        return None
    if name == "countif":
        return None if world.allows(operands[0]) else over_none(call)
    value = world.value(operands[0])
    if name in ("logicalor", "max") and value.op in (Op.AND, Op.IS_TRUE) and not world.allows(operands[0]):
        return value
    # Known rows that all give null sum to null, which a zero would change.
    if value is not NULL and NULL in _outcomes(operands[0]):
        return None
    if value.op is Op.IF and name == "sum" and set(_outcomes(value)) == {constant(0)}:
        return value
    if (name, value) in (("sum", constant(0)), ("logicalor", FALSE), ("max", FALSE), ("logicaland", TRUE)):
        return value
    if name in ("min", "max") and value.is_number:
        sign = 1 if name == "max" else -1
        others = _outcomes(operands[0])
        if all(each.is_number and sign * each.data >= sign * value.data for each in others):
            return value
        # Zero is the least of amounts only if none is negative.
        return value if optimistic and name == "max" and value.data <= 0 else None
    return None


def null_doubt(call: Term, value: Term, pending: Pending, rows: RowSet) -> str:
    """Words how a later row that adds only `value` can turn a null result into that, if it can."""
    if value is NULL or value is over_none(call) or len(call.args) < 2:
        return ""
    flags = {flag for flag, holds in pending.given if holds}
    source = null_source(call.args[1], shown_filled([*rows.facts, call.args[0]], rows.filled | flags))
    if source is None:
        return ""
    return (
        f"`{call.data.snippet}` is null if the known values all are, and stops being null once a later "
        f"row of `{{table}}` exists. {advice(source)}"
    )


def _outcomes(term: Term) -> Iterator[Term]:
    stack = [term]
    while stack:
        each = unpadded(stack.pop())
        if is_coalesce(each):
            stack.append(each.args[1])
            yield from (outcome for outcome in _outcomes(each.args[2]) if outcome is not NULL)
        elif each.op is Op.IF:
            stack += each.args[1:]
        elif each.op is Op.STRICT and each.data == "number" and each.args[0].op in (Op.AND, Op.LE, Op.LT):
            yield from (constant(0), constant(1))
        else:
            yield each
