"""A made-up shop: its dbt project as DataHub would hold it, and a warehouse that runs the same SQL."""

import random
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from sandbox.story.records import TEAM, Record, dashboard, dbt_model, entity, mlflow_model

_TRAINED_AT = 1_767_225_600_000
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
    def stg_orders(self) -> str:
        return _STG_ORDERS.format(self.most_items)

    @property
    def customers(self) -> str:
        return _CUSTOMERS.format(",\n  sum(o.amount) as lifetime_value" if self.has_lifetime_value else "")

    @property
    def orders(self) -> str:
        return _ORDERS.format(self.order_total)

    @property
    def parcels(self) -> str:
        return f"select id as order_id, items * {self.item_weight} as weight\nfrom raw_orders"

    def files(self) -> dict[str, str]:
        models = {
            "stg_payments": self.stg_payments,
            "stg_orders": self.stg_orders,
            "orders": self.orders,
            "customers": self.customers,
            **({"parcels": self.parcels} if self.item_weight else {}),
        }
        return {
            "dbt_project.yml": "name: shop",
            **{f"models/{name}.sql": sql for name, sql in models.items()},
        }

    def catalog(self) -> list[Record]:
        raw = {
            "raw_customers": ("id", "email"),
            "raw_orders": ("id", "customer_id", "order_date", "items"),
            "raw_payments": ("id", "order_id", "amount"),
        }
        models = {
            "stg_payments": (
                self.stg_payments,
                {"payment_id": "raw_payments.id", **_same("raw_payments", "order_id", "amount")},
            ),
            "stg_orders": (
                self.stg_orders,
                {"order_id": "raw_orders.id", **_same("raw_orders", "customer_id", "order_date")},
            ),
            "orders": (
                self.orders,
                {
                    **_same("stg_orders", "order_id", "customer_id", "order_date"),
                    "amount": "stg_payments.amount",
                },
            ),
            "customers": (
                self.customers,
                {
                    "customer_id": "raw_customers.id",
                    "email": "raw_customers.email",
                    "order_count": "orders.order_id",
                    **({"lifetime_value": "orders.amount"} if self.has_lifetime_value else {}),
                },
            ),
        }
        group = {"displayName": "Analytics Engineering", "admins": [], "members": [], "groups": []}
        records = entity(TEAM, corpGroupInfo=group)
        for name, columns in raw.items():
            records += dbt_model(name, dict.fromkeys(columns, ""), owner=TEAM)
        for name, (sql, sources) in models.items():
            records += dbt_model(name, sources, sql, TEAM)
        if self.item_weight:
            records += dbt_model(
                "parcels", {"order_id": "raw_orders.id", "weight": "raw_orders.items"}, self.parcels, TEAM
            )
            records += mlflow_model("shipping_1", "staging", "parcels", ("weight",))
            records += dashboard("Logistics", {"Parcel weights": ("parcels", ("weight",))})
        inputs = ("order_count", "lifetime_value")
        records += mlflow_model("churn_4", "staging", "customers", inputs, _TRAINED_AT + 1, 0.84)
        records += mlflow_model("churn_3", "production", "customers", inputs, _TRAINED_AT, 0.86)
        records += dashboard("Revenue overview", {"Daily revenue": ("orders", ("order_date", "amount"))})
        return records + dashboard(
            "Customer health", {"Top customers": ("customers", ("email", "lifetime_value"))}
        )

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
            staging = f"with stg_payments as ({self.stg_payments}), stg_orders as ({self.stg_orders})"
            warehouse.execute(f"insert into orders {staging} {self.orders}")


def _same(source: str, *columns: str) -> dict[str, str]:
    return {column: f"{source}.{column}" for column in columns}
