"""A made-up shop's dbt project, with its catalog and its orders in SQLite."""

import random
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import ClassVar

from sandbox.story.models import DbtModel, copied, project_records
from sandbox.story.records import TEAM, TRAINED_AT, WAREHOUSE, Record, dashboard, entity, mlflow_model

_STG_PAYMENTS = "select id as payment_id, order_id, amount\nfrom raw_payments\nwhere amount >= {}"
_STG_ORDERS = "select id as order_id, {}\nfrom raw_orders\nwhere items <= {}"
_ORDERS = """select o.order_id, o.customer_id, o.order_date, {} as amount
from stg_orders as o
join stg_payments as p on p.order_id = o.order_id
group by o.order_id, o.customer_id, o.order_date"""
_CUSTOMERS = """select c.id as customer_id, c.email, count(o.order_id) as order_count{}
from raw_customers as c
left join orders as o on o.customer_id = c.id
group by c.id, c.email"""


@dataclass
class ShopProject:
    """The shop's models as they stand. Setting a field edits one of them."""

    smallest_payment: int = 1
    most_items: int = 500
    has_lifetime_value: bool = True
    order_total: str = "sum(p.amount)"

    platform: ClassVar[str] = WAREHOUSE
    order_columns: ClassVar[tuple[str, ...]] = ("customer_id", "order_date")  # What stg_orders passes on.

    @property
    def stg_payments(self) -> str:
        return _STG_PAYMENTS.format(self.smallest_payment)

    @property
    def models(self) -> dict[str, str]:
        """Return the SQL of each dbt model."""
        return {name: model.sql for name, model in self.definitions().items()}

    def definitions(self) -> dict[str, DbtModel]:
        """Return the dbt models, each after those that it reads."""
        return {
            "stg_payments": DbtModel(
                self.stg_payments,
                {"payment_id": "raw_payments.id", **copied("raw_payments", "order_id", "amount")},
            ),
            "stg_orders": DbtModel(
                _STG_ORDERS.format(", ".join(self.order_columns), self.most_items),
                {"order_id": "raw_orders.id", **copied("raw_orders", *self.order_columns)},
            ),
            "orders": DbtModel(
                _ORDERS.format(self.order_total),
                {
                    **copied("stg_orders", "order_id", "customer_id", "order_date"),
                    "amount": "stg_payments.amount",
                },
            ),
            "customers": self._customers(_CUSTOMERS, counted="orders", summed="orders", alias="o"),
        }

    def files(self) -> dict[str, str]:
        models = {f"models/{name}.sql": sql for name, sql in self.models.items()}
        return {"dbt_project.yml": "name: shop", **models}

    def catalog(self) -> list[Record]:
        raw = {
            "raw_customers": ("id", "email"),
            "raw_orders": ("id", *self.order_columns, "items"),
            "raw_payments": ("id", "order_id", "amount"),
        }
        group = {"displayName": "Analytics Engineering", "admins": [], "members": [], "groups": []}
        inputs, on = ("order_count", "lifetime_value"), self.platform
        return [
            *entity(TEAM, corpGroupInfo=group),
            *project_records(raw, self.definitions(), on),
            *mlflow_model("churn_4", "staging", "customers", inputs, TRAINED_AT + 1, 0.84, platform=on),
            *mlflow_model("churn_3", "production", "customers", inputs, TRAINED_AT, 0.86, platform=on),
            *dashboard(
                "Revenue overview", {"Daily revenue": ("orders", ("order_date", "amount"))}, platform=on
            ),
            *dashboard(
                "Customer health", {"Top customers": ("customers", ("email", "lifetime_value"))}, platform=on
            ),
        ]

    def _customers(self, sql: str, counted: str, summed: str, alias: str) -> DbtModel:
        """Return `customers`, whose SQL counts the table `counted`, and sums `summed` under its `alias`."""
        columns = {
            "customer_id": "raw_customers.id",
            "email": "raw_customers.email",
            "order_count": f"{counted}.order_id",
        }
        if not self.has_lifetime_value:
            return DbtModel(sql.format(""), columns)
        total = f",\n  sum({alias}.amount) as lifetime_value"
        return DbtModel(sql.format(total), {**columns, "lifetime_value": f"{summed}.amount"})


class Shop(ShopProject):
    """The shop with only its `orders` table, in SQLite, where a metric can be read but nothing measured."""

    def __init__(self, warehouse: Path, smallest_payment: int = 1) -> None:
        super().__init__(smallest_payment)
        self.warehouse = warehouse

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
