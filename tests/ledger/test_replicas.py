"""Several workers on one database, and the journey that takes the later tables through PostgreSQL."""

import json
import threading
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from pydantic import SecretStr
from sqlalchemy import create_engine, inspect, select
from sqlalchemy.exc import DBAPIError

from analysis.errors import HeadwaterError
from headwater.cli.commands.catalogs import CatalogSource
from headwater.engines import open_database
from headwater.routes import SLACK_PATH, build_routes
from headwater.wiring import Headwater
from jobs.schedule import Job, Worker
from ledger import chain, leases, migrations, summaries, tables, transfer
from ledger.database import Database
from queries.proposals import ReportIncident
from sandbox.serving import serve
from sandbox.slack import APPROVER, DATA_TEAM, MEMBER
from sandbox.story.marts import Marts
from sandbox.story.records import table
from tests.commands import headwater, only_error
from tests.journeys.world import World, until, words

NOW = datetime(2026, 1, 1, tzinfo=UTC)


def worker(database, *jobs, clock=lambda: datetime.now(UTC)):
    return Worker(database, jobs, clock).running()


def test_each_job_runs_on_one_worker_and_jobs_that_share_a_lease_on_the_same(database):
    ran = []

    def job(name, on, **options):
        return Job(name, 0.02, lambda: ran.append((name, on)), **options)

    second = (job("sweep", 2), job("follow", 2, lease="sweep"), job("post", 2))
    with worker(database, job("sweep", 1)), worker(database, *second):
        until(lambda: ran.count(("post", 2)) > 3 and ("sweep", 1) in ran)
        assert set(ran) == {("sweep", 1), ("post", 2)}


def test_a_lease_is_taken_early_from_a_holder_whose_session_has_ended(empty_postgres):
    database, now, ran = Database(create_engine(empty_postgres)), [NOW], threading.Event()
    migrations.migrate(database)
    holder = leases.Presence(database, "first")
    holder.keep()
    with database.write() as connection:
        leases.acquire(connection, "sweep", "first", NOW)

    def lease():
        with database.read() as connection:
            return leases.standing(connection)["sweep"]

    with worker(database, Job("sweep", 600, ran.set), clock=lambda: now[0]):
        assert lease() == leases.Lease("first", NOW + leases.TERM, is_deserted=False)
        holder.end()
        until(lambda: lease().until == NOW + leases.NOTICE)
        assert not ran.is_set()
        now[0] += leases.NOTICE
        until(ran.is_set)
    database.engine.dispose()


def test_a_team_moves_to_postgresql_and_goes_on_there(empty_postgres, tmp_path):
    # The server trusts its clients, so any password will do.
    url = empty_postgres.set(password="hunter2").render_as_string(hide_password=False)
    with World(tmp_path, approvers=[DATA_TEAM], quiet={"digest_from": "never"}) as world:
        world.sweep(Marts(3).catalog())
        [card] = world.sweep(Marts(3, 2).catalog())
        world.click(MEMBER, card, "Approve")
        with world.database.read() as connection:
            entries, head = chain.head(connection)
        before = rows(world.database)

        copy = ("copy-database", "headwater.db", "--json")
        copied = json.loads(headwater(*copy, cwd=tmp_path, env={"DATABASE_URL": url}).stdout)
        assert (copied["entries"], copied["head"]) == (entries, head)
        refusal = only_error(headwater(*copy, cwd=tmp_path, env={"DATABASE_URL": url}))
        assert "not empty" in refusal and "hunter2" not in refusal

        environment = world.configuration.environment.model_copy(update={"database_url": SecretStr(url)})
        world.configuration = replace(world.configuration, environment=environment)
        world.database = world.enter_context(open_database(world.configuration))
        world.restart()
        world.slack.request_url = world.enter_context(serve(build_routes(world.bot.slack_app))) + SLACK_PATH
        assert rows(world.database) == before
        with pytest.raises(DBAPIError, match="append-only"), world.database.write() as connection:
            connection.exec_driver_sql("DELETE FROM entries")
        go_on(world, card)


def rows(database):
    with database.read() as connection:
        return {
            name: sorted(map(tuple, connection.execute(select(own))), key=repr)
            for name, own in tables.metadata.tables.items()
        }


def go_on(world, card):
    other = Headwater(world.configuration, world.database, lambda: world.now)
    seen = other.mirror.snapshot().generation
    world.command("snooze region_003 for 1h")
    assert world.sweep(Marts(3, 3).catalog()) == []
    assert other.mirror.snapshot().generation == world.bot.mirror.snapshot().generation > seen
    assert "snoozed" in words(world.command("why didn't you alert on region_003?"))
    world.wait(hours=1)
    world.bot.directory.run()
    world.deliver()
    assert "region_003" in world.slack.messages()[-1]["text"] and len(world.entries("snooze_ended")) == 1

    with world.database.write() as connection:
        worst = summaries.unworded(connection)[0]
        assert summaries.begin_round(connection, worst)
        summaries.end_round(connection, worst, "In plain words.", "evidence", world.now)
    with CatalogSource(world.configuration) as source:
        context = replace(source.view(), now=world.now)
        report = ReportIncident(context.names.one("raw_sales"), "", "counted twice", "agent:scout")
        assert [report.answer(context).is_new for _ in range(2)] == [True, False]
    world.deliver()
    proposed = world.slack.messages()[-1]
    assert "by an agent (scout)" in words(proposed)

    card = next(own for own in world.slack.messages() if "region_003: " in own["text"])
    world.click(APPROVER, card, "Approve")
    world.click(APPROVER, world.current(card), "Undo")
    world.submit(APPROVER, {"reason": "Too soon"})
    assert world.hub.aspect(table("region_003", "dbt"), "institutionalMemory")["elements"] == []
    assert world.entries("write_failed") == []
    world.wait(days=1)
    world.bot.digest.run()
    world.bot.reconciler.review_if_owed()
    assert world.slack.open_home(APPROVER).ok
    assert "Something went wrong" not in words(world.command("open"))
    assert "region_00" in words(world.slack.home(APPROVER))


def test_a_ledger_that_does_not_verify_is_not_copied(empty_postgres, tmp_path):
    source, target = (Database(create_engine(url)) for url in (f"sqlite:///{tmp_path}/a.db", empty_postgres))
    migrations.migrate(source)
    with source.write() as connection:
        chain.append(connection, chain.Event.SNOOZED, None, {}, NOW)
        connection.exec_driver_sql("UPDATE chain_head SET seq = 2")
    with pytest.raises(HeadwaterError, match="does not verify at entry 2"):
        transfer.copy(source, target, lambda *_: None)
    assert inspect(target.engine).get_table_names() == []
    target.engine.dispose()


def test_run_leaves_migrating_postgresql_to_the_release_step(empty_postgres, tmp_path):
    (tmp_path / "headwater.toml").write_text('[slack]\nchannel = "C0DATAALERTS"')
    env = {"DATABASE_URL": empty_postgres.render_as_string(), "SLACK_API_URL": "http://127.0.0.1:0/"}
    env |= {
        "SLACK_BOT_TOKEN": "xoxb-unused",
        "SLACK_SIGNING_SECRET": "unused",
        "DATAHUB_GMS_URL": "http://127.0.0.1:0",
    }
    assert "headwater migrate" in only_error(headwater("run", cwd=tmp_path, env=env))
