"""Cards that Slack has deleted or will not edit."""

import pytest

from sandbox.slack import APPROVER
from sandbox.story.marts import Marts
from tests.journeys.test_private_channels import break_revenue, shop_with, trade
from tests.journeys.world import buttons, words


def check_cards(world, **after):
    world.wait(**after)
    world.bot.card_check.run()
    world.deliver()
    return world.slack.messages()[1:]


def test_an_open_card_that_is_deleted_comes_back_once(world, card):
    assert check_cards(world, minutes=1) == [card]
    world.slack.delete(card)
    [back] = check_cards(world, minutes=10)
    assert check_cards(world, minutes=10) == [back] and words(back) == words(card)
    world.click(APPROVER, back, "Approve")
    [link] = world.hub.aspect(world.incidents[0]["entities"][0], "institutionalMemory")["elements"]
    assert back["ts"].replace(".", "") in link["url"]


@pytest.mark.parametrize("question", ["unposted stg_payments", "unposted"])
def test_a_decided_card_that_is_deleted_can_be_brought_back_and_undone(world, card, question):
    world.click(APPROVER, card, "Approve")
    world.slack.delete(card)
    if question == "unposted":
        assert check_cards(world, hours=6) == []
    listed = world.command(question)
    assert "its card was deleted" in words(listed) and world.slack.messages()[1:] == []
    assert "High, approved" in words(world.command("history stg_payments"))
    world.click(APPROVER, listed, "Post its card")
    [back] = world.slack.messages()[1:]
    world.click(APPROVER, back, "Undo")
    world.submit(APPROVER, {"reason": "Too soon"})
    assert world.incidents[0]["status"]["state"] == "RESOLVED" and "Approve" in buttons(world.current(back))
    assert "deleted" not in words(world.command(question))


def test_a_card_that_is_deleted_while_its_writes_wait_comes_back_for_them(world, card):
    assert world.slack.click(APPROVER, card, "Approve").ok
    world.slack.delete(card)
    world.deliver()
    [back] = check_cards(world, minutes=1)
    assert "read back" in words(back) and "pending" not in words(back) and "Not written" not in words(back)


def test_a_deleted_card_does_not_come_back_to_say_that_it_is_withdrawn(world, card):
    world.slack.delete(card)
    world.shop.smallest_payment = 1
    assert world.sweep(world.shop.catalog()) == [] and len(world.entries("finding_withdrawn")) == 1


def deploy_with_a_card_in_its_thread(make_world):
    world = make_world(quiet={})
    world.sweep(Marts(3).catalog())
    [card] = world.sweep(Marts(3, 3).catalog())
    world.click(APPROVER, card, "Review all 3")
    world.click(APPROVER, world.slack.modal(APPROVER), "Open")
    return world, card


def test_a_deploys_card_and_a_card_in_its_thread_both_come_back(make_world):
    world, card = deploy_with_a_card_in_its_thread(make_world)
    world.slack.delete(*world.slack.messages(thread_ts=card["ts"]))
    check_cards(world, minutes=10)
    [in_thread] = world.slack.messages(thread_ts=card["ts"])
    world.slack.delete(in_thread)
    world.slack.delete(card)
    check_cards(world, minutes=10)
    [back] = check_cards(world, minutes=10)
    assert "Approve all 3" in buttons(back)


def test_every_card_is_checked_however_many_there_are(make_world):
    world = make_world()
    world.sweep(Marts(14).catalog())
    cards = world.sweep(Marts(14, 14).catalog())
    for card in cards:
        world.slack.delete(card)
    assert len(check_cards(world, minutes=1)) < len(cards) == len(check_cards(world, minutes=1))


def test_a_card_that_slack_will_no_longer_edit_is_replaced_while_it_is_open(world, card):
    world.slack.fail("chat.update", "edit_window_closed")
    world.click(APPROVER, card, "Snooze")
    world.submit(APPROVER, {})
    assert "Snoozed" in words(world.slack.messages()[-1])


def test_a_decided_card_that_slack_will_no_longer_edit_is_replaced_too(world, card):
    world.slack.fail("chat.update", "edit_window_closed")
    world.click(APPROVER, card, "Dismiss")
    world.submit(APPROVER, {"reason": "Planned"})
    assert "Dismissed" in words(world.slack.messages()[-1]) and "deleted" not in words(
        world.command("unposted")
    )


def test_a_card_that_outlives_its_deploys_card_loses_its_buttons(make_world):
    world, card = deploy_with_a_card_in_its_thread(make_world)
    world.slack.delete(card)
    [back] = check_cards(world, minutes=10)
    [left] = world.slack.messages(thread_ts=card["ts"])
    assert "Approve all 3" in buttons(back) and not buttons(left)


def test_a_metrics_recovery_brings_back_its_deleted_card_to_be_resolved(make_world):
    world = shop_with(make_world, "proxy")
    usual = world.shop.most_items
    break_revenue(world)
    card = world.slack.messages()[-1]
    world.click(APPROVER, card, "Confirm")
    world.submit(APPROVER, {"cause": "1"})
    world.slack.delete(card)
    earlier = check_cards(world, hours=6)
    world.shop.most_items = usual
    for _ in range(4):
        trade(world, 1)
        world.read_metrics()
    note, back = world.slack.messages()[1 + len(earlier) :]
    assert "back in its band" in words(note) and "Resolve" in buttons(back)


@pytest.mark.parametrize("refusals", [1, 2])
def test_a_plain_card_replaces_a_rich_one_whose_edit_is_refused(world, card, refusals):
    world.click(APPROVER, card, "Dismiss")
    world.slack.fail("chat.update", "invalid_blocks", times=refusals)
    world.submit(APPROVER, {"reason": "Planned"})
    assert "Dismissed" in words(world.current(card)) and "Approve" not in buttons(world.current(card))
