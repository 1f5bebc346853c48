import io
import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import insert

from analysis.errors import HeadwaterError
from ledger import chain, export, tables, verification
from ledger.json_stream import JsonStream

NOW = datetime(2026, 1, 1, tzinfo=UTC)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


class Trickle(io.StringIO):
    def read(self, _size):
        return super().read(1)


def streamed(text):
    stream = JsonStream(Trickle(text))
    return {key: list(stream.items()) for key in stream.keys()}  # noqa: SIM118


@settings(max_examples=40)
@given(st.dictionaries(st.text(), st.lists(VALUES, max_size=3), max_size=3), st.sampled_from([None, 2]))
def test_json_is_read_alike_wherever_it_is_cut(document, indent):
    assert streamed(json.dumps(document, indent=indent)) == document


@pytest.mark.parametrize("text", ["", "[]", '{"a": [1,]}', '{"a": [1 2]}', '{"a": [1]', "{1: []}", "{} {}"])
def test_what_is_not_one_json_object_is_refused(text):
    with pytest.raises(ValueError):
        streamed(text)


def test_an_export_verifies_in_any_encoding_but_not_with_two_lists_of_entries(tmp_path):
    export.write([], out := io.StringIO())
    path = tmp_path / "ledger.json"
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        path.write_text(out.getvalue(), encoding)
        assert export.verify_file(path, None).problem is None
    path.write_text(out.getvalue().replace('"head"', '"entries": [], "head"'))
    with pytest.raises(HeadwaterError, match="not a whole ledger export"):
        export.verify_file(path, None)


def test_rows_and_entries_are_matched_across_pages(database, monkeypatch):
    monkeypatch.setattr(chain, "PAGE", 2)
    blank = dict.fromkeys(("kind", "metric", "asset", "state", "body", "plan_hash", "note"), "")
    texts = dict.fromkeys(("plan_hash", "outcome", "user_id", "user_name", "note", "currency"), "x")
    with database.write() as connection:
        for number in (1, 2):
            connection.execute(insert(tables.findings).values(id=number, key=str(number), version=1, **blank))
        for number in (2, 4, 6, 8, 10):
            row = {"id": number, "version": number, "at": NOW, **texts}
            connection.execute(insert(tables.decisions).values(finding_id=1, **row))
            chain.append(connection, chain.Event.DECISION, 1, row, NOW)

    def first_altered(statement):
        with database.write() as connection, connection.begin_nested() as trial:
            connection.exec_driver_sql(statement)
            verdict = verification.verify(connection)
            trial.rollback()
        return verdict.first_altered

    stray = "INSERT INTO decisions (id, finding_id, version, at, {0}) "
    stray += "SELECT {1}, 2, 1, at, {0} FROM decisions LIMIT 1"
    assert first_altered("SELECT 1") is None
    assert first_altered("UPDATE decisions SET note = '' WHERE id > 6") == 4
    assert first_altered("UPDATE decisions SET finding_id = 2 WHERE id = 4") == 2
    assert first_altered("DELETE FROM decisions WHERE id = 6") == 3
    assert [first_altered(stray.format(", ".join(texts), number)) for number in (1, 5, 11)] == [6, 6, 6]
