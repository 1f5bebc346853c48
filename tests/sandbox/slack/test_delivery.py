import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from sandbox.slack import MEMBER, OTHER_CHANNEL, LocalSlack, NotPossible
from sandbox.slack.markup import as_delivered


@pytest.mark.parametrize(
    ("typed", "delivered"),
    [
        ("@Headwater a < b & c", "<@U0HEADWATER> a &lt; b &amp; c"),
        ("@On-call (approver), @here", "<@U0APPROVER>, <!here>"),
        ("<@U0HEADWATER> @headwaters", "&lt;@U0HEADWATER&gt; @headwaters"),
        ("why `orders.id`?", "why `<http://orders.id|orders.id>`?"),
        ("orders.amount orders.id_hash", "orders.amount orders.id_hash"),
        ("ask a@example.com in #general", "ask <mailto:a@example.com|a@example.com> in <#C0GENERAL|general>"),
        ("see https://example.com/?a=1&b=2.", "see <https://example.com/?a=1&amp;b=2>."),
    ],
)
def test_typed_text_is_rewritten_on_its_way_to_the_app(typed, delivered):
    assert as_delivered(typed) == delivered


def test_the_app_hears_mentions_where_it_is_a_member_and_every_direct_message(rig, mode):
    heard = []
    for kind in ("app_mention", "message"):
        rig.bolt.event(kind)(lambda event: heard.append((event["type"], event.get("thread_ts"))))
    rig.connect(mode)
    chatter = rig.slack.say(MEMBER, "Nothing for the bot")
    rig.slack.say(MEMBER, "@Headwater hello", OTHER_CHANNEL)
    rig.slack.say(MEMBER, "@Headwater why?", thread_ts=chatter["ts"])
    rig.slack.say(MEMBER, "@Headwater hello", rig.slack.dm(MEMBER))
    assert heard == [("app_mention", chatter["ts"]), ("message", None)]


def test_a_repeated_delivery_has_the_same_event_id(rig, mode):
    seen = []
    rig.connect(mode).bolt.event("app_mention")(lambda body: seen.append(body["event_id"]))
    rig.slack.say(MEMBER, "@Headwater hello", deliveries=2)
    assert len(seen) == 2 and seen[0] == seen[1]
    assert len(rig.slack.messages()) == 1


def test_an_event_that_is_never_acked_is_retried_three_times(start, mode):
    # Over HTTP the failure is an answer, which a busy machine must be given the time to send.
    rig = start(ack_seconds=0.2 if mode == "socket" else 3, retry_delays=(0, 0.01, 0.01)).connect(mode)
    attempts = []

    @rig.bolt.event("app_mention")
    def broken(request):
        attempts.append([request.headers.get(f"x-slack-retry-{name}", [""])[0] for name in ("num", "reason")])
        raise RuntimeError("the database is down")

    rig.slack.say(MEMBER, "@Headwater hello")
    rig.wait_for(lambda: len(attempts) == 4)
    reason = {"socket": "http_timeout", "http": "http_error"}[mode]
    assert attempts[1:] == [["1", reason], ["2", reason], ["3", reason]]


def test_the_sdk_reconnects_when_told_to(rig):
    rig.bolt.command("/headwater")(lambda ack: ack("Here"))
    assert rig.slack.command(MEMBER, "").error == "connection_failed"
    assert rig.connect().slack.connected
    rig.slack.disconnect()
    rig.wait_for(lambda: rig.slack.connected)
    assert [call.method for call in rig.slack.calls].count("apps.connections.open") == 2


def test_each_payload_goes_to_one_connection_and_a_ticket_works_once(rig):
    urls = [rig.client.apps_connections_open(app_token=rig.slack.app_token)["url"] for _ in range(2)]
    with (
        connect(urls[0], proxy=None) as first,
        connect(urls[1], proxy=None) as second,
        ThreadPoolExecutor() as pool,
    ):
        assert [json.loads(socket.recv(2))["num_connections"] for socket in (first, second)] == [1, 2]
        acks = pool.map(lambda text: rig.slack.command(MEMBER, text), ["one", "two"])
        for socket in (first, second):
            envelope = json.loads(socket.recv(2))
            reply = {"text": envelope["payload"]["text"]}
            socket.send(json.dumps({"envelope_id": envelope["envelope_id"], "payload": reply}))
        assert [ack.body["text"] for ack in acks] == ["one", "two"]
    with pytest.raises(InvalidStatus):
        connect(urls[0], proxy=None)


def test_a_request_url_off_loopback_is_refused_when_it_is_set():
    slack = LocalSlack()
    with pytest.raises(NotPossible, match="loopback"):
        slack.request_url = "http://app.invalid/slack/events"
    assert slack.request_url is None
