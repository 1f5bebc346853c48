"""Tells what somebody edited in SQL from what differs from one run to the next."""

import re
from collections.abc import Sequence

from analysis.catalog.assets import Sql
from analysis.changes import Change, Kind

_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|--[^\n]*|\{#.*?(?:#\}|\Z)|/\*.*?(?:\*/|\Z)|\w+|\S""", re.DOTALL)
_RUN_VALUE = re.compile(
    r"\d{4}-\d\d-\d\d(?:[T ][\d:.+Z]+)?|20\d\d[01]\d[0-3]\d|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
)


def is_edited(old: Sequence[Sql], new: Sequence[Sql]) -> bool:
    """Whether the text that a person typed differs by more than comments, layout and case."""
    was, now = ([_tokens(sql.written) for sql in side if sql.written] for side in (old, new))
    return was != now


def differing_statements(old: Sequence[Sql], new: Sequence[Sql]) -> tuple[list[Sql], list[Sql]]:
    """Returns the statements that are gone, and those that have come."""
    edited = is_edited(old, new)
    if not edited and any(sql.text == sql.written for sql in (*old, *new)):
        return (
            [],
            [],
        )  # The text is the same, though one of the two ingestions may have lacked its compiled form.
    # If nobody edited it, the dates and ids in it are those of the run.
    old_shapes, new_shapes = (
        {_tokens(sql.text if edited else _RUN_VALUE.sub("0", sql.text)): sql for sql in side}
        for side in (old, new)
    )
    gone = [sql for shape, sql in old_shapes.items() if shape not in new_shapes]
    come = [sql for shape, sql in new_shapes.items() if shape not in old_shapes]
    return gone, come


def differs_by_run(change: Change, sql: Sql) -> bool:
    # An incremental model compiles with its extra filter on most runs, and without it on a full refresh.
    filter_comes_or_goes = change.kind is Kind.FILTER_CHANGED and None in (change.before, change.after)
    if filter_comes_or_goes and "is_incremental" in sql.written:
        return True
    before, after = (_RUN_VALUE.sub("0", text or "") for text in (change.before, change.after))
    return change.before != change.after and before == after


def _tokens(text: str) -> tuple[str, ...]:
    """Splits SQL without comments, layout or case. It needs no parser, so it works on unparsable SQL too."""
    tokens = (token for token in _TOKEN.findall(text) if not token.startswith(("--", "/*", "{#")))
    return tuple(token if token[0] in "'\"" else token.casefold() for token in tokens)
