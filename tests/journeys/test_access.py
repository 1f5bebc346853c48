"""Who is answered, and where: members, guests, sibling workspaces, group DMs and shared channels."""

import json

import pytest

from sandbox.slack import APPROVER, CHANNEL, DATA_TEAM, EXTERNAL, GROUP_DM, GUEST, MEMBER, SECOND_APPROVER
from sandbox.story.marts import Marts
from sandbox.story.records import dbt_model
from tests.journeys.world import buttons, words

REFUSED = "does not answer you"


def with_card(make_world, **options):
    world = make_world(**options)
    world.sweep(world.shop.catalog())
    world.shop.smallest_payment = 50
    return world, world.sweep(world.shop.catalog())[0]


@pytest.mark.parametrize("socket_mode", [False, True])
def test_a_guest_is_refused_everywhere(make_world, socket_mode):
    world, card = with_card(make_world, socket_mode=socket_mode)
    asked = world.slack.say(MEMBER, "@Headwater reach orders.amount")
    world.deliver()
    [answer] = world.slack.messages(thread_ts=asked["ts"])
    attempts = [
        *(
            lambda text=text: world.slack.command(GUEST, text)
            for text in ("risk", "incident orders", "recall")
        ),
        lambda: world.slack.say(GUEST, "@Headwater history stg_payments"),
        lambda: world.slack.say(GUEST, "why churn", world.slack.dm(GUEST)),
        *(lambda label=label: world.slack.click(GUEST, card, label) for label in buttons(card)),
        *(lambda label=label: world.slack.click(GUEST, answer, label) for label in buttons(answer)),
    ]
    for number, attempt in enumerate(attempts, 1):
        attempt()
        world.deliver()
        assert len(world.slack.ephemerals(GUEST)) == number and REFUSED in world.whispered(GUEST)
    assert world.slack.open_home(GUEST).ok and REFUSED in words(world.slack.home(GUEST))
    assert world.slack.modal(GUEST) is None and world.slack.files == [] and world.entries("decision") == []
    assert len(world.entries("finding_created")) == 2
    assert [message["user"] for message in world.slack.messages(world.slack.dm(GUEST))] == [GUEST]


@pytest.mark.parametrize(
    ("askers", "answered"),
    [
        (["members", "guests"], {APPROVER, SECOND_APPROVER, MEMBER, GUEST}),
        ([GUEST], {APPROVER, GUEST}),
        ([DATA_TEAM], {APPROVER, MEMBER}),
        ([], {APPROVER}),
    ],
)
def test_the_settings_say_who_besides_the_approvers_may_ask(make_world, askers, answered):
    world, _ = with_card(make_world, approvers=[APPROVER], slack={"askers": askers})
    people = (APPROVER, SECOND_APPROVER, MEMBER, GUEST)
    assert {user for user in people if "churn_3" in words(world.command("risk", user))} == answered


def test_an_owner_who_may_not_ask_still_decides(make_world):
    world = make_world(approvers=["owners"], slack={"askers": []})
    world.sweep(Marts(2).catalog())
    [card] = [new for new in world.sweep(Marts(2, 2).catalog()) if ": region_001: " in new["text"]]
    world.click(MEMBER, card, "Dismiss")
    world.submit(MEMBER, {"reason": "Planned"})
    assert "Dismissed" in words(world.current(card)) and REFUSED in words(world.command("risk", MEMBER))


def test_while_slack_will_not_say_who_is_who_the_stored_directory_does(world, card):
    world.slack.fail("users.info", "ratelimited", status=429, times=10)
    assert "churn_3" in words(world.command("risk", MEMBER))
    assert "Try again" in words(world.command("risk", GUEST))
    world.click(APPROVER, card, "Approve")
    assert len(world.incidents) == 1


def test_on_enterprise_grid_a_sibling_workspace_is_no_other_organisation(make_world):
    world = make_world()
    world.slack.move_to_sibling_workspace(SECOND_APPROVER)
    world.sweep(world.shop.catalog())
    world.shop.smallest_payment = 50
    [card] = world.sweep(world.shop.catalog())
    world.click(EXTERNAL, card, "Details")
    assert "another organisation" in world.whispered(EXTERNAL)
    world.click(SECOND_APPROVER, card, "Approve")
    assert len(world.incidents) == 1


def test_in_a_group_dm_a_mention_is_answered_and_other_talk_is_not(world):
    world.slack.say(MEMBER, "reach orders.amount", GROUP_DM)
    world.slack.say(MEMBER, "@Headwater reach orders.amount", GROUP_DM)
    world.deliver()
    *talk, answer = world.slack.messages(GROUP_DM)
    assert [message["user"] for message in talk] == [MEMBER, MEMBER] and "churn_3" in words(answer)


def test_someone_who_mentions_it_too_often_is_told_in_a_direct_message(make_world):
    world = make_world(slack={"questions_a_minute": 1})
    for _ in range(3):
        world.slack.say(MEMBER, "@Headwater help")
    world.deliver()
    [notice] = world.slack.messages(world.slack.dm(MEMBER))
    assert "skipping the rest" in words(notice)


@pytest.mark.parametrize("shared", ["before the click", "before the delivery"])
def test_a_button_on_an_old_answer_publishes_nothing_once_the_channel_is_shared(world, shared):
    world.sweep([*world.shop.catalog(), *dbt_model("refunds", {"order_date": ""})])
    threads = [world.slack.say(MEMBER, f"@Headwater reach {name}")["ts"] for name in ("ordrs", "orders")]
    world.deliver()
    before = [world.slack.messages(thread_ts=ts) for ts in threads]
    world.slack.share(CHANNEL, shared == "before the click")
    for [answer] in before:
        assert world.slack.click(MEMBER, answer, "ask" if answer is before[0][0] else "csv").ok
    world.bot.questions.answer_waiting()
    if shared == "before the delivery":
        world.slack.share(CHANNEL)
        world.wait(seconds=30)
    world.deliver()
    assert [world.slack.messages(thread_ts=ts) for ts in threads] == before and world.slack.files == []
    if shared == "before the click":
        assert json.dumps(world.slack.ephemerals(MEMBER)).count("another organisation") >= 2


def test_oauth_credentials_in_the_environment_do_not_stop_a_click(make_world, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("SLACK_CLIENT_ID", "1.2")
    monkeypatch.setenv("SLACK_CLIENT_SECRET", "made-up")
    world, card = with_card(make_world)
    world.click(APPROVER, card, "Approve")
    assert len(world.incidents) == 1
