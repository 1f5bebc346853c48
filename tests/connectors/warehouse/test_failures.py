"""A failed query names its cause, and no cell, however the database quotes one."""

import traceback

import pytest

from analysis.errors import HeadwaterError
from connectors.warehouse import query_series
from headwater.engines import warehouse_engine
from tests.connectors.warehouse.databases import execute, reader
from tests.postgres import free_port

CELL = 'Zelda "Quux" (4111 1111'
FUNCTIONS = {
    "postgres": [
        "CREATE OR REPLACE FUNCTION complain(t text, code text) RETURNS int LANGUAGE plpgsql AS $$ BEGIN"
        " RAISE WARNING '%', t; RAISE 'column \"%\" does not exist', t USING ERRCODE = code,"
        " DETAIL = t, HINT = t; END $$"
    ],
    "mariadb": [
        "CREATE OR REPLACE FUNCTION complain(t text) RETURNS int"
        " BEGIN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = t; RETURN 1; END",
        "CREATE OR REPLACE FUNCTION as_number(t text) RETURNS int RETURN t",
        "CREATE OR REPLACE FUNCTION as_date(t text) RETURNS date RETURN t",
    ],
}


def failure(engine, sql):
    source = reader(engine)
    try:
        with pytest.raises(HeadwaterError) as caught:
            query_series(source, sql)
    finally:
        source.dispose()
    return caught.value


@pytest.mark.parametrize(
    ("database", "value", "cause"),
    [
        ("postgres", "region::numeric", "cannot be converted.*SQLSTATE 22P02"),
        ("postgres", "region::date", "cannot be converted"),
        ("postgres", "to_date(region, 'YYYY')", "cannot be converted"),
        ("postgres", "region::json", "cannot be converted"),
        ("postgres", "region::int[]", "cannot be converted"),
        ("postgres", "current_setting(region)", "withheld.*UndefinedObject"),
        ("postgres", "replace(left(region, 5), ' ', '')::regclass", "a table does not exist"),
        ("postgres", "now() AT TIME ZONE region", "does not suit.*class 22"),
        ("postgres", "complain(region, 'P0001')", "a function raised an error"),
        ("postgres", "complain(region, '42703')", r"a column does not exist \("),
        ("postgres", "complain(region, right(region, 4) || '0')", "withheld|does not exist"),
        ("postgres", "region", "row 1, column 'n': the cell is not a number|no column of numbers"),
        ("duckdb", "region::int", "cannot be converted.*ConversionException"),
        ("duckdb", "region::date", "cannot be converted"),
        ("duckdb", "strptime(region, '%Y')", "does not suit"),
        ("duckdb", "json_extract(region, '$.a')", "JSON"),
        ("duckdb", "regexp_matches('a', region)", "does not suit"),
        ("duckdb", "error(region)", "does not suit"),
        ("mariadb", "complain(region)", "a function raised an error"),
        ("mariadb", "as_number(region)", "cannot be converted"),
        ("mariadb", "as_date(region)", "cannot be converted"),
        ("mariadb", "extractvalue('<a/>', (SELECT max(region) FROM sales))", "query failed"),
        ("sqlite", "json_extract('{}', region)", "JSON"),
        ("sqlite", "cast(region || x'ff' AS text)", "encoding"),
    ],
)
def test_no_cell_reaches_the_error_or_the_log(request, caplog, capfd, database, value, cause):
    engine = request.getfixturevalue(database)
    for statement in (f"UPDATE sales SET region = '{CELL}'", *FUNCTIONS.get(database, ())):
        execute(engine, statement)
    # At this level SQLAlchemy logs the server's notices, and every row.
    caplog.set_level("DEBUG", "sqlalchemy")
    caplog.clear()
    error = failure(engine, f"SELECT day, {value} AS n FROM sales")
    assert pytest.RaisesExc(match=cause).matches(error), error
    said = "".join([*traceback.format_exception(error), caplog.text, *capfd.readouterr()]).lower()
    assert not any(part in said for part in ("zelda", "quux", "4111", "1111"))


@pytest.mark.parametrize("database", ["sqlite", "postgres", "mariadb", "duckdb"])
@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("SELECT day, Profit FROM sales", "a column does not exist, at `Profit`"),
        ("SELECT day, s.profit FROM sales s", "a column does not exist, at `profit`"),
        ("SELECT day, revenue FROM sails", "a table does not exist, or may not be read, at `sails`"),
        ("SELECT day, summ(revenue) FROM sales", "a function does not exist.*, at `summ`"),
        ("SELECT day FROM sales a, sales b", "a name is ambiguous, at `day`"),
        ("SELECT day FROM sales WHERE GROUP BY day", "a syntax error, at `GROUP`"),
    ],
)
def test_a_mistake_in_the_sql_is_named(request, database, sql, cause):
    error = failure(request.getfixturevalue(database), sql)
    assert pytest.RaisesExc(match=cause).matches(error), error


def test_a_pivots_columns_are_cells_and_go_by_number(duckdb):
    pivot = "(PIVOT sales ON region USING max(region) ORDER BY day)"
    error = str(failure(duckdb, f"SELECT * EXCLUDE (revenue) FROM {pivot}"))
    assert "it has 'day', 'column 2', 'column 3'" in error


@pytest.mark.parametrize("server", ["postgres_url", "mariadb_url"])
@pytest.mark.parametrize(
    ("wrong", "arguments", "cause"),
    [
        # The server repeats an unknown name, which stands in for a driver that quotes its password.
        ({"database": "s3cret"}, {}, "the database does not exist"),
        ({"username": "s3cret", "password": "s3cret"}, {}, "the sign-in was refused"),
        ({"port": None}, {}, "nothing listens"),
        ({}, {"colour": "s3cret"}, "does not know one of the options"),
    ],
)
def test_a_failed_connection_names_its_cause_and_no_secret(
    request, tmp_path, server, wrong, arguments, cause
):
    url = request.getfixturevalue(server).set(**{key: value or free_port() for key, value in wrong.items()})
    engine = warehouse_engine(url.render_as_string(hide_password=False), tmp_path, "The URL", arguments)
    with pytest.raises(HeadwaterError, match=f"connection to the warehouse failed: .*{cause}") as caught:
        query_series(engine, "SELECT 1")
    assert "s3cret" not in "".join(traceback.format_exception(caught.value))
