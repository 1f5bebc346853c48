"""Values that only a run of dbt has, such as its target. A template that tests one is rendered both ways."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from analysis.sql.results import UnreadableSqlError

MAX_RENDERINGS = 64
HOLE = re.compile(r"hwhole(\d+)x", re.IGNORECASE)  # What an unknown value prints as.
NO_DEFAULT: Any = object()


class Branches:
    """Takes one template down each of its paths in turn, by answering the same questions differently."""

    def __init__(self) -> None:
        self.holes: list[Unknown] = []
        self._numbers: dict[str, int] = {}
        self._planned: tuple[bool, ...] = ()
        self._answers: dict[tuple[str, str | None], bool] = {}

    def __iter__(self) -> Iterator[None]:
        """Yields once for each path. The caller renders the template at each turn."""
        waiting: list[tuple[bool, ...]] = [()]
        for _ in range(MAX_RENDERINGS):
            self._planned, self._answers = waiting.pop(), {}
            yield
            taken = tuple(self._answers.values())
            waiting += [(*taken[:at], True) for at in range(len(self._planned), len(taken))]
            if not waiting:
                return
        raise UnreadableSqlError(f"can be rendered in more than {MAX_RENDERINGS} ways")

    @property
    def answers(self) -> dict[tuple[str, str | None], bool]:
        """Returns this path's answers so far, by what was tested and what it was compared with."""
        return dict(self._answers)

    def holds(self, subject: str, equals: str | None = None) -> bool:
        question = (subject, equals)
        if question not in self._answers:
            # What equals one thing equals no other.
            if equals and any(yes and s == subject and e for (s, e), yes in self._answers.items()):
                return False
            at = len(self._answers)
            self._answers[question] = at < len(self._planned) and self._planned[at]
        return self._answers[question]

    def unknown(self, text: str, default: Any = NO_DEFAULT) -> "Unknown":
        return Unknown(self, text, default)

    def hole(self, value: "Unknown") -> str:
        if repr(value) not in self._numbers:
            self._numbers[repr(value)] = len(self.holes)
            self.holes.append(value)
        return f"hwhole{self._numbers[repr(value)]}x"

    def doubted(self, value: Any) -> Any:
        """Turns text that was made from an unknown value into an unknown value."""
        if not (isinstance(value, str) and (found := HOLE.search(value))):
            return value
        return self.holes[int(found[1])] if found[0] == value else self.unknown(value)

    def applied(self, name: str, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Calls a function, unless an argument is unknown. Then so is the result, but for its default."""
        unknowns = [value for value in (*args, *kwargs.values()) if isinstance(value, Unknown)]
        if not unknowns:
            return function(*args, **kwargs)
        default = NO_DEFAULT
        if all(value.default_ is not NO_DEFAULT for value in unknowns):
            default = function(*map(_default, args), **{k: _default(v) for k, v in kwargs.items()})
        return self.unknown(_call_text(name, args, kwargs), default)


class Unknown:
    """A value that only a run of dbt has. Its attributes end in `_`, to hide none from a template."""

    __hash__ = None  # type: ignore[assignment]

    def __init__(self, branches: Branches, text: str, default: Any) -> None:
        if len(text) > 20_000:
            raise UnreadableSqlError("could not be rendered (it takes more work than the limit allows)")
        self._branches, self._text, self.default_ = branches, text, default

    def __repr__(self) -> str:
        return self._text

    def __str__(self) -> str:
        return self._branches.hole(self)

    def __bool__(self) -> bool:
        return self._branches.holds(self._text)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str):
            return self._branches.holds(self._text, repr(other))
        return self._branches.holds(f"{self._text} == {other!r}")

    def __lt__(self, other: object) -> bool:
        return self._branches.holds(f"{self._text} < {other!r}")

    def __gt__(self, other: object) -> bool:
        return self._branches.holds(f"{self._text} > {other!r}")

    def __le__(self, other: object) -> bool:
        return not self > other

    def __ge__(self, other: object) -> bool:
        return not self < other

    def __contains__(self, part: object) -> bool:
        return self._branches.holds(f"{part!r} in {self._text}")

    def __neg__(self) -> Any:
        return self._branches.applied("-", lambda value: -value, self)

    def __call__(self, *args: Any, **kwargs: Any) -> "Unknown":
        return self._branches.unknown(_call_text(self._text, args, kwargs))

    def __iter__(self) -> NoReturn:
        raise UnreadableSqlError(f"loops over `{self._text[:80]}`, which only a run of dbt can tell")


def _default(value: Any) -> Any:
    return value.default_ if isinstance(value, Unknown) else value


def _call_text(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
    def shown(value: Any) -> str:
        plain = isinstance(value, Unknown | str | int | float | list | tuple | dict | None)
        # Jinja hands some filters its context, whose text differs from one rendering to the next.
        return repr(value) if plain else str(value) if hasattr(value, "identifier") else "..."

    return f"{name}({', '.join([*map(shown, args), *(f'{k}={shown(v)}' for k, v in kwargs.items())])})"
