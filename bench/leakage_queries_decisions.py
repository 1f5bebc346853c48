"""Generated features that pass between decisions: joined back, pooled, united, or read from stored tables."""

from analysis.leakage import Snapshot, TableFacts
from bench.leakage_queries_guards import guard
from bench.leakage_queries_rows import sides

_COLUMNS = "payment_id, customer_id, amount, available_at"
_VALUES = ", ".join(f"p.{name}" for name in _COLUMNS.split(", "))
_NEWEST = "QUALIFY row_number() OVER (PARTITION BY {} ORDER BY available_at DESC NULLS LAST, payment_id) = 1"
_MERGE = (
    "MERGE INTO {t} AS b USING payments AS p ON b.{key} = p.{key} {matched}"
    f"WHEN NOT MATCHED THEN INSERT ({_COLUMNS}) VALUES ({_VALUES})"
)
_UPDATE = "WHEN MATCHED THEN UPDATE SET amount = p.amount, available_at = p.available_at "
_COPY = f"SELECT {_COLUMNS} FROM payments"

# What each kind of stored table holds, given the payments that have arrived.
STORED = {
    "every_payment": _COPY,
    "last_payment": f"{_COPY} {_NEWEST.format('customer_id')}",
    "versions": (
        f"SELECT {_COLUMNS}, available_at AS dbt_valid_from, lead(available_at) "
        f"OVER (PARTITION BY customer_id "
        "ORDER BY available_at) AS dbt_valid_to FROM payments WHERE available_at IS NOT NULL"
    ),
}


def _by_entity(draft, right, entity, wrong):
    """Picks an option. Those by entity are right only where each customer has one decision."""
    return draft.choose(right | entity, wrong) if draft.is_single else draft.choose(right, wrong | entity)


def _totals(draft, keys, where=""):
    """Builds a table of each group's known payments, with the given columns of the decisions."""
    _, right, row, _ = sides(draft, with_decisions=False)
    row |= {"time": "d.prediction_time"}
    total = draft.pick("sum({amount})", "max({amount})", "count({id})", "count(*)").format(**row)
    items = ", ".join(f"{value} AS {name}" for name, value in keys.items())
    return (
        f"SELECT {items}, {total} AS f FROM decisions AS d {draft.pick('', 'LEFT ')}JOIN {right} "
        f"ON {row['customer']} = d.customer_id AND {guard(draft, row)} {where} "
        f"GROUP BY {', '.join(keys.values())}"
    )


def _features(draft, keys):
    if not draft.choose({"one branch": False, "one branch again": False, "united segments": True}):
        return draft.table(_totals(draft, keys))
    halves = (_totals(draft, keys, f"WHERE d.region {test} 'north'") for test in ("=", "<>"))
    return draft.table(" UNION ALL ".join(halves))


def joined_back(draft):
    customer, time, day = "d.customer_id", "d.prediction_time", "CAST(d.prediction_time AS DATE)"
    keys = _by_entity(
        draft,
        {
            "by decision": ["d.decision_id"],
            "by entity and time": [customer, time],
            "by segment and time": ["d.region", time],
            "by row key": [f"concat(CAST({customer} AS TEXT), '|', CAST({time} AS TEXT))"],
            "by hashed key": [f"md5(CAST({customer} AS TEXT) || coalesce(CAST({time} AS TEXT), ''))"],
        },
        {"by entity": [customer], "by row key with no time": [f"CAST({customer} AS TEXT)"]},
        {"by segment": ["d.region"], "by segment and day": ["d.region", day]},
    )
    keys = {f"k{at}": key for at, key in enumerate(keys)}
    finer = {"own": time} if draft.chance(0.25) else {}
    features, on = _features(draft, keys | finer), " AND ".join(f"a.{k} = {key}" for k, key in keys.items())
    form = draft.choose(
        {
            "joined back": "sum(a.f) AS f FROM decisions AS d LEFT JOIN {a} AS a ON {on} GROUP BY 1",
            "rows joined back": "a.f FROM {a} AS a JOIN decisions AS d ON {on}",
            "looked up": "(SELECT sum(a.f) FROM {a} AS a WHERE {on}) AS f FROM decisions AS d",
            "tested": (
                "1 AS f FROM decisions AS d WHERE EXISTS (SELECT 1 FROM {a} AS a WHERE {on} AND a.f % 2 = 1)"
            ),
            "semi joined back": "1 AS f FROM decisions AS d SEMI JOIN {a} AS a ON {on} AND a.f % 2 = 1",
        }
    )
    return "SELECT d.decision_id, " + form.format(a=features, on=on)


def across_decisions(draft):
    names = ("decision_id", "customer_id", "region", "prediction_time")
    features = _features(draft, {name: f"d.{name}" for name in names})
    own, order = "PARTITION BY customer_id", "ORDER BY prediction_time"
    value = _by_entity(
        draft,
        {
            "previous decision": f"lag(f) OVER ({own} {order})",
            "segment so far": f"sum(f) OVER (PARTITION BY region {order})",
            "peers at the time": "sum(f) OVER (PARTITION BY region, prediction_time)",
            "earlier decisions": (
                "(SELECT sum(e.f) FROM {a} AS e WHERE e.prediction_time <= a.prediction_time)"
            ),
        },
        {"next decision": f"lead(f) OVER ({own} {order})", "all of an entity": f"sum(f) OVER ({own})"},
        {
            "whole segment": "sum(f) OVER (PARTITION BY region)",
            "rank among all": "rank() OVER (ORDER BY f)",
            "segment in a subquery": "(SELECT sum(e.f) FROM {a} AS e WHERE e.region = a.region)",
        },
    )
    return f"SELECT decision_id, {value.format(a=features)} AS f FROM {features} AS a"


def with_nulls(draft):
    total = draft.choose(
        {
            "else zero, declared": "sum(CASE WHEN {g} THEN p.payment_id ELSE 0 END)",
            "else zero, filled after": "coalesce(sum(CASE WHEN {g} THEN p.amount ELSE 0 END), 0)",
            "else zero, tested": "sum(CASE WHEN {g} AND p.amount > 9 THEN p.amount ELSE 0 END)",
        },
        {"else zero, nullable": "sum(CASE WHEN {g} THEN p.amount ELSE 0 END)"},
    ).format(g="p.available_at <= d.prediction_time")
    return (
        f"SELECT d.decision_id, {total} AS f FROM decisions AS d LEFT "
        f"JOIN payments AS p USING (customer_id) GROUP BY 1"
    )


def _stored(draft):
    """Adds the file that fills a table, and returns the table's name and a condition on its rows."""
    name = draft.name("stored")
    merge = {"t": name, "matched": _UPDATE}
    snapshot = TableFacts(name, snapshot=Snapshot(updated_at="available_at"))
    open_ended = "(s.dbt_valid_to IS NULL OR s.dbt_valid_to > d.prediction_time)"
    holds, sql, facts, condition = draft.choose(
        {
            "inserted": ("every_payment", f"INSERT INTO {name} ({_COLUMNS}) {_COPY}", None, "TRUE"),
            "merged, adding": (
                "every_payment",
                _MERGE.format(t=name, key="payment_id", matched=""),
                None,
                "TRUE",
            ),
            "merged by its key": ("every_payment", _MERGE.format(key="payment_id", **merge), None, "TRUE"),
            "incremental by its key": (
                "every_payment",
                _COPY,
                TableFacts(name, replaced_by=("payment_id",)),
                "TRUE",
            ),
            "snapshot as it stood": ("versions", _COPY, snapshot, open_ended),
        },
        {
            "merged by entity": ("last_payment", _MERGE.format(key="customer_id", **merge), None, "TRUE"),
            "incremental by entity": (
                "last_payment",
                _COPY,
                TableFacts(name, replaced_by=("customer_id",)),
                "TRUE",
            ),
            "current version": ("versions", _COPY, snapshot, "s.dbt_valid_to IS NULL"),
            "closed versions": ("versions", _COPY, snapshot, "s.dbt_valid_to > d.prediction_time"),
        },
    )
    draft.files.append((name, sql, facts))
    draft.stored.append(f"{name} AS (SELECT * FROM {holds})")
    for _ in range(draft.pick(0, 0, 1, 2)):
        name, copied = draft.name("stored"), f"SELECT * FROM {name}"
        draft.files.append(
            (name, draft.pick(f"INSERT INTO {name} BY NAME ", f"CREATE TABLE {name} AS ") + copied, None)
        )
        draft.stored.append(f"{name} AS ({copied})")
    return name, condition


def from_stored(draft):
    table, condition = _stored(draft)
    bound = draft.choose(
        {"stored, guarded": "s.available_at <= d.prediction_time"}, {"stored, unguarded": "TRUE"}
    )
    return (
        f"SELECT d.decision_id, sum(s.amount) AS f "
        f"FROM decisions AS d {draft.pick('', 'LEFT ')}JOIN {table} AS s "
        f"ON s.customer_id = d.customer_id AND {bound} AND {condition} GROUP BY 1"
    )


def from_array(draft):
    fields = "{'amount': amount, 'seen': available_at, 'paid': paid_at}"
    table = draft.table(f"SELECT customer_id, array_agg({fields}) AS events FROM payments GROUP BY 1")
    time = draft.choose({"elements guarded": "e.seen"}, {"elements by event time": "e.paid"})
    rest = draft.pick(
        (
            "(SELECT sum(e.amount) FROM unnest(h.events) AS u(e) WHERE {g}) AS f "
            "FROM decisions AS d LEFT JOIN {h}"
        ),
        (
            "sum(e.amount) AS f FROM decisions AS d JOIN {h} CROSS "
            "JOIN unnest(h.events) AS u(e) WHERE {g} GROUP BY 1"
        ),
    )
    joined = f"{table} AS h ON h.customer_id = d.customer_id"
    return "SELECT d.decision_id, " + rest.format(g=f"{time} <= d.prediction_time", h=joined)
