"""Small facts about what SQL names: whether a column is a decision's key, and on which line a node is."""

import re

from sqlglot import exp

_DECISION_KEY = re.compile(
    r"((.*_)?(decision|prediction|application|scor|snapshot|spine|request)\w*_)?(id|key|sk)"
)


def is_key(column: str) -> bool:
    """Says whether a column is named like the key of a decision, rather than of an entity."""
    return bool(_DECISION_KEY.fullmatch(column))


def line_of(node: exp.Expr) -> int | None:
    return min((each.meta["line"] for each in node.walk() if "line" in each.meta), default=None)
