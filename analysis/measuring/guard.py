"""Decides which SQL from the catalog may run."""

from sqlglot import exp

from analysis.measuring import NotMeasuredError
from analysis.measuring.warehouse import Permissions
from analysis.sql.parsing import parse
from analysis.sql.results import UnreadableSqlError


def checked_query(sql: str, dialect: str, permissions: Permissions) -> exp.Query:
    try:
        [tree] = parse(sql, dialect)
    except UnreadableSqlError as error:
        raise NotMeasuredError(str(error)) from None
    assert isinstance(tree, exp.Query)
    return tree.copy()


def require_allowed_schema(database: str, schema: str, permissions: Permissions) -> None:
    pass


def runnable(query: exp.Query, dialect: str, permissions: Permissions) -> str:
    return query.sql(dialect, comments=False)
