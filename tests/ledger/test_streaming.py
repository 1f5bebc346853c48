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
    st.none()
    | st.booleans()
    | st.integers(-(2**62), 2**62)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


def streamed(text):
    stream = JsonStream(io.BufferedReader(io.BytesIO(text.encode())))
    return {key: list(stream.items()) for key in stream.keys()}  # noqa: SIM118


@settings(max_examples=40)
@given(st.dictionaries(st.text(), st.lists(VALUES, max_size=3), max_size=3), st.sampled_from([None, 2]))
def test_json_is_streamed_as_it_was_written(document, indent):
    assert streamed(json.dumps(document, indent=indent)) == document


def test_no_emoji_is_cut_in_two_between_reads():
    document = {"a": ["🙂" * 20_000 + "x" * shift for shift in range(12)]}
    assert streamed(json.dumps(document, indent=2)) == document


@pytest.mark.parametrize(
    "text",
    ["", "[]", '{"a": [1,]}', '{"a": [1]', "{1: []}", "WHOLE {}", '{"a": ' + "[" * 100_000, "[" + "9" * 5000],
    ids=lambda text: text[:12],
)
def test_what_is_not_one_json_object_is_refused(tmp_path, text):
    export.write([], out := io.StringIO())
    (path := tmp_path / "ledger.json").write_text(text.replace("WHOLE", out.getvalue()))
    with pytest.raises(HeadwaterError, match="not a whole ledger export"):
        export.verify_file(path, None)


def test_an_export_verifies_with_half_a_surrogate_pair_in_a_write(database, tmp_path):
    with database.write() as connection:
        sent = {"decision_id": 1, "sent": ["cut \ud83d", "\udc80", "🙂", "\\ud83d", 0.1, 2**62]}
        chain.append(connection, chain.Event.WRITE_VERIFIED, None, sent, NOW)
        with (tmp_path / "ledger.json").open("w") as out:
            assert export.write(chain.read(connection), out).writes == 1
    assert export.verify_file(tmp_path / "ledger.json", None).problem is None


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
