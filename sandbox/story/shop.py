"""A made-up shop with a dbt project and a warehouse, and the chapter in which it learns from incidents."""

import random
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from sandbox.story.records import TEAM, TRAINED_AT, Record, dashboard, dbt_model, entity, mlflow_model
from sandbox.story.stage import ANALYST, DATA_LEAD, Chapter, Story, StoryStep

DAYS_TO_PASS = 2
_HISTORY_DAYS = 45
_ROUTINE_EDITS = 28
_STG_PAYMENTS = "select id as payment_id, order_id, amount\nfrom raw_payments\nwhere amount >= {}"
_STG_ORDERS = "select id as order_id, customer_id, order_date\nfrom raw_orders\nwhere items <= {}"
_ORDERS = """select o.order_id, o.customer_id, o.order_date, {} as amount
from stg_orders as o
join stg_payments as p on p.order_id = o.order_id
group by o.order_id, o.customer_id, o.order_date"""
_CUSTOMERS = """select c.id as customer_id, c.email, count(o.order_id) as order_count{}
from raw_customers as c
left join orders as o on o.customer_id = c.id
group by c.id, c.email"""
_LIFETIME_VALUE = ",\n  sum(o.amount) as lifetime_value"
_PARCELS = "select id as order_id, items * {} as weight\nfrom raw_orders"


@dataclass
class Shop:
    warehouse: Path
    smallest_payment: int = 1
    most_items: int = 500
    has_lifetime_value: bool = True
    order_total: str = "sum(p.amount)"
    item_weight: float | None = None  # With one, the shop also has a model of its parcels.

    @property
    def stg_payments(self) -> str:
        return _STG_PAYMENTS.format(self.smallest_payment)

    @property
    def models(self) -> dict[str, str]:
        """Return the SQL of each dbt model."""
        return {
            "stg_payments": self.stg_payments,
            "stg_orders": _STG_ORDERS.format(self.most_items),
            "orders": _ORDERS.format(self.order_total),
            "customers": _CUSTOMERS.format(_LIFETIME_VALUE if self.has_lifetime_value else ""),
            **({"parcels": _PARCELS.format(self.item_weight)} if self.item_weight else {}),
        }

    def files(self) -> dict[str, str]:
        models = {f"models/{name}.sql": sql for name, sql in self.models.items()}
        return {"dbt_project.yml": "name: shop", **models}

    def catalog(self) -> list[Record]:
        raw = {
            "raw_customers": ("id", "email"),
            "raw_orders": ("id", "customer_id", "order_date", "items"),
            "raw_payments": ("id", "order_id", "amount"),
        }
        sources = {
            "stg_payments": {"payment_id": "raw_payments.id", **_same("raw_payments", "order_id", "amount")},
            "stg_orders": {"order_id": "raw_orders.id", **_same("raw_orders", "customer_id", "order_date")},
            "orders": {
                **_same("stg_orders", "order_id", "customer_id", "order_date"),
                "amount": "stg_payments.amount",
            },
            "customers": {
                "customer_id": "raw_customers.id",
                "email": "raw_customers.email",
                "order_count": "orders.order_id",
                **({"lifetime_value": "orders.amount"} if self.has_lifetime_value else {}),
            },
            "parcels": {"order_id": "raw_orders.id", "weight": "raw_orders.items"},
        }
        group = {"displayName": "Analytics Engineering", "admins": [], "members": [], "groups": []}
        records = entity(TEAM, corpGroupInfo=group)
        for name, columns in raw.items():
            records += dbt_model(name, dict.fromkeys(columns, ""), owner=TEAM)
        for name, sql in self.models.items():
            records += dbt_model(name, sources[name], sql, TEAM)
        if self.item_weight:
            records += mlflow_model("shipping_1", "staging", "parcels", ("weight",))
            records += dashboard("Logistics", {"Parcel weights": ("parcels", ("weight",))})
        inputs = ("order_count", "lifetime_value")
        records += mlflow_model("churn_4", "staging", "customers", inputs, TRAINED_AT + 1, 0.84)
        records += mlflow_model("churn_3", "production", "customers", inputs, TRAINED_AT, 0.86)
        records += dashboard("Revenue overview", {"Daily revenue": ("orders", ("order_date", "amount"))})
        top_customers = {"Top customers": ("customers", ("email", "lifetime_value"))}
        return records + dashboard("Customer health", top_customers)

    def trade(self, day: date) -> None:
        """Take a day's orders, and add them to the `orders` table through the models as they stand."""
        dice = random.Random(day.toordinal() % 365)
        numbers = [day.toordinal() * 1000 + n for n in range(dice.randint(580, 620))]
        orders = [(number, dice.randint(1, 900), day.isoformat(), dice.randint(1, 40)) for number in numbers]
        payments = [(number, number, round(dice.uniform(5, 75), 2)) for number in numbers]
        with closing(sqlite3.connect(self.warehouse)) as warehouse, warehouse:
            warehouse.executescript(
                "create table if not exists orders (order_id, customer_id, order_date, amount);"
                "create temp table raw_orders (id, customer_id, order_date, items);"
                "create temp table raw_payments (id, order_id, amount);"
            )
            warehouse.executemany("insert into raw_orders values (?, ?, ?, ?)", orders)
            warehouse.executemany("insert into raw_payments values (?, ?, ?)", payments)
            select = "with stg_payments as ({stg_payments}), stg_orders as ({stg_orders}) {orders}"
            warehouse.execute(f"insert into orders {select.format(**self.models)}")


def _same(source: str, *columns: str) -> dict[str, str]:
    return {column: f"{source}.{column}" for column in columns}


def precedent(story: Story) -> Chapter:
    folder, today = story.folder, story.clock().date()
    shop = Shop(folder / "warehouse.db", item_weight=0.4)
    revenue = {
        **{"name": "Daily revenue", "asset": "orders.amount", "unit": "$", "delay_minutes": 0},
        "url": f"sqlite:///{shop.warehouse}",
        "sql": "select order_date, sum(amount) from orders group by order_date",
    }

    def deploy(message: str, author: dict[str, str] = ANALYST) -> None:
        story.commit(shop.files(), message, author)
        story.ingest(shop.catalog())

    def raise_minimum() -> None:
        shop.smallest_payment = 50
        deploy("Ignore small payments")

    def pass_days() -> None:
        shop.trade(today + timedelta(days=1))
        story.behind = timedelta()

    def lower_maximum() -> None:
        shop.most_items = 20
        deploy("Leave out bulk orders", DATA_LEAD)

    def drop_column() -> None:
        shop.has_lifetime_value = False
        deploy("Tidy up customers")

    def round_totals() -> None:
        shop.order_total = "round(sum(p.amount))"
        deploy("Round totals", DATA_LEAD)
        days = (today - timedelta(days=20 + 9 * n) for n in range(_ROUTINE_EDITS))
        rows = (f"{day},{('customers', 'stg_payments')[n % 2]},expression,no" for n, day in enumerate(days))
        history = folder / "last-year.csv"
        history.write_text("\n".join(["date,asset,kind,documented", *rows]), encoding="utf-8")
        if story.import_file:
            story.import_file(history)

    def reweigh() -> None:
        shop.item_weight = 0.5
        deploy("Heavier items", DATA_LEAD)

    for days_ago in range(_HISTORY_DAYS, -1, -1):
        shop.trade(today - timedelta(days=days_ago))
    deploy("Start the project")
    steps = [
        StoryStep(
            "A threshold changes",
            "stg_payments starts to drop payments under $50. With no history, the card's label is Baseline.",
            "Change the threshold",
            raise_minimum,
        ),
        StoryStep(
            "Approve the card",
            "DataHub, below, is untouched until you do. Try it as someone who is no approver, too.",
            happened=lambda: story.has_incident("stg_payments"),
        ),
        StoryStep(
            "Revenue drops",
            "A full day runs on the new filter. The card names the threshold as a suspect.",
            "Let two days pass",
            pass_days,
        ),
        StoryStep(
            "Confirm the incident",
            "Click Confirm, and choose the cause.",
            happened=lambda: story.has_incident("orders"),
        ),
        StoryStep(
            "Another threshold changes",
            "This time in stg_orders. The label now rests on the incident that you confirmed.",
            "Change another threshold",
            lower_maximum,
        ),
        StoryStep(
            "A model loses an input",
            "This one is Proven. Also try /headwater why Daily revenue and /headwater reach raw_orders.items",
            "Drop a column",
            drop_column,
        ),
        StoryStep(
            "History lowers a card",
            "orders gets a routine edit, and last year's are imported. Approve that, and watch its card.",
            "Edit orders and import",
            round_totals,
        ),
        StoryStep(
            "The next edit stays quiet",
            "The same author edits parcels. It is rated low and reaches no serving model: no card.",
            "Edit parcels",
            reweigh,
        ),
        StoryStep(
            "One incident, another card",
            "Type /headwater incident orders and confirm the rounding as its cause. "
            "The card on parcels appears. Then try /headwater risk",
            happened=lambda: story.has_incident("orders", "an incident"),
        ),
    ]
    return Chapter("A shop learns from its incidents", steps, {"metrics": [revenue]})
