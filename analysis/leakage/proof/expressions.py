"""From an expression's syntax to its term, subqueries included."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from analysis.leakage.proof import calls, rivals
from analysis.leakage.proof.anchors import feature_mark
from analysis.leakage.proof.guards import LATE
from analysis.leakage.proof.relations import RowSet, faults_in
from analysis.leakage.proof.scopes import ProofScope
from analysis.leakage.proof.spans import number, span_of
from analysis.leakage.proof.terms import (
    FALSE,
    NULL,
    Op,
    Term,
    all_of,
    any_of,
    choice,
    coalesce,
    constant,
    flag,
    make,
    member,
    opaque,
    unpadded,
)
from analysis.leakage.proof.times import time_term
from analysis.sql.dialects import AliasPrecedence
from analysis.sql.parsing import line_of

_STRICT = (exp.Mul, exp.Div, exp.IntDiv, exp.Mod, exp.Neg, exp.Abs, exp.Round, exp.Floor, exp.Ceil, exp.Ln)
_STRICT_TOO = (exp.Sqrt, exp.Pow, exp.Exp, exp.Lower, exp.Upper, exp.Like, exp.ILike, exp.SafeDivide)
_NOW = (exp.CurrentTimestamp, exp.CurrentDate, exp.CurrentDatetime)
_EVERYTHING = (exp.Star, exp.Columns, exp.PositionalColumn)
_RANGES = ("tsrange", "tstzrange", "daterange")
_COMPARISONS = {"eq": Op.EQ, "neq": Op.EQ, "lt": Op.LT, "gt": Op.LT, "lte": Op.LE, "gte": Op.LE}
_MIXES = f"A subquery reads {LATE}"


def evaluate(node: exp.Expr, scope: ProofScope) -> Term:
    def of(child: exp.Expr | None) -> Term:
        return NULL if child is None else evaluate(child, scope)

    if isinstance(node, exp.Paren | exp.Alias | exp.Where | exp.Having | exp.Qualify | exp.Ordered):
        return of(node.this)
    if isinstance(node, exp.Column):
        return _column(node, scope)
    if isinstance(node, _EVERYTHING) or (isinstance(node, exp.Parameter) and node.name.isdigit()):
        return make(Op.UNKNOWN, *scope.rows.terms, data=node.sql())
    if (known := _literal(node)) is not None:
        return known
    if isinstance(node, exp.Query | exp.Exists):
        return _subquery(node, scope)
    if isinstance(node, exp.Window):
        return calls.window(node, scope.windows, of, scope.context.dialect)
    if calls.is_aggregate(node):
        sees_aliases = scope.precedence is not AliasPrecedence.NEVER
        inner = replace(scope, precedence=AliasPrecedence.LAST) if sees_aliases else scope
        return calls.aggregate(node, lambda child: evaluate(child, inner), scope.context.dialect)
    return _logic(node, scope) or _conditional(node, scope) or time_term(node, of) or _function(node, scope)


def _column(node: exp.Column, scope: ProofScope) -> Term:
    path = [part.name.lower() for part in node.parts]
    if not isinstance(node.this, exp.Star):
        return scope.resolve(path)
    relation = scope.source(path[:-1])
    terms = [scope.resolve(path[:-1])] if relation is None else relation.terms
    return make(Op.UNKNOWN, *terms, data="row")


def _literal(node: exp.Expr) -> Term | None:
    if isinstance(node, exp.Null):
        return NULL
    if isinstance(node, exp.Boolean):
        return constant(bool(node.this))
    if isinstance(node, exp.Literal) and node.is_string:
        return constant(node.name)
    if isinstance(node, exp.Literal | exp.Neg | exp.Mul) and (value := number(node)) is not None:
        return constant(value)
    if isinstance(node, exp.Interval | exp.Cast) and (span := span_of(node)):
        return make(Op.CONSTANT, data=span)
    if isinstance(node, _NOW):
        return make(Op.VALUE, data=node.key)
    return opaque() if isinstance(node, exp.Rand | exp.Uuid) else None


def _logic(node: exp.Expr, scope: ProofScope) -> Term | None:
    def of(key: str) -> Term:
        return evaluate(node.args[key], scope)

    if isinstance(node, exp.And | exp.Or):
        parts = [evaluate(part, scope) for part in node.flatten(unnest=False)]
        return all_of(parts) if isinstance(node, exp.And) else any_of(parts)
    if isinstance(node, exp.Not):
        return make(Op.NOT, of("this"))
    if node.key in _COMPARISONS:
        if isinstance(node.expression, exp.Any | exp.All):
            return None
        left, right = of("this"), of("expression")
        if isinstance(node, exp.GT | exp.GTE):
            left, right = right, left
        test = make(_COMPARISONS[node.key], left, right)
        return make(Op.NOT, test) if isinstance(node, exp.NEQ) else test
    if isinstance(node, exp.Between):
        value, low, high = of("this"), of("low"), of("high")
        orders = [(low, high), (high, low)] if node.args.get("symmetric") else [(low, high)]
        return any_of(all_of([make(Op.LE, start, value), make(Op.LE, value, end)]) for start, end in orders)
    if isinstance(node, exp.ArrayContainedBy):
        return _in_range(node.this, node.expression, scope)
    if isinstance(node, exp.ArrayContainsAll):
        return _in_range(node.expression, node.this, scope)
    if isinstance(node, exp.Is) and isinstance(node.expression, exp.Null | exp.Boolean):
        test = _is(of("this"), of("expression"))
        return make(Op.NOT, test) if node.args.get("negate") else test
    if isinstance(node, exp.NullSafeEQ | exp.NullSafeNEQ):
        left, right = of("this"), of("expression")
        both_null = all_of([make(Op.IS_NULL, left), make(Op.IS_NULL, right)])
        test = any_of([make(Op.IS_TRUE, make(Op.EQ, left, right)), both_null])
        return test if isinstance(node, exp.NullSafeEQ) else make(Op.NOT, test)
    if isinstance(node, exp.In) and node.args.get("query"):
        return _membership(of("this"), node.args["query"], scope)
    if isinstance(node, exp.In) and node.expressions:
        value = of("this")
        options = [evaluate(option, scope) for option in node.expressions]
        if len(options) <= 8:
            return any_of(make(Op.EQ, value, option) for option in options)
        return choice(make(Op.IS_NULL, value), NULL, make(Op.UNKNOWN, value, opaque(options), data="in"))
    return None


def _in_range(element: exp.Expr, range_: exp.Expr, scope: ProofScope) -> Term | None:
    """Evaluates membership of a PostgreSQL range, in which an end that is null is no limit."""
    range_ = range_.unnest()
    if not isinstance(range_, exp.Anonymous) or range_.name.lower() not in _RANGES:
        return None
    ends, options = range_.expressions[:2], range_.expressions[2:]
    brackets = "".join(each.name if each.is_string else "?" for each in options) or "[)"
    if len(ends) != 2 or brackets not in ("[)", "[]", "(]", "()") or element.find(exp.Anonymous):
        return None
    value, low, high = (evaluate(each, scope) for each in (element, *ends))
    above = any_of([make(Op.IS_NULL, low), make(Op.LE if brackets[0] == "[" else Op.LT, low, value)])
    below = any_of([make(Op.IS_NULL, high), make(Op.LE if brackets[1] == "]" else Op.LT, value, high)])
    return choice(make(Op.IS_NULL, value), NULL, all_of([above, below]))


def _is(value: Term, what: Term) -> Term:
    if what is NULL:
        return make(Op.IS_NULL, value)
    return make(Op.IS_TRUE, make(Op.NOT, value) if what is FALSE else value)


def _conditional(node: exp.Expr, scope: ProofScope) -> Term | None:
    def of(holder: exp.Expr, key: str) -> Term:
        return NULL if holder.args.get(key) is None else evaluate(holder.args[key], scope)

    if isinstance(node, exp.If):
        return choice(of(node, "this"), of(node, "true"), of(node, "false"))
    if isinstance(node, exp.Case):
        subject, result = of(node, "this") if node.this else None, of(node, "default")
        for branch in reversed(node.args["ifs"]):
            test = of(branch, "this")
            result = choice(make(Op.EQ, subject, test) if subject else test, of(branch, "true"), result)
        return result
    if isinstance(node, exp.Nvl2):
        return choice(make(Op.IS_NULL, of(node, "this")), of(node, "false"), of(node, "true"))
    if isinstance(node, exp.Nullif):
        value = of(node, "this")
        return choice(make(Op.EQ, value, of(node, "expression")), NULL, value)
    if isinstance(node, exp.Coalesce | exp.Least | exp.Greatest):
        args = [evaluate(each, scope) for each in (node.this, *node.expressions)]
        if not isinstance(node, exp.Coalesce):
            return make(Op.LEAST if isinstance(node, exp.Least) else Op.GREATEST, *args)
        return make(Op.IS_TRUE, args[0]) if args[1:] == [FALSE] else coalesce(*args)
    return None


def _function(node: exp.Expr, scope: ProofScope) -> Term:
    if isinstance(node, exp.Cast) and not node.args.get("format"):
        is_numeric = node.to.is_type(*exp.DataType.NUMERIC_TYPES)
        value = evaluate(node.this, scope)
        if node.to.is_type("boolean"):
            return value
        if is_numeric and value.op is Op.CONSTANT and value.data not in (0, 1):
            is_numeric = False
        if node.to.is_type(*exp.DataType.TEXT_TYPES):
            value = _as_text(value, scope)
        return make(Op.STRICT, value, data="number" if is_numeric else node.to.sql())
    if isinstance(node, exp.Table):
        return _subquery(exp.select("*").from_(node.copy()), scope)
    if fields := _fields(node):
        return make(Op.STRUCT, *(evaluate(each, scope) for each in fields.values()), data=tuple(fields))
    if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier):
        return member(evaluate(node.this, scope), (node.name.lower(),))
    args = [evaluate(child, scope) for child in node.iter_expressions()]
    if isinstance(node, exp.Concat | exp.ConcatWs):
        args = [_as_text(each, scope) for each in args]
    if isinstance(node, exp.Tuple):
        return make(Op.LIST, *args)
    if isinstance(node, _STRICT + _STRICT_TOO) and not node.args.get("negate"):
        return make(Op.STRICT, *args, data=node.key)
    words = tuple((key, str(value)) for key, value in node.args.items() if isinstance(value, str | bool))
    shape = tuple(child.arg_key for child in node.iter_expressions())
    label = node.sql() if isinstance(node, exp.DataType) else node.key
    return make(Op.UNKNOWN, *args, data=(label, words, shape))


def _as_text(value: Term, scope: ProofScope) -> Term:
    """SQL Server writes a DATETIME without its seconds, unless CONVERT is given a style."""
    loses_seconds = scope.context.dialect in ("tsql", "fabric") and unpadded(value).decides
    return make(Op.STRICT, value, data="to the minute") if loses_seconds else value


def _fields(node: exp.Expr) -> dict[str, exp.Expr]:
    """Returns the values of a struct by name, if it is one and each has a name of its own."""
    fields = {}
    for each in node.expressions if isinstance(node, exp.Struct) else ():
        if isinstance(each, exp.PropertyEQ):
            fields[each.name.lower()] = each.expression
        elif isinstance(each, exp.Alias | exp.Column) and not each.is_star:
            fields[each.alias_or_name.lower()] = each
    return fields if len(fields) == len(node.expressions) else {}


def correlated(query: exp.Expr, scope: ProofScope) -> tuple[RowSet, list[Term]]:
    """Returns a query's rows, and what it took from the scopes around it."""
    start = len(scope.captured)
    relation = scope.context.query(query, replace(scope.context, outer=scope))
    scope.checker.decisions |= relation.decisions
    outer = {*scope.rows.reads, *scope.checker.outer.reads}
    scope.checker.used |= {anchor.time for anchor in relation.anchors if anchor.time.reads & outer}
    return relation, scope.captured[start:]


def _subquery(node: exp.Expr, scope: ProofScope) -> Term:
    is_test = isinstance(node, exp.Exists)
    found, terms = _subquery_row(node.this if is_test else node, scope)
    if is_test:
        return make(Op.IS_TRUE, found)
    is_scalar = isinstance(node, exp.Subquery) and not isinstance(node.parent, exp.Any | exp.All | exp.Array)
    if is_scalar and len(terms) == 1:
        return choice(found, terms[0], NULL)
    return opaque([found, *terms], op=Op.UNKNOWN)


def _membership(value: Term, query: exp.Expr, scope: ProofScope) -> Term:
    values = value.args if value.op is Op.LIST else (value,)
    found, terms = _subquery_row(query, scope, values)
    matched = flag([found, value, *terms])
    pairs = zip(values, terms, strict=True) if len(values) == len(terms) else ()
    equal = [make(Op.EQ, *pair) for pair in pairs]
    return choice(matched, all_of([found, *equal]), choice(flag([matched]), NULL, FALSE))


def _subquery_row(query: exp.Expr, scope: ProofScope, sought: Sequence[Term] = ()) -> tuple[Term, list[Term]]:
    """Returns the condition under which a subquery gives a row, and that row. No outer guard reaches it."""
    relation, captured = correlated(query, scope)
    table = query.find(exp.Table)
    relation, faults = scope.checker.closed(relation, _MIXES, line_of(table or query))
    terms = [each.term for each in relation.listed]
    tests = [make(Op.EQ, *pair) for pair in zip(sought, terms, strict=False)]
    anchors, mixed = rivals.borrowed(relation, scope.rows, tests, scope)
    scope.checker.used |= {anchor.time for anchor in anchors}
    faults |= mixed
    captured = [*captured, feature_mark(scope.checker)] if relation.anchors else captured
    if relation.is_open:
        terms = [opaque(terms, op=Op.UNKNOWN)] * 2
    facts = [fact for fact in relation.facts if not fact.faults and not fact.unmixed]
    # An aggregate of the outer select belongs to that select, which must still find it.
    unmixed = [make(Op.UNKNOWN, term, data="outer") for term in captured if term.unmixed]
    return all_of([flag(captured, faults | faults_in(captured)), *facts, *unmixed]), terms
