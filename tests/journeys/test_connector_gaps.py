"""What the connectors leave out is said, what is newly read is no change, and usage is read daily."""

import pytest
from datahub.emitter.mcp import MetadataChangeProposalWrapper as Proposal
from datahub.metadata import schema_classes as sdk

from analysis.catalog.assets import AssetType
from analysis.catalog.usage import Usage
from connectors.datahub import aspects
from connectors.datahub.client import UnavailableError
from headwater.doctor import sources
from jobs import read_usage
from tests import fleets
from tests.catalogs import t
from tests.journeys.world import words


def coverage_check(world):
    return next(check for check in sources.examine(world.configuration) if check.name == "Coverage")


def test_doctor_and_the_first_card_count_what_the_connectors_leave_out(make_world, shared):
    world, catalogs = make_world(), shared / "data/catalogs"
    world.hub.load([catalogs / "upstream/feast.json", catalogs / "jaffle/mlflow_1_base.json"])
    versions = [f"urn:li:mlModel:(urn:li:dataPlatform:databricks,main.ml.fraud_{n},PROD)" for n in (1, 2)]
    fleets.emit(world, [Proposal(entityUrn=urn, aspect=sdk.MLModelPropertiesClass()) for urn in versions])
    unswept = coverage_check(world)
    [card] = world.sweep()
    assert unswept == coverage_check(world) and unswept.status == "warning"
    for phrase in (
        "2 Unity Catalog models have no lineage",
        "2 MLflow models have no lineage",
        "source_mapping_to_platform",
        "include_ml_model_aliases: true",
        "6 features reach no model",
    ):
        assert phrase in words(card) and phrase in unswept.detail


def test_the_first_sweep_that_reads_more_reports_no_change(make_world, shared, monkeypatch):
    world = make_world()
    world.hub.load(sorted((shared / "data/connectors").glob("*.json")))
    world.hub.settle()
    with monkeypatch.context() as older:
        older.setattr(aspects, "_VERSION", b"1")
        older.setattr(aspects, "task_sql", lambda _: [])
        older.setitem(aspects._LINKS, "dashboardInfo", (("charts", "chartEdges", "datasets"), ()))
        world.sweep()
    assert "Acryl Workbook" not in words(
        world.command("reach urn:li:chart:(sigma,cloud_instance.tQJu5N1l81)")
    )
    assert world.sweep() == []
    assert "Acryl Workbook" in words(world.command("reach urn:li:chart:(sigma,cloud_instance.tQJu5N1l81)"))
    assert list(context(world).precedent.changes) == []


def context(world):
    return world.database.query(world.bot.context_loader.load, world.bot.mirror.snapshot().names, world.now)


@pytest.fixture
def used(make_world):
    world = make_world()

    def day(name, age, queries):
        at = int(world.now.timestamp() - age * 86_400) * 1000
        bucket = sdk.DatasetUsageStatisticsClass(at, sdk.TimeWindowSizeClass("DAY"), totalSqlQueries=queries)
        return Proposal(entityUrn=t(name), aspect=bucket)

    tables = [Proposal(entityUrn=t(name), aspect=sdk.StatusClass(False)) for name in ("busy", "idle", "new")]
    days = [day("busy", 1, 40), day("busy", 60, 7), *(day("idle", age, 0) for age in range(1, 33))]
    fleets.emit(world, [*tables, *days])
    world.sweep()
    return world


def test_usage_is_read_once_a_day_apart_from_the_sweep_and_is_forgotten_when_stale(used):
    assert context(used).usage == {}
    used.bot.usage.run()
    used.hub.fail("getTimeseries", 500, times=1000)
    used.wait(hours=20)
    used.bot.usage.run()
    assert context(used).usage == {t("busy"): Usage(40), t("idle"): Usage(0)}
    used.wait(days=2)
    assert used.sweep() == [] and context(used).usage == {}


def test_a_refusal_leaves_usage_unknown_and_an_outage_is_tried_again(used, monkeypatch):
    def down(*_):
        raise UnavailableError("DataHub is down.")

    with monkeypatch.context() as outage, pytest.raises(UnavailableError):
        outage.setattr(used.bot.datahub, "timeseries", down)
        used.bot.usage.run()
    used.bot.usage.run()
    assert len(context(used).usage) == 2
    used.wait(days=1)
    used.hub.fail("getTimeseries", 403, times=1000)
    used.bot.usage.run()
    assert context(used).usage == {}


def test_no_more_assets_are_asked_about_than_the_limit(used, monkeypatch):
    asked = []
    monkeypatch.setitem(read_usage.MOST_READ, AssetType.DATASET, 2)
    monkeypatch.setattr(used.bot.datahub, "timeseries", lambda urn, *_: asked.append(urn) or [])
    used.bot.usage.run()
    assert len(asked) == 2
