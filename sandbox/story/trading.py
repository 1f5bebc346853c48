"""The shop as the demo runs it: it takes made-up orders in DuckDB, and deploys its models there."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date

from sandbox.story.models import DbtModel, copied
from sandbox.story.records import Record, dashboard, mlflow_model
from sandbox.story.shop import ShopProject
from sandbox.story.stage import ANALYST, Story
from sandbox.story.warehouse import PLATFORM, DemoWarehouse

_HISTORY_DAYS = 45
# It does not read the incremental `orders`, so that what an edit does to churn_3's inputs can be measured.
_CUSTOMERS = """select c.id as customer_id, c.email, count(o.order_id) as order_count{}
from raw_customers as c
left join stg_orders as o on o.customer_id = c.id
left join stg_payments as p on p.order_id = o.order_id
group by c.id, c.email"""
_BASKETS = "select id as order_id, order_date, items\nfrom raw_orders\nwhere items <= {}"
_PARCELS = "select id as order_id, order_date, items * {} as weight\nfrom raw_orders"
_SOURCES = """create table raw_customers as
        select n as id, 'customer' || n || '@example.com' as email from range(9000) as t (n);
    create table raw_orders (
        id bigint, customer_id bigint, order_date date, country text, platform text, items integer
    );
    create table raw_payments (id bigint, order_id bigint, amount decimal(10, 2))"""


@dataclass
class DemoProject(ShopProject):
    """The shop's project on DuckDB, with two more models. Those that are incremental keep their past days."""

    largest_basket: int = 500
    item_weight: float = 0.4

    platform = PLATFORM
    order_columns = (*ShopProject.order_columns, "country", "platform")

    def definitions(self) -> dict[str, DbtModel]:
        shared = super().definitions()
        keys = {"order_id": "raw_orders.id", **copied("raw_orders", "order_date")}
        customers = self._customers(_CUSTOMERS, counted="stg_orders", summed="stg_payments", alias="p")
        return shared | {
            "orders": replace(shared["orders"], materialization="incremental"),
            "customers": replace(customers, materialization="table"),
            "baskets": DbtModel(
                _BASKETS.format(self.largest_basket), {**keys, "items": "raw_orders.items"}, "incremental"
            ),
            "parcels": DbtModel(
                _PARCELS.format(self.item_weight), {**keys, "weight": "raw_orders.items"}, "incremental"
            ),
        }

    def catalog(self) -> list[Record]:
        return [
            *super().catalog(),
            *mlflow_model("shipping_1", "staging", "parcels", ("weight",), platform=PLATFORM),
            *dashboard("Logistics", {"Parcel weights": ("parcels", ("weight",))}, platform=PLATFORM),
            *dashboard("Merchandising", {"Basket sizes": ("baskets", ("items",))}, platform=PLATFORM),
        ]


class TradingShop:
    """It opens with some weeks of orders behind it. Its days are counted from the one on which it opens."""

    def __init__(self, story: Story, warehouse: DemoWarehouse) -> None:
        self.project, self.warehouse = DemoProject(), warehouse
        self._story, self._opened = story, story.clock().date()
        history = _orders(self._opened, -_HISTORY_DAYS, 0, lost="false")
        warehouse.build(self.project.definitions(), [_SOURCES, history])
        self._publish("Start the project", ANALYST)

    def deploy(self, message: str, author: Mapping[str, str] = ANALYST) -> None:
        """Build the project as it has been edited, commit it, and ingest it."""
        self.warehouse.build(self.project.definitions())
        self._publish(message, author)

    def trade(self, first: int, last: int, lost: str = "false") -> None:
        """Take these days' orders, except those that meet the condition `lost`, and build the models."""
        self.warehouse.build(self.project.definitions(), [_orders(self._opened, first, last, lost)])

    def _publish(self, message: str, author: Mapping[str, str]) -> None:
        self._story.commit(self.project.files(), message, author)
        self._story.ingest(self.project.catalog())


def _orders(opened: date, first: int, last: int, lost: str) -> str:
    """Write the SQL that loads about 600 orders a day and their payments. Hashes stand in for dice."""
    return f"""insert into raw_orders
        from (
            select (day + {_HISTORY_DAYS}) * 1000 + n as id,
                hash(id || ' customer') % 9000,
                date '{opened}' + day::integer,
                ['DE', 'DE', 'US', 'US', 'FR'][1 + (hash(id || ' country') % 5)::integer] as country,
                ['ios', 'ios', 'android', 'web'][1 + (hash(id || ' platform') % 4)::integer] as platform,
                1 + hash(id || ' items') % 40
            from range({first}, {last + 1}) as days (day), range(620) as orders (n)
            where n < 580 + hash(day || ' orders') % 41
        )
        where not ({lost});
        insert into raw_payments
        select id, id, 10 + hash(id || ' price') % 9000 / 100
        from raw_orders where order_date >= date '{opened}' + {first}"""
