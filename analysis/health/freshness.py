"""A table's loads: when the next is due, when DataHub should have heard of it, and which came late."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from msgspec import Struct, field

from analysis.health import DAY, HOUR, MINUTE, WEEK, CheckKind, Fault, Feed, Signal
from analysis.health.rhythm import Due, least_tolerance, next_due
from analysis.metrics import DetectorOptions

_SAME_LOAD = 10 * MINUTE
_KEPT, _FEWEST_KEPT = 5 * WEEK + DAY, 14
_LOOK_BACK = 15 * DAY  # How far back a past that is read at once is searched for late loads.
_FEWEST_REPORTS = 3


class LoadHistory(Struct):
    """The loads that one feed has told of, oldest first, each with the time that it was first reported."""

    feed: Feed
    times: list[int] = field(default_factory=list)
    reported: list[int] = field(default_factory=list)
    latest: int = 0
    # The times between which its latest sure load was. A count that falls shows none: it may be a purge.
    sure: tuple[int, int] = (0, 0)
    failed_at: int = 0
    # For a feed that looks at the table, and so also tells when there has been no load.
    looked_at: int = 0
    look_gap: int = 0

    def add(self, at: int, reported: int, is_sure: bool = True) -> None:
        if at > self.latest:
            self.latest, self.sure = at, (at - self.look_gap, at) if is_sure else self.sure
        place = bisect_left(self.times, at)
        if all(abs(at - near) >= _SAME_LOAD for near in self.times[max(place - 1, 0) : place + 1]):
            self.times.insert(place, at)
            self.reported.insert(place, max(reported, at))

    def look(self, at: int) -> None:
        if at > self.looked_at:
            self.look_gap, self.looked_at = at - (self.looked_at or at), at

    def trim(self) -> None:
        old = min(bisect_left(self.times, self.latest - _KEPT), max(len(self.times) - _FEWEST_KEPT, 0))
        del self.times[:old], self.reported[:old]


class Expected(Struct, frozen=True, gc=False):
    """A table's next load."""

    feed: Feed
    last: int
    due: Due
    delay: int  # How long DataHub takes to hear of a load at that time of day.
    is_visible: bool = True  # False if it takes a look to see a load, and none has been taken since.
    is_confirmed: bool = False  # The table was counted after the deadline, and had not changed.
    failed_run: int = 0

    @property
    def arrival(self) -> int:
        return self.due.at + self.delay

    @property
    def awaited_from(self) -> int:
        """From when other tables may be waiting for it. None waits for one that keeps to no times."""
        due = self.due
        return self.arrival - min(due.deadline - due.at, due.step) // 2 if due.is_regular else self.late_from

    @property
    def late_from(self) -> int:
        return self.due.deadline + self.delay

    def fault(self, urn: str, ended: int | None = None) -> Fault:
        due, patience = self.due, self.due.longest + self.late_from - self.due.at
        fault = Fault(urn, CheckKind.FRESHNESS, self.last, due.at, patience, self.feed, ended)
        return replace(fault, deadline=due.deadline, step=due.step, failed_run=self.failed_run)


def expect(histories: Sequence[LoadHistory], calendar: DetectorOptions, tolerated: int) -> Expected | None:
    """Goes by the best feed that shows a rhythm. A delay of `tolerated` has been called a false alarm."""
    ranked = sorted(histories, key=lambda history: list(Signal).index(history.feed.signal))
    found = (_expect(history, histories, calendar, tolerated) for history in ranked)
    return next((one for one in found if one and not _is_overtaken(one, histories)), None)


def _is_overtaken(expected: Expected, histories: Sequence[LoadHistory]) -> bool:
    """Whether another feed has seen the load that this one waits for, being slower or stopped."""
    halfway = (expected.last + expected.due.at) // 2
    return any(
        history.sure[1] > halfway and history.sure[0] > expected.last
        for history in histories
        if history.feed != expected.feed
    )


def _expect(
    history: LoadHistory, every: Sequence[LoadHistory], calendar: DetectorOptions, tolerated: int
) -> Expected | None:
    due = next_due(history.times, calendar)
    # A count can stay the same through a load, so only one that changes like clockwork shows freshness.
    if due is None or (history.feed.signal is Signal.PROFILES and not due.is_regular):
        return None
    due = due._replace(deadline=max(due.deadline, due.at + tolerated))
    failed = max(other.failed_at for other in every)
    failed = failed if failed > history.latest else 0
    if history.looked_at:
        needed = max(due.at - history.look_gap // 2, due.deadline - history.look_gap)
        is_seen = history.looked_at > max(needed, history.latest)
        return Expected(history.feed, history.latest, due, 0, is_seen, is_seen, failed)
    counted = (other for other in every if other.looked_at > due.deadline and len(other.times) > 3)
    is_confirmed = any(other.sure[0] < history.latest for other in counted)
    return Expected(history.feed, history.latest, due, _delay(history, due), True, is_confirmed, failed)


def _delay(history: LoadHistory, due: Due) -> int:
    """Learns how long DataHub takes to hear of a load: up to a day, if the ingestion is nightly."""
    first = history.reported[0] + _SAME_LOAD
    # The first ingestion reports the whole past at once, which says nothing of the later ones.
    recent = zip(history.times[-100:], history.reported[-100:], strict=True)
    pairs = [(at, told - at) for at, told in recent if told > first or told - at < _SAME_LOAD]
    if len({(at + delay) // HOUR for at, delay in pairs}) < _FEWEST_REPORTS:
        return 0 if max(history.reported) > due.deadline else DAY
    pairs.reverse()  # Of loads at the same time of day, the latest count.
    alike = sorted(pairs, key=lambda pair: abs((pair[0] - due.at + DAY // 2) % DAY - DAY // 2) // HOUR)
    delays = sorted(delay for _, delay in alike[:8])
    # One long delay was an outage. A load at the time of the ingestion is heard of then, or the next time.
    sometimes = sorted(delay for _, delay in pairs)[19 * len(pairs) // 20 - 1]
    return max(
        delays[-2 if len(delays) > 4 else -1], min(sometimes, due.step + _SAME_LOAD) * (due.step < DAY // 2)
    )


def late_loads(
    urn: str, history: LoadHistory, since: int, calendar: DetectorOptions, tolerated: int
) -> Iterator[Fault]:
    """Yields a fault for each load after `since` that came past its deadline."""
    times = history.times
    start = max(bisect_left(times, max(since + 1, history.latest - _LOOK_BACK)), 1)
    if start >= len(times):
        return
    usual = sorted(later - earlier for earlier, later in pairwise(times[-30:]))
    shortest = usual[len(usual) // 4]
    for place in range(start, len(times)):
        if times[place] - times[place - 1] < shortest + least_tolerance(shortest) / 2:
            continue
        due = next_due(times[:place], calendar)
        if due and times[place] > max(due.deadline, due.at + tolerated):
            delay = min(history.reported[place] - times[place], DAY)
            yield Expected(history.feed, times[place - 1], due, delay).fault(urn, times[place])
