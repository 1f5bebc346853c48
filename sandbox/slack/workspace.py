"""Everything the local Slack remembers. Whoever reads or changes it holds `lock`."""

import secrets
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field

from analysis.errors import HeadwaterError
from sandbox.slack.directory import (
    APP,
    BOT,
    BOT_USER,
    CHANNELS,
    GROUPS,
    PEOPLE,
    TEAM,
    USERS,
    Channel,
    Json,
    User,
)
from sandbox.slack.markup import pinged_by

FROM_BOT = {"user": BOT_USER, "bot_id": BOT, "app_id": APP, "team": TEAM}


class NotPossible(HeadwaterError):
    """Something nobody could do in Slack, such as pressing a button that is not there."""


def new_id(prefix: str) -> str:
    return prefix + secrets.token_hex(5).upper()


@dataclass
class UploadedFile:
    id: str
    name: str
    title: str
    url: str
    alt_text: str = ""
    content: bytes = field(default=b"", repr=False)
    completed_at: float | None = None
    channels: list[str] = field(default_factory=list)


@dataclass
class Trigger:
    user: str
    issued_at: float
    is_from_modal: bool = False
    used: bool = False


@dataclass
class ResponseUrl:
    user: str
    channel: str
    issued_at: float
    source_ts: str | None
    posts: int = 0


class Workspace:
    def __init__(self, restricted_history: bool, file_processing_seconds: float) -> None:
        self.lock = threading.RLock()
        self.origin = ""
        self.clock_offset = 0.0
        self.file_processing_seconds = file_processing_seconds
        self.restricted_history = restricted_history
        self.externally_shared: set[str] = set()
        self.deactivated: set[str] = set()
        self.is_in_grid = False
        self.users = dict(USERS)
        self.channels = dict(CHANNELS)
        self.groups = {group.id: group for group in GROUPS}
        # Ephemeral messages sit among the others, so that the page shows both in order.
        self.timelines: dict[str, list[Json]] = {channel: [] for channel in CHANNELS}
        self.modals: defaultdict[str, list[Json]] = defaultdict(list)
        self.homes: dict[str, Json] = {}
        self.offers: dict[tuple[str, str], list[Json]] = {}  # By view and block, the latest first.
        self.files: dict[str, UploadedFile] = {}
        self.triggers: dict[str, Trigger] = {}
        self.response_urls: dict[str, ResponseUrl] = {}
        self.pings: list[str] = []
        self._last_microsecond = 0

    def now(self) -> float:
        """Return the clock of deadlines and rate limits, which a test can move forward."""
        return time.monotonic() + self.clock_offset

    def person(self, user: str) -> User:
        if user not in PEOPLE:
            raise NotPossible(f"There is no person {user!r}. Choose one of {', '.join(PEOPLE)}.")
        return self.users[user]

    def channel_of(self, user: str, channel: str) -> Channel:
        """Return a conversation that this person can see."""
        name = self.person(user).name
        if channel not in self.channels or user not in self.channels[channel].members:
            raise NotPossible(f"{name} is not in a conversation {channel!r}.")
        return self.channels[channel]

    def next_ts(self) -> str:
        self._last_microsecond = max(self._last_microsecond + 1, time.time_ns() // 1000)
        seconds, fraction = divmod(self._last_microsecond, 1_000_000)
        return f"{seconds}.{fraction:06d}"

    def find(self, channel: str, ts: str | None, viewer: str | None = None) -> Json | None:
        """Return a message by its `ts`. An ephemeral one is found only for its viewer."""
        return next((message for message in self.seen_by(viewer, channel) if message["ts"] == ts), None)

    def seen_by(self, viewer: str | None, channel: str) -> list[Json]:
        return [item for item in self.timelines.get(channel, []) if item.get("visible_to") in (None, viewer)]

    def top_level(self, channel: str) -> list[Json]:
        return [
            message
            for message in self.seen_by(None, channel)
            if not is_reply(message) or message.get("subtype") == "thread_broadcast"
        ]

    def replies(self, channel: str, thread_ts: str) -> list[Json]:
        everything = self.seen_by(None, channel)
        return [message for message in everything if is_reply(message) and message["thread_ts"] == thread_ts]

    def post(
        self, channel: str, content: Json, thread_ts: str | None = None, *, to: str | None = None
    ) -> Json:
        """Add a message, visible only to the user `to` if one is given."""
        message = {"type": "message", **content, "ts": self.next_ts()}
        # Slack puts a reply to a message it does not know in the channel itself, without complaint.
        if parent := self.find(channel, thread_ts):
            parent = self.find(channel, parent.get("thread_ts")) or parent
            message |= {"thread_ts": parent["ts"], "parent_user_id": parent["user"]}
        if to:
            message["visible_to"] = to
        elif parent:
            parent |= {
                "thread_ts": parent["ts"],
                "reply_count": parent.get("reply_count", 0) + 1,
                "reply_users": list(dict.fromkeys([*parent.get("reply_users", []), message["user"]])),
                "latest_reply": message["ts"],
            }
        self.timelines[channel].append(message)
        if message["user"] == BOT_USER:
            self.pings.extend(pinged_by(message))
        return message

    def rewrite(self, message: Json, content: Json) -> None:
        already = pinged_by(message)
        message.pop("blocks", None)
        message |= content
        if "visible_to" not in message:
            message["edited"] = {"user": BOT, "ts": self.next_ts()}
        self.pings.extend(target for target in pinged_by(message) if target not in already)

    def remove(self, channel: str, message: Json) -> None:
        self.timelines[channel].remove(message)
        if is_reply(message) and (parent := self.find(channel, message["thread_ts"])):
            parent["reply_count"] = len(self.replies(channel, parent["ts"]))

    def issue_trigger(self, user: str, is_from_modal: bool = False) -> str:
        trigger_id = f"{self.next_ts()}.{secrets.token_hex(8)}"
        self.triggers[trigger_id] = Trigger(user, self.now(), is_from_modal)
        return trigger_id

    def issue_response_url(self, user: str, channel: str, source_ts: str | None = None) -> str:
        key = secrets.token_urlsafe(16)
        self.response_urls[key] = ResponseUrl(user, channel, self.now(), source_ts)
        return f"{self.origin}/respond/{key}"


def is_reply(message: Json) -> bool:
    return bool(message.get("thread_ts", message["ts"]) != message["ts"])
