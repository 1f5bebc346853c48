"""Pieces of SQL for a sentence that is read on a phone."""

from collections.abc import Iterable

from sqlglot import exp
from sqlglot.errors import ErrorLevel

from analysis.wording import listed

SNIPPET_LENGTH = 80
_LEAD_IN = 30
_LISTED = 3


def text_of(tree: exp.Expr | None, dialect: str | None) -> str:
    if tree is None:
        return ""
    return tree.sql(dialect, comments=False, unsupported_level=ErrorLevel.IGNORE).strip()


def code(text: str, start: int = 0) -> str:
    """Puts text between backticks, and drops BigQuery's, which would end them early."""
    text = _flat(text)
    text = "…" + text[start:] if start else text
    return f"`{text if len(text) <= SNIPPET_LENGTH else text[: SNIPPET_LENGTH - 1].rstrip() + '…'}`"


def became(before: str, after: str) -> str:
    """Words a change of text. Long texts are clipped around the place where they first differ."""
    old, new = _flat(before), _flat(after)
    shorter = min(len(old), len(new))
    same = next((i for i in range(shorter) if old[i] != new[i]), shorter)
    start = 0
    if max(len(old), len(new)) > SNIPPET_LENGTH and same > SNIPPET_LENGTH - _LEAD_IN:
        start = old.find(" ", same - _LEAD_IN, same) + 1 or same - _LEAD_IN
    return f"{code(old, start)} became {code(new, start)}"


def listing(names: Iterable[str]) -> str:
    shown = [code(name) for name in names]
    if len(shown) > _LISTED:
        shown = [*shown[: _LISTED - 1], f"{len(shown) - _LISTED + 1} more"]
    return listed(shown, _LISTED) or "no column"


def short_names(before: str, after: str) -> tuple[str, str]:
    """Shortens two tables' names to the last parts that tell them apart."""
    old, new = before.split("."), after.split(".")
    length = next((n for n in range(1, len(old) + 1) if old[-n:] != new[-n:]), len(new))
    return ".".join(old[-length:]), ".".join(new[-length:])


def _flat(text: str) -> str:
    return " ".join(text.replace("`", "").split())
