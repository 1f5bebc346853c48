"""Validates a pack's YAML file and turns it into a `Pack`."""

from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, model_validator

from analysis.errors import HeadwaterError
from analysis.policy import Citation, Duty, Level, Pack, Restriction
from connectors.packs.document import KeyPath, YamlDocument, fold

Vocabulary = Mapping[str, tuple[str, ...]]

# Close enough for a slip of the keyboard, but not for a different word.
_TYPO = 0.85
# What to say of a key, by pydantic's type of error.
_PROBLEMS = {
    "too_short": "is empty. Name at least one.",
    "string_type": "must be text. Put it in quotes if it has a colon or brackets.",
    "list_type": "must be a list of names, such as [one, two].",
    **dict.fromkeys(("bool_type", "bool_parsing"), "must be true or false."),
    **dict.fromkeys(("dict_type", "model_type"), "must hold `key: value` lines, without dashes before them."),
}

# One name needs no brackets. Text with a comma is more likely a list that lacks them.
_Names = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) and "," not in v else v)]


class _PackSection(BaseModel, extra="forbid"):
    @model_validator(mode="before")
    @classmethod
    def _match_keys(cls, given: Any) -> Any:
        """Matches keys whatever their case and punctuation. One without a value counts as left out."""
        if not isinstance(given, dict):
            return {} if given is None else given
        fields = {fold(name): name for name in cls.model_fields}
        named = {fields.get(fold(key)) or key: value for key, value in given.items()}
        return {key: value for key, value in named.items() if value is not None or fold(key) not in fields}


class _DutyEntry(_PackSection):
    text: str
    citation: str
    checked: bool = False


class _AttributeEntry(_PackSection):
    tier: Annotated[Level, BeforeValidator(lambda tier: str(tier).lower())]
    citation: str
    checked: bool = False
    duties: Annotated[_Names, Field(min_length=1)] = []
    labels: _Names = []
    note: str = ""


class _PackFile(_PackSection):
    name: str
    duties: Annotated[dict[str, _DutyEntry], Field(min_length=1)]
    attributes: Annotated[dict[str, _AttributeEntry], Field(min_length=1)]
    applies_to: str = ""
    watched: dict[str, _AttributeEntry] = {}


def read_pack(path: Path, pack_id: str, vocabulary: Vocabulary) -> Pack:
    """Reads a pack. Raises HeadwaterError for its first fault, with the line, the key and the fix."""
    document = YamlDocument(path)
    try:
        file = _PackFile.model_validate(document.content)
    except ValidationError as error:
        raise _explained(document, error) from None
    resolver = _AttributeResolver(document, file.duties, vocabulary)
    restrictions = tuple(resolver.resolve("attributes", *entry) for entry in file.attributes.items())
    watched = tuple(resolver.resolve("watched", *entry) for entry in file.watched.items())
    return Pack(pack_id, file.name, restrictions, watched, file.applies_to)


class _AttributeResolver:
    """Looks up each attribute's duties and labels, and keeps one label from marking two attributes."""

    def __init__(self, document: YamlDocument, duties: dict[str, _DutyEntry], vocabulary: Vocabulary) -> None:
        self._document = document
        self._duties = {name: Duty(d.text, Citation(d.citation, d.checked)) for name, d in duties.items()}
        self._known = {fold(label): labels for labels in vocabulary.values() for label in labels}
        self._owners: dict[str, KeyPath] = {}

    def resolve(self, section: str, name: str, entry: _AttributeEntry) -> Restriction:
        labels = self._labels((section, name), name, entry.labels)
        duties = self._named_duties((section, name), entry.duties) or tuple(self._duties.values())
        citation = Citation(entry.citation, entry.checked)
        return Restriction(labels[0], entry.tier, citation, duties, labels, entry.note)

    def _named_duties(self, keys: KeyPath, names: list[str]) -> tuple[Duty, ...]:
        known = {fold(name): duty for name, duty in self._duties.items()}
        for index, name in enumerate(names):
            if fold(name) not in known:
                problem = f"'{name}' is not among the pack's duties. {_hint(name, self._duties)}"
                raise self._document.error((*keys, "duties", index), problem)
        return tuple(dict.fromkeys(known[fold(name)] for name in names))

    def _labels(self, keys: KeyPath, name: str, added: list[str]) -> tuple[str, ...]:
        """Returns an attribute's labels, its canonical name first."""
        known = self._known.get(fold(name))
        # A misspelt attribute would load, match no tag and pass every model.
        if not known and not added and (close := closest(name, self._known, _TYPO)):
            raise self._document.error(
                keys,
                f"'{name}' is not a known attribute. Did you mean {self._known[fold(close)][0]}? "
                "If it is a new one, give it `labels:`.",
            )
        given = [(label, keys) for label in known or (name.replace("_", " "),)]
        given += [(label, (*keys, "labels", index)) for index, label in enumerate(added)]
        labels: dict[str, str] = {}
        for label, place in given:
            if not fold(label):
                problem = f"the label '{label}' has no letters or digits. Name a tag or term."
                raise self._document.error(place, problem)
            if (owner := self._owners.setdefault(fold(label), keys)) != keys:
                raise self._document.error(
                    place,
                    f"'{label}' marks both '{name}' and '{owner[-1]}' on line {self._document.line(owner)}. "
                    "Keep it for one of them.",
                )
            labels.setdefault(fold(label), label)
        return tuple(labels.values())


def _explained(document: YamlDocument, error: ValidationError) -> HeadwaterError:
    # A mistyped key also shows up as a missing one, and the first is the cause.
    first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    keys, given = first["loc"], first["input"]
    *parents, name = [document.path.name, *(key for key in keys if isinstance(key, str))]
    match first["type"]:
        case "missing":
            keys, problem = keys[:-1], f"'{parents[-1]}' has no {name}. Add `{name}:` with a value."
        case "extra_forbidden":
            section = _PackFile if len(keys) == 1 else _DutyEntry if keys[0] == "duties" else _AttributeEntry
            problem = f"'{name}' is not a key here. {_hint(name, section.model_fields)}"
        case "enum":
            problem = f"'{given}' is not a tier. {_hint(given, list(Level))}"
        case "string_type" if given is None:
            problem = f"'{name}' has an empty value. Fill it in or remove it."
        case kind if kind in _PROBLEMS:
            problem = f"'{name}' {_PROBLEMS[kind]}"
        case _:
            problem = f"'{name}' is not valid. {first['msg']}."
    return document.error(keys, problem)


def closest(name: str, known: Iterable[str], cutoff: float = 0.7) -> str | None:
    spellings = {fold(each): each for each in known}
    close = get_close_matches(fold(name), spellings, 1, cutoff)
    return spellings[close[0]] if close else None


def _hint(name: str, choices: Collection[str]) -> str:
    close = closest(name, choices)
    return f"Did you mean {close}?" if close else f"Use one of: {', '.join(choices)}."
