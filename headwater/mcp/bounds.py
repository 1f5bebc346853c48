"""Cuts an answer down to what an agent's context can hold, and counts what was cut."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime

MOST_CHARACTERS = 40_000

_IN_TIME_ORDER = ("events",)  # Every other list has what matters most at its start.


@dataclass(frozen=True)
class _Limits:
    records: int
    values: int = 50  # Of a plain list, such as a path or a table's columns.
    characters: int = 8000


def bounded(answer: Mapping[str, object], limit: int) -> dict[str, object]:
    """Returns plain JSON values, with `left_out`: how many items or characters each place is missing."""
    for limits in _shrinking(_Limits(limit)):
        left_out: Counter[str] = Counter()
        kept = {key: _cut(value, key, limits, left_out) for key, value in answer.items()}
        kept["left_out"] = dict(left_out)
        if len(as_text(kept)) <= MOST_CHARACTERS:
            break
    return kept


def as_text(answer: Mapping[str, object]) -> str:
    return json.dumps(answer, ensure_ascii=False, separators=(",", ":"), allow_nan=False)


def sendable(text: str) -> str:
    """Replaces half a surrogate pair, which a metadata file can hold and UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def _shrinking(limits: _Limits) -> Iterator[_Limits]:
    yield limits
    while limits.records > 1:
        yield (limits := replace(limits, records=limits.records * 3 // 4))
    while limits.values > 1:
        yield (limits := replace(limits, values=limits.values // 2, characters=limits.characters // 2))


def _cut(value: object, place: str, limits: _Limits, left_out: Counter[str]) -> object:
    match value:
        case dict():
            return {key: _cut(inner, f"{place}.{key}", limits, left_out) for key, inner in value.items()}
        case list() | tuple():
            most = limits.records if value and isinstance(value[0], dict) else limits.values
            if len(value) > most:
                left_out[place] += len(value) - most
            items = value[-most:] if place in _IN_TIME_ORDER else value[:most]
            return [_cut(item, f"{place}[]", limits, left_out) for item in items]
        case str() if len(value) > limits.characters:
            left_out[f"{place} (characters)"] += len(value) - limits.characters
            return sendable(value[: limits.characters]) + "…"
        case str():
            return sendable(value)
        case datetime():
            return value.isoformat()
    return value
