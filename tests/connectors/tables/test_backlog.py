from datetime import UTC, datetime

import pytest

from analysis.catalog.assets import Asset
from analysis.changes import Change, Kind
from analysis.errors import HeadwaterError
from analysis.graph.names import Names
from analysis.incidents.facts import OldChange, OldIncident
from connectors.tables.backlog import read_backlog
from tests.catalogs import graph, m, model, t, table

NOW = datetime(2026, 8, 1, tzinfo=UTC)
ORDERS = t("orders", "dbt")
NAMES = Names(
    graph(
        table("orders", "id amount", platform="dbt"),
        table("orders", "id amount", reads=[ORDERS]),
        table("customers", "id segment"),
        table("events", "id"),
        table("events", "id", platform="kafka"),
        model("churn", "customers"),
        Asset("urn:li:corpuser:jchen", "Jane Chen", email="jane@example.com", removed=True),
    )
)
HEADER = "date,asset,kind,incident_date\n"


def at(month, day, hour=0):
    return datetime(2026, month, day, hour, tzinfo=UTC)


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **options):
        path = tmp_path / "past.csv"
        path.write_text(text, encoding)
        return read_backlog(path, NAMES, NOW, **options)

    return read


def test_rows_become_changes_and_incidents_oldest_first(read):
    backlog = read(
        "date,asset,kind,column,description,author,documented,author_left,"
        "incident_date,incident_asset,incident_title\n"
        "2026-05-20,customers,threshold,segment,VIP from 500,Ana,no,yes,2026-05-29,churn,Recall fell\n"
        "2026-04-10,snowflake:orders,Filter changed,,,Bo,,,,,\n"
        ",,,,,,,,2026-03-01,orders,Late load\n"
    )
    threshold = Change(
        t("customers"), Kind.THRESHOLD_CHANGED, "segment", None, None, "customers: VIP from 500", ("segment",)
    )
    assert backlog.changes == (
        OldChange(
            at(4, 10),
            Change(ORDERS, Kind.FILTER_CHANGED, None, None, None, "orders: filter changed"),
            0,
            "Bo",
        ),
        OldChange(at(5, 20), threshold, 1, "Ana", documented=False, author_left=True),
    )
    assert backlog.incidents == (
        OldIncident(at(3, 1), ORDERS, "Late load"),
        OldIncident(at(5, 29), m("churn"), "Recall fell", cause=1),
    )
    assert (backlog.source, backlog.remarks) == ("past.csv", ())


def test_a_spreadsheet_export_reads_like_a_clean_file(read):
    clean = read(
        "date,asset,kind,author,documented,incident_date\n2026-04-02,orders,join,José,yes,2026-04-13\n"
    )
    saved = (
        "Our changes;;;;;\r\n\r\nChanged on;Table;Change Type;Changed by;Documented?;IncidentDate\r\n"
        "02.04.2026;ORDERS;Joins;José;TRUE;13.04.2026\r\n;;;;;\r\n"
    )
    assert read(saved, "cp1252") == clean


@pytest.mark.parametrize(
    ("written", "kind"),
    [
        *((kind.value, kind) for kind in Kind),
        ("Dropped a column", Kind.COLUMN_REMOVED),
        ("rename", Kind.COLUMN_RENAMED),
        ("type change", Kind.COLUMN_RETYPED),
        ("new filter", Kind.FILTER_CHANGED),
        ("GROUP BY", Kind.GROUPING_CHANGED),
        ("pipeline_step", Kind.SQL_CHANGED),
        ("deployment", Kind.SERVING_CHANGED),
    ],
)
def test_kinds_are_read_as_people_write_them(read, written, kind):
    assert read(f"{HEADER}2026-04-02,orders,{written},\n").changes[0].change.kind is kind


def test_one_authors_changes_at_one_time_are_one_deploy_unless_the_file_names_deploys(read):
    rows = [
        "2026-04-01,orders,filter,Ana,",
        "2026-04-01,customers,filter,ana,",
        "2026-04-01,orders,join,Bo,",
        "2026-04-02,orders,filter,,",
        "2026-04-02,customers,filter,,",
        "2026-04-03,orders,filter,Ana,r7",
        "2026-04-03,orders,join,Ana,r8",
        "2026-04-04,customers,filter,Bo,r7",
    ]
    backlog = read("\n".join(["date,asset,kind,author,deploy", *rows]))
    assert [old.deploy for old in backlog.changes] == [0, 0, 1, 2, 3, 4, 5, 4]


def test_an_author_who_is_a_datahub_user_goes_by_that_urn(read):
    authors = ("Jane Chen", "JANE@example.com", "John Chen")
    rows = "".join(f"2026-04-0{n},orders,join,{author}\n" for n, author in enumerate(authors, 1))
    found = [old.author for old in read(f"date,asset,kind,author\n{rows}").changes]
    assert found == ["urn:li:corpuser:jchen", "urn:li:corpuser:jchen", "John Chen"]


def test_duplicates_count_once_and_a_change_may_cause_two_incidents(read):
    backlog = read(HEADER + "".join(f"2026-04-01,orders,filter,2026-04-0{day}\n" for day in (2, 2, 5)))
    assert len(backlog.changes) == 1
    assert [(item.at, item.cause) for item in backlog.incidents] == [(at(4, 2), 0), (at(4, 5), 0)]
    assert "Left out: 1 duplicate row." in backlog.remarks


def test_a_dropped_table_keeps_its_name_even_if_a_column_has_it_too(read):
    written = ("segment", "Segment", "orders.coupon", "orders.amount")
    backlog = read(HEADER + "".join(f"2026-04-0{n},{name},sql,\n" for n, name in enumerate(written, 1)))
    places = [(old.change.urn, old.change.column) for old in backlog.changes]
    assert places == [("segment", None), ("segment", None), (ORDERS, "coupon"), (ORDERS, "amount")]
    assert backlog.remarks[0] == "Not in the catalog, and kept as written: 1 name (segment)."


def test_a_file_may_hold_only_incidents(read):
    backlog = read("incident date,table,description,ticket\n2026-04-01,orders,Late load,OPS-1\n")
    assert (backlog.changes, backlog.incidents) == ((), (OldIncident(at(4, 1), ORDERS, "Late load"),))
    assert backlog.remarks == ("Columns that were not read: 'ticket'.",)


@pytest.mark.parametrize(
    ("incident", "remark"), [("2026-04-02", "overstates the rates"), ("", "No change here")]
)
def test_a_one_sided_list_is_remarked_on(read, incident, remark):
    assert remark in read(f"{HEADER}2026-04-01,orders,filter,{incident}\n").remarks[0]


def test_an_incident_dated_on_the_day_of_its_cause_follows_it(read):
    backlog = read(f"{HEADER}2026-04-01 14:00,orders,filter,2026-04-01\n", timezone="Europe/Berlin")
    assert backlog.changes[0].at == backlog.incidents[0].at == at(4, 1, 12)


def test_date_order_settles_what_the_file_cannot(read):
    assert read(f"{HEADER}03/04/2026,orders,filter,\n", date_order="mdy").changes[0].at == at(3, 4)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2026-04-01,events,filter,", "line 3.*'asset': the cell matches 2 assets.*kafka:events"),
        ("2026-04-01,orders,retrain,", "line 3.*'kind': the cell is no kind.*threshold_changed"),
        ("2026-04-01,orders,removed,", "line 3.*'kind': the cell is no kind"),
        ("2027-04-01,orders,filter,", "line 3.*'date': the cell is in the future"),
        ("2026-04-01,orders,filter,2027-04-01", "line 3.*'incident_date'.*in the future"),
        ("2026-04-02,orders,filter,2026-04-01", r"line 3.*'incident_date': the cell is before"),
        ("2026-04-01,orders,filter,soon", "line 3.*'incident_date'.*the cell is not a date"),
        ("03/04/2026,orders,filter,", "line 3.*--date-order"),
        ("13/04/2026,orders,filter,04/14/2026", "line 3.*day and month order"),
        ("last spring,orders,filter,", "line 3.*the row has no date"),
        (",orders,filter,", "line 3.*without its date"),
        ("2026-04-01,,filter,", "line 3.*without its asset"),
        (",,,2026-04-01", "line 3.*incident without an asset"),
        pytest.param("2026-04-01,orders,filter,\n" * 5000, "line 5002.*limit of 5,000", id="too long"),
    ],
)
def test_a_faulty_row_is_named_with_its_line_and_column(read, row, message):
    with pytest.raises(HeadwaterError, match=message):
        read(f"{HEADER}2026-01-01,orders,join,\n{row}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("date,asset\n2026-04-01,orders", "no column for kind"),
        ("date,table,model,kind\n2026-04-01,orders,churn,join", "'table', 'model' could each be the asset"),
        (
            "date,asset,kind,documented\n2026-04-01,orders,join,partly",
            "line 2.*'documented': the cell is neither yes nor no",
        ),
        (
            "date,asset,kind,incident\n2026-04-01,orders,join,no\n2026-04-02,orders,join,yes",
            "line 3.*without a date",
        ),
    ],
)
def test_unclear_columns_are_refused(read, text, message):
    with pytest.raises(HeadwaterError, match=message):
        read(text)
