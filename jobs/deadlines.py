"""How long a run may go without progress before it counts as hung."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass
class Deadline:
    seconds: float
    renewed_at: float = field(default_factory=time.monotonic)
    on_renewal: Callable[[], object] = lambda: None

    @property
    def has_passed(self) -> bool:
        return time.monotonic() - self.renewed_at > self.seconds


current: ContextVar[Deadline | None] = ContextVar("deadline", default=None)


def renew(seconds: float | None = None) -> None:
    """Starts the running job's deadline afresh, at a new length if one is given.

    Every commit does so, and every reply from DataHub.
    """
    if deadline := current.get():
        deadline.renewed_at, deadline.seconds = time.monotonic(), seconds or deadline.seconds
        deadline.on_renewal()


class Turns:
    """A lock for jobs that take turns. The progress of the one that holds it counts for those that wait."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holder: Deadline | None = None

    @contextmanager
    def take(self) -> Iterator[None]:
        deadline = current.get()
        while not self._lock.acquire(timeout=0.1):
            if deadline and (holder := self._holder):
                deadline.renewed_at = max(deadline.renewed_at, holder.renewed_at)
        try:
            self._holder = deadline
            yield
        finally:
            self._lock.release()
