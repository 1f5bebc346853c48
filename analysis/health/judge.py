"""Says, from the tables' outlooks, what is wrong at one moment and what deserves a card."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial

from analysis.health import ABANDONED, DAY, HOUR, CheckKind, Fault, Feed
from analysis.health.causes import first_causes
from analysis.health.feeds import FEWEST_UNHEARD, FeedHistory, Silence, silences
from analysis.health.freshness import Expected
from analysis.health.history import Outlook
from analysis.health.suspects import KnownFault
from analysis.health.watched import Watched

_LONGEST_HOLD = 3 * HOUR


@dataclass(frozen=True)
class Judgement:
    faults: dict[str, Fault] = field(default_factory=dict)  # Those that last, and recent ones, by key.
    causes: dict[str, Fault] = field(default_factory=dict)  # For each that follows from another, by key.
    unheard: dict[str, Silence] = field(default_factory=dict)  # The tables whose load may be unreported.
    silent: dict[Feed, int] = field(default_factory=dict)  # The feeds that have stopped, and since when.
    news: list[Fault] = field(default_factory=list)  # Those that should have a card.

    def news_since(self, known: Container[str]) -> list[Fault]:
        """Leaves out what has ended and was known before, when it was taken for the effect of another."""
        return [fault for fault in self.news if fault.ended is None or fault.key not in known]

    @property
    def known(self) -> dict[str, KnownFault]:
        causes = {key: cause.key for key, cause in self.causes.items()}
        return {key: KnownFault(fault, causes.get(key, "")) for key, fault in self.faults.items()}

    def followers(self, cause: Fault) -> list[Fault]:
        found = (self.faults.get(key) for key, first in self.causes.items() if first.key == cause.key)
        return sorted(filter(None, found), key=lambda fault: (fault.began, fault.urn))


def judge(
    outlooks: Mapping[str, Outlook], feeds: Mapping[Feed, FeedHistory], watched: Watched, now: int
) -> Judgement:
    # A load that is awaited but not yet late makes no card, and holds back those of what waits for it.
    waiting = {
        urn: expected
        for urn, outlook in outlooks.items()
        if (expected := outlook.expected) and expected.awaited_from < now and expected.is_visible
    }
    missing = {urn: _missing(urn, expected, now) for urn, expected in waiting.items()}
    past = [fault for outlook in outlooks.values() for fault in outlook.faults]
    past = [fault for fault in past if not _fell_in_an_outage(fault, feeds)]
    slowest = cache(partial(_slowest_delay, outlooks))
    late = [fault for urn, fault in missing.items() if _is_late(waiting[urn], feeds, slowest, now)]
    follows = first_causes([*missing.values()], watched, outlooks, now) if late else {}
    unexplained = (waiting[urn] for urn, fault in missing.items() if fault.key not in follows)
    outages = silences(feeds, [expected for expected in unexplained if expected.arrival < now], now)
    unheard = {
        urn: silence
        for urn, expected in waiting.items()
        for silence in outages.get(expected.feed, ())
        if silence.hides(expected, now)
    }
    missing = {urn: fault for urn, fault in missing.items() if urn not in unheard}
    causes = first_causes([*missing.values(), *past], watched, outlooks, now)
    late = [fault for fault in late if fault.urn in missing]
    faults = {fault.key: fault for fault in (*past, *late) if not fault.is_faint}
    blamed = (causes[key] for key in list(faults) if key in causes)
    faults |= {cause.key: cause for cause in blamed if cause.is_faint}
    news = [
        fault
        for key, fault in faults.items()
        if key not in causes and _is_news(fault, now)
        if fault.kind is not CheckKind.FRESHNESS or not _waits_for_feed(fault, outlooks, feeds, watched, now)
    ]
    silent = {feed: one.since for feed, found in outages.items() for one in found if one.until is None}
    lapsed = {feed: history.heard for feed, history in feeds.items() if history.has_lapsed(now)}
    silent = {feed: lapsed[feed] for feed in lapsed if _is_relied_on(feed, outlooks, late)} | silent
    return Judgement(faults, causes, unheard, silent, news)


def _is_late(
    expected: Expected, feeds: Mapping[Feed, FeedHistory], slowest: Callable[[Feed], int], now: int
) -> bool:
    """A load that just misses one ingestion waits for the next, however quickly it is usually heard of."""
    if now <= expected.late_from:
        return False
    due, history = expected.due, feeds.get(expected.feed)
    has_reported = history is None or history.heard > (due.at + due.deadline) // 2
    return has_reported or expected.is_confirmed or now > due.deadline + slowest(expected.feed)


def _slowest_delay(outlooks: Mapping[str, Outlook], feed: Feed) -> int:
    """Returns how long the feed takes over a load that comes at a bad time, going by all of its tables."""
    expected = (outlook.expected for outlook in outlooks.values())
    delays = sorted(one.delay for one in expected if one and one.feed == feed)
    return delays[9 * len(delays) // 10]


def _missing(urn: str, expected: Expected, now: int) -> Fault:
    """A table that stopped loading long ago is no news."""
    fault = expected.fault(urn)
    return replace(fault, is_news=False) if now - expected.late_from > ABANDONED else fault


def _is_news(fault: Fault, now: int) -> bool:
    if fault.ended is None:
        return fault.is_news and now - fault.began < ABANDONED + fault.patience
    # A nightly ingestion can bring a short load together with the usual ones after it.
    return (
        fault.kind is CheckKind.VOLUME
        and not (fault.is_made_up or fault.has_moved_again)
        and now - fault.began < DAY
    )


def _fell_in_an_outage(fault: Fault, feeds: Mapping[Feed, FeedHistory]) -> bool:
    lost = feeds[fault.feed].lost if fault.kind is CheckKind.FRESHNESS and fault.feed in feeds else ()
    return any(fault.began < until and fault.deadline > since for since, until in lost)


def _waits_for_feed(
    fault: Fault,
    outlooks: Mapping[str, Outlook],
    feeds: Mapping[Feed, FeedHistory],
    watched: Watched,
    now: int,
) -> bool:
    """Whether nothing shows that the feed works, and other tables are about to show it or the opposite."""
    expected, history = outlooks[fault.urn].expected, feeds.get(fault.feed)
    if not (expected and history) or expected.is_confirmed or history.heard > fault.began:
        return False
    below = watched.below(fault.urn)
    others = (outlook.expected for urn, outlook in outlooks.items() if urn not in below)
    arrivals = [
        one.arrival for one in others if one and one.feed == fault.feed and history.heard < one.arrival
    ]
    # With an unrelated table unheard of too, the feed is the likelier cause, and worth a longer wait.
    is_suspect = any(arrival < now for arrival in arrivals)
    until = expected.late_from + (_LONGEST_HOLD if is_suspect else min(fault.step // 4, _LONGEST_HOLD))
    return now < until and sum(arrival < until for arrival in arrivals) >= FEWEST_UNHEARD - 1


def _is_relied_on(feed: Feed, outlooks: Mapping[str, Outlook], late: list[Fault]) -> bool:
    """Whether checks have gone blind with it, and no late table on its platform accounts for that."""
    is_explained = any(fault.feed.platform == feed.platform for fault in late)
    return not is_explained and any(feed in outlook.feeds for outlook in outlooks.values())
