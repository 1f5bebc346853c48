from dataclasses import replace
from datetime import datetime

import pytest

from analysis.catalog.assets import Asset, Edge
from analysis.catalog.catalog import Catalog
from analysis.errors import HeadwaterError
from analysis.recall import RecallOptions
from analysis.recall.dates import dated
from analysis.recall.kernel import find_recall_scope
from analysis.recall.periods import describe, parse_period
from tests.catalogs import m, model, t, table

WINDOW = parse_period("2026-03-02", "2026-03-22", "UTC")
GROUP = "urn:li:mlModelGroup:(urn:li:dataPlatform:mlflow,grasp,PROD)"
ROBOT = "urn:li:mlModelDeployment:(urn:li:dataPlatform:mlflow,robot,PROD)"
RUN = "urn:li:dataProcessInstance:run"


def batch(name, start, end, reads=("camera",), **more):
    return table(name, reads=reads, properties=(("data_start", start), ("data_end", end)), **more)


def at(day):
    return int(datetime.fromisoformat(f"2026-{day}T12:00Z").timestamp() * 1000) if day else 0


def feeding(asset, *targets):
    return replace(asset, edges=(*asset.edges, *(Edge(asset.urn, target) for target in targets)))


def reckoned(*assets):
    return find_recall_scope(Catalog([table("camera"), *assets]), t("camera"), WINDOW, RecallOptions())


def fates(*assets):
    return {unit.asset.name: unit.fate for unit in reckoned(*assets).units}


BAD, GOOD = batch("bad", "2026-03-10", "2026-03-11"), batch("good", "2026-02-10", "2026-02-11")


@pytest.mark.parametrize(
    ("start", "end", "zone", "words"),
    [
        ("2026-03-02", "2026-03-29", "Europe/Paris", "2026-03-02 to 2026-03-29"),
        ("2026-03-02", "2026-03-02", "UTC", "2026-03-02"),
        ("2026-03-02", None, "Asia/Tokyo", "since 2026-03-02"),
        ("2026-03-02T14:30+01:00", "2026-03-02", "UTC", "2026-03-02 13:30 UTC to 2026-03-02"),
    ],
)
def test_a_window_is_described_as_it_was_meant(start, end, zone, words):
    assert describe(parse_period(start, end, zone), zone) == words


@pytest.mark.parametrize("start", ["", "yesterday", "2026-02-30", "0001-01-01", "9999-12-31", "2026-04-01"])
def test_a_bad_window_is_refused(start):
    with pytest.raises(HeadwaterError):
        parse_period(start, "2026-03-22", "Asia/Tokyo")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("e/dt=2026-03-01", "2026-03-01"),
        ("e/event_date=20260301/part-0", "2026-03-01"),
        ("e/year=2026/month=3/day=1", "2026-03-01"),
        ("e/year=2026/month=02", "2026-02-01 to 2026-02-28"),
        ("e/dt=2026-03-01/hour=14", "2026-03-01 14:00 UTC to 2026-03-01 14:59 UTC"),
        ("e$2026030114", "2026-03-01 14:00 UTC to 2026-03-01 14:59 UTC"),
        ("e/2026/03/01", "2026-03-01"),
        ("e_20260301", "2026-03-01"),
        ("e_202512", "2025-12-01 to 2025-12-31"),
        ("e_20260101_20260331", "2026-01-01 to 2026-03-31"),
        ("e_20260310_200105", None),
        ("e_20261399", None),
        ("e_2026", None),
        ("e/batch=20260301", None),
    ],
)
def test_partitions(name, words):
    found = dated(Catalog([table(name)]), t(name), WINDOW, RecallOptions())
    assert (found and found.words) == words


def test_the_sources_own_dates_spare_nothing():
    camera = batch("camera", "2025-01-01", "2025-02-01", reads=())
    assert fates(camera, BAD, model("a", "bad"), model("b", "camera")) == {"a": "affected", "b": "unknown"}


def test_a_batch_that_is_recalled_for_its_own_dates_affects_all_that_learned_from_it():
    camera = batch("camera", "2026-03-02", "2026-03-22", reads=())
    copy = batch("copy", "2026-04-01", "2026-04-01")
    assert fates(camera, copy, model("a", "camera"), model("b", "copy")) == {"a": "affected", "b": "affected"}


def test_a_source_that_also_holds_other_days_is_decided_by_what_lies_below_it():
    camera = batch("camera", "2025-01-01", "2026-06-30", reads=())
    models = model("a", "camera"), model("b", "good"), model("c", "camera", created=at("01-05"))
    assert fates(camera, GOOD, *models) == {"a": "affected", "b": "spared", "c": "spared"}


def test_deleting_a_bad_batch_clears_nothing():
    assert fates(replace(BAD, removed=True), GOOD, model("a", "bad", "good")) == {"a": "affected"}


def test_a_bad_batch_wins_over_a_contradictory_time():
    [unit] = reckoned(BAD, model("a", "bad", created=at("01-05"))).units
    assert (unit.fate, unit.has_status) == ("affected", False)
    assert unit.reason == (
        "a learned from bad (2026-03-10 to 2026-03-11), which overlaps the window, "
        "although the catalog says it was trained by 2026-01-05 12:00 UTC."
    )


@pytest.mark.parametrize(
    ("started", "ended", "created", "fate"),
    [
        ("02-01", "", "03-05", "unknown"),
        ("02-01", "2026-02-02", "03-05", "spared"),
        ("02-01", "", "", "unknown"),
        ("01-05", "", "01-04", "unknown"),
        ("03-01", "", "", "unknown"),
        ("03-01", "", "03-01", "spared"),
        ("03-05", "", "02-01", "unknown"),
        ("04-01", "", "04-02", "unknown"),
    ],
)
def test_a_run_reads_until_it_ends(started, ended, created, fate):
    edges = (Edge(t("camera"), RUN), Edge(RUN, m("a")))
    run = Asset(RUN, edges=edges, created=at(started), properties=(("end_time", ended),))
    assert fates(run, model("a", created=at(created))) == {"a": fate}


def test_a_models_output_taints_only_what_was_trained_since():
    job = Asset(RUN, edges=(Edge(m("a"), RUN), Edge(RUN, t("scores"))))
    pupils = model("old", "scores", created=at("01-05")), model("new", "scores", created=at("04-05"))
    found = fates(BAD, model("a", "bad", "scores"), job, table("scores"), *pupils)
    assert found == {"a": "affected", "new": "affected", "old": "spared"}


def test_a_groups_deployment_is_unknown_unless_its_versions_agree_or_one_lists_it():
    group = Asset(GROUP, edges=(Edge(GROUP, ROBOT),))
    bad, good = (feeding(model(name, name, serving=False), GROUP) for name in ("bad", "good"))
    assert fates(BAD, GOOD, group, bad, good) == {"robot": "unknown"}
    assert fates(BAD, group, bad) == {"robot": "affected"}
    assert fates(BAD, GOOD, group, bad, feeding(good, ROBOT)) == {"robot": "spared"}


def test_blind_spots_are_named():
    spots = reckoned(GOOD, feeding(model("a", "good", "ghost"), ROBOT), model("orphan")).blind_spots
    assert [spot.rpartition(": ")[2] for spot in spots] == ["orphan.", "ghost.", "robot."]


def test_a_long_chain_needs_no_recursion():
    chain = [table(f"n{n}", reads=[f"n{n - 1}" if n else "bad"]) for n in range(3000)]
    assert fates(BAD, *chain, model("a", "n2999")) == {"a": "affected"}


def test_a_deployment_whose_model_was_deleted_still_counts():
    assert fates(BAD, replace(feeding(model("old", "bad"), ROBOT), removed=True), Asset(ROBOT)) == {
        "robot": "affected"
    }


def test_a_run_that_reads_a_group_with_an_affected_version_is_unknown():
    parent = feeding(model("v1", "bad", serving=False), GROUP)
    run = Asset(RUN, edges=(Edge(GROUP, RUN), Edge(RUN, m("child"))))
    assert fates(BAD, GOOD, parent, run, model("child", "good")) == {"child": "unknown"}


@pytest.mark.parametrize(
    "name", ["orders_since_20250101", "full_snapshot_20260401", "x/snapshot_date=2026-04-01"]
)
def test_the_date_of_a_snapshot_spares_nothing(name):
    assert fates(table(name, reads=["camera"]), model("m", name)) == {"m": "unknown"}


@pytest.mark.parametrize(
    ("name", "fate"),
    [
        ("e_20260401", "unknown"),
        ("e_20260201", "spared"),
        ("e/dt=2026-04-01", "spared"),
        ("e$20260401", "spared"),
    ],
)
def test_a_later_date_in_a_plain_name_may_be_the_day_of_a_copy(name, fate):
    assert fates(table(name, reads=("camera",)), model("a", name)) == {"a": fate}


@pytest.mark.parametrize(("platform", "fate"), [("mlflow", "spared"), ("custom", "unknown")])
def test_only_a_registrys_version_is_dated_by_its_creation_when_its_run_has_no_times(platform, fate):
    urn = m("a").replace("mlflow", platform)
    run = Asset(RUN, edges=(Edge(t("camera"), RUN), Edge(RUN, urn)))
    [judged] = reckoned(run, Asset(urn, created=at("01-05"))).models
    assert judged.fate == fate
