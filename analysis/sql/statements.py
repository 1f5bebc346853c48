"""A text as the one table that it defines or writes: SELECT, CREATE, INSERT, MERGE or UPDATE."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from sqlglot import exp

from analysis.sql.dialects import rules_of
from analysis.sql.names import is_unnamed
from analysis.sql.parsing import given, parse
from analysis.sql.queries import resolve, with_ctes
from analysis.sql.references import table_name, written_columns, written_table
from analysis.sql.relations import NamedValue, Relation
from analysis.sql.results import Schemas, UnreadableSqlError
from analysis.sql.rows import Rows
from analysis.sql.scopes import Observer, ResolutionContext, WalkedTrees
from analysis.sql.tables import Tables
from analysis.sql.values import Value, either

MAX_CELLS = 2_000_000  # Columns, summed over every select and join.

_INSERT_OPTIONS = ("overwrite", "alternative", "ignore", "conflict", "where", "partition")


@dataclass(frozen=True, eq=False)
class Definition:
    """The SQL of a table, with what is needed to read it."""

    sql: str
    schemas: Schemas
    targets: Schemas = field(default_factory=dict)  # The tables that it may write.
    # The tables that are read as their own SQL, by their keys in `schemas`.
    inlined: Mapping[str, "Definition"] = field(default_factory=dict)


@dataclass(frozen=True)
class SqlModel:
    outputs: dict[str, Value]
    rows: Rows
    tables: Tables
    target: str | None
    remainder: tuple[str, ...]  # What else the text says, which is compared but not followed.
    values: tuple[Value, ...] = ()  # The outputs in order, with each of those that share a name.
    held: frozenset[str] = frozenset()  # The columns of a table that it fills, in lower case.
    by_position: bool = False  # It fills a table by position, and which column gets what is not known.
    statement: exp.Expr | None = None


class _InliningTables(Tables):
    """Tables of which some are read as the queries that define them."""

    def __init__(self, schemas: Schemas, inline: Callable[[str], Relation | None]) -> None:
        super().__init__(schemas)
        self._inline = inline

    def scan(self, name: str) -> Relation:
        keys = self.keys_for(name)
        return (self._inline(keys[0]) if len(keys) == 1 else None) or super().scan(name)


def model_of(
    sql: str,
    dialect: str | None,
    schemas: Schemas | Tables,
    *,
    link_ephemerals: bool = False,
    marks_passages: bool = False,
    observer: Observer | None = None,
    targets: Schemas | None = None,
    inlined: Mapping[str, Definition] | None = None,
    walked: WalkedTrees | None = None,
) -> SqlModel:
    """Resolves a text. Readings of one text can share `walked`, so that its trees are walked only once."""
    spent, trees = 0, {} if walked is None else walked

    def spend(cells: int) -> None:
        nonlocal spent
        spent += cells
        if spent > MAX_CELLS:
            raise UnreadableSqlError(f"passes more than {MAX_CELLS:,} columns between its parts")

    def context_for(known: Schemas | Tables, definitions: Mapping[str, Definition]) -> ResolutionContext:
        def inline(key: str) -> Relation | None:
            return table_of(definitions[key]) if key in definitions else None

        tables = known if isinstance(known, Tables) else _InliningTables(known, inline)
        return ResolutionContext(
            *(tables, rules_of(dialect), resolve, spend, link_ephemerals, marks_passages),
            observer=observer,
            walked=trees,
        )

    @cache
    def table_of(text: Definition) -> Relation:
        created = _created(_defining(parse(text.sql, dialect)), context_for(text.schemas, text.inlined))
        return replace(created, order=None)  # A table keeps no order.

    statements = parse(sql, dialect)
    statement = _defining(statements)
    context = context_for(schemas, inlined or {})
    table = written_table(statement)
    target = table_name(table) if table else None
    remainder = [_plain(each, dialect) for each in statements if each is not statement]
    held: Sequence[str] = ()
    by_position = False
    if isinstance(statement, exp.Merge | exp.Update | exp.Insert):
        held = Tables(targets or {}).columns_of(target or "") or context.tables.columns_of(target or "")
    if isinstance(statement, exp.Merge | exp.Update):
        relation = resolve(_as_select(statement, held, marks_passages), context)
    elif isinstance(statement, exp.Insert):
        relation = resolve(statement.expression, with_ctes(statement, context))
        if not statement.args.get("by_name"):
            names = written_columns(statement) or _filled_columns(statement, relation, held, dialect)
            relation, by_position = _inserted(relation, names), not names
        options = [*given(statement, *_INSERT_OPTIONS), *(given(table, "partition") if table else ())]
        remainder += [_plain(each, dialect) for each in options]
    else:
        relation = _created(statement, context)
        if not table and len(targets or ()) == 1:
            relation = _with_stored_names(relation, Tables(targets or {}).columns_of(*targets or ()))
    fields = relation.everything()
    return SqlModel(
        *(_outputs(fields), relation.rows, context.tables, target, tuple(remainder)),
        values=tuple(each.value for each in fields),
        held=frozenset(name.lower() for name in held),
        by_position=by_position,
        statement=statement,
    )


def is_one_query(sql: str, dialect: str | None) -> bool:
    """Says whether a text is a single query that gives all of a table's rows. Raises UnreadableSqlError."""
    statements = parse(sql, dialect)
    statement = _defining(statements)
    if isinstance(statement, exp.Create):
        # A table that exists is left as it is, and a declared type converts what the query gives.
        is_typed = any(each.args.get("kind") for each in statement.this.find_all(exp.ColumnDef))
        return len(statements) == 1 and not (statement.args.get("exists") or is_typed)
    return len(statements) == 1 and isinstance(statement, exp.Query | exp.Values)


def _created(statement: exp.Expr, context: ResolutionContext) -> Relation:
    if not isinstance(statement, exp.Create):
        return resolve(statement, context)
    return resolve(statement.expression, with_ctes(statement, context)).renamed(written_columns(statement))


def _with_stored_names(relation: Relation, stored: Sequence[str]) -> Relation:
    """Gives an item such as a bare `count(*)` the name that the warehouse made up for it."""
    listed = relation.listed()
    pairs = list(zip(listed, stored, strict=False))
    agree = all(is_unnamed(each.name) or each.name.lower() == name.lower() for each, name in pairs)
    if relation.is_open or len(listed) != len(stored) or not agree:
        return relation
    return relation.renamed([name if is_unnamed(each.name) else each.name for each, name in pairs])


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


def _filled_columns(
    insert: exp.Insert, relation: Relation, held: Sequence[str], dialect: str | None
) -> Sequence[str]:
    """Returns the columns that an INSERT without a list fills, in order, or none if that is not known."""
    parts = [part for holder in (insert, insert.this) for part in given(holder, "partition")]
    assigned = (each for part in parts if isinstance(part, exp.Expr) for each in part.find_all(exp.EQ))
    fixed = {each.this.name.lower() for each in assigned}
    names = [name for name in held if name.lower() not in fixed]
    # Elsewhere a short list means a generated column somewhere, or a schema that is out of date.
    fills_first_columns = dialect in ("postgres", "redshift")
    return names if relation.is_open or len(relation.listed()) >= len(names) or fills_first_columns else ()


def _inserted(relation: Relation, names: Sequence[str]) -> Relation:
    """Renames a query's columns to those that an INSERT fills, by position."""
    if relation.is_open:
        return replace(relation.renamed(names), rest=None) if names else relation
    return relation.renamed(names[: len(relation.listed())])


def _outputs(fields: Sequence[NamedValue]) -> dict[str, Value]:
    namesakes: dict[str, list[NamedValue]] = {}
    for each in fields:
        namesakes.setdefault(each.name.lower(), []).append(each)
    return {same[0].name: either([each.value for each in same]) for same in namesakes.values()}


def _plain(part: object, dialect: str | None) -> str:
    return part.sql(dialect, comments=False, normalize=True) if isinstance(part, exp.Expr) else str(part)


def _as_select(
    statement: exp.Merge | exp.Update, target_columns: Sequence[str], rows_apart: bool
) -> exp.Select:
    """Restates a MERGE or an UPDATE as a SELECT of the columns that it sets."""
    statement = statement.copy()
    select = (
        _merge(statement, target_columns, rows_apart)
        if isinstance(statement, exp.Merge)
        else _update(statement)
    )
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


def picks_rows(when: exp.Expr) -> bool:
    """Says whether a MERGE's clause has a condition that only decides if a row is deleted or inserted."""
    action = when.args["then"]
    is_only_insert = (
        isinstance(action, exp.Insert) and len([*(when.parent or when).find_all(exp.Insert)]) == 1
    )
    return bool(when.args.get("condition")) and (is_only_insert or action.name.upper() == "DELETE")


def _merge(merge: exp.Merge, target_columns: Sequence[str], rows_apart: bool) -> exp.Select:
    """With `rows_apart`, the conditions that only pick rows go in a WHERE, and not in each value."""
    filters: list[exp.Expr] = []
    tests: list[exp.Expr] = []
    writes: list[dict[str, exp.Expr]] = []
    names: dict[str, str] = {}
    for when in merge.args["whens"].expressions:
        action = when.args["then"]
        state = "MATCHED" if when.args.get("matched") else "NOT MATCHED"
        test: exp.Expr = exp.var(state + (" BY SOURCE" if when.args.get("source") else ""))
        where = action.args.get("where")
        if rows_apart and picks_rows(when):
            filters.append(when.args["condition"].pop())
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
    picked = exp.Where(this=exp.or_(*filters)) if filters else None
    return exp.Select(expressions=items, from_=exp.From(this=merge.this), joins=[join], where=picked)
