"""Files as BI tools and spreadsheets export them: ranges, scaled numbers and Google Analytics' offsets."""

from datetime import date, timedelta

import pytest

from analysis.errors import HeadwaterError
from analysis.frames import CategoricalColumn
from connectors.tables.frames import read_frame
from connectors.tables.series import SeriesLayout, read_series


@pytest.fixture
def read(tmp_path):
    def read(*lines, **layout):
        (tmp_path / "export.csv").write_text("\n".join(lines), encoding="utf-8")
        return {
            series.name: {at.isoformat()[:16].removesuffix("T00:00"): n for at, n in series.readings}
            for series in read_series(tmp_path / "export.csv", SeriesLayout(**layout))
        }

    return read


def starts(read, *periods):
    return list(read("Period,Count", *(f'"{period}",5' for period in periods))["Count"])


def amounts(read, *cells, **layout):
    rows = (f'2025-01-{day:02},"{cell}"' for day, cell in enumerate(cells, 1))
    return list(read("Time,Value", *rows, **layout)["Value"].values())


@pytest.mark.parametrize(
    "weeks",
    [
        "December 30, 2024 - January 5, 2025|January 13, 2025 - January 19, 2025",
        "Dec 30 - Jan 5, 2025|Jan 13 - Jan 19, 2025",
        "Dec 30, 2024\u2009–\u2009Jan 5, 2025|Jan 13\u2009–\u200919, 2025",
        "Dec 30-Jan 5, 2025|Jan 13-19, 2025",
        "30 Dec – 5 Jan 2025|13–19 Jan 2025",
        "30th December to 5th January 2025|13th to 19th January 2025",
        "Mon, Dec 30 - Sun, Jan 5, 2025|Mon, Jan 13 - Sun, Jan 19, 2025",
        "30 - 5 Jan 2025|Jan 13 - 19, 25",
        "30-Dec-24 - 05-Jan-25|13-Jan-25 - 19-Jan-25",
        "2024-12-30 to 2025-01-05|2025-01-13 to 2025-01-19",
        "From 2024-12-30 to 2025-01-05|From 2025-01-13 to 2025-01-19",
        "2024-12-30/2025-01-05|2025-01-13/2025-01-19",
        "2024-12-30 00:00 - 2025-01-05 23:59|2025-01-13 00:00 - 2025-01-19 23:59",
        "2024/12/30~2025/01/05|2025/01/13~2025/01/19",
        "20241230 - 20250105|20250113 - 20250119",
        "30/12/2024 - 5/1/2025|13/1/2025 - 19/1/2025",
        "12/30/24-1/5/25|1/13/25-1/19/25",
        "12/30 - 1/5/2025|1/13 - 1/19/2025",
        "30.12. - 05.01.2025|13.-19.01.2025",
        "Week 1 (Dec 30 - Jan 5, 2025)|Week 3 (Jan 13 - 19, 2025)",
        "Dec 30, 2024 to Jan 5, 2025 (Week 1)|Jan 13, 2025 to Jan 19, 2025 (Week 3)",
        "Week of Dec 30, 2024|Week of January 13, 2025",
        "w/c 30/12/2024|W/C 13/01/2025",
        "Week commencing 30 Dec 2024|Week starting 2025-01-13",
        "Week ending Jan 5, 2025|w/e 19/01/2025",
    ],
)
def test_a_week_is_read_as_its_first_day(read, weeks):
    assert starts(read, *weeks.split("|")) == ["2024-12-30", "2025-01-13"]


@pytest.mark.parametrize(
    ("periods", "whole"),
    [
        ("Jan 1 - 5|Jan 6 - 12|Jan 13 - 19|Jan 20 - 25", "01-06 01-13"),
        ("Jan 20|Jan 13 - 19|Jan 6 - 12", "01-06 01-13"),
        ("Jan 1 - 31|Feb 1 - 28|Mar 1 - 31|Apr 1 - 29", "01-01 02-01 03-01"),
        ("Feb 1 - 28|Mar 1 - 31|Apr 1 - 30|May 1 - 30", "02-01 03-01 04-01"),
        ("Jan 1 - Mar 31|Apr 1 - Jun 30|Jul 1 - Aug 31", "01-01 04-01"),
        ("Jan 1 - 15|Jan 16 - 31|Feb 1 - 15|Feb 16 - 28|Mar 1 - 15", "01-01 01-16 02-01 02-16 03-01"),
        ("Jan 15 - Feb 14|Feb 15 - Mar 14|Mar 15 - Apr 14|Apr 15 - May 14", "01-15 02-15 03-15 04-15"),
    ],
)
def test_a_period_that_the_filter_cut_short_is_left_out(read, periods, whole):
    found = starts(read, *(f"{period}, 2025" for period in periods.split("|")))
    assert found == [f"2025-{day}" for day in whole.split()]


@pytest.mark.parametrize("week", ["Jan 26, 2025 - Jan 20, 2025", "Jan 26 - 20, 2025", "26 Jan - 20 Jan 2025"])
def test_a_range_that_runs_backwards_is_no_time(read, week):
    with pytest.raises(HeadwaterError, match=r"line 4.*not a date"):
        starts(read, "Jan 6 - 12, 2025", "Jan 13 - 19, 2025", week)


def test_a_column_of_dates_wins_over_one_of_ranges(read):
    assert read("Day Index,Date Range,Users", '1/13/25,"Jan 6, 2025 - Feb 10, 2025",7') == {
        "Users": {"2025-01-13": 7}
    }


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("1.17 K|480|3.4 Mil|2 Bil", [1170, 480, 3.4e6, 2e9]),
        ("$1.20M|$980K|($1.2M)|-$2B|$ -", [1.2e6, 980e3, -1.2e6, -2e9, 0]),
        ("1.1k|1.2m|1.1bn|(1.2M)", [1100, 1.2e6, 1.1e9, -1.2e6]),
        ("£1.2m|£3m", [1.2e6, 3e6]),
        ("1,2 Mio. €|980 Tsd. €|1,5 Mrd. €", [1.2e6, 980e3, 1.5e9]),
        ("12K|13K", [12e3, 13e3]),
        ("1.2B|1.3B", [1.2e9, 1.3e9]),
        ("980 ms|1.2 s|990 ms|500 µs|1.5 min", [980, 1200, 990, 0.5, 90_000]),
        ("30s|45s|2m", [30, 45, 120]),
        ("900 MiB|1.5 GiB|800 MiB", [900, 1536, 800]),
        ("900 B|1.5 kB|800 B", [900, 1500, 800]),
        ("900 B|800 B", [900, 800]),
        ("900 kB/s|1.5 MB/s|800 kB/s", [900, 1500, 800]),
        ("1.2K req/s|800 req/s", [1200, 800]),
    ],
)
def test_scales_are_multiplied_out_and_units_become_the_commonest(read, cells, expected):
    assert amounts(read, *cells.split("|")) == expected


def test_the_metrics_unit_holds_whatever_the_commonest_is(read):
    assert amounts(read, "980 ms", "1.2 s", "1.3 s", unit="ms") == [980, 1200, 1300]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("5m|6m", "line 2.*several meanings"),
        ("1.2 k|500 m", "line 3.*several meanings"),
        ("1,2 mil|1,3 mil", "line 2.*several meanings"),
        ("1,2 Mio. €|980 T€", "line 3.*several meanings"),
        ("1.2 B|1.3 B", "line 2.*several meanings"),
        ("980 ms|1.2 s|5", "line 4.*one unit"),
        ("980 ms|1.2 GiB", "line 3.*one unit"),
        ("$1.2M|€1.3M", "line 3.*one unit"),
    ],
)
def test_a_doubtful_scale_is_never_guessed(read, cells, message):
    with pytest.raises(HeadwaterError, match=message):
        amounts(read, *cells.split("|"))


def test_labels_that_look_scaled_are_no_series(read):
    lines = ["day,term,screen,window,plan,n", "2025-01-01,3M,4K,5m,7 days,1", "2025-01-02,6M,8K,1m,30 days,2"]
    assert list(read(*lines)) == ["n"]


@pytest.mark.parametrize("label", ["Total", ""])
def test_a_scaled_total_is_skipped(read, label):
    assert len(read("day,n", "2025-01-01,1.24K", "2025-01-02,1.24K", f"{label},2.5K")["n"]) == 2


def test_a_learners_inputs_keep_their_labels_and_ids(tmp_path):
    rows = [f"{('2.7K', '4K')[n % 2]},{n % 30 + 1}m,{n}{'BK'[n % 2]},${n}.5K" for n in range(1, 61)]
    (tmp_path / "people.csv").write_text("\n".join(["screen,window,seat,income", *rows]))
    *labels, income = read_frame(tmp_path / "people.csv").columns.values()
    assert all(isinstance(column, CategoricalColumn) for column in labels)
    assert list(income.values[:2]) == [1500, 2500]


BANNER = (
    "# ----------------------------------------",
    "# Reports snapshot",
    "# Property: Shop",
    "# ---",
    "#",
)


def table(header, count, start="20250106", end="20250210", audience="All Users", base=100):
    rows = (f"{n:04},{base + n}" for n in range(count))
    return (f"# {audience}", f"# Start date: {start}", f"# End date: {end}", header, *rows, "")


@pytest.mark.parametrize(
    ("name", "count", "start", "end", "expected"),
    [
        ("Nth day", 2, "20250106", "20250107", {"2025-01-06": 100, "2025-01-07": 101}),
        ("Day Index", 2, "2025-01-06", "2025-01-07", {"2025-01-06": 100, "2025-01-07": 101}),
        ("Nth hour", 2, "20250106", "20250106", {"2025-01-06": 100, "2025-01-06T01:00": 101}),
        ("Nth week", 3, "20250105", "20250120", {"2025-01-05": 100, "2025-01-12": 101}),
        ("Nth week", 2, "20250106", "20250119", {"2025-01-06": 100, "2025-01-13": 101}),
        ("Nth week", 3, "20250106", "20250119", {"2025-01-12": 101}),
        ("Nth month", 2, "20250101", "20250228", {"2025-01-01": 100, "2025-02-01": 101}),
        ("Nth month", 3, "20250131", "20250330", {"2025-02-01": 101}),
    ],
)
def test_offsets_count_from_the_start_date_and_partial_periods_go(read, name, count, start, end, expected):
    assert read(*BANNER, *table(f"{name},Users", count, start, end)) == {"Users": expected}


def test_each_table_over_time_in_a_report_gives_its_series(read):
    countries = ("# Start date: 20250106", "# End date: 20250210", "Country ID,Users", "US,5", "DE,3", "")
    cohorts = ("# Start date: 20250106", "Date,Week 0,Week 1", "20250105 - 20250111,9,1", "")
    lines = (*BANNER, *table("Nth day,Users", 1), *countries, *cohorts, *table("Nth day,Revenue", 1, base=7))
    assert read(*lines) == {"Users": {"2025-01-06": 100}, "Revenue": {"2025-01-06": 7}}
    assert list(read(*lines, value_columns=("revenue",))) == ["Revenue"]
    with pytest.raises(HeadwaterError, match="2 tables, and none is by date"):
        read(*BANNER, *countries, *countries)


def test_a_comparison_period_is_more_history_and_another_audience_is_another_series(read):
    now, before = table("Nth day,Users", 1), table("Nth day,Users", 1, "20241201", "20250105", base=90)
    assert read(*now, *before) == {"Users": {"2024-12-01": 90, "2025-01-06": 100}}
    assert read(*now, *table("Nth day,Users", 1, audience="Mobile", base=40)) == {
        "Users (All Users)": {"2025-01-06": 100},
        "Users (Mobile)": {"2025-01-06": 40},
    }
    with pytest.raises(HeadwaterError, match="different values for the same dates"):
        read(*now, *table("Nth day,Users", 1, base=40))


def test_a_report_may_be_in_another_language_or_have_rows_around_its_header(read):
    lines = (
        "# Startdatum: 20250106",
        "# Enddatum: 20250107",
        "Segment,All",
        "Nth day,Users",
        ",(people)",
        "0001,5",
    )
    assert read(*lines) == {"Users": {"2025-01-07": 5}}


def test_universal_analytics_and_explorations(read):
    days = [date(2025, 1, 12) + timedelta(days=n) for n in range(2)]
    expected, top = (
        {"Users": {"2025-01-12": 5, "2025-01-13": 5}},
        ("# ---", "# 20250112-20250113", "# ---", ""),
    )
    pages = ("Page,Views", "/,9", ",9", "")
    assert read(*top, *pages, "Day Index,Users", *(f"{day:%m/%d/%y},5" for day in days), ",10") == expected
    assert read(*top, "Date,Users", ",8,Grand total", *(f"{day:%Y%m%d},5" for day in days)) == expected


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (table("Nth day,Users", 0), "a header but no rows"),
        (
            ("# Exported: 20250301", "Nth day,Users", "0000,5", "0001,6"),
            "counts from a start date.*# Start date",
        ),
        (table("Nth day,Users", 3, end="20250107"), "line 7: the day lies after the end date"),
        ((*table("Nth day,Users", 3)[:-1], "000x,4", "0004,5"), "line 8.*not a date"),
    ],
)
def test_offsets_that_cannot_be_dated_are_explained(read, lines, message):
    with pytest.raises(HeadwaterError, match=message):
        read(*lines)
