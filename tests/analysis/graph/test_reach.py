from dataclasses import replace

import pytest

from analysis.catalog import urns
from analysis.catalog.assets import Asset, Edge, Sql
from analysis.catalog.catalog import Catalog, ServingRules
from analysis.catalog.serving import serving
from analysis.graph.reach import BlindSpotReason, Via, reach
from tests.catalogs import graph, m, model, t, table

DEPLOYMENT = "urn:li:mlModelDeployment:(urn:li:dataPlatform:sagemaker,live,PROD)"


def reached(walked, name, *columns):
    items = reach(walked, t(name), columns).reached
    return {walked.catalog.name(item.urn): (item.via, item.hops, item.columns) for item in items}


def test_a_column_reaches_only_what_its_edges_name():
    walked = graph(table("a", "x y"), table("b", "p", ["a"], {"p": "a.x"}))
    assert reached(walked, "a", "x") == {"b": (Via.COLUMN, 1, ("p",))}
    assert reached(walked, "a", "y") == {}


def test_a_hop_without_column_lineage_is_possible_and_a_named_blind_spot():
    walked = graph(table("a", "x"), table("b", "p", ["a"]), table("c", "q", ["b"], {"q": "b.p"}))
    assert reached(walked, "a", "x") == {"b": (Via.TABLE, 1, ()), "c": (Via.TABLE, 2, ("q",))}
    assert [(spot.urn, spot.reason) for spot in reach(walked, t("a"), ["x"]).blind_spots] == [
        (t("b"), BlindSpotReason.NO_COLUMN_LINEAGE)
    ]


@pytest.mark.parametrize("stored", ["Source", "[version=2.0].[type=record].[type=string].source"])
def test_an_edge_matches_its_column_in_another_case_or_path_form(stored):
    walked = graph(table("a", stored), table("b", "p", ["a"], {"p": "a.source"}))
    assert list(reached(walked, "a", urns.column_name(stored))) == ["b"]


def test_twins_are_both_walked_and_counted_once():
    dbt = table("orders", "x", ["raw"], {"x": "raw.x"}, platform="dbt")
    warehouse = table("orders", reads=[dbt.urn])
    walked = graph(
        table("raw", "x"), dbt, warehouse, table("view", "y", ["orders"], {"y": "orders.x"}, "looker")
    )
    assert reached(walked, "raw", "x") == {"orders": (Via.COLUMN, 1, ("x",)), "view": (Via.COLUMN, 2, ("y",))}


def test_the_walk_ends_in_a_cycle():
    walked = graph(table("a", "x", ["a", "b"], {"x": "a.x b.x"}), table("b", "x", ["a"], {"x": "a.x"}))
    assert reached(walked, "a", "x") == {"b": (Via.COLUMN, 1, ("x",))}


def test_a_soft_deleted_table_carries_nothing():
    walked = graph(table("a", "x"), table("b", "x", ["a"], removed=True), table("c", "x", ["b"]))
    assert reached(walked, "a") == {}


def test_a_serving_model_with_no_table_upstream_is_a_blind_spot():
    [spot] = reach(graph(table("a"), model("cut_off"), model("idle", serving=False)), t("a")).blind_spots
    assert (spot.urn, spot.reason) == (m("cut_off"), BlindSpotReason.NO_UPSTREAM)


@pytest.mark.parametrize(
    ("status", "expected"),
    [("IN_SERVICE", True), ("", True), ("OUT_OF_SERVICE", False), ("UNKNOWN", None), (None, None)],
)
def test_a_deployment_decides_serving_by_its_status(status, expected):
    deployed = Asset(m("a"), edges=(Edge(m("a"), DEPLOYMENT),))
    catalog = Catalog([deployed, *([] if status is None else [Asset(DEPLOYMENT, status=status)])])
    assert serving(catalog, m("a")).serving is expected


def test_only_a_configured_alias_makes_a_model_serving():
    aliased = replace(model("a", serving=False), aliases=("Live",))
    assert serving(Catalog([aliased]), m("a")).serving is False
    assert serving(Catalog([aliased], ServingRules(aliases=("live",))), m("a")) == (True, "alias live")


def test_a_table_with_sql_and_no_column_lineage_gets_it_from_the_sql():
    walked = graph(
        table("a", "x y z"), table("b", "p", ["a"], sql="select x + 1 as p from db.main.a where y > 0")
    )
    assert reached(walked, "a", "x") == {"b": (Via.COLUMN, 1, ("p",))}
    assert reached(walked, "a", "y") == {"b": (Via.INDIRECT, 1, ("p",))}
    assert reached(walked, "a", "z") == {}
    assert reach(walked, t("a"), ["y"]).reached[0].how == "a filter in b"


def test_a_jobs_sql_gives_the_lineage_of_the_table_that_it_writes():
    urn = "urn:li:dataJob:(urn:li:dataFlow:(airflow,f,prod),load)"
    sql = Sql("insert into db.main.b (p) select x from db.main.a group by x, y")
    walked = graph(
        table("a", "x y z"),
        table("b", "p"),
        Asset(urn, edges=(Edge(t("a"), urn), Edge(urn, t("b"))), sql=(sql,)),
    )
    assert reached(walked, "a", "x")["b"] == (Via.COLUMN, 2, ("p",))
    assert reached(walked, "a", "y")["b"] == (Via.INDIRECT, 2, ("p",))
    assert reached(walked, "a", "z") == {}


@pytest.mark.parametrize(
    "sql", ["select {{ oops }} from", "select " + "(" * 5000 + "1" + ")" * 5000], ids=["jinja", "nested"]
)
def test_unreadable_sql_is_a_named_blind_spot_and_never_unaffected(sql):
    answer = reach(graph(table("a", "x"), table("b", "p", ["a"], sql=sql)), t("a"), ["x"])
    assert [item.via for item in answer.reached] == [Via.TABLE]
    assert (t("b"), BlindSpotReason.UNREADABLE_SQL) in [
        (spot.urn, spot.reason) for spot in answer.blind_spots
    ]


def test_a_feature_named_like_the_column_is_known_to_read_it():
    feature = "urn:li:mlFeature:(store,x)"
    fed = replace(model("m"), edges=(Edge(feature, m("m")),))
    walked = graph(table("a", "x y"), Asset(feature, "x", edges=(Edge(t("a"), feature),)), fed)
    assert reach(walked, t("a"), ["x"]).reached[-1].reads == ((t("a"), "x"),)
    assert reach(walked, t("a"), ["y"]).reached[-1].reads == ()


def test_a_deleted_table_that_is_still_read_is_a_blind_spot():
    walked = graph(table("a", "x"), table("b", "x", ["a"], removed=True), table("c", "x", ["b"]))
    assert [spot.summary for spot in reach(walked, t("a")).blind_spots] == [
        "b was deleted, though c still reads it"
    ]


def test_a_bare_row_count_is_reached_by_what_chooses_the_rows_and_by_no_value():
    walked = graph(
        table("raw", "x y"),
        table("a", "x", ["raw"], sql="select x from db.main.raw where y > 0"),
        table("b", "n", ["a"], sql="select count(*) as n from db.main.a"),
    )
    assert reached(walked, "raw", "y")["b"] == (Via.INDIRECT, 2, ("n",))
    assert "b" not in reached(walked, "raw", "x")
