"""What is not posted, why, and how it comes back."""

import json

import pytest

from sandbox.slack import APPROVER, MEMBER, SECOND_APPROVER
from sandbox.story.marts import Marts
from sandbox.story.records import entity, lineage, table
from tests.commands import headwater
from tests.journeys.test_metric_episode import trading
from tests.journeys.test_policy import PEOPLE, features, policy_cards, version
from tests.journeys.world import buttons, words


def change(world, smallest=50):
    world.shop.smallest_payment = smallest
    return world.sweep(world.shop.catalog())


def passing(world, **length):
    seen = len(world.slack.messages())
    world.wait(**length)
    world.bot.digest.run()
    world.deliver()
    return world.slack.messages()[seen:]


@pytest.mark.parametrize("what", ["snooze stg_payments for 2h", "mute stg_* for 2 hours", "silence for 2h"])
def test_a_snooze_holds_a_card_back_until_it_expires(world, what):
    world.command(f"{what}: backfill")
    assert APPROVER in words(world.slack.messages()[-1]) and "backfill" in words(world.slack.messages()[-1])
    assert change(world) == []
    assert f"by {APPROVER}. backfill" in words(world.command("snoozes", MEMBER))
    assert "snoozed: a snooze or a silence covers it" in words(
        world.command("why didn't you alert on stg_payments?", MEMBER)
    )
    [card] = passing(world, hours=2)
    assert "amount >= 50" in words(card) and "Nothing is snoozed" in words(world.command("snoozes"))
    assert [entry["user_id"] for entry in world.entries("snooze_ended")] == [None]


def test_a_snooze_of_something_else_or_for_later_holds_nothing(world):
    world.command("snooze customers for a day")
    world.command("silence from tomorrow 22:00 for 4 hours")
    assert len(change(world)) == 1
    assert passing(world, days=1, hours=10) == [] and change(world, 60) == []


def test_only_an_approver_may_snooze_or_end_one(world):
    assert "not an approver" in words(world.command("silence for 2h", MEMBER))
    world.command("silence for 2h")
    change(world)
    world.click(MEMBER, world.command("snoozes", MEMBER), "End snooze 1")
    assert "not an approver" in world.whispered(MEMBER)
    world.click(MEMBER, world.command("unposted", MEMBER), "Post its card")
    assert "not an approver" in world.whispered(MEMBER)
    world.command("unmute everything", SECOND_APPROVER)
    assert "amount >= 50" in words(world.slack.messages()[-1])


def test_a_card_shows_its_snooze_and_its_thread_says_when_it_has_run_out(world, card):
    world.click(APPROVER, card, "Snooze")
    world.submit(APPROVER, {"length": "4", "note": "After lunch"})
    assert f"by {APPROVER}. After lunch" in words(world.current(card))
    assert "Nothing that is not snoozed waits" in words(world.command("what is waiting for me?"))
    passing(world, hours=4)
    [note] = world.slack.messages(thread_ts=card["ts"])
    assert "The snooze has run out" in words(note) and world.slack.pings[-1] == APPROVER
    assert "Snooze" in buttons(world.current(card)) and "1 finding" in words(world.command("open"))


def test_a_snoozed_critical_finding_gets_no_reminder(make_world):
    world, marts = make_world(), Marts(1)
    world.sweep(marts.catalog())
    [card] = world.sweep(Marts(1, 1).catalog())
    world.slack.say(APPROVER, "@Headwater snooze this for a day", thread_ts=card["ts"])
    passing(world, minutes=1)
    passing(world, hours=5)
    assert not any(
        "unanswered" in words(m) for m in world.slack.messages(thread_ts=card["ts"]) if "blocks" in m
    )


def test_a_metric_that_recovers_within_its_silence_is_never_posted(make_world):
    world = trading(make_world)
    world.command("snooze Revenue for 5 days")
    for smallest in (50, 1, 1):
        world.shop.smallest_payment = smallest
        world.shop.trade(world.now.date())
        world.wait(days=1)
        assert world.read_metrics() == []
    assert passing(world, days=3) == []
    assert "recovered_in_silence" in words(world.command("unposted Revenue"))


def test_low_findings_wait_for_the_digest_with_open_items_coverage_and_the_head(make_world):
    usually_harmless = {"rates": {"threshold_changed": 0.2}}
    world = make_world(quiet={"digest_from": "medium"}, evidence=usually_harmless, timezone="Europe/Berlin")
    marts = Marts(3)
    world.sweep(marts.catalog())
    assert passing(world, minutes=1) == []
    [card] = world.sweep(Marts(3, 3).catalog())
    assert "Critical" in words(card)
    listed = json.loads(headwater("unposted", "--json", cwd=world.folder).stdout)["unposted"]
    assert [row["reason"] for row in listed] == ["digest", "digest"]
    assert passing(world, hours=19) == []
    [digest] = passing(world, hours=1)
    for expected in (
        "2 low findings, 1 still open",
        "region_002",
        "margin was removed",
        "Column lineage",
        "--head",
    ):
        assert expected in words(digest)
    assert passing(world, hours=1) == []

    world.click(MEMBER, digest, "Post its card")
    assert "Approve" in buttons(world.slack.messages()[-1])
    assert "0 low findings, 2 still open" in words(passing(world, days=1)[0])


def test_edges_that_vanish_and_return_post_nothing_and_those_that_stay_away_do(make_world):
    world = make_world()
    node = table("orders", "dbt")
    whole = [record for record in world.shop.catalog() if record["aspectName"] != "viewProperties"]
    bare = entity(node, upstreamLineage=lineage(node, [table("stg_orders")], "TRANSFORMED", {}))
    world.sweep(whole)
    for records in (bare, whole, bare, bare, whole, bare, bare, bare):
        assert world.sweep(records) == []
        assert "Revenue overview" in words(world.command("reach stg_payments.amount"))
    [card] = world.sweep(bare)
    assert "no longer reads stg_payments" in words(card)


@pytest.mark.parametrize(
    "scope",
    [
        {"platforms": ["snowflake"]},
        {"environments": ["DEV"]},
        {"domains": ["Finance"]},
        {"names": ["region_*"]},
        {"exclude": {"names": ["stg_*"]}},
    ],
    ids=str,
)
def test_a_change_out_of_scope_keeps_its_reason(make_world, scope):
    world = make_world(scope=scope)
    world.sweep(world.shop.catalog())
    assert change(world) == []
    assert "out_of_scope" in words(world.command("unposted stg_payments"))


def test_widening_the_scope_is_a_new_baseline(make_world):
    world = make_world(scope={"names": ["orders"]})
    [first] = world.sweep(world.shop.catalog())
    assert "1 table" in words(first)
    world.restart(scope={"platforms": ["dbt"]})
    [baseline] = change(world)
    assert "now watching more" in words(baseline) and "new_baseline" in words(world.command("unposted"))
    assert len(change(world, 60)) == 1
    world.restart(scope={"names": ["orders"]})
    assert world.sweep() == []


@pytest.mark.parametrize(("status", "at_sweep", "said"), [(401, 0, "token"), (503, 1, "cannot be read")])
def test_being_blind_is_said_once_and_so_is_the_recovery(world, monkeypatch, status, at_sweep, said):
    monkeypatch.setattr("connectors.datahub.transport._READ_ATTEMPTS", 1)
    world.hub.fail("scroll", status, times=3)
    posted = [world.sweep() for _ in range(3)]
    assert [len(own) for own in posted] == [n == at_sweep for n in range(3)]
    assert said in words(posted[at_sweep][0])
    back, card = change(world)
    assert "again" in words(back) and "amount >= 50" in words(card) and world.sweep() == []


def test_a_restricted_attribute_is_told_once_its_model_comes_into_scope(make_world):
    world = make_world(policy={"packs": ["ecoa"]}, scope={"names": ["orders"]})
    world.sweep([*PEOPLE, *features("segment"), *version(1)])
    assert world.sweep(version(1, "segment")) == []
    world.restart(scope={})
    world.wait(hours=1)
    assert len(policy_cards(world.sweep())) == 1
