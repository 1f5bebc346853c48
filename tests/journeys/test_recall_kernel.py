"""The recall's decision, from DataHub through a sweep, and on the command line."""

import json

import pytest

from analysis.recall import RecallStatus
from analysis.recall.kernel import find_recall_scope
from analysis.recall.periods import parse_period
from sandbox.story.records import save
from tests import fleets
from tests.commands import headwater, only_error

WINDOW = ("--from", fleets.WINDOW[0], "--to", fleets.WINDOW[1])


@pytest.mark.parametrize(
    ("records", "source", "counts", "in_january"),
    [
        (fleets.robots, fleets.CAMERA, "47 affected, 71 spared, 0 unknown, of 118 downstream", 0),
        (fleets.fraud, fleets.VENDOR, "31 affected, 23 spared, 0 unknown, of 54 downstream", 4),
    ],
    ids=["robots", "fraud"],
)
def test_a_swept_fleet_is_decided_by_its_dates(make_world, records, source, counts, in_january):
    world = make_world(datahub={"settle_seconds": 0})
    fleets.emit(world, records())
    world.sweep()
    catalog, options = world.bot.mirror.snapshot().catalog, world.configuration.recall

    found = find_recall_scope(catalog, source, parse_period(*fleets.WINDOW, "UTC"), options)
    assert (found.counts, found.blind_spots) == (counts, ())
    assert all(unit.site and unit.has_status and "urn:" not in unit.reason for unit in found.units)

    earlier = find_recall_scope(catalog, source, parse_period("2026-01-01", "2026-01-31", "UTC"), options)
    assert (earlier.with_fate(RecallStatus.AFFECTED), len(earlier.with_fate(RecallStatus.UNKNOWN))) == (
        [],
        in_january,
    )


@pytest.fixture
def recall(tmp_path):
    catalog = save(
        [record.to_obj(simplified_structure=True) for record in fleets.robots()], tmp_path / "robots.json"
    )
    return lambda *arguments: headwater("recall", *arguments, "--catalog", catalog, cwd=tmp_path)


def test_the_command_prints_counts_sites_and_reasons_and_writes_nothing(recall, tmp_path):
    result = recall("camera_7", *WINDOW)
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith(
        "camera_7, 2026-03-02 to 2026-03-22: 47 affected, 71 spared, 0 unknown, of 118 downstream\n\n"
        "By site\n  lyon: 16 affected, 24 spared, 0 unknown\n"
    )
    assert "robot_059 (osaka): grasp_v2_tuned was built from grasp_v2, which is affected." in result.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["robots.json"]


def test_a_reversed_window_and_an_unknown_source_are_one_message_each(recall):
    assert "before it starts" in only_error(recall("camera_7", "--from", "2026-03-22", "--to", "2026-03-02"))
    assert "Nothing in the catalog is called 'lidar'" in only_error(recall("lidar", *WINDOW))


def test_sagemakers_endpoints_are_found_by_arn_and_not_cleared_without_dates(shared, tmp_path):
    source = "urn:li:dataset:(urn:li:dataPlatform:s3,training-job/input-dataset.tar_gz,PROD)"
    file = shared / "data/catalogs/upstream/sagemaker.json"
    result = headwater("recall", source, "--from", "2014-12-01", "--catalog", file, "--json", cwd=tmp_path)
    answer = json.loads(result.stdout)
    assert (result.returncode, answer["affected"], answer["spared"]) == (0, [], [])
    assert [unit["urn"] for unit in answer["unknown"]] == [
        fleets.deployment_urn(f"the-{which}-endpoint") for which in ("first", "second")
    ]
    assert all("no usable dates" in unit["reason"] for unit in answer["unknown"])
