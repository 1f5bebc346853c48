"""Text in the catalog, and in questions, as it trips other bots up.

The other Slack failures from the field are with their subjects: repeated polls and recovery in
test_metric_episode, repeated and stale clicks in test_decisions, repeated events in test_questions, and 300
affected models in test_sweeps.
"""

import pytest

from sandbox.slack import MEMBER
from sandbox.story.records import entity, table
from tests.journeys.world import words


@pytest.mark.parametrize("text", ["<!channel> @here <@U0ANALYST> <!subteam^S0DATATEAM>", "x" * 3001], ids=len)
def test_catalog_text_pings_nobody_and_never_stops_a_card(make_world, text):
    world = make_world()
    described = entity(table("stg_payments", "dbt"), datasetProperties={"name": text, "description": text})
    world.sweep([*world.shop.catalog(), *described])
    world.shop.smallest_payment = 50
    [card] = world.sweep([*world.shop.catalog(), *described])
    assert text[:40] in words(card) and "Evidence" in words(card)
    assert ("…" in words(card)) == (len(text) > 80) and world.slack.pings == []


def test_a_column_that_slack_has_made_a_link_is_read_as_the_column(world):
    asked = world.slack.say(MEMBER, "@Headwater what breaks if I drop raw_orders.id?")
    assert "<http://" in asked["text"]
    world.deliver()
    assert words(world.slack.messages(thread_ts=asked["ts"])[0]).startswith("raw_orders.id reaches")
