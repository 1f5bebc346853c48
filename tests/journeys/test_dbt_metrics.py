"""The bot watches dbt's metrics, and says once which of them it does not."""

import pytest

from connectors.dbt import semantic_manifest
from headwater import service
from headwater.doctor import sources
from ledger import outages
from tests.connectors.dbt import semantic
from tests.journeys.world import words

DBT = {
    "semantic_manifest": "target/semantic_manifest.json",
    "include_metrics": ["revenue", "sales_this_month"],
    "metrics": [{"name": "orders", "segment_column": "planet"}],
}


@pytest.fixture
def world(make_world, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(semantic_manifest, "RETRY_SECONDS", ())
    semantic.build(tmp_path, "delete from raw.orders where country = 'DE' and ordered_at >= '2026-02-28'")
    semantic.write_manifest(tmp_path)
    world = make_world(dbt=DBT, warehouse={"url": "duckdb:///shop.duckdb"})
    world.now = world.now.replace(day=1)
    world.declared = world.configuration
    start(world)
    world.sweep(semantic.catalog(tmp_path))
    return world


def start(world):
    world.configuration = world.declared.with_dbt_metrics()
    world.restart()
    service._forget_unwatched(world.bot)
    [world.job] = service._dbt_metric_jobs(world.bot)


def told(world):
    return [words(message) for message in world._posted_by(world.job.run)]


def test_a_metric_alerts_while_one_that_fails_and_one_that_is_left_out_are_named_once(world):
    posted = [words(message) for message in world.read_metrics()]
    assert len(posted) == 2 and any("revenue fell" in text for text in posted), posted
    assert any("orders cannot be read" in text and "planet" in text for text in posted)
    [notice] = told(world)
    assert "sales_this_month (cumulative)" in notice
    start(world)
    assert world.read_metrics() == [] and told(world) == []
    checks = {check.name: check for check in sources.examine(world.configuration)}
    assert checks["dbt metrics"].status == "warning" and "sales_this_month" in checks["dbt metrics"].detail
    assert checks["Metric orders"].status == "failed" and "planet" in checks["Metric orders"].detail
    assert checks["Metric revenue"].detail.startswith("89 readings")


def test_a_missing_manifest_loses_nothing_and_a_changed_one_asks_for_a_restart(world, monkeypatch):
    assert world.read_metrics() and told(world)
    standing = world.database.query(outages.standing)
    (world.folder / DBT["semantic_manifest"]).unlink()
    start(world)
    assert world.read_metrics() == [] and told(world) == []
    [notice] = told(world)
    assert "does not exist" in notice and "watched as last read" in notice
    assert told(world) == []

    monkeypatch.setenv("XDG_CACHE_HOME", str(world.folder / "a new container"))
    start(world)
    assert list(world.bot.settings.metrics) == [] and world.database.query(outages.standing) == standing
    [notice] = told(world)
    assert "none of its metrics is watched" in notice
    semantic.write_manifest(world.folder)
    [notice] = told(world)
    assert "orders and revenue. Restart Headwater" in notice
    start(world)
    assert world.read_metrics() == []  # Its readings and its card are where they were.
    assert told(world) == []

    manifest = semantic.manifest()
    semantic.entry(manifest["metrics"], "revenue")["filter"] = None
    semantic.write_manifest(world.folder, manifest)
    [notice] = told(world)
    assert "changed or removed revenue. Restart Headwater" in notice and told(world) == []
