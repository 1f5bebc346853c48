"""The SQL of an Airflow task, which DataHub's plugin stores as Python's `repr` of the operator's `sql`."""

import ast
import re
import warnings
from collections.abc import Iterator

from analysis.catalog.assets import Sql

_MOST_CHARACTERS = 1_000_000
# The language of a text that is compared for edits, but from which no lineage is worked out.
_UNFOLLOWED = "text"

_OPENS_AS_TEXT = re.compile(r"""[\[(]?['"]""")
_COMMENT = r"--[^\n]*|/\*.*?(?:\*/|\Z)"
_QUOTED = r"""'(?:[^'\\]|\\.)*'?|"[^"]*"?|`[^`]*`?|\$(?P<tag>\w*)\$.*?(?:\$(?P=tag)\$|\Z)"""
_NO_CODE = re.compile(f"{_COMMENT}|{_QUOTED}", re.DOTALL)
_JINJA = re.compile(r"\{[{%#]")
_READS = re.compile(r"\b(select|using|merge|call|exec|execute|copy|update|insert|clone|swap|rename)\b", re.I)
# Operators are handed rendered connection secrets, as in COPY ... CREDENTIALS '...'.
_SECRET = re.compile(
    r"(\b(?:credentials|password|identified\s+by|(?:client_)?secret|(?:aws_|access_)?key_id|secret_access_key"
    r"|aws_secret_key|(?:aws|session|azure_sas)_token|master_(?:symmetric_)?key)(?:\s+as)?[\s=]*\\?')[^']*",
    re.IGNORECASE,
)


def task_sql(stored: str) -> list[Sql]:
    """Return a task's queries, each with the statements around it that read nothing, such as TRUNCATE."""
    if not _OPENS_AS_TEXT.match(stored):
        return []  # None, or an object such as another task's result.
    texts = _texts(stored)
    if texts is None:
        return [Sql(_without_secrets(stored), language=_UNFOLLOWED)]
    # One word is the name of a file that was not rendered.
    script = [_without_secrets(text).strip() for text in texts if len(text.split(maxsplit=1)) > 1]
    if any(_JINJA.search(_code(text)) for text in script):
        return [Sql(";\n".join(script), language=_UNFOLLOWED)]
    queries: list[list[str]] = []
    waiting: list[str] = []
    for statement in (statement for text in script for statement in _statements(text)):
        waiting.append(statement)
        if _READS.search(_code(statement)):
            queries.append(waiting)
            waiting = []
    if not queries:
        return [Sql(_joined(waiting), language=_UNFOLLOWED)] if waiting else []
    queries[-1] += waiting
    return [Sql(_joined(statements)) for statements in queries]


def _texts(stored: str) -> list[str] | None:
    """Decode a string, or a list or tuple of them. None if it was cut off, or holds anything else."""
    if len(stored) > _MOST_CHARACTERS:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(stored)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return None
    texts = list(value) if isinstance(value, list | tuple) else [value]
    if not all(isinstance(text, str) for text in texts):
        return None
    return [text.encode(errors="replace").decode() for text in texts]  # A repr can spell half a pair.


def _code(text: str) -> str:
    """Blank out comments and whatever is quoted, keeping every other character in its place."""
    return _NO_CODE.sub(lambda found: " " * len(found[0]), text)


def _statements(text: str) -> Iterator[str]:
    start = 0
    for code in _code(text).split(";"):
        if code.strip():
            yield text[start : start + len(code)].strip()
        start += len(code) + 1


def _joined(statements: list[str]) -> str:
    # A statement may end in a comment, which would swallow a semicolon on its line.
    ended = (text + ("\n;" if "--" in text.rpartition("\n")[2] else ";") for text in statements[:-1])
    return "\n".join((*ended, statements[-1]))


def _without_secrets(text: str) -> str:
    return _SECRET.sub(r"\1***", text)
