"""What an operation gives when some of its arguments are constants."""

from collections.abc import Hashable

from analysis.leakage.proof.terms import FALSE, NULL, TRUE, Op, Term, all_of, any_of, constant, make

COMPARISONS = (Op.LT, Op.LE, Op.EQ)
NULL_IF_ANY_IS = (*COMPARISONS, Op.NOT, Op.STRICT, Op.SHIFT, Op.TRUNCATE, Op.EPOCH, Op.GAP)


def folded(op: Op, args: list[Term], data: Hashable) -> Term:
    if op is Op.AND:
        return all_of(args)
    if op is Op.OR:
        return any_of(args)
    if op in NULL_IF_ANY_IS and NULL in args:
        return NULL
    if op is Op.STRICT and data == "mul" and constant(0) in args:
        return constant(0)
    if args and all(arg.op is Op.CONSTANT for arg in args) and (known := _of_constants(op, args, data)):
        return known
    return make(op, *args, data=data)


def truth(term: Term) -> bool | None:
    """Returns the truth of a constant that stands as a condition, or None for null."""
    return None if term is NULL else term.data not in (0, "false", "f", "0")


def _of_constants(op: Op, args: list[Term], data: Hashable) -> Term | None:
    first, last = args[0], args[-1]
    if op is Op.IS_NULL:
        return constant(first is NULL)
    if op is Op.IS_TRUE:
        return constant(bool(truth(first)))
    if op is Op.NOT:
        return constant(not truth(first))
    if op is Op.STRICT and data == "number" and isinstance(first.data, int | float):
        return constant(float(first.data))
    if op is Op.STRICT and data in ("abs", "round", "neg") and first is constant(0):
        return first
    if op is Op.STRICT and data == "div" and first is constant(0) and last.is_number and last.data:
        return first
    if op not in COMPARISONS:
        return None
    if isinstance(first.data, int | float) and isinstance(last.data, int | float):
        below, equal = first.data < last.data, first.data == last.data
        return constant({Op.LT: below, Op.LE: below or equal, Op.EQ: equal}[op])
    if op is Op.EQ and isinstance(first.data, str) and isinstance(last.data, str):
        # Two spellings of one date, or of one word under a collation, may be equal.
        words = first.data[:1].isalpha() and first.data.lower().strip() != last.data.lower().strip()
        return TRUE if first is last else FALSE if words else None
    return None
