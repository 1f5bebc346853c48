"""Frozen values to and from the JSON text that the database holds."""

import json
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from analysis.findings.finding import Finding


@cache
def adapter(kind: Any, argument: Any = None) -> TypeAdapter[Any]:
    """Returns the converter for a type, or for a generic type with its argument."""
    return TypeAdapter(kind[argument] if argument else kind)


def _adapter_of(value: object) -> TypeAdapter[Any]:
    kind: Any = type(value)
    facts: Any = type(value.facts) if isinstance(value, Finding) else None
    return adapter(kind, facts)


def plain(value: object) -> Any:
    return _adapter_of(value).dump_python(value, mode="json")


def encode(value: object) -> str:
    """Writes JSON with sorted keys and all but ASCII escaped, which any database takes."""
    return json.dumps(plain(value), sort_keys=True, separators=(",", ":"))


def decode(kind: Any, text: str) -> Any:
    return adapter(kind).validate_python(json.loads(text))


def encodes(text: str, value: object) -> bool:
    """Whether the stored text stands for this value.

    Never compare stored text with `encode(value)`: text from an earlier release lacks the fields that the
    class has gained since, so `{"a":1}` and `{"a":1,"b":false}` can be the same value.
    """
    return encode(_adapter_of(value).validate_python(json.loads(text))) == encode(value)


def storable(text: str) -> str:
    """Makes text storable: PostgreSQL refuses NUL, and no database takes half a surrogate pair."""
    return text.replace("\0", "").encode(errors="replace").decode()
