"""Folds what is observed of one table into its history, and sums that up as its outlook."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from zlib import crc32

from msgspec import Struct, field

from analysis.health import (
    DAY,
    WEEK,
    AssertionResult,
    CheckKind,
    Fault,
    Feed,
    HealthOptions,
    Load,
    Observation,
    RowCount,
    Rows,
    Signal,
    assertions,
    freshness,
    volume,
)
from analysis.health.assertions import AssertionHistory
from analysis.health.freshness import Expected, LoadHistory
from analysis.health.volume import VolumeHistory
from analysis.metrics import Feedback

FAULTS_KEPT = 16 * DAY
NEVER = 2**62
_ENOUGH_LOADS, _SLOWEST = 12, 100 * DAY


class TableHistory(Struct):
    loads: list[LoadHistory] = field(default_factory=list)
    volumes: list[VolumeHistory] = field(default_factory=list)
    tests: dict[str, AssertionHistory] = field(default_factory=dict)
    errors: dict[str, AssertionResult] = field(default_factory=dict)  # When each test last could not be run.
    last_seen: dict[str, str] = field(default_factory=dict)  # The count and version at each feed's last look.
    late: list[Fault] = field(default_factory=list)
    newest: dict[int, int] = field(default_factory=dict)


class Volume(Struct, frozen=True, gc=False):
    """The latest count, and the latest load against its band, if it has one yet."""

    feed: Feed
    at: int
    count: int
    loads: int
    rows: Rows | None
    stale_at: int


class Tests(Struct, frozen=True, gc=False):
    feed: Feed
    at: int
    passing: int
    always_failing: tuple[str, ...]
    lapsed: int
    broken: tuple[str, ...] = ()  # Those that could not be run the last time.


class Outlook(Struct, frozen=True, gc=False):
    """All that it takes to judge a table until more is observed of it, which is far less than its history."""

    expected: Expected | None = None
    loads: int = 0
    first_load: int = 0
    last_load: int = 0
    volume: Volume | None = None
    tests: Tests | None = None
    faults: tuple[Fault, ...] = ()  # The recent ones, but for a load that has yet to come.
    expires: int = NEVER  # When it is to be drawn up again, though nothing new has been observed.
    is_view: bool = False
    needs_warehouse: bool = True  # DataHub tells nothing of its loads, or nothing of its rows.
    verdicts: str = ""  # A fingerprint of those that it was drawn up under.
    newest: dict[int, int] = field(default_factory=dict)  # The time of the last observation of each source.

    def is_new(self, one: Observation) -> bool:
        return one.at > self.newest.get(_source(one), 0)

    def is_learning(self, now: int) -> bool:
        """Whether a table with no rhythm may yet show one, since its loads are few and have not stopped."""
        last = self.last_load or (self.volume.at if self.volume else 0)
        is_new = self.loads < _ENOUGH_LOADS or self.last_load - self.first_load < 2 * WEEK
        return is_new and now - last < (_SLOWEST if self.loads <= 3 else 2 * WEEK)

    @property
    def feeds(self) -> list[Feed]:
        return [part.feed for part in (self.expected, self.volume, self.tests) if part]


@dataclass(frozen=True, slots=True)
class Verdicts:
    """What people have said of a table's findings."""

    tolerated: int = 0  # The longest delay that was a false alarm, with a margin.
    volume: tuple[Feedback, ...] = ()
    harmless: tuple[
        str, ...
    ] = ()  # The keys of the failing tests that were false alarms, and explain nothing.

    @property
    def fingerprint(self) -> str:
        return "" if self == NO_VERDICTS else repr(self)


NO_VERDICTS = Verdicts()


@dataclass(frozen=True, slots=True)
class Table:
    urn: str
    is_rebuilt: bool = False
    is_view: bool = False
    is_removed: Callable[[str], bool] = lambda _: False  # Of one of its tests.


def learn(
    table: Table,
    history: TableHistory,
    observations: Iterable[Observation],
    options: HealthOptions,
    now: int,
    verdicts: Verdicts = NO_VERDICTS,
) -> Outlook:
    """Adds the observations to the history. They may come in any order, and may have been added before."""
    known_until = {loads.feed: loads.latest for loads in history.loads}
    ordered = sorted(observations, key=lambda one: (one.at, one.reported))
    for one in ordered:
        source = _source(one)
        history.newest[source] = max(one.at, history.newest.get(source, 0))
        if isinstance(one, AssertionResult) and one.passed is None:
            history.errors[one.assertion] = one
        elif isinstance(one, AssertionResult):
            history.tests.setdefault(one.assertion, AssertionHistory(one.feed)).add(one)
        elif isinstance(one, Load) and not table.is_view:
            _add_load(history, one)
    _add_counts(history, [one for one in ordered if isinstance(one, RowCount)])
    for loads in history.loads:
        loads.trim()

    expected = freshness.expect(history.loads, options.calendar, verdicts.tolerated)
    if expected:
        loads, since = _loads_of(history, expected.feed), known_until.get(expected.feed, 0)
        history.late += freshness.late_loads(table.urn, loads, since, options.calendar, verdicts.tolerated)
    history.late = [fault for fault in history.late if _is_recent(fault, now)]
    counted = _best_counts(history.volumes) if CheckKind.VOLUME in options.checks else None
    if counted:
        volume.score(
            table.urn, counted, _known_loads(history), table.is_rebuilt, options.calendar, verdicts.volume
        )
    gone = frozenset(filter(table.is_removed, history.tests))
    running = [test for urn, test in history.tests.items() if urn not in gone and test.lapses_at >= now]
    failures = assertions.failures(table.urn, history.tests, gone, now)
    faults = (
        *history.late,
        *(counted.faults if counted else ()),
        *(replace(one, is_news=False) if one.key in verdicts.harmless else one for one in failures),
    )
    from_datahub = [
        any(part.feed.signal is not Signal.WAREHOUSE for part in parts)
        for parts in (history.loads, history.volumes)
    ]
    return Outlook(
        expected if CheckKind.FRESHNESS in options.checks else None,
        max((len(loads.times) for loads in history.loads), default=0),
        min((loads.times[0] for loads in history.loads if loads.times), default=0),
        max((loads.latest for loads in history.loads), default=0),
        _volume(counted, expected) if counted else None,
        _tests(table, history, now) if CheckKind.TESTS in options.checks else None,
        tuple(fault for fault in faults if fault.kind in options.checks and _is_recent(fault, now)),
        min((test.lapses_at + 1 for test in running), default=NEVER),
        table.is_view,
        not (table.is_view or all(from_datahub)),
        verdicts.fingerprint,
        dict(history.newest),
    )


def _source(one: Observation) -> int:
    """Numbers the test, or else the feed and the kind of its observation, which all come in order of time."""
    if isinstance(one, AssertionResult):
        return crc32(one.assertion.encode(errors="replace"))
    kind = one.is_partition if isinstance(one, RowCount) else one.failed
    return crc32(f"{one.feed.platform} {one.feed.signal} {kind}".encode(errors="replace"))


def _is_recent(fault: Fault, now: int) -> bool:
    return fault.ended is None or fault.ended > now - FAULTS_KEPT


def _loads_of(history: TableHistory, feed: Feed) -> LoadHistory:
    if not (found := next((loads for loads in history.loads if loads.feed == feed), None)):
        history.loads.append(found := LoadHistory(feed))
    return found


def _counts_of(history: TableHistory, feed: Feed, is_partition: bool = False) -> VolumeHistory:
    same = (one for one in history.volumes if (one.feed, one.is_partition) == (feed, is_partition))
    if not (found := next(same, None)):
        history.volumes.append(found := VolumeHistory(feed, is_partition))
    return found


def _add_load(history: TableHistory, load: Load) -> None:
    loads = _loads_of(history, load.feed)
    if load.failed:
        loads.failed_at = max(loads.failed_at, load.at)
        return
    if load.rows is not None and load.at > loads.latest:
        # The rows written so far stand in for a count.
        written = _counts_of(history, load.feed)
        written.add(load.at, load.rows + (written.counts[-1][1] if written.counts else 0), [load.at])
    loads.add(load.at, load.reported)


def _known_loads(history: TableHistory) -> list[int]:
    """Returns the loads that are known apart from any count."""
    return max((loads.times for loads in history.loads if not loads.looked_at), key=len, default=[])


def _add_counts(history: TableHistory, counts: Sequence[RowCount]) -> None:
    known = _known_loads(history)
    for count in counts:
        counted = _counts_of(history, count.feed, count.is_partition)
        if count.at <= counted.looked_at:
            continue
        if count.epoch != counted.epoch:
            history.volumes.remove(counted)
            history.volumes.append(counted := VolumeHistory(count.feed, count.is_partition, count.epoch))
        looks, name, seen = None, " ".join(count.feed), f"{count.rows} {count.version}"
        if not count.is_partition:
            looks = _loads_of(history, count.feed)
            # An engine that tells the time of a change has told of this one already.
            is_told = looks.latest > looks.looked_at
            looks.look(count.at)
            if counted.counts and history.last_seen.get(name) != seen and not is_told:
                looks.add(count.at, count.at, count.rows >= counted.counts[-1][1])
            history.last_seen[name] = seen
        counted.add(count.at, count.rows, known or (looks.times if looks else []))
    for counted in history.volumes:
        # A load can be reported after the count that showed it to be empty.
        if counted.counts and counted.feed.signal is not Signal.OPERATIONS:
            counted.add(counted.looked_at, counted.counts[-1][1], known)


def _best_counts(volumes: Sequence[VolumeHistory]) -> VolumeHistory | None:
    """Picks the feed with the most counts, among those that are still being taken."""
    newest = max((one.looked_at for one in volumes), default=0)
    live = [one for one in volumes if one.looked_at >= newest - max(3 * one.step, 4 * DAY)]
    return max(live, key=lambda one: (min(len(one.counts), 20), not one.is_partition), default=None)


def _volume(counted: VolumeHistory, expected: Expected | None) -> Volume:
    usual = max(counted.step, expected.due.longest if expected else 0, DAY)
    stale_at = counted.looked_at + 2 * usual + DAY
    last = counted.counts[-1][1]
    return Volume(counted.feed, counted.looked_at, last, len(counted.counts), counted.latest, stale_at)


def _tests(table: Table, history: TableHistory, now: int) -> Tests | None:
    kept = {urn: test for urn, test in history.tests.items() if not table.is_removed(urn)}
    broken = {
        urn: error
        for urn, error in history.errors.items()
        if error.at > max(kept[urn].streaks[-1].last if urn in kept else 0, now - WEEK)
        if not table.is_removed(urn)
    }
    latest = [(test.streaks[-1].last, test.feed) for test in kept.values()]
    if not (latest := latest or [(error.at, error.feed) for error in broken.values()]):
        return None
    kept = {urn: test for urn, test in kept.items() if urn not in broken}
    running = {urn: test for urn, test in kept.items() if test.lapses_at >= now}
    passing = sum(test.streaks[-1].passed for test in running.values())
    always = tuple(urn for urn, test in running.items() if test.always_fails)
    return Tests(max(latest)[1], max(latest)[0], passing, always, len(kept) - len(running), tuple(broken))
