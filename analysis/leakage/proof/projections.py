"""A select list: its stars, and the aliases that other clauses can use."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from sqlglot import exp

from analysis.leakage.proof.expressions import evaluate
from analysis.leakage.proof.relations import STAR, Attribute
from analysis.leakage.proof.scopes import ProofScope
from analysis.leakage.proof.terms import Op, Term, make
from analysis.sql.dialects import AliasPrecedence
from analysis.sql.trees import column_names


def declare_aliases(items: Sequence[exp.Expr], scope: ProofScope) -> None:
    working: set[str] = set()

    def meaning(item: exp.Alias, name: str) -> Callable[[], Term | None]:
        shadows = _shadows(item)
        found: dict[int, Term] = {}

        def term() -> Term | None:
            if name in working or (shadows and scope.precedence is AliasPrecedence.LAST):
                return None
            if len(scope.sources) not in found:
                working.add(name)
                found[len(scope.sources)] = _item(item, scope)
                working.remove(name)
            return found[len(scope.sources)]

        return term

    for item in items:
        if isinstance(item, exp.Alias):
            scope.aliases.setdefault(item.alias.lower(), meaning(item, item.alias.lower()))


def _item(item: exp.Expr, scope: ProofScope) -> Term:
    precedence, scope.precedence = scope.precedence, scope.context.rules.lateral_aliases
    term = evaluate(item, scope)
    scope.precedence = precedence
    return term


def columns_of(items: Sequence[exp.Expr], scope: ProofScope) -> list[Attribute]:
    columns: list[Attribute] = []
    every_alias, scope.aliases = scope.aliases, {}
    for position, item in enumerate(items, 1):
        if isinstance(item, exp.Star) or (isinstance(item, exp.Column) and isinstance(item.this, exp.Star)):
            columns += _expanded(item, scope)
            continue
        term = _item(item, scope)
        if _is_many(item):
            columns.append(Attribute(STAR, make(Op.UNKNOWN, term, data="columns")))
            continue
        name = item.output_name if isinstance(item, exp.Alias | exp.Column | exp.Cast | exp.Dot) else ""
        columns.append(Attribute(name if name and name != STAR else f"column {position}", term))
        if isinstance(item, exp.Alias) and not _shadows(item):
            scope.aliases[name.lower()] = _fixed(term)
    scope.aliases = every_alias | scope.aliases
    return columns


def _shadows(item: exp.Alias) -> bool:
    """Says whether an item reads a column of its alias's name, as `f(x) AS x` does."""
    return item.alias.lower() in column_names(item)


def _fixed(term: Term) -> Callable[[], Term]:
    return lambda: term


def _is_many(item: exp.Expr) -> bool:
    is_pattern = isinstance(item, exp.Binary) and (item.this.is_star or item.expression.is_star)
    return is_pattern or isinstance(item, exp.Aliases) or bool(item.find(exp.Columns))


def _expanded(item: exp.Expr, scope: ProofScope) -> list[Attribute]:
    star, relation = item, scope.rows
    if isinstance(item, exp.Column):
        star, path = item.this, [part.name.lower() for part in item.parts[:-1]]
        source = scope.source(path)
        if source is None:
            return [Attribute(STAR, make(Op.UNKNOWN, scope.resolve(path), *scope.rows.terms, data="members"))]
        relation = source
    if any(value and key not in ("except_", "replace", "rename") for key, value in star.args.items()):
        return [Attribute(STAR, make(Op.UNKNOWN, *relation.terms, data="columns"))]
    columns = list(relation.columns)

    def swap(old: exp.Expr, new: Attribute | None) -> None:
        name = old.name.lower() if not isinstance(old, exp.Alias) else old.alias.lower()
        table = old.table.lower() if isinstance(old, exp.Column) else ""
        owner = scope.source([table]) if table else None
        meant = None if owner is None else owner.terms
        if name in scope.context.decision_columns:
            scope.resolve([name])
        found = False
        for at, each in reversed(list(enumerate(columns))):
            if meant is not None and each.term not in meant:
                continue
            if each.is_open:
                columns[at] = replace(each, hidden=each.hidden | {name})
            elif each.name.lower() == name:
                columns[at : at + 1], found = [new] if new else [], True
        columns.extend([new] if new and not found else [])

    for each in star.args.get("except_") or ():
        swap(each, None)
    for each in star.args.get("replace") or ():
        swap(each, Attribute(each.alias, evaluate(each, scope)))
    # The mark keeps a new name from being taken for an old one, as when two names are swapped.
    for each in star.args.get("rename") or ():
        swap(each.this, Attribute("\0" + each.alias, scope.column_of(relation, each.this.name.lower())))
    return [replace(each, name=each.name.removeprefix("\0")) for each in columns]
