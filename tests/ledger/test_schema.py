from datetime import UTC, datetime, timedelta

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import create_engine, insert
from sqlalchemy.exc import IntegrityError

from analysis.errors import HeadwaterError
from ledger import chain, leases, migrations, outbox, tables, verification
from ledger.database import Database

NOW = datetime(2026, 1, 1, tzinfo=UTC)


def test_the_migrations_build_the_schema_that_the_code_uses(database):
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
    assert migrations.migrate(database) is False


def test_a_database_from_a_newer_release_is_refused(database):
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(HeadwaterError, match="newer Headwater"):
        migrations.migrate(database)


@pytest.mark.parametrize("decision_id", [None, 7])
@pytest.mark.parametrize(
    "record",
    [
        lambda c, d: c.execute(insert(tables.incidents).values(decision_id=d, asset="a", started_at=NOW)),
        lambda c, d: c.execute(
            insert(tables.writes).values(decision_id=d, position=0, step="", state="", error="")
        ),
        lambda c, d: outbox.write_back(c, None, d, NOW),
    ],
    ids=["incident", "write", "outbox"],
)
def test_nothing_is_recorded_without_a_decision(database, record, decision_id):
    with pytest.raises(IntegrityError), database.write() as connection:
        record(connection, decision_id)


def test_a_lease_has_one_holder_until_it_lapses(database):
    with database.write() as connection:
        assert leases.acquire(connection, "job", "one", NOW)
        assert not leases.acquire(connection, "job", "two", NOW + leases.TERM - timedelta(seconds=1))
        assert leases.acquire(connection, "job", "two", NOW + leases.TERM)
        assert not leases.acquire(connection, "job", "one", NOW + leases.TERM)


def test_a_decision_from_the_first_schema_still_verifies(tmp_path):
    database, config = Database(create_engine(f"sqlite:///{tmp_path}/old.db")), migrations.configuration()
    texts = dict.fromkeys(("plan_hash", "outcome", "user_id", "user_name", "note", "currency"), "x")
    with database.write() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0001")
        blank = dict.fromkeys(("key", "kind", "metric", "asset", "state", "body", "plan_hash", "note"), "")
        row = {**blank, "body": '{"severity":"low"}'}
        connection.execute(insert(tables.findings).values(id=1, version=1, **row))
        connection.execute(insert(tables.decisions).values(id=1, finding_id=1, version=1, at=NOW, **texts))
        chain.append(connection, chain.Event.DECISION, 1, {"id": 1, "version": 1, "at": NOW, **texts}, NOW)
    assert migrations.migrate(database)
    with database.read() as connection:
        assert verification.verify(connection).problem is None
