"""The sets of values on which a query's rows are provably unique, so that a join to them cannot fan out.

A key is a set of digests. The empty key says that there is one row at most. Rows with a null in their key
may repeat, as no `=` matches them.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

from sqlglot import exp

from analysis.sql.results import Role
from analysis.sql.structs import picked_fields
from analysis.sql.values import Clause, Named, Routed, Value, digest_of

Keys = tuple[frozenset[str], ...]

MAX_KEYS = 8  # Joins multiply them. To forget one only loses a proof.
_SUBTOTALS = ("rollup", "cube", "groupingsets", "tuple", "totals")


def smallest(keys: Iterable[frozenset[str]]) -> Keys:
    """Leaves out each key that holds another."""
    kept: list[frozenset[str]] = []
    for key in sorted(keys, key=len):
        if not any(other <= key for other in kept):
            kept.append(key)
    return tuple(kept[:MAX_KEYS])


def after_grouping(keys: Keys, clauses: Sequence[Clause]) -> Keys:
    values = [each.value for each in clauses if each.uses[0][1] is Role.GROUP]
    if any(value.op.startswith(_SUBTOTALS) and not isinstance(value, Routed) for value in values):
        return ()
    grouped = frozenset(value.digest for value in values)
    return smallest([grouped, *(key for key in keys if key <= grouped)])


def after_filter(keys: Keys, conditions: Sequence[Clause]) -> Keys:
    """Takes out of each key what the conditions hold at one value, as `rn = 1` does."""
    fixed = fixed_by(conditions, lambda value: False) if keys else set()
    return smallest(key - fixed for key in keys) if fixed else keys


def numbered(values: Iterable[Value], rows: object) -> Iterator[frozenset[str]]:
    """Yields, for each ROW_NUMBER over these rows, the key that it makes with its partition."""
    for value in map(_unnamed, values):
        if value.rows is rows and _is_row_number(value):
            roles = zip(value.operands, value.uses, strict=False)
            partition = [key for each, (_, role) in roles if role is Role.PARTITION for key in each.operands]
            yield frozenset(each.digest for each in (value, *partition))


def as_picked(keys: Keys, values: Iterable[Value]) -> Iterator[frozenset[str]]:
    """Yields a grouping's keys as the fields of a row that is picked from each group, as by ARRAY_AGG."""
    if fields := picked_fields(values):
        yield from (frozenset(fields.get(digest, digest) for digest in key) for key in keys)


def through_route(keys: Keys, route: str) -> Keys:
    """Returns the keys of a join's right side as they are known after the join."""
    return tuple(frozenset(digest_of(route, each) for each in key) for key in keys) if route else keys


def fixed_by(conditions: Sequence[Clause], is_given: Callable[[Value], bool]) -> set[str]:
    """Returns the digests of what the conditions equate to literals and to values that are given."""
    fixed = set()
    for test in (each.value for each in conditions):
        if test.op == "eq":
            pairs = (test.operands, test.operands[::-1])
            fixed |= {one.digest for one, other in pairs if _follows_from(other, is_given)}
        elif test.op.startswith(("lt(", "lte(")) and _is_row_number(_unnamed(test.operands[0])):
            limit = test.operands[1].tree
            if isinstance(limit, exp.Literal) and limit.name == ("1" if test.op.startswith("lte") else "2"):
                fixed.add(test.operands[0].digest)
    return fixed


def _follows_from(value: Value, is_given: Callable[[Value], bool]) -> bool:
    pending = [value]
    while pending:
        if is_given(value := pending.pop()):
            continue
        is_call = value.tree and not (value.rows or isinstance(value, Named))
        if not is_call or isinstance(value.tree, exp.Values | exp.Any | exp.Rand | exp.Uuid):
            return False
        pending += value.operands
    return True


def _unnamed(value: Value) -> Value:
    while isinstance(value, Named):
        value = value.operands[0]
    return value


def _is_row_number(value: Value) -> bool:
    return isinstance(value.tree, exp.Window) and isinstance(value.tree.this, exp.RowNumber)
