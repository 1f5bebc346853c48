"""What both SQL evaluators read from a syntax tree, before any name in it is resolved."""

from collections.abc import Iterator
from typing import Any

from sqlglot import exp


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


def column_names(*trees: exp.Expr) -> frozenset[str]:
    """Returns the name of each column that the trees mention, in lower case."""
    return frozenset(column.name.lower() for tree in trees for column in tree.find_all(exp.Column))


def line_of(node: exp.Expr) -> int | None:
    return min((each.meta["line"] for each in node.walk() if "line" in each.meta), default=None)
