from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select

from analysis.metrics import Point
from ledger import outbox, staging, tables
from ledger.features import metrics as readings
from ledger.outbox import Lane

NOW = datetime(2026, 3, 2, tzinfo=UTC)
POINTS = [Point(NOW + timedelta(hours=n), n + 0.5, None, None, None) for n in range(7)]


@pytest.fixture
def staged(database, monkeypatch):
    monkeypatch.setattr(staging, "MAX_WEIGHT", 3)
    return staging.stage(database, readings.series_rows("sales", None, POINTS, [NOW]), NOW)


def stored(database):
    with database.read() as connection:
        left = connection.scalars(select(tables.checkpoints.c.name)).all()
        return readings.points(connection, "sales", POINTS[-1].at, 100), left


def test_committed_rows_are_written_by_whoever_comes_next_and_charts_wait_for_them(database, staged):
    staging.write_owed(database)
    assert stored(database)[0] == []
    with database.write() as connection:
        assert staging.commit(connection, staged)
        outbox.chart(connection, None, NOW)
    staging.discard_abandoned(database, NOW + timedelta(days=2))
    assert database.query(outbox.next_due, Lane.CHART, NOW) is None

    staging.write_owed(database)

    assert stored(database) == (POINTS[1:], []) and database.query(outbox.next_due, Lane.CHART, NOW)


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_rows_that_were_never_committed_are_deleted_and_cannot_be_committed_after_that(database, staged):
    staging.discard_abandoned(database, NOW + timedelta(days=2))
    with database.write() as connection:
        assert not staging.commit(connection, staged)
    assert stored(database) == ([], [])
