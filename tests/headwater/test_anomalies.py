from datetime import UTC, datetime, timedelta

import pytest
from typer.testing import CliRunner

from headwater.cli.app import app

NAMES = ["Daily revenue", "Sign-ups", "Orders/hour"]


@pytest.fixture
def anomalies(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    metrics = (f'[[metrics]]\nname = "{name}"\nasset = "orders"\nfile = "m.csv"\n' for name in NAMES)
    (tmp_path / "headwater.toml").write_text("".join(metrics))

    def run(*arguments):
        result = CliRunner().invoke(app, ["anomalies", *arguments])
        return f"{result.output}{result.exception or ''}"

    return run


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("Daly revenue", "Did you mean 'Daily revenue'?"),
        ("daily_revenue", "Did you mean 'Daily revenue'?"),
        ("sign", "Did you mean 'Sign-ups'?"),
        ("Order/hour", "Did you mean 'Orders/hour'?"),
        ("Churn", "The settings declare 'Daily revenue', 'Sign-ups' and 'Orders/hour'."),
    ],
)
def test_an_unknown_metric_gets_the_names_of_real_ones(anomalies, name, advice):
    said = anomalies(name)
    assert f"No metric is named {name!r}" in said and advice in said and "path" not in said


@pytest.mark.parametrize("path", ["Daily revenue.csv", "exports/revenue", "./revenue", "m.csv.gz"])
def test_a_missing_file_is_still_a_wrong_path(anomalies, path):
    assert "does not exist. Check the path." in anomalies(path)


@pytest.mark.parametrize(("zone", "offset"), [("America/Los_Angeles", "-08:00"), ("Asia/Tokyo", "+09:00")])
def test_mondays_drop_is_printed_as_mondays(anomalies, tmp_path, zone, offset):
    days = [datetime(2026, 1, 19, tzinfo=UTC) + timedelta(days=n) for n in range(45)]
    rows = [f"{day.isoformat()},{300 if n == 42 else 1000 + n * 7 % 20}" for n, day in enumerate(days)]
    (tmp_path / "m.csv").write_text("\n".join(["day,orders", *rows]))
    [line] = anomalies("m.csv", "--timezone", zone).splitlines()[1:]
    assert line.startswith("  2026-03-02T") and f"{offset}  300" in line
