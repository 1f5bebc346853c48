"""Folds the differences that one edit makes in many places into one."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

from analysis.sql.edits import listing
from analysis.sql.results import MANY_COLUMNS, Difference
from analysis.wording import count, listed

_ALIKE_COLUMNS = 3  # From so many on, columns that are rewritten in one way are one edit.
_ALIKE_PLACES = 10  # From so many on, so are the edits of one kind to one column.
_OF_VALUES = ("expression_changed", "column_rewired")
_AGGREGATE = re.compile(r"(MAX|MIN|SUM|AVG|ANY_VALUE)\((.*)\)")


def with_effects(cause: Difference, effects: Sequence[Difference]) -> Difference:
    """Restates a change to the tables that are read so that it covers the columns that follow it."""
    names = listing(dict.fromkeys(each.column for each in effects if each.column))
    summary = f"{cause.summary}, which changes the source of {names}"
    group = [cause, *effects]
    return replace(cause, summary=summary, affected=_affected(group), moves_rows=_moves_rows(group))


def as_one(columns: Sequence[Difference]) -> list[Difference]:
    """Folds the columns that one edit adds, or those that it removes, if they are many."""
    if len(columns) < MANY_COLUMNS:
        return list(columns)
    kind, names = columns[0].kind, _affected(columns)
    before, after = (None, ", ".join(names)) if kind == "column_added" else (", ".join(names), None)
    summary = f"the columns {listing(names)} were {kind.removeprefix('column_')}"
    return [Difference(kind, None, before, after, summary, names)]


def folded(differences: Sequence[Difference]) -> list[Difference]:
    """Folds one rewrite of many columns, and many edits to one column, as in each branch of a long union."""
    differences = _folded_by(differences, _comparison, 2, _joined)
    by_column = _folded_by(_with_aggregates(differences), _place, _ALIKE_PLACES, _in_many_places)
    return _folded_by(by_column, _rewrite, _ALIKE_COLUMNS, _in_many_columns)


def _with_aggregates(differences: Sequence[Difference]) -> Sequence[Difference]:
    """Folds into a new GROUP BY the columns that it forces into an aggregate, as `day` into `max(day)`."""
    groupings = [each for each in differences if each.kind == "grouping_changed"]
    wrapped = {
        each: found[1]
        for each in differences
        if each.kind == "expression_changed"
        and each.column
        and (found := _AGGREGATE.fullmatch(each.after or ""))
        and found[2] in (each.before, each.column)
    }
    if len(groupings) != 1 or not wrapped or not (groupings[0].after or "").startswith("GROUP BY"):
        return differences
    by_function: dict[str, list[str]] = {}
    for each, function in wrapped.items():
        by_function.setdefault(function, []).append(each.column or "")
    taken = listed([f"the `{function}` of {listing(names)}" for function, names in by_function.items()])
    group = [*groupings, *wrapped]
    summary = f"{groupings[0].summary}, and it now takes {taken}"
    whole = replace(groupings[0], summary=summary, affected=_affected(group), moves_rows=_moves_rows(group))
    return [whole if each is groupings[0] else each for each in differences if each not in wrapped]


def _folded_by(
    differences: Sequence[Difference],
    key: Callable[[Difference], Hashable],
    least: int,
    fold: Callable[[Sequence[Difference]], Difference],
) -> list[Difference]:
    groups: dict[Hashable, list[Difference]] = {}
    for position, each in enumerate(differences):
        groups.setdefault(key(each) or position, []).append(each)
    return [each for group in groups.values() for each in ([fold(group)] if len(group) >= least else group)]


def _comparison(each: Difference) -> Hashable:
    """Returns what the two ends of a BETWEEN share. Other edits can read alike only for being clipped."""
    return (each.column, each.summary) if each.kind == "threshold_changed" else None


def _place(each: Difference) -> Hashable:
    if each.kind in ("column_added", "column_removed", "column_renamed"):
        return None
    return each.kind, each.column, each.before is None, each.after is None


def _rewrite(each: Difference) -> Hashable:
    """Returns an edit with its column left out, so that `a` to `max(a)` is like `b` to `max(b)`."""
    if each.kind not in _OF_VALUES or not (each.column and each.before and each.after):
        return None
    if each.before in each.after or each.after in each.before:
        inner = min(each.before, each.after, key=len)
        if re.search("[a-zA-Z]", inner):
            return each.kind, *(_without(text, inner) for text in (each.before, each.after))
    before, after = (_without(text, each.column) for text in (each.before, each.after))
    # A version that does not name the column computes what the other one wraps.
    if (before == each.before.lower()) != (after == each.after.lower()):
        return (each.kind, "?", after) if before == each.before.lower() else (each.kind, before, "?")
    return each.kind, before, after


def _without(text: str, part: str) -> str:
    """Blanks a part of a text wherever it is not just a piece of a longer word."""
    first, *rest = text.lower().split(part.lower())
    for piece in rest:
        is_whole = not re.search(r"\w", first[-1:] + piece[:1])
        first += ("?" if is_whole else part.lower()) + piece
    return first


def _in_many_places(group: Sequence[Difference]) -> Difference:
    summary = f"{group[0].summary}, with {count(len(group) - 1, 'similar edit')}"
    return replace(_joined(group), summary=summary)


def _in_many_columns(group: Sequence[Difference]) -> Difference:
    others = listing(dict.fromkeys(each.column or "" for each in group[1:]))
    return replace(_joined(group), column=None, summary=f"{group[0].summary}, and likewise {others}")


def _joined(group: Sequence[Difference]) -> Difference:
    before = "; ".join(each.before for each in group if each.before) or None
    after = "; ".join(each.after for each in group if each.after) or None
    return replace(
        group[0], before=before, after=after, affected=_affected(group), moves_rows=_moves_rows(group)
    )


def _moves_rows(group: Sequence[Difference]) -> bool:
    return any(each.moves_rows for each in group)


def _affected(group: Sequence[Difference]) -> tuple[str, ...]:
    names = dict.fromkeys(name for each in group for name in each.affected)
    return tuple(names) if all(each.affected for each in group) else ()
