"""What SQL, a template or Python code says, apart from its layout and comments."""

import ast
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from hashlib import blake2b

from jinja2 import Environment, TemplateSyntaxError, nodes
from sqlglot import Tokenizer

from connectors.dbt.jinja import EXTENSIONS, MAX_TEMPLATE

_TOKEN = re.compile(
    r"""'(?:[^'\\]|\\.)*'|"[^"\n]*"|--[^\n]*|/\*.*?(?:\*/|\Z)|\d+\.\d+|\w+|[<>!=:|]+|\S""", re.DOTALL
)
_KEYWORDS = {"nulls", "last", "preceding", "following", "unbounded", "current"}.union(
    *(keyword.lower().split() for keyword in Tokenizer.KEYWORDS)
)


def token_spans(sql: str) -> list[re.Match[str]]:
    return [token for token in _TOKEN.finditer(sql) if not token[0].startswith(("--", "/*"))]


def tokens(sql: str) -> list[str]:
    """Splits SQL into words without its comments, and with keywords and functions in lower case."""
    found = ["", *(token[0] for token in token_spans(sql)), ""]
    return [
        # After a colon or a dot stands a name, which in a JSON path keeps its case.
        word.lower()
        if word.isidentifier() and ((word.lower() in _KEYWORDS and last not in (":", ".")) or then == "(")
        else word
        for last, word, then in zip(found, found[1:], found[2:], strict=False)
    ]


@lru_cache(maxsize=256)
def template_tree(source: str) -> nodes.Template | None:
    """Parses a template, or returns None if Jinja cannot."""
    try:
        return Environment(extensions=EXTENSIONS).parse(source) if len(source) <= MAX_TEMPLATE else None
    except (TemplateSyntaxError, RecursionError):
        return None


def same_template(old: str, new: str) -> bool:
    """Says whether two templates differ in no more than layout, comments and their calls of `config`."""
    if old.strip().splitlines() == new.strip().splitlines():
        return True
    was, now = template_tree(old), template_tree(new)
    try:
        return was is not None and now is not None and _outline(was) == _outline(now)
    except RecursionError:
        return False


def same_python(old: str, new: str) -> bool:
    """Says whether two programs differ in no more than layout, comments and docstrings."""
    try:
        return old == new or ast.dump(python_tree(old)) == ast.dump(python_tree(new))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False


def python_tree(source: str) -> ast.Module:
    """Parses Python without its docstrings. Raises what `ast.parse` does."""
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.FunctionDef | ast.ClassDef):
            node.body = [
                line
                for line in node.body
                if not (isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant))
            ]
    return tree


def _outline(tree: nodes.Template) -> tuple[list[str], list[str]]:
    """Returns a template as SQL with a word for each tag, and its statements, which run even in a comment."""
    statements: list[str] = []

    def pieces(node: nodes.Node) -> Iterator[str]:
        if isinstance(node, nodes.Output):
            for part in node.nodes:
                if isinstance(part, nodes.TemplateData):
                    yield part.data
                elif not (isinstance(part, nodes.Call) and getattr(part.node, "name", "") == "config"):
                    yield _word(_canonical(part))
            return
        fields = dict(node.iter_fields())
        blocks = {name: fields.pop(name) for name in ("body", "elif_", "else_") if name in fields}
        statements.append(f"{type(node).__name__}{_canonical(list(fields.values()))}")
        yield f" {_word(statements[-1])} "
        for name, block in blocks.items():
            for child in block:
                yield from pieces(child)
            statements.append(name)
            yield f" end_{name} "

    return tokens("".join(piece for node in tree.body for piece in pieces(node))), statements


def _canonical(value: object) -> str:
    if isinstance(value, list):
        parts = [_canonical(item) for item in value]
        return f"[{' '.join(sorted(parts) if value and isinstance(value[0], nodes.Keyword) else parts)}]"
    if isinstance(value, nodes.Node):
        return f"{type(value).__name__}({' '.join(_canonical(field) for _, field in value.iter_fields())})"
    # A string of several lines holds SQL for a macro, and is indented with the rest.
    return repr(tokens(value) if isinstance(value, str) and "\n" in value.strip() else value)


def _word(text: str) -> str:
    return "j" + blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()
