import json
from datetime import UTC, datetime

import pyarrow
import pytest
from pyarrow import parquet

from analysis.errors import HeadwaterError
from analysis.leakage.rebuild.inputs import differ, pick, taken
from connectors.tables.scenarios import read_scenario

DECISIONS = "id,at,y\n7,2026-03-01T12:00Z,0\n8,2026-03-01T12:00Z,1\n"
HISTORY = "id,at,f\n7,2026-02-01T00:00Z,1\n7,2026-04-01T00:00Z,2\n8,2026-02-01T00:00Z,3\n"


@pytest.fixture
def read(tmp_path):
    def read(decided=DECISIONS, recorded=HISTORY, decisions=(), history=(), **options):
        for name, table in (("d.csv", decided), ("h.csv", recorded)):
            if isinstance(table, str):
                (tmp_path / name).write_text(table)
            else:
                parquet.write_table(pyarrow.table(table), tmp_path / name)
        scenario = {
            "decisions": {"path": "d.csv", "entity": "id", "time": "at", "label": "y", **dict(decisions)},
            "history": {"path": "h.csv", "time": "at", **dict(history)},
        }
        (tmp_path / "s.json").write_text(json.dumps(scenario | options))
        return read_scenario(tmp_path / "s.json")

    return read


def known(scenario):
    history = scenario.histories[0]
    return taken(history.values, pick(scenario.decisions, history.records).known)


def test_ids_match_whether_read_as_text_whole_numbers_or_floats(read):
    assert list(known(read(recorded=HISTORY.replace("\n7,", "\n7.0,"))).values) == [1, 3]
    times = [datetime(2026, month, 1, tzinfo=UTC) for month in (2, 4, 2)]
    zoned = pyarrow.array(times, pyarrow.timestamp("ns", "Asia/Tokyo"))
    scenario = read(recorded={"id": [7.0, 7.0, 8.0], "at": zoned, "f": [1, 2, 3]})
    assert list(known(scenario).values) == [1, 3]
    assert list(scenario.histories[0].records.times) == [time.timestamp() * 1e6 for time in times]


def test_times_without_a_zone_follow_the_scenario(read):
    history = HISTORY.replace("2026-04-01T00:00Z", "2026-03-01 12:30")
    assert list(known(read(recorded=history)).values) == [1, 3]
    assert "read as UTC" in read(recorded=history).remarks[0]
    assert list(known(read(recorded=history, timezone="Europe/Berlin")).values) == [2, 3]


def test_dates_without_a_time_of_day_are_remarked_on(read):
    assert "midnight" in read(recorded=HISTORY.replace("T00:00Z", "")).remarks[0]


def test_a_history_can_name_the_feature_on_each_row(read):
    history = "id,at,feature,value\n7,2026-02-01,plan,Gold\n8,2026-02-01,plan,gold\n7,2026-02-01,age,30\n"
    age, plan = read(recorded=history, history={"name": "feature", "value": "value"}).histories
    assert (age.name, list(age.values.values), plan.values.labels) == ("age", [30], ("gold",))
    with pytest.raises(HeadwaterError, match="`name` and `value`"):
        read(recorded=history)


def test_categories_trained_on_share_the_historys_codes(read):
    decisions = "id,at,y,used\n7,2026-03-01,0,c\n8,2026-03-01,1,B\n"
    history = "id,at,f\n7,2026-02-01,a\n7,2026-04-01,c\n8,2026-02-01,b\n"
    scenario = read(decisions, history, {"trained_on": {"f": "used"}})
    assert list(differ(known(scenario), scenario.histories[0].trained_on)) == [True, False]


def test_repeated_rows_count_once(read):
    scenario = read(DECISIONS + "7.0,2026-03-01T13:00+01:00,0\n", HISTORY + "7,2026-04-01T00:00Z,2.0\n")
    assert (len(scenario.decisions.times), len(scenario.histories[0].records.times)) == (2, 3)
    assert scenario.remarks == (
        "d.csv: left out 1 repeated row, first at line 4.",
        "h.csv: left out 1 repeated row.",
    )


def test_a_decision_without_a_label_is_kept_for_the_rebuild(read):
    assert list(read(DECISIONS + "9,2026-03-01T12:00Z,\n").decisions.labels) == [0, 1, -1]


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"recorded": HISTORY + "7,2026-04-01T00:00Z,5\n"}, "h.csv, line 5, column 'f' differs from line 3"),
        (
            {"recorded": HISTORY + "8,2026-02-01,3\n" * 30 + "8,2026-02-02,3o\n"},
            "line 35, column 'f' is not a",
        ),
        ({"history": {"features": ["g"]}}, "h.csv has no column named 'g'"),
        ({"recorded": {"id": [7], "at": ["2026-02-01"], "f": [[1]]}}, "holds lists"),
    ],
)
def test_a_faulty_column_is_reported_and_stops_nothing(read, given, reason):
    assert reason in read(**given).histories[0].reason


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"recorded": HISTORY + "8,soon,3\n"}, "h.csv, line 5, column 'at': the cell is not a date"),
        ({"recorded": HISTORY + "8,,3\n"}, "h.csv, line 5, column 'at': an empty cell is no time"),
        ({"recorded": "id,at,f\n7,01/02/2026,1\n"}, "Set `date_order` to dmy or mdy"),
        ({"recorded": HISTORY + ",2026-02-01,3\n"}, "h.csv, line 5, column 'id' is empty"),
        ({"recorded": HISTORY.replace("\n8", "\n008")}, "line 4, column 'id': the id matches one in d.csv"),
        ({"recorded": HISTORY.replace("\n8", "\n1.23457E+15")}, "lost digits"),
        ({"recorded": "id,at,f\n1,2026-02-01,1\n"}, "No id in h.csv"),
        ({"decided": DECISIONS.replace(",1\n", ",0\n")}, "one value only"),
        ({"decided": DECISIONS + "9,2026-03-01,2\n"}, "the label has 3 different values"),
        ({"decisions": {"split": "y"}}, "d.csv, line 2, column 'y': the cell is not train, test"),
        ({"decisions": {"base_features": ["Y"]}}, "The label 'y' is among `base_features`"),
        ({"decisions": {"trained_on": {"g": "y"}}}, "`trained_on` names 'g'"),
        ({"decisions": {"lable": "y"}}, "`decisions.lable` is not a known key. Did you mean `label`?"),
        ({"decisions": {"path": "absent.csv"}}, "there is no file"),
        ({"history": {"time": " "}}, "`history.time` is blank"),
        ({"history": {"name": "f"}}, "give `value` too"),
        ({"collapse_rule": {"maximum_advantage_retained": 50}}, "less than or equal to 1"),
    ],
)
def test_a_fault_is_named_with_its_place(read, given, message):
    with pytest.raises(HeadwaterError) as error:
        read(**given)
    assert message in str(error.value)


def test_declared_counts_are_checked(read):
    decisions = "id,at,y,s\n7,2026-03-01,0,Train\n8,2026-03-01,1,test\n"
    with pytest.raises(HeadwaterError, match="has 1 train row, but `train_rows` declares 2"):
        read(decisions, decisions={"split": "s"}, train_rows=2)


@pytest.mark.parametrize(
    ("text", "message"),
    [("{\n,}", "line 2, column 1"), ("[]", "names no data"), ("[" * 99_999, "not a JSON")],
    ids=["syntax", "list", "deep"],
)
def test_a_file_that_is_no_scenario_is_refused(tmp_path, text, message):
    (tmp_path / "s.json").write_text(text)
    with pytest.raises(HeadwaterError, match=message):
        read_scenario(tmp_path / "s.json")
