"""The metrics of a semantic manifest that real dbt wrote, read and measured in DuckDB."""

import json
import pickle
import subprocess
import sys

import pytest

from analysis.errors import HeadwaterError
from connectors.dbt import semantic_import, semantic_manifest
from headwater.cli.commands import changes, why
from sandbox.story.records import save
from tests.connectors.dbt import semantic
from tests.connectors.dbt.semantic import (
    EXPECTED,
    SETTINGS,
    by_day,
    configured,
    entry,
    metrics_of,
    write_manifest,
)

ONLY = 'include_metrics = ["revenue"]\n'


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(semantic_manifest, "RETRY_SECONDS", ())


@pytest.fixture
def shop(tmp_path):
    write_manifest(tmp_path)
    return tmp_path


def queries(configuration):
    return {metric.name: metric.sql for metric in configuration.settings.metrics}


def problems(configuration):
    return {metric.name: metric.problem for metric in configuration.settings.metrics if metric.problem}


def test_every_simple_ratio_and_derived_metric_gives_what_independent_sql_does(shop):
    semantic.build(shop)
    metrics = metrics_of(configuration := configured(shop))
    assert list(metrics) == sorted(EXPECTED)
    for name, metric in metrics.items():
        [series] = metric.read()
        expected = {day: float(value) for day, value in semantic.run(shop, EXPECTED[name])}
        assert series.name == name and by_day(series) == pytest.approx(expected), name
    assets = [metrics[name].asset for name in ("revenue", "orders", "net_revenue", "refund_count")]
    assert [asset.removeprefix("shop.main.") for asset in assets] == [
        *("orders.amount", "orders", "orders.amount", "refunds.refund_id")
    ]
    [caveat] = configuration.dbt_metrics.caveats
    assert caveat.endswith(": sales_this_month (cumulative).")


def test_the_settings_pick_metrics_and_set_their_options(shop):
    semantic.build(shop)
    configuration = configured(
        shop,
        """include_metrics = ["Refund*", "orders", "revenu"]
        exclude_metrics = ["refund_count"]
        metrics = [
            { name = "sales", grain = "month", segment_column = "market", unit = "$", asset = "orders" },
            { name = "revenue", segment_column = "customer__segment", direction = "down" },
            { name = "buyers", where = ["{{ TimeDimension('metric_time', 'day') }} >= '2026-02-27'"] },
            { name = "sales_this_month" },
        ]
        [[metrics]]
        name = "Orders"
        sql = "select cast(ordered_at as date), count(*) from orders group by 1"
        [[events]]
        name = "Sale"
        start = 2026-01-02
        metrics = ["revenue", "gone"]
        """,
    )
    metrics = metrics_of(configuration)
    assert list(metrics) == ["Orders", "buyers", "refunded", "revenue", "sales", "sales_this_month"]
    sales, revenue = metrics["sales"], metrics["revenue"]
    assert (sales.unit, sales.asset, revenue.detector.direction) == ("$", "orders", "down")
    assert {series.name: len(series.readings) for series in sales.read()} == {
        f"sales ({country})": 3 for country in ("DE", "FR", "US")
    }
    assert {series.name for series in revenue.read()} == {"revenue (business)", "revenue (consumer)"}
    assert [event.name for event in revenue.detector.events] == ["Sale"]
    assert len(metrics["buyers"].read()[0].readings) == 2
    [(february,)] = semantic.run(shop, "select sum(amount) from orders where ordered_at >= '2026-02-01'")
    assert metrics["sales_this_month"].read()[0].readings[-1].value == pytest.approx(february)
    declared, unmatched, event = configuration.dbt_metrics.caveats
    assert "also declares orders" in declared and "matches revenu." in unmatched and "lists gone" in event


def test_a_metric_that_cannot_be_rendered_says_why_and_stops_no_other(shop):
    sound, manifest = queries(configured(shop)), semantic.manifest()
    entry(manifest["metrics"], "orders")["type"] = "forecast"
    [condition] = entry(manifest["metrics"], "business_sales")["filter"]["where_filters"]
    condition["where_sql_template"] = "{{ Dimension('customer__tier') }} = 1"
    entry(manifest["metrics"], "weekly_sales")["type_params"]["measure"]["name"] = "lost"
    entry(manifest["metrics"], "median_order")["type_params"]["window"] = "for ever"
    manifest["semantic_models"].append({"name": "half_written"})
    write_manifest(shop, manifest)
    configuration = configured(shop, 'metrics = [{ name = "revenu" }, { name = "buyers", grain = "hour" }]')
    found = problems(configuration)
    named = {"orders": "forecast", "business_sales": "tier", "weekly_sales": "lost", "buyers": "hour"}
    assert all(word in found[name] for name, word in named.items()), found
    assert "Did you mean revenue?" in found["revenu"]
    # Both ratios need `orders`.
    assert found.keys() == {*named, "revenu", "median_order", "order_value", "cancel_rate"}
    assert all(sql == sound[name] for name, sql in queries(configuration).items() if name not in found)
    with pytest.raises(HeadwaterError, match="MetricFlow cannot write its query"):
        metrics_of(configuration)["orders"].read()


def test_only_a_metrics_own_definition_decides_its_fingerprint(shop):
    before, manifest = metrics_of(configured(shop)), semantic.manifest()
    relation = {"alias": "agents", "schema_name": "main"}
    manifest["semantic_models"].insert(
        0, {"name": "agents", "node_relation": relation, "primary_entity": "agent"}
    )
    manifest["semantic_models"].reverse()
    manifest["metrics"].reverse()
    entry(manifest["metrics"], "sales")["description"] = "All that was ordered."
    entry(manifest["metrics"], "revenue")["filter"] = None
    write_manifest(shop, manifest)
    after = metrics_of(configured(shop))
    assert {name for name in before if before[name].definition != after[name].definition} == {
        "revenue",
        "net_revenue",
    }


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (None, "does not exist"),
        ("", "is empty"),
        ('{"semantic_models": [', "cut short"),
        ('{"metrics": {}, "semantic_models": {}, "nodes": {}}', "is not a semantic manifest"),
    ],
)
def test_an_unreadable_manifest_is_named_and_the_last_good_one_stands_in(shop, caplog, content, problem):
    known, path = queries(configured(shop, ONLY)), write_manifest(shop)
    path.unlink() if content is None else path.write_text(content)
    assert queries(configured(shop, ONLY)) == known != {}
    assert problem in caplog.text and "as last read" in caplog.text
    other = configured(shop, '[[metrics]]\nname = "a"\nasset = "orders"\nfile = "a.csv"')
    assert list(queries(other)) == ["a"] and "no metric of dbt’s is known" in other.dbt_metrics.problem


def test_a_manifest_that_is_being_written_is_waited_for(shop, monkeypatch):
    write_manifest(shop).write_text("")
    monkeypatch.setattr(semantic_manifest, "RETRY_SECONDS", (1,))
    monkeypatch.setattr(semantic_manifest.time, "sleep", lambda _: write_manifest(shop))
    assert list(queries(configured(shop, ONLY))) == ["revenue"]


def test_a_cache_that_is_damaged_or_cannot_be_written_changes_nothing(shop, monkeypatch):
    known = queries(configured(shop, ONLY))
    [file] = (shop / "cache" / "headwater").iterdir()
    file.write_text("{")
    assert queries(configured(shop, ONLY)) == known
    monkeypatch.setenv("XDG_CACHE_HOME", str(file))
    assert queries(configured(shop, ONLY)) == known


def test_metricflow_is_loaded_only_for_a_new_manifest_and_only_when_a_metric_is_needed(shop, monkeypatch):
    known = configured(shop, ONLY)
    assert queries(known) and (shop / "cache").exists()
    script = "import sys; from headwater.configuration import load; [m] = load(None).settings.metrics;"
    script += "print(m.name, 'metricflow' in sys.modules)"
    root = {"PYTHONPATH": str(semantic.HERE.parents[2]), "XDG_CACHE_HOME": str(shop / "cache")}
    done = subprocess.run([sys.executable, "-c", script], cwd=shop, env=root, capture_output=True, text=True)
    assert done.stdout == "revenue False\n", done.stderr
    monkeypatch.setattr(
        semantic_import, "read_semantic_manifest", lambda *_, **__: pytest.fail("It was read.")
    )
    assert configured(shop).settings.timezone == "UTC"
    assert queries(pickle.loads(pickle.dumps(known))) == queries(known)  # As a sweep's process gets it.


def test_the_queries_are_in_the_dialect_of_the_warehouse(shop, monkeypatch):
    settings = SETTINGS.replace('url = "duckdb:///shop.duckdb"', 'url_env = "WAREHOUSE"') + ONLY
    monkeypatch.setenv("WAREHOUSE", "bigquery://project")
    configuration = configured(shop, settings=settings)
    assert "TIMESTAMP_TRUNC(ordered_at, day)" in queries(configuration)["revenue"]
    in_duckdb = configuration.with_warehouse("duckdb:///shop.duckdb")
    assert "DATE_TRUNC('day', ordered_at)" in queries(in_duckdb)["revenue"]
    monkeypatch.setenv("WAREHOUSE", "mysql+pymysql://me:hunter2@host/shop")
    problem = configured(shop, settings=settings).dbt_metrics.problem
    assert "no SQL for mysql" in problem and "hunter2" not in problem


def answer(capsys, command, *arguments):
    capsys.readouterr()
    command.run(*arguments)
    return json.loads(capsys.readouterr().out)


def test_an_edit_is_measured_in_dbts_metrics_and_why_proves_it(shop, capsys):
    semantic.build(shop)
    configured(shop, 'include_metrics = ["revenue", "order_value", "net_revenue", "filled_orders"]')
    halved = semantic.model_sql("orders").replace("cents / 100.0", "cents / 200.0")
    files = [
        save(semantic.catalog(shop, orders=sql), shop / f"{n}.json") for n, sql in enumerate(("", halved))
    ]
    semantic.run(shop, f"create or replace table orders as {halved}")
    [change] = answer(capsys, changes, files[:1], files[1:], None, shop / "headwater.toml", True)["changes"]
    ratios = {each["name"]: each["after"] / each["before"] for each in change["measured"]["metrics"]}
    assert [ratios["revenue"], ratios["order_value"]] == pytest.approx([0.5, 0.5]) and ratios[
        "net_revenue"
    ] < 0.5
    [suspect] = answer(capsys, why, "net_revenue", files, None, shop / "headwater.toml", True)["suspects"]
    assert suspect["restores"] == pytest.approx(1)


@pytest.mark.parametrize("metric", ["revenue", "order_value", "filled_orders"])
def test_why_names_the_slice_among_dbts_dimensions(shop, capsys, metric):
    last_days = "country = 'DE' and ordered_at >= '2026-02-26'"
    fault = "update raw.orders set cents = 100" if metric == "order_value" else "delete from raw.orders"
    semantic.build(shop, f"{fault} where {last_days}")
    configured(shop, f'include_metrics = ["{metric}"]')
    files = [save(semantic.catalog(shop), shop / "catalog.json")]
    found = answer(capsys, why, metric, files, None, shop / "headwater.toml", True)
    assert [each["where"] for each in found["slices"]] == [{"country": "DE"}], found


def test_a_dimension_with_many_values_is_shown_only_if_the_settings_choose_it(shop, capsys):
    boss = "update raw.orders set contact = 'boss' where id % 5 = 0"
    semantic.build(
        shop, f"{boss}; delete from raw.orders where contact = 'boss' and ordered_at >= '2026-02-26'"
    )
    arguments = (
        "revenue",
        [save(semantic.catalog(shop), shop / "catalog.json")],
        None,
        shop / "headwater.toml",
        True,
    )
    configured(shop, ONLY)
    assert "boss" not in str(answer(capsys, why, *arguments))
    configured(shop, ONLY + 'metrics = [{ name = "revenue", dimensions = ["contact"] }]')
    assert [each["where"] for each in answer(capsys, why, *arguments)["slices"]] == [{"contact": "boss"}]
