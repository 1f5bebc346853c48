from dataclasses import replace

import pytest

from analysis.catalog.assets import Asset, Edge
from analysis.catalog.catalog import Catalog
from analysis.catalog.usage import Usage
from analysis.changes.severity import DeclaredMetric
from analysis.gate.overlay import Edit
from analysis.gate.review import review
from tests.catalogs import t, table

BOARD = "urn:li:dashboard:(looker,board)"
DASHBOARD = Asset(BOARD, "Board", edges=(Edge(t("revenue"), BOARD),))
WAS = "select day, amount, note from raw"
DIVIDED = "select day, amount / 100 as amount, note from raw"
NOTED = "select day, amount, lower(note) as note from raw"
ADDED = "select day, amount, note, 1 as one from raw"
METRIC = DeclaredMetric.of_query("Daily revenue", "revenue", "select day, sum(total) from revenue group by 1")


def rated(sql, *more, revenue=None, **reliance):
    def project(text):
        assets = [
            table("raw", "day amount note"),
            table("orders", "day amount note", ["raw"], sql=text),
            replace(
                table(
                    "revenue",
                    "day total",
                    ["orders"],
                    sql="select day, sum(amount) total from orders group by 1",
                ),
                **revenue or {},
            ),
            *more,
        ]
        return {asset.urn: asset for asset in assets}

    return review(Edit(project(WAS), project(sql)), Catalog(()), **reliance).changes[0]


@pytest.mark.parametrize(("sql", "expected"), [(DIVIDED, "high"), (NOTED, "low"), (ADDED, "low")])
def test_only_an_edit_that_alters_what_a_dashboard_reads_is_high(sql, expected):
    assert rated(sql, DASHBOARD).severity == expected


def test_the_same_edit_is_low_where_nobody_is_known_to_look():
    assert rated(DIVIDED).severity == "low"


def test_a_dashboard_that_is_only_possibly_reached_is_medium():
    assert rated(NOTED, DASHBOARD, revenue={"sql": ()}).severity == "medium"


def test_a_metric_counts_if_it_reads_a_column_that_moves():
    found = rated(DIVIDED, metrics=[METRIC])
    assert (found.severity, found.metrics) == ("high", ("Daily revenue",))
    days = DeclaredMetric.of_query("Days", "revenue", "select day, count(*) from revenue group by 1")
    assert rated(DIVIDED, metrics=[days]).severity == rated(NOTED, metrics=[METRIC]).severity == "low"


@pytest.mark.parametrize(("declared", "expected"), [('{"gmv": ["total"]}', "high"), ("our own note", "low")])
def test_dbts_metrics_count_too(declared, expected):
    assert rated(DIVIDED, revenue={"properties": (("dbt_metrics", declared),)}).severity == expected


def test_dropping_a_column_that_a_metric_reads_is_high():
    notes = DeclaredMetric.of_query("Notes", "orders", "select day, count(note) from orders group by 1")
    found = rated("select day, amount from raw", metrics=[notes, METRIC])
    assert (found.severity, found.metrics) == ("high", ("Notes",))


def test_usage_lowers_what_nobody_views_and_raises_what_many_query():
    unviewed = rated(DIVIDED, DASHBOARD, usage={BOARD: Usage(0)})
    assert (unviewed.severity, unviewed.remarks[0][:13]) == ("low", "Nobody viewed")
    assert rated(DIVIDED, DASHBOARD, usage={BOARD: Usage(1)}).severity == "high"
    assert rated(DIVIDED, usage={t("revenue"): Usage(900, 14)}).severity == "medium"
    assert rated(DIVIDED, usage={t("revenue"): Usage(900, 1)}).severity == "low"


@pytest.mark.parametrize("mark", [{"tags": ("urn:li:tag:Tier1",)}, {"properties": (("tier", "1"),)}])
def test_a_top_tier_table_on_the_way_raises_harm_and_not_housekeeping(mark):
    assert rated(DIVIDED, revenue=mark).severity == "medium"
    assert rated(DIVIDED, DASHBOARD, revenue=mark).severity == "critical"
    assert rated(ADDED, DASHBOARD, revenue=mark).severity == "low"
