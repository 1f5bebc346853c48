"""Health, metrics, refused requests, the two trials and stopping."""

import json
import signal
import socket
import threading
import time
from dataclasses import replace
from functools import partial
from urllib.parse import urlsplit

import pytest
import requests
from prometheus_client import CollectorRegistry
from prometheus_client.parser import text_string_to_metric_families
from pydantic import SecretStr
from slack_sdk.signature import SignatureVerifier
from sqlalchemy import select

from connectors.slack.dry_run import DryRunSlack
from headwater import service, supervision, trials
from headwater.engines import open_database
from headwater.routes import MAX_BODY_BYTES, SLACK_PATH, build_routes
from headwater.settings import Settings
from headwater.vitals import Vitals
from headwater.wiring import Headwater, wall_clock
from jobs.schedule import Job, Worker
from ledger import checkpoints, migrations, mirror, tables
from sandbox.serving import serve
from sandbox.slack import APPROVER
from tests.commands import started
from tests.journeys.world import buttons, until, words
from tests.postgres import free_port


def leases(database):
    with database.read() as connection:
        return connection.execute(select(tables.leases)).all()


def samples(text):
    families = text_string_to_metric_families(text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_only_a_fresh_request_with_slacks_signature_is_taken(make_world):
    world, now = make_world(), int(time.time())
    body = json.dumps({"type": "url_verification", "challenge": "c"})

    def status(stamp, secret=world.slack.signing_secret, sent=body, signature=None):
        signature = signature or SignatureVerifier(secret).generate_signature(timestamp=str(stamp), body=body)
        headers = {"X-Slack-Request-Timestamp": str(stamp), "X-Slack-Signature": signature}
        return requests.post(world.slack.request_url, sent, headers=headers, timeout=10).status_code

    assert status(now) == 200
    assert status(now, sent=body + " ") == status(now, "another") == 401
    assert {status(stamp) for stamp in (now - 900, now + 900, "soon", "9" * 400)} == {401}
    assert status(now, signature="v0=é") == 401
    assert status(now, sent=(b"x" * 100_000 for _ in range(11))) == 413


def test_a_strangers_request_is_refused_with_nothing_stored_and_no_traceback(make_world, caplog):
    world = make_world()
    url = world.enter_context(serve(build_routes(world.bot.slack_app)))

    def status(body, path=SLACK_PATH):
        return requests.post(url + path, body, timeout=10).status_code

    with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as broken_off:
        broken_off.sendall(f"POST {SLACK_PATH} HTTP/1.1\r\nHost: bot\r\nContent-Length: 9\r\n\r\nx".encode())
    assert status("command=/headwater&text=help&user_id=U0APPROVER&trigger_id=1&response_url=x") == 401
    assert {status(body) for body in ('{"authorizations": {"a": 1}}', "payload=1", b"\xff")} == {400}
    assert status("ssl_check=1&token=any") == 200
    assert (status("x" * MAX_BODY_BYTES), status("x" * (MAX_BODY_BYTES + 1))) == (401, 413)
    others = {route.path for route in build_routes(None).routes} - {SLACK_PATH}
    assert {status("x" * (MAX_BODY_BYTES + 1), path) for path in others} == {405}
    assert not [record for record in caplog.records if record.exc_info]
    with world.database.read() as connection:
        assert connection.execute(select(tables.inbox)).all() == []


def test_readiness_follows_the_token_and_the_schema_but_not_datahub(world):
    vitals = Vitals(world.bot, web=True)
    url = world.enter_context(serve(build_routes(None, vitals=vitals)))

    def failing():
        vitals.check_token()
        answer = requests.get(f"{url}/readyz", timeout=10)
        names = [name for name, state in answer.json()["checks"].items() if state != "ok"]
        assert answer.status_code == (200 if names in ([], ["jobs"]) else 503)
        return names

    world.slack.fail("auth.test", "service_unavailable")
    assert failing() == []
    world.slack.fail("auth.test", "token_revoked")
    assert (failing(), failing()) == (["slack"], [])
    world.hub.revoke_token(world.hub.token)
    world.sweep()
    assert failing() == ["jobs"]
    with world.database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = 'newer'")
    vitals.is_connected = lambda: False
    world.bot.stopping.set()
    assert failing() == ["migrations", "slack", "jobs"]
    assert requests.get(f"{url}/healthz", timeout=10).text == "ok"


def test_with_a_read_only_token_the_card_says_why_and_the_metrics_count_it(world):
    world.hub.add_token(world.hub.token, world.hub.actor, read_only=True)
    vitals = Vitals(world.bot, web=True)
    vitals.time_acks(world.bot.slack_app)
    world.shop.smallest_payment = 50
    [card] = world.sweep(world.shop.catalog())
    assert world.slack.click(APPROVER, card, "Approve").ok
    world.wait(seconds=90)
    assert samples(vitals.metrics().decode())["headwater_queue_oldest_seconds", "datahub"] == 90
    assert "churn_3" in words(world.command("reach orders.amount"))
    assert "token is read-only" in words(world.current(card)) and "Retry" in buttons(world.current(card))

    with pytest.raises(ZeroDivisionError):
        vitals.supervisor.wrap(Job("divide", 1, lambda: 1 / 0)).run()
    url = world.enter_context(serve(build_routes(None, vitals=vitals, metrics_token="scraper"))) + "/metrics"
    assert requests.get(url, timeout=10).status_code == 401
    text = requests.get(url, headers={"Authorization": "Bearer scraper"}, timeout=10).text
    found = samples(text)
    assert found["headwater_decisions", "approved"] == found["headwater_findings", "approved"] == 1
    assert found["headwater_writes", "failed"] and found["headwater_last_sweep_timestamp_seconds",]
    assert (
        found["headwater_job_failures_total", "divide"] == found["headwater_job_seconds_count", "divide"] == 1
    )
    assert found["headwater_slack_ack_seconds_count", "200"] == 2
    assert "payments" not in text and "urn:" not in text


def test_a_dry_run_shows_the_next_card_and_leaves_it_to_the_real_run(world):
    world.shop.smallest_payment = 50
    world.load(world.shop.catalog())
    calls, shown = len(world.slack.calls), []
    with trials.for_dry_run(world.configuration) as apart, open_database(apart) as database:
        bot = Headwater(apart, database, lambda: world.now)
        bot.slack = DryRunSlack(bot.web_client, shown.append)
        for job in (bot.lineage, bot.dispatch, bot.posts):
            job.run()
        bot.slack.whisper("C0DATAALERTS", "U0SOMEONE", {"blocks": []})
        bot.slack.remove_blocks("C0DATAALERTS", "1.000001", "A card")
    card, _, _ = shown
    assert card.startswith("Would post in C0DATAALERTS") and "stg_payments" in card and "[Approve]" in card
    assert not any(call.method.startswith("chat.") for call in world.slack.calls[calls:])
    assert len(world.sweep()) == 1


def test_the_local_slack_takes_real_ids_and_an_approval_sends_datahub_nothing(make_world, monkeypatch):
    world = make_world()
    world.load(world.shop.catalog())
    monkeypatch.setenv("no_proxy", "localhost")
    settings = Settings(
        slack={"channel": "C0REAL", "approvers": ["S0REAL"], "fallback": ["U0REAL"]},
        routes=[{"channel": "C0ROUTED", "kinds": ["change"], "fallback": ["S0ONCALL"]}],
        datahub={"settle_seconds": 0, "events": False},
        quiet={"group_minutes": 0, "digest_from": "never"},
        schedule={"lineage_minutes": 0.005},
    )
    environment = world.configuration.environment.model_copy(
        update={"slack_bot_token": SecretStr(""), "port": 0}
    )
    real = replace(world.configuration, settings=settings, environment=environment)
    with trials.with_local_slack(real) as (apart, slack, url), open_database(apart, create=True) as database:
        migrations.migrate(database)
        with service.running(Headwater(apart, database)) as vitals:
            until(slack.messages)
            state, browser = url.partition("?")[0] + "page/state", requests.Session()
            assert browser.get(state, timeout=10).status_code == 403
            assert browser.get(url, timeout=10).ok and "churn_3" in browser.get(state, timeout=10).text
            world.shop.smallest_payment = 50
            world.load(world.shop.catalog())
            card = until(lambda: slack.messages()[1:])[0]
            assert slack.click(APPROVER, card, "Approve").ok
            until(lambda: "Retry" in buttons(slack.messages()[1]))
            assert not any(vitals.readiness().checks.values())
        assert "started with --local-slack, so it is read-only" in words(slack.messages()[1])
        assert leases(database) == []
    assert world.our_writes == [] and world.entries("finding_created") == []


@pytest.mark.parametrize("longest_wait", [0.01, 60])
def test_a_job_gives_way_to_a_rush_of_requests_but_not_for_ever(make_world, monkeypatch, longest_wait):
    monkeypatch.setattr(supervision, "_GIVE_WAY_SECONDS", longest_wait)
    database, has_read = make_world().database, threading.Event()
    supervisor = supervision.Supervisor(database, threading.Event(), CollectorRegistry())

    def read():
        with database.read():
            has_read.set()

    with supervisor.ahead_of_jobs(), supervisor.ahead_of_jobs():
        threading.Thread(target=supervisor.wrap(Job("read", 1, read)).run).start()
        assert has_read.wait(0.2 if longest_wait == 60 else 30) == (longest_wait < 60)
    assert has_read.wait(30)


def test_a_stop_ends_a_batch_between_items_and_leaves_a_hanging_job_unable_to_store(make_world, monkeypatch):
    monkeypatch.setattr(supervision, "GRACE_SECONDS", 1)
    database, stopping = make_world().database, threading.Event()
    begun, answered, ended = threading.Semaphore(0), threading.Event(), threading.Event()

    def store(name):
        with database.write() as connection:
            checkpoints.put(connection, name, "stored")

    def batch():
        for item in ("first", "second"):
            with database.read() as connection:
                checkpoints.read(connection, item)
            begun.release()
            stopping.wait()
            store(item)

    def hanging():
        try:
            begun.release()
            answered.wait()
            store("late")
        finally:
            ended.set()

    supervisor = supervision.Supervisor(database, stopping, CollectorRegistry())
    jobs = [supervisor.wrap(Job(work.__name__, 60, work)) for work in (batch, hanging)]
    with Worker(database, jobs, wall_clock).running():
        assert begun.acquire(timeout=60) and begun.acquire(timeout=60) and leases(database)
        stopping.set()
    answered.set()
    assert ended.wait(60) and leases(database) == []
    with database.read() as connection:
        assert [checkpoints.read(connection, name) for name in ("first", "second", "late")] == [
            "stored",
            "",
            "",
        ]


def environment_of(world, **more):
    (world.folder / "headwater.toml").write_text('[slack]\nchannel = "C0DATAALERTS"\n')
    return {
        "SLACK_API_URL": f"{world.slack_url}/api/",
        "SLACK_BOT_TOKEN": world.slack.bot_token,
        "DATAHUB_GMS_URL": world.hub_url,
        "DATAHUB_GMS_TOKEN": world.hub.token,
        **more,
    }


def test_a_worker_answers_on_its_port_logs_json_and_stops_in_the_middle_of_a_sweep(make_world):
    world, port = make_world(), free_port()
    # The check at the start passes; the sweep is then told to wait.
    world.hub.fail("scroll", 503, skip=1, times=100, retry_after=30)
    env = environment_of(
        world, PORT=str(port), HEADWATER_LOG_FORMAT="json", DATABASE_URL="sqlite:///headwater.db"
    )
    with started("run", "--role", "worker", cwd=world.folder, env=env) as process:
        assert any(json.loads(line)["message"] == "Headwater is running." for line in process.stderr)
        assert requests.get(f"http://127.0.0.1:{port}/readyz", timeout=10).json()["ready"]
        scrape = partial(requests.get, f"http://127.0.0.1:{port}/metrics", timeout=10)
        until(lambda: samples(scrape().text)["headwater_job_running_seconds", "watch lineage"])
        assert leases(world.database)
    assert process.returncode == 0 and leases(world.database) == []
    assert {json.loads(line)["level"] for line in process.stderr} <= {"info", "warning"}
    with world.database.read() as connection:
        assert mirror.health(connection).error is None


def test_a_stop_breaks_off_a_start_that_waits_for_datahub(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(60)
        env = {"DATAHUB_GMS_URL": f"http://127.0.0.1:{silent.getsockname()[1]}", "TMPDIR": str(tmp_path)}
        env["SLACK_API_URL"] = env["DATAHUB_GMS_URL"]
        with started("run", "--dry-run", cwd=tmp_path, env=env) as process, silent.accept()[0]:
            process.send_signal(signal.SIGTERM)
            assert (process.wait(60), process.stderr.read()) == (0, "")
    assert list(tmp_path.iterdir()) == []
