"""Generates dbt-shaped projects and their edits, for `bench.changes_differential`.

A project is a series of named choices, such as how a dimension is de-duplicated or where a step lives. An
edit makes one or two of them differently. Whether that is harmful is left to the database to show.
"""

import re
from dataclasses import dataclass
from random import Random

SOURCES = {
    "raw_orders": "id INT, customer_id INT, store INT, status TEXT, cents INT, day INT",
    "raw_archive": "id INT, customer_id INT, store INT, status TEXT, cents INT, day INT",
    "raw_customers": "customer_id INT, region TEXT, tier TEXT, score INT, updated INT",
    "raw_leads": "customer_id INT, region TEXT, tier TEXT, score INT, updated INT",
    "raw_payments": "id INT, order_id INT, method TEXT, cents INT",
    "raw_rates": "store INT, day INT, rate INT",
}
REFACTORS = ("renamed", "reordered", "moved")  # The kinds of choice that are meant to change no result.

_REFERENCE = re.compile(r"<(\w+)>")


def source_rows(random):
    """Draws the sources' rows, with nulls, repeated keys, whole duplicates and keys that match nothing."""

    def some(*values):
        return None if random.random() < 0.1 else random.choice(values)

    def order(number):
        status = some("paid", "paid", "Paid", "open", "void")
        return number, some(*range(14)), some(1, 2, 3), status, some(*range(50, 900, 50)), some(1, 2, 3, 4)

    def customer(updated):
        return some(*range(2, 16)), some("n", "N", "s"), some("gold", "free"), some(1, 2, 3, 4), updated

    rows = {
        "raw_orders": [order(n) for n in range(60)],
        "raw_archive": [order(n) for n in range(100, 115)],
        "raw_customers": [customer(n) for n in range(36)],
        "raw_leads": [customer(n) for n in range(50, 70)],
        "raw_payments": [(n, some(*range(66)), some("card", "cash"), some(100, 250, 400)) for n in range(80)],
        "raw_rates": [(some(1, 2, 3), some(1, 2, 3, 4), some(1, 2, 3)) for _ in range(20)],
    }
    rows["raw_archive"] += random.sample(rows["raw_orders"], 4)
    return {name: table + random.sample(table, 2 * (name != "raw_orders")) for name, table in rows.items()}


@dataclass(frozen=True)
class Model:
    sql: str  # As dbt compiles it.
    parents: tuple[str, ...]
    is_ephemeral: bool


class Project:
    def __init__(self, seed, changed=None):
        self.seed, self.changed = seed, changed or {}
        self.choices = {}  # By name: its kind, the option taken and how many there are.
        self.steps = {}  # By name, in order: its SQL, in which `<name>` reads another, and where it lives.
        for layer in (_staging, _dimensions, _intermediate, _marts):
            layer(self)
        self.models = {
            name: self._compiled(name) for name, (_, place) in self.steps.items() if place != "cte"
        }

    def pick(self, kind, name, *options):
        """Makes a choice. The first option is the usual one."""
        random = Random(f"{self.seed} {name}")
        drawn = 0 if random.random() < 0.4 else random.randrange(len(options))
        self.choices[name] = kind, (taken := self.changed.get(name, drawn)), len(options)
        return options[taken]

    def add(self, name, sql, places=("table",)):
        if self.pick("renamed", f"{name} alias", False, True):
            sql = re.sub(r"\b([ocpr])\b", r"\1_rows", sql)
        self.steps[name] = sql, self.pick("moved", f"{name} place", *places)

    def where(self, name, *conditions):
        kept = [each for each in conditions if each]
        kept = kept[:: self.pick("reordered", f"{name} conditions", 1, -1)] if kept[1:] else kept
        return f" where {' and '.join(kept)}" if kept else ""

    def listing(self, name, *items):
        kept = [each for each in items if each]
        return ", ".join(kept[:: self.pick("reordered", f"{name} columns", 1, -1)])

    def edited(self, random):
        """Returns an edit's kind and the edited project. A near-refactor slips an edit into a refactor."""
        open_choices = {name: choice for name, choice in self.choices.items() if choice[2] > 1}
        by_kind = {}
        for name, (kind, _, _) in open_choices.items():
            by_kind.setdefault(kind, []).append(name)
        kind = random.choice([*by_kind, "moved", "moved", "near-refactor", "near-refactor", "two edits"])
        real = [name for name, choice in open_choices.items() if choice[0] not in REFACTORS]
        if kind == "near-refactor":
            names = [random.choice(by_kind["moved"])]
            step = names[0].split()[0]
            near = {step, *(name for name, (sql, _) in self.steps.items() if f"<{step}>" in sql)}
            names.append(random.choice([name for name in real if name.split()[0] in near] or real))
        else:
            names = random.sample(real, 2) if kind == "two edits" else [random.choice(by_kind[kind])]
        changed = {}
        for name in names:
            _, taken, options = self.choices[name]
            changed[name] = (taken + random.randrange(1, options)) % options
        return kind, Project(self.seed, changed)

    def _compiled(self, name):
        ctes, sql, parents = self._rendered(name)
        return Model(_with({**self._pasted(parents), **ctes}, sql), parents, self._place(name) == "ephemeral")

    def _pasted(self, parents):
        """Returns the ephemeral models among the parents and above them, as the CTEs that dbt puts first."""
        pasted = {}
        for parent in (name for name in parents if self._place(name) == "ephemeral"):
            ctes, sql, above = self._rendered(parent)
            pasted |= {**self._pasted(above), f"__dbt__cte__{parent}": _with(ctes, sql)}
        return pasted

    def _rendered(self, name):
        """Returns a model's CTEs, its last query and its parents."""
        ctes, parents = {}, {}
        style = self.pick("renamed", f"{name} style", "{}_in", "{}_base", None)

        def reference(found):
            step = found[1]
            if self._place(step) == "cte":
                ctes.setdefault(f"{step}_step", _REFERENCE.sub(reference, self.steps[step][0]))
                return f"{step}_step"
            parents[step] = None
            table = f"__dbt__cte__{step}" if self._place(step) == "ephemeral" else f"shop.main.{step}"
            if style:
                ctes[style.format(step)] = f"select * from {table}"
            return style.format(step) if style else table

        sql = _REFERENCE.sub(reference, self.steps[name][0])
        if style:
            ctes["final"], sql = sql, "select * from final"
        return ctes, sql, tuple(parents)

    def _place(self, step):
        return self.steps[step][1] if step in self.steps else "table"


def _with(ctes, sql):
    head = ",\n".join(f"{name} as (\n{body}\n)" for name, body in ctes.items())
    return f"with {head}\n{sql}" if ctes else sql


_ANYWHERE = ("table", "cte", "ephemeral")


def _staging(project):
    pick = project.pick
    project.filtered_in = pick("filter moved", "stg_orders void", "staging", "intermediate", "nowhere")
    project.scaled_in = pick("expression moved", "stg_orders scale", "staging", "intermediate")
    items = project.listing(
        "stg_orders",
        "id as order_id",
        pick("join key", "stg_orders customer", "customer_id", "coalesce(customer_id, 2) as customer_id"),
        "store",
        pick("join key", "stg_orders day", "day", "least(day, 3) as day"),
        pick("expression", "stg_orders status", "lower(status) as status", "status"),
        pick("expression", "stg_orders cents", "cents", "coalesce(cents, 0)", "(cents + 50)")
        + (" * 2" if project.scaled_in == "staging" else "")
        + " as amount",
        pick("column added", "stg_orders extra", "", "id % 3 as batch", "'web' as channel"),
    )
    where = project.where(
        "stg_orders",
        "status <> 'void'" * (project.filtered_in == "staging"),
        pick(
            "filter", "stg_orders filter", "", "cents > 100", "cents > 200", "cents >= 200", "day is not null"
        ),
    )
    archive = "(select * from <raw_orders> {} select * from <raw_archive>)"
    source = pick("repointed", "stg_orders source", "<raw_orders>", "<raw_archive>", archive)
    source = source.format(pick("de-duplication", "stg_orders union", "union", "union all"))
    project.add("stg_orders", f"select {items} from {source} o{where}")

    cents = pick("expression", "stg_payments cents", "cents", "cents - 10", "nullif(cents, 100)")
    where = project.where("stg_payments", pick("filter", "stg_payments filter", "", "method = 'card'"))
    distinct = pick("de-duplication", "stg_payments distinct", "", "distinct ")
    sql = f"select {distinct}id as payment_id, order_id, method, {cents} as paid from <raw_payments>{where}"
    project.add("stg_payments", sql, _ANYWHERE)

    items = project.listing(
        "stg_customers",
        pick("join key", "stg_customers key", "customer_id", "customer_id // 2 * 2 as customer_id"),
        pick("expression", "stg_customers region", "region", "upper(region) as region"),
        pick("expression", "stg_customers tier", "tier", "coalesce(tier, 'free') as tier"),
        pick("expression", "stg_customers score", "score", "score * 10 as score"),
        "updated",
        pick("column added", "stg_customers extra", "", "updated % 2 as wave"),
    )
    source = pick("repointed", "stg_customers source", "<raw_customers>", "<raw_leads>")
    where = project.where("stg_customers", pick("filter", "stg_customers filter", "", "score > 1"))
    project.add("stg_customers", f"select {items} from {source}{where}", _ANYWHERE)


def _dimensions(project):
    pick, history = project.pick, "<stg_customers> c"
    key = pick("grain", "latest_customers key", "customer_id", "customer_id, region")
    newest = pick("expression", "latest_customers order", "updated desc", "updated")
    rank = pick("de-duplication", "latest_customers rank", "row_number()", "rank()")
    first = pick("de-duplication", "latest_customers first", "= 1", "<= 1", "< 2", "<= 2", "< 3")
    window, columns = (
        f"{rank} over (partition by {key} order by {newest})",
        "customer_id, region, tier, score",
    )
    sql = pick(
        "de-duplication",
        "latest_customers way",
        f"select {columns} from {history} qualify {window} {first}",
        f"select {columns} from (select *, {window} as n from {history}) r where n {first}",
        f"select distinct on ({key}) {columns} from {history} order by {key}, {newest}",
        f"select customer_id, max(region) as region, min(tier) as tier, sum(score) as score from {history}"
        f" group by {key}",
        f"select newest.* from (select arg_max(c, updated) as newest from {history} group by {key})",
        f"select distinct {columns} from {history}",
        f"select {columns} from {history}",
    )
    project.add("latest_customers", sql, _ANYWHERE)

    label = pick("expression", "dim_customers label", "tier", "upper(tier)", "tier || region")
    key = pick("join key", "dim_customers key", "customer_id", "least(customer_id, 9) as customer_id")
    where = project.where("dim_customers", pick("filter", "dim_customers filter", "", "tier = 'gold'"))
    sql = f"select {key}, region, score, {label} as segment from <latest_customers>{where}"
    project.add("dim_customers", sql)

    more = pick("grain", "dim_rates column", "", ", rate > 1 as is_high", ", store + 1 as next_store")
    rate = pick("expression", "dim_rates rate", "max(rate)", "min(rate)")
    grouping = pick("de-duplication", "dim_rates way", "all", "all having count(*) > 1")
    sql = f"select store, day{more}, {rate} as rate from <raw_rates> group by {grouping}"
    project.add("dim_rates", sql, _ANYWHERE)


def _intermediate(project):
    pick = project.pick
    by = pick("grain", "order_payments key", "order_id", "order_id, method", "rollup (order_id)")
    count = pick("expression", "order_payments count", "count(*)", "count(paid)", "count(distinct method)")
    sql = f"select order_id, sum(paid) as paid, {count} as payments from <stg_payments> group by {by}"
    project.add("order_payments", sql, _ANYWHERE)

    gold = pick("filter moved", "orders gold", "", "on", "where")
    kind = pick("join", "orders customers", "left join", "join", "full join")
    joins = [
        f"{kind} <dim_customers> c on o.customer_id = c.customer_id" + " and c.score > 1" * (gold == "on"),
        "left join <dim_rates> r on "
        + pick(
            "join", "orders rates", "r.store = o.store and r.day = o.day", "r.store = o.store", "r.day = 1"
        ),
        pick("join", "orders payments", "left join", "join")
        + " <order_payments> p on p.order_id = o.order_id",
    ]
    joins[1:] = joins[1:][:: pick("reordered", "orders joins", 1, -1)]
    items = project.listing(
        "orders",
        *("o.order_id", "o.customer_id", "o.store", "o.day", "o.status"),
        "o.amount" + " * 2 as amount" * (project.scaled_in == "intermediate"),
        pick("expression", "orders segment", "c.segment", "c.region as segment", "'any' as segment"),
        pick("expression", "orders paid", "p.paid", "coalesce(p.paid, 0) as paid"),
        pick("column added", "orders rate", "", "r.rate"),
    )
    void = "o.status <> 'void'" * (project.filtered_in == "intermediate")
    where = project.where("orders", void, "c.score > 1" * (gold == "where"))
    project.add("orders", f"select {items} from <stg_orders> o {' '.join(joins)}{where}")

    status = pick("filter", "paid_orders status", "status = 'paid'", "status <> 'open'", "amount > 300")
    source = pick("repointed", "paid_orders source", "<orders>", "<stg_orders>")
    project.add("paid_orders", f"select * from {source} where {status}", _ANYWHERE)


def _marts(project):
    pick = project.pick
    more = pick("grain", "revenue column", "", "store, ", "day, ")
    total = pick("expression", "revenue total", "sum(amount)", "sum(amount) // 100", "sum(distinct amount)")
    source = pick("repointed", "revenue source", "<paid_orders>", "<orders>")
    sql = f"select customer_id, {more}{total} as total, count(*) as orders from {source} group by all"
    project.add("revenue", sql, ("table", "ephemeral"))

    rows = pick("expression", "totals count", "count(*)", "count(1)", "sum(1)")
    project.add("totals", f"select {rows} as n, max(paid) as most, sum(amount) as total from <orders>")
    project.add("volume", "select n, 'all' as scope from <totals>")

    window = pick("expression", "ranked window", "partition by store", "partition by day", "")
    sql = (
        f"select order_id, count(*) over () as peers, row_number() over ({window} order by order_id) as nth,"
        " sum(amount) over (partition by customer_id) as lifetime from <paid_orders>"
    )
    project.add("ranked", sql)

    has = pick("filter", "customers test", "exists", "not exists")
    sql = (
        f"select c.customer_id, c.segment, r.total, {has} (select 1 from <stg_payments>) as is_live,"
        " (select count(*) from <stg_orders> o where o.customer_id = c.customer_id) as placed"
        " from <dim_customers> c left join <revenue> r using (customer_id)"
    )
    project.add("customers", sql)

    columns = pick("grain", "activity columns", "store, status", "store, status, day", "*")
    project.add("activity", f"select distinct {columns} from <stg_orders>", _ANYWHERE)
    union = pick("de-duplication", "places union", "union", "union all", "except")
    project.add(
        "places", f"select store from <activity> {union} select score from <dim_customers>", _ANYWHERE
    )

    limit = pick("filter", "summary limit", "", " order by c.segment limit 2")
    sql = (
        "select c.segment, sum(c.total) as total, count(*) as people, max(p.n) as places from <customers> c"
        f" left join (select count(*) as n from <places>) p on true group by 1{limit}"
    )
    project.add("summary", sql)
