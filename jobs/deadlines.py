"""How long a run may go without progress before it counts as hung."""

import time
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass
class Deadline:
    seconds: float
    renewed_at: float = field(default_factory=time.monotonic)

    @property
    def has_passed(self) -> bool:
        return time.monotonic() - self.renewed_at > self.seconds


current: ContextVar[Deadline | None] = ContextVar("deadline", default=None)


def renew(seconds: float | None = None) -> None:
    """Starts the running job's deadline afresh, at a new length if one is given. Every commit does so."""
    if deadline := current.get():
        deadline.renewed_at, deadline.seconds = time.monotonic(), seconds or deadline.seconds
