"""What the two classifiers see of a message. After a change here, run `python -m bot.parser.training`."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

from bot.parser.words import ARTICLES, KIND_NOUNS, Word

NAME = "<name>"
POINTERS = ("it", "this", "that", "these", "those")
_RARE = "<rare>"
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|(?<!s)s)$")


def slot(kind: str) -> str:
    """Returns what stands for a name of that kind, such as a table's, as in the training phrasings."""
    return f"{{{kind}}}"


def is_slot(token: str) -> bool:
    return token.startswith("{") and token.endswith("}")


def word_feature(key: str) -> str:
    return f"is {key}"


def of_places(said: Sequence[Word], is_common: Callable[[str], bool]) -> list[set[str]]:
    """Describes each word by itself and its neighbours, to tell whether a name stands in its place."""
    keys = [word.key if is_common(word.key) else _RARE for word in said]
    padded, found = ["^", "^", *keys, "$", "$"], []
    for at, word in enumerate(said):
        far_left, left, own, right, far_right = padded[at : at + 5]
        if word.ends_clause:
            right, far_right = "$", "$"
        if at and said[at - 1].ends_clause:
            left, far_left = "^", "^"
        has_rival = keys.count(_RARE) > (own == _RARE)
        found.append(
            {
                word_feature(own),
                *(f"after {left}", f"after {far_left} {left}", f"after {far_left} _"),
                *(f"before {right}", f"before {right} {far_right}", f"before _ {far_right}"),
                *(f"between {left} {right}", f"rival {has_rival} {own == _RARE}"),
                *(f"pair {left} {own}", f"pair {own} {right}") * (own != _RARE),
            }
        )
    return found


def of_question(tokens: Sequence[str]) -> set[str]:
    """Describes a question whose names have given way to slots, as in `what feeds {table}`.

    The side of the name on which a word stands counts, since "what does {table} feed" asks the opposite.
    """
    kinds = [token for token in tokens if is_slot(token)]
    core = without_padding(tokens)
    plain = [NAME if is_slot(token) or token in POINTERS else _stem(token) for token in core]
    first = next((at for at, token in enumerate(core) if is_slot(token)), None)
    first = plain.index(NAME) if first is None and NAME in plain else first
    found = {f"names {min(len(kinds), 2)}", f"length {min(len(core), 5)}", *kinds, *core, *plain}
    found |= {f"{left} {right}" for left, right in pairwise(["^", *plain, "$"])}
    found |= {f"{left} _ {right}" for left, right in zip(plain, plain[2:], strict=False)}
    for at, token in enumerate(plain):
        if token != NAME:
            found.add(f"{token} alone" if first is None else f"{token} {'<' if at < first else '>'}")
            # Parts of a word carry over to its other forms, and to its misspellings.
            edged = f"^{core[at]}$"
            found |= {f"~{edged[start : start + 4]}" for start in range(len(edged) - 3)}
    return found


def without_padding(tokens: Sequence[str]) -> list[str]:
    """Makes "the {table} table" and "this table" one token each."""
    return [
        token
        for before, token in pairwise(["", *tokens])
        if token not in ARTICLES
        and not (token in (*KIND_NOUNS, "one") and (is_slot(before) or before in POINTERS))
    ]


def _stem(word: str) -> str:
    return _ENDING.sub("", word.replace("'", "")).removesuffix("e") or word
