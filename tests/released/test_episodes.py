"""A release's episodes and verdicts outlive the migration that lets a finding hold many series."""

import pytest
from alembic import command
from sqlalchemy import MetaData, create_engine, insert, select

from analysis.findings import State
from analysis.metrics.facts import EpisodeFacts
from headwater.features import stored_kinds
from ledger import findings, migrations, tables
from ledger.database import Database
from ledger.features import episodes


def at_0007(url):
    database, config = Database(create_engine(url), stored_kinds), migrations.configuration()
    with database.write() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0007")
    return database


def copy_rows(source, target):
    schema = MetaData()
    schema.reflect(source.engine, only=["findings", "changes", "decisions", "feedback", "series"])
    with source.read() as origin, target.write() as copy:
        for table in schema.sorted_tables:
            copy.execute(insert(table), [dict(row) for row in origin.execute(select(table)).mappings()])


@pytest.mark.parametrize("dialect", ["sqlite", "postgresql"])
def test_episodes_are_found_by_their_series_and_a_decision_takes_many_verdicts(
    release, tmp_path, request, dialect
):
    database = released = at_0007(f"sqlite:///{release.unpack('headwater.db', tmp_path)}")
    request.addfinalizer(released.engine.dispose)
    if dialect == "postgresql":
        database = at_0007(request.getfixturevalue("empty_postgres"))
        request.addfinalizer(database.engine.dispose)
        copy_rows(released, database)
    assert migrations.migrate(database)
    with database.write() as connection:
        cases = findings.of_kind(connection, EpisodeFacts, *State)
        indexed = select(*tables.episodes.c["finding_id", "series", "ended_at"]).order_by("finding_id")
        assert connection.execute(indexed).all() == [(c.id, c.facts.name, c.facts.ended_at) for c in cases]
        assert all(case in episodes.episodes(connection, case.facts.name.upper()) for case in cases)
        verdict = connection.execute(select(tables.feedback)).mappings().first()
        connection.execute(insert(tables.feedback), {**verdict, "id": 1000, "series": "another"})
        assert len(episodes.feedback_for(connection, ["another"])["another"]) == 1
