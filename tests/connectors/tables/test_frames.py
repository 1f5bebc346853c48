import gzip
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pyarrow
import pytest
from pyarrow import parquet
from sqlalchemy import create_engine

from analysis.errors import HeadwaterError
from analysis.frames import NumericColumn
from connectors.tables import parquet as parquet_files
from connectors.tables.frames import query_frame, read_columns, read_frame

CSV = "pay,sex,owner,joined\n1.5,F,True,2024-01-01\n,m,FALSE,\n2000, f.,true,2024-01-02\n"
EXPECTED = {
    "pay": [1.5, None, 2000],
    "sex": ["F", "m", "F"],
    "owner": ["true", "false", "true"],
    "joined": [1704067200, None, 1704153600],
}


def cells(frame):
    def plain(column):
        if isinstance(column, NumericColumn):
            return [None if np.isnan(value) else value for value in column.values]
        return [column.labels[code] if code >= 0 else None for code in column.codes]

    return {name: plain(frame.column(name)) for name in frame.names}


def saved(tmp_path, **columns):
    parquet.write_table(pyarrow.table(columns), tmp_path / "people.dat")
    return tmp_path / "people.dat"


@pytest.mark.parametrize(
    "content",
    [
        CSV.encode(),
        gzip.compress(CSV.replace(",", "\t").encode(), mtime=0),
        CSV.replace(",", ";").replace("1.5", "1,5").replace("2000", "2.000,0").encode("utf-16"),
    ],
)
def test_text_files_give_numbers_categories_times_and_gaps(tmp_path, content):
    (tmp_path / "people").write_bytes(content)
    assert cells(read_frame(tmp_path / "people")) == EXPECTED


def test_parquet_is_told_by_its_content_and_gives_the_same_frame(tmp_path):
    path = saved(
        tmp_path,
        pay=[Decimal("1.5"), None, Decimal(2000)],
        sex=pyarrow.array(["F", "m", " f"]).dictionary_encode(),
        owner=[True, False, True],
        joined=[date(2024, 1, 1), None, date(2024, 1, 2)],
    )
    assert cells(read_frame(path)) == EXPECTED


def test_raw_columns_keep_ids_and_times(tmp_path):
    at = pyarrow.array([1704067200_000000001], pyarrow.timestamp("ns", "UTC"))
    names, columns = read_columns(saved(tmp_path, id=[2**60 + 1], at=at, other=["x"]), ["ID", "at"])
    assert names == ("id", "at", "other")
    assert [column.cells for column in columns] == [[2**60 + 1], [datetime(2024, 1, 1, tzinfo=UTC)]]


def test_a_stray_word_among_many_numbers_is_missing_and_among_codes_is_a_category(tmp_path):
    frame = read_frame(saved(tmp_path, age=[*map(str, range(39)), "?"], code=["1", "2", "2", "other"] * 10))
    assert frame.column("age").had_words and cells(frame)["age"][-2:] == [38, None]
    assert frame.column("code").labels == ("1", "2", "other")


def test_a_column_of_lists_is_an_error_only_when_it_is_used(tmp_path):
    frame = read_frame(saved(tmp_path, age=[30.0, float("inf")], tags=[["a"], []]))
    assert np.isnan(frame.column("age").values[1])
    with pytest.raises(HeadwaterError, match="'tags' holds lists"):
        frame.column("tags")


def test_parquet_that_is_too_large_or_cut_off_is_refused(tmp_path, monkeypatch):
    path = saved(tmp_path, a=[1, 2], b=[3, 4])
    monkeypatch.setattr(parquet_files, "MAX_CELLS", 3)
    assert read_frame(path, ["a"]).names == ("a", "b")
    with pytest.raises(HeadwaterError, match="over the limit of 3 cells"):
        read_frame(path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(HeadwaterError, match="cut-off or damaged"):
        read_frame(path)


@pytest.fixture
def query():
    engine = create_engine("sqlite://")
    with engine.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE people AS SELECT 'Ada' name, 36 age UNION SELECT 'Bo', NULL")
    yield lambda sql, max_rows=2: query_frame(engine, sql, timeout_seconds=30, max_rows=max_rows)
    engine.dispose()


def test_a_query_gives_a_frame_within_its_limit(query):
    assert cells(query("SELECT * FROM people")) == {"name": ["Ada", "Bo"], "age": [36, None]}
    with pytest.raises(HeadwaterError, match=r"more than 1 rows\. Select a random sample"):
        query("SELECT * FROM people", max_rows=1)


@pytest.mark.parametrize(
    ("sql", "problem"),
    [
        ("DELETE FROM people", "was not run"),
        ("SELECT pay FROM people", "a column does not exist, at `pay`"),
        ("SELECT json_extract('{}', name) FROM people", "not valid JSON"),
    ],
)
def test_a_failed_query_says_why_without_quoting_a_cell(query, sql, problem):
    with pytest.raises(HeadwaterError, match=problem) as failure:
        query(sql)
    assert "Ada" not in str(failure.value)
