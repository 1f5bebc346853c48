import json

import pytest

from analysis.catalog.assets import Asset, Edge
from analysis.catalog.catalog import Catalog
from analysis.gate import GateVerdict
from tests.connectors.dbt.projects import checked, edit_of, kinds, project, urn, written

REVENUE = "select day, status, amount, tax from {{ ref('raw') }}"
DIVIDED = REVENUE.replace("amount", "amount / 100 as amount")


def exposure(*inputs, kind="dashboard"):
    fields = {"unique_id": "exposure.shop.board", "resource_type": "exposure", "name": "board", "type": kind}
    fields |= {"owner": {"name": "Ann Lee"}, "maturity": "high", "depends_on": {"nodes": inputs}}
    return {"exposures": {fields["unique_id"]: fields}}


def metric(name, *inputs, **fields):
    return {f"metric.shop.{name}": {"name": name, "depends_on": {"nodes": inputs}, **fields}}


SALES = {
    "name": "sales",
    "defaults": {"agg_time_dimension": "sold_on"},
    "entities": [{"name": "sale", "expr": "id"}],
    "dimensions": [{"name": "sold_on", "expr": "day"}, {"name": "status", "expr": None}],
    "measures": [{"name": "net", "expr": "amount - tax"}, {"name": "sales", "expr": "1"}],
    "depends_on": {"nodes": ["model.shop.revenue"]},
}
PAID = {"where_filters": [{"where_sql_template": "{{ Dimension('sale__status') }} = 'paid'"}]}
SEMANTIC = {"semantic_models": {"semantic_model.shop.sales": SALES}}
METRICS = SEMANTIC | {
    "metrics": metric("net", "semantic_model.shop.sales", type_params={"measure": {"name": "net"}})
    | metric("paid", "semantic_model.shop.sales", type_params={"measure": {"name": "sales"}}, filter=PAID)
    | metric("ratio", "metric.shop.net", "metric.shop.paid")
}


def reached(result):
    return [hit.asset.urn for item in result.changes for group in item.impact.groups for hit in group.hits]


@pytest.mark.parametrize("stored", ["", "urn:li:dashboard:(dbt,eu.exposure.shop.board)"])
@pytest.mark.parametrize("reads", ["model.shop.revenue", "metric.shop.ratio"])
def test_an_exposure_is_reached_once_whether_or_not_the_catalog_has_it(tmp_path, stored, reads):
    properties = (("dbt_unique_id", "exposure.shop.board"),)
    assets = [Asset(stored, "board", edges=(Edge(urn("revenue"), stored),), properties=properties)] * bool(
        stored
    )
    sides = (project({}, None, exposure(reads) | METRICS, revenue=sql) for sql in (REVENUE, DIVIDED))
    assert reached(checked(tmp_path, *sides, assets)) == [
        stored or "urn:li:dashboard:(dbt,exposure.shop.board)"
    ]


def test_an_exposure_has_the_connectors_properties(tmp_path):
    sides = (
        project({}, None, exposure("model.shop.revenue", kind="ml"), revenue=s) for s in (REVENUE, DIVIDED)
    )
    edit = edit_of(tuple(map(written, (tmp_path / "a", tmp_path / "b"), sides)), Catalog([]))
    asset = edit.after["urn:li:dashboard:(dbt,exposure.shop.board)"]
    assert dict(asset.properties) == {
        "dbt_unique_id": "exposure.shop.board",
        "exposure_type": "ml",
        "maturity": "high",
    }
    assert asset.owners == ("urn:li:corpuser:ann_lee",)


def test_declaring_a_consumer_is_no_change(tmp_path):
    before, declared = project({}, revenue=REVENUE), exposure("model.shop.revenue") | METRICS
    assert kinds(checked(tmp_path, before, project({}, None, declared, revenue=REVENUE))) == []
    wider = project({}, None, exposure("model.shop.revenue", "model.shop.new"), revenue=REVENUE, new=REVENUE)
    assert kinds(checked(tmp_path, before, wider)) == [("new", "asset_added")]
    assert kinds(checked(tmp_path, project({}, None, declared, revenue=REVENUE), wider)) == [
        ("new", "asset_added")
    ]


@pytest.mark.parametrize(
    ("sections", "expected"),
    [
        (METRICS, {"net": "amount day tax", "paid": "day status", "ratio": "amount day status tax"}),
        (SEMANTIC, {"sales": "amount day id status tax"}),
        (
            {"metrics": metric("old", "model.shop.revenue", expression="amount", timestamp="day")},
            {"old": "amount day"},
        ),
        ({"metrics": metric("odd", "model.shop.revenue", expression="(((")}, {"odd": ""}),
    ],
)
def test_a_model_lists_its_metrics_with_the_columns_that_each_reads(tmp_path, sections, expected):
    sides = (project({}, None, sections, revenue=sql) for sql in (REVENUE, DIVIDED))
    edit = edit_of(tuple(map(written, (tmp_path / "a", tmp_path / "b"), sides)), Catalog([]))
    listed = json.loads(dict(edit.after[urn("revenue")].properties)["dbt_metrics"])
    assert {name: " ".join(columns) for name, columns in listed.items()} == expected


def test_an_edited_measure_is_high_and_names_its_metric(tmp_path):
    measures = [{"name": "net", "expr": "(amount - tax) / 100"}, SALES["measures"][1]]
    edited = METRICS | {"semantic_models": {"semantic_model.shop.sales": SALES | {"measures": measures}}}
    [item] = checked(
        tmp_path, *(project({}, None, side, revenue=REVENUE) for side in (METRICS, edited))
    ).changes
    assert (item.change.kind, item.severity, item.metrics) == ("metric_changed", "high", ("net",))
    assert "(amount - tax) / 100" in item.change.summary


def test_a_reader_that_is_repointed_to_a_model_without_its_column_is_blocked(tmp_path):
    models = {"wide": REVENUE, "narrow": "select day from {{ ref('raw') }}"}
    sides = (
        project({}, **models, total=f"select sum(tax) as t from {{{{ ref('{name}') }}}}") for name in models
    )
    assert checked(tmp_path, *sides).verdict is GateVerdict.BLOCKED


@pytest.mark.parametrize(("key", "verdict"), [("tax", GateVerdict.BLOCKED), ("day", GateVerdict.CLEAR)])
def test_an_incremental_model_needs_its_unique_key(tmp_path, key, verdict):
    config = f'{{{{ config(materialized="incremental", unique_key="{key}") }}}}'
    sides = (project({}, revenue=config + sql) for sql in (REVENUE, REVENUE.replace(", tax", "")))
    assert checked(tmp_path, *sides).verdict is verdict
