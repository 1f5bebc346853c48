"""Compares the names in packs, where case and punctuation do not count."""

from collections.abc import Iterable
from difflib import get_close_matches


def fold(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def closest(name: str, known: Iterable[str], cutoff: float = 0.7) -> str | None:
    spellings = {fold(each): each for each in known}
    close = get_close_matches(fold(name), spellings, 1, cutoff)
    return spellings[close[0]] if close else None


def hint(name: str, known: Iterable[str]) -> str:
    choices = list(known)
    close = closest(name, choices)
    return f"Did you mean {close}?" if close else f"Use one of: {', '.join(choices)}."
