"""Finds every asset that a question names, by looking its words up in the catalog."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from analysis.graph.names import Names, Target
from bot.parser.naming import KINDS, WITHIN, Word, joined, without_new_name, words

_MOST_WORDS, _LONGEST_NAME = 60, 12
_LISTING = ("and", "or", "plus", "both", "also", "either", "nor", "&", "as", "well", "then")
_REPEATED_VERBS = ("drop", "remove", "delete", "rename", "change")
_IDENTIFIER = re.compile(r"[^\W\d]\w+[._]\w[\w.]*")
_OPEN_QUESTION = re.compile(r"^(?:reach|what|which|who|where|show|list)\b")
_OWN_CHANGE = re.compile(r"\b(?:i|we)\b|\bsafe to\b|\b(?:dropping|removing|deleting|renaming|be dropped)\b")
_POINTS = re.compile(
    r"\b(?:this|that|the change|the edit)\b(?! (?:week|month|morning|year|quarter|sprint))"
    r"|^(?:does|did|will|would|could|can) it\b|\b(?:by|on|of) it\b|\b(?:affected|impacted|hit|broken)\b"
)


@dataclass(frozen=True, slots=True)
class Mention:
    typed: str
    targets: tuple[Target, ...]  # Empty for a word that may be a name, and is none in the catalog.
    start: int
    end: int
    is_plain: bool = False  # One everyday word, which may be a name only by chance.

    @property
    def is_data(self) -> bool:
        return any(target.is_data for target in self.targets)


def means_card_too(text: str, named: Sequence[Mention]) -> bool:
    """Whether a question in a card's thread sets what it names beside the card's subject."""
    text = text.casefold()
    if re.search(r"\bthis (?:model|column|table)\b", text) and not _OPEN_QUESTION.match(text):
        return True
    if _OPEN_QUESTION.match(text) or _OWN_CHANGE.search(text):
        return False
    return bool(_POINTS.search(text)) or not any(one.is_data for one in named)


def sides(text: str, names: Names) -> list[list[Mention]]:
    """Lists the names in their order. Those that are listed together, as in "a, b and c", are one side."""
    said = [word for word in without_new_name(words(text)[:_MOST_WORDS]) if word.key not in KINDS]
    grouped: list[list[Mention]] = []
    for one in _mentions(said, names):
        last = grouped[-1][-1] if grouped else None
        between = [word.key for word in said[last.end : one.start]] if last else []
        is_listed = all(key in _LISTING or key in _REPEATED_VERBS for key in between)
        # A comma leaves no word, and may also end a clause: "if I drop orders.id, churn breaks?"
        if last and is_listed and (not {*between}.isdisjoint(_LISTING) or last.is_data == one.is_data):
            grouped[-1].append(one)
        else:
            grouped.append([one])
    return grouped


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
    is_table = any(one.is_data for one in names.find(said[end + 1].text, suggests=False).matches)
    is_asset = any(not one.column for one in names.find(said[at].text, suggests=False).matches)
    return found if is_table and len(found) == 1 and not is_asset and said[end].key == "from" else []


def _single(said: Sequence[Word], at: int, names: Names) -> list[Mention]:
    word = said[at]
    if not word.is_name:
        return []
    targets = names.with_namesakes(word.text, names.find(word.text, suggests=False)).matches
    is_plain = not (word.is_marked if targets else _IDENTIFIER.fullmatch(word.text))
    return [Mention(word.text, targets, at, at + 1, is_plain)]
