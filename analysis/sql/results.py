"""What the SQL analysis returns. Kept apart so that reading a stored result does not load sqlglot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

# The tables that the SQL may read, by qualified name, with their columns. No columns means not known.
Schemas = Mapping[str, Sequence[str]]

MANY_COLUMNS = 4  # From so many on, the columns that one edit adds or removes are told together.


class UnreadableSqlError(Exception):
    """SQL cannot be analysed. The message completes "its SQL ...", as in "could not be parsed (line 3)"."""


class Role(StrEnum):
    """What an input column is to an output column, strongest first."""

    VALUE = "value"
    JOIN = "join"
    FILTER = "filter"
    GROUP = "group"
    PARTITION = "partition"  # Of a window.
    ORDER = "order"


class Influence(NamedTuple):
    table: str  # A key of the schemas.
    column: str
    output: str
    role: Role


@dataclass(frozen=True, slots=True)
class Lineage:
    outputs: tuple[str, ...] = ()  # Holds "*" where a star could not be expanded.
    influences: tuple[Influence, ...] = ()
    complete: tuple[str, ...] = ()  # The tables read for which `influences` is the whole truth.
    target: str | None = None  # The table that an INSERT, MERGE or CREATE writes, as the SQL names it.


@dataclass(frozen=True, slots=True)
class Difference:
    kind: str  # A value of `analysis.changes.Kind`.
    column: str | None
    before: str | None
    after: str | None
    summary: str  # Without the table's name, and with code between backticks.
    affected: tuple[str, ...] = ()  # The output columns whose values can change; empty means any.
