"""Why a query cannot run on its tables: a name with no meaning or two, or a list of the wrong width.

Each table's columns must be given whole, or not at all.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import exp

from analysis.sql.missing import Resolution, meanings
from analysis.sql.parsing import line_of, parse, reading
from analysis.sql.references import written_columns
from analysis.sql.results import Schemas
from analysis.sql.values import InputColumn, Named, Value
from analysis.wording import count

# Words that a warehouse knows by itself, and that the parser may take for a column.
_BUILT_IN = re.compile(
    r"_.*|.*[$@].*|current_\w+|connect_by_\w+|local(time|timestamp)|sys(date|timestamp)|(session_)?user|row(id|num)"
    r"|level|ctid|[xc]m(in|ax)|(table)?oid|filename|file_row_number|default|all|nextval|epoch\w*|dow|doy|date|time"
    r"|(iso)?(year|quarter|month|week|day|hour|minute|(milli|micro|nano)?second)s?|day_?of_?\w+|(mon|sun)day"
    r"|[dhmnqswy]{1,2}|yyyy|mi",
    re.IGNORECASE,
)
_ALIASES_ANYWHERE = ("clickhouse",)


class Fault(NamedTuple):
    words: str  # As in "reads `tax`, which does not exist there".
    line: int | None
    name: str = ""  # The column, in lower case, if the fault is in a name.
    lacking: frozenset[str] = frozenset()  # The tables of which the name is no column.


def faults(sql: str, dialect: str | None, schemas: Schemas, targets: Schemas) -> list[Fault]:
    """Lists a statement's faults, each once. Raises UnreadableSqlError."""
    with reading():
        if len(parse(sql, dialect)) > 1:
            return []  # A script may declare variables and tables of its own.
        resolved = Resolution(sql, dialect, schemas, targets)
        in_names = () if dialect in _ALIASES_ANYWHERE or resolved.model.tables.ambiguous else _names(resolved)
        found = [*in_names, *_uneven_branches(resolved), *_uneven_insert(resolved)]
    return list({fault.words: fault for fault in reversed(found)}.values())[::-1]


def _names(resolved: Resolution) -> Iterator[Fault]:
    for uses in resolved.names.values():
        tree = uses[0][0]
        if not isinstance(tree, exp.Column) or resolved.is_pasted_in(tree):
            continue
        name, values = tree.name.lower(), [value for each, value in uses if each is tree]
        found = [meaning for value in values for meaning in meanings(value)]
        if all(_is_nothing(meaning, resolved.schemas) for meaning in found):
            if not (_may_be_no_column(tree) or _is_also_an_alias(tree)):
                tables = frozenset(each.table for each in found if isinstance(each, InputColumn))
                yield Fault(f"reads `{tree.name}`, which does not exist there", line_of(tree), name, tables)
        elif all(_is_ambiguous(tree, value, resolved.schemas) for value in values):
            yield Fault(f"reads `{tree.name}`, which two of its tables have", line_of(tree), name)


def _is_nothing(meaning: Value, schemas: Schemas) -> bool:
    if isinstance(meaning, InputColumn):
        columns = schemas.get(meaning.table, ())
        return bool(columns) and meaning.column.lower() not in map(str.lower, columns)
    return meaning.op.startswith("unresolved ")


def _may_be_no_column(tree: exp.Column) -> bool:
    """Says whether it may be a keyword, a lambda's parameter, a sequence or a table function's option."""
    if not tree.table and isinstance(tree.find_ancestor(exp.Table, exp.Join, exp.Query), exp.Table):
        return True  # As `header` in `read_csv('a.csv', header = true)`.
    is_argument = isinstance(tree.parent, exp.Func) and not isinstance(tree.parent, exp.AggFunc)
    is_word = _BUILT_IN.fullmatch(tree.name) and (is_argument or len(tree.name) > 2 or not tree.table)
    return bool(is_word or tree.db or tree.find_ancestor(exp.Lambda, exp.Comprehension, exp.Connect))


def _is_also_an_alias(tree: exp.Column) -> bool:
    """Says whether another item of its select list has that name, to which some warehouses let it refer."""
    select, own = tree.parent_select, tree.find_ancestor(exp.Alias)
    items = select.expressions if select and not tree.table else ()
    return any(item is not own and item.alias.lower() == tree.name.lower() for item in items)


def _is_ambiguous(tree: exp.Column, value: Value, schemas: Schemas) -> bool:
    select = tree.parent_select
    if value.op != "either" or value.doubts or tree.table or not (select and select.args.get("joins")):
        return False
    clause = tree.find_ancestor(exp.Order, exp.Group, exp.Having, exp.Qualify, exp.Distinct, exp.Select)
    sides = [meaning for operand in value.operands for meaning in meanings(operand)]
    return (
        clause is select
        and not any(item.alias.lower() == tree.name.lower() for item in select.expressions)
        and all(isinstance(side, Named) or _is_listed(side, schemas) for side in sides)
    )


def _is_listed(meaning: Value, schemas: Schemas) -> bool:
    is_known = isinstance(meaning, InputColumn) and bool(schemas.get(meaning.table))
    return is_known and not _is_nothing(meaning, schemas)


def _uneven_branches(resolved: Resolution) -> Iterator[Fault]:
    for operation, left, right in resolved.operations:
        is_counted = not (left.is_open or right.is_open or operation.args.get("by_name"))
        widths = len(left.listed()), len(right.listed())
        if is_counted and widths[0] != widths[1] and not resolved.is_pasted_in(operation):
            words = f"has a {operation.key.upper()} of {count(widths[0], 'column')} with {widths[1]}"
            yield Fault(words, line_of(operation.expression))


def _uneven_insert(resolved: Resolution) -> Iterator[Fault]:
    model = resolved.model
    if isinstance(insert := model.statement, exp.Insert) and not insert.args.get("by_name"):
        given, named = len(model.values), len(written_columns(insert))
        if "*" not in model.outputs and (given != named if named else given > len(model.held) > 0):
            yield Fault(
                f"inserts {count(given, 'value')} into {count(named or len(model.held), 'column')}",
                line_of(insert),
            )
