"""Whether a value can be null, from declared columns and from the conditions that hold."""

from collections.abc import Iterable, Set

from analysis.leakage.proof.folding import COMPARISONS, NULL_IF_ANY_IS
from analysis.leakage.proof.terms import NULL, Op, Term, unpadded
from analysis.sql.names import bare_name

_TOTAL = ("mul", "neg", "abs", "round", "floor", "ceil", "number", "later", "earlier", "lower", "upper")


def shown_filled(facts: Iterable[Term], known: Set[Term] = frozenset()) -> set[Term]:
    """Returns the terms that cannot be null where the facts hold, and the flags that must then be true."""
    found = set(known)
    for fact in facts:
        found |= _implied(fact, True, found)
    return found


def _implied(test: Term, holds: bool, known: Set[Term]) -> set[Term]:
    if test.op is Op.NOT:
        return _implied(test.args[0], not holds, known)
    if test.op is Op.IS_NULL:
        return set() if holds else _operands(test.args[0])
    if test.op in (Op.AND, Op.OR):
        parts = [_implied(part, holds, known) for part in test.args]
        return set.union(*parts) if holds is (test.op is Op.AND) else set.intersection(*parts)
    if holds and test.op is Op.IS_TRUE:
        return _implied(test.args[0], True, known)
    is_padded = test.op is Op.IF and test.args[0].op is Op.FLAG
    if holds and is_padded and (test.args[0] in known or test.args[2] is NULL):
        return {test.args[0]} | _implied(test.args[1], True, known)
    return _operands(test) if test.op in (*COMPARISONS, Op.STRICT, Op.COLUMN) else set()


def _operands(term: Term) -> set[Term]:
    """Returns a term that is not null, and the parts that therefore are not either."""
    if unpadded(term) is not term:
        return {term, term.args[0]} | _operands(term.args[1])
    return {term}.union(*map(_operands, term.args if term.op in NULL_IF_ANY_IS else ()))


def null_source(term: Term, filled: Set[Term]) -> Term | None:
    """Returns a part that can make a value null, or None if it never is."""
    if term in filled or term.op in (Op.FLAG, Op.IS_NULL, Op.IS_TRUE):
        return None
    if term.op is Op.CONSTANT:
        return term if term is NULL else None
    if term.op is Op.COLUMN:
        read, name = term.data
        return None if name in read.not_null or (term.decides and not read.late) else term
    if term.op is Op.IF:
        test, then, otherwise = term.args
        if found := null_source(
            then, shown_filled([test], filled) | ({test} if test.op is Op.FLAG else set())
        ):
            return found
        if test.op is Op.FLAG and test in filled:
            return None
        return null_source(
            otherwise, filled | _implied(test, False, filled) if test.op is Op.IS_NULL else filled
        )
    is_halved = term.op is Op.STRICT and term.data == "div" and term.args[1].is_number and term.args[1].data
    is_total = term.op in (*NULL_IF_ANY_IS, Op.AND, Op.OR, Op.LEAST, Op.GREATEST) and term.op is not Op.STRICT
    if is_total or is_halved or (term.op is Op.STRICT and term.data in _TOTAL):
        return next(filter(None, (null_source(arg, filled) for arg in term.args)), None)
    return term


def advice(source: Term) -> str:
    """Words what would show that a value is never null."""
    if source.op is not Op.COLUMN or not source.data[0].table:
        return "Wrap the value in `COALESCE`"
    read, name = source.data
    return f"Wrap the value in `COALESCE`, or declare `{bare_name(read.table)}:{name}` not null"
