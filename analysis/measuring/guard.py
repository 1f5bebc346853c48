"""Decides which SQL from the catalog may run. Whoever can write to DataHub chooses that SQL.

It must be one query, of allowed syntax and functions. What runs is written anew from the checked tree, never
taken from the catalog's text. Each refusal is a clause without a subject, and quotes no literal.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import lru_cache

from sqlglot import Dialect, exp

from analysis.measuring import NotMeasuredError
from analysis.measuring.syntax import require_allowed_syntax
from analysis.measuring.verbatim import (
    CHANGED,
    means_the_same,
    parse_verbatim,
    with_json_arrows_bracketed,
    written,
)
from analysis.measuring.warehouse import Permissions
from analysis.sql.parsing import CACHED_TEXTS, parse, reading
from analysis.sql.references import written_columns
from analysis.sql.results import UnreadableSqlError

_SYSTEM_DATABASE = re.compile(r"snowflake|system|temp|sys|jmx|sys:internal")
_SYSTEM_SCHEMA = re.compile(r"information_schema|pg_.*|region-.*|system|temp|sys|global_temp")
# DuckDB's and Redshift's own views answer under the names of ordinary schemas too.
_SYSTEM_TABLE = re.compile(
    r"information_schema\..*|__\w+__|pragma_database_list|sqlite_(temp_)?(master|schema)"
    r"|duckdb_(columns|constraints|databases|indexes|logs|schemas|settings|tables|types|views)"
)
_NEEDS_ESCAPING = re.compile(r"""['"`\\$]""")


def checked_query(sql: str, dialect: str, permissions: Permissions) -> exp.Query:
    """Returns the query of a model, a view or a metric, as a tree that the caller may change.

    Raises NotMeasuredError if it may not run. Its tables are the caller's to look up.
    """
    found = _query_or_reason(sql, dialect, permissions.functions)
    if isinstance(found, str):
        raise NotMeasuredError(found)
    return found.copy()


def require_allowed_schema(database: str, schema: str, permissions: Permissions, table: str = "") -> None:
    """Raises NotMeasuredError for a table of the system's own, or one outside `warehouse.schemas`."""
    place = ".".join(filter(None, (database, schema)))
    database, schema = database.casefold(), schema.casefold()
    if _SYSTEM_DATABASE.fullmatch(database) or _SYSTEM_SCHEMA.fullmatch(schema):
        raise NotMeasuredError(f"reads from `{place}`, which is the warehouse's own")
    if _SYSTEM_TABLE.fullmatch(table.casefold()):
        raise NotMeasuredError(f"reads `{table}`, which is the warehouse's own")
    patterns = (pattern.casefold().rpartition(".") for pattern in permissions.schemas)
    is_listed = any(
        fnmatchcase(database, of or "*") and fnmatchcase(schema, name) for of, _, name in patterns
    )
    if permissions.schemas and not is_listed:
        raise NotMeasuredError(f"reads from `{place}`, which `warehouse.schemas` does not list")


def runnable(query: exp.Query, dialect: str, permissions: Permissions) -> str:
    """Returns the SQL of a tree that was put together from checked queries, after checking it as a whole."""
    with _refusing_unreadable():
        require_allowed_syntax(query, dialect, permissions.functions)
        return _sealed_text(query, dialect)


@lru_cache(maxsize=CACHED_TEXTS)
def _query_or_reason(sql: str, dialect: str, functions: frozenset[str]) -> exp.Query | str:
    try:
        with _refusing_unreadable():
            _require_plain_characters(sql, dialect)
            _only_query(parse(sql, dialect))  # It has the limits on size, and finds templates.
            sql = with_json_arrows_bracketed(sql) if dialect == "duckdb" and "->" in sql else sql
            meant = _only_query(parse(sql, dialect))
            given = _only_query(parse_verbatim(sql, dialect))
            require_allowed_syntax(given, dialect, functions)
            # The tree that is kept is read from the text that will run, and gives that text again.
            text = _sealed_text(given, dialect)
            query = _only_query(parse_verbatim(text, dialect))
            require_allowed_syntax(query, dialect, functions)
            is_stable = _sealed_text(query, dialect) == text
            if not (is_stable and means_the_same(meant, _only_query(parse(text, dialect)), dialect)):
                raise NotMeasuredError(CHANGED)
    except NotMeasuredError as error:
        return str(error)
    return query


@contextmanager
def _refusing_unreadable() -> Iterator[None]:
    refusal = None
    try:
        with reading():
            try:
                yield
            except NotMeasuredError as error:
                refusal = error  # `reading` would take it for a failure of sqlglot's.
    except UnreadableSqlError as error:
        refusal = NotMeasuredError(str(error))
    if refusal:
        raise refusal from None


def _only_query(statements: Sequence[exp.Expr]) -> exp.Query:
    if len(statements) != 1:
        raise NotMeasuredError("has more than one statement" if statements else "has no SQL")
    query, names = statements[0], []
    if isinstance(query, exp.Create) and query.kind in ("VIEW", "TABLE") and not query.args.get("with_"):
        query, names = query.expression, written_columns(query)
    while isinstance(query, exp.Subquery) and query.is_wrapper:
        query = query.this
    if not isinstance(query, exp.Query):
        raise NotMeasuredError("is not a query")
    if names and list(map(str.casefold, names)) != list(map(str.casefold, query.named_selects)):
        raise NotMeasuredError("renames its columns in a list after its own name")
    return query.copy() if query.parent else query


def _sealed_text(query: exp.Query, dialect: str) -> str:
    """Writes the query, once each text and quoted name is known to stay within its quotes."""
    for node in query.find_all(exp.Literal, exp.Identifier, exp.RawString, exp.National):
        is_name = isinstance(node, exp.Identifier)
        if _NEEDS_ESCAPING.search(node.name) and not _stays_quoted(node.name, is_name, dialect):
            raise NotMeasuredError("has a text or a name that cannot be quoted safely")
    sql = written(query, dialect)
    _require_plain_characters(sql, dialect)
    return sql


@lru_cache(maxsize=4096)
def _stays_quoted(text: str, is_name: bool, dialect: str) -> bool:
    if is_name and dialect == "bigquery":
        return not {"`", "\\"} & set(text)  # BigQuery reads escapes in a name, and sqlglot writes none.
    node = exp.to_identifier(text, quoted=True) if is_name else exp.Literal.string(text)
    return [token.text for token in Dialect.get_or_raise(dialect).tokenize(node.sql(dialect))] == [text]


def _require_plain_characters(sql: str, dialect: str) -> None:
    if "\0" in sql:  # A driver in C ends the text there.
        raise NotMeasuredError("holds a NUL character")
    if dialect == "databricks" and "${" in sql:  # Spark fills these in first, even within quotes.
        raise NotMeasuredError("uses a variable or a parameter")
