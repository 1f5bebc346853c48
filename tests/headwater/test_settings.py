from pathlib import Path

import pytest

from analysis.errors import HeadwaterError
from headwater.configuration import Configuration, Environment
from headwater.metrics import Sources
from headwater.settings import Settings, read_settings

METRIC = '[[metrics]]\nname = "a"\nasset = "b"\n'
EVENT = '[[events]]\nname = "Sale"\nstart = 2026-03-02\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[slack]\naprovers = []", "slack has no setting 'aprovers'; did you mean approvers?"),
        ('[slack]\napprovers = ["@sam"]', "slack.approvers #1 must be a member id"),
        ('[slack]\napprovers = "U123"', "slack.approvers must be a list"),
        ('[slack]\nchannel = "#alerts"', "slack.channel must be a channel id"),
        ("[schedule]\nlineage_minutes = 0", "lineage_minutes should be greater than 0"),
        ('holidays = "Narnia"', "holidays must be auto, none, or a country's code"),
        (EVENT + "end = 2026-03-01", "events #1 ends before it starts"),
        (EVENT + 'end = 2026-04-20\nevery = "month"', "too long to come back every month"),
        (EVENT + 'metrics = ["b"]', "no metric named 'b', which the event 'Sale' lists"),
        ('timezone = "Mars"', "must be a time zone"),
        (METRIC, "metrics #1 needs just one of file, sql and datahub"),
        (METRIC + 'sql = "select 1"\nurl = "sqlite://"\nurl_env = "URL"', "needs either url"),
        ((METRIC + 'file = "a.csv"\n') * 2, "two metrics named 'a'"),
        ('[[metrics]]\nname = "a"\nfile = "a.csv"', "metrics #1.asset is missing"),
        (
            '[[metrics]]\nname = "a"\nsql = "select day, sum(x) from b, c group by 1"',
            "metrics #1 needs an asset, since its query could measure any of b and c. Set it to",
        ),
        ('[dbt]\nexclude_metrics = ["a"]', "dbt names metrics, so it needs semantic_manifest"),
        (
            '[dbt]\nsemantic_manifest = "m.json"\nmetrics = [{ name = "a" }, { name = "A" }]',
            "two [[dbt.metrics]] named 'a'",
        ),
        ('[slack]\ntoken = "xoxb-hunter2"', "has no setting 'token'"),
    ],
)
def test_a_wrong_setting_is_named_without_its_value(tmp_path, text, message):
    (tmp_path / "h.toml").write_text(text)
    with pytest.raises(HeadwaterError) as caught:
        read_settings(tmp_path / "h.toml")
    assert message in str(caught.value) and "hunter2" not in str(caught.value)


def test_settings_saved_on_windows_read_like_any_other_unless_in_utf_16(tmp_path):
    (path := tmp_path / "h.toml").write_bytes('[slack]\r\nchannel = "C123"\r\n'.encode("utf-8-sig"))
    assert read_settings(path).slack.channel == "C123"
    path.write_text("[slack]", "utf-16")
    with pytest.raises(HeadwaterError, match="Save it as UTF-8"):
        read_settings(path)


@pytest.mark.parametrize(
    ("gms", "ui"),
    [
        ("http://localhost:8080/", "http://localhost:9002"),
        ("https://hub.example.com/api/gms", "https://hub.example.com"),
        ("https://team.example.com/gms", "https://team.example.com"),
    ],
)
def test_links_go_to_the_ui_that_belongs_to_the_server(gms, ui):
    assert Configuration(Settings(), Environment(datahub_gms_url=gms), Path()).datahub_ui_url == ui


def test_a_query_gives_its_metric_an_asset_and_the_stored_definition_stays(tmp_path):
    declared = {
        "name": "a",
        "unit": "$",
        "url_env": "W",
        "sql": "select day, sum(amount) from orders group by 1",
    }
    settings = Settings(metrics=[declared, {**declared, "name": "b", "asset": "payments"}])
    sources = Sources(Configuration(settings, Environment(), tmp_path), None, None)
    found, given = map(sources.metric, settings.metrics)
    assert (found.asset, given.asset) == ("orders.amount", "payments")
    # Databases hold this fingerprint, and another would have them take the metric for a new one.
    stored = "eaa2e2682fbee0161cff2e033f0ed2df93f127a959e712886e2ea2bf6b7dd727"
    assert found.definition == given.definition == stored
