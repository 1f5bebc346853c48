import hashlib
import json

import pytest
from pyarrow import csv, parquet

from headwater.cli.commands.audit_features import rebuild_scenario, run
from tests.commands import headwater, only_error


@pytest.fixture
def adapter(shared):
    return shared / "data/hindsight/adapter"


@pytest.fixture
def minimal(adapter, tmp_path):
    def write(history=adapter / "feature_snapshots.csv", features=(), **more):
        decisions = {"entity": "subscriber_key", "time": "decided_at", "label": "churned_within_90d", **more}
        scenario = {
            "decisions": {"path": str(adapter / "retention_decisions.csv"), **decisions},
            "history": {"path": str(history), "entity": "cust", "time": "as_of", "features": features},
        }
        (tmp_path / "scenario.json").write_text(json.dumps(scenario))
        return tmp_path / "scenario.json"

    return write


def test_hindsights_figures_are_reproduced(adapter):
    result = headwater("audit-features", adapter / "scenario.json", "--json")
    assert (result.returncode, result.stderr) == (3, "")
    report = json.loads(result.stdout)
    keys = ("name", "baseline_auc", "observed_auc", "rebuilt_auc", "excluded_records", "verdict")
    assert [[feature[key] for key in keys] for feature in report["features"]] == [
        ["plan_changes_to_date", 0.82508, 0.993154, 0.825747, 664, "confirmed"],
        ["support_tickets_90d", 0.82508, 0.960126, 0.960126, 0, "clear_for_release"],
    ]
    assert len(report["files"]) == 3
    for file in report["files"]:
        data = (adapter / file["path"]).read_bytes()
        assert (file["bytes"], file["sha256"]) == (len(data), hashlib.sha256(data).hexdigest())


def test_both_shapes_agree_and_the_sweep_flags_one_feature(adapter):
    first, *others = rebuild_scenario(adapter / "scenario_wide.json").features
    assert first == rebuild_scenario(adapter / "scenario.json").features[0]
    assert [feature.verdict for feature in others] == ["clear_for_release"] * 5


def test_a_minimal_scenario_finds_the_same_from_csv_and_from_reversed_parquet(adapter, minimal, tmp_path):
    found = rebuild_scenario(minimal()).features
    assert [feature.verdict for feature in found] == ["confirmed", *["clear_for_release"] * 4]
    parquet.write_table(csv.read_csv(adapter / "feature_snapshots.csv")[::-1], tmp_path / "history.parquet")
    assert rebuild_scenario(minimal("history.parquet")).features == found


@pytest.mark.parametrize(
    ("given", "code", "line"),
    [
        ({"features": ["support_tickets_snapshot"]}, 0, "support_tickets_snapshot: clear"),
        ({"features": ["logins_30d", "logins_3d"]}, 2, "logins_3d: could not be evaluated"),
        ({"features": ["logins_30d"], "control": "churned_within_90d"}, 2, "The control is the label"),
        ({"features": ["plan_changes_to_date", "absent"]}, 3, "plan_changes_to_date: leak confirmed"),
    ],
)
def test_the_worst_verdict_sets_the_exit_code(minimal, capsys, given, code, line):
    assert run(minimal(**given), as_json=False) == code
    assert line in capsys.readouterr().out


def test_a_scenario_without_files_is_one_error(shared):
    path = shared / "data/hindsight/benchmark/credit_default_scenario.json"
    assert "names no data" in only_error(headwater("audit-features", path))
