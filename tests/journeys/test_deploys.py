"""A deploy that changes many models is one card in each channel that it concerns."""

import pytest

from sandbox.slack import APPROVER, CHANNEL, DATA_TEAM, FINANCE_CHANNEL, MEMBER, SECOND_APPROVER
from sandbox.story.marts import Marts
from tests.journeys.world import buttons, words

TO_FINANCE = [{"channel": FINANCE_CHANNEL, "domains": ["finance"]}]


def deploy(world, marts, up_to):
    since, marts.deployed = marts.deployed, up_to
    return world.sweep(marts.models(range(since, up_to)))


@pytest.fixture
def start(make_world):
    def started(size, **settings):
        world = make_world(quiet={}, datahub={"settle_seconds": 0}, **settings)
        world.sweep((marts := Marts(size)).catalog())
        return world, marts

    return started


def together(world, card, label, values=None, user=APPROVER):
    world.click(user, world.current(card), label)
    world.submit(user, values or {})
    world.wait(seconds=10)
    world.deliver()
    world.wait(seconds=10)
    world.deliver()
    return words(world.slack.modal(user))


def test_three_hundred_models_over_two_sweeps_are_one_card_in_each_channel(start):
    world, marts = start(300, routes=TO_FINANCE)
    deploy(world, marts, 2)
    deploy(world, marts, 300)

    _, card = world.slack.messages(CHANNEL)
    [finance] = world.slack.messages(FINANCE_CHANNEL)
    assert "150 assets changed together: 1 critical and 149" in words(card)
    assert "Critical · region_300: column margin was removed" in words(card)
    assert "146 more not shown" in words(card) and "150 assets" in words(finance)
    [note] = world.slack.messages(thread_ts=card["ts"])
    assert words(note).startswith(f"{SECOND_APPROVER} 149 more findings joined this card")
    assert world.slack.messages(FINANCE_CHANNEL, finance["ts"]) == []

    world.click(MEMBER, card, "Review all 150")
    assert "1 to 25 of 150" in words(world.slack.modal(MEMBER))
    world.click(MEMBER, world.slack.modal(MEMBER), "Next")
    assert "26 to 50 of 150" in words(world.slack.modal(MEMBER))

    assert "Dismissed: 150 of 150" in together(world, card, "Dismiss all 150", {"reason": "Planned"})
    assert "So far: 150 dismissed" in words(world.current(card))
    assert {entry["note"] for entry in world.entries("decision")} == {"Planned"}
    assert world.our_writes == []


def test_all_are_approved_and_undone_together_and_each_is_its_own_decision(start):
    world, marts = start(3)
    [card] = deploy(world, marts, 3)
    assert "Approve all 3 writes to DataHub: 3 incidents" in words(card)
    assert sorted(world.slack.pings) == sorted([SECOND_APPROVER, DATA_TEAM])
    world.click(MEMBER, card, "Approve all 3")
    assert "not an approver" in world.whispered(MEMBER)

    assert "Approved: 3 of 3" in together(world, card, "Approve all 3")
    assert len(world.incidents) == len({entry["id"] for entry in world.entries("decision")}) == 3
    assert "So far: 3 approved." in words(world.current(card))
    together(world, card, "Undo all 3", {"reason": "The wrong button"})
    assert {incident["status"]["state"] for incident in world.incidents} == {"RESOLVED"}
    assert "Approve all 3" in buttons(world.current(card))


def test_approve_all_covers_only_what_the_card_showed(start):
    world, marts = start(4)
    [card] = deploy(world, marts, 2)
    world.click(APPROVER, card, "Approve all 2")
    assert deploy(world, marts, 4) == []
    assert "Nothing was recorded" in words(world.submit(APPROVER, {})["view"])
    assert world.entries("decision") == []


def test_one_of_the_rest_gets_its_own_card_in_the_thread(start):
    world, marts = start(3)
    [card] = deploy(world, marts, 3)
    world.click(MEMBER, card, "Review all 3")
    listed = world.slack.modal(MEMBER)
    for _ in range(2):
        assert world.slack.click(MEMBER, listed, "Open", block_id=listed["blocks"][2]["block_id"]).ok
    world.deliver()
    [own] = world.slack.messages(thread_ts=card["ts"])
    assert "region_001" in words(own) and "its card is in the thread" in words(world.slack.modal(MEMBER))
    world.click(APPROVER, own, "Approve")
    [incident] = world.incidents
    assert "region_001" in incident["title"] and "2 open and 1 approved" in words(world.current(card))
    assert "Written to DataHub" in words(world.slack.messages(thread_ts=card["ts"])[0])


@pytest.mark.parametrize("why", ["later", "decided"])
def test_a_later_change_or_one_after_the_card_was_settled_is_a_new_card(start, why):
    world, marts = start(3)
    [card] = deploy(world, marts, 1)
    if why == "later":
        world.wait(minutes=10)
    else:
        world.click(APPROVER, card, "Approve")
    assert len(deploy(world, marts, 2)) == 1


def test_a_deploys_card_is_posted_once_when_slacks_answer_is_lost(start):
    world, marts = start(3)
    world.slack.fail("chat.postMessage", after_commit=True)
    deploy(world, marts, 2)
    deploy(world, marts, 3)
    _, card = world.slack.messages()
    assert "3 assets changed together" in words(card)


def test_unanswered_critical_findings_get_one_reminder_in_their_thread(start):
    world, marts = start(3)
    [card] = deploy(world, marts, 3)
    for minutes, expected in ((59, 0), (1, 1), (600, 1)):
        world.wait(minutes=minutes)
        world.restart()
        world.deliver()
        assert len(replies := world.slack.messages(thread_ts=card["ts"])) == expected
    assert f"{SECOND_APPROVER} Critical, and unanswered after 1 hour" in words(replies[0])


def test_findings_that_join_a_deleted_card_get_a_new_one(start):
    world, marts = start(3)
    deploy(world, marts, 1)
    world.slack.fail("chat.update", "message_not_found")
    [card] = deploy(world, marts, 3)
    assert "3 assets changed together: 1 critical" in words(card)
