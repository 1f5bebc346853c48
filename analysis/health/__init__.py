"""What is observed of a table's loads, rows and tests, and what can be wrong with them.

Times are seconds since 1970, since a table's history holds thousands. `history` learns from the
observations, and `judge` says what is wrong now and which fault follows from which.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

from analysis.metrics import DetectorOptions

MINUTE, HOUR, DAY, WEEK = 60, 3600, 86_400, 604_800
ABANDONED = 14 * DAY  # A table that has been late for longer than this is no news.


class CheckKind(StrEnum):
    FRESHNESS = "freshness"
    VOLUME = "volume"
    TESTS = "tests"


class CheckState(StrEnum):
    OK = "ok"
    FAILING = "failing"
    WARMING_UP = "warming_up"
    UNKNOWN = "unknown"


class Signal(StrEnum):
    """Where an observation comes from. For freshness, the first that shows a rhythm is used."""

    OPERATIONS = "operations"
    RUNS = "job runs"
    WAREHOUSE = "warehouse statistics"
    PROFILES = "profiles"
    TESTS = "test results"


class Feed(NamedTuple):
    """One kind of observation from one platform, which is as near as DataHub comes to naming a recipe."""

    platform: str
    signal: Signal


class Load(NamedTuple):
    feed: Feed
    at: int
    reported: int  # When DataHub learned of it.
    rows: int | None = None  # How many it wrote.
    failed: bool = False


class RowCount(NamedTuple):
    feed: Feed
    at: int
    reported: int
    rows: int
    is_partition: bool = False  # It counts only the latest partition.
    version: str = ""  # Differs after any write, where the engine keeps such a mark.
    epoch: str = ""  # Counts of different epochs cannot be compared.


class AssertionResult(NamedTuple):
    feed: Feed
    at: int
    reported: int
    assertion: str
    passed: bool | None  # None if it could not be run.


Observation = Load | RowCount | AssertionResult
Observed = tuple[str, Observation]  # With the node of its table.


@dataclass(frozen=True, slots=True)
class Check:
    kind: CheckKind
    state: CheckState
    summary: str


@dataclass(frozen=True, slots=True)
class Rows:
    """The size of one load, against its band."""

    value: int
    expected: int
    low: int
    high: int
    is_total: bool  # It is the whole table's count, and not the rows that were added.
    before: int = 0  # The table's count before the load.
    scored_at: int = 0  # The time under which the detector knows it.


@dataclass(frozen=True, slots=True)
class Fault:
    """One spell in which a table was late, had a load of the wrong size, or failed tests."""

    urn: str
    kind: CheckKind
    last_good: int  # Its last load, usual count or passing result before the fault.
    began: int  # When the load was due, the count was taken or the test failed.
    patience: int  # How long it may take to recover after what caused it has.
    feed: Feed
    ended: int | None = None
    is_news: bool = True
    deadline: int = 0  # From when a load counts as late.
    step: int = 0  # The usual time between loads.
    failed_run: int = 0  # When a run that should have loaded it failed.
    rows: Rows | None = None
    is_faint: bool = False  # It is within its band, and counts only as the cause of another fault.
    is_made_up: bool = False  # A later load brought the missing rows.
    has_moved_again: bool = False  # It ended because another fault took its place.
    tests: tuple[str, ...] = ()  # Their URNs.
    has_lapsed: bool = False  # It ended because the tests no longer run.

    @property
    def key(self) -> str:
        """Stays the same while it lasts, though the time that a load was due can be learned anew."""
        start = self.last_good if self.kind is CheckKind.FRESHNESS else self.began
        return _key(self.urn, self.kind, start)


@lru_cache(maxsize=16_384)
def _key(urn: str, kind: CheckKind, start: int) -> str:
    text = f"{urn} {kind} {start}".encode(errors="replace")
    return f"{kind}-{blake2b(text, digest_size=10).hexdigest()}"


@dataclass(frozen=True)
class HealthOptions:
    checks: frozenset[CheckKind] = frozenset(CheckKind)
    calendar: DetectorOptions = field(default_factory=DetectorOptions)  # The time zone, holidays and events.


def seconds(at: datetime) -> int:
    return int(at.timestamp())


def moment(at: int) -> datetime:
    return datetime.fromtimestamp(at, UTC)
