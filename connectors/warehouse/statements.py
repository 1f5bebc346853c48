"""Tells a query that only reads from any other SQL, before a warehouse sees it."""

import re
from functools import lru_cache

from sqlglot import Dialect, exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from analysis.errors import HeadwaterError

_SQLGLOT_NAMES = {
    "postgresql": "postgres",
    "mariadb": "mysql",
    "mssql": "tsql",
    "awsathena": "athena",
    "clickhousedb": "clickhouse",
}
_QUERY_STARTS = (TokenType.SELECT, TokenType.WITH, TokenType.FROM)
_WRITING_NODES = (exp.DML, exp.DDL, exp.Drop, exp.Into, exp.Lock, exp.Command)
_WRITING_WORDS = re.compile(
    r"INSERT|UPDATE|DELETE|MERGE|INTO|CREATE|ALTER|DROP|TRUNCATE|GRANT|REVOKE|CALL|EXEC|EXECUTE|COMMIT", re.I
)


def require_one_query(sql: str, engine_dialect: str) -> None:
    """Raises unless the SQL is one query that only reads. `engine_dialect` is SQLAlchemy's name."""
    if problem := _why_not_a_query(sql, _SQLGLOT_NAMES.get(engine_dialect, engine_dialect)):
        raise HeadwaterError(
            f"The SQL was not run: {problem}. Give one SELECT or WITH query that only reads."
        )


@lru_cache(maxsize=4096)  # A metric's SQL comes back each round.
def _why_not_a_query(sql: str, dialect_name: str) -> str | None:
    if dialect_name == "mysql" and re.search(r"/\*M?!", sql):
        return "it has a /*! comment, which the server would run"
    dialect = (Dialect.get(dialect_name) or Dialect)()
    try:
        tokens = dialect.tokenize(sql)
    except SqlglotError:
        return "a quote or comment is never closed"
    while tokens and tokens[-1].token_type is TokenType.SEMICOLON:
        tokens.pop()
    first = next((token for token in tokens if token.token_type is not TokenType.L_PAREN), None)
    if first is None:
        return "it is empty"
    if first.token_type not in _QUERY_STARTS:
        return f"it starts with {first.text[:30].upper()}"
    if any(token.token_type is TokenType.SEMICOLON for token in tokens):
        return "it holds more than one statement"
    try:
        [statement] = dialect.parser().parse(tokens, sql)
    except (SqlglotError, RecursionError):
        # Warehouses outgrow the parser, so its failure alone is no reason to refuse.
        word = next((token.text.upper() for token in tokens if _is_writing_word(token, sql)), None)
        return f"it cannot be parsed and contains {word}" if word else None
    if not isinstance(statement, exp.Query) or statement.find(*_WRITING_NODES):
        return "it writes or locks data"
    return None


def _is_writing_word(token: Token, sql: str) -> bool:
    # The source text keeps the quotes that make 'delete' a value and "update" a name.
    return _WRITING_WORDS.fullmatch(sql[token.start : token.end + 1]) is not None
