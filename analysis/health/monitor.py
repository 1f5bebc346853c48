"""Follows tables in memory, as the bot does in its database: to answer from files, and to replay a past."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from analysis.health import Fault, Feed, HealthOptions, Observation, Observed
from analysis.health.feeds import FeedHistory, hear
from analysis.health.history import Outlook, TableHistory, learn
from analysis.health.judge import Judgement, judge
from analysis.health.watched import Watched


def by_table(observed: Iterable[Observed], tables: Collection[str]) -> dict[str, list[Observation]]:
    found = defaultdict(list)
    for urn, one in observed:
        if urn in tables:
            found[urn].append(one)
    return found


@dataclass
class Monitor:
    watched: Watched
    tables: Collection[str]
    options: HealthOptions
    outlooks: dict[str, Outlook] = field(default_factory=dict)
    feeds: dict[Feed, FeedHistory] = field(default_factory=dict)
    _histories: dict[str, TableHistory] = field(default_factory=lambda: defaultdict(TableHistory))

    def advance(self, observed: Sequence[Observed], now: int) -> Judgement:
        hear(self.feeds, observed)
        news = by_table(observed, self.tables)
        for urn in (*news, *(urn for urn, outlook in self.outlooks.items() if outlook.expires <= now)):
            table, history = self.watched.table(urn), self._histories[urn]
            self.outlooks[urn] = learn(table, history, news.get(urn, ()), self.options, now)
        return judge(self.outlooks, self.feeds, self.watched, now)


def replay(
    monitor: Monitor, observed: Iterable[Observed], rounds: range
) -> Iterator[tuple[int, Fault | Feed]]:
    """Yields each card and each notice of a stopped feed, with its time. `observed` is in reported order."""

    def round_of(each: Observed) -> int:
        return max(-((rounds.start - each[1].reported) // rounds.step), 0)

    batches, told, known, silent = groupby(observed, round_of), set[str](), set[str](), set[Feed]()
    number, batch = next(batches, (-1, iter(())))
    for place, now in enumerate(rounds):
        judgement = monitor.advance(list(batch) if place == number else [], now)
        if place == number:
            number, batch = next(batches, (-1, iter(())))
        news = [fault for fault in judgement.news_since(known) if fault.key not in told]
        yield from ((now, fault) for fault in news)
        yield from (
            (now, feed) for feed in judgement.silent if feed.platform not in {f.platform for f in silent}
        )
        told.update(fault.key for fault in news)
        known = set(judgement.faults)
        silent = set(judgement.silent)
