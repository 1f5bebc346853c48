"""The macros in a project's files."""

import re
from collections.abc import Iterable

from connectors.dbt.manifest import Macro

_COMMENT = re.compile(r"\{#.*?(?:#\}|\Z)", re.DOTALL)
_BLOCK = re.compile(r"\{%-?\s*(macro|test|materialization)\s+(\w+).*?(?:\{%-?\s*end\1\s*-?%\}|\Z)", re.DOTALL)
_WORD = re.compile(r"\w+")


def macros_in(text: str, package: str) -> list[Macro]:
    comments = [comment.span() for comment in _COMMENT.finditer(text)]
    return [
        Macro(name=block[2], package_name=package, macro_sql=block[0])
        for block in _BLOCK.finditer(text)
        if block[1] == "macro" and not any(start < block.start() < end for start, end in comments)
    ]


def holds_only_macros(text: str) -> bool:
    rest, blocks = _BLOCK.subn("", _COMMENT.sub("", text))
    return blocks > 0 and not re.sub(r"--.*", "", rest).strip()


def texts_used(template: str, macros: Iterable[Macro]) -> list[str]:
    """Of the macros that a template names, at any depth."""
    unused, texts = list(macros), [template]
    for text in texts:
        words = {word.rpartition("__")[2] for word in _WORD.findall(text)}
        texts += [macro.macro_sql for macro in unused if macro.name.rpartition("__")[2] in words]
        unused = [macro for macro in unused if macro.name.rpartition("__")[2] not in words]
    return texts[1:]
