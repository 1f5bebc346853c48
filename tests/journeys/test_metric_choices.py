"""A candidate incident's chart and choices, and what each choice does later."""

import pytest

from sandbox.slack import APPROVER, MEMBER
from sandbox.story.records import entity
from tests.journeys.test_metric_episode import cause, drop, next_day, trading
from tests.journeys.world import buttons, words


def images(message):
    return [block for block in message["blocks"] if block["type"] == "image"]


def recover(world, days=14):
    world.shop.smallest_payment = 1
    return [card for _ in range(days) for card in next_day(world)]


def test_the_card_comes_first_and_the_chart_joins_it(make_world):
    world = trading(make_world)
    world.shop.smallest_payment = 50
    world.shop.trade(world.now.date())
    world.wait(days=1)
    world.bot.reconciler.observe(world.bot.metrics)
    world.bot.dispatch.run()
    world.bot.posts.run()
    card = world.slack.messages()[-1]
    assert (buttons(card), images(card)) == (["Confirm", "Expected", "False alarm", "Snooze", "Details"], [])
    world.deliver()
    [image] = images(world.current(card))
    assert image["slack_file"]["id"] == world.slack.files[-1].id and "Revenue fell" in image["alt_text"]
    assert world.slack.files[-1].content.startswith(b"\x89PNG")


def test_a_chart_that_slack_is_still_processing_is_added_later(make_world):
    world = trading(make_world)
    world.slack.fail("chat.update", "invalid_blocks")
    card = drop(world)
    assert images(card) == [] and "Evidence: Measured" in words(card)
    world.wait(seconds=5)
    world.deliver()
    assert len(images(world.current(card))) == 1


def test_a_chart_that_cannot_be_uploaded_costs_only_the_chart(make_world):
    world = trading(make_world)
    world.slack.fail("files.getUploadURLExternal", "missing_scope", times=9)
    card = drop(world)
    assert images(card) == [] and "Confirm" in buttons(card)


def test_confirming_takes_a_severity_and_a_cost_and_resolving_is_a_second_approval(make_world):
    world = trading(make_world)
    card = drop(world)
    world.click(APPROVER, card, "Confirm")
    answers = {"cause": cause(world), "severity": "Critical", "note": "Ask finance"}
    assert "cost" in world.submit(APPROVER, {**answers, "cost": "12.500"})["errors"]
    world.submit(APPROVER, {**answers, "cost": "$12.5k"})
    [incident] = world.incidents
    assert incident["priority"] == 0 and "Cost: $12,500" in incident["description"]
    assert words(world.current(card)).startswith(" Critical")

    assert recover(world, 5) == []
    assert "Resolve, on the card" in words(world.slack.messages(thread_ts=card["ts"])[0])
    recovered = world.current(card)
    world.click(MEMBER, recovered, "Resolve")
    assert world.incidents[0]["status"]["state"] == "ACTIVE"
    world.click(APPROVER, recovered, "Resolve")
    world.click(APPROVER, recovered, "Resolve")
    assert world.incidents == [{**incident, "status": world.incidents[0]["status"]}]
    assert world.incidents[0]["status"]["state"] == "RESOLVED"
    assert [entry["outcome"] for entry in world.entries("decision")] == ["confirmed", "resolved"]
    assert buttons(world.current(card)) == ["Undo", "Start a recall", "Details"]


def test_an_incident_that_someone_has_resolved_in_datahub_keeps_their_words(world, card):
    world.click(APPROVER, card, "Approve")
    [incident], [urn] = world.incidents, world.hub.urns("incident")
    theirs = {**incident, "status": {**incident["status"], "state": "RESOLVED", "message": "Ours"}}
    world.load(entity(urn, incidentInfo=theirs))
    world.click(APPROVER, world.current(card), "Resolve")
    assert world.incidents == [theirs]


@pytest.mark.parametrize(
    ("label", "answer", "alerts_again"),
    [
        ("Expected", {"verdict": "Just this once"}, True),
        ("False alarm", {"reason": "Mondays do this"}, False),
    ],
)
def test_a_false_alarm_widens_the_band_and_expected_once_does_not(make_world, label, answer, alerts_again):
    world = trading(make_world)
    world.shop.smallest_payment = 30
    [card] = next_day(world)
    world.click(APPROVER, card, label)
    world.submit(APPROVER, answer)
    assert recover(world) == []
    world.shop.smallest_payment = 29
    assert len(next_day(world)) == alerts_again
    assert world.our_writes == []


def test_the_new_normal_ends_the_episode_and_the_old_level_becomes_the_anomaly(make_world):
    world = trading(make_world)
    card = drop(world)
    assert next_day(world) == next_day(world) == []
    world.click(APPROVER, world.current(card), "Expected")
    world.submit(APPROVER, {"verdict": "This is the new normal"})
    assert [card for _ in range(21) for card in next_day(world)] == []
    assert "The baseline restarts" in words(world.current(card)) and "Recovered" not in words(
        world.current(card)
    )
    assert world.slack.messages(thread_ts=card["ts"]) == []
    [rise] = recover(world, 1)
    assert "Revenue rose" in words(rise)
