"""Cuts MetricFlow's errors, which can run to pages and hold tracebacks, down to one clause."""

import re

from analysis.wording import shortened

_LONGEST = 280
_MESSAGE = re.compile(r"Message:\s*(.+?)(?:Got exception:|\n\s*Query Input:|\Z)", re.DOTALL)
_UNKNOWN_ITEM = "does not match any of the available group-by-items"
_INPUTS = (re.compile(r"Object Builder Input:\s*(.+)"), re.compile(r"Query Input:\s*(.+)"))
_SUGGESTION = re.compile(r"""Suggestions:\s*\[\s*(['"])(.+?)\1""")
_ASIDE = re.compile(r"\(type=.*|\n\s+\w+:\n.*", re.DOTALL)  # What pydantic adds, or a dump of the objects.


def reason(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "it is defined in terms of itself"
    text = str(error)
    message = " ".join(_ASIDE.sub("", found[1] if (found := _MESSAGE.search(text)) else text).split())
    given = next(filter(None, (pattern.search(text) for pattern in _INPUTS)), None)
    if _UNKNOWN_ITEM in message and given:
        hint = f". The nearest is `{near[2]}`" if (near := _SUGGESTION.search(text)) else ""
        message = f"`{given[1]}` is no dimension or grain that it can be joined to in just one way{hint}"
    return shortened(message or type(error).__name__, _LONGEST).rstrip(".")
