"""Finds the words that are names: the catalog says what could be one, and a classifier where one stands.

Both are needed, since a large catalog has a column for almost any noun. `status` is a name in "what does
status feed?", and none in "what is the status of orders?".
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bot.parser import features, linear
from bot.parser.directory import Directory, Entry, Kind
from bot.parser.words import ARTICLES, Word, as_title, joined

_LONGEST_NAME = 12  # In words.
# The log-odds that a name stands in a word's place must pass these, for it to be read as one.
_FOR_WHOLE_NAME = {
    Kind.COLUMN: -1.0,
    Kind.TABLE: -3.0,
    Kind.METRIC: -3.0,
    Kind.DASHBOARD: -3.0,
    Kind.MODEL: -5.0,
}
_FOR_PART_OF_NAME, _FOR_UNKNOWN, FOR_LAST_RESORT = -0.5, 0.5, -7.0
_FURTHER_SIGN = 3.0  # What a second word that fits, or a noun such as "table" after it, adds to them.
_MARGIN = {Kind.COLUMN: 4.0, Kind.TABLE: 2.0}  # A name that passes by less is weak.
_SURE = 10.0
_CALLED = {
    "table": Kind.TABLE,
    "model": Kind.MODEL,
    "dashboard": Kind.DASHBOARD,
    "dash": Kind.DASHBOARD,
    "metric": Kind.METRIC,
}
_IDENTIFIER = re.compile(r"[^\W\d]\w+[._]\w\S*|urn:\S+")


@dataclass(frozen=True, slots=True)
class Mention:
    typed: str  # As the catalog finds it: "amount in orders" is `orders.amount`.
    entry: Entry
    start: int
    end: int
    is_weak: bool = False  # It may be an everyday word, and fit a name by chance.
    is_part: bool = False  # Only some of the name's words were typed.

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


def is_common(key: str) -> bool:
    """Whether many questions have the word in their grammar."""
    return features.word_feature(key) in linear.load("places").weights


def name_odds(said: Sequence[Word]) -> list[float]:
    return [linear.load("places").scores(place)["name"] for place in features.of_places(said, is_common)]


def spans(said: Sequence[Word], odds: Sequence[float], directory: Directory) -> Iterator[Mention]:
    """Takes the longest known name at each word, and joins the unknown words that stand like a name."""
    at = 0
    unknown: Mention | None = None
    while at < len(said):
        word, one = said[at], _known_at(said, odds, at, directory)
        is_name = not one and (_IDENTIFIER.fullmatch(word.text) or odds[at] > _FOR_UNKNOWN)
        if unknown and not (
            is_name and not (word.is_marked or said[at - 1].is_marked or said[at - 1].ends_clause)
        ):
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


def after_article(said: Sequence[Word], directory: Directory) -> Mention | None:
    """Finds two everyday words that are both in one asset's name, as in "the morning brief"."""
    places = (at for at in range(1, len(said) - 1) if said[at - 1].key in ARTICLES)
    parts = (_part_of_name(said, [_SURE, _SURE], at, directory) for at in places)
    return next((part for part in parts if part and len(part.entry.targets) == 1), None)


def last_resort(said: Sequence[Word], directory: Directory, taken: Sequence[Mention] = ()) -> Mention | None:
    """Returns the word of the catalog that stands most like a name, for a question that needs one."""
    odds = name_odds(said)
    for at in sorted(range(len(said)), key=lambda at: -odds[at]):
        is_taken = any(one.start <= at < one.end for one in taken)
        if is_taken or odds[at] < FOR_LAST_RESORT or not said[at].text[0].isalpha():
            continue
        if (entry := directory.find(said[at].text)).kind is not Kind.UNKNOWN:
            return Mention(said[at].text, entry, at, at + 1)
        if part := _part_of_name(said, odds[at : at + 1], at, directory):
            return part
    return None


def _known_at(said: Sequence[Word], odds: Sequence[float], at: int, directory: Directory) -> Mention | None:
    for end in range(min(at + _LONGEST_NAME, len(said)), at, -1):
        own = [_SURE if word.is_marked else odd for word, odd in zip(said[at:end], odds[at:end], strict=True)]
        # A number may be a dashboard's id in its URN, which nobody means by it.
        is_number = not any(word.is_marked or word.text[0].isalpha() for word in said[at:end])
        is_joined_urn = end - at > 1 and any("urn:" in word.text for word in said[at:end])
        if max(own) + _FURTHER_SIGN > _FOR_WHOLE_NAME[Kind.TABLE] and not (is_number or is_joined_urn):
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
        if entry.kind is not Kind.UNKNOWN and (margin := evidence - _FOR_WHOLE_NAME[entry.kind]) > 0:
            return Mention(spelling, entry, at, end, margin < _MARGIN.get(entry.kind, 0))
    return None


def _part_of_name(
    said: Sequence[Word], odds: Sequence[float], at: int, directory: Directory
) -> Mention | None:
    """Reads "the funnel dashboard" as Daily Signup Funnel. If several fit, it stays as typed."""
    end = at + len(odds)
    run, kind = said[at:end], _kind_after(said, end)
    evidence = sum(odds) / len(odds) + _FURTHER_SIGN * (bool(kind) + (len(run) > 1))
    is_plain = not any(word.is_marked or word.key in ARTICLES for word in run)
    if evidence < _FOR_PART_OF_NAME or not is_plain or any(word.ends_clause for word in run[:-1]):
        return None
    # The verb of "what feeds orders" is no part of a name, though some table may be called feed_orders_v2.
    if any(
        is_common(word.key) and odd + _FURTHER_SIGN * bool(kind) < _FOR_WHOLE_NAME[Kind.TABLE]
        for word, odd in zip(run, odds, strict=True)
    ):
        return None
    entry = directory.by_words(typed := joined(run, " "), kind)
    if entry.kind is Kind.UNKNOWN:
        return None
    if len(entry.targets) == 1 and not entry.metric:
        typed = directory.names.spell(entry.targets[0])
    elif not (entry.metric or kind or len(run) > 1):
        return None
    is_weak = len(run) == 1 and not kind
    return Mention(typed, entry, at, end, is_weak, is_part=True)


def _kind_after(said: Sequence[Word], end: int) -> Kind | None:
    return _CALLED.get(said[end].key) if end < len(said) and not said[end - 1].ends_clause else None
