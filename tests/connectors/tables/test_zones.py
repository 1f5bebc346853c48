"""Days that start at the midnight of another zone than the metric's."""

from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from analysis.metrics.buckets import BucketTiming
from analysis.metrics.metric import Metric
from connectors.tables.columns import TableColumn
from connectors.tables.series import SeriesLayout, series_from_columns

DAY = timedelta(days=1)
YEAR = [date(2026, 1, 1) + n * DAY for n in range(365)]
ZONES = ["UTC", "America/Los_Angeles", "America/Santiago", "Europe/London", "Europe/Berlin", "Asia/Kolkata"]


def read(cells, zone):
    named = {"day": cells, "n": [1] * len(cells)}
    columns = [TableColumn("m.csv", name, each, range(len(cells))) for name, each in named.items()]
    [series] = series_from_columns(columns, SeriesLayout(timezone=zone))
    metric = Metric("n", "", list, timing=BucketTiming(delay=timedelta(), timezone=zone))
    return [reading.at for reading in series.readings], metric.local_to(series).timing


def midnight(day, zone):
    return datetime.combine(day, time(), ZoneInfo(zone)).astimezone(UTC)


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("cut_in", ZONES)
def test_a_day_keeps_its_date_and_ends_no_sooner_than_where_it_was_cut(cut_in, zone):
    cells = [midnight(day, cut_in).astimezone(ZoneInfo(cut_in)).isoformat() for day in YEAR]
    starts, timing = read(cells, zone)
    assert [at.astimezone(ZoneInfo(timing.timezone)).date() for at in starts] == YEAR
    assert all(
        timing.end(at, DAY) >= midnight(day + DAY, cut_in) for at, day in zip(starts, YEAR, strict=True)
    )


@pytest.mark.parametrize("spell", [lambda at: at, datetime.timestamp, "{:%Y-%m-%dT%H:%M:%SZ}".format])
def test_months_cut_in_utc_start_on_the_first_in_los_angeles(spell):
    firsts = [day for day in YEAR if day.day == 1]
    starts, _ = read([spell(midnight(day, "UTC")) for day in firsts], "America/Los_Angeles")
    assert starts == [midnight(day, "America/Los_Angeles") for day in firsts]


def test_local_midnights_written_in_utc_show_their_zone_by_the_seasons():
    cells = [midnight(day, "Europe/Berlin") for day in YEAR]
    starts, timing = read(cells, "UTC")
    assert starts == cells
    assert [at.astimezone(ZoneInfo(timing.timezone)).date() for at in starts] == YEAR


@pytest.mark.parametrize(
    "cells",
    [
        ["2026-03-02T00:00Z"],
        ["2026-03-02T00:00Z", "2026-03-02T01:00Z"],
        ["2026-03-02T00:00Z", "2026-03-02T12:00Z", "2026-03-03T00:00Z"],
        ["2026-03-02T06:00Z", "2026-03-03T06:00Z"],
    ],
)
def test_other_times_stay_where_they_are(cells):
    assert read(cells, "America/Los_Angeles")[0] == list(map(datetime.fromisoformat, cells))


def test_an_evening_that_happens_to_be_midnight_in_utc_stays_if_it_names_no_zone():
    starts, _ = read(["2026-01-05 16:00", "2026-01-06 16:00"], "America/Los_Angeles")
    assert starts == [midnight(date(2026, 1, day), "UTC") for day in (6, 7)]
