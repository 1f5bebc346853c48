from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.errors import HeadwaterError
from connectors.tables.columns import TableColumn
from connectors.tables.numbers import parse_numbers
from connectors.tables.times import parse_times


def column(*cells, commas=False):
    return TableColumn("export.csv", "x", cells, range(2, len(cells) + 2), point_is_decimal=commas)


def utc(*texts):
    return [datetime.fromisoformat(text).replace(tzinfo=UTC) for text in texts]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "1,234", "12,34,567"], [1234.5, 1234, 1234567]),
        (["1.234,5", "1.234", ",5"], [1234.5, 1234, 0.5]),
        (["1,234", "0,125"], [1.234, 0.125]),
        (["1\u202f234,5", "1’000"], [1234.5, 1000]),
        (["980", "1,040", "1,234"], [980, 1040, 1234]),
        (["$1,234", "($5)", "-$6", "$ (7)", "$ -"], [1234, -5, -6, -7, 0]),
        (["12,5 €", "3-", "−4"], [12.5, -3, -4]),
        (["12.5%", "(3%)", "0"], [12.5, -3, 0]),
        (["1.234E+03", "+2", "3 ms"], [1234, 2, 3]),
        (["", "NA", "null", "#N/A", "NaN", "-", "0"], [None] * 6 + [0]),
    ],
)
def test_numbers_are_read_in_the_columns_spelling(cells, expected):
    assert parse_numbers(column(*cells)) == expected


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_any_float_survives_a_comma_separated_file(numbers):
    assert parse_numbers(column(*map(repr, numbers), commas=True)) == numbers


def test_an_ambiguous_mark_is_settled_by_the_setting_the_delimiter_or_a_neighbour():
    doubtful = column("1.234", "12")
    with pytest.raises(
        HeadwaterError, match=r"line 2, column 'x': the cell may hold.*`decimal` \(--decimal\)"
    ):
        parse_numbers(doubtful)
    assert parse_numbers(doubtful, ",") == [1234, 12]
    assert parse_numbers(doubtful, beside=[column("0,5", "2")]) == [1234, 12]
    assert parse_numbers(column("1.234", "12", commas=True)) == [1.234, 12]
    with pytest.raises(HeadwaterError, match="--decimal"):
        parse_numbers(column("1,234", commas=True))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.5", "2.5", "3,5"], "line 4.*the cell does not fit the decimal mark"),
        (["1", "#DIV/0!"], "line 3.*not a number"),
        (["1", "SKU-12"], "line 3.*not a number"),
        (["1", "(2"], "line 3.*not a number"),
        (["1", "1e999"], "line 3.*not a finite number"),
        (["$1", "€2"], "line 3.*one unit"),
        (["50%", "0.5"], "line 3.*one unit"),
    ],
)
def test_a_cell_that_breaks_the_columns_format_is_located(cells, message):
    with pytest.raises(HeadwaterError, match=message):
        parse_numbers(column(*cells))


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31T14:30:00Z",
        "2024-01-31 15:30:00+01",
        "2024-01-31 14:30:00.000 UTC",
        "2024-01-31 09:30:00 -0500",
        "2024-01-31 15:30 Europe/Berlin",
        "2024/1/31 14:30",
        "31.01.2024, 14:30",
        "1/31/24 2:30\u202fPM",
        "31-Jan-24 14:30",
        "January 31st, 2024 at 2:30 p.m.",
        "Wed, 31 Jan 2024 14:30:00 GMT",
        "Wed Jan 31 14:30:00 2024",
        "2024年1月31日 14:30",
        "202401311430",
        "1706711400",
        "1706711400000",
        "1706711400000000000",
        "45322,6041666667",
    ],
)
def test_every_spelling_gives_the_same_moment(cell):
    assert parse_times(column(cell)) == utc("2024-01-31 14:30")


@pytest.mark.parametrize(
    "cell", ["2024-04", "Apr 2024", "04/2024", "2024-Q2", "2024-W14", "20240401", "202404"]
)
def test_a_period_is_read_as_its_start(cell):
    assert parse_times(column(cell)) == utc("2024-04-01")


def test_midnight_and_noon_on_either_clock():
    cells = column("2024-01-01 12:00 AM", "2024-01-01 12 PM", "2024-01-01 24:00")
    assert parse_times(cells) == utc("2024-01-01", "2024-01-01 12:00", "2024-01-02")


def test_one_date_or_the_setting_settles_the_day_order_for_all():
    assert parse_times(column("01/02/2024", "13/02/2024")) == utc("2024-02-01", "2024-02-13")
    assert parse_times(column("01/02/2024", "01/13/2024")) == utc("2024-01-02", "2024-01-13")
    assert parse_times(column("01/02/2024"), date_order="mdy") == utc("2024-01-02")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/01/2024", "01/02/2024"], r"line 3.*its day or its month first.*`date_order` \(--date-order\)"),
        (["13/01/2024", "01/13/2024"], "line 3.*order of the dates above"),
        (["24/01/15", "24/01/16"], "line 2.*start or end with its year"),
        (["2024-02-28", "2024-02-30"], "line 3.*not a date"),
        (["Jan 5"], "line 2.*not a date"),
        (["1706711400", "1706711400000"], "line 3.*form of the rest"),
        (["2024013100", "2024013101", "2024013299"], "line 4.*form of the rest"),
        (["2024-01-31 14:30 CST"], "line 2.*zone by an abbreviation.*`timezone`"),
    ],
)
def test_a_doubtful_time_is_never_guessed(cells, message):
    with pytest.raises(HeadwaterError, match=message):
        parse_times(column(*cells))


@pytest.mark.parametrize("step", [1, -1], ids=["oldest first", "newest first"])
@pytest.mark.parametrize(
    ("local", "expected"),
    [
        ("00:00 01:00 01:00 02:00", "04:00 05:00 06:00 07:00"),
        ("00:30 01:00 01:30 01:00 01:30 02:00", "04:30 05:00 05:30 06:00 06:30 07:00"),
        ("00:50 01:40 01:10 01:50 02:20", "04:50 05:40 06:10 06:50 07:20"),
    ],
)
def test_the_repeated_hour_is_told_apart_by_order(local, expected, step):
    cells = [f"2024-11-03 {clock}" for clock in local.split()]
    moments = parse_times(column(*cells[::step]), "America/New_York")
    assert moments[::step] == utc(*(f"2024-11-03 {clock}" for clock in expected.split()))


def test_an_abbreviation_of_the_configured_zone_is_understood():
    cells = column("2024-11-03 01:30 EST", "2024-11-03 01:30 EDT")
    assert parse_times(cells, "America/New_York") == utc("2024-11-03 06:30", "2024-11-03 05:30")


def test_an_unknown_timezone_is_an_error():
    with pytest.raises(HeadwaterError, match="'Berlin' is not a time zone"):
        parse_times(column("2024-01-01"), "Berlin")
