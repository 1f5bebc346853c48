"""The filters and keys that cannot split a group, and so leave its totals as they are.

In `people join orders on id = person where age >= 18 group by id`, the filter keeps all of a person's orders
or none, provided that `id` is a key of `people`. Only the catalog can say so, which makes that a proviso.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from sqlglot import exp

from analysis.sql.algorithms import reachable
from analysis.sql.pairings import outer_values
from analysis.sql.rows import Rows, RowStep
from analysis.sql.values import Clause, GraphNode, InputColumn, Named, Routed, Value

Column = tuple[str, str]  # A table, and a column in lower case.
# Columns of one table that must hold a key of it. Without any, there is nothing to prove.
Proviso = tuple[Column, ...]

_NEEDS_PARTNER = ("inner", "semi", "left semi")
_KEEPS_LEFT = (*_NEEDS_PARTNER, "left", "anti", "left anti")


def whole_parts(rows: Rows, keys: Sequence[Value], splitting: Iterable[Clause]) -> dict[GraphNode, Proviso]:
    """Finds the conditions, tables and `splitting` keys that are the same throughout each group of rows."""
    steps = list(reachable([rows], _required))
    beneath = list(reachable([rows], _joined))
    parts = Counter(part for step in beneath for part in _joined(step))
    scans = Counter(table for step in beneath if not _joined(step) for table in step.tables)
    repeated = {table for table, count in scans.items() if count > 1}
    repeated.update(table for part, count in parts.items() if count > 1 for table in part.tables)
    conditions = [
        each
        for step in steps
        if step.step is RowStep.FILTER or (step.step is RowStep.JOIN and step.detail in _NEEDS_PARTNER)
        for each in step.clauses
    ]
    # A table that is read twice has two rows in play, and its columns' names do not tell them apart.
    fixed = _equated(keys, conditions, repeated)
    # To pool the rows of one table alone is to say that the keys repeat there.
    is_joined = any(step.step is RowStep.JOIN for step in steps)
    once = {table for step in steps if step.step is RowStep.TABLE for table in step.tables} - repeated

    def proviso(tables: set[str], given: set[Column]) -> Proviso:
        is_provable = is_joined and len(tables) == 1 and tables <= once
        return tuple(sorted(each for each in given if is_provable and each[0] in tables))

    found: dict[GraphNode, Proviso] = {}
    for step in steps:
        if step.step is RowStep.TABLE and (needed := proviso(set(step.tables), fixed)):
            found[step] = found[step.repeats] = needed
    for each in conditions:
        if (read := _columns_read(each.value)) is not None:
            tables = {table for table, _ in read - _equated(keys, (), repeated)}
            if (needed := proviso(tables, fixed)) or not tables:
                found[each] = needed
    for each in splitting:
        if read := _columns_read(each.value):
            others = _equated([key for key in keys if key is not each.value], conditions, repeated)
            if needed := proviso({table for table, _ in read}, others):
                found[each] = needed
    return found


def _joined(step: Rows) -> list[Rows]:
    is_plain = step.step in (RowStep.FILTER, RowStep.JOIN)
    return [step.source, *step.others] if is_plain and step.source else []


def _required(step: Rows) -> list[Rows]:
    """Returns the parts of a step of which each of its rows holds a row."""
    if step.step is not RowStep.JOIN or step.detail == "inner":
        return _joined(step)
    return _joined(step)[:1] if step.detail in _KEEPS_LEFT else []


def _equated(keys: Iterable[Value], conditions: Sequence[Clause], repeated: set[str]) -> set[Column]:
    """Returns the columns that are keys, or that the conditions equate to one."""

    def columns(values: Iterable[Value]) -> Iterator[Column]:
        return (each for each in map(_column, values) if each and each[0] not in repeated)

    pairs = [set(columns(each.value.operands)) for each in conditions if each.value.op == "eq"]
    return set(reachable(columns(keys), lambda one: (c for pair in pairs if one in pair for c in pair)))


def _column(value: Value) -> Column | None:
    while isinstance(value, Named) or value.op == "passed":
        value = value.operands[0]
    return (value.table, value.column.lower()) if isinstance(value, InputColumn) else None


def _columns_read(condition: Value) -> set[Column] | None:
    """Returns the columns of a row from which a value is computed, or None if it takes more than those."""

    def parts(value: Value) -> Sequence[Value]:
        if value.op in ("exists", "subquery"):
            return [each.operands[0] for each in outer_values(value)]
        return value.operands

    found = set()
    for value in reachable([condition], parts):
        if isinstance(value, InputColumn):
            found.add((value.table, value.column.lower()))
        elif isinstance(value, Named) or value.op in ("passed", "exists", "subquery", "set"):
            continue
        elif (
            isinstance(value, Routed)
            or value.rows
            or isinstance(value.tree, exp.Values)
            or (not value.tree and not value.op.startswith(("member ", "eq")))
        ):
            return None
    return found
