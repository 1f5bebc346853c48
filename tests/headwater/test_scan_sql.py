import json
import os

import pytest

from analysis.errors import HeadwaterError
from tests.commands import headwater, only_error
from tests.scans import Scanned, feature, guarded, project, write

LEAK, SAFE = feature("payments"), guarded("payments")


@pytest.mark.parametrize("dialect", ["duckdb", None])
def test_the_fifty_reference_cases(shared, tmp_path, dialect):
    cases = json.loads((shared / "data/leakage/cases.json").read_text())["cases"]
    answers = {"leak": ("leak", 3), "safe": ("safe", 0), "unknown": ("unchecked", 2)}
    found = {}
    for case in cases:
        scanned = Scanned(write(tmp_path, {"case.sql": case["sql"]}) / "case.sql", dialect=dialect)
        found[case["id"]] = (scanned.verdicts["case"], scanned.code)
    assert len(found) == 50
    assert found == {case["id"]: answers[case["expected"]] for case in cases}


def test_a_leak_is_printed_with_its_place_and_its_guard(tmp_path):
    project(tmp_path / "shop", risky=feature(), fine=guarded())
    result = headwater("scan-sql", "shop", "--post-outcome-table", "payments", cwd=tmp_path)
    assert (result.returncode, result.stderr) == (3, "")
    assert result.stdout.startswith("shop/models/risky.sql:3: leak. ")
    assert "Guard: " in result.stdout and "p.available_at <= d.prediction_time" in result.stdout
    assert result.stdout.endswith("3 files: 1 leak, 1 safe, 1 not applicable.\n")


def test_a_mistyped_table_exits_2_with_suggestions_in_the_json(tmp_path):
    write(tmp_path, {"f.sql": LEAK})
    result = headwater("scan-sql", "f.sql", "--post-outcome-table", "paymnets", "--json", cwd=tmp_path)
    printed = json.loads(result.stdout)
    assert result.returncode == 2
    assert printed["unmatched"] == [{"table": "paymnets", "suggestions": ["payments"]}]
    assert [(file["path"], file["line"]) for file in printed["files"]] == [("f.sql", None)]


def test_a_missing_path_is_one_error(tmp_path):
    result = headwater("scan-sql", "nowhere", "--post-outcome-table", "payments", "--json", cwd=tmp_path)
    assert "nowhere does not exist" in only_error(result)


@pytest.mark.parametrize(
    ("table", "dialect", "message"),
    [
        ("payments", "snowflak", "not a SQL dialect"),
        ("payments:", None, "needs a table"),
        (" ", None, "a name"),
    ],
)
def test_bad_flags_are_errors(tmp_path, table, dialect, message):
    with pytest.raises(HeadwaterError, match=message):
        Scanned(tmp_path, table, dialect=dialect)


def test_a_folder_with_no_sql_is_not_clear(tmp_path):
    scanned = Scanned(tmp_path)
    assert (scanned.code, scanned.files) == (2, {})


def test_an_import_cte_does_not_pass_for_the_table(tmp_path):
    scanned = Scanned(write(tmp_path, {"f.sql": f"with payments as (select * from raw_payments) {LEAK}"}))
    assert scanned.code == 2 and scanned.json["unmatched"][0]["suggestions"] == ["raw_payments"]


@pytest.mark.parametrize(
    "table", ["PAYMENTS", "warehouse.raw.payments", '"Raw"."Payments"', "gcp:raw.payments"]
)
@pytest.mark.parametrize("read", ["payments", "other.Payments"])
def test_a_table_matches_whatever_its_case_or_qualification(tmp_path, table, read):
    assert Scanned(write(tmp_path, {"f.sql": feature(read)}), table).code == 3


def test_each_table_can_name_its_own_column(tmp_path):
    write(tmp_path, {"a.sql": SAFE, "b.sql": guarded("refunds").replace("available_at", "loaded_at")})
    assert Scanned(tmp_path, "payments", "refunds:loaded_at").code == 0
    assert Scanned(tmp_path, "payments", "refunds").verdicts == {"a": "safe", "b": "leak"}


@pytest.mark.parametrize(
    "sql",
    [
        feature(
            "`my-project.raw.payments`",
            "where p.available_at <= timestamp_sub(d.prediction_time, interval 1 day)",
        ),
        feature(
            "payments",
            "where p.doc:kind::string = 'a' and p.available_at < dateadd(day, -1, d.prediction_time)",
        ),
        feature("payments", "where date_diff(d.prediction_time, p.available_at, day) > 0"),
    ],
)
def test_with_no_dialect_given_the_one_that_fits_is_found(tmp_path, sql):
    assert Scanned(write(tmp_path, {"f.sql": sql})).verdicts == {"f": "safe"}


def test_another_dialect_does_not_clear_a_leak_by_reading_a_column_as_a_string(tmp_path):
    sql = 'select d.prediction_time, max("amount") from decisions d left join payments p using (k) group by 1'
    assert Scanned(write(tmp_path, {"f.sql": sql})).code == 3


@pytest.mark.parametrize(
    "cte",
    [
        "payments as (select * from archive union all select * from payments)",
        '"PAYMENTS" as (select 1)',
    ],
)
def test_another_dialect_does_not_clear_a_leak_by_taking_a_table_for_a_cte(tmp_path, cte):
    assert Scanned(write(tmp_path, {"f.sql": f"with {cte} {LEAK}"})).code == 3


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_files_read_alike_however_they_are_saved(tmp_path, encoding, newline):
    saved = f"-- Café, €\n{LEAK}".replace("\n", newline).encode(encoding)
    file = Scanned(write(tmp_path, {"f.SQL": saved})).files["f"]
    assert (file["verdict"], file["line"]) == ("leak", 4)


def test_a_file_that_cannot_be_read_stops_no_other(tmp_path):
    bad = {"huge.sql": b" " * 3_000_000, "binary.sql": b"PK\3\4\0\0\1", "loop.sql": "{% for x in 1 %}"}
    write(tmp_path, {"good.sql": SAFE, **bad})
    (tmp_path / "gone.sql").symlink_to("nowhere")
    (tmp_path / "circle").symlink_to(".")
    os.mkfifo(tmp_path / "pipe.sql")
    scanned = Scanned(tmp_path)
    assert (scanned.code, scanned.verdicts.pop("good")) == (2, "safe")
    assert scanned.verdicts == dict.fromkeys(["huge", "binary", "loop", "gone", "pipe"], "unchecked")


def test_files_in_a_plain_folder_follow_each_other(tmp_path):
    files = {
        "01.sql": "create or replace view clean.pay as select * from raw.payments",
        "target/02.sql": feature("clean.pay"),
        "03.sql": feature("clean.pay", "where {{ known() }}"),
        "macros.sql": "{% macro known() %}p.available_at < d.prediction_time{% endmacro %}",
    }
    assert Scanned(write(tmp_path, files)).verdicts == {"01": "not_applicable", "02": "leak", "03": "safe"}
