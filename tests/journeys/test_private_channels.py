"""What is routed to a private channel is shown to its members and to nobody else."""

import json
import re
import threading
from datetime import timedelta

import pytest

from sandbox.slack import APPROVER, CHANNEL, FINANCE_CHANNEL, GROUP_DM, MEMBER, SECOND_APPROVER, LocalSlack
from sandbox.story.lending import Lending
from sandbox.story.records import dbt_model
from sandbox.story.shop import TEAM
from tests.journeys.test_metric_episode import REVENUE
from tests.journeys.world import buttons, until, words

BOT = LocalSlack.bot_user_id
FIGURE = re.compile(r"\$\d")
QUESTIONS = ("why Revenue", "history orders", "history stg_orders", "risk", "open", "unposted", "snoozes")


def trade(world, days):
    for _ in range(days):
        world.shop.trade(world.now.date())
        world.wait(days=1)


def shop_with(make_world, private_kind, members=(APPROVER, BOT), **settings):
    """Findings of one kind go to a private channel, which only the first approver is in."""
    routes = [{"channel": FINANCE_CHANNEL, "kinds": [private_kind]}]
    world = make_world(metrics=[REVENUE], routes=routes, **settings)
    world.slack.make_private(FINANCE_CHANNEL, members)
    trade(world, 45)
    world.sweep(world.shop.catalog())
    world.read_metrics()
    return world


def break_revenue(world):
    world.shop.most_items = 20
    world.sweep(world.shop.catalog())
    trade(world, 1)
    world.wait(hours=12)
    world.read_metrics()


def home(world, user):
    assert world.slack.open_home(user).ok
    world.deliver()
    return json.dumps(world.slack.home(user))


def all_answers(world, user):
    return json.dumps([world.command(question, user) for question in QUESTIONS]) + home(world, user)


def answer_in(world, channel, text):
    asked = world.slack.say(APPROVER, f"@Headwater {text}", channel)
    world.deliver()
    return json.dumps([*world.slack.messages(channel, asked["ts"]), world.slack.messages(channel)[-1]])


@pytest.mark.parametrize("decision", ["none", "Snooze", "Confirm"])
def test_only_members_of_its_channel_are_told_a_metrics_figures(make_world, decision):
    world = shop_with(make_world, "metric")
    break_revenue(world)
    [card] = world.slack.messages(FINANCE_CHANNEL)
    if decision != "none":
        world.click(APPROVER, card, decision)
        world.submit(APPROVER, {"note": "We lost $9"} | ({"cause": "1"} if decision == "Confirm" else {}))
    assert "Revenue fell to $" in all_answers(world, APPROVER)
    for user in (MEMBER, SECOND_APPROVER):
        assert not FIGURE.search(all_answers(world, user))
    assert "private channel" in words(world.command("why Revenue", MEMBER))
    assert "private channel" in words(world.command("history orders", MEMBER))


def test_a_member_who_asks_in_front_of_others_is_not_answered_with_them(make_world):
    world = shop_with(make_world, "metric")
    break_revenue(world)
    for question in ("why Revenue", "history orders", "open"):
        for channel in (CHANNEL, GROUP_DM):
            answer = answer_in(world, channel, question)
            assert "private channel" in answer and not FIGURE.search(answer)
        for channel in (FINANCE_CHANNEL, world.slack.dm(APPROVER)):
            assert "Revenue fell to $" in answer_in(world, channel, question)


def test_someone_who_leaves_the_channel_or_whom_slack_will_not_vouch_for_is_told_nothing(make_world):
    world = shop_with(make_world, "metric", members=(APPROVER, MEMBER, BOT))
    break_revenue(world)
    assert FIGURE.search(words(world.command("why Revenue", MEMBER)))
    world.slack.make_private(FINANCE_CHANNEL, (APPROVER, BOT))
    world.wait(seconds=30)
    assert not FIGURE.search(words(world.command("why Revenue", MEMBER)))
    world.wait(seconds=30)
    world.slack.fail("conversations.members", "ratelimited", status=429)
    assert not FIGURE.search(words(world.command("why Revenue", APPROVER)))


def test_a_finding_is_private_before_it_has_been_routed(make_world):
    world = shop_with(make_world, "metric")
    world.shop.most_items = 20
    trade(world, 1)
    world.wait(hours=12)
    world.bot.reconciler.observe(world.bot.metrics)
    for user in (MEMBER, APPROVER):
        assert world.slack.command(user, "why Revenue").ok
    world.bot.questions.answer_waiting()
    world.deliver()
    assert FIGURE.search(world.whispered(APPROVER)) and not FIGURE.search(world.whispered(MEMBER))


@pytest.mark.parametrize("private_kind", ["metric", "proxy"])
def test_a_public_card_gives_no_amount_from_a_private_metric(make_world, private_kind):
    world = shop_with(make_world, private_kind)
    world.shop.most_items = 20
    [card] = world.sweep(world.shop.catalog())
    assert ("the median of Revenue" in words(card)) == (private_kind != "metric")
    if private_kind == "metric":
        world.click(MEMBER, card, "Details")
        assert not FIGURE.search(json.dumps([card, world.slack.modal(MEMBER)]))


def test_a_private_change_is_a_suspect_and_a_risk_without_being_quoted(make_world):
    world = shop_with(make_world, "change")
    break_revenue(world)
    quoted = "items <= 20"
    card = world.slack.messages()[-1]
    assert "stg_orders: a change that went to a private channel" in words(card)
    world.click(SECOND_APPROVER, card, "Confirm")
    world.click(MEMBER, card, "Details")
    seen = [card, world.slack.modal(SECOND_APPROVER), world.slack.modal(MEMBER)]
    assert quoted not in json.dumps(seen) + all_answers(world, MEMBER)
    assert quoted in all_answers(world, APPROVER)
    chances = {re.search(r"\d+% churn_3", words(world.command("risk", who)))[0] for who in (MEMBER, APPROVER)}
    assert len(chances) == 1


def test_a_recall_that_starts_from_a_private_metric_does_not_quote_it(make_world):
    world = shop_with(make_world, "metric")
    break_revenue(world)
    for user in (MEMBER, APPROVER):
        world.slack.command(user, "recall orders")
    world.deliver()
    form = json.dumps(world.slack.modal(MEMBER))
    assert "private channel" in form and FIGURE.search(json.dumps(world.slack.modal(APPROVER)))
    world.submit(APPROVER, {})
    world.wait(seconds=2)
    world.deliver()
    assert "private channel" in words(world.slack.messages()[-1])
    assert not FIGURE.search(form + json.dumps(world.slack.messages()))


@pytest.mark.parametrize("method", ["conversations.info", "chat.postMessage"])
@pytest.mark.parametrize("code", ["team_added_to_org", "org_login_required", "a_code_of_tomorrow"])
def test_a_passing_refusal_delays_a_private_card_and_does_not_move_it(make_world, method, code):
    world = shop_with(make_world, "change")
    world.wait(minutes=1)
    world.shop.most_items = 20
    world.load(world.shop.catalog())
    world.bot.lineage.run()
    world.slack.fail(method, code)
    for _ in range(2):
        world.deliver()
        world.wait(minutes=1)
    assert len(world.slack.messages(FINANCE_CHANNEL)) == 1
    assert "stg_orders" not in json.dumps(world.slack.messages())


def test_a_card_whose_private_channel_lacks_the_bot_is_held_with_one_notice_and_no_figures(make_world):
    world = shop_with(make_world, "metric", members=[APPROVER])
    break_revenue(world)
    for _ in range(3):
        world.wait(minutes=10)
        world.deliver()
    [notice] = [message for message in world.slack.messages() if FINANCE_CHANNEL in json.dumps(message)]
    assert "nvite the bot" in words(notice) and not FIGURE.search(json.dumps(world.slack.messages()))
    assert "closed_channel" in words(world.command("unposted", MEMBER))

    world.slack.make_private(FINANCE_CHANNEL, (APPROVER, BOT))
    world.wait(minutes=1)
    world.deliver()
    [card] = world.slack.messages(FINANCE_CHANNEL)
    assert "Confirm" in buttons(card) and "any more" in words(world.slack.messages()[-1])


@pytest.mark.parametrize("trouble", ["bot removed", "shared", "route removed"])
def test_a_private_channels_digest_never_goes_to_the_main_one(make_world, trouble):
    world = shop_with(make_world, "change", quiet={"digest_from": "high"})
    world.bot.digest.run()
    world.shop.most_items = 20
    world.sweep(world.shop.catalog())
    if trouble == "bot removed":
        world.slack.make_private(FINANCE_CHANNEL, [APPROVER])
    elif trouble == "shared":
        world.slack.share(FINANCE_CHANNEL)
    else:
        world.restart(routes=[])
    for _ in range(2):
        world.now += timedelta(days=1)
        world.bot.digest.run()
        world.deliver()
        world.slack.make_private(FINANCE_CHANNEL, (APPROVER, BOT))
        world.slack.share(FINANCE_CHANNEL, False)
    assert "stg_orders" not in json.dumps(world.slack.messages())
    assert "stg_orders" in words(world.slack.messages(FINANCE_CHANNEL)[0])


def shop_with_an_unknown_asset(make_world):
    routes = [{"channel": FINANCE_CHANNEL, "owners": ["*"], "kinds": ["metric"]}]
    world = make_world(metrics=[{**REVENUE, "asset": "takings"}], routes=routes)
    world.slack.make_private(FINANCE_CHANNEL, (APPROVER, BOT))
    trade(world, 45)
    world.sweep(world.shop.catalog())
    world.read_metrics()
    return world


@pytest.mark.parametrize("way_out", ["the asset appears", "an approver posts it"])
def test_a_metric_whose_asset_is_unknown_waits_if_its_route_may_be_private(make_world, way_out):
    world = shop_with_an_unknown_asset(make_world)
    break_revenue(world)
    assert "held back" in words(world.slack.messages()[-1]) and world.slack.messages(FINANCE_CHANNEL) == []
    assert not FIGURE.search(json.dumps(world.slack.messages()) + all_answers(world, MEMBER))
    if way_out == "the asset appears":
        world.sweep([*world.shop.catalog(), *dbt_model("takings", {"amount": ""}, owner=TEAM)])
    else:
        world.click(APPROVER, world.command("unposted Revenue"), "Post its card")
    assert ["Confirm" in buttons(message) for message in world.slack.messages(FINANCE_CHANNEL)] == [True]
    assert not FIGURE.search(json.dumps(world.slack.messages()))


def test_a_metric_whose_asset_is_unknown_is_private_before_it_has_been_routed(make_world):
    world = shop_with_an_unknown_asset(make_world)
    world.shop.most_items = 20
    trade(world, 1)
    world.wait(hours=12)
    world.bot.reconciler.observe(world.bot.metrics)
    for question in ("why Revenue", "unposted Revenue"):
        assert world.slack.command(MEMBER, question).ok
    world.bot.questions.answer_waiting()
    world.bot.posts.run()
    world.click(MEMBER, world.slack.ephemerals(MEMBER)[-1], "Post its card")
    assert not FIGURE.search(world.whispered(MEMBER) + json.dumps(world.slack.messages()))
    assert "Revenue fell" in words(world.slack.messages(FINANCE_CHANNEL)[0])


def test_a_finding_that_was_never_posted_is_as_private_as_its_route(make_world):
    world = shop_with(make_world, "change")
    for most_items in (20, world.shop.most_items):
        world.shop.most_items = most_items
        world.sweep(world.shop.catalog())
    for question in ("history stg_orders", "unposted", "why orders"):
        assert "items <= 20" not in words(world.command(question, MEMBER))
    assert "items <= 20 became" in words(world.command("unposted"))


def test_an_audit_that_has_no_card_is_as_private_as_its_route(make_world):
    world = make_world(routes=[{"channel": FINANCE_CHANNEL, "kinds": ["leakage"]}])
    world.slack.make_private(FINANCE_CHANNEL, (APPROVER, BOT))
    for versions in (1, 2):
        world.sweep(Lending(False, versions=versions).catalog())
    world.click(APPROVER, world.slack.messages(FINANCE_CHANNEL)[-1], "Dismiss")
    world.submit(APPROVER, {"reason": "Known"})
    world.sweep(Lending(False, versions=3).catalog())
    seen = words(world.command("unposted", MEMBER)) + answer_in(world, CHANNEL, "audit credit_3")
    assert "learns from the future" not in seen and "private channel" in seen
    assert "learns from the future" in words(world.command("audit credit_3"))


def private_main_channel(make_world):
    world = make_world(metrics=[REVENUE], slack={"channel": FINANCE_CHANNEL})
    world.slack.make_private(FINANCE_CHANNEL, (APPROVER, BOT))
    trade(world, 45)
    world.sweep(world.shop.catalog())
    world.read_metrics()
    break_revenue(world)
    return world, world.slack.messages(FINANCE_CHANNEL)[-1]


def test_a_deleted_card_returns_to_its_private_channel_after_the_main_one_has_moved(make_world):
    world, card = private_main_channel(make_world)
    world.restart(slack={"channel": CHANNEL, "approvers": [APPROVER]})
    world.slack.delete(card)
    world.wait(minutes=10)
    world.bot.card_check.run()
    world.deliver()
    assert "Revenue fell" in words(world.slack.messages(FINANCE_CHANNEL)[-1])
    assert not FIGURE.search(json.dumps(world.slack.messages()))


def test_a_recall_keeps_the_evidence_that_its_own_channel_may_see(make_world):
    world, _ = private_main_channel(make_world)
    world.slack.command(APPROVER, "recall orders", FINANCE_CHANNEL)
    world.deliver()
    world.submit(APPROVER, {})
    world.wait(seconds=2)
    world.deliver()
    assert "First: Revenue" in words(world.slack.messages(FINANCE_CHANNEL)[-1])


def test_confirming_a_private_metrics_alert_writes_neither_its_name_nor_its_figures(make_world):
    world = shop_with(make_world, "metric")
    break_revenue(world)
    [card] = world.slack.messages(FINANCE_CHANNEL)
    assert "figures stay in this channel" in words(card)
    world.click(APPROVER, card, "Confirm")
    world.submit(APPROVER, {"cause": "1"})
    links = [world.hub.aspect(urn, "institutionalMemory") for urn in world.hub.urns("dataset")]
    assert len(world.incidents) == 1 and len(list(filter(None, links))) == 2
    assert not re.search(r"\$\d|Revenue", json.dumps([world.incidents, links]))
    world.click(APPROVER, world.current(card), "Undo")
    world.submit(APPROVER, {"reason": "Too soon"})
    assert "Not written" not in words(world.current(card)) and "Skipped" not in words(world.current(card))


def test_the_reason_for_snoozing_a_private_metric_stays_with_its_members(make_world):
    world = shop_with(make_world, "metric")
    world.slack.say(APPROVER, "@Headwater snooze Revenue for 2h: we are $10,500 short", FINANCE_CHANNEL)
    world.deliver()
    public = words(world.slack.messages()[-1]) + words(world.command("snoozes", MEMBER))
    assert public.count("a private metric") == 2 and "Revenue" not in public and not FIGURE.search(public)
    assert "$10,500" in words(world.command("snoozes"))


def test_slacks_silence_is_not_taken_for_a_private_channel(make_world):
    world = make_world(metrics=[REVENUE], routes=[{"channel": FINANCE_CHANNEL, "kinds": ["change"]}])
    trade(world, 45)
    world.sweep(world.shop.catalog())
    world.read_metrics()
    break_revenue(world)
    card = world.slack.messages()[-1]
    world.wait(minutes=1)
    world.slack.fail("conversations.info", "ratelimited", status=429)
    assert "Try again in a moment" in words(world.command("why Revenue"))
    world.click(APPROVER, card, "Confirm")
    world.bot.channels.forget(FINANCE_CHANNEL)
    world.slack.fail("conversations.info", "ratelimited", status=429)
    world.submit(APPROVER, {"cause": "1"})
    assert "private channel" not in words(world.current(card))
    world.wait(minutes=2)
    world.deliver()
    assert "Cause: stg_orders: the filter" in words(world.current(card))


def test_a_form_opens_at_once_and_is_filled_in_when_slack_is_slow(make_world, monkeypatch):
    world = shop_with(make_world, "proxy")
    world.shop.most_items = 20
    [card] = world.sweep(world.shop.catalog())
    world.wait(minutes=1)
    answers, channel_info = threading.Event(), world.bot.slack.channel_info
    monkeypatch.setattr(world.bot.slack, "channel_info", lambda one: answers.wait(60) and channel_info(one))
    assert world.slack.click(MEMBER, card, "Details").ok
    assert "One moment" in words(world.slack.modal(MEMBER))
    answers.set()
    until(lambda: world.deliver() or "At risk" in words(world.slack.modal(MEMBER)))
