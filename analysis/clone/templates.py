"""Reads what a dbt template calls, and what it says apart from comments and layout. Nothing is rendered."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from jinja2 import Environment

_MACRO = re.compile(
    r"\{#.*?(?:#\}|\Z)|\{%[-+]?\s*macro\s+(\w+)(?:\{#.*?#\}|.)*?(?:\{%[-+]?\s*endmacro\s*[-+]?%\}|\Z)", re.S
)
_SQL = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|--[^\n]*|/\*.*?(?:\*/|\Z)|[\w\0]+|\S""", re.S)
# These are dbt's and Jinja's, so no edit to a project's macros or vars changes what they give.
_BUILT_IN = frozenset(
    {"ref", "source", "config", "is_incremental", "env_var", "range", "return", "log", "print", "zip", "set"}
    | {"if", "elif", "else", "in", "and", "or", "not", "is", "do", "for", "dict", "namespace", "caller"}
)
_METHODS = tuple(f".{name}" for name in (*dir(str), *dir(list), *dir(dict)))
_CONTEXT = frozenset({"adapter", "config", "this", "target", "modules", "exceptions", "loop", "api"})
# With these, compiled SQL can change though no file has: they read the warehouse, the clock or the shell.
_VOLATILE = re.compile(
    r"env_var|run_query|statement|target|modules|run_started_at|invocation_id|graph|flags|is_incremental"
    r"|star|unpivot|union_\w+|get_\w*(column|relation|table|value|quer)\w*|date_spine|list_relations\w*"
)


@dataclass(frozen=True, slots=True)
class Uses:
    calls: tuple[str, ...] = ()  # As `cents` or `dbt_utils.star`.
    dispatched: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    has_computed_variable: bool = False
    is_volatile: bool = False

    @property
    def has_macro_or_var(self) -> bool:
        """Whether it uses anything that the project, and not dbt itself, defines."""
        calls = (call for call in self.calls if not (call.startswith("dbt.") or call.endswith(_METHODS)))
        return any(calls) or bool(self.dispatched or self.variables or self.has_computed_variable)


class Template(NamedTuple):
    uses: Uses
    sql: str  # Its tokens, with a NUL in place of each Jinja tag.
    jinja: str
    strings: tuple[str, ...]  # The string literals of its Jinja.


def macros(text: str) -> Iterator[tuple[str, str]]:
    """Yields the name and text of each macro in a file."""
    return ((found[1], found[0]) for found in _MACRO.finditer(text) if found[1])


@lru_cache(maxsize=1024)
def read_template(text: str) -> Template:
    from jinja2 import TemplateSyntaxError

    sql: list[str] = []
    tokens: list[str] = []
    try:
        for _, kind, value in _environment().lex(text):
            if kind == "data":
                sql.append(value)
            elif kind in ("variable_begin", "block_begin"):
                sql.append("\0" if kind == "variable_begin" else " \0 ")
                tokens.append(";")
            elif kind in ("name", "operator", "integer", "float", "string"):
                tokens.append(f"'{value[1:-1]}'" if kind == "string" else value)
    except TemplateSyntaxError:
        tokens.append(" ".join(text.split()))  # What follows the fault is known only as text.
    words = (word for word in _SQL.findall("".join(sql)) if not word.startswith(("--", "/*")))
    plain = " ".join(word if word[0] in "'\"`" else word.casefold() for word in words)
    strings = tuple(token[1:-1] for token in tokens if token.startswith("'"))
    return Template(_uses(tokens), plain, " ".join(tokens).replace(" , )", " )"), strings)


def _uses(tokens: Sequence[str]) -> Uses:
    calls, dispatched, variables = set[str](), set[str](), set[str]()
    has_computed_variable = False
    padded = [";", ";", *tokens, ";", ";", ";"]
    for place in (n for n, token in enumerate(padded) if token == "("):
        owner, mark, name, _, argument, following = padded[place - 3 : place + 3]
        literal = argument[1:-1] if argument.startswith("'") and following in ",)" else ""
        if name == "var" and mark != ".":
            variables.add(literal)
            has_computed_variable |= not literal
        elif (owner, name) == ("adapter", "dispatch"):
            dispatched.add(literal)
        elif not name.isidentifier() or mark in ("|", "macro", "is"):
            continue
        elif mark != ".":
            calls.update({name} - _BUILT_IN)
        elif owner.isidentifier() and owner not in _CONTEXT and padded[place - 4] != ".":
            calls.add(f"{owner}.{name}")
    names = (tuple(sorted(found - {""})) for found in (calls, dispatched, variables))
    return Uses(
        next(names), next(names), next(names), has_computed_variable, any(map(_VOLATILE.fullmatch, tokens))
    )


@cache
def _environment() -> "Environment":
    from jinja2.sandbox import SandboxedEnvironment

    return SandboxedEnvironment()
