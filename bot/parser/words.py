"""Splits a message into words, keeping a quoted name or an identifier whole."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

_TOKEN = re.compile(r"`+[^`]+`+\S*|\"[^\"]+\"\S*|\S+")
_PLAIN = re.compile(r"[^\W\d_]+(?:['/-][^\W\d_]*)*|[^\w&]*|[$+~-]?\d[\d%:.,/-]*[a-z]{0,3}|(?:[a-z]\.)+[a-z]")
_CONTRACTION = re.compile(r"'(?:s|m|d|re|ve|ll)?$")
_ELLIPSIS = re.compile(r"\.{2,}")
_HERE = re.compile(
    r"it|here|th(?:is|at)(?: (?:column|field|table|change|asset|model|metric|one|card|finding|alert))?"
    r"|the column",
    re.IGNORECASE,
)
WITHIN = ("in", "of", "on", "from")
ARTICLES = ("the", "our", "my", "a", "an")
KIND_NOUNS = ("column", "col", "field", "table", "dataset", "model", "dashboard", "metric")


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    is_marked: bool = False  # Quoted, or shaped like an identifier, and so no English word.
    ends_clause: bool = False
    typed: str = ""  # With its brackets and punctuation, which a title may hold.

    @property
    def key(self) -> str:
        return "" if self.is_marked else self.text.casefold()


def word_list(text: str) -> list[str]:
    return text.split()


def tokens(text: str) -> list[str]:
    """Splits at spaces, but not inside quotes or backticks."""
    return _TOKEN.findall(text)


def words(text: str) -> list[Word]:
    found: list[Word] = []
    for token in tokens(_ELLIPSIS.sub(", ", text)):
        is_whole = "urn:" in token or token[0] in '`"'
        pieces = [token] if is_whole else re.findall(r"[^,]*,|[^,]+", token.replace("--", ","))
        for piece in pieces:
            core = piece.rstrip("?!.,;:")
            core = core if "urn:" in core else core.strip("()").rstrip("?!.,;:")
            name = _CONTRACTION.sub("", bare(core))
            if name.strip("-"):
                is_plain = bare(core) == core and _PLAIN.fullmatch(name)
                found.append(Word(name, not is_plain, not piece.endswith(core), piece))
            elif found:
                found[-1] = replace(found[-1], ends_clause=True, typed=f"{found[-1].typed} {piece}")
    return found


def bare(name: str) -> str:
    name = name.replace("`", "").replace('"', "").strip()
    while len(name) > 2 and name[0] == name[-1] and name[0] in "'*_":
        name = name[1:-1]
    return name


def points_here(name: str) -> bool:
    return bool(_HERE.fullmatch(name))


def distinct(*spellings: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, spellings)))


def joined(run: Sequence[Word], joint: str) -> str:
    return joint.join(word.text for word in run)


def as_title(run: Sequence[Word]) -> str:
    return " ".join(word.typed for word in run).rstrip("?!.,;:- ")
