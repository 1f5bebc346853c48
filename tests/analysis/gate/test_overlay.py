from dataclasses import replace

from analysis.catalog.assets import Edge
from analysis.catalog.catalog import Catalog
from analysis.changes.diff import diff
from analysis.gate.overlay import Edit, overlay
from tests.catalogs import t, table

RAW = table("raw", "a b c")


def users(columns, **more):
    return table(
        "users", columns, ["raw"], sql=f"select {', '.join(columns.split())} from db.main.raw", **more
    )


def laid(held, before, after):
    return overlay(Catalog(held), Edit(*({asset.urn: asset for asset in side} for side in (before, after))))


def summaries(result):
    return [(change.kind.value, change.column) for change in diff(result.before, result.after)]


def test_only_the_edit_shows_whether_the_catalog_is_behind_level_or_ahead():
    for held in ("a", "a b", "a b c", "b c"):
        result = laid([RAW, users(held)], [users("a b")], [users("a")])
        assert summaries(result) == [("column_removed", "b")]


def test_what_people_added_in_the_catalog_is_kept():
    result = laid([RAW, users("a b", owners=("urn:li:corpuser:ada",))], [users("a b")], [users("a")])
    assert result.after.owners(t("users")) == ("urn:li:corpuser:ada",)


def test_the_warehouse_twin_follows_its_model():
    old = users("a b", platform="dbt")
    new = table("users", "a", ["other"], platform="dbt", sql="select a from db.main.other")
    twin = table("users", "A B", [old.urn, "raw"], feeds={"B": "raw.b"})
    result = laid([RAW, table("other", "a"), old, twin], [old], [new])
    assert [column.name for column in result.after.columns(twin.urn)] == ["a"]
    assert result.after.upstreams(twin.urn) == [t("other")]
    assert result.before.upstreams(twin.urn) == [t("raw")]


def test_a_removed_model_takes_its_twin_along_and_is_reported_once():
    old = users("a b", platform="dbt")
    result = laid([RAW, old, table("users", "a b", [old.urn])], [old], [])
    assert result.after.members(t("users")) == []
    assert summaries(result) == [("asset_removed", None)]


def test_a_source_that_is_no_longer_declared_is_not_dropped():
    source = table("raw", "a b c", ["raw"], platform="dbt", properties=(("node_type", "source"),))
    assert summaries(laid([RAW, source], [source], [])) == []


def test_an_added_table_that_the_catalog_already_holds_is_still_an_addition():
    assert summaries(laid([RAW, users("a")], [], [users("a")])) == [("asset_added", None)]


def test_a_table_is_missing_only_if_it_was_there_before_and_no_edge_names_it():
    named = replace(RAW, edges=(Edge(RAW.urn, t("named")),))
    before = [users("a"), table("named", "a")]
    assert laid([named], before, [*before, table("fresh", "a")]).missing == {t("users")}
