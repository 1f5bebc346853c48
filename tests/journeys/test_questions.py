"""Asking what a column reaches, wherever Slack lets a person ask."""

import pytest
import requests

from analysis.catalog import urns
from sandbox.slack import MEMBER, OTHER_CHANNEL
from sandbox.story.records import dbt_model, entity, schema
from tests.journeys.world import words


def test_serving_models_come_first_then_registered_ones_dashboards_and_tables(world):
    world.wait(minutes=7)
    answer = words(world.command("reach orders.amount", MEMBER))
    expected = [
        "1 serving model\nchurn_3 · tag mlflow_production · 4 hops",
        "orders.amount → customers.lifetime_value",
        "1 registered model, not serving\nchurn_4",
        "2 dashboards\n",
        "1 table\n",
        "blind spot",
        "swept 7 minutes ago",
    ]
    places = [answer.index(text) for text in expected]
    assert places == sorted(places)


def test_a_mention_delivered_twice_is_answered_once_in_its_thread(world):
    asked = world.slack.say(MEMBER, "@Headwater what would raw_orders.id reach?", deliveries=2)
    assert "<http" in asked["text"]
    world.deliver()
    [answer] = world.slack.messages(thread_ts=asked["ts"])
    assert words(answer).startswith("raw_orders.id reaches")


def test_a_direct_message_is_answered_even_after_a_restart(world):
    channel = world.slack.dm(MEMBER)
    world.slack.say(MEMBER, "what would `orders.amount` reach?", channel)
    world.restart()
    world.deliver()
    assert "churn_3" in words(world.slack.messages(channel)[-1])


def test_a_question_in_ordinary_words_is_answered(world):
    asked = world.slack.say(MEMBER, "hi @Headwater, what breaks if I drop amount from orders? thanks")
    world.deliver()
    [answer] = world.slack.messages(thread_ts=asked["ts"])
    assert words(answer).startswith("orders.amount reaches 1 serving model")


def test_asking_about_an_incident_posts_no_card(world):
    before = world.slack.messages()
    assert "orders" in words(world.command("was there an incident on orders?", MEMBER))
    assert world.slack.messages() == before


def test_the_command_works_where_the_bot_is_no_member(world):
    world.slack.command(MEMBER, "reach customers", OTHER_CHANNEL)
    world.deliver()
    assert "churn_3" in world.whispered(MEMBER)


def test_an_ambiguous_name_gets_a_choice(world):
    world.sweep(entity(urns.dataset_urn("hive", "legacy.orders"), schemaMetadata=schema("hive", ["amount"])))
    choice = world.command("reach orders.amount", MEMBER)
    assert "could be any of 2" in words(choice) and "hive · legacy.orders" in words(choice)
    world.click(MEMBER, choice, "This one")
    assert "churn_3" in world.whispered(MEMBER)


@pytest.mark.parametrize("typo", ["ordres.amount", "orders.amuont"])
def test_a_typo_gets_a_suggestion_that_can_be_clicked(world, typo):
    suggestion = world.command(f"reach {typo}", MEMBER)
    assert "Did you mean one of these?\n\norders.amount" in words(suggestion)
    world.click(MEMBER, suggestion, "This one")
    assert world.whispered(MEMBER).startswith("orders.amount reaches")


def test_this_column_in_the_thread_of_its_removal_is_what_it_reached(world):
    [card] = world.sweep(dbt_model("raw_payments", {"id": "", "order_id": ""}))
    world.slack.say(MEMBER, "@Headwater what would this column reach", thread_ts=card["ts"])
    world.deliver()
    answer = words(world.slack.messages(thread_ts=card["ts"])[-1])
    assert answer.startswith("raw_payments.amount reaches 1 serving model") and "It is gone" in answer


@pytest.mark.parametrize(
    ("text", "reply"),
    [
        ("", "/headwater snooze orders for 2h"),
        ("thanks!", "welcome"),
        ("how do I report an incident?", "Like this"),
        ("histroy", "/headwater history orders"),
        ("make tea", "I did not understand"),
        ("reach this column", "Ask in a finding’s thread"),
        ("reach " + "x." * 1500, "Nothing in the catalog is called"),
    ],
)
def test_what_cannot_be_answered_gets_help(world, text, reply):
    assert reply in words(world.command(text, MEMBER))


@pytest.mark.parametrize(
    ("body", "status"),
    [("command=/headwater&text=help", 401), ("x" * 1_100_000, 413)],
    ids=["unsigned", "huge"],
)
def test_requests_that_slack_did_not_send_are_refused(world, body, status):
    assert requests.post(world.slack.request_url, body, timeout=10).status_code == status
