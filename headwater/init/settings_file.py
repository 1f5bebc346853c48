"""Writes proposals into the starter settings. Text from a catalog stays a string or a comment."""

import json
import re
import textwrap
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from analysis.wording import shortened
from headwater.init import Proposal, Value
from headwater.settings import Settings

_REPEATED = ("routes",)  # Each proposal is an entry of its own.
_NAMES_AS_KEYS = ("owners",)
_WIDTH, _LONGEST_REASON = 108, 1500
_SURROGATE = re.compile("[\ud800-\udfff]")


def checked(proposals: Iterable[Proposal]) -> list[Proposal]:
    """Leaves to a person each proposal that the settings would refuse."""
    return [p if not p.is_sure or _loads(p) else replace(p, is_sure=False) for p in proposals]


def with_proposals(starter: str, proposals: Sequence[Proposal]) -> str:
    """Puts each proposal in its section, in place of the starter's value or example for the same key."""
    paragraphs = [paragraph.split("\n") for paragraph in starter.strip("\n").split("\n\n")]
    for section in dict.fromkeys(proposal.section for proposal in proposals):
        marks = (header(section), f"# {header(section)}")
        lines = next((lines for lines in paragraphs if any(mark in lines for mark in marks)), [])
        if not lines:
            paragraphs.append(lines := [marks[1]])
        at = next(number for number, line in enumerate(lines) if line in marks)
        lines[at:] = _section(section, lines[at:], [p for p in proposals if p.section == section])
    return "\n\n".join(map("\n".join, paragraphs)) + "\n"


def settings_of(text: str) -> Settings:
    return Settings.model_validate(tomllib.loads(text))


def header(section: str) -> str:
    return f"[[{section}]]" if section in _REPEATED else f"[{section}]"


def assignments(proposal: Proposal) -> list[str]:
    spell = _string if proposal.section in _NAMES_AS_KEYS else str
    return [f"{spell(key)} = {_value(value)}" for key, value in proposal.values.items()]


def reason_lines(proposal: Proposal, width: int = _WIDTH) -> list[str]:
    reason = shortened(" ".join(proposal.reason.split()), _LONGEST_REASON)
    printable = "".join(character if character.isprintable() else "\ufffd" for character in reason)
    return textwrap.wrap(printable, width, break_long_words=False, break_on_hyphens=False)


def _section(section: str, old: Sequence[str], proposals: Sequence[Proposal]) -> list[str]:
    if section in _REPEATED:
        entries = ([*reason_lines(p), header(section), *assignments(p), ""] for p in proposals)
        return [f"# {line}".rstrip() for entry in entries for line in entry][:-1]
    lines = [header(section) if any(proposal.is_sure for proposal in proposals) else old[0], *old[1:]]
    for proposal in proposals:
        new = [f"# {line}" for line in reason_lines(proposal)]
        new += [line if proposal.is_sure else f"# {line}" for line in assignments(proposal)]
        # A comment never takes the place of a value.
        marks = ("# ", "") if proposal.is_sure else ("# ",)
        replaced = tuple(f"{mark}{key} = " for key in proposal.values for mark in marks)
        places = [at for at, line in enumerate(lines) if line in old and line.startswith(replaced)]
        is_alternative = any(line.startswith(f"{key} = ") for line in lines for key in proposal.values)
        at = places[0] if places else len(lines) if is_alternative else 1
        lines[at:] = [*new, *(line for number, line in enumerate(lines[at:], at) if number not in places)]
    return lines


def _loads(proposal: Proposal) -> bool:
    try:
        settings_of("\n".join([header(proposal.section), *assignments(proposal)]))
    except ValueError:
        return False
    return True


def _value(value: Value) -> str:
    if isinstance(value, str):
        return _string(value)
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_string(key)} = {_value(inner)}" for key, inner in value.items()) + " }"
    return f"[{', '.join(map(_string, value))}]"


def _string(text: str) -> str:
    """Quotes a text. JSON's escapes are TOML's too, and whatever cannot be seen is escaped besides."""
    quoted = json.dumps(_SURROGATE.sub("\ufffd", text), ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08X}" for c in quoted)
