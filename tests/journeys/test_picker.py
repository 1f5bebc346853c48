"""A person who does not know an asset's name finds it by typing, and gets the answer as a direct message."""

import json
import threading
import time

import pytest

from analysis.questions import Intent
from blocks.answers import picker
from bot import picker as listeners
from headwater.cli.commands.init import manifest
from sandbox.slack import APPROVER, EXTERNAL, FINANCE_CHANNEL, GUEST, MEMBER, OTHER_CHANNEL, LocalSlack
from sandbox.story.records import entity, schema, table
from tests.journeys.test_metric_episode import REVENUE
from tests.journeys.world import World, until, words

LONG = "very_" * 40 + "long"
LIMIT = 4


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    settings = {
        "metrics": [REVENUE],
        "routes": [{"channel": FINANCE_CHANNEL, "kinds": ["metric"]}],
        "slack": {"questions_a_minute": LIMIT, "shared_channels": [OTHER_CHANNEL]},
    }
    with World(tmp_path_factory.mktemp("picker"), **settings) as world:
        world.slack.options_url = world.slack.request_url
        world.slack.make_private(FINANCE_CHANNEL, (APPROVER, LocalSlack.bot_user_id))
        long = entity(table(LONG, "dbt"), schemaMetadata=schema("dbt", ["wide_" * 40 + "end"]))
        world.sweep([*world.shop.catalog(), *long])
        yield world


@pytest.fixture
def world(shop):
    shop.wait(minutes=2)
    return shop


def offers(world, user, typed):
    ack = world.slack.suggest(user, "asset", typed)
    assert ack.ok, ack
    return ack.body["options"]


def labels(world, user, typed):
    return [option["text"]["text"] for option in offers(world, user, typed)]


def choose(world, user, typed):
    assert world.slack.shortcut(user, picker.TITLE).ok
    return offers(world, user, typed)[0]["value"]


def ask(world, user, typed, intent):
    world.submit(user, {"asset": choose(world, user, typed), "question": intent})
    assert "direct message" in words(world.slack.modal(user))
    return world.slack.messages(world.slack.dm(user))[-1]


def test_from_home_a_column_is_found_and_the_answers_buttons_work(world):
    world.slack.open_home(MEMBER)
    world.deliver()
    world.click(MEMBER, world.slack.home(MEMBER), picker.TITLE)
    assert world.slack.modal(MEMBER)["blocks"][1]["element"]["initial_option"]["value"] == Intent.OVERVIEW
    assert labels(world, MEMBER, "stg pay amo")[0] == "stg_payments.amount"
    world.submit(MEMBER, {"asset": "stg_payments.amount", "question": "What does it reach?"})
    [answer] = world.slack.messages(world.slack.dm(MEMBER))
    assert "stg_payments.amount reaches" in words(answer)
    world.click(MEMBER, answer, "Full list (CSV)")
    assert world.slack.files[-1].channels == [world.slack.dm(MEMBER)]


def test_a_urn_that_is_too_long_for_an_option_is_asked_about_exactly(world):
    assert "very_very" in words(ask(world, APPROVER, "very long", Intent.HISTORY))
    assert "reaches" in words(ask(world, APPROVER, "very wide", Intent.REACH))
    choose(world, APPROVER, "wide")
    [label] = labels(world, APPROVER, "wide")
    assert label.startswith("very_") and label.endswith("wide_end")


def test_a_private_metric_is_offered_only_to_its_channel_and_its_asset_answers_for_it(world):
    assert f"{REVENUE['asset']} reaches" in words(ask(world, APPROVER, "Revenu", Intent.REACH))
    assert "this metric is declared" in words(world.slack.modal(APPROVER))
    assert "Revenue has had no episode" in words(ask(world, APPROVER, "Revenu", Intent.WHY))
    choose(world, MEMBER, "orders")
    assert "Metric" not in json.dumps(offers(world, MEMBER, "Revenu"))
    world.wait(minutes=1)
    world.slack.fail("conversations.info")
    assert "Metric" not in json.dumps(offers(world, MEMBER, "Revenu"))


def test_typing_costs_no_question_and_one_past_the_limit_is_not_promised_an_answer(world):
    for _ in range(LIMIT):
        ask(world, MEMBER, "orders", Intent.HISTORY)
    chosen = {"asset": choose(world, MEMBER, "orders"), "question": Intent.HISTORY}
    for _ in range(2):
        assert "too many" in world.submit(MEMBER, chosen)["errors"]["question"]


@pytest.mark.parametrize("stranger", [GUEST, EXTERNAL])
def test_a_stranger_learns_no_name_even_with_the_form_open(world, stranger):
    if stranger == GUEST:
        assert world.slack.shortcut(GUEST, picker.TITLE).ok
        assert "does not answer you" in words(world.slack.modal(GUEST))
    with world.slack.workspace.lock:
        trigger = world.slack.workspace.issue_trigger(stranger)
    world.bot.web_client.views_open(trigger_id=trigger, view=picker.form())
    assert offers(world, stranger, "orders") == [picker.refused()]
    refusal = world.submit(stranger, {"asset": picker.NO_ASSET})["view"]
    assert refusal["title"]["text"] == "Not recorded"


def test_a_sweep_adds_to_the_matches_and_takes_back_what_was_chosen(world):
    world.sweep(entity(table("zebras", "dbt"), status={"removed": False}))
    choose(world, APPROVER, "orders")
    [zebras] = until(lambda: offers(world, APPROVER, "zebra"))
    world.sweep(entity(table("zebras", "dbt"), status={"removed": True}))
    until(lambda: not offers(world, APPROVER, "zebra"))
    assert "cannot find" in world.submit(APPROVER, {"asset": zebras["value"]})["errors"]["asset"]


def test_over_socket_mode_a_slow_mirror_holds_up_no_keystroke(make_world, monkeypatch):
    world, loaded, loads = make_world(socket_mode=True), threading.Event(), []
    world.sweep(world.shop.catalog())
    stored = world.bot.mirror.as_stored
    monkeypatch.setattr(listeners, "_PATIENCE_SECONDS", 0.05)
    monkeypatch.setattr(
        world.bot.mirror, "as_stored", lambda: (loads.append(1), loaded.wait(30), stored())[-1]
    )
    began = time.monotonic()
    assert choose(world, APPROVER, "or") == picker.NO_ASSET
    assert offers(world, APPROVER, "ord") == [picker.not_ready()]
    assert "again" in world.slack.submit(APPROVER, {"asset": picker.NO_ASSET}).body["errors"]["asset"]
    assert len(loads) == 1 and time.monotonic() - began < 10
    loaded.set()
    until(lambda: labels(world, APPROVER, "orders")[0] == "orders")
    assert "orders reaches" in words(ask(world, APPROVER, "orders", Intent.REACH))


def test_the_manifest_has_the_local_slacks_shortcut_and_over_http_an_options_url():
    over_http, over_socket = manifest("/headwater", "https://bot.example.com"), manifest("/headwater", None)
    assert {
        s["name"]: s["callback_id"] for s in over_socket["features"]["shortcuts"]
    } == LocalSlack().shortcuts
    interactivity = over_http["settings"]["interactivity"]
    assert interactivity["message_menu_options_url"] == interactivity["request_url"]
    assert over_socket["settings"]["interactivity"] == {"is_enabled": True}
