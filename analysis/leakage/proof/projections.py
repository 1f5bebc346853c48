"""A select list: its stars, the aliases that other clauses can use, and the decision times that it names."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from sqlglot import exp

from analysis.leakage.proof.arrays import unpacked
from analysis.leakage.proof.expressions import evaluate
from analysis.leakage.proof.guards import perhaps
from analysis.leakage.proof.relations import STAR, Attribute, beside
from analysis.leakage.proof.scopes import ProofScope
from analysis.leakage.proof.terms import NULL, Op, Term, all_of, make, unpadded
from analysis.sql.dialects import AliasPrecedence
from analysis.sql.parsing import column_names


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
        term = _unnested(item, items, scope) or _item(item, scope)
        if _is_many(item):
            columns.append(Attribute(STAR, make(Op.UNKNOWN, term, data="columns")))
            continue
        name = item.output_name if isinstance(item, exp.Alias | exp.Column | exp.Cast | exp.Dot) else ""
        columns.append(Attribute(name if name and name != STAR else f"column {position}", term))
        if isinstance(item, exp.Alias) and not _shadows(item):
            scope.aliases[name.lower()] = _fixed(term)
    scope.aliases = every_alias | scope.aliases
    return columns


def _unnested(item: exp.Expr, items: Sequence[exp.Expr], scope: ProofScope) -> Term | None:
    """Returns the element that a select list's one UNNEST takes from a packed array, and adds its rows."""
    call = item.unalias()
    if (
        type(call) is not exp.Explode
        or len([*call.iter_expressions()]) != 1
        or not isinstance(call.this, exp.Column)
    ):
        return None
    if sum(bool(each.find(exp.Explode)) for each in items) > 1:
        return None
    elements = unpacked(evaluate(call.this, scope), call, expands_structs=False)
    if elements is None:
        return None
    joined = beside(scope.rows, replace(elements, columns=(), facts=()))
    scope.rows = scope.checker.filter(joined, all_of(elements.facts))
    return elements.terms[0]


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


def note_decisions(items: Sequence[exp.Expr], scope: ProofScope) -> None:
    """Notes the decision times that a select list names, as in `applied_at AS prediction_time`."""
    scope.checker.decisions |= scope.rows.decisions
    present = {source.name.lower() for source in scope.sources} | {""}
    for item in items:
        if not isinstance(item, exp.Alias) or item.alias.lower() not in scope.context.decision_columns:
            continue
        is_plain = not item.find(exp.Query, exp.AggFunc, exp.Window)
        if is_plain and all(each.table.lower() in present for each in item.find_all(exp.Column)):
            note_decision(evaluate(item, scope), scope)


def note_decision(term: Term, scope: ProofScope) -> None:
    """Notes a term as a decision time, unless it comes from one or from a post-outcome table."""
    checker, context = scope.checker, scope.context
    if term is NULL or term.faults or checker.mentions_decision(term):
        return
    if term.reads_late and not context.source_decides:
        return
    spelled = [
        scope.column_of(source.relation, each)
        for source in scope.sources
        for each in context.decision_columns
        if (source.name.lower(), each) in scope.spelled
    ]
    deciding = context.deciding | {read.table for each in spelled if each.decides for read in each.reads}
    if any(read.table in deciding for read in term.reads or scope.rows.reads if read.table):
        return
    # A constant may be replacing a decision column of a table whose schema is unknown.
    is_doubtful = not term.reads and bool(scope.rows.reads) and scope.rows.is_open
    if perhaps(term) not in checker.decisions:
        checker.decisions.add(perhaps(term) if is_doubtful else unpadded(term))
