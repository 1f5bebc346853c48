"""Reads the SQL in a semantic manifest's expressions, and steadies the SQL that MetricFlow writes."""

import re
from contextlib import suppress

from sqlglot import Dialect, exp
from sqlglot.tokenizer_core import TokenType

from analysis.sql.measured import value_columns
from analysis.sql.parsing import parse, reading
from analysis.sql.results import UnreadableSqlError

_NUMBERED = re.compile(r"(\w+?)_\d+(_cte)?")


def columns_in(expression: str, dialect: str) -> set[str]:
    """Names the columns that a measure aggregates. An expression that cannot be parsed has none."""
    if (value := _parsed(expression, dialect)) is None:
        return set()
    # MetricFlow writes a count of x as the sum of CASE WHEN x IS NOT NULL THEN 1 ELSE 0 END.
    counted = (test.this for test in value.find_all(exp.Is) if isinstance(test.this, exp.Column))
    return {column.parts[0].name.lower() for column in [*value_columns(value)] or counted}


def plain_column(expression: str, dialect: str) -> str | None:
    """Returns the column's name if the expression is nothing but a column."""
    value = _parsed(expression, dialect)
    return value.name if isinstance(value, exp.Column) and not value.table else None


def with_steady_aliases(sql: str, dialect: str) -> str:
    """Numbers MetricFlow's aliases in the order of their use, so that only a new definition gives new SQL.

    It counts through the whole manifest: `orders_src_10003` becomes `orders_src_10004` when a model is added.
    """
    with suppress(UnreadableSqlError), reading():
        aliases = {
            alias.name for statement in parse(sql, dialect) for alias in statement.find_all(exp.TableAlias)
        }
        renamed: dict[str, str] = {}
        pieces, end = [], 0
        for token in Dialect.get_or_raise(dialect).tokenize(sql):
            is_alias = token.token_type is TokenType.VAR and token.text in aliases
            if is_alias and (numbered := _NUMBERED.fullmatch(token.text)):
                name = renamed.setdefault(token.text, f"{numbered[1]}__{len(renamed) + 1}")
                pieces += [sql[end : token.start], name]
                end = token.end + 1
        return "".join([*pieces, sql[end:]])
    return sql


def _parsed(expression: str, dialect: str) -> exp.Expr | None:
    with suppress(UnreadableSqlError):
        query = parse(f"SELECT {expression}", dialect)[0]
        if isinstance(query, exp.Select) and len(query.selects) == 1:
            return query.selects[0].unnest()
    return None
