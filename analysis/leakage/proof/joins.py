"""A FROM clause: which side a condition filters, and which rows an outer join makes up."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from analysis.leakage.proof import rivals, sites
from analysis.leakage.proof.anchors import feature_mark
from analysis.leakage.proof.expressions import evaluate
from analysis.leakage.proof.guards import LATE, pinned
from analysis.leakage.proof.keys import fixes
from analysis.leakage.proof.projections import note_decisions
from analysis.leakage.proof.relations import Attribute, Pending, RowSet, beside, lost, only_where
from analysis.leakage.proof.scopes import ProofScope, ProofSource
from analysis.leakage.proof.sources import reshaped, source_of
from analysis.leakage.proof.terms import TRUE, Op, Term, all_of, choice, coalesce, column, flag, make
from analysis.sql.parsing import given

_PARTS = {"this", "on", "side", "kind", "using", "method", "hint", "match_condition", "global_", "directed"}
_KINDS = ("", "INNER", "OUTER", "CROSS", "SEMI", "ANTI", "STRAIGHT_JOIN")


def read_from(first: exp.Expr, joins: list[exp.Join], scope: ProofScope, items: Sequence[exp.Expr]) -> None:
    """Fills the scope. The select's items are needed early, as one of them may name the decision time."""
    scope.sources, scope.rows = _operand(first, scope, items)
    for join in joins:
        _join(join, scope, items)
    note_decisions(items, scope)
    scope.rows = sites.placed(scope.rows, scope, None)


def _operand(
    node: exp.Expr, scope: ProofScope, items: Sequence[exp.Expr]
) -> tuple[list[ProofSource], RowSet]:
    nested = joins_on(node)
    if isinstance(node, exp.Subquery) and _is_bracketed(node):
        sources, rows = _operand(node.this, replace(scope, sources=[], rows=RowSet()), items)
        if node.alias:
            sources = [ProofSource(node.alias, rows, sources[0].line)]
        for clause in given(node, "pivots", "sample"):
            rows = reshaped(rows, clause, scope.context)
    else:
        source = source_of(node, scope)
        sources, rows = [source], source.relation
    if not nested:
        return sources, rows
    inner = replace(scope, sources=sources, rows=rows)
    for join in nested:
        _join(join, inner, items)
    return inner.sources, inner.rows


def _is_bracketed(node: exp.Subquery) -> bool:
    if isinstance(inner := node.this, exp.Subquery):
        return bool(inner.args.get("joins")) or _is_bracketed(inner)
    return not isinstance(inner, exp.Query)


def joins_on(node: exp.Expr) -> list[exp.Join]:
    laterals = [exp.Join(this=each.copy()) for each in node.args.get("laterals") or ()]
    return [*(node.args.get("joins") or ()), *laterals]


def _join(join: exp.Join, scope: ProofScope, items: Sequence[exp.Expr]) -> None:
    left, old = scope.rows, scope.sources
    new, right = _operand(join.this, scope, items)
    scope.sources, scope.rows = old + new, beside(left, right)
    note_decisions(items, scope)
    left, right = (sites.placed(each, scope, join if each is right else None) for each in (left, right))
    shared = _shared(join, left, right)
    pairs = [(scope.column_of(left, name), scope.column_of(right, name)) for name in shared]
    tests = [make(Op.EQ, *pair) for pair in pairs]
    if join.method == "ASOF" and pairs and not join.args.get("match_condition"):
        tests[-1] = make(Op.LE, *pairs[-1][::-1])
    tests += [evaluate(each, scope) for each in given(join, "on", "match_condition")]
    condition, side = all_of(tests), _side(join)
    is_known = join.kind in _KINDS and join.method in ("", "NATURAL", "ASOF")
    if not is_known or any(value and key not in _PARTS for key, value in join.args.items()):
        rows = reshaped(beside(left, right).tainted(condition.faults), join, scope.context)
        scope.rows = replace(scope.rows, pending=rows.pending, keys=())
        return
    if join.method == "NATURAL" and (left.is_open or right.is_open):
        condition = all_of([condition, flag(left.terms + right.terms)])
    if join.method == "ASOF":
        right = _nearest(left, right, condition, scope, new[0].line)
    if join.kind in ("SEMI", "ANTI"):
        kept, tested = (right, left) if side == "RIGHT" else (left, right)
        scope.sources = new if side == "RIGHT" else old
        scope.rows = tested_by(kept, tested, condition, join.kind == "SEMI", scope, new[0].line)
        return
    scope.checker.repeats |= any(
        (each.anchors or any(term.reads_late for term in each.terms)) and not _is_lookup(each, condition)
        for each in ([right] if left.reads else [left, right])
    )
    flags: tuple[Term | None, Term | None]
    if side in ("LEFT", "RIGHT"):
        kept, optional = (left, right) if side == "LEFT" else (right, left)
        rows, matched = _outer(kept, optional, condition, scope)
        flags = (None, matched) if side == "LEFT" else (matched, None)
    elif side == "FULL":
        rows, flags = _full(left, right, condition, scope)
    else:
        # What a lateral source requires of the row to its left filters that row too.
        marks = left.marks
        required = all_of([condition, *(fact for fact in right.facts if fact.reads & marks)])
        rows, flags = scope.checker.filter(beside(left, right), required), (None, None)
        if _is_lookup(right, condition):
            rows = replace(rows, keys=left.keys)
    left, right = (each.padded(by) if by else each for each, by in zip((left, right), flags, strict=True))
    scope.sources = [
        replace(source, relation=source.relation.padded(by)) if by else source
        for sources, by in zip((old, new), flags, strict=True)
        for source in sources
    ]
    columns = _merged(left, right, shared, side, scope)
    scope.rows = replace(rows, columns=columns, reads=left.reads + right.reads)


def _side(join: exp.Join) -> str:
    lateral = join.this if isinstance(join.this, exp.Lateral) else None
    is_optional = lateral and (lateral.args.get("outer") or lateral.args.get("cross_apply") is False)
    return "LEFT" if is_optional or join.args.get("match_condition") else join.side


def _shared(join: exp.Join, left: RowSet, right: RowSet) -> list[str]:
    if join.method == "NATURAL":
        names = dict.fromkeys(each.name.lower() for each in left.columns if not each.is_open)
        return [name for name in names if right.exactly(name)]
    return [each.name.lower() for each in join.args.get("using") or ()]


def _merged(
    left: RowSet, right: RowSet, shared: list[str], side: str, scope: ProofScope
) -> tuple[Attribute, ...]:
    columns = []
    for name in shared:
        one, other = scope.column_of(left, name), scope.column_of(right, name)
        columns.append(Attribute(name, {"RIGHT": other, "FULL": coalesce(one, other)}.get(side, one)))
    rest = [
        replace(each, hidden=each.hidden | set(shared)) if each.is_open else each
        for each in left.columns + right.columns
        if each.name.lower() not in shared
    ]
    # DuckDB leaves a shared column where it stood on the left, and the others move it to the front.
    if scope.context.rules.using_keeps_position and not left.is_open:
        order = [each.name.lower() for each in left.columns]
        ahead = len(order) - sum(name in shared for name in order)
        mine = sorted(columns + rest[:ahead], key=lambda each: (order + shared).index(each.name.lower()))
        return (*mine, *rest[ahead:])
    return (*columns, *rest)


def _matching(kept: RowSet, optional: RowSet, condition: Term, scope: ProofScope) -> RowSet:
    """Returns the rows of the optional side that meet the condition."""
    scope.checker.decisions |= kept.decisions
    rows = replace(optional, facts=kept.facts + optional.facts)
    return scope.checker.filter(rows, condition, kept.pending)


def _outer(kept: RowSet, optional: RowSet, condition: Term, scope: ProofScope) -> tuple[RowSet, Term]:
    is_lookup = _is_lookup(optional, condition)
    matching = _matching(kept, optional, condition, scope)
    sources = [*map(column, kept.marks & all_of([condition, *optional.facts]).reads)]
    # Whether such a row is found is itself a feature, and no longer decides which rows there are.
    sources += [feature_mark(scope.checker)] if any(each.selects for each in optional.anchors) else []
    matched = flag(sources)
    optional = replace(optional, anchors=frozenset(replace(each, selects=False) for each in optional.anchors))
    condition = _untied(condition, optional) if kept.anchors else condition
    pending = tuple(_padded(each, matched, is_lookup, matching, scope) for each in matching.pending)
    optional = replace(optional, pending=pending, facts=(*optional.facts, condition))
    if not is_lookup:
        pending = tuple(
            replace(each, single=False) if each.marks & matched.reads else each for each in kept.pending
        )
        kept = replace(kept, pending=pending)
    rows = beside(kept, only_where(optional, matched))
    return replace(rows, keys=kept.keys if is_lookup else ()), matched


def _untied(condition: Term, optional: RowSet) -> Term:
    """Hides from `links` the tests on an outer join's kept side alone, as its rows stay where they fail."""
    reads = frozenset().union(*(term.reads for term in optional.terms))
    return all_of(
        each if each.reads & reads else make(Op.NOT, make(Op.NOT, each)) for each in condition.conjuncts
    )


def _padded(pending: Pending, matched: Term, is_lookup: bool, rows: RowSet, scope: ProofScope) -> Pending:
    if pending.broken:
        pending = lost(scope.checker.blame(pending, rows))
    if pending.pad:
        return pending
    return replace(pending, pad=matched, marks=pending.marks | matched.identity, single=is_lookup)


def _full(
    left: RowSet, right: RowSet, condition: Term, scope: ProofScope
) -> tuple[RowSet, tuple[Term | None, Term | None]]:
    flags = (flag(), flag())
    sides = []
    for side, present in zip((left, right), flags, strict=True):
        pending = (_padded(replace(each, single=False), present, False, side, scope) for each in side.pending)
        side = replace(side, pending=tuple(replace(each, broken=True) for each in pending))
        sides.append(only_where(side, present))
    rows = beside(*sides).tainted(condition.faults)
    joined = choice(flags[0], choice(flags[1], condition, TRUE), TRUE)
    return replace(rows, facts=(*rows.facts, joined), keys=()), flags


def _nearest(left: RowSet, right: RowSet, condition: Term, scope: ProofScope, line: int | None) -> RowSet:
    """Returns the one row that an ASOF join picks, with faults for what its condition does not bound."""
    checker, matching = scope.checker, _matching(left, right, condition, scope)
    matching, faults = checker.closed(matching, f"The ASOF join can pick {LATE}", line)
    # With a second inequality, engines differ on which one picks and which filters.
    if not faults and sum(part.op is not Op.EQ for part in condition.conjuncts) > 1:
        what = "The ASOF join on `{table}` has several inequalities, and it is not known which picks the row"
        faults = faults.union(*(checker.doubt(each, what, line) for each in right.pending))
    singles = tuple(each for each in right.pending if each.single)
    return replace(right, pending=singles, keys=(frozenset(),)).tainted(faults)


def tested_by(
    kept: RowSet,
    tested: RowSet,
    condition: Term,
    wanted: bool,
    scope: ProofScope,
    line: int | None,
    ties: Sequence[Term] = (),
) -> RowSet:
    """Returns the rows for which the other side has a match, or has none. `ties` also hold in a match."""
    matching = _matching(kept, tested, condition, scope)
    _, faults = scope.checker.closed(matching, f"Whether a row is kept depends on {LATE}", line)
    anchors, mixed = rivals.borrowed(tested, kept, [condition, *ties], scope)
    if tested.anchors:
        own = (replace(each, selects=True) for each in (*kept.anchors, *anchors))
        kept, faults = replace(kept, anchors=frozenset(own)), faults | mixed
    found = make(Op.IS_TRUE, all_of([flag([condition, *tested.facts], faults), *tested.facts, condition]))
    return scope.checker.filter(kept, found if wanted else make(Op.NOT, found))


def _is_lookup(relation: RowSet, condition: Term) -> bool:
    """Says whether at most one of its rows can match."""
    reads_here = frozenset().union(*(term.reads for term in relation.terms))
    fixed = pinned(condition.conjuncts) | {
        one
        for part in condition.conjuncts
        if part.op is Op.EQ
        for one, other in (part.args, part.args[::-1])
        if not other.reads & reads_here
    }
    return any(
        all(term in fixed or not term.reads or (term.op is Op.COLUMN and fixes(fixed, term)) for term in key)
        for key in relation.keys
    )
