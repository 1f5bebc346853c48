"""Small composable checks of JSON values. Each yields its complaints with a JSON pointer."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from sandbox.slack.directory import Json

Shape = Callable[[Any, str], Iterator[str]]


def units(text: str) -> int:
    """Return the length in UTF-16 code units, the least forgiving way to count."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def complaint(message: str, pointer: str) -> str:
    return f"{message} [json-pointer:{pointer}]"


def objects(value: Any) -> Iterator[Json]:
    """Yield every object inside a JSON value, in document order."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            yield item
            pending.extend(reversed(item.values()))
        elif isinstance(item, list):
            pending.extend(reversed(item))


def string(most: int | None = None, *, least: int = 1, pattern: str | None = None) -> Shape:
    def check(value: Any, at: str) -> Iterator[str]:
        if not isinstance(value, str):
            yield complaint("must provide a string", at)
        elif units(value) < least:
            yield complaint(f"must be more than {least - 1} characters", at)
        elif most is not None and units(value) > most:
            yield complaint(f"must be less than {most + 1} characters", at)
        elif pattern and not re.fullmatch(pattern, value):
            yield complaint(f"must match {pattern}", at)

    return check


def _satisfying(is_valid: Callable[[Any], bool], message: str) -> Shape:
    def check(value: Any, at: str) -> Iterator[str]:
        if not is_valid(value):
            yield complaint(message, at)

    return check


boolean = _satisfying(lambda value: isinstance(value, bool), "must provide a boolean")
number = _satisfying(lambda value: type(value) in (int, float), "must provide a number")


def integer(least: int, most: int) -> Shape:
    message = f"must provide an integer from {least} to {most}"
    return _satisfying(lambda value: type(value) is int and least <= value <= most, message)


def one_of(*allowed: str) -> Shape:
    return _satisfying(lambda value: value in allowed, f"must be one of {', '.join(allowed)}")


def array(item: Shape, most: int | None = None, *, least: int = 1) -> Shape:
    def check(value: Any, at: str) -> Iterator[str]:
        if not isinstance(value, list):
            yield complaint("must provide an array", at)
            return
        if len(value) < least:
            yield complaint(f"must provide at least {least} items", at)
        if most is not None and len(value) > most:
            yield complaint(f"no more than {most} items allowed", at)
        for index, member in enumerate(value):
            yield from item(member, f"{at}/{index}")

    return check


def record(
    required: Mapping[str, Shape], optional: Mapping[str, Shape] | None = None, *rules: Shape
) -> Shape:
    """Require an object with these keys and no others. The rules run only if it is otherwise sound."""
    known = {**required, **(optional or {})}

    def check(value: Any, at: str) -> Iterator[str]:
        if not isinstance(value, dict):
            yield complaint("must provide an object", at)
            return
        found = [complaint(f"missing required field: {key}", at) for key in required if key not in value]
        for key, member in value.items():
            if key in known:
                found.extend(known[key](member, f"{at}/{key}"))
            else:
                found.append(complaint(f"invalid additional property: {key}", at))
        yield from found or (problem for rule in rules for problem in rule(value, at))

    return check


def by_type(kinds: Mapping[str, Shape]) -> Shape:
    """Require an object whose `type` chooses the shape of its other keys."""

    def check(value: Any, at: str) -> Iterator[str]:
        if not isinstance(value, dict):
            yield complaint("must provide an object", at)
        elif not isinstance(kind := value.get("type"), str) or kind not in kinds:
            yield complaint(f"unsupported type: {kind}", f"{at}/type")
        else:
            yield from kinds[kind]({key: member for key, member in value.items() if key != "type"}, at)

    return check


def either(first: str, second: str, *, or_both: bool = False) -> Shape:
    def check(value: Json, at: str) -> Iterator[str]:
        if first not in value and second not in value:
            yield complaint(f"must define either {first} or {second}", at)
        elif first in value and second in value and not or_both:
            yield complaint(f"cannot define both {first} and {second}", at)

    return check


def distinct(items: list[Json], key: str, at: str) -> Iterator[str]:
    seen = set()
    for index, item in enumerate(items):
        if key in item:
            if item[key] in seen:
                yield complaint(f'{key} "{item[key]}" already exists', f"{at}/{index}/{key}")
            seen.add(item[key])
