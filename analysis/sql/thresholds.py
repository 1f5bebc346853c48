"""Recognises an edit that only moves a number, an interval or a date in a comparison."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from sqlglot import exp

from analysis.sql.alignment import Mismatch, peeled
from analysis.sql.edits import Search
from analysis.sql.trees import bare

_COMPARISONS = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.EQ, exp.NEQ, exp.Between)
_BRANCHES = (exp.Case, exp.If, exp.Query)
_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T][\d:.+\-Z ]+)?")


class Threshold(NamedTuple):
    literals: tuple[exp.Expr, exp.Expr]
    comparisons: tuple[exp.Expr, exp.Expr]

    def texts(self, search: Search) -> tuple[str, str]:
        """Returns the two literals, without the quotes that sqlglot puts around an interval's length."""
        old, new = (tree.name if _is_length(tree) else search.text(tree) for tree in self.literals)
        return old, new

    @property
    def column(self) -> str | None:
        column = self.comparisons[1].find(exp.Column, bfs=False)
        return column.name if column else None


def thresholds(found: Sequence[Mismatch]) -> list[Threshold]:
    """Returns a threshold for each literal that moved, or none if anything else differs."""
    moved = [_threshold(each) for each in found]
    unique = {id(each.literals[1]): each for each in moved if each}
    return list(unique.values()) if all(moved) else []


def _threshold(mismatch: Mismatch) -> Threshold | None:
    pairs = [*mismatch.within, (peeled(mismatch.old).core, peeled(mismatch.new).core)]
    trees = [(old.tree, new.tree) for old, new in pairs if old.tree and new.tree]
    if not (pairs[-1][0].tree and pairs[-1][1].tree):
        return None
    literals = trees.pop()
    while trees and isinstance(trees[-1][0], exp.Interval | exp.Neg):
        literals = trees.pop()
    if not all(map(_is_quantity, literals)):
        return None
    operand = literals[1]
    for old, new in reversed(trees):
        if isinstance(new, _COMPARISONS):
            return None if _scales_the_subject(operand, new) else Threshold(literals, (old, new))
        if isinstance(new, _BRANCHES):
            break
        operand = new
    return None


def _is_quantity(tree: exp.Expr) -> bool:
    if isinstance(tree, exp.Interval | exp.Neg):
        return not tree.find(exp.Column)
    return isinstance(tree, exp.Literal) and (
        tree.is_number or _is_length(tree) or bool(_DATE.fullmatch(tree.name))
    )


def _is_length(tree: exp.Expr) -> bool:
    """Says whether a string is the length of an interval that sqlglot folded into a call like DATE_SUB."""
    has_unit = bool(tree.parent and tree.parent.args.get("unit"))
    return has_unit and isinstance(tree, exp.Literal) and tree.name.isdigit()


def _scales_the_subject(operand: exp.Expr, comparison: exp.Expr) -> bool:
    """Says whether a number only scales what is compared, like the 100 in `amount / 100 > 5`."""
    others = [side for side in comparison.iter_expressions() if bare(side) is not operand]
    return bool(operand.find(exp.Column)) and all(_is_quantity(bare(side)) for side in others)
