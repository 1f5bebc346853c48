"""The expression by which a query computes one of its columns."""

from sqlglot import exp
from sqlglot.errors import ErrorLevel

from analysis.sql.alignment import inputs_of, peeled
from analysis.sql.formula import Formula
from analysis.sql.names import is_unnamed
from analysis.sql.parsing import reading
from analysis.sql.results import UnreadableSqlError
from analysis.sql.statements import SqlModel
from analysis.sql.values import InputColumn, Named, Value, beneath

_CHOICES = ("union", "either")


def formula(model: SqlModel, column: str, dialect: str | None) -> Formula:
    """Follows a column through CTEs and subqueries to what computes it. Raises UnreadableSqlError.

    `with t as (select sum(x) as s from a) select s / 100 as d from t` gives `s / 100`, where `s` is `SUM(x)`.
    """
    value = next((each for name, each in model.outputs.items() if name.lower() == column.lower()), None)
    if value is None or model.by_position:
        raise UnreadableSqlError("does not name this column")
    with reading():
        branches = _branches(value)
        texts = [_text(branch, dialect) for branch in branches]
        inner = beneath(operand for branch in branches for operand in peeled(branch).core.operands)
        terms = {
            (item.name, " or ".join(filter(None, (_text(each, dialect) for each in _branches(item))))): None
            for item in inner
            if isinstance(item, Named) and _defines(item)
        }
    if not all(texts):
        raise UnreadableSqlError("computes it in a way that could not be followed")
    unlinked = {table for table, _ in inputs_of([value])} & {*model.tables.unknown}
    return Formula(
        tuple(dict.fromkeys(texts)), tuple(term for term in terms if term[1]), tuple(sorted(unlinked))
    )


def _branches(value: Value) -> list[Value]:
    """Returns the value in each branch of a union, or else just the value."""
    found, waiting, seen = [], [value], set()
    while waiting:
        core = peeled(each := waiting.pop()).core
        if core not in seen:
            seen.add(core)
            if core.op in _CHOICES:
                waiting += reversed(core.operands)
            else:
                found.append(each)
    return found


def _defines(item: Named) -> bool:
    """Says whether a select item does more than hand on a column under the name that it had."""
    is_copy = isinstance(item.tree, exp.Column) and item.tree.name.lower() == item.name.lower()
    return item.tree is not None and not is_copy and not is_unnamed(item.name)


def _text(value: Value, dialect: str | None) -> str:
    core, items, _ = peeled(value)
    if isinstance(core, InputColumn) and not is_unnamed(core.column):
        return f"{core.table.rpartition('.')[2]}.{core.column}"
    tree = (items[-1].tree if items else None) or core.tree
    if tree is None:
        return "NULL" if core.op == "null" else ""
    # The rows of a VALUES list are cells, which no answer shows.
    tree = tree.transform(lambda node: exp.var("VALUES (…)") if isinstance(node, exp.Values) else node)
    return tree.sql(dialect, comments=False, unsupported_level=ErrorLevel.IGNORE).strip()
