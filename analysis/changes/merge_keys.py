"""Edits to the key by which an incremental model or a snapshot replaces its earlier rows."""

import re
from collections.abc import Sequence
from dataclasses import replace

from analysis.changes import Change, Kind
from analysis.changes.pair import Pair

_SETTING = re.compile(r"""\bunique_key['"]?\s*[=:]\s*(\[[^\]]*\]|\([^)]*\)|"[^"]*"|'[^']*')""")
_OF_VALUES = (Kind.EXPRESSION_CHANGED, Kind.COLUMN_REWIRED, Kind.THRESHOLD_CHANGED)


def with_rekeying(pair: Pair, changes: Sequence[Change]) -> list[Change]:
    """Widens a change to the values of the `unique_key` to all the table's rows.

    The query may give as many rows as before, but the stored ones keep their old keys and no longer match.
    """
    key = _key_columns(pair) if changes else set()

    def widened(change: Change) -> Change:
        edited = [name for name in change.affected if name.casefold() in key]
        if change.kind not in _OF_VALUES or change.moves_rows or not edited:
            return change
        words = f"`{edited[0]}` is in its `unique_key`, so stored rows may stay beside their replacements"
        return replace(change, summary=f"{change.summary}; {words}", affected=(), moves_rows=True)

    return list(map(widened, changes))


def _key_columns(pair: Pair) -> set[str]:
    """Returns the words of the setting in lower case. DataHub has it only where the model's file sets it."""
    catalog, node = pair.after, pair.node
    kinds = {catalog.property(node, name).lower() for name in ("materialization", "node_type")}
    if kinds.isdisjoint(("incremental", "snapshot")):
        return set()
    in_file = (found[1] for sql in catalog.sql(node) if (found := _SETTING.search(sql.written)))
    return set(re.findall(r"\w+", (catalog.property(node, "unique_key") or next(in_file, "")).casefold()))
