"""Aggregates and windows as they are written, before any rows are mixed."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlglot import exp

from analysis.leakage.proof.spans import number, span_of
from analysis.leakage.proof.terms import TRUE, Op, Term, all_of, make
from analysis.leakage.proof.times import Evaluate
from analysis.sql.dialects import rules_of
from analysis.sql.parsing import line_of
from analysis.wording import shortened

MAX_SNIPPET = 70
_BY_ORDER = re.compile("rownumber|rank|denserank|lag|lead|firstvalue|ntile|percentrank|cumedist")
_BY_FRAME = re.compile("lastvalue|nthvalue|first|last|anyvalue|argmax|argmin|arrayagg|count_star")
_WRAPPERS = (exp.Filter, exp.WithinGroup, exp.IgnoreNulls, exp.RespectNulls)
_UNPARSED = re.compile(
    "count_star|product|fsum|favg|kahan_sum|mad|geomean|entropy|histogram|every|arbitrary|mean|sem|"
    "jsonb_agg|json_agg|arg_max_null|arg_min_null|range_agg|xmlagg"
)
_SKIPS_NULLS = re.compile(
    "sum|avg|count|min|max|median|mode|stddev|stddevpop|stddevsamp|variance|variancepop|logicalor|"
    "logicaland|countif|groupconcat|approxdistinct|approxquantile|percentilecont|percentiledisc|quantile|"
    "corr|covarpop|covarsamp|kurtosis|skewness|product|fsum|favg|mad|mean|every|regrslope"
)


@dataclass(frozen=True, slots=True)
class AggregateCall:
    """Describes an aggregate. Its term's arguments are the filter, the operands, and what orders them."""

    name: str
    snippet: str
    line: int | None
    distinct: bool = False
    skipping: tuple[int, ...] = ()  # A row counts for nothing if any of these operands is null.
    empty: bool = False  # Over no rows it gives an empty list or string, as in Snowflake, and not null.
    is_ordered: bool = False  # It has an ORDER BY of its own.
    is_limited: bool = False  # It has a LIMIT of its own.


@dataclass(frozen=True, slots=True)
class WindowFrame:
    """Describes a window. Its term's arguments are the call, the partition and the order."""

    descending: tuple[bool, ...] = ()
    nulls_first: tuple[bool, ...] = ()
    before: bool = True  # It takes in rows that sort before the current one.
    after: bool = False
    by_position: bool = False
    is_known: bool = True  # The function is known to keep to its frame or its order.


def is_aggregate(node: exp.Expr) -> bool:
    if isinstance(node, exp.Anonymous):
        return bool(_UNPARSED.fullmatch(node.name.lower()))
    return isinstance(node, (exp.AggFunc, *_WRAPPERS))


def aggregate(node: exp.Expr, evaluate: Evaluate, dialect: str | None, op: Op = Op.AGGREGATE) -> Term:
    function, filters, ordering = node, [], []
    while isinstance(function, _WRAPPERS):
        if isinstance(function, exp.Filter):
            filters.append(evaluate(function.expression))
        elif isinstance(function, exp.WithinGroup):
            ordering += function.expression.expressions
        function = function.this
    name = function.name.lower() if isinstance(function, exp.Anonymous) else function.key
    operands: list[exp.Expr] = []
    is_ordered = any(isinstance(each, exp.Order) for each in function.iter_expressions())
    distinct = False
    for operand in function.iter_expressions():
        while isinstance(operand, exp.Order | exp.Limit | exp.IgnoreNulls) and operand.this:
            ordering += operand.expressions
            operand = operand.this
        distinct |= isinstance(operand, exp.Distinct)
        operands += operand.expressions if isinstance(operand, exp.Distinct) else [operand]
    if name == "count" and not distinct:
        operands = [each for each in operands if not isinstance(each, exp.Star)]
    if (name.startswith("percentile") and len(operands) == 1) or (name == "mode" and not operands):
        operands, ordering = ordering[:1] + operands, ordering[1:]
    ignoring = isinstance(node, exp.IgnoreNulls) or isinstance(node.this, exp.IgnoreNulls)
    rules = rules_of(dialect)
    skips_values = _SKIPS_NULLS.fullmatch(name) or ignoring or name in rules.skips_null_values
    skipping: tuple[int, ...] = (0,) if skips_values and operands else ()
    if name in ("argmax", "argmin") and not ignoring:
        skipping += (1,)
    values = [*map(evaluate, operands + ordering)]
    if name == "countif" and dialect == "duckdb" and values:
        # DuckDB sums the condition, so that it gives null for no rows and zero for a row that fails.
        name, values[0] = "sum", make(Op.STRICT, values[0], data="number")
    empty = name in rules.empty_for_no_rows
    options = (distinct, skipping, empty, is_ordered, bool(node.find(exp.Limit)))
    call = AggregateCall(name, snippet(node, dialect), line_of(node), *options)
    return make(op, all_of(filters), *values, data=call)


def window(node: exp.Window, named: Mapping[str, exp.Expr], evaluate: Evaluate, dialect: str | None) -> Term:
    chain: list[exp.Expr] = [node]
    while (base := named.get(chain[-1].alias.lower())) and len(chain) <= len(named):
        chain.append(base)
    partition, order, spec = (
        next((each.args[key] for each in chain if each.args.get(key)), None)
        for key in ("partition_by", "order", "spec")
    )
    call = aggregate(node.this, evaluate, dialect, Op.CALL)
    ordered = order.expressions if order else []
    if spec is None and call.data.name in rules_of(dialect).whole_partition_frame:
        spec = exp.WindowSpec(kind="rows", start_side="preceding", end_side="following")
    before, after = _reach(call, spec, bool(ordered))
    by_position = spec is not None and str(spec.args.get("kind")).lower() != "range"
    terms = [evaluate(each) for each in ordered]
    return framed(call, [*map(evaluate, partition or [])], terms, ordered, (before, after, by_position))


def first_rows(
    what: str, line: int | None, partition: Sequence[Term], order: Sequence[Term], ordered: Sequence[exp.Expr]
) -> Term:
    """Returns the row number by which LIMIT and DISTINCT ON choose."""
    call = make(Op.CALL, TRUE, data=AggregateCall("rownumber", what, line))
    return framed(call, partition, order, ordered, (True, False, True))


def framed(
    call: Term,
    partition: Sequence[Term],
    order: Sequence[Term],
    ordered: Sequence[exp.Expr],
    reach: tuple[bool, bool, bool],
) -> Term:
    descending = tuple(bool(each.args.get("desc")) for each in ordered)
    nulls_first = tuple(bool(each.args.get("nulls_first")) for each in ordered)
    is_known = any(names.fullmatch(call.data.name) for names in (_BY_ORDER, _BY_FRAME, _SKIPS_NULLS))
    frame = WindowFrame(descending, nulls_first, *reach, is_known)
    return make(Op.WINDOW, call, make(Op.LIST, *partition), make(Op.LIST, *order), data=frame)


def _reach(call: Term, spec: exp.Expr | None, is_ordered: bool) -> tuple[bool, bool]:
    """Says whether the function sees rows that sort before the current one, and after it."""
    name = call.data.name
    if not is_ordered or name in ("ntile", "percentrank", "cumedist", "ratio_to_report"):
        return True, True
    ranks_by_operand = name.endswith(("rank", "rownumber")) and call.args[1:]
    if _BY_ORDER.fullmatch(name) and (call.data.is_ordered or ranks_by_operand):
        return True, True
    if name in ("rownumber", "rank", "denserank"):
        return True, False
    if name in ("lag", "lead"):
        steps = call.args[2].data if len(call.args) > 2 else 1
        if not isinstance(steps, int | float):
            return True, True
        backward = (name == "lag") == (steps >= 0)
        return backward, not backward
    if spec is None:
        return True, False
    start, end = (_side(spec, edge) for edge in ("start", "end"))
    if name == "firstvalue" and not call.data.skipping and start == "preceding" and end != "unknown":
        return True, False
    return not {start, end} <= {"following", "current"}, not {start, end} <= {"preceding", "current"}


def _side(spec: exp.Expr, edge: str) -> str:
    amount, side = spec.args.get(edge), str(spec.args.get(f"{edge}_side") or "current").lower()
    if not isinstance(amount, exp.Expr):
        return side
    span = span_of(amount)
    size = span.least if span else number(amount)
    return side if size is not None and size >= 0 else "unknown"


def snippet(node: exp.Expr, dialect: str | None) -> str:
    return shortened(" ".join(node.sql(dialect, comments=False).replace("`", "").split()), MAX_SNIPPET)
