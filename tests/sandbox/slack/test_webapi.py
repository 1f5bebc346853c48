import pytest
import requests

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
    NotPossible,
)
from tests.sandbox.slack.kit import PNG, rich, section


def test_tokens_and_scopes_are_checked(start):
    rig = start(scopes=["chat:write", "users:read"])
    assert rig.client.auth_test()["user_id"] == rig.slack.bot_user_id
    for token, error in [
        (None, "not_authed"),
        ("xoxb-0", "invalid_auth"),
        (rig.slack.app_token, "not_allowed_token_type"),
    ]:
        assert rig.refusal(rig.client_with(token).auth_test)["error"] == error
    refused = rig.refusal(rig.client.conversations_history, channel=CHANNEL)
    assert (refused["error"], refused["needed"]) == ("missing_scope", "channels:history")
    assert "email" not in rig.client.users_info(user=MEMBER)["user"]["profile"]


@pytest.mark.filterwarnings("ignore:The top-level `text` argument is missing")
def test_a_refused_post_names_its_reason_and_leaves_nothing(rig):
    for error, arguments in {
        "not_in_channel": {"channel": OTHER_CHANNEL},
        "channel_not_found": {"channel": "C0MISSING"},
        "no_text": {"text": ""},
        "invalid_blocks_format": {"blocks": "[{"},
        "msg_blocks_too_long": {"blocks": [section("x" * 3000)] * 5},
        "invalid_blocks": {"blocks": [section("")]},
    }.items():
        refused = rig.refusal(rig.client.chat_postMessage, **{"channel": CHANNEL, "text": "Hi"} | arguments)
        assert refused["error"] == rig.slack.calls[-1].error == error
    assert "/blocks/0/text/text" in refused["response_metadata"]["messages"][0]
    assert rig.refusal(rig.client.blocks_validate, blocks=[section("")])["error"] == "invalid_blocks"
    assert rig.client.blocks_validate(blocks=[section("Hi")])["ok"]
    assert rig.slack.messages() == []


def test_an_update_keeps_metadata_drops_omitted_blocks_and_has_its_own_refusals(rig):
    metadata = {"event_type": "finding", "event_payload": {"key": "k1"}}
    target = {
        "channel": CHANNEL,
        "ts": rig.post(rich({"type": "text", "text": "Hi"}), metadata=metadata)["ts"],
    }
    update = rig.client.chat_update
    assert rig.refusal(update, **target, text="x" * 4001)["error"] == "msg_too_long"
    assert rig.refusal(update, **target, text="x", blocks=[section("x")])["error"] == "block_mismatch"
    theirs = rig.slack.say(MEMBER, "Mine")["ts"]
    assert rig.refusal(update, channel=CHANNEL, ts=theirs, text="x")["error"] == "cant_update_message"
    update(**target, text="Bare")
    message = rig.slack.messages()[0]
    assert message["metadata"] == metadata and "edited" in message and "blocks" not in message


def test_metadata_with_a_dot_is_dropped_while_the_post_succeeds(rig):
    metadata = {"event_type": "a.b", "event_payload": {}}
    posted = rig.client.chat_postMessage(channel=CHANNEL, text="Hi", metadata=metadata)
    assert posted["warning"] == "invalid_metadata_schema" and "metadata" not in posted["message"]


def test_history_pages_newest_first_without_replies_or_ephemerals(rig):
    stamps = [rig.post(metadata={"event_type": "e", "event_payload": {"n": n}})["ts"] for n in range(4)]
    reply = rig.post(thread_ts=stamps[0])
    rig.client.chat_postEphemeral(channel=CHANNEL, user=MEMBER, text="Psst")
    pages = rig.client.conversations_history(
        channel=CHANNEL, oldest=stamps[0], limit=2, include_all_metadata=True
    )
    assert [[item["metadata"]["event_payload"]["n"] for item in page["messages"]] for page in pages] == [
        [3, 2],
        [1],
    ]
    parent, answer = rig.client.conversations_replies(channel=CHANNEL, ts=stamps[0])["messages"]
    assert (parent["reply_count"], answer["ts"]) == (1, reply["ts"])
    assert "event_payload" not in parent["metadata"]


def test_a_burst_of_posts_is_limited_per_channel_until_retry_after(rig):
    rig.slack.fail("auth.test", "ratelimited", status=429, retry_after=7)
    assert rig.refusal(rig.client.auth_test).headers["retry-after"] == "7"
    refused = rig.refusal(lambda: [rig.post() for _ in range(30)])
    assert (refused.status_code, refused["error"]) == (429, "ratelimited")
    assert len(rig.slack.messages()) >= 10
    rig.client.chat_postMessage(channel=rig.slack.dm(MEMBER), text="Elsewhere")
    rig.slack.advance(int(refused.headers["retry-after"]))
    rig.post()


def test_rate_limits_can_be_switched_off(start):
    rig = start(rate_limits=False)
    assert len({rig.post()["ts"] for _ in range(30)}) == 30


def test_restricted_history_gives_fifteen_messages_once_a_minute(start):
    rig = start(restricted_history=True)
    for _ in range(16):
        rig.slack.say(MEMBER, "Hi")
    assert len(rig.client.conversations_history(channel=CHANNEL, limit=200)["messages"]) == 15
    assert rig.refusal(rig.client.conversations_history, channel=CHANNEL).status_code == 429


def test_a_fault_after_commit_reports_failure_for_a_post_that_landed(rig):
    rig.slack.fail("chat.postMessage", status=500)
    rig.slack.fail("chat.postMessage", "fatal_error", after_commit=True)
    assert rig.refusal(rig.post).status_code == 500 and rig.slack.messages() == []
    assert rig.refusal(rig.post)["error"] == "fatal_error" and len(rig.slack.messages()) == 1
    rig.post()
    assert [call.ok for call in rig.slack.calls[-3:]] == [False, False, True]
    with pytest.raises(NotPossible, match="no method"):
        rig.slack.fail("chat_postMessage")


def test_only_live_mentions_count_as_pings(rig):
    rig.post(
        section("&lt;!channel&gt; @here", verbatim=True), rich({"type": "text", "text": "<!here> @here"})
    )
    rig.client.chat_postMessage(channel=CHANNEL, text="@channel")
    assert rig.slack.pings == []
    card = rig.post(section("@here"), rich({"type": "user", "user_id": APPROVER}))
    rig.client.chat_update(channel=CHANNEL, ts=card["ts"], text=f"<@{APPROVER}> <!everyone>")
    assert rig.slack.pings == ["@here", APPROVER, "@everyone"]


def test_an_upload_is_shared_in_a_thread_or_kept_for_an_image_block(start):
    rig = start(file_processing_seconds=30)
    parent = rig.post()["ts"]
    table = rig.client.files_upload_v2(content="a,b", filename="rows.csv", channel=CHANNEL, thread_ts=parent)[
        "file"
    ]
    chart = rig.client.files_upload_v2(content=PNG, filename="chart.png")["file"]
    assert rig.slack.messages(thread_ts=parent)[0]["files"][0]["name"] == "rows.csv"
    assert [file.content for file in rig.slack.files] == [b"a,b", PNG]
    assert rig.client.files_info(file=chart["id"])["file"]["mimetype"] == "image/png"
    assert requests.get(table["url_private"]).headers["content-disposition"].startswith("attachment")
    assert (
        rig.refusal(rig.client.files_completeUploadExternal, files=[{"id": chart["id"]}])["error"]
        == "file_not_found"
    )

    def show(file):
        return rig.post({"type": "image", "alt_text": "Chart", "slack_file": {"id": file["id"]}})

    assert rig.refusal(show, file=chart)["error"] == "invalid_blocks"
    rig.slack.advance(30)
    assert show(chart)["blocks"][0]["slack_file"] == {"id": chart["id"]}
    assert rig.refusal(show, file=table)["error"] == "invalid_blocks"


def test_people_and_channels_can_be_looked_up(rig):
    rig.slack.share(CHANNEL)
    assert rig.client.users_lookupByEmail(email="oncall@example.com")["user"]["id"] == APPROVER
    assert (
        rig.refusal(rig.client.users_lookupByEmail, email="partner@example.com")["error"] == "users_not_found"
    )
    assert rig.client.users_info(user=EXTERNAL)["user"]["team_id"] != rig.client.auth_test()["team_id"]
    assert EXTERNAL not in [user["id"] for user in rig.client.users_list()["members"]]
    assert rig.client.conversations_open(users=[MEMBER])["channel"]["id"] == rig.slack.dm(MEMBER)
    assert rig.client.conversations_info(channel=CHANNEL)["channel"]["is_ext_shared"]
    assert not rig.client.conversations_info(channel=OTHER_CHANNEL)["channel"]["is_member"]


def test_user_groups_list_their_members_only_when_asked_and_can_be_pinged(start):
    rig = start()
    groups = rig.client.usergroups_list()["usergroups"]
    assert [(group["handle"], "users" in group) for group in groups] == [
        ("data-team", False),
        ("ml-team", False),
    ]
    assert rig.client.usergroups_list(include_users=True)["usergroups"][0]["users"] == [APPROVER, MEMBER]
    rig.slack.set_group(ML_TEAM, [MEMBER])
    assert rig.client.usergroups_users_list(usergroup=ML_TEAM)["users"] == [MEMBER]
    assert rig.refusal(rig.client.usergroups_users_list, usergroup="S0NONE")["error"] == "no_such_subteam"
    assert rig.refusal(start(scopes=[]).client.usergroups_list)["needed"] == "usergroups:read"
    with pytest.raises(NotPossible):
        rig.slack.set_group(ML_TEAM, [EXTERNAL])

    rig.post(rich({"type": "usergroup", "usergroup_id": DATA_TEAM}), section("@ml-team"))
    assert rig.slack.pings == [DATA_TEAM, ML_TEAM]


def test_a_channel_can_be_shared_and_unshared(rig):
    def shared(channel):
        return rig.client.conversations_info(channel=channel)["channel"]["is_ext_shared"]

    rig.slack.share(FINANCE_CHANNEL)
    assert (shared(FINANCE_CHANNEL), shared(ML_CHANNEL)) == (True, False)
    rig.slack.share(FINANCE_CHANNEL, shared=False)
    assert not shared(FINANCE_CHANNEL)


def test_an_external_person_is_not_listed_and_shows_no_address(rig):
    assert EXTERNAL not in [user["id"] for user in rig.client.users_list()["members"]]
    user = rig.client.users_info(user=EXTERNAL)["user"]
    assert user["team_id"] != rig.client.auth_test()["team_id"]
    assert "email" not in user["profile"]
