"""Airflow's SQL and dashboards within dashboards, as the connectors write them."""

import pytest

from analysis.catalog import urns
from analysis.catalog.catalog import Catalog
from analysis.changes import Kind
from analysis.changes.diff import diff
from analysis.graph import Graph
from analysis.graph.reach import Via, reach
from connectors.datahub.airflow import task_sql
from connectors.datahub.aspects import to_asset, to_assets
from connectors.datahub.files import load_entities
from tests.catalogs import t, table

JOB = "urn:li:dataJob:(urn:li:dataFlow:(airflow,daily,prod),load)"
LOAD = "insert into db.main.b select x from db.main.a where y > 100 and d = '{{ ds }}'"


def catalog(stored, outputs=("b",)):
    aspects = {
        "dataJobInfo": {"name": "load", "customProperties": {"sql": stored}},
        "dataJobInputOutput": {"inputDatasets": [t("a")], "outputDatasets": list(map(t, outputs))},
    }
    return Catalog([table("a", "x y z d"), table("b", "x"), table("c", "x"), to_asset(JOB, aspects)])


def routes(stored, column, **more):
    reached = reach(Graph(catalog(stored, **more)), t("a"), [column]).reached
    return {urns.qualified_name(item.urn)[-1]: item.via for item in reached if item.urn != JOB}


@pytest.mark.parametrize(
    "sql",
    [LOAD, [LOAD], ("begin", "truncate table db.main.b", LOAD + " -- a; b", "commit;"), f"use db; {LOAD};"],
)
def test_a_tasks_sql_gives_column_lineage_and_its_edits_are_seen(sql):
    stored = repr(sql)
    assert [routes(stored, column) for column in "xyz"] == [{"b": Via.COLUMN}, {"b": Via.INDIRECT}, {}]
    [change] = diff(catalog(stored), catalog(stored.replace("100", "500")))
    assert change.kind is Kind.THRESHOLD_CHANGED
    assert [sql.written for sql in task_sql(stored)] == [""]


@pytest.mark.parametrize(
    "stored",
    [
        "None",
        "XComArg(<Task(PythonOperator): build>)",
        "'sql/load.sql'",
        "['select 1', 2]",
        "[" * 5000,
        repr(LOAD)[:48],
        repr("insert into db.main.b select {{ params.columns }} from db.main.a"),
        repr("insert into db.main.b select x from db.main.a {% if full %} where z {% endif %}"),
        repr("call refresh()"),
        repr("select \ud800 ((("),
        repr(["delete from db.main.b where x in (select z from db.main.a)", LOAD]),
        repr("create temp table s as select z from db.main.a; insert into db.main.b select z from s"),
    ],
    ids=lambda stored: stored[:30],
)
def test_sql_that_cannot_be_followed_leaves_every_column_possibly_reaching(stored):
    assert "b" in routes(stored, "z")


def test_an_output_of_which_the_sql_says_nothing_is_still_reached():
    assert routes(repr(LOAD), "z", outputs=("b", "c"))["c"] is Via.TABLE


def test_a_runs_dates_are_no_change_and_an_edited_template_is():
    first, second = (repr(LOAD.replace("{{ ds }}", day)) for day in ("2026-03-01", "2026-03-02"))
    assert diff(catalog(first), catalog(second)) == diff(catalog("None"), catalog(first)) == []
    template = repr("insert into db.main.b select x from {{ params.table }} where y > 100")
    [change] = diff(catalog(template), catalog(template.replace("100", "500")))
    assert change.kind is Kind.SQL_CHANGED


@pytest.mark.parametrize(
    "sql",
    [
        "copy b from 's3://x' credentials 'aws_access_key_id=A;aws_secret_access_key=hunter2'",
        "copy into b from 's3://x' credentials=(AWS_KEY_ID='hunter2' AWS_SECRET_KEY='hunter2')",
        "unload ('select 1') to 's3://x' access_key_id 'hunter2' session_token 'hunter2'",
        "alter user x set password = 'hunter2'",
    ],
)
def test_rendered_secrets_are_not_kept(sql):
    assert "hunter2" not in repr(catalog(repr(sql)).assets[JOB])


def test_a_filter_on_a_column_called_token_is_left_as_it_is():
    sql = "select x from a where token = 'ETH' and payment_token = 'USDC'"
    assert task_sql(repr(sql))[0].text == sql


def from_file(shared, name):
    return Catalog(to_assets(load_entities([shared / "data/connectors" / name])))


def test_the_real_plugins_sql_is_read(shared):
    found = from_file(shared, "airflow_sql.json")
    [job] = found.of_type("dataJob")
    assert found.sql(job)[0].text.startswith("CREATE OR REPLACE TABLE processed_costs AS\n")
    assert Graph(found).index.unreadable == {}


def test_a_sigma_page_leads_to_its_workbook_and_a_power_bi_report_to_its_app(shared):
    sigma = from_file(shared, "sigma.json")
    answer = reach(Graph(sigma), "urn:li:chart:(sigma,cloud_instance.tQJu5N1l81)")
    assert [sigma.name(item.urn) for item in answer.reached] == ["Page 2", "Acryl Workbook"]
    power_bi = from_file(shared, "powerbi_app.json")
    [app] = (urn for urn in power_bi.of_type("dashboard") if "apps." in urn)
    assert (len(power_bi.upstreams(app)), power_bi.downstreams(app)) == (2, [])


def test_a_dashboards_first_dashboards_are_no_change_and_later_ones_are():
    def app(*reports):
        edges = [{"destinationUrn": f"urn:li:dashboard:(powerbi,{name})"} for name in reports]
        return Catalog([to_asset("urn:li:dashboard:(powerbi,app)", {"dashboardInfo": {"dashboards": edges}})])

    assert [change for change in diff(app(), app("a", "b")) if change.kind.moves_data] == []
    assert [change.kind for change in diff(app("a"), app("a", "b"))] == [Kind.UPSTREAM_ADDED]
