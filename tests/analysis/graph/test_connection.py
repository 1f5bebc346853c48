"""A missing path is an answer only where the lineage above the far end is whole."""

import pytest

from analysis.graph.connection import connection
from analysis.graph.names import Target
from analysis.graph.reach import reach
from tests.catalogs import graph, m, model, t, table

SOURCE = Target(t("orders"), "amount")


def between(end, *assets):
    return connection(
        reach(graph(table("orders", "id amount"), *assets), t("orders"), ["amount"]), SOURCE, end
    )


@pytest.mark.parametrize(
    ("assets", "gap"),
    [
        ([table("other", "id"), model("churn", "other")], ""),
        ([model("churn")], "Nothing records what churn reads"),
        ([model("churn", "other")], "other is named in lineage but was never ingested"),
        (
            [table("other", sql="select 1 from ("), model("churn", "other")],
            "Nothing records what other reads",
        ),
    ],
)
def test_a_gap_above_the_far_end_is_a_blind_spot(assets, gap):
    found = between(Target(m("churn")), *assets)
    assert not found.path and found.blind_spots == ((gap,) if gap else ())


def test_a_column_is_reached_surely_possibly_or_not():
    traced = table("a", "id sum", ["orders"], {"id": "orders.id", "sum": "orders.amount"})
    assert [step.column for step in between(Target(t("a"), "sum"), traced).path] == ["amount", "sum"]
    assert not between(Target(t("a"), "id"), traced).path
    blind = between(Target(t("b"), "id"), table("b", "id", ["orders"]))
    assert blind.path and "no column lineage" in blind.doubt
