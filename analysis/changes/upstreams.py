"""Changes to the tables that an asset reads, told only where its SQL does not tell them already."""

import re
from collections.abc import Sequence
from dataclasses import replace

from analysis.catalog import urns
from analysis.catalog.catalog import Catalog
from analysis.changes import Change, Kind
from analysis.changes.pair import Pair
from analysis.sql.names import EPHEMERAL_PREFIX, bare_name

_OF_ROWS = (Kind.SQL_CHANGED, Kind.JOIN_CHANGED, Kind.FILTER_CHANGED)


def with_upstream_changes(pair: Pair, changes: Sequence[Change], in_sql: Sequence[Change]) -> list[Change]:
    """Adds to an asset's changes the upstreams that it has lost and gained."""
    lost, gained = pair.upstreams()
    told = list(changes)
    if not (lost or gained):
        return told
    lost = [up for up in lost if not _only_catches_up(pair, up)]
    old, new = pair.before.sql(pair.earlier), pair.after.sql(pair.node)
    is_compared = len(old) == len(new) and all(sql.language == "sql" for sql in (*old, *new))
    if old and is_compared and not any(change.unreadable for change in in_sql):
        was, now = ("\n".join(sql.text for sql in side).casefold() for side in (old, new))

        def is_told(catalog: Catalog, up: str, with_it: str, without: str) -> bool:
            name = re.escape(bare_name(urns.qualified_name(catalog.twins(up)[-1])))
            names = re.compile(rf"(?:(?<!\w)|{EPHEMERAL_PREFIX}){name}(?!\w)").search
            return bool(names(with_it) and (in_sql or not names(without)))

        untold = [up for up in lost if not is_told(pair.before, up, was, now)]
        if untold != lost:
            # Whatever read the table may have relied on the upstream, whichever column it reads.
            of_rows = (c for c in in_sql if c.kind in _OF_ROWS and not c.through)
            cause = min(of_rows, key=lambda change: _OF_ROWS.index(change.kind), default=None)
            told = [replace(change, affected=()) if change is cause else change for change in told]
        lost, gained = untold, [up for up in gained if not is_told(pair.after, up, now, was)]
    elif lost and gained:
        told = _without_rewiring(told, [*map(pair.before.name, lost), *map(pair.after.name, gained)])
    told += (
        pair.change(Kind.UPSTREAM_REMOVED, f"no longer reads {pair.before.name(up)}", before=up)
        for up in lost
    )
    told += (pair.change(Kind.UPSTREAM_ADDED, f"now reads {pair.after.name(up)}", after=up) for up in gained)
    return told


def _only_catches_up(pair: Pair, lost: str) -> bool:
    """Says whether the warehouse's lineage only drops what the dbt model had stopped reading before."""
    before = pair.before
    name = bare_name(urns.qualified_name(before.twins(lost)[-1]))
    for model in before.members(pair.earlier):
        if urns.platform(model.urn) == "dbt" and model.sql and model.edges:
            is_named = any(name in sql.text.casefold() for sql in model.sql)
            return not is_named and before.node(lost) not in {
                before.node(edge.source) for edge in model.edges
            }
    return False


def _without_rewiring(changes: list[Change], swapped: Sequence[str]) -> list[Change]:
    """Leaves out the recorded lineage of several columns that only follows a swap of upstreams."""
    tables = {name.casefold() for name in swapped}

    def follows(change: Change) -> bool:
        was, now = (set((side or "").split(", ")) for side in (change.before, change.after))
        return change.kind is Kind.COLUMN_REWIRED and all(s.partition(".")[0] in tables for s in was ^ now)

    rest = [change for change in changes if not follows(change)]
    return rest if len(changes) - len(rest) > 1 else changes
