"""PIVOT and UNPIVOT, whose new columns are each taken to come from every column that the clause names."""

from sqlglot import exp

from analysis.sql.expressions import value_of
from analysis.sql.relations import NamedValue, Relation, Rest, any_of
from analysis.sql.results import Role
from analysis.sql.rows import RowStep, after
from analysis.sql.scopes import FromItem, QueryScope
from analysis.sql.values import clause, computed


def pivoted(scope: QueryScope, pivot: exp.Pivot) -> QueryScope:
    source = scope.merged
    fields = pivot.args.get("fields") or []
    if pivot.args.get("unpivot"):
        read = [item for field in fields for item in field.expressions] or pivot.expressions
        made = [*(field.this for field in fields), *pivot.expressions] if fields else []
        names = [name.name for tree in made for name in tree.find_all(exp.Identifier)]
    else:
        read = [*pivot.expressions, *fields, *(pivot.args.get("using") or ())]
        names = [name.name for name in pivot.args.get("columns") or ()]
    options = [pivot.args.get(key) for key in ("include_nulls", "default_on_null", "into", "group")]
    op = f"pivot {[str(option) for option in options]}"
    cells = computed(op, [value_of(tree, scope) for tree in read], pivot, rows=source.rows)
    consumed = {column.name.lower() for tree in read for column in tree.find_all(exp.Column)}
    if pivot.args.get("unpivot"):
        rows = after(source.rows, RowStep.OTHER, "unpivot", [clause(cells, pivot, Role.FILTER)])
    else:
        keys = [field for field in source.everything() if field.name.lower() not in consumed]
        clauses = [clause(value, exp.column(name), Role.GROUP) for name, value, _ in keys]
        rows = after(source.rows, RowStep.GROUP, "PIVOT", clauses)
    kept = [field for field in source.listed() if field.name.lower() not in consumed]
    kept += [NamedValue(name, computed(f"cell {i}", [cells])) for i, name in enumerate(names)]
    # Warehouses differ in how they name the new columns, and `IN (ANY)` leaves it to the data.
    unnamed = Rest(lambda name: computed(f"cell {name.lower()}", [cells]), frozenset(), True, not names)
    relation = Relation(rows, kept, any_of([source.rest, unnamed])).renamed(pivot.alias_column_names)
    titles = [(pivot.alias.lower(),)] if pivot.alias else [name for name, _ in scope.sources]
    return QueryScope(scope.context, relation, [FromItem(title, relation) for title in titles])
