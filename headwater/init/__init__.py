"""What `headwater init` works out from a catalog: the settings to propose, and each watch's backtest."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

Value = str | list[str] | Mapping[str, "Value"]


@dataclass(frozen=True)
class Proposal:
    """Some keys of one section of the settings, and the evidence for them."""

    section: str
    values: Mapping[str, Value]
    reason: str
    is_sure: bool = False  # Otherwise it needs a person, and is written as a comment.


@dataclass(frozen=True)
class Backtest:
    """How often one watch would have alerted."""

    watch: str
    period: tuple[datetime, datetime] | None  # None if it has no dates, as for the first sweep.
    cards: int | None  # None if it cannot be replayed, and then the note says why.
    note: str

    @classmethod
    def impossible(cls, watch: str, reason: str) -> "Backtest":
        return cls(watch, None, None, reason)
