"""The project in `semantic_shop/`, built without dbt, and what its metrics must come to."""

import json
import re
from pathlib import Path

import duckdb

from analysis.catalog import urns
from headwater.configuration import load
from headwater.metrics import Sources
from sandbox.story.records import entity, lineage, schema

HERE = Path(__file__).parent
SHOP = HERE / "semantic_shop"
SETTINGS = """
[warehouse]
url = "duckdb:///shop.duckdb"

[dbt]
semantic_manifest = "target/semantic_manifest.json"
"""

_DAY = "cast(ordered_at as date)"
_SALES = f"select {_DAY} as day, sum(cents) / 100.0 as total from raw.orders"
_PAID = f"{_SALES} where status = 'paid' group by 1"
_REFUNDED = "select cast(refunded_at as date) as day, sum(cents) / 100.0 as total from raw.refunds group by 1"
_ORDERS = f"select {_DAY} as day, count(*) as total from raw.orders group by 1"
# Written from the raw tables, without a look at MetricFlow's SQL.
EXPECTED = {
    "business_sales": f"{_SALES} where customer_id % 4 = 0 group by 1",
    "buyers": f"select {_DAY}, count(distinct customer_id) from raw.orders group by 1",
    "cancel_rate": f"select {_DAY}, avg(cast(status = 'cancelled' as int)) from raw.orders group by 1",
    "filled_orders": f"{_ORDERS} union all select date '2025-12-10', 0",
    "median_order": f"select {_DAY}, percentile_cont(0.5) within group (order by cents) / 100 "
    "from raw.orders group by 1",
    "net_revenue": f"select day, p.total - r.total from ({_PAID}) p join ({_REFUNDED}) r using (day)",
    "order_value": f"select {_DAY}, avg(cents) / 100 from raw.orders group by 1",
    "orders": _ORDERS,
    "refund_count": "select cast(refunded_at as date), count(*) from raw.refunds group by 1",
    "refunded": _REFUNDED,
    "revenue": _PAID,
    "sales": f"{_SALES} group by 1",
    "sales_growth": f"with s as ({_SALES} group by 1) "
    "select a.day, a.total / b.total from s a join s b on a.day = b.day + 7",
    "weekly_sales": "select cast(date_trunc('week', ordered_at) as date), sum(cents) / 100.0 from raw.orders "
    "group by 1",
}


def manifest():
    return json.loads((HERE / "written" / "semantic_manifest.json").read_text())


def entry(entries, name):
    return next(each for each in entries if each["name"] == name)


def write_manifest(folder, content=None):
    (folder / "target").mkdir(exist_ok=True)
    (path := folder / "target" / "semantic_manifest.json").write_text(json.dumps(content or manifest()))
    return path


def model_sql(name):
    text = (SHOP / "models" / f"{name}.sql").read_text()
    return re.sub(r"\{\{ source\('raw', '(\w+)'\) \}\}", r"shop.raw.\1", text)


def run(folder, sql):
    with duckdb.connect(folder / "shop.duckdb", config={"autoinstall_known_extensions": False}) as database:
        return database.execute(sql).fetchall()


def build(folder, after_loading=""):
    models = (f"create table {file.stem} as {model_sql(file.stem)};" for file in SHOP.glob("models/*.sql"))
    run(folder, "\n".join([(SHOP / "raw.sql").read_text(), after_loading, ";", *models]))


def configured(folder, more="", settings=SETTINGS):
    (folder / "headwater.toml").write_text(settings + more)
    return load(folder / "headwater.toml")


def metrics_of(configuration):
    sources = Sources(configuration, None, None)
    return {declared.name: sources.metric(declared) for declared in configuration.settings.metrics}


def by_day(series):
    return {at.date(): value for at, value in series.readings}


def catalog(folder, **edited):
    """What DataHub's dbt connector says of the built shop. `edited` gives models other SQL."""
    described = "select table_schema, table_name, list((column_name, data_type) order by ordinal_position)"
    records = []
    for place, name, columns in run(folder, f"{described} from information_schema.columns group by all"):
        node, twin = (urns.dataset_urn(platform, f"shop.{place}.{name}") for platform in ("dbt", "duckdb"))
        properties = {"manifest_adapter": "duckdb", "node_type": "source"}
        aspects = {"schemaMetadata": schema("dbt", dict(columns))}
        if place == "main":
            sql = edited.get(name) or model_sql(name)
            reads = [urns.dataset_urn("duckdb", table) for table in re.findall(r"shop\.raw\.\w+", sql)]
            properties |= {"node_type": "model", "materialization": "table"}
            texts = {"viewLogic": sql, "formattedViewLogic": sql}
            aspects["viewProperties"] = {"materialized": True, "viewLanguage": "SQL", **texts}
            aspects["upstreamLineage"] = lineage(node, reads, "TRANSFORMED", {})
        records += entity(node, datasetProperties={"name": name, "customProperties": properties}, **aspects)
        records += entity(twin, upstreamLineage=lineage(twin, [node], "COPY", {}))
    return records
