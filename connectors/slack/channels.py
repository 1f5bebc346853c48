"""What Slack says of a channel: whether the bot may write there, and who can read it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from connectors.slack.client import SHARED, RefusedError, Slack

_REMEMBERED = timedelta(seconds=30)


@dataclass
class _Channel:
    asked_at: datetime
    obstacle: str
    is_public: bool  # False unless Slack says so: a private channel without the bot is "not found".
    members: set[str] | None = None


@dataclass
class Channels:
    slack: Slack
    opted_in: frozenset[str]  # Those that may be shared with another organisation.
    clock: Callable[[], datetime]
    _known: dict[str, _Channel] = field(default_factory=dict)

    def obstacle(self, channel: str) -> str:
        """Return the error code that stops the bot writing there, or "". Raises if Slack cannot say."""
        return "" if channel.startswith("D") else self._look_up(channel).obstacle

    def require(self, channel: str) -> None:
        if code := self.obstacle(channel):
            raise RefusedError(code)

    def forget(self, channel: str) -> None:
        """Has the next check ask Slack again."""
        self._known.pop(channel, None)

    def is_public(self, channel: str) -> bool:
        """Tell whether the channel is public. Raises if Slack cannot say."""
        return self._look_up(channel).is_public

    def is_open_to(self, channel: str, user: str) -> bool:
        """Tell whether the channel is public, or has this member. Raises if Slack cannot say."""
        known = self._look_up(channel)
        if not known.is_public and known.members is None:
            try:
                known.members = self.slack.channel_members(channel)
            except RefusedError:
                known.members = set()
        return known.is_public or user in (known.members or ())

    def _look_up(self, channel: str) -> _Channel:
        now, known = self.clock(), self._known.get(channel)
        if known is None or abs(now - known.asked_at) >= _REMEMBERED:
            known = self._known[channel] = self._ask(channel, now)
        return known

    def _ask(self, channel: str, now: datetime) -> _Channel:
        try:
            info = self.slack.channel_info(channel)
        except RefusedError as error:
            return _Channel(now, error.code, is_public=False, members=set())
        if (info.get("is_ext_shared") or info.get("is_pending_ext_shared")) and channel not in self.opted_in:
            obstacle = SHARED
        elif info.get("is_archived"):
            obstacle = "is_archived"
        else:
            obstacle = "not_in_channel" if info.get("is_member") is False else ""
        return _Channel(now, obstacle, is_public=not info.get("is_private"))
