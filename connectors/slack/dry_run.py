"""A Slack that shows what it is asked to send, and sends none of it."""

import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from slack_sdk import WebClient

from connectors.slack.client import Account, Message, Slack, UserGroup

_INLINE = ("rich_text_section", "rich_text_preformatted", "rich_text_quote")


class DryRunSlack(Slack):
    """Shows each post instead of sending it. It reads channels and people only if it has a token."""

    def __init__(self, client: WebClient, show: Callable[[str], None]) -> None:
        super().__init__(client)
        self._reads = bool(client.token)
        self._show = show
        self._lock = threading.Lock()

    def check(self) -> None:
        if self._reads:
            super().check()

    def channel_info(self, channel: str) -> Message:
        return super().channel_info(channel) if self._reads else {}

    def user_groups(self) -> list[UserGroup]:
        return super().user_groups() if self._reads else []

    def accounts(self, cursor: str | None) -> tuple[list[Account], str | None]:
        return super().accounts(cursor) if self._reads else ([], None)

    def has_message(self, channel: str, ts: str) -> bool:
        return True

    def post(
        self, channel: str, message: Message, marker: str, thread_ts: str | None = None
    ) -> tuple[str, str]:
        self._show_call(f"post in {'a thread of ' if thread_ts else ''}{channel}", message)
        return channel, f"{time.time():.6f}"

    def find(self, channel: str, marker: str, since: datetime, thread_ts: str | None = None) -> str | None:
        return None

    def update(self, channel: str, ts: str, message: Message) -> None:
        self._show_call(f"update a card in {channel}", message)

    def remove_blocks(self, channel: str, ts: str, text: str) -> None:
        self._show_call(f"empty a card in {channel}", {})

    def whisper(self, channel: str, user: str, message: Message) -> None:
        self._show_call(f"answer {user} privately", message)

    def update_view(self, view_id: str, view: Message) -> None:
        self._show_call("update a form", view)

    def respond(self, url: str, message: Message, replace: bool) -> None:
        self._show_call("answer", message)

    def upload(
        self, channel: str | None, name: str, title: str, content: bytes, thread_ts: str | None = None
    ) -> str:
        self._show_call(f"upload {name}", {"blocks": title})
        return "F0DRYRUN00"

    def direct_channel(self, user: str) -> str:
        return f"D{user[1:]}"

    def publish_home(self, user: str, view: Message) -> None:
        self._show_call(f"draw the Home tab of {user}", view)

    def permalink(self, channel: str, ts: str) -> str:
        return f"https://slack.invalid/archives/{channel}/p{ts.replace('.', '')}"

    def _show_call(self, what: str, message: Message) -> None:
        lines = [f"  {line}\n" for line in _words(message.get("blocks")).splitlines() if line.strip()]
        with self._lock:
            self._show(f"Would {what}:\n{''.join(lines)}")


def _words(node: Any) -> str:
    match node:
        case str():
            return node
        case list():
            return "\n".join(map(_words, node))
        case {"type": "button", "text": label}:
            return f"[{_words(label)}] "
        case {"type": "user", "user_id": who} | {"type": "usergroup", "usergroup_id": who}:
            return f"@{who}"
        case {"type": "date", "timestamp": seconds}:
            return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"
        case {"type": kind, "elements": parts} if kind in (*_INLINE, "actions"):
            return "".join(map(_words, parts)).strip()
        case dict():
            return _words([node[key] for key in ("text", "fields", "elements", "alt_text") if key in node])
    return ""
