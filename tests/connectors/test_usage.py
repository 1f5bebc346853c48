"""Usage statistics as each connector writes them, and when they prove that nobody uses an asset."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from analysis.catalog.catalog import Catalog
from analysis.catalog.usage import Usage, summed_up
from analysis.errors import HeadwaterError
from connectors.datahub.usage import to_reports
from headwater.cli.commands.catalogs import usage_in
from tests.catalogs import t, table

NOW = datetime(2026, 3, 2, 12, tzinfo=UTC)
BOARD = "urn:li:dashboard:(looker,board)"


def ago(days, now=NOW):
    return int((now - timedelta(days=days)).timestamp() * 1000)


def daily(days, now=NOW, unit="DAY", **counts):
    return [{"timestampMillis": ago(n, now), "eventGranularity": {"unit": unit}, **counts} for n in days]


def counter(views_by_age, **more):
    return [{"timestampMillis": ago(n), "viewsCount": views, **more} for n, views in views_by_age.items()]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([], None),
        (daily(range(1, 38), totalSqlQueries=2, uniqueUserCount=1), Usage(60, 1)),
        (daily(range(1, 38), totalSqlQueries=0), Usage(0)),
        (daily(range(1, 33), totalSqlQueries=0) + daily([35], totalSqlQueries=9), Usage(0)),
        (daily(range(1, 10), totalSqlQueries=0), None),  # The ingestion is new.
        (daily(range(6, 38), totalSqlQueries=0), None),  # It has stopped.
        (daily([n for n in range(1, 38) if n != 12], totalSqlQueries=0), None),  # It missed a day.
        (daily([35], totalSqlQueries=9), None),
        (daily(range(1, 38)), None),
        (daily([-400], totalSqlQueries=9), None),
        ([{"timestampMillis": ago(n), "totalSqlQueries": 5} for n in (1, 31)], Usage(5)),
    ],
)
def test_a_tables_buckets_add_up_and_only_an_unbroken_current_run_of_zeros_is_disuse(values, expected):
    assert summed_up(to_reports(t("a"), values), NOW) == expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (counter({0: 5000}), None),
        (counter({36: 4000, 31: 4900, 10: 4950, 0: 5000}), Usage(100)),
        (counter({31: 5000, 0: 5000}), Usage(0)),
        (counter({10: 5000, 0: 5000}), None),
        (counter({35: 5000, 9: 5000}), None),
        (counter({31: 5000, 0: 3}), None),
        (counter({0: 5000}, lastViewedAt=ago(90)), Usage(0)),
        (counter({9: 5000}, lastViewedAt=ago(90)), None),
        (counter({0: 5000}, lastViewedAt=ago(2)), Usage(1)),
        (counter({0: 5000}, lastViewedAt=ago(90)) + daily([1, 2], executionsCount=7), Usage(14)),
        (daily(range(28), unit="WEEK", viewsCount=70), Usage(280)),
    ],
)
def test_a_lifetime_counter_counts_by_its_rise_and_rolling_weeks_count_once(values, expected):
    assert summed_up(to_reports(BOARD, values), NOW) == expected


def saved(path, urn, values, encoding="utf-8"):
    records = [
        {"entityUrn": urn, "aspectName": "datasetUsageStatistics", "aspect": {"json": v}} for v in values
    ]
    path.write_text(json.dumps(records), encoding)
    return path


def test_files_give_the_usage_of_a_table_under_its_dbt_twin_and_a_repeated_day_counts_once(tmp_path):
    now, twin = datetime.now(UTC), table("a", platform="dbt", siblings=(t("a"),))
    paths = [
        saved(tmp_path / "first.json", t("a"), daily([1, 2], now, totalSqlQueries=3), "utf-16"),
        saved(tmp_path / "again.json", t("a"), daily([1], now, totalSqlQueries=4)),
        saved(tmp_path / "twin.json", twin.urn, daily(range(35), now, totalSqlQueries=0)),
    ]
    assert usage_in(paths, Catalog([table("a"), twin])) == {twin.urn: Usage(7)}


def test_statistics_of_the_wrong_shape_get_one_clear_error(tmp_path):
    path = saved(tmp_path / "bad.json", t("a"), [{"timestampMillis": "yesterday"}])
    with pytest.raises(HeadwaterError, match=r"usage statistics of .*db\.main\.a.*timestampMillis"):
        usage_in([path], Catalog([]))
