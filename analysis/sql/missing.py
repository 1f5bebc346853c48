"""What becomes of a query when its tables lose columns: where it fails, and what its stars no longer pass on.

The query is resolved twice, with the columns and without. A name fails if it meant a lost column, through
stars alone, and now means nothing. One that comes to mean another table's column, or an alias, still runs.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sqlglot import exp

from analysis.sql.algorithms import reachable
from analysis.sql.names import EPHEMERAL_PREFIX, same_table
from analysis.sql.parsing import line_of, parse, reading, tables_read
from analysis.sql.references import cte_number, table_name
from analysis.sql.relations import Relation
from analysis.sql.results import Schemas
from analysis.sql.statements import SqlModel, model_of
from analysis.sql.structs import field_sources
from analysis.sql.tables import Tables
from analysis.sql.values import InputColumn, Named, Routed, Value

# The lost columns in lower case, by their table's key in the schemas.
LostColumns = Mapping[str, Collection[str]]


class Failure(NamedTuple):
    table: str
    column: str
    line: int | None
    in_set_operation: bool = False  # Nothing names the column, but a branch of a UNION is now too narrow.


@dataclass(frozen=True)
class LossEffect:
    failures: tuple[Failure, ...]
    # Each output that a star no longer passes on, with the table and column that it was.
    lost_outputs: Mapping[str, tuple[str, str]]


def effect_of_loss(sql: str, dialect: str | None, schemas: Schemas, lost: LostColumns) -> LossEffect:
    """Finds what the loss does to a query, whether or not `schemas` still lists those columns.

    Raises UnreadableSqlError.
    """
    without = {
        table: [name for name in names if not _lost_part(name, lost.get(table, ()))]
        for table, names in schemas.items()
    }
    restored = {table: _restored(names, lost.get(table, ())) for table, names in schemas.items()}
    with reading():
        then, now = Resolution(sql, dialect, restored), Resolution(sql, dialect, without)
        failures = [
            *_failing_names(then, now, lost),
            *_named_in_strings(then, lost),
            *_uneven_branches(then, now, lost),
        ]
        return LossEffect(tuple(dict.fromkeys(failures)), dict(_lost_outputs(then.model, now.model, lost)))


def line_reading(sql: str, dialect: str | None, table: str) -> int | None:
    """Returns the first line at which a query reads the table. Raises UnreadableSqlError."""
    with reading():
        if not any(same_table(name, table) for name in tables_read(sql, dialect)):
            return None
        trees = (tree for statement in parse(sql, dialect) for tree in statement.find_all(exp.Table))
        real = (tree for tree in trees if not cte_number(tree) and same_table(table_name(tree) or "", table))
        return min(filter(None, map(line_of, real)), default=None)


class _EphemeralsAsTables(Tables):
    """Reads a model that dbt pasted in as the table that the catalog has, since it is judged on its own."""

    def with_ephemeral(self, cte: str, inlined: Relation) -> Relation:
        name = cte.removeprefix(EPHEMERAL_PREFIX)
        if name == cte or not self.keys_for(name):
            return inlined
        table = self.scan(name)
        # The catalog may know few of an ephemeral model's columns.
        return replace(table, rest=table.rest and replace(table.rest, likely=True))


@dataclass
class Resolution:
    """One resolution of a query, with what each name in it meant."""

    sql: str
    dialect: str | None
    schemas: Schemas
    targets: Schemas | None = None
    # By place in the text. A name is resolved more than once in some clauses, and for each side in USING.
    names: dict[int, list[tuple[exp.Expr, Value]]] = field(default_factory=dict)
    operations: list[tuple[exp.SetOperation, Relation, Relation]] = field(default_factory=list)

    def __post_init__(self) -> None:
        tables = _EphemeralsAsTables(self.schemas)
        self.model = model_of(
            self.sql, self.dialect, tables, link_ephemerals=True, observer=self, targets=self.targets
        )

    def named(self, tree: exp.Expr, value: Value) -> None:
        place = min((each.meta["start"] for each in tree.walk() if "start" in each.meta), default=-1)
        self.names.setdefault(place, []).append((tree, value))

    def combined(self, operation: exp.SetOperation, left: Relation, right: Relation) -> None:
        self.operations.append((operation, left, right))

    def is_pasted_in(self, tree: exp.Expr) -> bool:
        """Says whether the tree is part of an ephemeral model that the catalog holds."""
        while cte := tree.find_ancestor(exp.CTE):
            name, tree = cte.alias.lower(), cte
            if name.startswith(EPHEMERAL_PREFIX):
                return bool(self.model.tables.keys_for(name.removeprefix(EPHEMERAL_PREFIX)))
        return False


def _restored(names: Sequence[str], lost: Collection[str]) -> list[str]:
    listed = {name.lower() for name in names}
    return [*names, *sorted(name for name in lost if name not in listed)]


def _lost_part(name: str, lost: Collection[str]) -> str:
    """Returns the column if it is lost, or the lost struct that holds it."""
    name = name.lower()
    while name and name not in lost:
        name = name.rpartition(".")[0]
    return name


def meanings(value: Value, of_whole_value: bool = False) -> list[Value]:
    """Returns what a name stands for, looking through stars, joins, unions and access to a struct's field.

    With `of_whole_value` it looks through aliases in place of that access.
    """

    def inside(each: Value) -> Sequence[Value]:
        if not of_whole_value and (parts := field_sources(each)):
            return parts
        passes = isinstance(each, Named) if of_whole_value else each.op.startswith("member ")
        return each.operands if passes or isinstance(each, Routed) or each.op in ("either", "union") else ()

    return [each for each in reachable([value], inside) if not inside(each)]


def _lost_inputs(value: Value, lost: LostColumns) -> list[tuple[str, str]]:
    inputs = (each for each in meanings(value) if isinstance(each, InputColumn))
    parts = ((each.table, _lost_part(each.column, lost.get(each.table, ()))) for each in inputs)
    return [(table, column) for table, column in parts if column]


def _exists(value: Value, was: tuple[str, str], schemas: Schemas) -> bool:
    """Says whether a name that meant a lost column still means something."""
    for meaning in meanings(value):
        if isinstance(meaning, InputColumn):
            name = meaning.column.lower()
            is_parent = meaning.table == was[0] and was[1].startswith(f"{name}.")
            if not is_parent and name in map(str.lower, schemas.get(meaning.table, ())):
                return True
        elif isinstance(meaning, Named) or meaning.op in ("struct", "coalesce"):
            return True
    return False


def _failing_names(then: Resolution, now: Resolution, lost: LostColumns) -> Iterator[Failure]:
    for place, uses in then.names.items():
        later = now.names.get(place, ())
        for number, (tree, value) in enumerate(uses if later else ()):
            for was in _lost_inputs(value, lost):
                meaning = later[min(number, len(later) - 1)][1]
                if not _exists(meaning, was, now.schemas) and not then.is_pasted_in(tree):
                    yield Failure(*was, line_of(tree))


def _named_in_strings(then: Resolution, lost: LostColumns) -> Iterator[Failure]:
    """Finds `identifier('tax')` and `columns('tax')`, where no other column has that word in its name."""
    for literal in then.model.statement.find_all(exp.Literal) if then.model.statement else ():
        call, word = literal.parent, literal.name.lower()
        is_lookup = isinstance(call, exp.Columns | exp.DynamicIdentifier)
        if literal.is_string and is_lookup and not then.is_pasted_in(literal):
            holders = [
                (t, c.lower()) for t in then.model.tables.read for c in then.schemas[t] if word in c.lower()
            ]
            if holders and all(column in lost.get(table, ()) for table, column in holders):
                yield Failure(*holders[0], line_of(literal))


def _uneven_branches(then: Resolution, now: Resolution, lost: LostColumns) -> Iterator[Failure]:
    for (operation, *were), (_, *are) in zip(then.operations, now.operations, strict=True):
        is_counted = not any(side.is_open for side in (*were, *are)) and not operation.args.get("by_name")
        old, new = ([len(side.listed()) for side in sides] for sides in (were, are))
        if is_counted and old[0] == old[1] and new[0] != new[1] and not then.is_pasted_in(operation):
            narrow = new.index(min(new))
            branch = operation.expression if narrow else operation.this
            branch = branch.expression if isinstance(branch, exp.SetOperation) else branch
            for column in were[narrow].listed():
                yield from (Failure(*was, line_of(branch), True) for was in _lost_inputs(column.value, lost))


def _lost_outputs(then: SqlModel, now: SqlModel, lost: LostColumns) -> Iterator[tuple[str, tuple[str, str]]]:
    kept = {name.lower() for name in now.outputs}
    with_lost_fields = {table for table, names in lost.items() if any("." in name for name in names)}
    for name, value in then.outputs.items():
        if name.lower() not in kept:
            yield from ((name.lower(), was) for was in _lost_inputs(value, lost))
            continue
        # A struct that is handed on whole has lost the same fields.
        for source in meanings(value, of_whole_value=True):
            if isinstance(source, InputColumn) and source.table in with_lost_fields:
                prefix = f"{source.column.lower()}."
                for column in (each for each in lost.get(source.table, ()) if each.startswith(prefix)):
                    yield f"{name.lower()}.{column.removeprefix(prefix)}", (source.table, column)
