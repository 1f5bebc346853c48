"""Tells a feed that has stopped from tables that are late."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from msgspec import Struct, field

from analysis.health import DAY, HOUR, MINUTE, WEEK, Feed, Observed
from analysis.health.freshness import Expected

# This many tables with no late table above them do not all miss a load by chance.
FEWEST_UNHEARD = 3
# A feed that comes back without its missing loads has lost them, if they are more than one loader's, or if it
# came back with a table that was among them. Otherwise it only had nothing to tell, and they get their cards.
_MOST_OF_ONE_LOADER = 30
_CATCHING_UP = HOUR
_RESOLUTION, _KEPT = 5 * MINUTE, 5 * WEEK

Gap = tuple[int, int]


class FeedHistory(Struct):
    """When a feed reported on any table, whether or not that one is watched."""

    feed: Feed
    reports: list[int] = field(default_factory=list)
    lost: list[Gap] = field(default_factory=list)  # The outages whose loads it never told of.
    silent_since: int = 0  # The start of an outage whose loads it may yet tell of.
    missing: int = 0  # The most loads that were missing in that outage.

    def report_after(self, at: int) -> int | None:
        place = bisect_right(self.reports, at)
        return self.reports[place] if place < len(self.reports) else None

    def hear(self, times: Iterable[int]) -> None:
        for at in sorted(set(times)):
            place = bisect_left(self.reports, at)
            if place == len(self.reports) > 1 and at - self.reports[-2] < _RESOLUTION:
                self.reports[-1] = at
            elif place == len(self.reports) or self.reports[place] - at >= _RESOLUTION:
                self.reports.insert(place, at)
        del self.reports[: min(bisect_left(self.reports, self.heard - _KEPT), max(len(self.reports) - 9, 0))]

    @property
    def heard(self) -> int:
        return self.reports[-1] if self.reports else 0

    def has_lapsed(self, now: int) -> bool:
        """Whether it has been silent for far longer than it is used to be, whatever the tables do."""
        if now - self.heard <= DAY or len(self.reports) < 4 or self.heard - self.reports[0] < WEEK + DAY:
            return False
        gaps = sorted(later - earlier for earlier, later in pairwise(self.reports))
        return now - self.heard > 2 * gaps[-2] + HOUR


def hear(feeds: dict[Feed, FeedHistory], observed: Sequence[Observed]) -> None:
    reports: dict[Feed, set[int]] = defaultdict(set)
    for _, one in observed:
        reports[one.feed].add(one.reported)
    for feed, times in reports.items():
        feeds.setdefault(feed, FeedHistory(feed)).hear(times)
    for history in (history for history in feeds.values() if history.silent_since):
        back = history.report_after(history.silent_since) or 0
        meanwhile = range(history.silent_since + _RESOLUTION, back - _CATCHING_UP // 2)
        if any(one.feed == history.feed and one.at in meanwhile for _, one in observed):
            history.silent_since = 0  # It is catching up, so a load that it does not bring did not happen.


@dataclass(frozen=True, slots=True)
class Silence:
    since: int
    until: int | None = None  # None while it lasts.

    def hides(self, expected: Expected, now: int) -> bool:
        """Whether the load may have happened unreported, and no later one is overdue yet."""
        if expected.is_confirmed or expected.late_from < self.since:
            return False
        if self.until is None:
            return True
        due = expected.due
        holiday = DAY * (due.longest > due.step + DAY // 2)  # A table that rests at weekends may rest longer.
        return due.at < self.until and now < self.until + due.longest + holiday + expected.late_from - due.at


def silences(
    feeds: Mapping[Feed, FeedHistory], missing: Sequence[Expected], now: int
) -> dict[Feed, list[Silence]]:
    """Finds each feed's outages. `missing` has the loads that are past due with no other to explain them."""
    found: dict[Feed, list[Silence]] = defaultdict(list)
    unheard: dict[tuple[Feed, int], list[Expected]] = defaultdict(list)
    for expected in missing:
        if (history := feeds.get(expected.feed)) and not expected.is_confirmed:
            unheard[expected.feed, bisect_right(history.reports, expected.due.at)].append(expected)
    for (feed, place), loads in unheard.items():
        history = feeds[feed]
        since = history.reports[max(place - 1, 0)]
        until = history.report_after(since)
        if place and len(loads) >= FEWEST_UNHEARD and any(load.late_from < (until or now) for load in loads):
            is_settled = until is not None and now >= until + _CATCHING_UP
            if not is_settled:
                found[feed].append(Silence(since, until))
            if until is None or (len(loads) > _MOST_OF_ONE_LOADER and (since, until) not in history.lost):
                most = history.missing if history.silent_since == since else 0
                history.silent_since, history.missing = since, max(most, len(loads))
    for feed, history in feeds.items():
        if since := history.silent_since:
            until = history.report_after(since)
            if until is None or now < until + _CATCHING_UP:
                found[feed].append(Silence(since, until))
            else:
                left = len(unheard.get((feed, bisect_right(history.reports, since)), ()))
                if left > _MOST_OF_ONE_LOADER or left < history.missing:
                    history.lost = [*history.lost[-9:], (since, until)]
                history.silent_since = 0
        found[feed] += [Silence(*gap) for gap in history.lost]
    return found
