"""The columns of a table, a CTE or a subquery, including those that no schema lists."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from analysis.sql.algorithms import remembering
from analysis.sql.results import UnreadableSqlError
from analysis.sql.rows import Rows
from analysis.sql.structs import member, with_fields
from analysis.sql.values import Clause, Value, computed, either

MAX_COLUMNS = 20_000  # Of one relation. A star over a self-join doubles them with every CTE.
STAR = "*"
EXCEPT = "except "  # Opens the operation of a star that leaves columns out. A list of their names follows.
ROW = "row "  # Opens that of a whole row, in the same way.


class NamedValue(NamedTuple):
    name: str
    value: Value
    nested: bool = False  # A struct's member: it can be named, but a star does not list it.


@dataclass(frozen=True)
class Rest:
    """Columns that may exist beyond the listed ones."""

    pick: Callable[[str], Value]
    tables: frozenset[str]
    likely: bool  # False if only an outdated schema would explain such a column.
    open: bool  # Whether a star brings some, which `pick(STAR)` then stands for.

    def mapped(self, change: Callable[[Value], Value]) -> Rest:
        return Rest(remembering(lambda name: change(self.pick(name))), self.tables, self.likely, self.open)

    def without(self, names: Iterable[str]) -> Rest:
        op = f"{EXCEPT}{sorted(names)}"
        return replace(
            self, pick=lambda name: computed(op, [self.pick(name)]) if name == STAR else self.pick(name)
        )


def any_of(rests: Iterable[Rest | None]) -> Rest | None:
    present = [rest for rest in rests if rest]
    best = [rest for rest in present if rest.likely] or present
    if len(best) < 2:
        return best[0] if best else None
    tables = frozenset().union(*(rest.tables for rest in best))

    @remembering
    def pick(name: str) -> Value:
        return either([rest.pick(name) for rest in best if rest.open or name != STAR], tables)

    return Rest(pick, tables, best[0].likely, any(rest.open for rest in best))


@dataclass(frozen=True)
class Relation:
    rows: Rows
    fields: Sequence[NamedValue] = ()
    rest: Rest | None = None
    order: Clause | None = None  # An ORDER BY that matters only if something above relies on it.

    def __post_init__(self) -> None:
        check_width(len(self.fields))

    @cached_property
    def _by_name(self) -> dict[str, list[Value]]:
        found: dict[str, list[Value]] = {}
        for field in self.fields:
            found.setdefault(field.name.lower(), []).append(field.value)
        return found

    @property
    def is_open(self) -> bool:
        return bool(self.rest and self.rest.open)

    def with_rows(self, rows: Rows) -> Relation:
        return self if rows is self.rows else Relation(rows, self.fields, self.rest, self.order)

    def listed(self) -> list[NamedValue]:
        return [field for field in self.fields if not field.nested]

    def everything(self) -> list[NamedValue]:
        """Returns what a star selects."""
        unlisted = [NamedValue(STAR, self.rest.pick(STAR))] if self.rest and self.rest.open else []
        return [*self.listed(), *unlisted]

    def whole_row(self) -> Value:
        fields = self.everything()
        row = computed(f"{ROW}{[field.name.lower() for field in fields]}", [field.value for field in fields])
        names = () if self.is_open else [field.name for field in fields]
        return with_fields(row, names, lambda name: None if name == STAR else self.get([name]))

    def find(self, path: Sequence[str]) -> Value | None:
        """Returns a listed column, or a member of one."""
        if path and (found := self._by_name.get(".".join(path).lower())):
            return either(found)
        for length in range(len(path) - 1, 0, -1):
            if found := self._by_name.get(".".join(path[:length]).lower()):
                return member(either(found), path[length:])
        prefix = ".".join(path).lower() + "."
        members = [field.value for field in self.fields if field.name.lower().startswith(prefix)]
        return computed("struct", members) if members else None

    def guess(self, path: Sequence[str]) -> Value | None:
        return member(self.rest.pick(path[0]), path[1:]) if self.rest else None

    def get(self, path: Sequence[str]) -> Value:
        return self.find(path) or self.guess(path) or unresolved(path, self.rows.tables)

    def mapped(self, change: Callable[[Value], Value]) -> Relation:
        fields = [NamedValue(name, change(value), nested) for name, value, nested in self.fields]
        return Relation(self.rows, fields, self.rest.mapped(change) if self.rest else None, self.order)

    def renamed(self, names: Sequence[str]) -> Relation:
        """Gives the first columns new names, as in `AS t (a, b)`."""
        if not names:
            return self
        if self.is_open:
            row = self.whole_row()
            fields = [NamedValue(name, computed(f"column {i}", [row])) for i, name in enumerate(names)]
            return replace(self, fields=fields)
        listed = self.listed()
        fields = [NamedValue(name, field.value) for name, field in zip(names, listed, strict=False)]
        fields += [NamedValue(name, unresolved([name], self.rows.tables)) for name in names[len(listed) :]]
        return replace(self, fields=[*fields, *listed[len(names) :]])


def unresolved(path: Sequence[str], tables: frozenset[str]) -> Value:
    value = computed(f"unresolved {'.'.join(path).lower()}")
    value.doubts = tables
    return value


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise UnreadableSqlError(f"selects more than {MAX_COLUMNS:,} columns")
