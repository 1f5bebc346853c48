"""The two ways the local Slack says no: to the app, and to a person."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from analysis.errors import HeadwaterError


@dataclass(eq=False)
class Refusal(Exception):
    """A Web API error under Slack's name for it."""

    error: str
    messages: Sequence[str] = ()
    status: int = 200
    retry_after: int | None = None
    fields: dict[str, str] = field(default_factory=dict)


class NotPossible(HeadwaterError):
    """Something nobody could do in Slack, such as pressing a button that is not there."""
