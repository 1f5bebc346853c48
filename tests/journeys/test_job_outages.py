"""A job that keeps failing or hangs: one notice, one on recovery, and /readyz, /metrics and doctor agree."""

import threading
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
import requests

from analysis.errors import HeadwaterError
from analysis.findings import State
from blocks import kit
from headwater import problems, timetable
from headwater.routes import build_routes
from headwater.subprocesses import ProcessFailedError
from jobs import stranded_posts
from jobs.schedule import Job
from jobs.watches import recall as watch_recalls
from jobs.watches.recall import RecallWatch
from ledger import checkpoints, findings, job_outages, outbox
from ledger.features.episodes import episodes
from ledger.job_outages import JobPurpose
from ledger.outbox import Address, Reply
from sandbox.serving import serve
from sandbox.slack import CHANNEL, FINANCE_CHANNEL, OTHER_CHANNEL
from sandbox.story.fleet import Fleet
from tests.journeys.outages import QUICK, after_runs, examined, gauge, notices, running, told
from tests.journeys.test_metric_episode import next_day, trading
from tests.journeys.test_recall import LENIENT, approve, propose
from tests.journeys.world import until, words

COUNTING = JobPurpose("Counting sheep", "none is counted")


@pytest.fixture
def world(make_world):
    world = make_world(datahub={"settle_seconds": 0, "events": False}, schedule={"lineage_minutes": 0.005})
    world.now = datetime.now(UTC) - timedelta(minutes=10)
    world.sweep(world.shop.catalog())
    return world


def failing(world):
    with world.database.read() as connection:
        return {name for name, outage in job_outages.load(connection).items() if outage.is_failing}


class Fault:
    def __init__(self, error=None):
        self.is_on, self.error = True, error

    def __call__(self, *_):
        if self.is_on:
            raise self.error or KeyError("Ada Lovelace at db.internal")


def test_a_failing_job_is_told_once_across_replicas_and_restarts_and_shows_everywhere(world, caplog):
    fault = Fault()
    jobs = [Job("count", 600, fault, duty=COUNTING)]
    with running(world, more=jobs) as vitals, running(world, more=jobs) as standby:
        [notice] = told(world, 1)
        assert notice.startswith(
            "Counting sheep has stopped working, so none is counted. It met an unexpected"
        )
        for process in (vitals, standby):
            with serve(build_routes(None, vitals=process)) as url:
                answer = requests.get(f"{url}/readyz", timeout=10)
            assert (answer.status_code, answer.json()["checks"]["jobs"]) == (
                503,
                "The job “count” keeps failing.",
            )
            assert gauge(process, "job_failing", "count") == 1 and gauge(process, "job_failing", "prune") == 0
        assert examined(world)["Jobs"].startswith(
            "failed: The job “count” keeps failing. So none is counted."
        )
        assert "Lovelace" not in notice + examined(world)["Jobs"] + vitals.metrics().decode()
    assert len([record for record in caplog.records if record.exc_info]) == 1
    assert examined(world)["Jobs"].startswith("warning: No worker is running")
    with running(world, more=[replace(jobs[0], every_seconds=0.05)]) as vitals:
        assert not vitals.readiness().is_ready
        after_runs(vitals, "count", 15)
        fault.is_on = False
        assert told(world, 2)[1:] == ["Counting sheep is working again."]
        assert vitals.readiness().is_ready and examined(world)["Jobs"].startswith("ok")


def test_a_blip_and_a_long_run_that_makes_progress_are_no_outage(world):
    errors, done, bots = [KeyError(), KeyError()], threading.Event(), []

    def blip():
        if errors:
            raise errors.pop()

    def busy():
        for item in range(30):
            done.wait(0.1)
            with bots[0].database.write() as connection:
                checkpoints.put(connection, "item", str(item))
        done.set()

    with running(
        world, bots.append, more=[Job("blip", 600, blip), Job("busy", 600, busy, deadline_seconds=2)]
    ) as vitals:
        until(done.is_set)
        assert vitals.readiness().is_ready and not errors and notices(world) == []


def test_one_cause_in_many_jobs_is_one_notice_and_another_cause_has_its_own(world):
    shared, other = Fault(), Fault(HeadwaterError("The gate is shut."))
    other.is_on = False
    jobs = [
        Job(f"count {n}", 0.05 * n, shared, duty=JobPurpose(f"Flock {n}", "it strays")) for n in (1, 2, 9)
    ]
    with running(world, more=[*jobs, Job("graze", 0.05, other, duty=COUNTING)]) as vitals:
        until(lambda: failing(world) == {job.name for job in jobs})
        other.is_on = True
        assert "The gate is shut." in told(world, 2)[1]
        shared.is_on = False
        assert told(world, 3)[2].count("is working again") == 3
        after_runs(vitals)
        assert len(notices(world)) == 3 and not vitals.readiness().is_ready


def test_a_hung_sweep_is_told_and_the_jobs_that_wait_for_it_go_ahead(world, monkeypatch):
    monkeypatch.setattr(timetable, "SWEEP_SECONDS", 1)
    monkeypatch.setattr(timetable, "_SECONDS_AN_ASSET", 0)
    answered, has_run = threading.Event(), threading.Event()
    waiting = Job("count", 600, has_run.set, after="watch lineage")
    with running(world, lambda bot: setattr(bot, "sweep", answered.wait), more=[waiting]) as vitals:
        [notice] = told(world, 1)
        assert "Watching DataHub has stopped working" in notice and "no progress" in notice
        assert "overrun" in vitals.readiness().checks["jobs"] and gauge(vitals, "sweep_failing") == 1
        until(has_run.is_set)
        answered.set()
        assert told(world, 2)[1:] == ["Watching DataHub is working again."]


def test_a_slow_sweep_is_no_outage_and_the_jobs_that_wait_for_it_go_ahead(world, monkeypatch):
    monkeypatch.setattr(timetable, "SWEEP_SECONDS", 2)
    monkeypatch.setattr(timetable, "_SECONDS_AN_ASSET", 0)
    has_run = threading.Event()
    world.hub.fail("scroll", 429, skip=1, retry_after=4)  # The check at the start passes.
    with running(world, more=[Job("count", 600, has_run.set, after="watch lineage")]) as vitals:
        until(has_run.is_set)
        assert gauge(vitals, "last_sweep_timestamp_seconds") == world.now.timestamp()
        after_runs(vitals, "watch lineage", 1)
        assert notices(world) == [] and failing(world) == set()


def test_a_sweep_that_tells_of_its_own_failure_gets_no_second_notice(world):
    killed = Fault(ProcessFailedError("Its process was killed."))

    def prepare(bot):
        run = bot._run_heavy
        bot._run_heavy = lambda job, *arguments: (job == "lineage" and killed()) or run(job, *arguments)

    with running(world, prepare) as vitals:
        after_runs(vitals, "watch lineage")
        [notice] = told(world, 1)
        assert "DataHub cannot be read" in notice
        assert not vitals.readiness().is_ready and gauge(vitals, "troubles", "unswept") == 1
        killed.is_on = False
        told(world, 2)
        after_runs(vitals, "watch lineage", 3)
        assert [text[:27] for text in notices(world)[1:]] == ["DataHub is being read again"]


def test_a_sweep_that_crashes_and_then_cannot_read_datahub_is_one_outage_with_no_false_recovery(world):
    crash = Fault()

    def prepare(bot):
        sweep = bot.sweep
        bot.sweep = lambda: crash() or sweep()

    with running(world, prepare) as vitals:
        told(world, 1)
        world.hub.revoke_token(world.hub.token)
        crash.is_on = False
        after_runs(vitals, "watch lineage", 5)
        assert len(notices(world)) == 1
        world.hub.add_token(world.hub.token, world.hub.actor)
        told(world, 2)
        after_runs(vitals)
        assert notices(world)[1:] == ["Watching DataHub is working again."]


def test_a_job_that_flaps_makes_no_stream(world):
    fault, ahead = Fault(), [timedelta()]
    job = Job("count", 0.02, fault, duty=COUNTING)
    with running(world, more=[job], clock=lambda: datetime.now(UTC) + ahead[0]) as vitals:
        for fault.is_on in (True, False) * 4:
            until(lambda: ("count" in failing(world)) == fault.is_on)
        after_runs(vitals, "deliver posts", 2)
        assert len(notices(world)) == 5 and "keeps coming back" in notices(world)[-1]
        ahead[0] = timedelta(minutes=61)
        assert told(world, 6)[5:] == ["Counting sheep is working again."]


@pytest.mark.parametrize(("is_optional", "over_http"), [(True, False), (False, True)])
def test_a_nicety_or_a_process_behind_a_load_balancer_stays_ready(world, is_optional, over_http):
    job = Job("count", 0.05, Fault(), duty=replace(COUNTING, is_optional=is_optional))
    with running(world, more=[job], web=over_http) as vitals:
        told(world, 1)
        is_ready, checks = vitals.readiness()
        assert is_ready and "count" in checks["jobs"]
        assert examined(world)["Jobs"].startswith("warning" if is_optional else "failed")


def test_a_broken_delivery_is_told_without_the_outbox(world):
    with running(world, lambda bot: setattr(bot.posts, "run", Fault())):
        assert told(world, 1)[0].startswith("Posting to Slack has stopped working")


def test_a_notice_that_slack_keeps_refusing_names_its_channel_and_ends_with_its_route(world):
    world.restart(routes=[{"channel": OTHER_CHANNEL, "kinds": ["metric"]}])
    with world.database.write() as connection:
        reply = Reply(Address(OTHER_CHANNEL), kit.notice("Hello"), lasting=True)
        outbox.reply(connection, reply, datetime.now(UTC) - timedelta(minutes=6))
    with running(world) as vitals:
        [notice] = told(world, 1)
        assert "has waited 6 minutes for Slack" in notice
        is_ready, checks = vitals.readiness()
        assert not is_ready and "has waited 6 minutes" in checks["jobs"] and OTHER_CHANNEL not in str(checks)
        for text in (notice, examined(world)["Jobs"]):
            assert f"channel {OTHER_CHANNEL}" in text and "Invite the bot" in text
    with running(world) as vitals:
        after_runs(vitals)
        assert len(notices(world)) == 1
    world.restart(routes=[])
    with running(world) as vitals:
        assert told(world, 2)[1:] == ["Posting to Slack is working again."]
        assert vitals.readiness().is_ready


def stuck_post(world):
    stranded_posts.follow_settings(world.database, world.configuration.router, world.now)
    world.deliver()
    with world.database.read() as connection:
        return problems.stuck_post(connection, world.now)


def test_a_card_that_cannot_be_updated_is_stuck_until_its_channel_is_no_longer_set(world, card):
    world.slack.share(CHANNEL)
    world.wait(minutes=1)
    with world.database.write() as connection:
        outbox.redraw(connection, findings.in_state(connection, State.OPEN)[0].id, world.now)
    world.deliver()
    world.wait(minutes=6)
    assert f"channel {CHANNEL}" in stuck_post(world).detail
    world.restart(slack={"channel": FINANCE_CHANNEL})
    assert stuck_post(world) is None


def test_a_card_that_its_channel_refuses_is_routed_again_once_the_route_is_corrected(make_world):
    world = make_world(routes=[{"channel": FINANCE_CHANNEL, "kinds": ["change"]}], quiet={})
    world.sweep(world.shop.catalog())
    world.slack.fail("chat.postMessage", "restricted_action")
    world.shop.smallest_payment = 50
    assert world.sweep(world.shop.catalog()) == []
    world.restart(routes=[])
    assert stuck_post(world) is None
    assert "amount >= 50" in words(world.slack.messages()[-1]) and world.slack.messages(FINANCE_CHANNEL) == []


def test_a_digest_does_not_follow_the_main_channel(make_world):
    world = make_world(slack={"channel": FINANCE_CHANNEL}, quiet={"digest_from": "high"})
    world.slack.make_private(FINANCE_CHANNEL, [world.slack.bot_user_id])
    world.sweep(world.shop.catalog())
    stuck_post(world)
    world.bot.digest.run()
    world.shop.smallest_payment = 50
    world.sweep(world.shop.catalog())
    world.wait(days=1)
    world.bot.digest.run()
    world.restart(slack={"channel": CHANNEL})
    stuck_post(world)
    assert "stg_payments" in words(world.slack.messages(FINANCE_CHANNEL)[-1]) and world.slack.messages() == []


@pytest.mark.parametrize("is_a_route_too", [False, True])
def test_notices_for_a_wrong_main_channel_follow_the_setting(make_world, is_a_route_too):
    routes = [{"channel": OTHER_CHANNEL, "kinds": ["metric"]}] if is_a_route_too else []
    world = make_world(slack={"channel": OTHER_CHANNEL}, routes=routes)

    world.sweep(world.shop.catalog())
    world.hub.revoke_token(world.hub.token)
    world.sweep()
    world.wait(minutes=6)
    assert "Invite the bot" in stuck_post(world).detail
    world.restart(slack={"channel": CHANNEL}, routes=[])
    world.wait(minutes=5 * is_a_route_too)
    assert stuck_post(world) is None
    assert ["DataHub" in text for text in notices(world)] == ([] if is_a_route_too else [True])


def test_web_processes_say_once_that_no_worker_is_left(world):
    web = partial(running, world, web=True, worker=False, patience=replace(QUICK, calm_seconds=1))
    with ExitStack() as stack:
        first, _ = stack.enter_context(web()), stack.enter_context(web())
        assert "nothing is being watched, posted or written" in told(world, 1)[0]
        assert first.readiness().is_ready and "check the workers" in first.readiness().checks["jobs"]
        stack.enter_context(running(world))
        assert told(world, 2)[1:] == ["Headwater’s worker is working again."]


def test_history_that_cannot_be_read_is_told_unless_datahub_is_down_altogether(world):
    refused = Fault(HeadwaterError("The timeline is refused."))
    world.hub.revoke_token(world.hub.token)

    def prepare(bot):
        bot.read_history, bot.datahub.check = refused, lambda: None

    with running(world, prepare) as vitals:
        after_runs(vitals, "read DataHub's history", 8)
        assert len(told(world, 1)) == 1
        world.hub.add_token(world.hub.token, world.hub.actor)
        assert "The timeline is refused." in told(world, 3)[2]


def test_doctor_passes_before_the_first_run(make_world):
    assert examined(make_world()) == {
        "Database writes": "ok: A test row was stored and deleted.",
        "Jobs": "ok: None has run yet.",
    }


def test_a_failure_to_read_history_is_raised(world):
    world.hub.revoke_token(world.hub.token)
    with pytest.raises(HeadwaterError):
        world.bot.backfill.run()


def test_two_charts_given_up_in_a_row_are_a_failure_until_one_is_drawn(make_world):
    world = trading(make_world)
    world.shop.smallest_payment = 50
    next_day(world)

    def draw(is_refused):
        if is_refused:
            world.slack.fail("files.getUploadURLExternal", "missing_scope")
        with world.database.write() as connection:
            outbox.chart(connection, episodes(connection, "Revenue")[0].id, world.now)
        world.bot.charts.run()
        world.bot.charts.raise_if_failing()

    draw(is_refused=True)
    with pytest.raises(HeadwaterError, match="latest charts"):
        draw(is_refused=True)
    draw(is_refused=False)


def test_two_failed_checks_on_a_recall_are_a_failure_until_one_succeeds(make_world, monkeypatch):
    world = make_world(recall=LENIENT)
    world.sweep(Fleet(world.now.date()).catalog())
    approve(world, propose(world))
    with monkeypatch.context() as broken:
        broken.setattr(watch_recalls, "assertion_runs", Fault(HeadwaterError("Assertions are refused.")))
        world.sweep()
        world.bot.reconciler.raise_if_failing(RecallWatch)
        world.sweep()
        with pytest.raises(HeadwaterError, match="Assertions are refused"):
            world.bot.reconciler.raise_if_failing(RecallWatch)
    world.sweep()
    world.bot.reconciler.raise_if_failing(RecallWatch)
