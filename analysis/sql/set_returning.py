"""The calls that make several rows of one."""

import re

from sqlglot import exp

_SET_RETURNING = (exp.Explode, exp.Unnest, exp.Inline, exp.Stack, exp.ExplodingGenerateSeries)
_SET_RETURNING_NAME = re.compile(
    r"\w+_(elements|each)(_text)?|\w+_(to_table|recordset)|jsonb?_(object_keys|path_query)|regexp_matches"
    r"|generate_subscripts|inline_outer|skeys|svals|each|arrayjoin|unlist",
    re.IGNORECASE,
)


def returns_set(node: exp.Expr) -> bool:
    if isinstance(node, exp.Anonymous):
        return bool(_SET_RETURNING_NAME.fullmatch(node.name))
    return isinstance(node, _SET_RETURNING) and not isinstance(node.parent, exp.In)
