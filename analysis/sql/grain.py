"""Which keys of a grouping decide its grain. In `GROUP BY a, upper(a), 'x'`, only `a` splits any group."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING

from sqlglot import exp

from analysis.sql.algorithms import reachable
from analysis.sql.results import Role
from analysis.sql.values import Clause, GraphNode, Named, Routed, Value, beneath, digest_of
from analysis.sql.volatile import differs_by_row

if TYPE_CHECKING:
    from analysis.sql.rows import Rows

_NOT_SCALAR = (
    *(exp.Values, exp.Explode, exp.Unnest, exp.Inline, exp.GenerateSeries, exp.Star, exp.Columns),
    *(exp.Rollup, exp.Cube, exp.GroupingSets, exp.Tuple, exp.Order),
)
_SET_RETURNING = ("_elements", "_elements_text", "_each", "_each_text", "_to_table", "_keys", "_matches")
_TOTALS = (exp.Sum, exp.Count, exp.Min, exp.Max, exp.Avg)


def deciding_keys(source: Rows, keys: Sequence[Clause]) -> Sequence[Clause]:
    """Returns the keys that are neither constant nor computed from the others."""
    values = [key.value for key in keys]
    digests = {value.digest: value.digest for value in values}
    grouped = source.source if source.step == "filter" and source.source else source
    if grouped.step == "group" and grouped.source and grouped.clauses:
        # Rows that are already unique by some of the keys cannot be split by any other.
        unique_by = deciding_keys(grouped.source, grouped.clauses)
        if all(key.value.digest in digests for key in unique_by):
            return unique_by
    derived = _formulas(values, digests).keys() | _derived_in_unions(values)
    return [key for key in keys if key.value.digest not in derived] or keys


def _formulas(values: Iterable[Value], keys: Mapping[str, str]) -> dict[str, str]:
    """Maps the digest of each value that the keys determine to a formula in the keys' labels."""
    formulas: dict[str, str] = {}
    for value in sorted(beneath(values), key=attrgetter("serial")):
        if (arguments := _arguments(value)) is not None:
            parts = [keys.get(each.digest) or formulas.get(each.digest, "") for each in arguments]
            if all(parts):
                formulas[value.digest] = digest_of(value.digest if value.rows else value.op, *parts)
    return formulas


def _arguments(value: Value) -> Sequence[Value] | None:
    """Returns the values of which this one is a function, or None if it is no function of its row."""
    tree = value.tree
    if isinstance(value, Named | Routed):
        return None
    if isinstance(tree, exp.Window):
        is_total = isinstance(tree.this, _TOTALS) and "order" not in value.op and "spec" not in value.op
        partition = [used for used, role in value.uses if role is Role.PARTITION and isinstance(used, Value)]
        return partition if is_total else None
    if value.op == "subquery":
        starts: list[GraphNode] = [value]
        read = reachable(starts, lambda node: (used for used, _ in node.uses))
        is_correlated = any(isinstance(node, Routed) and node.op.startswith("outer") for node in read)
        return None if is_correlated else ()
    if tree is None:
        return value.operands if value.op == "set" or value.op.startswith("member ") else None
    returns_set = isinstance(tree, exp.Anonymous) and tree.name.lower().endswith(_SET_RETURNING)
    is_scalar = not (value.rows or returns_set or isinstance(tree, _NOT_SCALAR) or differs_by_row(tree))
    return value.operands if is_scalar else None


def _derived_in_unions(values: Iterable[Value]) -> set[str]:
    """Finds the columns of a union that every branch computes from the other columns in the same way."""
    unions: dict[Rows, list[Value]] = {}
    for value in values:
        while isinstance(value, Named):
            value = value.operands[0]
        if value.op == "union" and value.rows:
            unions.setdefault(value.rows, []).append(value)
    derived = set()
    for columns in unions.values():
        found: dict[str, set[str | None]] = {column.digest: set() for column in columns}
        for cells in zip(*(column.operands for column in columns), strict=True):
            labels = {cell.digest: column.digest for cell, column in zip(cells, columns, strict=True)}
            constants = _formulas(cells, {})
            formulas = _formulas(cells, labels | constants)
            for cell, column in zip(cells, columns, strict=True):
                found[column.digest].add(formulas.get(cell.digest))
        derived |= {digest for digest, formulas in found.items() if len(formulas) == 1 and all(formulas)}
    return derived
