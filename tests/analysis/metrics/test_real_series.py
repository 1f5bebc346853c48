import json
import runpy

import pytest
from typer.testing import CliRunner

from bench import business
from headwater.cli.app import app


def test_six_real_series_seldom_alert_and_most_planted_faults_are_caught(shared):
    figures = runpy.run_path(str(shared / "tools/business_score.py"))["score"](
        shared / "data/business", business.alert_days
    )
    assert figures["alerts_a_year"] <= 3.2
    assert figures["caught"] >= 0.58


@pytest.mark.parametrize(
    ("settings", "flags", "expected"),
    [
        ("", [], ["2025-11-27"]),
        ("", ["--timezone", "America/Chicago"], []),
        ("", ["--timezone", "America/Chicago", "--holidays", "de"], ["2025-11-27"]),
        ('holidays = "US"', [], []),
        ('holidays = "US"', ["--holidays", "none"], ["2025-11-27"]),
        ('[[events]]\nname = "Stocktaking"\nstart = 2020-11-27\nevery = "year"', [], []),
    ],
)
def test_the_command_takes_its_calendar_from_flags_and_settings(
    tmp_path, monkeypatch, settings, flags, expected
):
    monkeypatch.chdir(tmp_path)
    rows = (f"2025-11-{day:02},{300 if day == 27 else 1000 + day * 7 % 5 * 10}" for day in range(1, 31))
    (tmp_path / "orders.csv").write_text("\n".join(["day,orders", *rows]))
    (tmp_path / "headwater.toml").write_text(settings)
    [series] = json.loads(CliRunner().invoke(app, ["anomalies", "orders.csv", "--json", *flags]).output)[
        "series"
    ]
    assert [episode["alerted_at"][:10] for episode in series["episodes"]] == expected
