"""A text as the one table that it defines or writes: SELECT, CREATE, INSERT, MERGE or UPDATE."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from analysis.sql.dialects import rules_of
from analysis.sql.parsing import given, parse
from analysis.sql.queries import resolve, with_ctes
from analysis.sql.references import table_name, written_columns, written_table
from analysis.sql.relations import NamedValue, Relation
from analysis.sql.results import Schemas, UnreadableSqlError
from analysis.sql.rows import Rows
from analysis.sql.scopes import Observer, ResolutionContext
from analysis.sql.tables import Tables
from analysis.sql.values import Value, computed, either

MAX_CELLS = 2_000_000  # Columns, summed over every select and join.

_INSERT_OPTIONS = ("overwrite", "alternative", "ignore", "conflict", "where", "partition")


@dataclass(frozen=True)
class SqlModel:
    outputs: dict[str, Value]
    rows: Rows
    tables: Tables
    target: str | None
    remainder: tuple[str, ...]  # What else the text says, which is compared but not followed.


def model_of(
    sql: str,
    dialect: str | None,
    schemas: Schemas | Tables,
    *,
    link_ephemerals: bool = False,
    observer: Observer | None = None,
) -> SqlModel:
    statements = parse(sql, dialect)
    statement = _defining(statements)
    spent = 0

    def spend(cells: int) -> None:
        nonlocal spent
        spent += cells
        if spent > MAX_CELLS:
            raise UnreadableSqlError(f"passes more than {MAX_CELLS:,} columns between its parts")

    tables = schemas if isinstance(schemas, Tables) else Tables(schemas)
    context = ResolutionContext(tables, rules_of(dialect), resolve, spend, link_ephemerals, observer=observer)
    table = written_table(statement)
    target = table_name(table) if table else None
    remainder = [_plain(each, dialect) for each in statements if each is not statement]
    if isinstance(statement, exp.Merge | exp.Update):
        relation = resolve(_as_select(statement, context.tables.columns_of(target or "")), context)
    elif isinstance(statement, exp.Create | exp.Insert):
        relation = resolve(statement.expression, with_ctes(statement, context))
        names = written_columns(statement)
        if isinstance(statement, exp.Insert):
            relation = _inserted(statement, relation, names or context.tables.columns_of(target or ""))
            remainder += [_plain(each, dialect) for each in given(statement, *_INSERT_OPTIONS)]
        else:
            relation = relation.renamed(names)
    else:
        relation = resolve(statement, context)
    return SqlModel(_outputs(relation.everything()), relation.rows, context.tables, target, tuple(remainder))


def _defining(statements: Sequence[exp.Expr]) -> exp.Expr:
    found = [
        statement
        for statement in statements
        if isinstance(statement, exp.Query | exp.Values | exp.Pivot | exp.Merge | exp.Update)
        or (written_table(statement) and isinstance(statement.expression, exp.Query | exp.Values))
    ]
    if len(found) != 1:
        raise UnreadableSqlError("holds more than one query" if found else "holds no query")
    return found[0]


def _inserted(insert: exp.Insert, relation: Relation, names: Sequence[str]) -> Relation:
    """Renames a query's columns to those that an INSERT fills, by position."""
    if insert.args.get("by_name"):
        return relation
    if not names:
        listed = relation.listed()
        fields = [NamedValue(f.name, computed(f"column {i}", [f.value])) for i, f in enumerate(listed)]
        return replace(relation, fields=fields)
    if relation.is_open:
        return replace(relation.renamed(names), rest=None)
    return relation.renamed(names[: len(relation.listed())])


def _outputs(fields: Sequence[NamedValue]) -> dict[str, Value]:
    namesakes: dict[str, list[NamedValue]] = {}
    for field in fields:
        namesakes.setdefault(field.name.lower(), []).append(field)
    return {same[0].name: either([field.value for field in same]) for same in namesakes.values()}


def _plain(part: object, dialect: str | None) -> str:
    return part.sql(dialect, comments=False, normalize=True) if isinstance(part, exp.Expr) else str(part)


def _as_select(statement: exp.Merge | exp.Update, target_columns: Sequence[str]) -> exp.Select:
    """Restates a MERGE or an UPDATE as a SELECT of the columns that it sets."""
    statement = statement.copy()
    select = _merge(statement, target_columns) if isinstance(statement, exp.Merge) else _update(statement)
    select.set("with_", statement.args.get("with_"))
    return select


def _assignments(update: exp.Expr) -> list[tuple[str, exp.Expr]]:
    if not all(isinstance(each, exp.EQ) and isinstance(each.this, exp.Column) for each in update.expressions):
        raise UnreadableSqlError("sets columns without naming them one by one")
    return [(each.this.name, each.expression) for each in update.expressions]


def _update(update: exp.Update) -> exp.Select:
    items = [exp.Alias(this=value, alias=exp.to_identifier(name)) for name, value in _assignments(update)]
    select = exp.Select(expressions=items, from_=exp.From(this=update.this))
    if source := update.args.get("from_"):
        # SQL Server names the target again in FROM.
        if update.this.alias_or_name in {table.alias_or_name for table in source.find_all(exp.Table)}:
            select.set("from_", source)
        else:
            select.set("joins", [exp.Join(this=source.this)])
    for key in ("where", "order", "limit"):
        select.set(key, update.args.get(key))
    return select


def _written(action: exp.Expr, target_columns: Sequence[str]) -> list[tuple[str, exp.Expr]]:
    if isinstance(action, exp.Update) and action.expressions:
        return _assignments(action)
    if isinstance(action, exp.Insert) and isinstance(action.expression, exp.Tuple):
        names = [each.name for each in action.this.expressions] if action.this else target_columns
        if names:
            return list(zip(names, action.expression.expressions, strict=False))
    if isinstance(action, exp.Insert | exp.Update):
        raise UnreadableSqlError("sets columns without naming them one by one")
    deletes = action.name.upper() == "DELETE"
    return [(name, exp.var("DELETED")) for name in target_columns or ["*"]] if deletes else []


def _merge(merge: exp.Merge, target_columns: Sequence[str]) -> exp.Select:
    tests: list[exp.Expr] = []
    writes: list[dict[str, exp.Expr]] = []
    names: dict[str, str] = {}
    for when in merge.args["whens"].expressions:
        action = when.args["then"]
        state = "MATCHED" if when.args.get("matched") else "NOT MATCHED"
        test: exp.Expr = exp.var(state + (" BY SOURCE" if when.args.get("source") else ""))
        where = action.args.get("where")
        for condition in filter(None, [when.args.get("condition"), where and where.this]):
            test = exp.And(this=test, expression=exp.Paren(this=condition))
        written = _written(action, target_columns)
        tests.append(test)
        writes.append({name.lower(): value for name, value in written})
        for name, _ in written:
            names.setdefault(name.lower(), name)
    items = []
    for key, name in names.items():
        cases = [
            exp.If(this=test.copy(), true=written.get(key) or exp.var("UNCHANGED"))
            for test, written in zip(tests, writes, strict=True)
        ]
        items.append(exp.Alias(this=exp.Case(ifs=cases), alias=exp.to_identifier(name)))
    shared = merge.args.get("using_cond") or None
    join = exp.Join(this=merge.args["using"], on=merge.args.get("on"), using=shared)
    return exp.Select(expressions=items, from_=exp.From(this=merge.this), joins=[join])
