"""Reads a YAML file as plain values, with the line of each. Scalars stay text, so `no` and `1691` do too."""

from pathlib import Path

import yaml
from yaml.reader import Reader, ReaderError

from analysis.errors import HeadwaterError
from connectors.files.bounded import read_bounded

MAX_BYTES = 100_000
MAX_DEPTH = 10
MAX_VALUES = 20_000

KeyPath = tuple[str | int, ...]  # The keys and list indexes that lead to a value.

_PLAIN_TAGS = {f"tag:yaml.org,2002:{kind}" for kind in ("str", "seq", "map")}
_NULLS = ("~", "null", "Null", "NULL")
_TOO_DEEP = f"this is nested over {MAX_DEPTH} deep. A pack needs four levels."


class YamlDocument:
    """One YAML file within the limits. `content` is made of dicts, lists, text, and None for a blank."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._values = 0
        root = self._compose()
        self._lines: dict[KeyPath, int] = {(): _line(root)}
        self.content = self._plain(root, (), 1)

    def line(self, keys: KeyPath) -> int:
        """Returns the line of a value, or of its nearest parent if the file leaves it out."""
        return self._lines.get(_folded(keys)) or self.line(keys[:-1])

    def error(self, keys: KeyPath, problem: str) -> HeadwaterError:
        return self._error(self.line(keys), problem)

    def _error(self, line: int, problem: str) -> HeadwaterError:
        return HeadwaterError(f"{self.path}, line {line}: {problem}")

    def _compose(self) -> yaml.Node:
        data = read_bounded(self.path, MAX_BYTES, to_shrink="Split it into two packs.")
        roots: list[yaml.Node] = []
        try:
            # Text pasted from a web page has no-break spaces, which YAML takes for letters.
            text = Reader(data).buffer.removesuffix("\0").replace("\xa0", " ")
            loader = yaml.BaseLoader(text)
            while loader.check_node():
                if (node := loader.get_node()) and node.value:
                    roots.append(node)
        except ReaderError as error:
            problem = "there is a control character, or this is not UTF-8 text. Save the file as UTF-8."
            line = data.decode(errors="replace").count("\n", 0, error.position) + 1
            raise self._error(line, problem) from None
        except yaml.MarkedYAMLError as error:
            line = (error.problem_mark or loader).line + 1
            raise self._error(line, _syntax_problem(error)) from None
        except (ValueError, OverflowError):  # PyYAML lets these out for an escape beyond Unicode.
            raise self._error(loader.line + 1, "this is not valid YAML. Check the backslashes.") from None
        except RecursionError:
            raise self._error(loader.line + 1, _TOO_DEEP) from None
        if not roots:
            raise self._error(1, "the file is empty. A pack needs a name, duties and attributes.")
        if len(roots) > 1:
            problem = "a second YAML document starts here. Give each pack its own file."
            raise self._error(_line(roots[1]), problem)
        return roots[0]

    def _plain(self, node: yaml.Node, keys: KeyPath, depth: int) -> object:
        """Converts a node. The limits are checked here, where aliases are expanded."""
        self._values += 1
        if self._values > MAX_VALUES:
            raise self.error(keys, f"the pack expands to over {MAX_VALUES:,} values. Use fewer aliases.")
        if node.tag not in _PLAIN_TAGS:
            raise self.error(keys, "a pack takes no YAML tags. Remove the `!`, or put the text in quotes.")
        if isinstance(node, yaml.ScalarNode):
            return None if node.value in _NULLS and not node.style else " ".join(node.value.split()) or None
        if depth > MAX_DEPTH:
            raise self.error(keys, _TOO_DEEP)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, keys, depth)
        self._lines |= {_folded((*keys, index)): _line(item) for index, item in enumerate(node.value)}
        return [self._plain(item, (*keys, index), depth + 1) for index, item in enumerate(node.value)]

    def _mapping(self, node: yaml.MappingNode, keys: KeyPath, depth: int) -> dict[str, object]:
        """Converts a mapping. Its own keys win over those that `<<` merges in, and none may repeat."""
        entries: dict[str, tuple[str, object]] = {}  # By folded key.
        for merged in (value for key, value in node.value if key.value == "<<"):
            for source in reversed(merged.value) if isinstance(merged, yaml.SequenceNode) else [merged]:
                if not isinstance(inherited := self._plain(source, keys, depth + 1), dict):
                    raise self._error(_line(merged), "'<<' must name a mapping, as in `<<: *anchor`.")
                entries |= {fold(name): (name, value) for name, value in inherited.items()}
        seen: dict[str, int] = {}
        for key, value in (pair for pair in node.value if pair[0].value != "<<"):
            if not isinstance(key, yaml.ScalarNode) or not fold(name := " ".join(key.value.split())):
                raise self._error(_line(key), "this key is not a name. Use words.")
            if first := seen.get(fold(name)):
                raise self._error(_line(key), f"'{name}' is already on line {first}. Keep one of them.")
            seen[fold(name)] = self._lines[_folded((*keys, name))] = _line(key)
            entries[fold(name)] = name, self._plain(value, (*keys, name), depth + 1)
        return dict(entries.values())


def fold(name: str) -> str:
    """Returns a name without its case and punctuation, which do not count in a pack."""
    return "".join(filter(str.isalnum, name.casefold()))


def _folded(keys: KeyPath) -> KeyPath:
    return tuple(fold(key) if isinstance(key, str) else key for key in keys)


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def _syntax_problem(error: yaml.MarkedYAMLError) -> str:
    problem = error.problem or ""
    if "'\\t'" in problem:
        return "YAML does not allow a tab here. Use spaces."
    if error.context and error.context_mark:
        problem = f"{error.context} on line {error.context_mark.line + 1}, {problem}"
    return f"this is not valid YAML ({problem}). Check the indent, and quote text that has a colon."
