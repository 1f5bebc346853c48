"""The rows of one item in a FROM, and of whatever is not understood."""

import re
from dataclasses import replace

from sqlglot import exp

from analysis.leakage import Fault, SqlVerdict
from analysis.leakage.proof.arrays import unpacked
from analysis.leakage.proof.calls import snippet
from analysis.leakage.proof.expressions import correlated, evaluate
from analysis.leakage.proof.keys import fixed_in
from analysis.leakage.proof.relations import STAR, Attribute, RowSet, beside, faults_in, only_where, renamed
from analysis.leakage.proof.scopes import ProofContext, ProofScope, ProofSource
from analysis.leakage.proof.terms import Faults, Op, Read, Term, choice, column, flag, make, opaque
from analysis.sql.names import name_parts
from analysis.sql.parsing import column_names, line_of
from analysis.sql.references import cte_number, table_name

_PLAIN = {"this", "alias", "db", "catalog", "joins", "laterals", "hints", "only", "when", "version"}
_PLAIN |= {"system_time", "partition", "ordinality", "indexed", "with_", "view", "outer", "cross_apply"}
_QUERY_PARTS = {"order", "limit", "offset"}
_GENERATES = re.compile(
    r"jsonb?_\w+|\w*split_to_table|string_to_table|regexp_matches|generate_\w+|generator|range|unnest|flatten"
)
_FILE = re.compile(r"/|\.(parquet|csv|tsv|json|jsonl|gz)$|\*$", re.IGNORECASE)


def source_of(node: exp.Expr, scope: ProofScope) -> ProofSource:
    context, name = scope.context, table_name(node)
    inner = node.this if isinstance(node, exp.Lateral | exp.TableFromRows | exp.Table) else node
    if name and len(name_parts(name)) > 1 and _is_column(name_parts(name), scope):
        relation = _generated(node, [scope.resolve(name_parts(name))], context)
    elif name:
        relation = named(name, node, context)
    elif isinstance(inner, exp.Query):
        relation = _derived(inner, scope, is_lateral=isinstance(node, exp.Lateral))
    else:
        relation = _function(node, inner, scope)
    aliased = node if node.args.get("alias") or not isinstance(inner, exp.Query) else inner
    if name or isinstance(inner, exp.Query):
        relation = renamed(relation, aliased.alias_column_names, context.decision_columns)
    label = aliased.alias or name.rpartition(".")[2]
    allowed = _PLAIN | (_QUERY_PARTS if isinstance(node, exp.Subquery) else set())
    for key, value in node.args.items() if isinstance(node, exp.Table | exp.Subquery) else ():
        if value and key not in allowed:
            clause = value[-1] if isinstance(value, list) else value
            relation = reshaped(relation, clause, context)
            label = clause.alias or label if isinstance(clause, exp.Pivot) else label
    return ProofSource(label, relation, line_of(node), () if node.alias else name_parts(name))


def named(name: str, node: exp.Expr, context: ProofContext) -> RowSet:
    if number := cte_number(node):
        stored, seen = context.ctes[number]
        context.seen.add(seen)
        context.seen.shadows |= context.is_source(name)
        return stored.use()
    relation = context.table(name, context.seen)
    if not relation.pending and _FILE.search(name) and context.is_suspect(name):
        return relation.tainted(doubt(node, "may name a post-outcome table", context))
    return relation


def _is_column(path: tuple[str, ...], scope: ProofScope | None) -> bool:
    """Says whether a name in FROM is `alias.array`, which BigQuery and Redshift unnest."""
    while scope is not None and scope.context.rules.unnests_paths:
        if any(each.name.lower() == path[0] and not each.qualified for each in scope.sources):
            return True
        scope = scope.context.outer
    return False


def _derived(query: exp.Expr, scope: ProofScope, is_lateral: bool) -> RowSet:
    # DuckDB lets any derived table see the sources to its left.
    names = {each.name.lower() for each in scope.sources}
    tables = query.find_all(exp.Table, exp.Subquery) if names else ()
    outside = names - {each.alias_or_name.lower() for each in tables}
    looks_left = outside and any(each.table.lower() in outside for each in query.find_all(exp.Column))
    if not is_lateral and not looks_left:
        return scope.context.query(query, replace(scope.context, beside=tuple(scope.rows.terms)))
    relation, captured = correlated(query, scope)
    if not captured:
        return relation
    # Which rows it gives, and what they hold, depends on the row to the left.
    present = flag(captured)
    if scope.rows.marks & present.reads:
        relation = only_where(relation, present).padded(present)
    return replace(relation, facts=(*relation.facts, present)).tainted(present.faults)


def _function(node: exp.Expr, function: exp.Expr, scope: ProofScope) -> RowSet:
    context = scope.context
    if (elements := _elements(node, function, scope)) is not None:
        return elements
    if isinstance(function, exp.Values | exp.Unnest):
        return _generated(node, [evaluate(each, scope) for each in function.expressions], context)
    if not isinstance(function, exp.Func):
        return unknown(node, context).tainted(doubt(node, "names a table that is not known", context))
    relation = _generated(node, [evaluate(each, scope) for each in function.iter_expressions()], context)
    name = function.name.lower() if isinstance(function, exp.Anonymous) else function.key
    if name.startswith("read") or name.endswith("_scan"):
        context.seen.decisions = True
        paths = [each.name for each in function.find_all(exp.Literal) if each.is_string]
        is_safe = bool(paths) and not any(map(context.is_suspect, paths))
    else:
        generators = (exp.Explode, exp.GenerateSeries, exp.GenerateDateArray, exp.Generator, exp.Inline)
        is_safe = isinstance(function, generators) or bool(_GENERATES.fullmatch(name))
    return relation if is_safe else relation.tainted(doubt(function, "may read any table", context))


def _elements(node: exp.Expr, function: exp.Expr, scope: ProofScope) -> RowSet | None:
    """Returns the rows that an UNNEST takes out of an array of post-outcome rows, if that is what it does."""
    arrays = list(function.iter_expressions()) if isinstance(function, exp.Unnest | exp.Explode) else []
    arrays = [each for each in arrays if not isinstance(each, exp.TableAlias)]
    if len(arrays) != 1 or not isinstance(arrays[0], exp.Column):
        return None
    captured, above = [], scope.context.outer
    while above:
        captured.append((above.captured, len(above.captured)))
        above = above.context.outer
    rows = unpacked(evaluate(arrays[0], scope), node, scope.context.rules.unnest_expands_structs)
    # The subquery depends on the elements that it keeps, and not on the whole array.
    for terms, length in captured:
        del terms[length:]
    return rows


def _generated(node: exp.Expr, inputs: list[Term], context: ProofContext) -> RowSet:
    """Returns rows that are computed from the row to the left."""
    is_derived = any(each.decides or each.reads_late for each in inputs)
    read, present = Read(decision_columns=() if is_derived else context.decision_columns), flag(inputs)
    source = opaque(inputs)

    def value(name: str) -> Term:
        element = column(read, name)
        return make(Op.UNKNOWN, element, source) if is_derived or source.faults else choice(present, element)

    names = list(node.alias_column_names)
    if isinstance(offset := node.args.get("offset"), exp.Identifier):
        names.append(offset.name)
    columns = [Attribute(name, value(name.lower())) for name in names]
    if not names or (context.rules.unnest_expands_structs and node.find(exp.Struct)):
        columns.append(Attribute(STAR, value(STAR)))
    return RowSet(tuple(columns), facts=(present,), reads=() if is_derived else (read,)).tainted(
        present.faults
    )


def reshaped(relation: RowSet, clause: exp.Expr | list[exp.Expr], context: ProofContext) -> RowSet:
    """Applies a clause that is not followed. Rows that are bounded already stay harmless."""
    clause = clause[-1] if isinstance(clause, list) else clause
    checker, text = context.checker(), snippet(clause, context.dialect)
    what = f"`{text}` is applied to rows of `{{table}}` that are not yet bounded, and is not followed"
    faults = frozenset().union(*(checker.doubt(each, what, line_of(clause)) for each in relation.pending))
    inner = unknown(clause, context)
    if relation.anchors and not _keeps_decisions_apart(relation, clause):
        mixes = (
            "is not followed, and may mix the rows of several decisions. Partition it by the decision time"
        )
        faults |= doubt(clause, mixes, context)
    if isinstance(clause, exp.TableSample):
        return replace(relation, pending=inner.pending).tainted(faults)
    if isinstance(clause, exp.Pivot):
        used = column_names(clause)
        kept = tuple(each for each in relation.columns if not each.is_open and each.name.lower() not in used)
        rest = [each for each in relation.columns if each.is_open]
        inner = replace(inner, columns=kept + tuple(rest or inner.columns), decisions=relation.decisions)
        inner = replace(inner, anchors=relation.anchors, reads=relation.reads)
    return inner.tainted(faults | _doubted(faults_in(relation.terms)))


def _keeps_decisions_apart(relation: RowSet, clause: exp.Expr) -> bool:
    """Says whether a clause that is not followed works within each decision's own rows."""
    if isinstance(clause, exp.TableSample) or clause.args.get("unpivot"):
        return True
    if not isinstance(clause, exp.Pivot):
        return False
    group = clause.args.get("group")
    names = {each.name.lower() for each in relation.listed} - column_names(clause)
    names = set(column_names(group)) if group else names
    keys = [each.term for each in relation.listed if each.name.lower() in names]
    return all(fixed_in(relation, keys, anchor.time) for anchor in relation.anchors)


def unknown(node: exp.Expr, context: ProofContext) -> RowSet:
    """Returns the rows of something that is not understood, which matters only if it reads future rows."""
    rows = RowSet()
    if node.args.get("with_"):
        return rows.tainted(doubt(node, "is not followed", context))

    def is_source(each: exp.Expr) -> bool:
        return each is not node and (isinstance(each, exp.Query) or bool(table_name(each)))

    for each in filter(is_source, node.walk(prune=is_source)):
        name = table_name(each)
        rows = beside(rows, named(name, each, context) if name else context.query(each, context))
        if name and any(isinstance(child, exp.Join | exp.Pivot) for child in each.iter_expressions()):
            rows = beside(rows, unknown(each, context))
    what = f"`{snippet(node, context.dialect)}` reads `{{table}}` in a way that is not followed"
    checker = context.checker()
    faults = faults_in(rows.terms).union(*(checker.doubt(each, what, line_of(node)) for each in rows.pending))
    if rows.anchors:
        faults |= doubt(node, "is not followed, and may mix the rows of several decisions", context)
    anything = make(Op.UNKNOWN, column(Read(decision_columns=context.decision_columns), STAR), opaque())
    return RowSet((Attribute(STAR, anything),)).tainted(_doubted(faults))


def doubt(node: exp.Expr, what: str, context: ProofContext) -> Faults:
    reason = f"`{snippet(node, context.dialect)}` {what}."
    return frozenset([Fault(SqlVerdict.UNCHECKED, reason, within=context.within, line=line_of(node))])


def _doubted(faults: Faults) -> Faults:
    return frozenset(replace(fault, verdict=SqlVerdict.UNCHECKED) for fault in faults)
