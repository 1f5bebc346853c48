"""An incomplete sweep deletes nothing, and an unreliable Slack gets each card once."""

import json
import signal
from contextvars import copy_context
from dataclasses import replace
from functools import partial

import pytest

from analysis.errors import HeadwaterError
from connectors.datahub import sweep
from connectors.datahub.wire import decode_entity
from headwater import wiring
from jobs import deadlines
from jobs.watches import changes as change_watch
from sandbox.slack import APPROVER, CHANNEL, OTHER_CHANNEL
from sandbox.story.records import dbt_model, mlflow_model
from tests.commands import headwater
from tests.journeys.world import buttons, words


@pytest.mark.parametrize(("status", "skip"), [(500, 0), (500, 2), (401, 3), (403, 1), (429, 5)])
def test_a_failed_page_changes_nothing_and_the_change_is_seen_later(world, status, skip):
    before = world.bot.mirror.snapshot().catalog.assets
    world.shop.smallest_payment = 50
    world.hub.fail("scroll", status, skip=skip, times=3, retry_after=0)
    notices = world.sweep(world.shop.catalog())
    assert len(notices) == (status in (401, 403))
    assert world.bot.mirror.snapshot().catalog.assets == before
    answer = words(world.command("reach orders.amount"))
    assert "churn_3" in answer and "swept 10 minutes ago" in answer and "sweep was incomplete" in answer
    world.hub.clear_faults()
    assert len(world.sweep()) == 1 + len(notices)
    assert "incomplete" not in words(world.command("reach orders.amount"))


def test_what_the_search_index_has_lost_is_not_deleted(world, monkeypatch):
    before = world.bot.mirror.snapshot().catalog.assets
    emptied = []
    monkeypatch.setattr(world.bot.datahub, "scroll_undecoded", lambda kind, _: emptied.append(kind) or ())
    assert world.sweep() == [] and "dataset" in emptied
    assert world.bot.mirror.snapshot().catalog.assets == before


def test_an_unchanged_entity_is_not_decoded_again_though_its_stamps_are_new(world, monkeypatch):
    decoded = []
    monkeypatch.setattr(sweep, "decode_entity", lambda text: decoded.append(text) or decode_entity(text))
    world.hub.load([world.folder / "catalog.json"], restamp=True)
    assert (world.sweep(), decoded) == ([], [])
    world.shop.smallest_payment = 50
    assert len(world.sweep(world.shop.catalog())) == 1
    assert decoded and all(b"stg_payments" in text for text in decoded)


def test_a_large_catalog_is_swept_in_another_process(world, monkeypatch):
    monkeypatch.setattr(wiring, "_SMALL_CATALOG", 5)
    world.bot.sweeps_in_subprocess, world.bot.lineage, world.now = True, None, wiring.wall_clock()
    world.shop.smallest_payment = 50
    world.load(world.shop.catalog())
    world.bot.sweep()
    world.wait(minutes=5)
    world.deliver()
    assert "amount >= 50" in words(world.slack.messages()[-1])


def test_the_pages_that_another_process_reads_renew_the_deadline_here(world, monkeypatch):
    monkeypatch.setattr(wiring, "_SMALL_CATALOG", 5)
    world.bot.sweeps_in_subprocess, renewals = True, []
    # The sweep is stopped while it waits for its fourth page.
    world.hub.fail("scroll", 429, skip=3, retry_after=10)

    def note():
        renewals.append(True)
        if len(renewals) == 8:
            world.bot.stopping.set()

    context = copy_context()
    context.run(deadlines.current.set, deadlines.Deadline(600, on_renewal=note))
    context.run(world.bot.sweep)
    assert len(renewals) == 8 and world.bot.mirror.snapshot().swept_at == world.now


def test_a_sweep_whose_process_keeps_being_killed_is_told_once(world, monkeypatch):
    monkeypatch.setattr(wiring, "_SMALL_CATALOG", 5)
    monkeypatch.setattr(wiring, "partial", lambda *_: partial(signal.raise_signal, signal.SIGKILL))
    world.bot.sweeps_in_subprocess, seen = True, len(world.slack.messages())
    for _ in range(3):
        with pytest.raises(HeadwaterError):
            world.bot.sweep()
    world.deliver()
    [notice] = world.slack.messages()[seen:]
    assert "lack of memory" in words(notice)


def test_findings_survive_a_crash_just_after_the_mirror_has_moved_on(world, monkeypatch):
    world.shop.smallest_payment = 50
    with monkeypatch.context() as crashing, pytest.raises(ZeroDivisionError):
        crashing.setattr(change_watch, "_filed", lambda *_: 1 / 0)
        world.sweep(world.shop.catalog())
    world.restart()
    [card] = world.sweep()
    assert "amount >= 50" in words(card) and world.sweep() == []


def test_an_empty_datahub_is_no_baseline(make_world):
    world = make_world()
    assert "not read the catalog yet" in words(world.command("reach orders"))
    assert world.sweep() == []
    assert "catalog is empty" in words(world.command("reach orders"))
    [baseline] = world.sweep(world.shop.catalog())
    assert "7 tables, 2 models, 2 dashboards and 2 charts" in words(baseline)


def test_an_ingestion_caught_half_way_is_one_card(world):
    columns = {"payment_id": "raw_payments.id", "order_id": "raw_payments.order_id"}
    records = dbt_model("stg_payments", columns, "select id as payment_id, order_id from raw_payments")
    world.load([record for record in records if record["aspectName"] == "schemaMetadata"])
    world.bot.lineage = replace(
        world.bot.lineage, reader=replace(world.bot.lineage.reader, pause=lambda: world.load(records))
    )
    [card] = world.sweep()
    assert "column amount was removed" in words(card) and "churn_3" in words(card)
    assert world.sweep() == []


def test_a_change_that_reaches_nothing_is_kept_but_not_posted(world):
    world.sweep(dbt_model("scratch", {"a": ""}))
    assert world.sweep(dbt_model("scratch", {"a": "", "b": ""})) == []
    assert world.entries("finding_created")[-1]["note"] == "it reaches nothing"


def test_the_command_line_answers_from_the_mirror(world):
    answer = json.loads(headwater("reach", "orders.amount", "--json", cwd=world.folder).stdout)
    assert (answer["reached"][0]["name"], answer["reached"][0]["serving"]) == ("churn_3", True)
    assert answer["swept_at"] == world.now.isoformat()


@pytest.mark.parametrize("arrived", [True, False])
def test_a_post_with_an_unknown_outcome_ends_as_one_card(world, arrived):
    world.slack.fail("chat.postMessage", after_commit=arrived)
    world.shop.smallest_payment = 50
    world.sweep(world.shop.catalog())
    world.restart()
    world.wait(minutes=1)
    world.deliver()
    [_, card] = world.slack.messages()
    world.click(APPROVER, card, "Approve")
    assert "read back" in words(world.current(card))


def test_a_rate_limit_is_waited_out(world):
    world.slack.fail("chat.postMessage", "ratelimited", status=429, retry_after=30)
    world.shop.smallest_payment, world.shop.most_items = 50, 20
    assert world.sweep(world.shop.catalog()) == []
    world.wait(seconds=29)
    world.deliver()
    assert len(world.slack.messages()) == 1
    world.wait(seconds=2)
    world.deliver()
    assert len(world.slack.messages()) == 3


def test_a_card_waits_until_the_bot_may_post(make_world, caplog):
    world = make_world(slack={"channel": OTHER_CHANNEL})
    world.sweep(world.shop.catalog())
    assert "Invite the bot to the channel" in caplog.text
    world.bot.posts.channel = CHANNEL
    world.wait(hours=5)
    world.deliver()
    assert len(world.slack.messages()) == 1


def test_refused_blocks_give_way_to_a_plain_card(world):
    world.slack.fail("chat.postMessage", "invalid_blocks")
    world.shop.smallest_payment = 50
    [card] = world.sweep(world.shop.catalog())
    assert "an incident on stg_payments" in words(card)
    assert buttons(card) == ["Approve", "Dismiss", "Snooze", "Details"]


def test_three_hundred_models_fit_and_the_card_says_what_it_left_out(make_world):
    world = make_world(datahub={"settle_seconds": 0})
    models = [
        mlflow_model(f"<!channel> @here {'m' * 90}{n}", "production", "orders", ["amount"])
        for n in range(300)
    ]
    world.sweep([*world.shop.catalog(), *(record for model in models for record in model)])
    world.shop.smallest_payment = 50
    [card] = world.sweep(world.shop.catalog())
    assert "301 serving models" in words(card) and "and 298 more" in words(card)
    assert "more not shown" in words(world.command("reach orders.amount"))
    world.click(APPROVER, card, "Details")
    assert "281 more not shown" in words(world.slack.modal(APPROVER))
    assert world.slack.pings == []
    assert all(call.ok for call in world.slack.calls)
