"""Generates dbt-shaped shops for `bench.measuring`, in SQL that DuckDB and PostgreSQL both run.

In a model's text, `<name>` reads a model, `[name]` a source, and `money(column)` calls the project's macro.
"""

import re
from dataclasses import dataclass, replace
from random import Random

DAYS, LAST_DAY = 70, "2026-03-01"
LATE_DAYS, LATE_FROM = 4, "2026-02-26"  # An incident's orders from then on arrive after its deploy.
SOURCES = ("orders", "archive", "payments", "refunds", "customers", "items")
INPUTS = ("order_count", "spent", "basket")  # What the serving model reads of `features`.
METRICS = {
    "Revenue": ("fct_orders.amount", "select day, sum(amount) as revenue from <fct_orders> group by day"),
    "Orders": ("daily.order_count", "select day, sum(order_count) as orders from <daily> group by 1"),
    "Average basket": ("fct_orders.amount", "select day, avg(amount) as basket from <fct_orders> group by 1"),
}
# What an incremental `fct_orders` adds on later runs, with its configuration.
_REPLACING = "incremental_strategy='delete+insert', unique_key='order_id'"
INCREMENTS = {
    "watermark": ("incremental_strategy='append'", "and o.day > (select max(day) from {{ this }})"),
    "lookback": (_REPLACING, "and o.day >= (select coalesce(max(day), '2000-01-01') - 1 from {{ this }})"),
    "window": (_REPLACING, f"and o.day >= date '{LATE_FROM}'"),
}


def source_tables(dialect, seed, orders):
    """Returns each source's query. They hold nulls, rows loaded twice, tied versions and unmatched keys."""

    def draw(salt, below, of="n"):
        text = f"{of} || '-{seed}-{salt}'"
        hashed = f"hash({text})" if dialect == "duckdb" else f"(hashtext({text}) & 2147483647)"
        return f"cast({hashed} % {below} as int)"

    def one_of(salt, words):
        values = ", ".join("null" if word == "-" else f"'{word}'" for word in words.split())
        return f"(array[{values}])[1 + {draw(salt, len(words.split()))}]"

    def numbers(last, first=1):
        return f"(select cast(n as int) as n from generate_series({first}, {last}) as t (n)) as numbers"

    people = orders // 12
    order = f"""select n as id, case when {draw(1, 50)} > 0 then {draw(2, people + 9)} end as customer_id,
        timestamp '{LAST_DAY}' - n % {DAYS} * interval '1 day'
        + {draw(3, 1440)} * interval '1 minute' as placed_at,
        {one_of(4, "DE DE DE US US US US FR FR GB GB -")} as country, {one_of(5, "ios web web")} as channel,
        {one_of(6, "paid paid paid paid Paid Paid Paid shipped shipped void")} as status,
        {draw(7, 70)} = 0 as is_test"""
    payments = f"""select n as id, 1 + n % {orders + orders // 40} as order_id,
        case when {draw(8, 60)} > 0 then 500 + {draw(9, 7000)} end as cents,
        {one_of(10, "card card card cash cash gift gift -")} as method,
        case when {draw(11, 40)} = 0 then 'failed' else 'ok' end as state from {numbers(orders * 5 // 4)}"""
    return {
        "orders": f"{order} from {numbers(orders)} where n % 25 > 0",
        "archive": f"{order} from {numbers(orders)} where n % 25 = 0 or n % 101 = 0",
        "payments": f"with p as ({payments}) select * from p union all select * from p where id % 90 = 0",
        "refunds": f"""select n as id, 1 + {draw(12, orders)} as order_id, 100 + {draw(13, 2000)} as cents,
            {one_of(14, "late broken -")} as reason from {numbers(orders // 15)}""",
        "customers": f"""select n as version_id, n % {people} as id, {one_of(15, "gold free free -")} as tier,
            {one_of(16, "north North south")} as region, date '2025-01-01' + {draw(17, 30)} as updated_on
            from {numbers(people * 2)}""",
        "items": f"""select n as id, 1 + n % {orders} as order_id, 1 + {draw(18, 4)} as quantity,
            cast({draw(19, 900)} as float8) / 7 as weight from {numbers(orders * 3 // 2)}""",
    }


@dataclass(frozen=True)
class Shop:
    prefix: str  # Of its models' names, which lets many shops share one dbt project.
    schema: str  # Of its sources.
    texts: dict  # By model, each after those that it reads, and the macro's under "money".
    places: dict  # Each model's materialization.
    increment: str  # A key of INCREMENTS, if `fct_orders` is incremental.

    def parents(self, model):
        return list(dict.fromkeys(re.findall(r"<(\w+)>", self.texts[model])))

    def below(self, models):
        found = set(models)
        for model in self.places:
            found |= {model} if found.intersection(self.parents(model)) else set()
        return [model for model in self.places if model in found]

    def edited(self, replacements):
        """Returns the shop with those replacements made, or None if it lacks a text that they look for."""
        texts = dict(self.texts)
        for name, old, new in replacements:
            if old not in texts[name]:
                return None
            texts[name] = texts[name].replace(old, new)
        return replace(self, texts=texts)

    def template(self, model):
        """Returns the model's file."""
        text = re.sub(r"<(\w+)>", rf"{{{{ ref('{self.prefix}\1') }}}}", self.texts[model])
        text = re.sub(r"\[(\w+)]", rf"{{{{ source('{self.schema}', '\1') }}}}", text)
        text = re.sub(r"money\((\w+)\)", rf"{{{{ {self.prefix}money('\1') }}}}", text)
        config = f"materialized='{self.places[model]}'"
        if self.places[model] == "incremental":
            more, condition = INCREMENTS[self.increment]
            config += f", {more}"
            text += f"\n{{% if is_incremental() %}}\n{condition}\n{{% endif %}}"
        return f"{{{{ config({config}) }}}}\n{text}\n"

    def macro(self):
        body = self.texts["money"].replace("@", "{{ column }}")
        return f"{{% macro {self.prefix}money(column) %}}{body}{{% endmacro %}}\n"

    def sql(self, model):
        """Renders a model without dbt, as on a first run."""
        text = re.sub(r"<(\w+)>", rf"shop.main.{self.prefix}\1", self.expanded(model))
        return re.sub(r"\[(\w+)]", rf"shop.{self.schema}.\1", text)

    def expanded(self, model):
        """Returns a model's text with the macro written out."""
        return re.sub(
            r"money\((\w+)\)", lambda call: self.texts["money"].replace("@", call[1]), self.texts[model]
        )

    def metric(self, name, place=""):
        return re.sub(r"<(\w+)>", rf"{place}{self.prefix}\1", METRICS[name][1])


def generated_shop(seed, prefix, schema, dialect, increment=""):
    pick = Random(f"shop {seed}").choice
    archive = pick(["", " union all select * from [archive]", " union select * from [archive]"])
    latest = "updated_on desc" + pick([", version_id desc"] * 3 + [""])  # Without the id, versions tie.
    ranked = f"row_number() over (partition by id order by {latest})"
    customers = [
        f"with ranked as (select *, {ranked} as newest from [customers])\n"
        "select id as customer_id, tier, lower(region) as region from ranked where newest = 1 and id >= 0",
        "select * from (select distinct on (id) id as customer_id, tier, lower(region) as region\n"
        f"from [customers] where id >= 0 order by id, {latest}) as latest",
        "select id as customer_id, tier, lower(region) as region from [customers] where id >= 0\n"
        f"qualify {ranked} = 1",
    ]
    loaded_once = [
        "select distinct * from [payments]",
        "select * from (select *, row_number() over (partition by id order by order_id) as copy\n"
        "from [payments]) as numbered where copy = 1",
        "select * from [payments]",
    ]
    sequence = "row_number() over (partition by o.customer_id order by o.day{}) as nth,"
    extra = pick(
        [
            *("", "", sequence.format(""), sequence.format(", o.order_id")),
            "sum(p.total) over (partition by o.customer_id order by o.day) as spent_so_far,",
        ]
    )
    methods = pick(["", "", ", string_agg(distinct method, ',' order by method) as methods"])
    texts = {
        "money": pick(
            ["cast(@ / 100.0 as numeric(16, 2))", "cast(@ as float8) / 100.0", "round(@ / 100.0, 2)"]
        ),
        "stg_orders": f"""with source as (select * from [orders]{archive}),
renamed as (
    select id as order_id, customer_id, cast(placed_at as date) as day, country, channel,
        lower(status) as status
    from source where not is_test
)
select * from renamed""",
        "stg_payments": f"""with payments as ({pick(loaded_once)})
select id as payment_id, order_id, coalesce(method, 'other') as method, money(cents) as amount
from payments where state = 'ok'""",
        "stg_refunds": "select id as refund_id, order_id, reason, money(cents) as refunded\n"
        "from [refunds] where cents > 0",
        "stg_customers": pick(customers[: 3 if dialect == "duckdb" else 2]),
        "stg_items": "select id as item_id, order_id, quantity, weight from [items] where quantity > 0",
        "int_payments": f"""with movements as (
    select order_id, method, amount from <stg_payments>
    union all
    select order_id, 'refund', -refunded from <stg_refunds>
)
select order_id, sum(amount) as total, count(*) as movements,
    sum(case when method = 'gift' then amount else 0 end) as gifted{methods}
from movements where order_id is not null group by order_id""",
        "int_items": "select order_id, sum(quantity) as units, avg(weight) as weight\n"
        "from <stg_items> where order_id > 0 group by 1",
        "fct_orders": f"""with orders as (select * from <stg_orders>),
{prefix}int_payments as (select * from <int_payments>),
customers as (select * from <stg_customers>)
select o.order_id, o.customer_id, o.day, o.country, o.channel, c.tier, {extra}
    coalesce(p.total, 0) as amount, p.gifted, i.units, i.weight
from orders as o
left join {prefix}int_payments as p on p.order_id = o.order_id
{pick(["left join", "join"])} customers as c on c.customer_id = o.customer_id
{pick(["left join", "join"])} <int_items> as i on i.order_id = o.order_id
where o.status <> 'void'""",
        "daily": "select day, country, count(*) as order_count, sum(amount) as revenue,\n"
        "count(distinct customer_id) as buyers from <fct_orders> group by 1, 2",
        "features": """with history as (
    select customer_id, count(*) as order_count, sum(amount) as spent, avg(amount) as basket,
        max(day) as last_day
    from <fct_orders> group by customer_id
)
select c.customer_id, c.region, coalesce(h.order_count, 0) as order_count, h.spent, h.basket, h.last_day
from <stg_customers> as c left join history as h using (customer_id)""",
    }
    by_layer = {"stg": ["view"] * 3 + ["table", "ephemeral"], "int": ["ephemeral", "view", "table"]}
    places = {name: pick(by_layer.get(name[:3], ["table", "table", "view"])) for name in list(texts)[1:]}
    places["fct_orders"] = "incremental" if increment else "table"
    return Shop(prefix, schema, texts, places, increment)
