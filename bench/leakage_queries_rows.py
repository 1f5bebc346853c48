"""Generated relations of payments, of decisions, and of the two joined."""

from dataclasses import dataclass

from bench.leakage_queries_guards import guard

_PAYMENTS = {
    "id": "payment_id",
    "customer": "customer_id",
    "amount": "amount",
    "status": "status",
    "paid": "paid_at",
    "available": "available_at",
}
_DECISIONS = {"decision": "decision_id", "customer": "customer_id", "time": "prediction_time"}

# Every order is total or takes ties together, so that no result depends on the order of storage.
_BY = "PARTITION BY {customer} ORDER BY"
_BACKWARD = {
    "lag": f"lag({{amount}}) OVER ({_BY} {{available}}, {{id}})",
    "lead, descending": f"lead({{amount}}) OVER ({_BY} {{available}} DESC NULLS FIRST, {{id}})",
    "running sum": f"sum({{amount}}) OVER ({_BY} {{available}})",
    "trailing rows": f"sum({{amount}}) OVER ({_BY} {{available}}, {{id}} ROWS 2 PRECEDING)",
    "ascending number": f"{{amount}} + row_number() OVER ({_BY} {{available}}, {{id}})",
}
_FORWARD = {
    "lead": f"lead({{amount}}) OVER ({_BY} {{available}}, {{id}})",
    "lag, descending": f"lag({{amount}}) OVER ({_BY} {{available}} DESC NULLS FIRST, {{id}})",
    "lag by event time": f"lag({{amount}}) OVER ({_BY} {{paid}}, {{id}})",
    "running sum by id": f"sum({{amount}}) OVER ({_BY} {{id}})",
    "running sum by date": f"sum({{amount}}) OVER ({_BY} CAST({{available}} AS DATE))",
    "whole partition": "sum({amount}) OVER (PARTITION BY {customer})",
    "following rows": (
        f"sum({{amount}}) OVER ({_BY} {{available}}, {{id}} ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING)"
    ),
    "ntile": f"{{amount}} + ntile(3) OVER ({_BY} {{available}}, {{id}})",
}
_EARLIEST = {"earliest rows": f"row_number() OVER ({_BY} {{available}}, {{id}}) <= 3"}
_LATEST = {
    "latest row": f"row_number() OVER ({_BY} {{available}} DESC, {{id}}) = 1",
    "first by event time": f"row_number() OVER ({_BY} {{paid}}, {{id}}) <= 2",
    "busy customers": "count(*) OVER (PARTITION BY {customer}) > 2",
}


@dataclass(frozen=True)
class Rows:
    table: str
    columns: dict[str, str]  # By role.

    def read(self, draft):
        """Returns the text for a FROM clause, and the columns under its alias."""
        alias = draft.name("t")
        return f"{self.table} AS {alias}", {role: f"{alias}.{name}" for role, name in self.columns.items()}


def select(draft, row, rest, rename=False, distinct=""):
    usual = _PAYMENTS | _DECISIONS
    names = {role: draft.name(role[0] + "_") if rename else usual.get(role, role) for role in row}
    items = ", ".join(f"{row[role]} AS {name}" for role, name in names.items())
    return Rows(draft.table(f"SELECT {distinct}{items} FROM {rest}"), names)


def decisions(draft):
    rows = Rows("decisions", _DECISIONS)
    if draft.chance(0.7):
        return rows
    source, row = rows.read(draft)
    time = draft.choose(
        {"decisions imported": "{}", "decision moved back": "{} - INTERVAL 1 HOUR"},
        {"decision moved on": "{} + INTERVAL 2 DAY", "last decision of all": "max({}) OVER ()"},
    )
    return select(draft, row | {"time": time.format(row["time"])}, source, rename=draft.chance(0.4))


def payments(draft):
    rows = Rows(draft.pick("payments", "payments", "main.payments", "PAYMENTS"), _PAYMENTS)
    for _ in range(draft.pick(0, 0, 1, 1, 2, 3)):
        rows = step(draft, rows)
    return rows


def step(draft, rows, bounded=False):
    """Puts the same roles through another select. Once the rows are bounded, any window is harmless."""
    source, row = rows.read(draft)
    own = row | {"customer": row.get("decision", row["customer"])}  # A window keeps to one decision.
    kinds = ("star", "rename", "filter", "window", "qualify", "retime", "split", "lookup", "distinct")
    kind = draft.choose({kind: kind for kind in kinds})
    if kind == "star":
        return Rows(draft.table(f"SELECT * FROM {source}"), rows.columns)
    if kind == "split":
        half = f"SELECT * FROM {source} WHERE coalesce({row['id']}, 0) % 2"
        return Rows(draft.table(f"{half} = 0 {draft.pick('UNION ALL', 'UNION')} {half} = 1"), rows.columns)
    if kind == "filter":
        source += f" WHERE coalesce({row['amount']}, 0) % 7 <> 3"
    elif kind == "window":
        window = draft.choose(_BACKWARD | _FORWARD) if bounded else draft.choose(_BACKWARD, _FORWARD)
        row["amount"] = window.format(**own)
    elif kind == "qualify":
        kept = draft.choose(_EARLIEST | _LATEST) if bounded else draft.choose(_EARLIEST, _LATEST)
        source += f" QUALIFY {kept.format(**own)}"
    elif kind == "retime" and not bounded:
        time = draft.choose(
            {"availability cast": "CAST({available} AS TIMESTAMP)", "later": "{available} + INTERVAL 1 HOUR"},
            {"availability moved back": "{available} - INTERVAL 5 DAY"},
        )
        row["available"] = time.format(**row)
    elif kind == "lookup":
        alias = draft.name("r")
        source += f" LEFT JOIN profiles AS {alias} ON {alias}.customer_id = {row['customer']}"
        row["amount"] += f" + coalesce({alias}.score, 0)"
    return select(draft, row, source, kind == "rename", "DISTINCT " if kind == "distinct" else "")


def sides(draft, with_decisions=True):
    """Draws decisions and payments to join: both FROM texts, the joined row, and the key's condition."""
    if not with_decisions:
        return "", *payments(draft).read(draft), ""
    (left, decision), (right, payment) = decisions(draft).read(draft), payments(draft).read(draft)
    return left, right, payment | decision, f"{payment['customer']} = {decision['customer']}"


_JOINS = {
    "inner, on": "{d} JOIN {p} ON {key} AND {g}",
    "inner, where": "{d} JOIN {p} ON {key} WHERE {g}",
    "payments first": "{p} JOIN {d} ON {g} AND {key}",
    "comma": "{d}, {p} WHERE {key} AND {g}",
    "left, on": "{d} LEFT JOIN {p} ON {key} AND {g}",
    "left, where": "{d} LEFT JOIN {p} ON {key} WHERE {g}",
    "right, on": "{p} RIGHT JOIN {d} ON {key} AND {g}",
    "preserved, where": "{p} LEFT JOIN {d} ON {key} WHERE {g}",
    "full, where": "{d} FULL JOIN {p} ON {key} WHERE {g}",
    "later inner join": "{d} JOIN {p} ON {key} JOIN profiles AS {r} ON {r}.customer_id = {customer} AND {g}",
}
_FALSE_JOINS = {
    "no guard": "{d} JOIN {p} ON {key}",
    "preserved, on": "{p} LEFT JOIN {d} ON {key} AND {g}",
    "right preserved, on": "{d} RIGHT JOIN {p} ON {key} AND {g}",
    "full, on": "{d} FULL JOIN {p} ON {key} AND {g}",
    "left, where or null": "{d} LEFT JOIN {p} ON {key} WHERE {g} OR {id} IS NULL",
    "later left join": (
        "{d} JOIN {p} ON {key} LEFT JOIN profiles AS {r} ON {r}.customer_id = {customer} AND {g}"
    ),
    "another table's availability": (
        "{d} JOIN {p} ON {key} JOIN profiles AS {r} ON {r}.customer_id = {customer} "
        "AND {r}.available_at <= {time}"
    ),
}


def pairs(draft):
    """Joins each decision to the payments meant to be known by then: a FROM text and its row."""
    left, right, row, key = sides(draft)
    if draft.chance(0.7):
        join = draft.choose(_JOINS, _FALSE_JOINS)
        bound = guard(draft, row) if "{g}" in join else ""
        source = join.format(d=left, p=right, key=key, g=bound, r=draft.name("r"), **row)
    else:
        source, row = _guarded_later(draft, f"{left} JOIN {right} ON {key}", row)
    for _ in range(draft.pick(0, 0, 0, 1, 2)):
        source, row = step(draft, select(draft, row, source), bounded=True).read(draft)
    return source, row


def _guarded_later(draft, joined, row):
    if draft.chance(0.3):
        source, row = select(draft, row | {"known": guard(draft, row)}, joined).read(draft)
        test = draft.choose({"flag, then filter": "{}"}, {"flag, filtered wrongly": "{} IS NOT NULL"})
        return f"{source} WHERE {test.format(row.pop('known'))}", row
    rows = select(draft, row, joined, rename=draft.chance(0.3))
    draft.shapes.append("join, then guard")
    source, row = (step(draft, rows) if draft.chance(0.5) else rows).read(draft)
    return f"{source} WHERE {guard(draft, row)}", row
