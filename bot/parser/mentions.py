"""Finds the names in a question: the catalog says what could be one, and a classifier where one stands.

Both are needed, since a large catalog has a column for almost any noun. `status` is a name in "what does status
feed?", and none in "what is the status of orders?".
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

from analysis.graph.names import Target
from bot.parser import features, linear
from bot.parser.directory import Directory, Entry, Kind
from bot.parser.words import ARTICLES, KIND_NOUNS, WITHIN, Word, as_title, joined

_LONGEST_NAME = 12  # In words.
_MOST_SEARCHES = 2  # For near names, each of which reads all names.
# The log-odds that a name stands in a word's place must pass these, for it to be read as one.
_FOR_ASSET, _FOR_COLUMN, _FOR_PART_OF_NAME, _FOR_UNKNOWN = -3.0, -1.0, -0.5, 0.5
_FOR_LAST_RESORT, _FOR_CERTAINTY = -7.0, 3.0
_FURTHER_SIGN = 3.0  # What a second word that fits, or a noun such as "table" after it, adds to them.
_SURE = 10.0
_LISTING = ("and", "or", "plus", "both", "also", "either", "nor", "&", "+", "/", "as", "well", "then")
_REPEATED_VERBS = ("drop", "remove", "delete", "rename", "change")
_PADDING = (*ARTICLES, *KIND_NOUNS, "columns", "fields", "tables")
_CALLED = {"table": Kind.TABLE, "model": Kind.MODEL, "dashboard": Kind.DASHBOARD, "dash": Kind.DASHBOARD, "metric": Kind.METRIC}
_FURTHEST_TABLE = 3  # Words between a column and its table, as in "make amount nullable in orders".
_IDENTIFIER = re.compile(r"[^\W\d]\w+[._]\w\S*|urn:\S+")


@dataclass(frozen=True, slots=True)
class Mention:
    typed: str  # As the catalog finds it: "amount in orders" is `orders.amount`.
    entry: Entry
    start: int
    end: int
    is_weak: bool = False  # One everyday word that fits a column, or part of a name, perhaps by chance.

    @property
    def is_known(self) -> bool:
        return self.entry.kind is not Kind.UNKNOWN

    @property
    def is_guessed(self) -> bool:
        """Whether it is plain words that only stand like a name."""
        return not (self.is_known or _IDENTIFIER.fullmatch(self.typed))

    @property
    def is_data(self) -> bool:
        return self.entry.kind in (Kind.TABLE, Kind.COLUMN)


def sides(said: Sequence[Word], directory: Directory) -> list[list[Mention]]:
    """Lists the names in their order. Those that are listed together, as in "a, b and c", are one side."""
    odds = _odds(said)
    found = _with_tables(said, odds, _without_new_name(said, list(_spans(said, odds, directory))), directory)
    grouped: list[list[Mention]] = []
    for one in _without_own_tables(found):
        if grouped and _are_listed(said, grouped[-1][-1], one):
            grouped[-1].append(one)
        else:
            grouped.append([one])
    return _without_strays(grouped, directory)


def last_resort(said: Sequence[Word], directory: Directory) -> Mention | None:
    """Returns the word of the catalog that stands most like a name, for a question that needs one."""
    for odd, at in sorted(zip(_odds(said), range(len(said)), strict=True), reverse=True):
        if odd > _FOR_LAST_RESORT and (entry := directory.find(said[at].text)).kind is not Kind.UNKNOWN:
            return Mention(said[at].text, entry, at, at + 1)
    return None


def _odds(said: Sequence[Word]) -> list[float]:
    model = linear.load("places")
    places = features.of_places(said, lambda key: features.word_feature(key) in model.weights)
    return [model.scores(place)["name"] for place in places]


def _spans(said: Sequence[Word], odds: Sequence[float], directory: Directory) -> Iterator[Mention]:
    """Takes the longest known name at each word, and joins the unknown words that stand like a name."""
    at = 0
    unknown: Mention | None = None
    while at < len(said):
        word, one = said[at], _known_at(said, odds, at, directory)
        is_name = not one and (_IDENTIFIER.fullmatch(word.text) or odds[at] > _FOR_UNKNOWN)
        if unknown and not (is_name and not (word.is_marked or said[at - 1].is_marked or said[at - 1].ends_clause)):
            yield unknown
            unknown = None
        if one:
            yield one
        elif is_name:
            start = unknown.start if unknown else at
            unknown = Mention(joined(said[start : at + 1], " "), Entry(Kind.UNKNOWN), start, at + 1)
        at = one.end if one else at + 1
    if unknown:
        yield unknown


def _known_at(said: Sequence[Word], odds: Sequence[float], at: int, directory: Directory) -> Mention | None:
    for end in range(min(at + _LONGEST_NAME, len(said)), at, -1):
        own = [_SURE if word.is_marked else odd for word, odd in zip(said[at:end], odds[at:end], strict=True)]
        if max(own) + _FURTHER_SIGN > _FOR_ASSET:
            whole = _whole_name(said, own, at, directory)
            # "Revenue" may be a column, and also mean the metric "Daily revenue".
            if whole and whole.entry.kind is not Kind.COLUMN:
                return whole
            part = _part_of_name(said, own, at, directory)
            if part and (not whole or part.entry.metric or _kind_after(said, end)):
                return part
            if whole:
                return whole
    return None


def _whole_name(said: Sequence[Word], odds: Sequence[float], at: int, directory: Directory) -> Mention | None:
    end = at + len(odds)
    run, is_long = said[at:end], len(odds) > 1
    spellings = {joined(run, joint): joint for joint in "._ "} | ({as_title(run): " "} if is_long else {})
    for spelling, joint in reversed(spellings.items()):
        if joint != " " and any(word.ends_clause for word in run[:-1]):
            continue
        entry = directory.find(spelling)
        # Several words seldom spell a title by chance, but "orders status" may well not mean a column.
        evidence = min(odds) if joint == "." else max(odds) + _FURTHER_SIGN * is_long
        if entry.kind is not Kind.UNKNOWN and evidence > (_FOR_COLUMN if entry.kind is Kind.COLUMN else _FOR_ASSET):
            is_weak = entry.kind is Kind.COLUMN and evidence < _FOR_CERTAINTY
            return Mention(spelling, entry, at, end, is_weak)
    return None


def _part_of_name(said: Sequence[Word], odds: Sequence[float], at: int, directory: Directory) -> Mention | None:
    """Reads "the funnel dashboard" as Daily Signup Funnel. If several fit, it stays as typed, to be asked about."""
    end = at + len(odds)
    run, kind = said[at:end], _kind_after(said, end)
    evidence = sum(odds) / len(odds) + _FURTHER_SIGN * (bool(kind) + (len(run) > 1))
    is_plain = not any(word.is_marked or word.key in ARTICLES for word in run)
    if evidence < _FOR_PART_OF_NAME or not is_plain or any(word.ends_clause for word in run[:-1]):
        return None
    entry = directory.by_words(typed := joined(run, " "), kind)
    if entry.kind is Kind.UNKNOWN:
        return None
    if len(entry.targets) == 1 and not entry.metric:
        typed = directory.names.spell(entry.targets[0])
    elif not (entry.metric or kind or len(run) > 1):
        return None
    return Mention(typed, entry, at, end, is_weak=evidence < _FOR_CERTAINTY and len(run) == 1 and not kind)


def _kind_after(said: Sequence[Word], end: int) -> Kind | None:
    return _CALLED.get(said[end].key) if end < len(said) and not said[end - 1].ends_clause else None


def _between(said: Sequence[Word], left: Mention, right: Mention) -> list[str]:
    return [word.key for word in said[left.end : right.start] if word.key not in _PADDING]


def _without_new_name(said: Sequence[Word], found: Sequence[Mention]) -> list[Mention]:
    """Drops a name that nothing has yet, as contact in "rename email to contact in customers"."""
    if not any(word.key.startswith(("renam", "retyp", "cast", "replac", "chang")) for word in said):
        return list(found)
    kept = list(found[:1])
    for one in found[1:]:
        is_new = not one.is_known or (one.entry.kind is Kind.COLUMN and "." not in one.typed)
        if is_new and _between(said, kept[-1], one) in (["to"], ["into"], ["as"], ["with"]):
            kept[-1] = replace(kept[-1], end=one.end)
        else:
            kept.append(one)
    return kept


def _with_tables(said: Sequence[Word], odds: Sequence[float], found: Sequence[Mention], directory: Directory) -> list[Mention]:
    """Reads "amount from orders", and "amount, id and status from orders", as columns of that table."""
    kept: list[Mention] = []
    for table in found:
        floor = kept[-1].end if kept else 0
        lead = [at for at in range(floor, table.start) if said[at].key not in _PADDING]
        if table.entry.kind not in (Kind.TABLE, Kind.UNKNOWN) or not lead or said[lead[-1]].key not in WITHIN:
            kept.append(table)
            continue
        # Right before its table, even an everyday word is a column.
        if len(lead) > 1 and odds[at := lead[-2]] > _FOR_LAST_RESORT:
            word = Mention(said[at].text, Entry(Kind.COLUMN), at, at + 1)
            if _column_of(table, word, directory).is_known:
                kept, lead = [*kept, word], lead[-1:]
        first = _first_of_list(said, kept)
        columns = [_column_of(table, one, directory) for one in kept[first:]]
        if columns and len(lead) <= _FURTHEST_TABLE and columns[-1].is_known:
            kept[first:] = [*columns[:-1], replace(columns[-1], end=table.end)]
        elif columns and len(lead) == 1 and table.is_known and _is_meant_as_column(said, kept[-1], columns[-1], directory):
            kept[first:] = [*columns[:-1], replace(columns[-1], end=table.end)]
        else:
            kept.append(table)
    return kept


def _without_own_tables(found: Sequence[Mention]) -> list[Mention]:
    """Drops a table that is named beside its own column, and a second mention of anything."""
    columns = (one.entry.targets for one in found if one.entry.kind is Kind.COLUMN)
    tables = {(Target(targets[0].urn),) for targets in columns if len(targets) == 1}
    first = {one.typed.casefold(): one for one in reversed(found) if one.entry.targets not in tables}
    return sorted(first.values(), key=lambda one: one.start)


def _first_of_list(said: Sequence[Word], found: Sequence[Mention]) -> int:
    first = max(len(found) - 1, 0)
    while first and found[first - 1].entry.kind is Kind.COLUMN and _are_listed(said, found[first - 1], found[first]):
        first -= 1
    return first


def _column_of(table: Mention, column: Mention, directory: Directory) -> Mention:
    if "." in column.typed and column.is_known:
        is_within = {one.urn for one in column.entry.targets} & {one.urn for one in table.entry.targets}
        return column if is_within else replace(column, entry=Entry(Kind.UNKNOWN))
    spelling = f"{table.typed}.{column.typed.replace(' ', '_')}"
    return replace(column, typed=spelling, entry=directory.find(spelling), is_weak=False)


def _is_meant_as_column(said: Sequence[Word], word: Mention, column: Mention, directory: Directory) -> bool:
    """Tells "drop emial from customers" from "the lowdown on customers", lest it be taken for the whole table."""
    if word.entry.kind not in (Kind.UNKNOWN, Kind.COLUMN) or "." in word.typed:
        return False
    following = [each.key for each in said[word.end : word.end + 1]]
    is_called_so = said[word.start].is_marked or following in (["from"], ["column"], ["field"], ["col"])
    if is_called_so:
        return True
    near = [one.column or "" for one in directory.names.find(column.typed).suggestions]
    return bool(get_close_matches(word.typed, near, cutoff=0.75))


def _are_listed(said: Sequence[Word], left: Mention, right: Mention) -> bool:
    between = _between(said, left, right)
    if not all(key in _LISTING or key in _REPEATED_VERBS for key in between):
        return False
    # A comma may also end a clause: "if I drop orders.id, churn breaks?"
    is_alike = left.is_data == right.is_data or not (left.is_known and right.is_known)
    return not {*between}.isdisjoint(_LISTING) or (is_alike and said[left.end - 1].ends_clause and not between)


def _without_strays(grouped: Sequence[Sequence[Mention]], directory: Directory) -> list[list[Mention]]:
    """Drops the doubtful words beside a sure name, but for those that the answer would be wrong without."""
    named = [one for side in grouped for one in side]
    sure = [one for one in named if one.is_known and not one.is_weak]
    unknown = [one for one in named if not one.is_known]

    def matters(one: Mention, side: Sequence[Mention]) -> bool:
        # Without a table or a column, a model would be taken for the source, and be said to reach nothing.
        is_needed = not any(other.is_data for other in sure) or any(other in sure for other in side)
        if one.is_weak:
            is_part = one.entry.kind not in (Kind.COLUMN, Kind.METRIC)
            return not sure or (not is_part and (is_needed or not one.is_data))
        if one.is_known or not any(other.is_known for other in named) or (is_needed and not one.is_guessed):
            return True
        return one in unknown[:_MOST_SEARCHES] and directory.has_near(one.typed)

    kept = ([one for one in side if matters(one, side)] for side in grouped)
    return [side for side in kept if side]
