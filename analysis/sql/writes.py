"""MERGE and UPDATE, restated as a SELECT of the columns that they set."""

from collections.abc import Sequence

from sqlglot import exp

from analysis.sql.results import UnreadableSqlError


def as_select(statement: exp.Merge | exp.Update, target_columns: Sequence[str]) -> exp.Select:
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
