"""Keeps track of the decision times by which rows were bounded, and of groupings that mix those times."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from analysis.leakage.proof.guards import GuardChecker
from analysis.leakage.proof.keys import fixed_in
from analysis.leakage.proof.neutrality import ignores_repeats
from analysis.leakage.proof.relations import Anchor, RowSet
from analysis.leakage.proof.terms import TRUE, Op, Read, Term, column, unpadded, within
from analysis.sql.names import bare_name


def anchors_in(rows: RowSet, checker: GuardChecker) -> list[Anchor]:
    """Returns the anchors that rows came with, and those that the select at hand has added so far."""
    fresh = {time for time in checker.used if time.op is not Op.EARLIEST} - {a.time for a in rows.anchors}
    anchors = sorted((*map(Anchor, fresh), *rows.anchors), key=lambda anchor: anchor.time.age)
    selects = bool(anchors) and any(fact.reads_late and not _is_optional(fact) for fact in rows.facts)
    return [
        replace(each, selects=each.selects or selects, repeats=each.repeats or checker.repeats)
        for each in anchors
    ]


def _is_optional(fact: Term) -> bool:
    return fact.op is Op.IF and fact.args[0].op is Op.FLAG and TRUE in fact.args[1:]


def feature_mark(checker: GuardChecker) -> Term:
    """Returns a mark for a value that comes from post-outcome rows, though from no column of them."""
    return column(Read(min(checker.late, default="?"), late=True))


def regrouped(
    before: RowSet, rows: RowSet, keys: Sequence[Term], terms: Sequence[Term], checker: GuardChecker
) -> RowSet:
    """Notes whether each group is of one decision time. `terms` are the select's, before it grouped them."""
    calls = [each for each in within(*(term for term in terms if term.unmixed)) if each.op is Op.AGGREGATE]
    is_feature = any(term.reads_late for term in (*terms, *keys))
    anchors = set()
    for anchor in rows.anchors:
        is_outer = not anchor.time.reads.isdisjoint(checker.outer.reads)
        if is_outer or (not anchor.pooled and fixed_in(before, keys, anchor.time)):
            anchors.add(replace(anchor, repeats=any(key.reads_late for key in keys)))
        elif is_feature or anchor.selects or (anchor.repeats and not all(map(ignores_repeats, calls))):
            anchors.add(replace(anchor, pooled=True, grain=column_names(keys)))
    return replace(rows, anchors=frozenset(anchors))


def column_names(terms: Iterable[Term]) -> tuple[str, ...]:
    """Names the columns from which keys are made, with an empty name for a key that shows none."""
    names: set[str] = set()
    for term in terms:
        parts = [each for each in within(unpadded(term)) if each.op is Op.COLUMN]
        names |= {each.data[1] for each in parts if each.data[1]} or ({""} if parts else set())
    return tuple(sorted(names))


def key_advice(time: Term, columns: Sequence[str]) -> str:
    """Words the declaration that would show some columns to fix a decision's time, if one can."""
    tables, names = {read.table for read in time.reads}, ",".join(filter(None, columns))
    if len(tables) != 1 or not names or not min(tables) or _uses_time(time, columns):
        return ""
    return f" or, if it is unique, declare the key `{bare_name(min(tables))}:{names}`"


def _uses_time(time: Term, columns: Sequence[str]) -> bool:
    return any(each.op is Op.COLUMN and each.data[1] in columns for each in within(time))
