"""Keeps to DataHub's Retry-After for an endpoint, for every caller and not only the one that was told."""

import re
import threading
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Protocol

# More than a day is a proxy's mistake, which must not switch the bot off for good.
_LONGEST_SECONDS = 86_400.0
_CLOCK_SKEW = timedelta(minutes=5)

Period = tuple[datetime, datetime]


class CooldownStore(Protocol):
    """Where the processes of one deployment tell each other of a wait."""

    def load(self) -> Period | None: ...

    def save(self, period: Period) -> None: ...


class Cooldown:
    def __init__(
        self, store: CooldownStore | None = None, clock: Callable[[], datetime] = lambda: datetime.now(UTC)
    ) -> None:
        self._store = store
        self._clock = clock
        self._lock = threading.Lock()
        self._period: Period | None = None
        self._ends = 0.0  # On the monotonic clock, so that setting the time back prolongs nothing.

    def start(self, seconds: float) -> None:
        """Begins a wait, unless a longer one is under way."""
        if seconds > self.seconds_left():
            now = self._clock()
            period = now, now + timedelta(seconds=seconds)
            with self._lock:
                self._period, self._ends = period, time.monotonic() + seconds
            if self._store:
                self._store.save(period)

    def seconds_left(self) -> float:
        stored, now = self._store.load() if self._store else None, self._clock()
        if stored:
            self._adopt(stored, now)
        with self._lock:
            if self._period is None:
                return 0
            return max(0, min((self._period[1] - now).total_seconds(), self._ends - time.monotonic()))

    def _adopt(self, period: Period, now: datetime) -> None:
        """Take a stored period that ends later than ours, unless it starts in the future."""
        with self._lock:
            known = self._period if self._period and self._period[0] <= now + _CLOCK_SKEW else None
            if period[0] <= now + _CLOCK_SKEW and (known is None or period[1] > known[1]):
                self._period = period
                self._ends = time.monotonic() + (period[1] - max(now, period[0])).total_seconds()


class Cooldowns:
    """One cooldown for each endpoint.

    DataHub's rate limits are rules by path, its ingest throttle refuses only writes, and its events API
    answers 429 whenever its own consumers are busy. So a wait for one path says nothing of another.
    """

    def __init__(self, build: Callable[[str], Cooldown] = lambda _path: Cooldown()) -> None:
        self._build = build
        self._by_path: dict[str, Cooldown] = {}

    def of(self, path: str) -> Cooldown:
        return self._by_path.get(path) or self._by_path.setdefault(path, self._build(path))


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Read Retry-After in seconds. A date counts from the reply's Date header, since clocks differ."""
    text = headers.get("Retry-After", "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text):
        seconds = float(text)
    elif until := _http_date(text):
        seconds = (until - (_http_date(headers.get("Date", "")) or datetime.now(UTC))).total_seconds()
    else:
        return None
    return min(max(seconds, 0), _LONGEST_SECONDS)


def _http_date(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
