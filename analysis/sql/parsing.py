"""Parses text once and within limits, and reads from its trees what needs no name to be resolved."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache
from itertools import pairwise
from typing import Any

from sqlglot import Dialect, exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from analysis.sql.dialects import rules_of
from analysis.sql.names import name_parts
from analysis.sql.references import bind_ctes, found_in, is_leaf, real_tables
from analysis.sql.results import UnreadableSqlError

MAX_CHARACTERS = 500_000
MAX_NESTING = 32  # Brackets and CASEs. The parser spends over twenty of Python's thousand frames on each.
MAX_SPARE_NODES = 30_000  # What the parser may build beyond four nodes for each token.
CACHED_TEXTS = 512

_OPENS = {TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE, TokenType.CASE}
_CLOSES = {TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE, TokenType.END}
_reading = ContextVar("reading_sql", default=False)


def _is_someone_elses(record: logging.LogRecord) -> bool:
    return not _reading.get()


@contextmanager
def reading() -> Iterator[None]:
    """Silences sqlglot for this thread, and turns every failure into UnreadableSqlError."""
    logging.getLogger("sqlglot").addFilter(_is_someone_elses)
    token = _reading.set(True)
    try:
        yield
    except UnreadableSqlError:
        raise
    except RecursionError:
        raise UnreadableSqlError("is nested too deeply to follow") from None
    except ParseError as error:
        if "Maximum number of AST nodes" in str(error):
            raise UnreadableSqlError("takes too long to parse") from error
        line = error.errors[0].get("line") if error.errors else None
        raise UnreadableSqlError("could not be parsed" + (f" (line {line})" if line else "")) from error
    except SqlglotError as error:
        raise UnreadableSqlError("could not be parsed") from error
    except Exception as error:
        # sqlglot accepts malformed text as trees of any shape, and one odd view must not stop a sweep.
        raise UnreadableSqlError("has a form that could not be followed") from error
    finally:
        _reading.reset(token)


def parse(sql: str, dialect: str | None) -> tuple[exp.Expr, ...]:
    """Returns a text's statements. The trees are shared between callers: copy one before changing it."""
    if len(sql) > MAX_CHARACTERS:
        raise UnreadableSqlError(f"is longer than {MAX_CHARACTERS:,} characters")
    parsed = _statements_or_reason(sql, dialect)
    if isinstance(parsed, str):
        raise UnreadableSqlError(parsed)
    return parsed


def tables_read(sql: str, dialect: str | None) -> tuple[str, ...]:
    """Returns each table that a text reads, as first spelled. Raises UnreadableSqlError."""
    found: dict[tuple[str, ...], str] = {}
    with reading():
        for name in (name for statement in parse(sql, dialect) for name in real_tables(statement)):
            found.setdefault(name_parts(name), name)
    return tuple(found.values())


def tables_in(variants: Iterable[str], dialect: str | None) -> Iterator[str]:
    """Yields the tables that several texts read. A text that cannot be read gives none."""
    for sql in variants:
        with suppress(UnreadableSqlError):
            yield from tables_read(sql, dialect)


@lru_cache(maxsize=CACHED_TEXTS)
def _statements_or_reason(sql: str, dialect: str | None) -> tuple[exp.Expr, ...] | str:
    try:
        with reading():
            grammar = Dialect.get_or_raise(dialect)
            tokens = grammar.tokenize(sql)
            _refuse_templates(tokens)
            _refuse_deep_nesting(tokens)
            # The parser backtracks, and takes exponential time over `date(date(...))` or joins without ON.
            trees = grammar.parser(max_nodes=4 * len(tokens) + MAX_SPARE_NODES).parse(tokens, sql)
            statements = tuple(tree for tree in trees if tree and not isinstance(tree, exp.Semicolon))
            if any(token.token_type is TokenType.WITH for token in tokens):
                for statement in statements:
                    bind_ctes(statement, rules_of(dialect))
    except UnreadableSqlError as error:
        return str(error)
    return statements


def _refuse_templates(tokens: Sequence[Token]) -> None:
    # Left to the parser, `{{ x }}` passes in some dialects as a struct within a struct.
    brace, block = TokenType.L_BRACE, TokenType.BLOCK_START
    for token, following in pairwise(tokens):
        if token.token_type is following.token_type is brace or token.token_type is block:
            raise UnreadableSqlError(f"is a template that has not been compiled (line {token.line})")


def _refuse_deep_nesting(tokens: Sequence[Token]) -> None:
    depth = 0
    for token in tokens:
        if token.token_type in _OPENS:
            depth += 1
            if depth > MAX_NESTING:
                raise UnreadableSqlError(f"is nested more than {MAX_NESTING} levels deep")
        elif token.token_type in _CLOSES:
            depth = max(depth - 1, 0)


def given(node: exp.Expr, *keys: str) -> list[Any]:
    """Returns those of the named arguments that a node has, such as its LIMIT and its OFFSET."""
    return [argument for key in keys if (argument := node.args.get(key))]


def bare(tree: exp.Expr) -> exp.Expr:
    while isinstance(tree, exp.Paren):
        tree = tree.this
    return tree


def local_nodes(tree: exp.Expr) -> Iterator[exp.Expr]:
    """Yields an expression's nodes outside its subqueries."""
    return tree.walk(prune=lambda node: isinstance(node, exp.Query))


def local_calls(tree: exp.Expr) -> list[exp.Expr]:
    """Returns an expression's nodes outside its subqueries, without names and literals, in no order."""
    found, pending = [], [tree]
    for node in pending:
        if not is_leaf(node):
            found.append(node)
            if not isinstance(node, exp.Query):
                pending += node.iter_expressions()
    return found


def column_names(*trees: exp.Expr) -> frozenset[str]:
    """Returns the name of each column that the trees mention, in lower case."""
    return frozenset(column.name.lower() for tree in trees for column in found_in(tree, exp.Column))


def line_of(node: exp.Expr) -> int | None:
    return min((each.meta["line"] for each in node.walk() if "line" in each.meta), default=None)
