from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from sqlalchemy.exc import DBAPIError

from ledger import chain, verification
from ledger.chain import Event
from tests.commands import headwater

NOW = datetime(2026, 1, 1, tzinfo=UTC)


def append(database, number):
    with database.write() as connection:
        chain.append(connection, Event.FINDING_CREATED, None, {"n": number, "odd": "\0\ud800é"}, NOW)


def verify(database):
    with database.read() as connection:
        return verification.verify(connection)


def tamper(database, *statements):
    """As the database's owner, who can take the guard away first."""
    sqlite = ["DROP TRIGGER entries_no_update", "DROP TRIGGER entries_no_delete"]
    unguard = sqlite if database.engine.name == "sqlite" else ["DROP TRIGGER entries_append_only ON entries"]
    with database.write() as connection:
        for statement in (*unguard, *statements):
            connection.exec_driver_sql(statement)


@pytest.fixture
def five(database):
    for number in range(5):
        append(database, number)
    return database


def test_appends_from_many_threads_make_one_chain(database):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: append(database, number), range(40)))
    assert (verify(database).entries, verify(database).problem) == (40, None)


@pytest.mark.parametrize("statement", ["UPDATE entries SET kind = 'x'", "DELETE FROM entries"])
def test_the_database_refuses_to_change_an_entry(five, statement):
    with pytest.raises(DBAPIError, match="append-only"), five.write() as connection:
        connection.exec_driver_sql(statement)


@pytest.mark.parametrize(
    ("statements", "first"),
    [
        (["UPDATE entries SET payload = '{}' WHERE seq IN (3, 4)"], 3),
        (["UPDATE entries SET at = '2020' WHERE seq = 1"], 1),
        (["DELETE FROM entries WHERE seq = 2"], 2),
        (["DELETE FROM entries WHERE seq > 3"], 4),
        ([f"UPDATE entries SET seq = {new} WHERE seq = {old}" for old, new in ((2, 9), (3, 2), (9, 3))], 2),
    ],
)
def test_verify_names_the_first_altered_entry(five, statements, first):
    tamper(five, *statements)
    assert verify(five).first_altered == first


def test_an_entry_that_was_edited_and_hashed_again_is_named(five):
    with five.read() as connection:
        entry = list(chain.read(connection))[2]
    forged = chain.entry_hash(3, entry.at, entry.kind, None, "{}", entry.previous)
    tamper(five, f"UPDATE entries SET payload = '{{}}', hash = '{forged}' WHERE seq = 3")
    url = five.engine.url.render_as_string(hide_password=False)
    result = headwater("ledger", "verify", env={"DATABASE_URL": url})
    assert result.returncode == 3 and "first at entry 3" in result.stdout


def test_text_cannot_move_from_one_field_to_the_next():
    assert chain.entry_hash(1, "a", "bc", None, "", "") != chain.entry_hash(1, "ab", "c", None, "", "")
