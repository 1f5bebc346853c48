"""After an upgrade that reads SQL differently, stored lineage is worked out again, with no alarm."""

from sqlalchemy import select

from analysis.graph import derived
from ledger import mirror, mirror_rows, tables
from tests.journeys.world import words


def stored_keys(world):
    with world.database.read() as connection:
        return set(connection.scalars(select(tables.sql_readings.c.key)))


def test_the_first_sweep_replaces_every_stored_reading_and_posts_nothing(world, monkeypatch):
    before = stored_keys(world)
    version = mirror.INDEX_VERSION + 1
    monkeypatch.setattr(derived, "_ANALYSIS_VERSION", derived._ANALYSIS_VERSION + 1)
    for module in (mirror, mirror_rows):
        monkeypatch.setattr(module, "INDEX_VERSION", version)
    world.restart()
    assert world.sweep() == []
    after = stored_keys(world)
    assert len(after) == len(before) > 0 and after.isdisjoint(before)
    assert world.bot.mirror.snapshot().manifest.graph_version == version
    assert "churn_3" in words(world.command("reach raw_payments.amount"))
