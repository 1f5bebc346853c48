from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select

from analysis.findings import State
from bot.intake import Intake
from ledger.codec import decode
from ledger.inbox import Batch, Question
from ledger.outbox import Address, Reply
from ledger.tables import inbox, outbox

NOW = datetime(2026, 3, 2, tzinfo=UTC)
URL = "http://127.0.0.1/respond"


def ask(database, key, to, user="U1", after=0, batch=None):
    """Each through a replica of its own."""
    intake = Intake(database, lambda: NOW + timedelta(seconds=after), questions_a_minute=2)
    intake.ask(key, Question("help", to, user, batch=batch))


def stored(database):
    with database.read() as connection:
        told = [decode(Reply, payload).to for payload in connection.scalars(select(outbox.c.payload))]
        return " ".join(connection.scalars(select(inbox.c.key).order_by(inbox.c.id))), told


@pytest.mark.parametrize(
    ("database", "to", "private"),
    [
        ("postgresql", Address(response_url=URL, replace=True), Address(response_url=URL)),
        ("sqlite", Address("C1", "1.0"), Address(user="U1")),
        ("sqlite", Address("D1"), Address("D1")),
    ],
    indirect=["database"],
)
def test_past_the_rate_a_person_is_told_once_and_in_private(database, to, private):
    for key in "aabbcde":
        ask(database, key, to)
    ask(database, "other", to, user="U2")
    ask(database, "later", to, after=60)
    assert stored(database) == ("a b other later", [private])


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_decision_and_home_pass_and_no_modal_is_left_waiting(database):
    for key in "abc":
        ask(database, key, Address("D1"))
    ask(database, "decision", Address(view_id="V1"), batch=Batch(State.APPROVED, ("1:1",), "ana", NOW, ""))
    ask(database, "home", Address(home="U1"))
    ask(database, "form", Address(view_id="V2"))
    assert stored(database) == ("a b decision home", [Address("D1"), Address(view_id="V2")])


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_questions_do_not_wait_for_the_write_lock_and_are_still_counted_one_by_one(database):
    with ThreadPoolExecutor(6) as replicas, database.write():
        asked = [replicas.submit(ask, database, key, Address("D1")) for key in "abcdef"]
        for question in asked:
            question.result(timeout=20)
    keys, told = stored(database)
    assert len(keys.split()) == 2 and told == [Address("D1")]
