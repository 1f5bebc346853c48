import pytest

from analysis.catalog import urns
from analysis.catalog.assets import Asset
from analysis.graph.search import SearchIndex, matching
from blocks.answers import picker
from sandbox.slack.elements import SUGGESTIONS
from tests.catalogs import graph, model, table


@pytest.fixture(scope="module")
def index():
    return SearchIndex(
        graph(
            Asset(urns.dataset_urn("bigquery", "lab.scratch.orders", "DEV")),
            table("orders", "amount amount_net"),
            table("orders", "amount", platform="mlflow"),
            table("stg_orders", "amount"),
            table("reorders", "id"),
            table("😀" * 90 + "_注文", "id"),
            *(table(f"copy_{number}", "orders") for number in range(30)),
            model("churn"),
        )
    )


@pytest.mark.parametrize(
    ("typed", "best"),
    [
        ("ord", ["orders", "orders"]),
        ("ORDERS.Amount", ["orders.amount", "orders.amount_net", "stg_orders.amount"]),
        ("amo stg", ["stg_orders.amount"]),
        ("reorders idx", []),
        ("stg ordres", ["stg_orders"]),
        ("model", ["churn"]),
        (" .*( ", []),
    ],
)
def test_the_best_matches_come_first(index, typed, best):
    assert [match.name for match in index.search(typed, 20)][: len(best) or None] == best


def test_namesakes_are_told_apart_with_production_first_and_columns_leave_room_for_tables(index):
    found = index.search("orders", 10)
    assert [match.environment for match in found[:2]] == ["PROD", "DEV"]
    assert picker.asset_option(found[1])["description"]["text"] == "Table · bigquery · DEV · lab.scratch"
    assert index.search("orders dev", 10) == [found[1]]
    assert {"stg_orders", "reorders"} < {match.name for match in found}
    assert all(index.by_key(match.key) == match for match in found)


def test_a_name_of_any_length_and_script_fits_an_option(index):
    [option] = map(picker.asset_option, index.search("注文", 10))
    assert option["text"]["text"].endswith("_注文") and not list(SUGGESTIONS({"options": [option]}, ""))


def test_a_few_names_are_matched_by_the_same_words():
    assert matching(["Net revenue", "Signups", "Revenue"], "REV") == ["Revenue", "Net revenue"]
    assert matching([], "rev") == matching(["Revenue"], "") == []
