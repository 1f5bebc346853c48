"""The database is full or down: Slack hears of it without the outbox, and the log says it once."""

import logging
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest
from sqlalchemy import event
from sqlalchemy.engine import Engine
from sqlalchemy.exc import OperationalError

from headwater import logs
from headwater.routes import SLACK_PATH, build_routes
from ledger import checkpoints
from sandbox.serving import serve
from sandbox.slack import APPROVER, CHANNEL
from tests.journeys.outages import QUICK, after_runs, examined, gauge, notices, running, told
from tests.journeys.world import World, until
from tests.postgres import temporary_server

SETTINGS = {"datahub": {"settle_seconds": 0, "events": False}, "schedule": {"lineage_minutes": 0.01}}


def swept(world):
    world.now = datetime.now(UTC) - timedelta(minutes=10)
    world.sweep(world.shop.catalog())
    return world


class Disk:
    """Caps the pages of every SQLite connection, which SQLite reports just as it does a full disk."""

    def __init__(self, database):
        self.database, self.pages = database, 2**30

    def limit(self, connection, *_):
        connection.execute(f"PRAGMA max_page_count = {self.pages}")

    def fill(self):
        self.pages = 1
        for size in (20_000, 500, 0):
            with pytest.raises(OperationalError, match="full"):
                for _ in range(10_000):
                    with self.database.write() as connection:
                        checkpoints.put(connection, f"write test {uuid4()}", "x" * size)

    def enlarge(self):
        self.pages = 2**30


@pytest.fixture
def world(make_world):
    world = swept(make_world(**SETTINGS))
    world.disk = Disk(world.database)
    event.listen(Engine, "checkout", limit := world.disk.limit)
    yield world
    event.remove(Engine, "checkout", limit)


def test_a_full_disk_is_told_once_by_two_replicas_and_so_is_its_end(world):
    later = replace(QUICK, database_seconds=1)
    with running(world) as vitals, running(world, web=True, worker=False, patience=later) as web:
        # A job that deletes a row makes room again, and then nothing fails.
        until(lambda: world.disk.fill() or notices(world))
        assert "disk is full" in told(world, 1)[0]
        for process in (vitals, web):
            until(lambda process=process: process.readiness().checks["database"])
            is_ready, checks = process.readiness()
            assert not is_ready and "disk is full" in checks["database"]
            assert (gauge(process, "database_up"), gauge(process, "sweep_failing")) == (0, 1)
        assert examined(world)["Database writes"].startswith("failed: The database’s disk is full")
        until(lambda: web.database._announced.is_down)
        world.disk.enlarge()
        told(world, 2)
        until(lambda: vitals.readiness().is_ready and gauge(vitals, "sweep_failing") == 0)
        after_runs(web, "check the database", 20)
        assert notices(world)[1:] == ["Headwater’s database is working again."]
        assert gauge(vitals, "database_up") == 1


def test_the_end_is_told_after_a_restart(world):
    with running(world):
        until(lambda: world.disk.fill() or notices(world))
    world.disk.enlarge()
    with running(world):
        assert told(world, 2)[1:] == ["Headwater’s database is working again."]


def test_a_database_that_hangs_is_told_and_readiness_does_not_wait_for_it(world):
    bots = []
    with running(world, bots.append, patience=replace(QUICK, write_seconds=1)) as vitals:
        with bots[0].database.write():
            assert "does not answer" in told(world, 1)[0] and not vitals.readiness().is_ready
        assert told(world, 2)[1] == "Headwater’s database is working again."


def test_a_shared_channel_is_not_told(world):
    world.slack.share(CHANNEL)
    with running(world) as vitals:
        until(lambda: world.disk.fill() or vitals.readiness().checks["database"])
        after_runs(vitals, "report the database", 20)
        assert not vitals.readiness().is_ready and notices(world) == []


def test_an_outage_of_postgresql_is_logged_once_and_told_once(tmp_path, caplog):
    caplog.set_level(logging.INFO, "headwater.database_watch")
    caplog.handler.addFilter(repeats := logs.Repeats())
    with temporary_server() as server:
        url, bots = server.url.render_as_string(), []
        with (
            World(tmp_path, database_url=url, **SETTINGS) as world,
            running(swept(world), bots.append, web=True) as vitals,
        ):
            world.callback(caplog.handler.removeFilter, repeats)
            world.slack.request_url = world.enter_context(serve(build_routes(bots[0].slack_app))) + SLACK_PATH
            after_runs(vitals, "watch lineage", 1)
            caplog.clear()
            server.crash()
            assert not world.slack.command(APPROVER, "help").ok
            assert "does not answer" in told(world, 1)[0]
            is_ready, checks = vitals.readiness()
            assert not is_ready and "127.0.0.1" not in str(checks) and gauge(vitals, "database_up") == 0
            after_runs(vitals, "answer questions 1", 4)
            server.start()
            told(world, 2)
            after_runs(vitals)
            assert notices(world)[1:] == ["Headwater’s database is working again."]
            logged = [(record.levelname, record.exc_info) for record in caplog.records]
            assert logged == [("ERROR", None), ("INFO", None)], caplog.text
