"""Which DataHub user or Slack member a git author is. No match is better than a wrong one."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

_AUTOMATED = re.compile(
    r"(?<![^\W_])(bot|dependabot|renovate|slackbot|circleci|buildkite|automation"
    r"|github.actions|gitlab.ci|dbt.cloud|service.account)(?![^\W_])|^(ci|svc)([-_]|$)|^(root|admin|github|jenkins)$"
)
_TITLES = frozenset({"dr", "prof", "mr", "mrs", "ms", "jr", "sr", "ii", "iii", "phd"})
# Unicode gives these letters no decomposition, yet a keyboard without them spells them so.
_PLAIN = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "\u0131": "i"})
_SHORTEST_HANDLE = 5  # "ali" and "mark" are first names sooner than A. Li and M. Ark.


@dataclass(frozen=True, slots=True)
class Person:
    id: str
    name: str
    email: str = ""
    other_names: tuple[str, ...] = ()


class MatchRule(StrEnum):
    """How an author was matched to a person, strongest first. The value is the label on a card."""

    ALIAS = "configured alias"
    EMAIL = "e-mail"
    INITIAL = "initial and surname"


@dataclass(frozen=True, slots=True)
class Match:
    id: str
    name: str
    rule: MatchRule


class _Name(NamedTuple):
    first: str  # One letter where only the initial is known.
    surname: str


def match(
    name: str, email: str, people: Sequence[Person], aliases: Mapping[str, Sequence[str]]
) -> Match | None:
    """Match a git author by alias, then e-mail, then name. A rule that finds several gives no match."""
    if _is_bot(name, email):
        return None
    email = email.strip().casefold()
    for key in filter(None, (email, name.strip().casefold())):
        ids = {id_ for alias, named in aliases.items() if alias.strip().casefold() == key for id_ in named}
        if found := [person for person in people if person.id in ids]:
            return _only(found, MatchRule.ALIAS)
    humans = [person for person in people if not _is_bot(person.name, person.email)]
    if email and (found := [person for person in humans if person.email.strip().casefold() == email]):
        return _only(found, MatchRule.EMAIL)
    return _only(_namesakes(name, email, humans), MatchRule.INITIAL)


def _only(found: Sequence[Person], rule: MatchRule) -> Match | None:
    return Match(found[0].id, found[0].name, rule) if len({person.id for person in found}) == 1 else None


def _is_bot(name: str, email: str) -> bool:
    """Recognise a bot mainly by name, since a person may commit from admin@ or github@."""
    return bool(_AUTOMATED.search(name.strip().casefold())) or "[bot]" in email.casefold()


def _namesakes(name: str, email: str, people: Sequence[Person]) -> list[Person]:
    words = _words(name)
    if len(words) == 1:
        handle = words[0]
        author = _Name(handle[0], handle[1:]) if len(handle) >= _SHORTEST_HANDLE else None
        if any(_words(person.name)[:1] == words and len(_words(person.name)) > 1 for person in people):
            return []  # It is somebody's first name: "Sandy" is not S. Andy.
    else:
        author = _parse(name)
    if author is None:
        return []
    # "J. Chen <jane.chen@...>" has told us the first name after all.
    mailbox = _parse(email.partition("@")[0])
    if len(author.first) == 1 and mailbox and _agree(author, mailbox):
        author = mailbox
    return [person for person in people if _goes_by(author, person)]


def _goes_by(author: _Name, person: Person) -> bool:
    spellings = (person.name, *person.other_names)
    agreeing = [known for known in _parsed(spellings) if _agree(author, known)]
    handle = [author.first[0] + author.surname]
    if not agreeing and not (len(handle[0]) >= _SHORTEST_HANDLE and handle in map(_words, spellings)):
        return False
    # John Chen's handle "j.chen" must not let Jane Chen in.
    full = [
        known
        for known in _parsed((*spellings, person.email.partition("@")[0]))
        if len(known.first) > 1 and known.surname == author.surname
    ]
    return not full or any(_agree(author, known) for known in full)


def _agree(one: _Name, other: _Name) -> bool:
    first_names_agree = one.first in (other.first, other.first[0]) or one.first[0] == other.first
    return one.surname == other.surname and first_names_agree


def _parsed(texts: Iterable[str]) -> list[_Name]:
    return [name for name in map(_parse, texts) if name]


def _parse(text: str) -> _Name | None:
    words = _words(text)
    return _Name(words[0], words[-1]) if len(words) > 1 and len(words[-1]) > 1 else None


def _words(text: str) -> list[str]:
    """Split a name into plain lower-case words, first name first. A hyphenated name is one word."""
    letters = unicodedata.normalize("NFKD", text.casefold().translate(_PLAIN))
    plain = re.sub(r"[\u0300-\u036f'’-]|\([^)]*\)|@.*", "", letters)
    surname, _, first = plain.partition(",")
    return [word for word in re.split(r"[\s._,]+", f"{first} {surname}") if word and word not in _TITLES]
