"""The edits that `bench.measuring` makes to a shop. What each one does is left to the database to show."""

from dataclasses import dataclass

ORDERS, PAYMENTS, REFUNDS, CUSTOMERS = "stg_orders", "stg_payments", "stg_refunds", "stg_customers"
ITEMS, TOTALS, UNITS, FACTS = "stg_items", "int_payments", "int_items", "fct_orders"


@dataclass(frozen=True)
class Edit:
    kind: str
    replacements: tuple  # Each is a model or the macro, a text in it, and what takes its place.

    @property
    def models(self):
        names = {name for name, _, _ in self.replacements}
        return names - {"money"} | ({PAYMENTS, REFUNDS} if "money" in names else set())


def _edit(kind, *parts):
    return Edit(kind, tuple(zip(parts[::3], parts[1::3], parts[2::3], strict=True)))


_WHERE = {
    ORDERS: "not is_test",
    PAYMENTS: "state = 'ok'",
    REFUNDS: "cents > 0",
    CUSTOMERS: "id >= 0",
    ITEMS: "quantity > 0",
    TOTALS: "order_id is not null",
    UNITS: "order_id > 0",
    FACTS: "o.status <> 'void'",
}
_CONDITIONS = {
    ORDERS: "country <> 'US'; channel = 'web'; status <> 'Paid'; country is not null; id % 97 > 0; id > 0;"
    " status <> 'void'; customer_id is not null",
    PAYMENTS: "method <> 'card'; cents >= 4500; cents >= 700; cents is not null; id > 0; id % 83 > 0",
    REFUNDS: "reason = 'late'; reason is not null; cents < 9000",
    CUSTOMERS: "tier = 'gold'; id % 50 > 0; region is not null",
    ITEMS: "quantity > 2; weight > 1; id is not null",
    TOTALS: "method <> 'cash'; method <> 'refund'; amount <> 0; amount < 74",
    UNITS: "quantity < 2; weight >= 0; item_id % 60 > 0",
    FACTS: "o.status = 'shipped'; c.tier = 'free'; o.day is not null; p.total > 0; o.country <> 'DE'",
}


def _filter(model, condition):
    return model, _WHERE[model], f"{_WHERE[model]} and {condition}"


_RENAMED = (TOTALS, "method, amount from", "method, gross as amount from")
_TOTAL = (TOTALS, "sum(amount) as total")
EDITS = (
    *(
        _edit("filter", *_filter(model, condition.strip()))
        for model, conditions in _CONDITIONS.items()
        for condition in conditions.split(";")
    ),
    _edit("filter", ORDERS, "where not is_test", "where (not is_test or channel = 'ios')"),
    _edit("filter", PAYMENTS, "state = 'ok'", "state <> 'failed'"),
    _edit("filter", FACTS, "o.status <> 'void'", "o.status in ('paid', 'shipped')"),
    _edit("expression", ORDERS, "cast(placed_at as", "cast(placed_at - interval '20 minutes' as"),
    _edit("expression", ORDERS, "day, country,", "day, coalesce(country, 'unknown') as country,"),
    _edit("expression", ORDERS, "lower(status)", "upper(status)"),
    _edit("expression", PAYMENTS, "money(cents) as", "money(cents) * 0.6 as"),
    _edit("expression", PAYMENTS, "money(cents) as", "round(money(cents)) as"),
    _edit("expression", PAYMENTS, "money(cents) as", "coalesce(money(cents), 0) as"),
    _edit("expression", PAYMENTS, "'other'", "'unknown'"),
    _edit("expression", REFUNDS, "money(cents) as", "money(cents) * 25 as"),
    _edit("expression", REFUNDS, "money(cents) as", "money(cents) * 1.19 as"),
    _edit("expression", CUSTOMERS, "lower(region)", "upper(region)"),
    _edit("expression", ITEMS, "quantity, weight", "quantity, weight / 1000 as weight"),
    _edit("expression", FACTS, "coalesce(p.total, 0)", "coalesce(p.total - p.gifted, 0)"),
    _edit("expression", FACTS, "coalesce(p.total, 0)", "p.total"),
    _edit("aggregate", *_TOTAL, "avg(amount) as total"),
    _edit("aggregate", *_TOTAL, "sum(distinct amount) as total"),
    _edit("aggregate", *_TOTAL, "sum(amount / 7) * 7 as total"),
    _edit("aggregate", UNITS, "avg(weight)", "sum(weight * quantity) / sum(quantity)"),
    _edit("aggregate", "daily", "count(*) as", "count(tier) as"),
    _edit("aggregate", "features", "avg(amount)", "avg(nullif(amount, 0))"),
    _edit("aggregate", "features", "coalesce(h.order_count, 0)", "h.order_count"),
    _edit("type", ITEMS, "quantity, weight", "quantity, cast(weight as numeric(10, 1)) as weight"),
    _edit("type", PAYMENTS, "id as payment_id", "cast(id as text) as payment_id"),
    _edit("type", *_TOTAL, "cast(sum(amount) as float8) as total"),
    _edit("join", FACTS, "left join customers", "join customers"),
    _edit("join", FACTS, "\njoin customers", "\nleft join customers"),
    _edit("join", "features", "left join history", "join history"),
    _edit("fan-out", UNITS, "group by 1", "group by order_id, item_id"),
    _edit("fan-out", TOTALS, "group by order_id", "group by order_id, method"),
    _edit("fan-out", CUSTOMERS, "newest = 1", "newest <= 2"),
    _edit("fan-out", CUSTOMERS, "partition by id", "partition by id, tier"),
    _edit("de-duplication", CUSTOMERS, "updated_on desc", "updated_on"),
    _edit("de-duplication", CUSTOMERS, "row_number()", "rank()"),
    _edit("de-duplication", PAYMENTS, "select distinct *", "select *"),
    _edit("de-duplication", PAYMENTS, "(select * from [payments])", "(select distinct * from [payments])"),
    _edit(
        "de-duplication", PAYMENTS, "partition by id order by order_id", "partition by order_id order by id"
    ),
    _edit("union", ORDERS, "union all", "union"),
    _edit("union", ORDERS, "[orders])", "[orders] union all select * from [archive])"),
    _edit("union", TOTALS, "union all", "union"),
    _edit("column", ORDERS, "country, channel,", "country, channel, placed_at,"),
    _edit("column", TOTALS, " count(*) as movements,", ""),
    _edit("macro", "money", "100.0", "1000.0"),
    _edit("macro", "money", "@", "(@ - 20)"),
    _edit("macro", "money", "@", "coalesce(@, 0)"),
    _edit("rename", PAYMENTS, "as amount", "as gross", *_RENAMED),
    _edit("rename", PAYMENTS, " as amount", " / 2 as gross", *_RENAMED),
    _edit("rename", UNITS, "as units", "as pieces", FACTS, "i.units", "i.pieces as units"),
    _edit("rename", *_TOTAL, "sum(amount) * 0.5 as net", FACTS, "p.total", "p.net"),
    _edit("moved", FACTS, "o.status <> 'void'", "true", *_filter(ORDERS, "lower(status) <> 'void'")),
    _edit("moved", FACTS, "o.status <> 'void'", "true", *_filter(ORDERS, "status = 'paid'")),
    _edit("moved", TOTALS, "-refunded", "refunded", REFUNDS, "money(cents) as", "-(money(cents)) as"),
    _edit(
        "moved",
        PAYMENTS,
        "money(cents) as",
        "cents as",
        TOTALS,
        "method, amount from",
        "method, money(amount) as amount from",
    ),
)
# Two culprits at once. Redundant ones drop the same rows, so that reverting either alone restores nothing.
PAIRS = (
    ("redundant", _filter(ORDERS, "country <> 'US'"), _filter(FACTS, "o.country <> 'US'")),
    (
        "redundant",
        _filter(PAYMENTS, "method in ('cash', 'gift')"),
        _filter(TOTALS, "method not in ('card', 'other')"),
    ),
    ("overlapping", _filter(ORDERS, "channel = 'ios'"), _filter(PAYMENTS, "method = 'cash'")),
    ("overlapping", _filter(PAYMENTS, "cents >= 6000"), _filter(TOTALS, "amount >= 50")),
)
