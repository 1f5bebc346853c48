"""What the SQL analysis returns. Kept apart so that reading a stored result does not load sqlglot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

# The tables that the SQL may read, by qualified name, with their columns. No columns means not known.
Schemas = Mapping[str, Sequence[str]]

MANY_COLUMNS = 4  # From so many on, the columns that one edit adds or removes are told together.

UniqueKeys = tuple[tuple[str, ...], ...]  # Sets of columns, in lower case, in which no two rows are alike.


class KeyedColumns(tuple[str, ...]):
    """A table's columns in the schemas, where its SQL also proves it unique on some of them."""

    unique: UniqueKeys = ()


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


class RowRole(StrEnum):
    """What an input is to the rows of a query, strongest first."""

    CHOOSES = "chooses"  # It decides which rows there are.
    REPEATS = "repeats"  # It decides how often an outer join repeats them.
    UNIQUE = "unique"  # It would repeat them, but the joined side is unique on the key.


class RowInfluence(NamedTuple):
    table: str
    column: str  # Empty for the table's rows.
    role: RowRole


class Effect(StrEnum):
    """How an input bears on the value that a row has, or on whether the row is there."""

    COPY = "copy"  # It is handed on as it is, so the fields of a struct stay apart.
    VALUE = "value"
    PARTITION = "partition"
    # These decide the value without being part of it.
    JOIN = "join"
    SUBQUERY = "subquery"
    UNION = "union"
    FILTER = "filter"
    GROUP = "group"
    ORDER = "order"
    # These may decide it, which depends on the data.
    AGGREGATE = "aggregate"  # It decides which rows are pooled, but may be the same for all of an entity's.
    MATCH = "match"  # It decides which rows are paired, but perhaps only whether there is a pair.
    # These may decide it only if the input's own table turns out so.
    IF_RANKED = "if_ranked"  # The column is filtered on, which picks among rows if a window made it.
    IF_PAIRED = "if_paired"  # It is compared with another, which picks among rows if a join made the table.
    IF_SPLIT = "if_split"  # It decides which rows are pooled, unless the pool is by a key of its table.


# In place of a column's name: which rows a table has, and how often it has each.
ROWS, REPEATS = "#rows", "#repeats"
# Opens the name under which a query keeps the many keys of one grouping. Its table's name is then empty.
KEYS = "#keys"


class Dependence(NamedTuple):
    output: str  # In lower case. It may be the path of a struct's field, ROWS or REPEATS, as may `column`.
    table: str  # Empty for the table that the statement writes.
    column: str
    effect: Effect
    # The columns between which a union chooses. It decides nothing if they are all copies of one.
    # With IF_SPLIT, they are the columns by which the rows are pooled.
    choices: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True, slots=True)
class Dependences:
    """What decides each value of a row, told apart from what only decides that the row is there."""

    found: tuple[Dependence, ...] = ()
    formulas: tuple[tuple[str, str], ...] = ()  # Each output and field, with a digest of how it is computed.
    opened: tuple[str, ...] = ()  # The outputs that lineage tells too coarsely, such as a struct's field.
    ranked: tuple[str, ...] = ()  # Those that are computed by a window.
    altered: tuple[str, ...] = ()  # Those that some call makes, even one that only picks among values.
    population: tuple[str, ...] = ()  # The tables that each row of the result needs a row of.
    pairs_rows: bool = False  # A join or a union may give one entity several rows.
    adds_rows: bool = True  # False for a statement that only edits the rows that are there.


@dataclass(frozen=True, slots=True)
class Lineage:
    outputs: tuple[str, ...] = ()  # Holds "*" where a star could not be expanded.
    influences: tuple[Influence, ...] = ()
    complete: tuple[str, ...] = ()  # The tables read for which `influences` is the whole truth.
    target: str | None = None  # The table that an INSERT, MERGE or CREATE writes, as the SQL names it.
    row_influences: tuple[RowInfluence, ...] = ()
    # Each table and output where the one's rows can change the other though none of its columns can.
    row_counts: tuple[tuple[str, str], ...] = ()
    unique: UniqueKeys = ()  # Of the outputs.
    struct_copies: tuple[tuple[str, str, str], ...] = ()  # Table, struct, and the output that hands it on.
    read: tuple[str, ...] = ()  # The tables of the schemas that it names.
    unknown_tables: tuple[str, ...] = ()  # Those that it names and the schemas lack.
    dependences: Dependences = Dependences()


@dataclass(frozen=True, slots=True)
class Difference:
    kind: str  # A value of `analysis.changes.Kind`.
    column: str | None
    before: str | None
    after: str | None
    summary: str  # Without the table's name, and with code between backticks.
    affected: tuple[str, ...] = ()  # The output columns whose values can change; empty means any.
    moves_rows: bool = False  # It can change which rows there are, or how often one is repeated.
