"""Parses SQL into a tree that sqlglot writes back with the same meaning.

sqlglot is made to translate, so it rewrites calls even within one dialect: PostgreSQL's `date_part` comes
back as `extract`, which has another type. Here a call stays an `Anonymous` node, with the name and arguments
that it was written with. Only aggregates, window functions and calls with a syntax of their own get a class.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from sqlglot import Dialect, ErrorLevel, exp
from sqlglot.errors import UnsupportedError
from sqlglot.tokenizer_core import Token, TokenType

from analysis.measuring import NotMeasuredError
from analysis.sql.dialects import rules_of
from analysis.sql.parsing import MAX_SPARE_NODES
from analysis.sql.references import bind_ctes

CHANGED = "has SQL that cannot be written again with the same meaning"

_TYPED = frozenset(
    {"SUM", "COUNT", "AVG", "MIN", "MAX", "ANY_VALUE", "ARRAY_AGG", "ARRAY_CONCAT_AGG", "FIRST", "LAST"}
    | {"ROW_NUMBER", "RANK", "DENSE_RANK", "NTILE", "LAG", "LEAD", "FIRST_VALUE", "LAST_VALUE", "NTH_VALUE"}
    | {"CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP", "ARRAY", "STRUCT", "EXISTS", "TABLE"}
    | {"PERCENTILE_CONT", "PERCENTILE_DISC"}
)
# sqlglot has a parser of its own for each, though they take plain arguments.
_PLAIN = frozenset(
    {"DATE_PART", "PGDATE_PART", "DECODE", "INITCAP", "CHAR", "CHR", "JSON_AGG", "JSONB_EXISTS", "CEILING"}
    | {"QUANTILE", "QUANTILE_CONT", "QUANTILE_DISC", "APPROX_QUANTILE", "OBJECT_CONSTRUCT_KEEP_NULL"}
    | {"PERCENTILE", "PERCENTILE_APPROX", "APPROX_PERCENTILE", "ARG_MAX_NULL", "ARG_MIN_NULL", "TRANSLATE"}
    | {"TRANSFORM", "SUBSTR", "IF"}
)
# These have several spellings for one meaning, of which sqlglot writes one.
_RESPELT = (
    *(exp.DataType, exp.Interval, exp.Identifier, exp.JSONPath),
    *(exp.WithinGroup, exp.PercentileCont, exp.PercentileDisc, exp.Mode, exp.Extract),
)
_WITHOUT_MEANING = frozenset({"hint", "variant_extract", "requires_json"})
# What an argument is where it is left out, by the keys of its node and itself.
_IMPLIED = {
    ("trim", "position"): "BOTH",
    ("join", "on"): exp.true(),
    ("groupconcat", "separator"): exp.Literal.string(","),
}
_TAKES_LAMBDA = re.compile(r"((list|array)_)?(transform|apply|filter|reduce)|columns", re.IGNORECASE)
_DISGUISE = "\0"  # It goes before such a name while the parser runs. No SQL that is let through holds it.


def parse_verbatim(sql: str, dialect: str) -> list[exp.Expr]:
    """Returns the statements, with their CTEs bound and no comments. It is to be called under `reading`."""
    grammar = Dialect.get_or_raise(dialect)
    tokens = grammar.tokenize(sql)
    _mark_calls(tokens)
    trees = grammar.parser(max_nodes=4 * len(tokens) + MAX_SPARE_NODES).parse(tokens, sql)
    statements = [tree for tree in trees if tree and not isinstance(tree, exp.Semicolon)]
    for statement in statements:
        for node in statement.walk():
            node.comments = None
            if isinstance(name := node.args.get("this"), str) and name.startswith(_DISGUISE):
                node.set("this", name[1:])
        bind_ctes(statement, rules_of(dialect))
    return statements


def with_json_arrows_bracketed(sql: str) -> str:
    """Turns DuckDB's `coalesce(j -> 'a', k)` into `coalesce((j -> 'a'), k)`, or it would become a lambda."""
    tokens = Dialect.get_or_raise("duckdb").tokenize(sql)
    calls: list[str] = []
    pieces, done = [], 0
    for earlier, before, name, arrow, key in zip(*(tokens[skip:] for skip in range(5)), strict=False):
        if before.token_type is TokenType.L_PAREN:
            calls.append(earlier.text)
        elif before.token_type is TokenType.R_PAREN and calls:
            calls.pop()
        starts_argument = before.token_type in (TokenType.L_PAREN, TokenType.COMMA, TokenType.DISTINCT)
        is_path = arrow.token_type is TokenType.ARROW and key.token_type in (
            TokenType.STRING,
            TokenType.NUMBER,
        )
        if starts_argument and is_path and calls and not _TAKES_LAMBDA.fullmatch(calls[-1]):
            pieces += [sql[done : name.start], "(", sql[name.start : key.end + 1], ")"]
            done = key.end + 1
    return "".join(pieces) + sql[done:]


def written(tree: exp.Expr, dialect: str) -> str:
    """Returns a tree's SQL, without comments. Raises NotMeasuredError if some of it would be lost."""
    try:
        return tree.sql(
            dialect, comments=False, normalize_functions=False, unsupported_level=ErrorLevel.IMMEDIATE
        )
    except UnsupportedError:
        raise NotMeasuredError(CHANGED) from None


def means_the_same(one: exp.Expr, other: exp.Expr, dialect: str) -> bool:
    """Says whether two trees have the same operators over the same columns, tables and values.

    It shows where writing has moved an operator, as from `a IS NOT NULL = b` to `NOT a IS NULL = b`.
    """
    return one == other or _outline(one, dialect) == _outline(other, dialect)


def _outline(tree: exp.Expr, dialect: str) -> object:
    if isinstance(tree, exp.Paren):
        return _outline(tree.this, dialect)
    if isinstance(tree, exp.Literal | exp.RawString):
        return tree.is_number, tree.name
    if isinstance(tree, exp.WindowSpec):
        return tree.sql(dialect, comments=False).lower()
    if isinstance(tree, _RESPELT):
        return tree.sql(dialect, comments=False)
    if isinstance(tree, exp.Not) and isinstance(tree.this, exp.In) and (rows := tree.this.args.get("query")):
        return _outline(tree.this.this.neq(exp.All(this=rows.unnest().copy())), dialect)
    if isinstance(tree, exp.Fetch) and tree.sql().endswith("ROWS ONLY") and "PERCENT" not in tree.sql():
        return _outline(exp.Limit(expression=(tree.args.get("count") or exp.convert(1)).copy()), dialect)
    parts = {}
    for key in tree.args.keys() - _WITHOUT_MEANING:
        if (given := tree.args[key]) == _IMPLIED.get((tree.key, key)):
            continue
        values = (value for value in (given if isinstance(given, list) else [given]) if value)
        parts[key] = [_outline(v, dialect) if isinstance(v, exp.Expr) else str(v).lower() for v in values]
    return tree.key, {key: parts[key] for key in sorted(parts) if parts[key]}


def _mark_calls(tokens: Sequence[Token]) -> None:
    """Puts the comment with which sqlglot leaves a call as it is after each bracket that may close one."""
    opened: list[bool] = []
    for token in tokens:
        token.comments = []
    for before, token in pairwise([tokens[0], *tokens] if tokens else ()):
        if token.token_type is TokenType.L_PAREN:
            name = before.text.upper()
            opened.append(name not in _TYPED)
            if name in _PLAIN and before.token_type is TokenType.VAR:
                before.text = _DISGUISE + before.text
        elif token.token_type is TokenType.R_PAREN and opened and opened.pop():
            token.comments = [exp.SQLGLOT_ANONYMOUS]
