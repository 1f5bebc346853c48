"""Whether an edit to a Python model may take a column away. Only running it would show its columns."""

import ast
import re
from collections.abc import Iterable

from connectors.dbt.layout import python_tree

_TAKES_AWAY = re.compile(r"drop|rename|^pop$|exclude", re.IGNORECASE)


def doubtful_columns(old: str, new: str, columns: Iterable[str]) -> list[str]:
    """Returns the columns that the code no longer names, or that it has begun to drop or rename."""
    try:
        was, now = python_tree(old), python_tree(new)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return list(columns)
    doubtful = (_words(was) - _words(now)) | (_taken_away(now) - _taken_away(was))
    return [column for column in columns if column.casefold() in doubtful]


def _words(tree: ast.AST) -> set[str]:
    """Returns, in lower case, whatever in the code could name a column."""
    words: set[str] = set()
    for node in ast.walk(tree):
        match node:
            case ast.Constant(value=str(text)) | ast.Attribute(attr=text) | ast.keyword(arg=str(text)):
                words |= {text.casefold(), *re.findall(r"\w+", text.casefold())}
    return words


def _taken_away(tree: ast.AST) -> set[str]:
    words: set[str] = set()
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Attribute(attr=method)) if _TAKES_AWAY.search(method):
                if not re.search("na$|nulls|duplicates", method, re.IGNORECASE):  # These drop rows.
                    words.update(*map(_words, [*node.args, *node.keywords]))
            case ast.Delete():
                words |= _words(node)
    return words
