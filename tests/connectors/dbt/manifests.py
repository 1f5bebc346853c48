"""The manifests that real dbt wrote for `shop/`, edits to them, and a catalog that holds the project."""

import gzip
import json
from pathlib import Path

from analysis.catalog import urns
from analysis.catalog.assets import Asset, Column, Edge
from connectors.dbt.templates import DbtRelation, TemplateScope

FOLDER = Path(__file__).with_name("written")
CHURN = "urn:li:mlModel:(urn:li:dataPlatform:mlflow,churn,PROD)"
_CUSTOMER = "customer_id first_name last_name email country_code"
_ORDER = "id customer_id ordered_on status"
# Unique id -> the table's name, its columns, and the tables that it reads.
TABLES = {
    "source.shop.raw.customers": ("raw.customers", "id first_name last_name email country_code", ""),
    "source.shop.raw.orders": ("raw.orders", _ORDER, ""),
    "source.shop.raw.payments": ("raw.payments", "id order_id method amount", ""),
    "seed.shop.countries": ("main.countries", "code country", ""),
    "model.shop.stg_customers": ("main.stg_customers", _CUSTOMER, "raw.customers"),
    "model.shop.stg_orders": ("main.stg_orders", _ORDER, "raw.orders"),
    "model.shop.stg_payments": ("main.stg_payments", "payment_id order_id method amount", "raw.payments"),
    "model.shop.orders": ("main.orders", f"{_ORDER} coupon_amount total", "main.stg_orders"),
    "model.shop.customers": (
        "main.customers",
        f"{_CUSTOMER} country number_of_orders lifetime_value",
        "main.stg_customers main.orders main.countries",
    ),
    "model.shop.segments.v1": ("main.segments_v1", "customer_id is_large", "main.customers"),
    "model.shop.segments.v2": ("main.segments_v2", "customer_id segment", "main.customers"),
    "model.shop.revenue": ("main.revenue", "week is_large revenue", "main.orders main.segments_v1"),
    "snapshot.shop.order_history": ("history.order_history", "id status dbt_valid_from", "main.stg_orders"),
}
SCOPE = TemplateScope(
    this=DbtRelation(("this",)),
    ref=lambda _package, name, _version: DbtRelation((name,)),
    source=lambda source, table: DbtRelation((source, table)),
)


def path(name):
    return FOLDER / f"{name}.json.gz"


def document(name):
    return json.loads(gzip.decompress(path(name).read_bytes()))


def edited(name, **edits):
    """Each keyword names a model, and gives the text to replace in it and what to put there."""
    manifest = document(name)
    for model, (old, new) in edits.items():
        node = manifest["nodes"][f"model.shop.{model}"]
        assert old in node["raw_code"] + node.get("compiled_code", "")
        for key in node.keys() & {"raw_code", "compiled_code"}:
            node[key] = node[key].replace(old, new)
    return manifest


def saved(folder, name, manifest):
    if isinstance(manifest, str):
        return path(manifest)
    (folder / name).write_text(json.dumps(manifest))
    return folder / name


def urn(name, platform="dbt"):
    return urns.dataset_urn(platform, f"shop.{name}")


def shop_assets(*features, without=(), named=urn, with_ids=True):
    """With a serving model that has a feature for each given column of `customers`."""
    assets = [
        Asset(
            named(name),
            columns=tuple(Column(column, column, "text") for column in columns.split()),
            edges=tuple(Edge(named(table), named(name)) for table in reads.split() if table not in without),
            properties=(("dbt_unique_id", key),) if with_ids else (),
        )
        for key, (name, columns, reads) in TABLES.items()
        if name not in without
    ]
    inputs = {f"urn:li:mlFeature:(customer,{column})": column for column in features}
    customers = named("main.customers")
    assets += [
        Asset(feature, column, edges=(Edge(customers, feature),)) for feature, column in inputs.items()
    ]
    edges = tuple(Edge(source, CHURN) for source in inputs or [customers])
    return [*assets, Asset(CHURN, "churn", edges=edges, tags=("urn:li:tag:mlflow_production",))]
