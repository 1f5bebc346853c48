import csv
import gzip
from contextlib import suppress
from datetime import UTC

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.errors import HeadwaterError
from connectors.tables.series import SeriesLayout, read_series


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("series") / "export.csv"

    def read(content, **layout):
        path.write_text(content, encoding="utf-8")
        return [
            (series.name, [(f"{at:%d %H:%M}", value) for at, value in series.readings])
            for series in read_series(path, SeriesLayout(**layout))
        ]

    return read


def test_each_numeric_column_is_a_series_and_blanks_are_gaps(read):
    assert read("orders,note,Day,revenue\n3,sale,2024-01-02,NA\n0,,2024-01-01,9.5\n") == [
        ("orders", [("01 00:00", 0), ("02 00:00", 3)]),
        ("revenue", [("01 00:00", 9.5)]),
    ]


def test_named_columns_match_in_any_case_and_keep_the_files_order(read):
    content = "Created,Shipped,Net Revenue,Tax,Orders\n2024-01-01,2024-01-05,1,2,3\n"
    assert read(content, time_column="shipped", value_columns=("orders", "net_revenue")) == [
        ("Net Revenue", [("05 00:00", 1)]),
        ("Orders", [("05 00:00", 3)]),
    ]


@pytest.mark.parametrize(
    "content",
    [
        "Datum;Uhrzeit;n\n13.01.2024;08:00;1,5\n13.01.2024;09:00;2\n",
        "n,created_at\n1.5,1705132800000\n2,1705136400000\n",
        "when,n\n1705132800,1.5\n1705136400,2\n",
        ",time,n\n0,2024-01-13 08:00,1.5\n1,2024-01-13 09:00,2\n",
        "loaded,timestamp,n\n2024-02-01,2024-01-13 08:00,1.5\n2024-02-01,2024-01-13 09:00,2\n",
        "time,n\n2024-01-13 08:00,1.5\n2024-01-13 09:00,2\n,3.5\n",
    ],
    ids=["split clock", "named epoch", "leading epoch", "row index", "two times", "unlabelled total"],
)
def test_the_time_and_the_values_are_found(read, content):
    assert read(content) == [("n", [("13 08:00", 1.5), ("13 09:00", 2)])]


@pytest.mark.parametrize("step", [1, -1], ids=["oldest first", "newest first"])
def test_the_later_row_wins_a_repeated_time(read, step):
    rows = ["2024-01-01,1", "2024-01-02,2", "2024-01-02,22", "2024-01-03,3"][::step]
    assert read("\n".join(["date,n", *rows])) == [("n", [("01 00:00", 1), ("02 00:00", 22), ("03 00:00", 3)])]


def test_each_segment_passes_through_the_repeated_hour_on_its_own(read):
    rows = [f"2024-11-03 01:00,{region},{n}" for n, region in enumerate(["NA", "EU", "NA", "EU"])]
    assert read(
        "\n".join(["time,region,n", *rows]), segment_column="region", timezone="America/New_York"
    ) == [
        ("n (EU)", [("03 05:00", 1), ("03 06:00", 3)]),
        ("n (NA)", [("03 05:00", 0), ("03 06:00", 2)]),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "date,a,b\n2024-01-01,1,oops\n2024-01-02,2,5\n2024-01-03,3,6\n",
            "line 2, column 'b': the cell is not a number",
        ),
        (
            "2024-01-01,oops\n2024-01-02,2\n2024-01-03,3\n",
            "line 1, column 'column 2': the cell is not a number",
        ),
        ("date,n\nsoon,1\n2024-01-02,2\n2024-01-03,3\n", "line 2, column 'date': the cell is not a date"),
        ("date,n\n2024-01-01,1\n2024-01-02,2\ntoday,3\n", "line 4, column 'date': the cell is not a date"),
        ("date,n\n2024-01-01,1\n2024-01-02,2\n,7\n", "line 4.*without a time"),
        ("date,shop,n\n2024-01-01,a,1\n2024-01-01,b,2\n", r"line 3.*--segment-column.*probably 'shop'"),
        ("opened,closed,n\n2024-01-01,2024-01-02,1\n", r"several.*--time-column.*'column 1', 'column 2'"),
        ("price,n\n45000,1\n45001,2\n", r"no column of dates.*--time-column"),
        ("date,shop\n2024-01-01,a\n", r"no column of numbers.*--value-column"),
    ],
)
def test_nothing_is_dropped_or_guessed_silently(read, content, message):
    with pytest.raises(HeadwaterError, match=rf"export\.csv.*{message}"):
        read(content)


def test_an_unknown_column_lists_the_real_ones(read):
    with pytest.raises(HeadwaterError, match=r"no column named 'profit'.*--value-column.*'date', 'n'"):
        read("date,n\n2024-01-01,1\n", value_columns=("profit",))


CELLS = st.sampled_from(
    [
        "",
        "date",
        "Total",
        "2024-01-01",
        "9999-12-31 24:00",
        "0001-01-01",
        "1/2/24",
        "1,234",
        "1.5",
        "1706711400",
    ]
) | st.text('0123456789-/.:,; "Jan$%(e', max_size=12)


@given(st.lists(st.lists(CELLS, max_size=4), max_size=6), st.sampled_from(",;"))
def test_any_file_is_read_or_explained(read, rows, delimiter):
    with suppress(HeadwaterError):
        assert read("\n".join(map(delimiter.join, rows)), timezone="Asia/Tokyo")


def test_every_benchmark_file_matches_a_plain_reading(shared):
    paths = sorted((shared / "data" / "nab").glob("*/*.csv.gz"))
    assert len(paths) == 39
    for path in paths:
        with gzip.open(path, "rt") as file:
            expected = {row["timestamp"]: float(row["value"]) for row in csv.DictReader(file)}
        [series] = read_series(path)
        assert series.readings[0].at.tzinfo is UTC
        assert [(str(at)[:19], value) for at, value in series.readings] == sorted(expected.items())
