"""Keeps the targets of `bench.fuzz` working, with a few seeded inputs each, and adds round trips."""

import csv
import io
import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.errors import HeadwaterError
from analysis.findings import durations
from analysis.sql.results import UnreadableSqlError
from bench import fuzz
from connectors.datahub.files import load_entities
from connectors.datahub.patches import apply_patch
from connectors.dbt.packages import read_yaml
from connectors.tables.series import read_series

few = settings(max_examples=15)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "file"


@pytest.mark.parametrize("name", fuzz.TARGETS)
@few
@given(data=st.data())
def test_a_damaged_input_is_read_or_explained(name, data):
    target, seeds = fuzz.TARGETS[name]
    seed = data.draw(st.sampled_from(seeds)).encode()
    at = data.draw(st.integers(0, len(seed)))
    target(seed[:at] + data.draw(st.binary(max_size=4)) + seed[at + data.draw(st.integers(0, 4)) :])


@given(st.lists(st.sampled_from(["(", ")", ",", "a", "%2C", "urn:li:dataset:("]), max_size=9).map("".join))
def test_the_short_cuts_for_datasets_agree_with_the_general_split(rest):
    for start in ("urn:li:dataset:(", "urn:li:schemaField:(urn:li:dataset:("):
        fuzz.urn(f"{start}{rest})".encode())


@few
@given(st.text(min_size=1))
def test_a_patch_that_adds_a_tag_is_undone_by_removing_it(tag):
    held = {"tags": [{"tag": f"{tag}2"}]}
    place = "/tags/" + tag.replace("~", "~0").replace("/", "~1")
    added = apply_patch("globalTags", held, [{"op": "add", "path": place, "value": {"tag": tag}}])
    assert added == {"tags": [*held["tags"], {"tag": tag}]}
    assert apply_patch("globalTags", added, [{"op": "remove", "path": place}]) == held


@few
@given(st.integers(1, 90 * 1440), st.sampled_from(fuzz.ZONES))
def test_a_length_comes_back_as_typed(minutes, zone):
    typed = f"{minutes // 1440}d {minutes % 1440 // 60} hours and {minutes % 60}m"
    assert durations.parse_span("", typed, fuzz.NOW, zone) == (
        fuzz.NOW,
        fuzz.NOW + timedelta(minutes=minutes),
    )


@few
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1), st.sampled_from(",\t"))
def test_a_written_series_is_read_back(path, values, delimiter):
    rows = [(datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=n), value) for n, value in enumerate(values)]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("at", "value"), *rows])
    path.write_text(text.getvalue(), newline="")
    assert list(read_series(path)[0].readings) == rows


@pytest.mark.parametrize("text", ["[#,]", "[# #]", "[#", "[#] #", "[#]]", "[,#]"])
def test_records_read_one_by_one_must_still_make_one_array(path, text):
    record = json.dumps({"entityUrn": fuzz.ORDERS, "aspectName": "status", "aspect": {"json": {}}})
    path.write_text(text.replace("#", record))
    with pytest.raises(HeadwaterError, match="not valid JSON"):
        load_entities([path])


@pytest.mark.parametrize("text", ["a: !!bool x", "a: !!timestamp x"])
def test_a_yaml_value_that_does_not_fit_its_tag_is_not_valid(path, text):
    path.write_text(text)
    with pytest.raises(UnreadableSqlError, match="not valid YAML"):
        read_yaml(path)


def test_minutes_of_too_many_digits_are_no_time():
    fuzz.cells(b"Feb 1:2 4:01" + b"6" * 45 + b"am Feb'")
