"""Joins what a review would otherwise say several times about one edit."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from analysis.changes import Change, Kind
from analysis.wording import listed

_UPSTREAMS = {Kind.UPSTREAM_ADDED: "now reads ", Kind.UPSTREAM_REMOVED: "no longer reads "}
_OF_VALUES = (Kind.EXPRESSION_CHANGED, Kind.COLUMN_REWIRED)


def with_unreadable_joined(changes: Sequence[Change]) -> list[Change]:
    """Tells with a model's unreadable SQL that the model is new, or which tables it has gained and lost.

    Unreadable SQL reaches whatever those do, so nothing is lost with their own lines.
    """
    hosts = {
        c.urn: c for c in reversed(changes) if c.unreadable and c.kind is Kind.SQL_CHANGED and not c.affected
    }
    joined: dict[str, list[Change]] = defaultdict(list)
    kept: list[Change] = []
    for change in changes:
        is_joined = change.urn in hosts and change.kind in (*_UPSTREAMS, Kind.ASSET_ADDED)
        (joined[change.urn] if is_joined else kept).append(change)
    return [_with_parts(c, joined[c.urn]) if c.urn in hosts and hosts[c.urn] == c else c for c in kept]


def _with_parts(host: Change, parts: Sequence[Change]) -> Change:
    name, _, words = host.summary.partition(": ")
    said = {kind: [c.summary.partition(": ")[2] for c in parts if c.kind is kind] for kind in Kind}
    clauses = said[Kind.ASSET_ADDED] + [
        verb + listed([each.removeprefix(verb) for each in said[kind]])
        for kind, verb in _UPSTREAMS.items()
        if said[kind]
    ]
    return replace(host, summary=f"{name}: {' and '.join(clauses)}; {words}") if clauses else host


def with_relistings_joined(changes: Sequence[Change], relisted: Collection[str]) -> list[Change]:
    """Tells together the columns that get other values in a model that nobody edited."""
    groups: dict[str, list[Change]] = defaultdict(list)
    kept: list[Change] = []
    for change in changes:
        follows = change.urn in relisted and change.column and change.kind in _OF_VALUES
        (groups[change.urn] if follows else kept).append(change)
    return kept + [_as_one(group) if group[1:] else group[0] for group in groups.values()]


def _as_one(group: Sequence[Change]) -> Change:
    name, columns = group[0].summary.partition(": ")[0], listed([f"`{each.column}`" for each in group])
    affected = dict.fromkeys(column for each in group for column in each.affected)
    return replace(
        group[0],
        column=None,
        before="; ".join(each.before or "" for each in group),
        after="; ".join(each.after or "" for each in group),
        summary=f"{name}: its macro now finds other columns upstream, which changes {columns}",
        affected=tuple(affected) if all(each.affected for each in group) else (),
        moves_rows=any(each.moves_rows for each in group),
    )
