"""A YAML file as values that know their line. Nothing is constructed, so `no` and `1691` stay text."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml
from yaml.reader import ReaderError

from analysis.errors import HeadwaterError
from connectors.files.bounded import read_bounded
from connectors.packs.spelling import fold, hint

MAX_BYTES = 100_000
MAX_DEPTH = 10
MAX_VALUES = 20_000

_NULL = "tag:yaml.org,2002:null"
_MERGE = "tag:yaml.org,2002:merge"


@dataclass(frozen=True, slots=True)
class Value:
    path: Path
    line: int
    name: str  # The key that it stands under.
    node: yaml.Node

    def error(self, problem: str) -> HeadwaterError:
        return _error(self.path, self.line, problem)

    @property
    def empty(self) -> bool:
        return self.node.tag == _NULL or (isinstance(self.node.value, str) and not self.node.value.strip())

    def text(self) -> str:
        if not isinstance(self.node, yaml.ScalarNode):
            raise self.error(f"'{self.name}' must be text. Put it in quotes if it has a colon or brackets.")
        if self.empty:
            raise self.error(f"'{self.name}' has an empty value. Fill it in or remove it.")
        return " ".join(self.node.value.split())

    def flag(self) -> bool:
        word = self.text().lower()
        if word not in yaml.SafeLoader.bool_values:
            raise self.error(f"'{self.name}' must be true or false.")
        return bool(yaml.SafeLoader.bool_values[word])

    def items(self) -> list["Value"]:
        """A list's items. One item needs no brackets."""
        if isinstance(self.node, yaml.SequenceNode):
            return [Value(self.path, item.start_mark.line + 1, self.name, item) for item in self.node.value]
        if isinstance(self.node, yaml.MappingNode) or "," in self.node.value:
            raise self.error(f"'{self.name}' must be a list of names, such as [one, two].")
        return [self]

    def entries(self) -> dict[str, "Value"]:
        """A mapping's values, by folded key."""
        if self.empty:
            return {}
        if not isinstance(self.node, yaml.MappingNode):
            raise self.error(f"'{self.name}' must hold `key: value` lines, without dashes before them.")
        own: dict[str, Value] = {}
        merged: dict[str, Value] = {}
        for key, node in self.node.value:
            line = key.start_mark.line + 1
            if key.tag == _MERGE:
                for source in Value(self.path, line, "<<", node)._merged():
                    merged = source.entries() | merged
                continue
            if not isinstance(key, yaml.ScalarNode) or not fold(key.value):
                raise _error(self.path, line, f"'{self.name}' has a key that is not a name. Use words.")
            value = Value(self.path, line, " ".join(key.value.split()), node)
            first = own.setdefault(fold(value.name), value)
            if first is not value:
                raise value.error(f"'{value.name}' is already on line {first.line}. Keep one of them.")
        return merged | own

    def fields(self, required: Sequence[str], optional: Sequence[str]) -> dict[str, "Value"]:
        """A mapping with fixed keys. A key without a value counts as left out."""
        keys = {fold(key): key for key in (*required, *optional)}
        found = {}
        for key, value in self.entries().items():
            if key not in keys:
                raise value.error(f"'{value.name}' is not a key here. {hint(value.name, keys.values())}")
            if not value.empty:
                found[keys[key]] = value
        for key in required:
            if key not in found:
                raise self.error(f"'{self.name}' has no {key}. Add `{key}:` with a value.")
        return found

    def _merged(self) -> list["Value"]:
        return self.items() if isinstance(self.node, yaml.SequenceNode) else [self]


def read_document(path: Path) -> Value:
    # Text pasted from a web page has no-break spaces, which YAML takes for letters.
    text = _read_text(path).replace("\xa0", " ")
    try:
        _check_limits(path, text)
        documents = [
            Value(path, node.start_mark.line + 1, path.name, node)
            for node in yaml.compose_all(text, yaml.SafeLoader)
            if node.tag != _NULL
        ]
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(path, text, error) from None
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise _error(path, line, "there is a control character. Remove it.") from None
    if not documents:
        raise _error(path, 1, "the file is empty. A pack needs a name, duties and attributes.")
    if len(documents) > 1:
        raise documents[1].error("a second YAML document starts here. Give each pack its own file.")
    return documents[0]


def _read_text(path: Path) -> str:
    raw = read_bounded(path, MAX_BYTES, to_shrink="Split it into two packs.")
    try:
        return raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise _error(path, line, "this is not UTF-8 text. Save the file as UTF-8.") from None


def _check_limits(path: Path, text: str) -> None:
    """Works on the parser's events, because composing recurses and an alias hides its size."""
    count = 0
    opened: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    for line, event in _events(path, text):
        if getattr(event, "tag", None) not in (None, "tag:yaml.org,2002:str"):
            raise _error(path, line, "a pack takes no YAML tags. Remove the `!`, or put the text in quotes.")
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
            sizes[event.anchor] = MAX_VALUES  # An alias inside its own anchor never ends.
            count += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = count - before
        elif isinstance(event, yaml.AliasEvent):
            count += sizes.get(event.anchor, 1)
        else:
            count += 1
        if len(opened) > MAX_DEPTH:
            raise _error(path, line, f"this is nested over {MAX_DEPTH} deep. A pack needs four levels.")
        if count > MAX_VALUES:
            raise _error(path, line, f"the pack expands to over {MAX_VALUES:,} values. Use fewer aliases.")


def _events(path: Path, text: str) -> Iterator[tuple[int, yaml.Event]]:
    loader = yaml.SafeLoader(text)
    try:
        for event in iter(loader.get_event, None):
            yield event.start_mark.line + 1, event
    except (ValueError, OverflowError):  # PyYAML lets these out for an escape beyond Unicode.
        raise _error(path, loader.line + 1, "this is not valid YAML. Check the backslashes.") from None


def _syntax_error(path: Path, text: str, error: yaml.MarkedYAMLError) -> HeadwaterError:
    mark = error.problem_mark or error.context_mark
    line = mark.line + 1 if mark else 1
    if mark and text[mark.index : mark.index + 1] == "\t":
        return _error(path, line, "YAML does not allow a tab here. Use spaces.")
    problem = error.problem
    if error.context and error.context_mark:
        problem = f"{error.context} on line {error.context_mark.line + 1}, {problem}"
    return _error(
        path, line, f"this is not valid YAML ({problem}). Check the indent, and quote text that has a colon."
    )


def _error(path: Path, line: int, problem: str) -> HeadwaterError:
    return HeadwaterError(f"{path}, line {line}: {problem}")
