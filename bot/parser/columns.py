"""Joins the names that belong together: a column and its table, and the members of a list."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches

from analysis.graph.names import Target
from bot.parser.directory import Directory, Entry, Kind
from bot.parser.spans import FOR_LAST_RESORT, Mention
from bot.parser.words import ARTICLES, KIND_NOUNS, WITHIN, Word

_LISTING = ("and", "or", "plus", "both", "also", "either", "nor", "&", "+", "/", "as", "well", "then")
_REPEATED_VERBS = ("drop", "remove", "delete", "rename", "change")
PADDING = (*ARTICLES, *KIND_NOUNS, "columns", "fields", "tables")
_FURTHEST_TABLE = 3  # Words between a column and its table, as in "make amount nullable in orders".


def with_listed(said: Sequence[Word], found: Sequence[Mention], directory: Directory) -> list[Mention]:
    """Adds each column that is listed beside the bare name of another, however everyday a word it is."""
    taken = {at for one in found for at in range(one.start, one.end)}
    every = list(found)
    for one in every:  # It grows meanwhile, and so a whole list is taken.
        if one.entry.kind is not Kind.COLUMN or "." in one.typed:
            continue
        for at in range(max(one.start - 2, 0), min(one.end + 2, len(said))):
            if at in taken or said[at].key in (*_LISTING, *PADDING, *WITHIN):
                continue
            word = Mention(said[at].text, Entry(Kind.COLUMN), at, at + 1, one.is_weak)
            is_listed = (
                are_listed(said, word, one)
                if at < one.start
                else between(said, one, word) in (["and"], ["or"])
            )
            if is_listed and (entry := directory.find(word.typed)).kind is Kind.COLUMN:
                taken.add(at)
                every.append(replace(word, entry=entry))
    return sorted(every, key=lambda one: one.start)


def with_tables(
    said: Sequence[Word], odds: Sequence[float], found: Sequence[Mention], directory: Directory
) -> list[Mention]:
    """Reads "amount from orders", and "amount, id and status from orders", as columns of that table."""
    kept: list[Mention] = []
    for table in found:
        floor = kept[-1].end if kept else 0
        lead = [at for at in range(floor, table.start) if said[at].key not in PADDING]
        if table.entry.kind not in (Kind.TABLE, Kind.UNKNOWN) or not lead or said[lead[-1]].key not in WITHIN:
            kept.append(table)
            continue
        # Right before its table, even an everyday word is a column.
        if len(lead) > 1 and odds[at := lead[-2]] > FOR_LAST_RESORT:
            word = Mention(said[at].text, Entry(Kind.COLUMN), at, at + 1)
            if _column_of(table, word, directory).is_known:
                kept, lead = [*kept, word], lead[-1:]
        first = _first_of_list(said, kept)
        columns = [_column_of(table, one, directory) for one in kept[first:]]
        if (columns and len(lead) <= _FURTHEST_TABLE and columns[-1].is_known) or (
            columns
            and len(lead) == 1
            and table.is_known
            and _is_meant_as_column(said, kept[-1], columns[-1], directory)
        ):
            kept[first:] = [*columns[:-1], replace(columns[-1], end=table.end)]
        else:
            kept.append(table)
    return kept


def without_own_tables(found: Sequence[Mention]) -> list[Mention]:
    """Drops a table that is named beside the bare name of its column, and a second mention of anything."""
    columns = (one.entry.targets for one in found if one.entry.kind is Kind.COLUMN and "." not in one.typed)
    tables = {(Target(targets[0].urn),) for targets in columns if len(targets) == 1}
    dropped = {one.entry.targets[0].urn for one in found if one.entry.targets in tables}
    first = {
        one.typed.casefold(): replace(one, is_weak=False)
        if {each.urn for each in one.entry.targets} & dropped
        else one
        for one in reversed(found)
        if one.entry.targets not in tables
    }
    return sorted(first.values(), key=lambda one: one.start)


def between(said: Sequence[Word], left: Mention, right: Mention) -> list[str]:
    return [word.key for word in said[left.end : right.start] if word.key not in PADDING]


def are_listed(said: Sequence[Word], left: Mention, right: Mention) -> bool:
    links = between(said, left, right)
    if not all(key in _LISTING or key in _REPEATED_VERBS for key in links):
        return False
    # A comma may also end a clause: "if I drop orders.id, churn breaks?"
    is_alike = left.is_data == right.is_data or not (left.is_known and right.is_known)
    return not {*links}.isdisjoint(_LISTING) or (is_alike and said[left.end - 1].ends_clause and not links)


def _first_of_list(said: Sequence[Word], found: Sequence[Mention]) -> int:
    first = max(len(found) - 1, 0)
    while (
        first
        and found[first - 1].entry.kind is Kind.COLUMN
        and are_listed(said, found[first - 1], found[first])
    ):
        first -= 1
    return first


def _column_of(table: Mention, column: Mention, directory: Directory) -> Mention:
    if "." in column.typed and column.is_known:
        is_within = {one.urn for one in column.entry.targets} & {one.urn for one in table.entry.targets}
        return column if is_within else replace(column, entry=Entry(Kind.UNKNOWN))
    spelling = f"{table.typed}.{column.typed.replace(' ', '_')}"
    return replace(column, typed=spelling, entry=directory.find(spelling), is_weak=False)


def _is_meant_as_column(said: Sequence[Word], word: Mention, column: Mention, directory: Directory) -> bool:
    """Tells "drop emial from customers" from "the lowdown on customers"."""
    if word.entry.kind not in (Kind.UNKNOWN, Kind.COLUMN) or "." in word.typed:
        return False
    following = [each.key for each in said[word.end : word.end + 1]]
    is_called_so = said[word.start].is_marked or following in (["from"], ["column"], ["field"], ["col"])
    if is_called_so:
        return True
    near = [one.column or "" for one in directory.names.find(column.typed).suggestions]
    return bool(get_close_matches(word.typed, near, cutoff=0.75))
