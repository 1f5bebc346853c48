"""Cards reach the right channel and people, and only the right people decide."""

import pytest

from sandbox.slack import (
    APPROVER,
    CHANNEL,
    DATA_TEAM,
    EXTERNAL,
    FINANCE_CHANNEL,
    MEMBER,
    ML_CHANNEL,
    ML_TEAM,
    OTHER_CHANNEL,
    SECOND_APPROVER,
)
from sandbox.story.marts import Marts
from sandbox.story.records import dbt_model, entity, feature_model, table
from tests.journeys.world import words

FIRST = table("region_001", "dbt")


def deployed(make_world, extra=(), **settings):
    """region_001 is high, in finance and the data team's. region_002 is critical, and the lead's."""
    world = make_world(**settings)
    world.sweep([*Marts(2).catalog(), *extra])
    world.sweep([*Marts(2, 2).catalog(), *extra])
    return world


def card_on(world, name, channel=CHANNEL):
    [card] = [message for message in world.slack.messages(channel) if f": {name}: " in message["text"]]
    return card


@pytest.mark.parametrize(
    ("keys", "name"),
    [
        ({"domains": ["Finance"]}, "region_001"),
        ({"owners": ["data-team"]}, "region_001"),
        ({"tags": ["gold"]}, "region_001"),
        ({"kinds": ["column_removed"]}, "region_002"),
        ({"kinds": ["change"], "severities": ["critical"]}, "region_002"),
    ],
    ids=str,
)
def test_the_first_route_that_fits_chooses_the_channel(make_world, keys, name):
    gold = entity(FIRST, globalTags={"tags": [{"tag": "urn:li:tag:gold"}]})
    routes = [{"channel": ML_CHANNEL, **keys}, {"channel": FINANCE_CHANNEL}]
    world = deployed(make_world, gold, routes=routes)
    assert card_on(world, name, ML_CHANNEL) and len(world.slack.messages(ML_CHANNEL)) == 1
    assert {entry["rule"] for entry in world.entries("routed")} == {"routes #1", "routes #2"}


def test_an_individual_is_mentioned_before_a_group_and_a_group_before_the_fallback(make_world):
    both = [{"owner": f"urn:li:{own}", "type": "NONE"} for own in ("corpGroup:ml-team", "corpuser:datalead")]
    world = make_world(slack={"fallback": [APPROVER]})
    owned = [
        *entity(
            table("region_002", "dbt"), ownership={"owners": [{"owner": "urn:li:corpuser:x", "type": "NONE"}]}
        ),
        *entity(table("region_003", "dbt"), ownership={"owners": both}),
    ]
    world.sweep([*Marts(3).catalog(), *owned])
    world.sweep([*Marts(3, 3).catalog(), *owned])
    assert world.slack.pings == [SECOND_APPROVER, DATA_TEAM, APPROVER]
    rules = [entry["mention_rule"] for entry in world.entries("routed")[1:]]
    assert rules == ["individual owner", "owning group", "fallback"]
    world.click(MEMBER, card_on(world, "region_001"), "Details")
    assert "Mentioned: owning group" in words(world.slack.modal(MEMBER))


def test_the_settings_can_name_an_owner_and_keep_lesser_cards_silent(make_world):
    world = deployed(make_world, owners={"Data lead": ML_TEAM}, slack={"mention_from": "critical"})
    assert world.slack.pings == [ML_TEAM]


def test_a_user_group_approves_for_as_long_as_slack_lists_the_person(make_world):
    world = deployed(make_world, approvers=[DATA_TEAM])
    world.click(SECOND_APPROVER, card_on(world, "region_001"), "Approve")
    assert world.incidents == []
    world.click(MEMBER, card_on(world, "region_001"), "Approve")
    assert len(world.incidents) == 1
    world.slack.set_group(DATA_TEAM, [APPROVER])
    world.wait(minutes=5)
    world.bot.directory.run()
    world.click(MEMBER, card_on(world, "region_002"), "Approve")
    world.wait(hours=1)
    world.click(APPROVER, card_on(world, "region_002"), "Approve")
    assert len(world.incidents) == 1


def test_owners_decide_only_what_they_own_also_when_they_approve_all(make_world):
    world = deployed(make_world, approvers=["owners"], quiet={})
    card = world.slack.messages()[-1]
    world.click(MEMBER, card, "Approve")
    assert "not an approver" in world.whispered(MEMBER)
    world.click(MEMBER, card, "Approve all 2")
    world.submit(MEMBER, {})
    world.wait(seconds=2)
    world.deliver()
    assert "Approved: 1 of 2" in words(world.slack.modal(MEMBER))
    assert [incident["entities"] for incident in world.incidents] == [[FIRST]]


@pytest.mark.parametrize("channel", [FINANCE_CHANNEL, OTHER_CHANNEL])
def test_a_route_to_a_public_channel_that_is_shared_or_lacks_the_bot_falls_back(make_world, channel):
    world = make_world(routes=[{"channel": channel}])
    world.slack.share(FINANCE_CHANNEL)
    [baseline] = world.sweep(world.shop.catalog())
    assert "watching" in words(baseline) and world.slack.messages(FINANCE_CHANNEL) == []
    assert "since routes #1 met" in world.entries("routed")[0]["rule"]


def test_a_channel_that_becomes_shared_gets_nothing_until_it_is_opted_in(world, card):
    world.slack.share(CHANNEL)
    world.shop.most_items = 20
    assert world.sweep(world.shop.catalog()) == []
    asked = world.slack.say(MEMBER, "@Headwater reach orders")
    world.click(APPROVER, card, "Approve")
    assert world.slack.messages(thread_ts=asked["ts"]) == [] and "shared" in world.whispered(MEMBER)
    assert world.current(card)["blocks"] == card["blocks"]
    world.click(EXTERNAL, card, "Details")
    assert world.slack.modal(EXTERNAL) is None
    assert "shared_channel" in words(world.command("unposted"))

    world.restart(slack={"channel": CHANNEL, "shared_channels": [CHANNEL]})
    [held] = world.sweep()
    assert "stg_orders" in words(held) and "Approved" in words(world.current(card))


def test_home_shows_what_waits_the_risk_incidents_rules_and_coverage(make_world):
    world = deployed(make_world, approvers=[APPROVER])
    world.click(APPROVER, card_on(world, "region_001"), "Dismiss")
    world.submit(APPROVER, {"reason": "Planned"})
    world.command("incident raw_sales: totals doubled")
    world.click(APPROVER, world.slack.messages()[-1], "Confirm")
    world.submit(APPROVER, {"cause": "unknown"})
    for user in (APPROVER, SECOND_APPROVER, MEMBER):
        assert world.slack.open_home(user).ok
    world.deliver()
    home = words(world.slack.home(APPROVER))
    waiting, rest = home.split("Risk\n", 1)
    assert "margin was removed" in waiting and "region_001" not in waiting
    for expected in (
        "pricing_1",
        "totals doubled",
        "threshold changed: 0 upheld to 1 turned down",
        "Last good sweep",
    ):
        assert expected in rest
    assert "1 finding" in words(world.slack.home(SECOND_APPROVER))
    assert "not a listed approver" in words(world.slack.home(MEMBER))
    world.click(APPROVER, card_on(world, "region_002"), "Approve")
    world.click(APPROVER, world.slack.home(APPROVER), "Refresh")
    assert "column removed: 1 upheld to 0 turned down" in words(world.slack.home(APPROVER))


def test_a_removed_column_still_has_the_tag_by_which_it_is_routed(make_world):
    world = make_world(routes=[{"channel": ML_CHANNEL, "tags": ["pii"]}])
    model = feature_model("mailer_1", "production", "people", ["email"])
    world.sweep([*dbt_model("people", {"id": "", "email": ""}, tags={"email": "pii"}), *model])
    assert world.sweep(dbt_model("people", {"id": ""})) == []
    assert "email was removed" in words(world.slack.messages(ML_CHANNEL)[0])


def test_a_channel_that_slack_will_not_describe_holds_up_only_its_own_cards(make_world):
    world = make_world(routes=[{"channel": FINANCE_CHANNEL, "domains": ["finance"], "kinds": ["change"]}])
    world.sweep(Marts(2).catalog())
    world.bot.channels.obstacle(CHANNEL)
    world.load(Marts(2, 2).catalog())
    world.bot.lineage.run()
    world.slack.fail("conversations.info", "missing_scope")
    world.deliver()
    assert card_on(world, "region_002") and "region_001" not in str(world.slack.messages())
    world.wait(minutes=1)
    world.deliver()
    assert card_on(world, "region_001", FINANCE_CHANNEL)


def test_the_digest_of_a_channel_that_has_become_shared_goes_to_the_main_one(make_world):
    world = deployed(make_world, routes=[{"channel": FINANCE_CHANNEL}], quiet={"digest_from": "high"})
    world.bot.digest.run()
    world.slack.share(FINANCE_CHANNEL)
    world.wait(days=1)
    world.bot.digest.run()
    world.deliver()
    assert "region_001" in words(world.slack.messages()[-1])
