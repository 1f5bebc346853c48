"""What was stored before a class gained a defaulted field, or a table a column, is still recognised."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import Column, Integer, MetaData, Text, select, update

from analysis.findings import Severity, State
from analysis.findings.delivery import Routing, Snooze
from analysis.findings.finding import Decision, Finding
from analysis.policy.facts import ClosingFacts
from ledger import decisions, findings, routing, snoozes, summaries, tables, verification
from ledger.chain import Event

NOW = datetime(2026, 1, 1, tzinfo=UTC)
FINDING = Finding("key", "First", Severity.LOW, NOW, ClosingFacts(1, "orders", "An incident"))


@pytest.fixture
def connection(database):
    with database.write() as connection:
        findings.add(connection, FINDING, State.OPEN)
        yield connection


def drop_field(connection, column, field):
    """Leaves the column as a release that did not have the field would have written it."""
    for text in connection.scalars(select(column).where(column.is_not(None))).all():
        older = {key: value for key, value in json.loads(text).items() if key != field}
        assert older != json.loads(text)
        older_text = json.dumps(older, sort_keys=True, separators=(",", ":"))
        connection.execute(update(column.table).where(column == text).values({column: older_text}))


def test_an_older_finding_is_revised_but_not_from_a_stale_reading(connection):
    drop_field(connection, tables.findings.c.body, "thread_of")
    case = findings.by_id(connection, 1)
    for title in ("Second", "From a stale reading"):
        findings.revise(connection, case, replace(FINDING, title=title), "", NOW)
    revised = findings.by_id(connection, 1)
    assert (revised.finding.title, revised.version) == ("Second", case.version)


def test_a_finding_that_was_decided_since_it_was_read_is_not_revised(connection):
    case = findings.by_id(connection, 1)
    assert decisions.decide(connection, case, Decision(State.DISMISSED, "U1", "someone", NOW))
    findings.revise(connection, case, replace(FINDING, title="Second"), "", NOW)
    assert findings.by_id(connection, 1).finding == FINDING


def test_ending_an_older_snooze_takes_it_off_its_card_and_no_other(connection):
    findings.add(connection, replace(FINDING, key="other"), State.OPEN)
    for card in (1, 2):
        snoozes.add(connection, Snooze(NOW, NOW + timedelta(hours=card), "U1", "this finding"), card, NOW)
    for column in (tables.findings.c.snooze, tables.snoozes.c.body):
        drop_field(connection, column, "pattern")
    first, second = snoozes.standing(connection)
    assert [case.id for case in snoozes.end(connection, first, "U1", NOW)] == [1]
    assert [findings.by_id(connection, card).snooze for card in (1, 2)] == [None, second]


def test_an_older_routing_and_body_keep_their_channel_and_take_a_sentence(connection):
    routing.send(connection, findings.by_id(connection, 1), Routing("C1", "routes #1"), "", None, NOW)
    routing.place(connection, [1], "C1", "1.000001", None, NOW)
    drop_field(connection, tables.findings.c.routing, "owners")
    drop_field(connection, tables.findings.c.body, "thread_of")
    [item] = summaries.unworded(connection)
    connection.execute(update(tables.findings).values(gloss="A sentence."))
    summaries.settle(connection, item, True, NOW)
    case = findings.by_id(connection, 1)
    assert (case.routing, case.summary) == (Routing("C1", "routes #1"), "A sentence.")
    assert summaries.unworded(connection) == []


@pytest.mark.parametrize(("kind", "default", "forged"), [(Text, "slack", "api"), (Integer, "1", "2")])
def test_a_column_added_after_a_decision_verifies_only_while_it_has_its_default(
    connection, monkeypatch, kind, default, forged
):
    decisions.decide(connection, findings.by_id(connection, 1), Decision(State.DISMISSED, "U1", "a", NOW))
    connection.exec_driver_sql(f"ALTER TABLE decisions ADD COLUMN later {kind()} DEFAULT '{default}'")
    widened = tables.decisions.to_metadata(MetaData())
    widened.append_column(Column("later", kind, server_default=default))
    monkeypatch.setitem(verification._RECORDS, Event.DECISION, widened)
    assert verification.verify(connection).problem is None
    connection.exec_driver_sql(f"UPDATE decisions SET later = '{forged}'")
    assert "differs" in verification.verify(connection).problem
