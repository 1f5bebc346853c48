"""The two ways the local Slack says no: to the app, and to a person."""

from collections.abc import Iterable

from analysis.errors import HeadwaterError


class Refusal(Exception):
    """A Web API error under Slack's name for it."""

    def __init__(
        self,
        error: str,
        messages: Iterable[str] = (),
        *,
        status: int = 200,
        retry_after: int | None = None,
        fields: dict[str, str] | None = None,
    ) -> None:
        super().__init__(error)
        self.error = error
        self.messages = list(messages)
        self.status = status
        self.retry_after = retry_after
        self.fields = fields or {}


class NotPossible(HeadwaterError):
    """Something nobody could do in Slack, such as pressing a button that is not there."""
