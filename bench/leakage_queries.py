"""Seeded feature queries over `decisions`, `payments` and `profiles`, of which about half leak."""

from dataclasses import dataclass
from random import Random

from bench.leakage_queries_decisions import across_decisions, from_array, from_stored, joined_back, with_nulls
from bench.leakage_queries_guards import Draft, guard
from bench.leakage_queries_rows import decisions, pairs, payments, select, sides


@dataclass(frozen=True)
class Query:
    sql: str  # DuckDB's dialect.
    shapes: tuple[str, ...]
    slips: tuple[str, ...]  # What was made wrong on purpose. Another part of the query can undo it.
    is_single: bool  # It is meant for databases in which each customer has one decision.
    files: tuple  # The name, the SQL and the facts of each stored table that it reads.
    run: str  # The query over what those tables hold.


def generate(seed, number):
    draft = Draft(Random(f"{seed}/{number}"), is_single=number % 5 == 0)
    body = _features(draft, depth=2)
    sql, run = (
        "WITH " + ",\n".join(ctes) + "\n" + body if ctes else body
        for ctes in (draft.ctes, draft.stored + draft.ctes)
    )
    return Query(sql, tuple(draft.shapes), tuple(draft.slips), draft.is_single, tuple(draft.files), run)


def _features(draft, depth):
    """Builds a select of `decision_id` and a number `f`."""
    if not depth or draft.chance(0.72):
        forms = (_aggregate, _aggregate, _aggregate, _latest, _conditional, _subquery, _subquery, _asof)
        between = (joined_back, joined_back, joined_back, across_decisions, across_decisions)
        others = (from_stored, from_stored, with_nulls, from_array)
        return draft.pick(*forms, _early_aggregate, _two_reads, *between, *others)(draft)
    first = draft.table(_features(draft, depth - 1))
    form = draft.choose(
        {
            "features joined": (
                "SELECT d.decision_id, coalesce(a.f, -1) + 1000 * coalesce(b.f, -1) AS f FROM decisions AS d "
                "LEFT JOIN {a} AS a ON a.decision_id = d.decision_id "
                "LEFT JOIN {b} AS b ON b.decision_id = d.decision_id"
            ),
            "union all": "SELECT * FROM {a} AS a UNION ALL SELECT * FROM {b} AS b",
            "union": "SELECT decision_id, f FROM {a} AS a UNION SELECT decision_id, f FROM {b} AS b",
            "except": "SELECT * FROM {a} AS a EXCEPT SELECT * FROM {b} AS b",
            "intersect": "SELECT * FROM {a} AS a INTERSECT SELECT * FROM {a} AS b WHERE b.f IS NOT NULL",
            "final select": "SELECT * FROM {a} AS a",
            "summed again": "SELECT decision_id, sum(f) AS f FROM {a} AS a GROUP BY 1",
        }
    )
    return form.format(a=first, b=draft.table(_features(draft, depth - 1)) if "{b}" in form else "")


def _total(draft, row):
    totals = ("sum({amount})", "sum({amount}) + count(*)", "max({amount})", "sum(DISTINCT {amount})")
    return draft.pick(*totals).format(**row)


def _aggregate(draft):
    source, row = pairs(draft)
    group = draft.pick(row["decision"], "1", f"{row['decision']} HAVING count(*) < 9")
    return (
        f"SELECT {row['decision']} AS decision_id, {_total(draft, row)} AS f FROM {source} GROUP BY {group}"
    )


def _latest(draft):
    source, row = pairs(draft)
    order = "{available} DESC, {id}, {amount}"
    number = f"row_number() OVER (PARTITION BY {{decision}} ORDER BY {order})"
    items = "{decision} AS decision_id, {amount} AS f"
    form = draft.choose(
        {
            "rows": f"SELECT {items} FROM {{source}}",
            "qualify after guard": f"SELECT {items} FROM {{source}} QUALIFY {number} = 1",
            "number after guard": (
                f"SELECT decision_id, f FROM (SELECT {items}, {number} AS n FROM {{source}}) AS z WHERE n = 1"
            ),
            "distinct on": (
                f"SELECT DISTINCT ON ({{decision}}) {items} FROM {{source}} ORDER BY {{decision}}, {order}"
            ),
        }
    )
    return form.format(source=source, **row)


def _conditional(draft):
    left, right, row, key = sides(draft)
    total = draft.choose(
        {
            "sum of case": "sum(CASE WHEN {g} THEN {amount} END)",
            "case else zero": "sum(CASE WHEN {g} THEN coalesce({amount}, 0) ELSE 0 END)",
            "aggregate filter": "sum({amount}) FILTER (WHERE {g})",
            "sum of if": "sum(if({g}, {amount}, NULL))",
            "two guarded aggregates": (
                "max(CASE WHEN {g} THEN {amount} END) + count(CASE WHEN {g} THEN {id} END)"
            ),
        },
        {
            "case else one": "sum(CASE WHEN {g} THEN {amount} ELSE 1 END)",
            "count of else zero": "count(CASE WHEN {g} THEN {amount} ELSE 0 END)",
            "mean of else zero": "round(avg(CASE WHEN {g} THEN {amount} ELSE 0 END), 4)",
            "one aggregate of two": "sum({amount}) FILTER (WHERE {g}) + count({id})",
            "earlier case branch": "sum(CASE WHEN {status} = 'late' THEN 5 WHEN {g} THEN {amount} END)",
        },
    ).format(g=guard(draft, row), **row)
    rest = draft.choose(
        {"every decision kept": "LEFT JOIN {p} ON {key} GROUP BY {decision}"},
        {
            "groups from an inner join": "JOIN {p} ON {key} GROUP BY {decision}",
            "having on a maximum": (
                "LEFT JOIN {p} ON {key} GROUP BY {decision}, {time} HAVING max({available}) <= {time}"
            ),
        },
    ).format(p=right, key=key, **row)
    return f"SELECT {row['decision']} AS decision_id, {total} AS f FROM {left} {rest}"


def _subquery(draft):
    left, right, row, key = sides(draft)
    bound = (
        guard(draft, row) if draft.choose({"subquery": True}, {"subquery with no guard": False}) else "TRUE"
    )
    forms = {
        "scalar": "(SELECT {total} {known}) AS f FROM {d}",
        "scalar, limit": "(SELECT {amount} {known} ORDER BY {available} DESC, {id} LIMIT 1) AS f FROM {d}",
        "exists selected": "CASE WHEN EXISTS (SELECT 1 {known} AND {odd}) THEN 1 ELSE 0 END AS f FROM {d}",
        "exists": "1 AS f FROM {d} WHERE EXISTS (SELECT 1 {known} AND {odd})",
        "not exists": "1 AS f FROM {d} WHERE NOT EXISTS (SELECT 1 {known} AND {odd})",
        "in": "1 AS f FROM {d} WHERE 1 IN (SELECT {amount} % 2 {known})",
        "not in": "1 AS f FROM {d} WHERE 1 NOT IN (SELECT {amount} % 2 {known})",
        "any": "1 AS f FROM {d} WHERE 0 < ANY (SELECT {amount} % 2 {known})",
        "compared": "1 AS f FROM {d} WHERE (SELECT {total} {known}) % 2 = 1",
        "lateral": "z.f FROM {d} CROSS JOIN LATERAL (SELECT {total} AS f {known}) AS z",
        "left lateral": (
            "z.f FROM {d} LEFT JOIN LATERAL "
            "(SELECT {amount} AS f {known} ORDER BY {available} DESC, {id} LIMIT 2) AS z ON TRUE"
        ),
        "semi join": "1 AS f FROM {d} SEMI JOIN {p} ON {key} AND {g} AND {odd}",
        "anti join": "1 AS f FROM {d} ANTI JOIN {p} ON {key} AND {g} AND {odd}",
    }
    known, odd = f"FROM {right} WHERE {key} AND {bound}", f"{row['amount']} % 2 = 1"
    parts = {"d": left, "p": right, "key": key, "g": bound, "known": known, "odd": odd}
    rest = draft.choose(forms).format(total=_total(draft, row), **parts, **row)
    return f"SELECT {row['decision']} AS decision_id, {rest}"


def _asof(draft):
    left, right, row, key = sides(draft)
    match = draft.choose(
        {
            "asof": "{time} >= {available}",
            "asof, strict": "{available} < {time}",
            "asof, embargo": "{time} - INTERVAL 1 DAY >= {available}",
        },
        {"asof forward": "{time} <= {available}", "asof, grace": "{time} + INTERVAL 1 DAY >= {available}"},
    ).format(**row)
    join = f"{left} ASOF {draft.pick('LEFT ', '')}JOIN {right} ON {key} AND {match}"
    return f"SELECT {row['decision']} AS decision_id, {row['amount']} AS f FROM {join}"


def _early_aggregate(draft):
    """Builds a feature whose payments are grouped before they meet a decision."""
    source, row = payments(draft).read(draft)
    time, keys = draft.choose(
        {"grouped by availability": ("{available}", "{customer}, {available}")},
        {
            "grouped, with the first availability": ("min({available})", "{customer}"),
            "grouped, with the last availability": ("max({available})", "{customer}"),
            "grouped by day": ("date_trunc('day', {available})", "1, 2"),
        },
    )
    items = {"customer": row["customer"], "available": time.format(**row), "amount": _total(draft, row)}
    right, total = select(draft, items, f"{source} GROUP BY {keys.format(**row)}").read(draft)
    left, decision = decisions(draft).read(draft)
    return (
        f"SELECT {decision['decision']} AS decision_id, sum({total['amount']}) AS f FROM {left} "
        f"LEFT JOIN {right} ON {total['customer']} = {decision['customer']} "
        f"AND {total['available']} <= {decision['time']} GROUP BY 1"
    )


def _two_reads(draft):
    left, right, row, key = sides(draft)
    again, second = payments(draft).read(draft)
    second_row = second | {"time": row["time"]}
    bound = draft.choose(
        {
            "second read guarded": lambda: guard(draft, second_row),
            "second read before the first": lambda: f"{second['available']} < {row['available']}",
        },
        {
            "first guard repeated": lambda: guard(draft, row),
            "second read after the first": lambda: f"{second['available']} > {row['available']}",
        },
    )()
    return (
        f"SELECT {row['decision']} AS decision_id, sum({row['amount']}) + sum({second['amount']}) AS f "
        f"FROM {left} JOIN {right} ON {key} AND {guard(draft, row)} "
        f"{draft.pick('LEFT ', '')}JOIN {again} ON {second['customer']} = {row['customer']} AND {bound} "
        "GROUP BY 1"
    )
