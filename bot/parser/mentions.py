"""Finds every asset that a question names, by looking its words up in the catalog."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.graph.names import Names, Target
from bot.parser.naming import KINDS, WITHIN, Word, joined, without_new_name, words

_MOST_WORDS, _LONGEST_NAME = 60, 5
_LISTING = ("and", "or", "plus", "both", "also", "either", "nor", "&")
_IDENTIFIER = re.compile(r"[^\W\d]\w+[._]\w[\w.]*")
_POINTS = re.compile(
    r"\bthis\b(?! (?:week|month|morning|year|quarter))|\b(?:does|did|will|would|could|can) (?:it|that)\b"
    r"|\b(?:by|on|of|from|use|uses|read|reads) it\b"
)


@dataclass(frozen=True, slots=True)
class Mention:
    typed: str
    targets: tuple[Target, ...]  # Empty for what looks like a name, and is none.
    start: int
    end: int
    is_guess: bool = False  # An everyday word, which some column also has for its name.


def points_at_card(text: str) -> bool:
    return bool(_POINTS.search(text.casefold()))


def sides(text: str, names: Names, is_metric: Callable[[str], bool]) -> list[list[Mention]]:
    """Lists the names in their order. Those that are listed together, as in "a, b and c", are one side."""
    said = [word for word in without_new_name(words(text)[:_MOST_WORDS]) if word.key not in KINDS]
    found = [one for one in _mentions(said, names) if one.targets or not is_metric(one.typed)]
    grouped: list[list[Mention]] = []
    for one in found:
        if grouped and all(word.key in _LISTING for word in said[grouped[-1][-1].end : one.start]):
            grouped[-1].append(one)
        else:
            grouped.append([one])
    # Beside a table, as in "what does orders reach in total", such a word is taken for the word.
    has_table = any(_is_table(target) for one in found if not one.is_guess for target in one.targets)
    kept = (side for side in grouped if not (has_table and all(one.is_guess for one in side)))
    return [[one for one in side if not _is_beside_its_table(one, side)] for side in kept]


def _is_table(target: Target) -> bool:
    return urns.entity_type(target.urn) == AssetType.DATASET


def _is_beside_its_table(one: Mention, side: Sequence[Mention]) -> bool:
    """Whether it only touches another name, as "email" does in "the customers email"."""
    return one.is_guess and any(other.end == one.start and not other.is_guess for other in side)


def _mentions(said: Sequence[Word], names: Names) -> Iterator[Mention]:
    at = 0
    while at < len(said):
        found = _phrase(said, at, names) or _columns_of_table(said, at, names) or _single(said, at, names)
        yield from found
        at = found[-1].end if found else at + 1


def _phrase(said: Sequence[Word], at: int, names: Names) -> list[Mention]:
    """Reads the longest name of several words, such as a dashboard's title."""
    for end in range(min(at + _LONGEST_NAME, len(said)), at + 1, -1):
        for spelling in joined(said[at:end]) if said[at].is_name or said[end - 1].is_name else ():
            if targets := names.find(spelling, suggests=False).matches:
                return [Mention(spelling, targets, at, end)]
    return []


def _columns_of_table(said: Sequence[Word], at: int, names: Names) -> list[Mention]:
    """Reads "amount from orders", and "amount, id and status from orders"."""
    end = at
    while end < len(said) and (said[end].is_name or said[end].key in _LISTING):
        end += 1
    if not (said[at].is_name and end + 1 < len(said) and said[end].key in WITHIN and said[end + 1].is_name):
        return []
    spellings = [f"{said[end + 1].text}.{word.text}" for word in said[at:end] if word.key not in _LISTING]
    found = [Mention(one, names.find(one, suggests=False).matches, at, end + 2) for one in spellings]
    if found[0].targets:
        return found
    # A misspelt column must not be taken for the whole table.
    is_table = any(map(_is_table, names.find(said[end + 1].text, suggests=False).matches))
    is_asset = any(not one.column for one in names.find(said[at].text, suggests=False).matches)
    return found if is_table and len(found) == 1 and not is_asset and said[end].key == "from" else []


def _single(said: Sequence[Word], at: int, names: Names) -> list[Mention]:
    word = said[at]
    if not word.is_name:
        return []
    targets = names.with_namesakes(word.text, names.find(word.text, suggests=False)).matches
    if not (targets or _IDENTIFIER.fullmatch(word.text)):
        return []
    is_guess = not word.is_marked and any(target.column for target in targets)
    return [Mention(word.text, targets, at, at + 1, is_guess)]
