"""The names in a query that mean nothing, since none of its tables or subqueries has such a column."""

from sqlglot import exp

from analysis.sql.parsing import reading
from analysis.sql.relations import Relation
from analysis.sql.results import Schemas
from analysis.sql.statements import model_of
from analysis.sql.values import Value, beneath


def unresolved_names(sql: str, dialect: str | None, schemas: Schemas) -> set[str]:
    """Returns the names in lower case. Raises UnreadableSqlError."""
    names = _Names()
    with reading():
        model_of(sql, dialect, schemas, observer=names)
    meanings = (value.op for value in beneath(names.meanings))
    return {op.removeprefix("unresolved ") for op in meanings if op.startswith("unresolved ")}


class _Names:
    def __init__(self) -> None:
        self.meanings: list[Value] = []

    def named(self, tree: exp.Expr, value: Value) -> None:
        self.meanings.append(value)

    def combined(self, operation: exp.SetOperation, left: Relation, right: Relation) -> None:
        pass
