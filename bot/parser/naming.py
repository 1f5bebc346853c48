"""Finds the name in a sentence, and lists the ways to read it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from bot.parser.vocabulary import NOUNS, POINTING, VOCABULARY, stem

# Each spelling that misses costs a search of the catalog for near ones.
_MAX_SPELLINGS = 7
_TOKEN = re.compile(r"`+[^`]+`+\S*|\"[^\"]+\"\S*|\S+")
_PLAIN = re.compile(r"[^\W\d_]+(?:['-][^\W\d_]+)*|[\d%-]*")
_HERE = re.compile(
    r"it|here|th(?:is|at)(?: (?:column|field|table|change|asset|model|metric|one|card|finding|alert))?"
    r"|the column",
    re.IGNORECASE,
)
WITHIN = ("in", "of", "on", "from")
KINDS = ("the", "our", "my", "column", "field", "table", "dataset", "model")
_BECOMES = ("renam", "retyp", "cast", "chang")


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    key: str  # In lower case; "_" for what can only be a name, so that it is never taken for a cue.

    @property
    def is_marked(self) -> bool:
        return self.key == "_"

    @property
    def is_name(self) -> bool:
        return self.key not in VOCABULARY and any(letter.isalpha() for letter in self.text)


def tokens(text: str) -> list[str]:
    """Split at spaces, but not inside quotes or backticks."""
    return _TOKEN.findall(text)


def words(text: str) -> list[Word]:
    found = []
    for token in tokens(text):
        token = token.rstrip("?!.,;:")
        for piece in [token] if re.search(r"[`\"_.:]", token) else token.replace("--", ",").split(","):
            piece = piece if "urn:" in piece else piece.strip("()")
            name = stem(bare(piece))
            is_plain = bare(piece) == piece and _PLAIN.fullmatch(name)
            if name:
                found.append(Word(name, name.casefold() if is_plain else "_"))
    return found


def bare(name: str) -> str:
    name = name.replace("`", "").replace('"', "").strip()
    while len(name) > 2 and name[0] == name[-1] and name[0] in "'*_":
        name = name[1:-1]
    return name


def points_here(name: str) -> bool:
    return bool(_HERE.fullmatch(name))


def distinct(*spellings: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, spellings)))[:_MAX_SPELLINGS]


def spellings(said: Sequence[Word], last: bool = False) -> tuple[str, ...]:
    """Lists the ways to read the name. `last` prefers the later of two, as in "does churn use orders"."""
    said = without_new_name(said)
    if column := _column_of_table(said):
        return column
    runs = [list(run) for is_name, run in groupby(said, lambda word: word.is_name) if is_name]
    if not runs:
        is_noun = len(said) > 1 and said[-1].key in NOUNS and said[-2].key in ("of", "on", "uses", "drop")
        return (said[-1].text,) if is_noun else ()
    runs = runs[::-1] if last else runs
    if marked := [word.text for run in runs for word in run if word.is_marked]:
        phrases = [spelling for run in runs[:1] if len(run) == 2 for spelling in joined(run)]
        return distinct(*phrases, *marked[:2])
    places = [at for at, word in enumerate(said) if word.is_name]
    whole = " ".join(word.text for word in said[places[0] : places[-1] + 1])
    singly = [word.text for run in runs for word in run]
    return distinct(whole, *(spelling for run in runs[:2] for spelling in joined(run)), *singly)


def thing_named(phrase: str) -> tuple[str, ...]:
    """Lists the ways to read an order's name. It acts on the whole phrase, so no single word is tried."""
    said = words(phrase)
    core = [word for word in said if word.key not in (*KINDS, "metric")]
    return distinct(bare(phrase), *(_column_of_table(said)[:1] or joined(core)[:2]))


def points_at_asset(said: Sequence[Word]) -> bool:
    return any(
        first.key in (*POINTING, "the") and second.key in ("table", "asset", "model", "dataset")
        for first, second in pairwise(said)
    )


def joined(run: Sequence[Word]) -> list[str]:
    return [joint.join(word.text for word in run) for joint in " _."]


def _column_of_table(said: Sequence[Word]) -> tuple[str, ...]:
    core = [word for word in said if word.key not in KINDS]
    for column, within, table in zip(core, core[1:], core[2:], strict=False):
        if within.key in WITHIN and column.is_name and table.is_name:
            both = f"{table.text}.{column.text}"
            if "." in column.text:
                return both, column.text
            # "Cost of Sales" may be a dashboard, and a word before orders.amount may be no column.
            whole = f"{column.text} {within.text} {table.text}"
            return (both, table.text) if "." in table.text and within.key in ("of", "on") else (whole, both)
    return ()


def without_new_name(said: Sequence[Word]) -> Sequence[Word]:
    """Drops a name that nothing has yet, as contact in "rename email to contact in customers"."""
    changes = named = False
    for at, word in enumerate(said):
        if named and word.key in ("to", "into", "as"):
            return [*said[:at], *said[at + 2 :]]
        named = named or (changes and word.is_name)
        changes = changes or (word.key.startswith(_BECOMES) and not word.is_name)
    return said
