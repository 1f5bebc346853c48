"""Makes the same Web API calls to the local Slack and to `emulate`, and lists where the answers differ.

npm install --prefix FOLDER --save-exact emulate@0.12.2   # Needs Node 24.
python -m bench.emulate_check FOLDER/node_modules/.bin/emulate
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from slack_bolt import App
from slack_bolt.adapter.socket_mode import SocketModeHandler
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

from sandbox.serving import HOST, serve
from sandbox.slack import APPROVER, CHANNEL, OTHER_CHANNEL, LocalSlack
from sandbox.slack.webapi import ALL_SCOPES
from tests.postgres import free_port

_EMAIL = "oncall@example.com"
_NO_TS = "1000000000.000001"
_METADATA = {"event_type": "headwater_post", "event_payload": {"key": "k"}}
_SECTION = {"type": "section", "block_id": "b", "text": {"type": "plain_text", "text": "A card"}}
_MODAL = {"type": "modal", "title": {"type": "plain_text", "text": "Form"}, "blocks": [_SECTION]}
_HOME = {"type": "home", "blocks": [_SECTION]}


@dataclass(frozen=True)
class Peer:
    client: WebClient
    narrow: WebClient  # Its token has only `commands`.
    channel: str
    unjoined: str
    user: str
    trigger: Callable[[], str]


def _client(url: str, token: str | None) -> WebClient:
    return WebClient(token, base_url=f"{url}/api/", retry_handlers=[])


@contextmanager
def sandbox() -> Iterator[Peer]:
    slack, narrow, triggers = LocalSlack(rate_limits=False), LocalSlack(scopes=["commands"]), []

    def on_command(ack: Callable[[], None], command: dict[str, str]) -> None:
        triggers.append(command["trigger_id"])
        ack()

    def trigger() -> str:
        slack.command(APPROVER, "help")
        return triggers.pop()

    with serve(slack.app) as url, serve(narrow.app) as narrow_url:
        client = _client(url, slack.bot_token)
        app = App(client=client, request_verification_enabled=False)
        app.command("/headwater")(on_command)
        handler = SocketModeHandler(app, slack.app_token, web_client=client)
        handler.client.proxy = None
        handler.connect()
        try:
            yield Peer(
                client, _client(narrow_url, narrow.bot_token), CHANNEL, OTHER_CHANNEL, APPROVER, trigger
            )
        finally:
            handler.close()


@contextmanager
def emulate(program: Path) -> Iterator[Peer]:
    bot = {"user": "headwater", "type": "bot", "bot_id": "B0HEADWATER"}
    seed = {
        "strict_scopes": True,
        "users": [{"name": "headwater"}, {"name": "oncall", "email": _EMAIL}],
        "channels": [{"name": "data-alerts"}],
        "tokens": [
            {"token": "xoxb-wide", "scopes": ALL_SCOPES, **bot},
            {"token": "xoxb-narrow", "scopes": ["commands"], **bot},
            {"token": "xoxp-person", "user": "oncall", "scopes": ["channels:manage", "channels:write"]},
        ],
    }
    port = free_port()
    url = f"http://{HOST}:{port}"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "seed.json").write_text(json.dumps({"slack": seed}))
        flags = ["--service", "slack", "--host", HOST, "--port", str(port), "--base-url", url]
        command = [program.absolute(), "start", *flags, "--seed", "seed.json"]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
            try:
                client = _client(url, "xoxb-wide")
                _await(client, process)
                channels = {found["name"]: found["id"] for found in client.conversations_list()["channels"]}
                unjoined = _client(url, "xoxp-person").conversations_create(name="elsewhere")["channel"]["id"]
                user = client.users_lookupByEmail(email=_EMAIL)["user"]["id"]

                def trigger() -> str:
                    return client.api_call("views.generateTriggerId", json={"user_id": user})["trigger_id"]

                yield Peer(
                    client, _client(url, "xoxb-narrow"), channels["data-alerts"], unjoined, user, trigger
                )
            finally:
                process.terminate()


def _await(client: WebClient, process: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + 30
    while process.poll() is None and time.monotonic() < deadline:
        try:
            client.auth_test()
            return
        except OSError:
            time.sleep(0.2)
    sys.exit("emulate did not start. It needs Node 24 on PATH.")


def _has(answer: Any, *keys: str) -> list[str]:
    """Lists which of the keys are there, since ids and times differ between the two servers."""
    return [key for key in keys if answer.get(key) is not None]


def _messages(peer: Peer) -> dict[str, Callable[[], object]]:
    slack, here = peer.client, {"channel": peer.channel}
    post, update = partial(slack.chat_postMessage, **here, text="t"), partial(slack.chat_update, **here)
    history = partial(slack.conversations_history, **here)
    replies = partial(slack.conversations_replies, **here)

    def card() -> str:
        return post(blocks=[_SECTION], metadata=_METADATA)["ts"]

    def newest(key: str, **query: Any) -> object:
        return history(**query)["messages"][0].get(key)

    def texts(page: Any) -> list[str]:
        return [message["text"] for message in page["messages"]]

    def thread() -> str:
        post(text="reply", thread_ts=(parent := card()))
        return parent

    def second_page() -> list[str]:
        for text in "abcd":
            post(text=text)
        return texts(history(limit=2, cursor=history(limit=2)["response_metadata"]["next_cursor"]))

    def since() -> bool:
        oldest = card()
        post(text="later")
        return texts(history(oldest=oldest)) == ["later"]

    return {
        "post": lambda: _has(post(), "channel", "ts", "message"),
        "post keeps its blocks": lambda: card() and newest("blocks"),
        "post names its bot": lambda: card() and bool(newest("bot_id")),
        "post to an unknown channel": lambda: post(channel="C0NOWHERE")["ok"],
        "post where the bot is no member": lambda: post(channel=peer.unjoined)["ok"],
        "post with no text": lambda: slack.api_call("chat.postMessage", json=here)["ok"],
        "post 51 blocks": lambda: post(blocks=[{"type": "divider"}] * 51)["ok"],
        "post an unknown block": lambda: post(blocks=[{"type": "nonsense"}])["ok"],
        "post with a dot in event_type": lambda: post(metadata={**_METADATA, "event_type": "a.b"})["warning"],
        "ephemeral": lambda: _has(slack.chat_postEphemeral(**here, user=peer.user, text="e"), "message_ts"),
        "ephemeral stays out of history": lambda: newest("text") != "e",
        "update": lambda: _has(update(ts=card(), text="u", blocks=[_SECTION]), "channel", "ts", "text"),
        "update shows in history": lambda: newest("text"),
        "update keeps metadata": lambda: newest("metadata", include_all_metadata=True),
        "update with text alone keeps blocks": lambda: update(ts=card(), text="u") and bool(newest("blocks")),
        "update over 4,000 characters": lambda: update(ts=card(), text="x" * 4001)["ok"],
        "update an unknown message": lambda: update(ts=_NO_TS, text="u")["ok"],
        "permalink": lambda: "/archives/" in slack.chat_getPermalink(**here, message_ts=card())["permalink"],
        "permalink of an unknown message": lambda: slack.chat_getPermalink(**here, message_ts=_NO_TS)["ok"],
        "history with metadata": lambda: card() and newest("metadata", include_all_metadata=True),
        "history without asking for metadata": lambda: card() and newest("metadata"),
        "history by cursor": second_page,
        "history heeds oldest": since,
        "history leaves out replies": lambda: thread() and newest("text"),
        "history where the bot is no member": lambda: history(channel=peer.unjoined)["ok"],
        "replies": lambda: texts(replies(ts=thread())),
        "replies of an unknown message": lambda: replies(ts=_NO_TS)["ok"],
    }


def _directory(peer: Peer) -> dict[str, Callable[[], object]]:
    slack, info = peer.client, peer.client.conversations_info
    stranger = partial(_client, slack.base_url.removesuffix("/api/"))
    return {
        "auth.test": lambda: _has(slack.auth_test(), "url", "team", "team_id", "user", "user_id", "bot_id"),
        "scopes in a header": lambda: "x-oauth-scopes" in map(str.lower, slack.auth_test().headers),
        "no token": lambda: stranger(None).auth_test()["ok"],
        "wrong token": lambda: stranger("xoxb-wrong").auth_test()["ok"],
        "post without the scope": lambda: peer.narrow.chat_postMessage(channel=peer.channel, text="t")["ok"],
        "users without the scope": lambda: peer.narrow.users_list()["ok"],
        "channel": lambda: _has(info(channel=peer.channel)["channel"], "id", "name", "is_archived"),
        "channel tells of sharing": lambda: _has(info(channel=peer.channel)["channel"], "is_ext_shared"),
        "membership": lambda: [
            info(channel=c)["channel"]["is_member"] for c in (peer.channel, peer.unjoined)
        ],
        "unknown channel": lambda: info(channel="C0NOWHERE")["ok"],
        "direct channel": lambda: slack.conversations_open(users=peer.user)["channel"]["id"][0],
        "users": lambda: _has(slack.users_list()["members"][0], "id", "team_id", "name", "deleted", "is_bot"),
        "user": lambda: slack.users_info(user=peer.user)["user"]["profile"]["email"],
        "unknown user": lambda: slack.users_info(user="U0NOBODY")["ok"],
        "user by address": lambda: slack.users_lookupByEmail(email=_EMAIL)["user"]["id"] == peer.user,
        "unknown address": lambda: slack.users_lookupByEmail(email="nobody@example.com")["ok"],
        "user groups": lambda: slack.usergroups_list()["ok"],
        "blocks.validate": lambda: slack.blocks_validate(blocks=[_SECTION])["ok"],
    }


def _views_and_files(peer: Peer) -> dict[str, Callable[[], object]]:
    slack, change = peer.client, partial(peer.client.views_update, view=_MODAL)
    upload = partial(slack.files_upload_v2, filename="a.csv", content=b"a,b\n")

    def modal(trigger: str = "", after: float = 0, **changed: Any) -> Any:
        trigger = trigger or peer.trigger()
        time.sleep(after)
        return slack.views_open(trigger_id=trigger, view=_MODAL | changed)["view"]

    def complete_twice() -> object:
        return slack.files_completeUploadExternal(files=[{"id": upload()["file"]["id"]}])["ok"]

    return {
        "modal": lambda: _has(modal(), "id", "hash", "team_id", "state", "blocks", "root_view_id"),
        "modal with a title of 25": lambda: bool(modal(title={"type": "plain_text", "text": "x" * 25})),
        "trigger used twice": lambda: modal(trigger := peer.trigger()) and bool(modal(trigger)),
        "trigger after 3 seconds": lambda: bool(modal(after=3.2)),
        "unknown trigger": lambda: bool(modal("1.2.3")),
        "push with a trigger from outside": lambda: (
            modal() and slack.views_push(trigger_id=peer.trigger(), view=_MODAL)["ok"]
        ),
        "update a modal": lambda: change(view_id=modal()["id"])["ok"],
        "update with a stale hash": lambda: change(view_id=modal()["id"], hash="1.stale")["ok"],
        "update an unknown modal": lambda: change(view_id="V0NOTHING")["ok"],
        "Home": lambda: slack.views_publish(user_id=peer.user, view=_HOME)["view"]["type"],
        "upload": lambda: slack.files_info(file=upload()["file"]["id"])["file"]["size"],
        "upload to a channel": lambda: (
            upload(channel=peer.channel)
            and slack.conversations_history(channel=peer.channel)["messages"][0]["files"][0]["name"]
        ),
        "complete an upload twice": complete_twice,
        "unknown file": lambda: slack.files_info(file="F0NOTHING")["ok"],
    }


def observe(peer: Peer) -> dict[str, str]:
    found = {}
    for name, case in (_messages(peer) | _directory(peer) | _views_and_files(peer)).items():
        try:
            found[name] = json.dumps(case(), sort_keys=True)
        except SlackApiError as error:
            status = error.response.status_code
            found[name] = f"error {error.response['error']}" if status == 200 else f"HTTP {status}"
    return found


def main(program: Path) -> None:
    os.environ["no_proxy"] = HOST
    with sandbox() as ours, emulate(program) as theirs:
        local, other = observe(ours), observe(theirs)
    for name, answer in local.items():
        if answer == other[name]:
            print(f"same     {name}: {answer}")
        else:
            print(f"differs  {name}: sandbox {answer}; emulate {other[name]}")
    print(f"\n{sum(local[name] == other[name] for name in local)} of {len(local)} cases agree.")


if __name__ == "__main__":
    if len(sys.argv) != 2 or not Path(sys.argv[1]).is_file():
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
