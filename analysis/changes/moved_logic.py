"""Tells a move of logic once, for all the models that it touched."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from analysis.catalog.catalog import Catalog
from analysis.changes import Change, Kind
from analysis.sql.algorithms import reachable
from analysis.sql.results import MANY_COLUMNS
from analysis.wording import listed

SAME_RESULT = "and the result is the same"


def move_words(before: Catalog, after: Catalog, reader: str, through: Collection[str]) -> str:
    """Says where a model's logic went, given the models that it was compared through."""
    models = sorted(through)
    new = [model for model in models if not any(map(before.members, after.twins(model)))]
    named = [model for model in models if before.sql(model) != after.sql(model)] or models
    names = _names(after, named)
    if named == new:
        return f"logic moved to the new model{'s' if new[1:] else ''} {names}"
    was, now = (set(side.ancestors(reader, lambda node: node in through)) for side in (before, after))
    left, entered = ([model for model in named if model not in side] for side in (now, was))
    if len(left) + len(entered) < len(named):
        return f"logic moved between it and {names}"
    if not entered:
        return f"logic moved here from {names}"
    source, target = _names(after, left), _names(after, entered)
    if source == target:
        return f"logic moved to a new {target}"
    return f"logic moved from {source} to {target}" if left else f"logic moved to {target}"


def with_moves_told_once(
    changes: Sequence[Change], before: Catalog, after: Catalog, is_relied_on: Callable[[str], bool]
) -> list[Change]:
    """Keeps a model's changes from reaching the readers that were compared through it, and tell their own.

    What is then left to reach nobody is part of the move, unless the table `is_relied_on` in another way.
    """
    through = {change.urn: set(change.through) for change in changes if change.through}
    if not through:
        return list(changes)
    moves = {change.urn: change for change in changes if change.kind is Kind.LOGIC_MOVED}
    # What lies above the tables at which a comparison ended was not part of it.
    beyond = {reader: _beyond(before, after, reader, models) for reader, models in through.items()}
    readers_of: dict[str, list[str]] = defaultdict(list)
    for reader, models in through.items():
        for model in models - beyond[reader]:
            readers_of[model].append(reader)
    words = {reader: _words(before, reader) | _words(after, reader) for reader in through}
    unread = {
        model
        for model, readers in readers_of.items()
        if not _has_other_readers(after, model, readers, through, is_relied_on)
    }
    kept, hidden = [], set()
    for change in (change for change in changes if change.kind is not Kind.LOGIC_MOVED):
        readers = readers_of.get(change.urn, [])
        proved = [reader for reader in readers if reader in moves]
        names = {name.casefold() for name in change.affected}
        feeds_them = not names or any(not names.isdisjoint(words[reader]) for reader in readers)
        is_table = before.property(change.urn, "materialization") != "ephemeral"
        is_loss = change.kind.breaks and (is_table or proved != readers)
        if change.kind is Kind.ASSET_ADDED and proved and not before.is_removed(change.urn):
            continue
        if not (readers and change.kind.moves_data) or change.unreadable:
            kept.append(change)
        elif change.urn in unread and feeds_them and not is_loss:
            hidden.update([change.urn] if is_table else [])
        else:
            kept.append(replace(change, spared=tuple(sorted(proved if change.kind.breaks else readers))))
    kept = _with_removals_joined(kept, unread, after)
    moving = [change for change in kept if change.kind.moves_data and not change.kind.adds]
    for group in _connected(moves, through):
        reader, models = group[0], set().union(*(through[reader] for reader in group))
        told = f"{after.name(reader)}: {move_words(before, after, reader, models - set(group) or models)}"
        told += f", {SAME_RESULT}" + (f" here and in {_names(after, group[1:])}" if group[1:] else "")
        if any(c.urn in beyond[each] and not _is_cut_off(c, each, after) for c in moving for each in group):
            told += ", apart from what changed upstream"
        if changed := sorted(hidden & models):
            told += f". Nothing else is known to read {_names(after, changed)}"
        kept.append(replace(moves[reader], summary=told, through=tuple(sorted(models))))
    return kept


def _with_removals_joined(changes: Sequence[Change], unread: set[str], catalog: Catalog) -> list[Change]:
    """Tells together the many columns that a table has lost to a move, where nothing else reads it."""
    moved_out: dict[str, list[Change]] = defaultdict(list)
    kept: list[Change] = []
    for change in changes:
        is_moved = change.kind is Kind.COLUMN_REMOVED and change.spared and change.urn in unread
        (moved_out[change.urn] if is_moved else kept).append(change)
    for table, removals in moved_out.items():
        names = tuple(name for removal in removals for name in removal.affected)
        summary = f"{catalog.name(table)}: the columns {listed([f'`{name}`' for name in names])} were removed"
        joined = replace(removals[0], column=None, before=", ".join(names), summary=summary, affected=names)
        kept += [joined] if len(removals) >= MANY_COLUMNS else removals
    return kept


def _names(catalog: Catalog, models: Sequence[str]) -> str:
    return listed([f"`{catalog.name(model)}`" for model in models])


def _words(catalog: Catalog, model: str) -> set[str]:
    """Returns the words in a model's SQL and the names of its columns, in lower case."""
    words = {word for sql in catalog.sql(model) for word in re.findall(r"\w+", sql.text.casefold())}
    return words | {column.name.casefold() for column in catalog.columns(model)}


def _beyond(before: Catalog, after: Catalog, reader: str, through: set[str]) -> set[str]:
    ends = {
        node for side in (before, after) for node in side.ancestors(reader, through.__contains__)
    } - through
    return set(reachable(ends, lambda node: (*before.upstreams(node), *after.upstreams(node))))


def _is_cut_off(change: Change, reader: str, catalog: Catalog) -> bool:
    """Says whether every way from a change to the reader leads through a model that it spares."""
    above = catalog.ancestors(reader, lambda node: node not in change.spared)
    return bool(change.spared) and change.urn not in above


def _has_other_readers(
    catalog: Catalog,
    model: str,
    readers: Collection[str],
    through: dict[str, set[str]],
    is_relied_on: Callable[[str], bool],
) -> bool:
    between = set().union(*(through[reader] for reader in readers))
    if catalog.members(model) and not catalog.downstreams(model):
        return True  # Its readers have left it, so its edit is no part of what they now do.

    def passes_on(node: str) -> list[str]:
        return [each for each in catalog.downstreams(node) if each not in readers] if node in between else []

    reached = list(reachable([model], passes_on))
    return not between.issuperset(reached) or any(
        catalog.property(node, "dbt_metrics") or is_relied_on(node) for node in reached
    )


def _connected(readers: Collection[str], through: dict[str, set[str]]) -> list[list[str]]:
    """Groups the readers whose moves have a model in common."""
    links: dict[str, set[str]] = defaultdict(set)
    for reader in readers:
        for model in through[reader]:
            links[reader].add(model)
            links[model].add(reader)
    groups, waiting = [], set(readers)
    while waiting:
        groups.append(sorted(waiting.intersection(reachable([min(waiting)], links.__getitem__))))
        waiting -= set(groups[-1])
    return groups
