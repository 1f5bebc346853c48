"""Reach on catalogs written by DataHub's real connectors."""

import json
from unittest.mock import ANY

import pytest

from analysis.catalog.catalog import Catalog
from analysis.changes.diff import diff
from analysis.graph import Graph, Link
from analysis.graph.names import Names
from analysis.graph.reach import Via, reach
from connectors.datahub.aspects import to_assets
from connectors.datahub.files import load_entities


def load(shared, files):
    return Graph(Catalog(to_assets(load_entities([shared / "data/catalogs" / name for name in files]))))


@pytest.mark.parametrize("number", range(12))
def test_reach_matches_the_expected_case(shared, number):
    case = json.loads((shared / "data/catalogs/expected_reach.json").read_text())["cases"][number]
    graph = load(shared, case["files"])
    answer = reach(graph, case["dataset"], [case["column"]] if case["column"] else [])
    found = {twin: item for item in answer.reached for twin in graph.catalog.twins(item.urn)}
    own = set(graph.catalog.twins(case["dataset"]))

    via = {urn: item.via for urn, item in found.items()}
    must, may = set(case["must_reach"]) - own, set(case["may_reach"])
    assert {urn for urn in via if via[urn] is Via.COLUMN} == must
    assert {urn for urn in via if via[urn] is Via.TABLE} == may
    assert set(via) - must - may <= set(case["must_not_reach"])
    if case["column"]:
        recorded = graph.walk(graph.points(case["dataset"], case["column"]), Link.COLUMN)
        columns = {graph.describe(point) for point in graph.reached_columns(recorded)}
        for urn in case["reached_columns"].keys() - own:
            direct = {column for node, column in columns if node == graph.catalog.node(urn)}
            assert sorted(column.lower() for column in direct) == case["reached_columns"][urn]
            assert direct <= set(found[urn].columns)


def test_reach_lists_every_column_that_really_changed_and_no_more_unless_it_is_a_join_key(shared):
    measured = json.loads((shared / "data/catalogs/jaffle/measured_influence.json").read_text())["columns"]
    names = Names(load(shared, ["jaffle/dbt_1_base.json"]))
    exact = 0
    for source, expected in measured.items():
        target = names.one(source)
        reached = reach(names.graph, target.urn, target.columns).reached
        listed = {
            f"{names.graph.catalog.name(item.urn)}.{column}" for item in reached for column in item.columns
        }
        assert listed >= set(expected["changed"]), source
        if expected["changed"] == expected["recorded"]:
            assert listed == set(expected["changed"]), source
            exact += 1
    assert (len(measured), exact) == (11, 7)


def test_a_join_key_is_explained_and_only_the_oldest_run_is_known_to_read_a_column(shared):
    names = Names(load(shared, ["jaffle/dbt_1_base.json", "jaffle/mlflow_1_base.json"]))
    answer = reach(names.graph, names.one("raw_payments").urn, ["order_id"])
    found = {names.graph.catalog.name(item.urn): item for item in answer.reached if item.serving is not None}
    first, second = found["repeat_buyer_1"], found["repeat_buyer_2"]
    assert (first.via, first.how, first.serving_rule) == (
        Via.INDIRECT,
        "a join key in customers",
        "tag mlflow_production",
    )
    assert ([stop.column for stop in first.reads], second.reads) == (["customer_lifetime_value"], ())


def test_a_serving_model_that_mlflow_cut_off_is_named(shared):
    names = Names(load(shared, ["jaffle/dbt_1_base.json", "jaffle/mlflow_unmapped_source.json"]))
    [spot] = reach(names.graph, names.one("raw_payments").urn, ["amount"]).blind_spots
    assert spot.summary == "repeat_buyer_1 is serving, but no table is recorded upstream"


def test_each_jaffle_edit_is_told_as_what_it_was(shared):
    edits = {
        "dbt_2_rerun": [],
        "dbt_3_add_column": [("customers", "column_added", "full_name", None, None)],
        "dbt_4_add_filter": [("stg_payments", "filter_changed", ANY, None, "amount >= 100")],
        "dbt_5_threshold": [("stg_payments", "threshold_changed", "amount", "100", "500")],
        "dbt_6_rewire_drop": [
            ("customers", "column_removed", "last_name", None, None),
            ("customers", "column_rewired", "number_of_orders", ANY, ANY),
        ],
        "mlflow_2_rerun": [],
        "mlflow_3_promote": [
            ("repeat_buyer_1", "serving_changed", None, "serving", "not serving"),
            ("repeat_buyer_3", "serving_changed", None, "not serving", "serving"),
            ("repeat_buyer_3", "asset_added", None, None, None),
        ],
    }
    files = ["jaffle/dbt_1_base.json", "jaffle/mlflow_1_base.json"]
    before = load(shared, files).catalog
    for name, expected in edits.items():
        files.append(f"jaffle/{name}.json")
        after = load(shared, files).catalog
        assert [
            (after.name(c.urn), c.kind, c.column, c.before, c.after) for c in diff(before, after)
        ] == expected, name
        before = after


def test_every_metadata_file_loads(shared):
    folder = shared / "data/catalogs"
    files = [path for path in folder.glob("*/*.json") if path.name != "measured_influence.json"]
    sizes = {path.name: len(load(shared, [path.relative_to(folder)]).nodes) for path in files}
    assert len(sizes) == 22
    assert {name for name, size in sizes.items() if not size} == {"01-definitions.json", "03-context.json"}
