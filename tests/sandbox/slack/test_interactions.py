import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from slack_sdk import WebhookClient

from sandbox.slack import APPROVER, CHANNEL, EXTERNAL, MEMBER, OTHER_CHANNEL, SECOND_APPROVER, NotPossible
from tests.sandbox.slack.kit import actions, button, field, modal, options, section, select


def record(register):
    """Register a listener that acks, and return the bodies it receives."""
    bodies = []

    def listener(ack, body):
        bodies.append(body)
        ack()

    register(listener)
    return bodies


def open_modal(rig, view):
    @rig.bolt.command("/headwater")
    def show(ack, body, client):
        client.views_open(trigger_id=body["trigger_id"], view=view)
        ack()

    assert rig.slack.command(APPROVER, "").ok


def test_a_click_on_an_old_copy_carries_the_old_value_and_the_clickers_team(rig, mode):
    clicks = record(rig.connect(mode).bolt.action("approve"))
    old = rig.post(actions(button("Approve", value="v1")))
    rig.client.chat_update(channel=CHANNEL, ts=old["ts"], text="Decided")

    assert rig.slack.click(EXTERNAL, old, "Approve").ok

    [body] = clicks
    assert body["actions"][0]["value"] == "v1"
    assert body["container"]["message_ts"] == body["message"]["ts"] == old["ts"]
    assert body["user"]["team_id"] != body["team"]["id"]
    with pytest.raises(NotPossible, match="no 'Approve'"):
        rig.slack.click(APPROVER, rig.slack.messages()[0], "Approve")


def test_two_people_can_click_at_once(rig, mode):
    both_inside = threading.Barrier(2, timeout=2)

    @rig.connect(mode).bolt.action("approve")
    def approve(ack):
        both_inside.wait()
        ack()

    card = rig.post(section("x" * 2900), actions(button("Approve")))
    with ThreadPoolExecutor() as pool:
        acks = pool.map(lambda user: rig.slack.click(user, card, "Approve"), [APPROVER, SECOND_APPROVER])
    assert [ack.ok for ack in acks] == [True, True]


def test_a_menu_is_used_by_its_placeholder_or_by_an_options_label(rig):
    clicks = record(rig.connect().bolt.action("snooze"))
    card = rig.post(actions(select("Snooze", "One day", "One week")))
    rig.slack.click(APPROVER, card, "Snooze", option="one_day")
    rig.slack.click(APPROVER, card, "One week")
    assert [body["actions"][0]["selected_option"]["value"] for body in clicks] == ["one_day", "one_week"]


def test_a_slow_listener_misses_the_ack_and_still_runs(start, mode):
    rig = start(ack_seconds=0.1).connect(mode)
    finished = threading.Event()

    @rig.bolt.action("approve")
    def approve(ack):
        time.sleep(0.25)
        ack()
        finished.set()

    ack = rig.slack.click(APPROVER, rig.post(actions(button("Approve"))), "Approve")
    assert (ack.ok, ack.error) == (False, "operation_timeout")
    assert finished.wait(2)


def test_a_response_url_overwrites_the_card_unless_told_not_to_and_runs_out(rig):
    clicks = record(rig.connect().bolt.action("approve"))
    card = rig.post(actions(button("Approve")))
    rig.slack.click(MEMBER, card, "Approve")
    rig.slack.click(MEMBER, card, "Approve")
    first, second = (WebhookClient(body["response_url"]) for body in clicks)

    first.send(text="Not yours to approve", replace_original=False)
    assert [message["text"] for message in rig.slack.ephemerals(MEMBER)] == ["Not yours to approve"]
    assert rig.slack.ephemerals(APPROVER) == []
    assert rig.slack.messages() == [card]

    assert [first.send(text="Replaced").status_code for _ in range(5)] == [200, 200, 200, 200, 404]
    assert rig.slack.messages()[0]["text"] == "Replaced"
    rig.slack.advance(1801)
    assert "expired_url" in second.send(text="Late").body


def test_a_click_on_an_ephemeral_message_has_no_message(rig):
    clicks = record(rig.connect().bolt.action("more"))
    rig.client.chat_postEphemeral(channel=CHANNEL, user=MEMBER, text="Hi", blocks=[actions(button("More"))])
    [private] = rig.slack.ephemerals(MEMBER)
    rig.slack.click(MEMBER, private, "More")
    assert clicks[0]["container"]["is_ephemeral"] and "message" not in clicks[0]
    with pytest.raises(NotPossible, match="cannot see"):
        rig.slack.click(APPROVER, private, "More")


def test_a_trigger_works_once_and_for_three_seconds(rig):
    commands = record(rig.connect().bolt.command("/headwater"))
    rig.slack.command(APPROVER, "")
    rig.slack.command(APPROVER, "")
    first, second = (body["trigger_id"] for body in commands)
    rig.client.views_open(trigger_id=first, view=modal())
    assert (
        rig.refusal(rig.client.views_open, trigger_id=first, view=modal())["error"] == "exchanged_trigger_id"
    )
    rig.slack.advance(3.1)
    assert (
        rig.refusal(rig.client.views_open, trigger_id=second, view=modal())["error"] == "expired_trigger_id"
    )


def test_a_modal_stays_open_until_its_inputs_satisfy_slack_and_the_app(rig, mode):
    received = []

    @rig.connect(mode).bolt.view("form")
    def save(ack, view):
        received.append(view["state"]["values"])
        if view["state"]["values"]["note"]["value"]["value"] == "?":
            ack(response_action="errors", errors={"note": "Say more"})
        else:
            ack()

    cause = field("cause", "radio_buttons", options=options("Real", "False alarm"))
    open_modal(rig, modal(field("note"), cause, field("until", "datepicker", optional=True)))

    missing = rig.slack.submit(APPROVER, {"cause": "real"})
    assert not missing.ok and list(missing.body["errors"]) == ["note"] and received == []
    assert rig.slack.submit(APPROVER, {"note": "?", "cause": "real"}).body["errors"] == {"note": "Say more"}
    assert rig.slack.submit(APPROVER, {"note": "a < b", "cause": "False alarm"}).ok
    assert rig.slack.modal(APPROVER) is None
    assert received[-1]["note"]["value"] == {"type": "plain_text_input", "value": "a < b"}
    assert received[-1]["cause"]["value"]["selected_option"]["value"] == "false_alarm"
    assert received[-1]["until"]["value"]["selected_date"] is None


def test_modals_stack_three_deep_and_closing_returns_to_the_one_below(rig):
    rig.connect().bolt.view("form")(lambda ack: ack(response_action="push", view=modal(title="Next")))
    closed = record(rig.bolt.view_closed("form"))
    open_modal(rig, modal(title="First", notify_on_close=True))
    assert [rig.slack.submit(APPROVER).error for _ in range(3)] == [None, None, "push_limit_reached"]
    rig.slack.close(APPROVER)
    rig.slack.close(APPROVER)
    assert rig.slack.modal(APPROVER)["title"]["text"] == "First" and closed == []
    rig.slack.close(APPROVER)
    assert len(closed) == 1


def test_a_view_update_with_a_stale_hash_is_refused(rig):
    open_modal(rig.connect(), modal(section("Loading")))
    view = rig.slack.modal(APPROVER)
    update = {"view_id": view["id"], "hash": view["hash"], "view": modal(section("Ready"))}
    rig.client.views_update(**update)
    assert rig.slack.modal(APPROVER)["blocks"][0]["text"]["text"] == "Ready"
    assert rig.refusal(rig.client.views_update, **update)["error"] == "hash_conflict"


def test_a_click_on_home_names_no_channel(rig):
    @rig.connect().bolt.event("app_home_opened")
    def home(event, client):
        client.views_publish(
            user_id=event["user"], view={"type": "home", "blocks": [actions(button("Open"))]}
        )

    clicks = record(rig.bolt.action("open"))
    rig.slack.open_home(MEMBER)
    rig.slack.click(MEMBER, rig.slack.home(MEMBER), "Open")
    assert clicks[0]["container"]["type"] == "view"
    assert not {"channel", "message", "response_url"} & clicks[0].keys()
    assert rig.slack.home(APPROVER) is None


def test_a_commands_ack_is_shown_privately_even_where_the_bot_is_no_member(rig, mode):
    rig.connect(mode).bolt.command("/headwater")(lambda ack, command: ack(command["text"]))
    ack = rig.slack.command(MEMBER, "reach orders.id & more", OTHER_CHANNEL)
    assert ack.body == {"text": "reach <http://orders.id|orders.id> &amp; more"}
    assert [message["channel"] for message in rig.slack.ephemerals(MEMBER)] == [OTHER_CHANNEL]
    assert rig.slack.messages(OTHER_CHANNEL) == []


def test_a_command_answered_with_unsound_blocks_fails(rig):
    rig.connect().bolt.command("/headwater")(lambda ack: ack(text="Hi", blocks=[section("")]))
    assert rig.slack.command(MEMBER, "").error.startswith("invalid_blocks")
    assert rig.slack.ephemerals(MEMBER) == []


def test_commands_never_arrive_from_threads_or_from_another_team(rig):
    commands = record(rig.connect().bolt.command("/headwater"))
    assert not rig.slack.command(MEMBER, "help", thread_ts=rig.post()["ts"]).ok
    assert not rig.slack.command(EXTERNAL, "help").ok
    assert commands == []
