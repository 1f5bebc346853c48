"""Whether the bot may write in a channel. One that is shared with another organisation needs an opt-in."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from connectors.slack import SHARED, RefusedError, Slack

_REMEMBERED = timedelta(seconds=30)


@dataclass
class Channels:
    slack: Slack
    opted_in: frozenset[str]
    clock: Callable[[], datetime]
    _known: dict[str, tuple[datetime, str]] = field(default_factory=dict)

    def obstacle(self, channel: str) -> str:
        """An error code such as Slack's, or nothing. Raises if Slack cannot say."""
        if channel.startswith("D"):
            return ""
        now, known = self.clock(), self._known.get(channel)
        if known is None or now - known[0] >= _REMEMBERED:
            known = self._known[channel] = now, self._ask(channel)
        return known[1]

    def require(self, channel: str) -> None:
        if code := self.obstacle(channel):
            raise RefusedError(code)

    def _ask(self, channel: str) -> str:
        try:
            info = self.slack.channel_info(channel)
        except RefusedError as error:
            return error.code
        if (info.get("is_ext_shared") or info.get("is_pending_ext_shared")) and channel not in self.opted_in:
            return SHARED
        return (
            "is_archived" if info.get("is_archived") else "not_in_channel" * (info.get("is_member") is False)
        )
