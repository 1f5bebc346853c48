"""Decides what a round reads of DataHub's time series, which is little more than what is new.

An operation or a profile is dated about when it arrives, but a dbt run or test may be ingested the next
day. So a round reads on from the newest value of two rounds ago, and now and then from further back.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from analysis.health import DAY, HOUR, CheckKind, Observed
from analysis.health.watched import Watched
from connectors.datahub import health
from connectors.datahub.client import DataHub
from ledger.features.health import Progress

# How far back a second reading goes, and how often there is one.
RECENT = 26 * HOUR
_REREADS = {RECENT: HOUR, 4 * DAY: DAY}
_VALUES_A_SECOND = 10  # The whole past is read no more often than this allows, and at least daily if needed.


@dataclass
class Reading:
    datahub: DataHub
    watched: Watched
    checks: Iterable[CheckKind]
    progress: Progress  # Moved on in place. It is stored once what was read has been.
    now: int

    def past(self) -> list[Observed]:
        observed = self._read(health.LOOK_BACK, health.LOOK_BACK)
        self.progress.past_due_at = self.now + min(len(observed) // _VALUES_A_SECOND, DAY)
        self.progress.reread_at = dict.fromkeys(_REREADS, self.now)
        return observed

    def news(self, at_least: int = 0) -> list[Observed]:
        """Reads what is new, and again the last `at_least` seconds."""
        done = self.progress.reread_at
        due = (back for back, every in _REREADS.items() if not 0 <= self.now - done.get(back, 0) < every)
        back = max([at_least, *due])
        done |= {length: self.now for length in _REREADS if length <= back}
        return self._read(back, back if back > RECENT else min(back, 2 * HOUR))

    def _read(self, back: int, back_by_arrival: int) -> list[Observed]:
        progress, observed, until = self.progress, list[Observed](), 1000 * self.now + 999
        for aspect in health.ASPECTS:
            if aspect.serves.isdisjoint(self.checks):
                continue
            # A cursor is ahead of the clock if that has been set back.
            newest = min(progress.newest.get(aspect.name, 0), until)
            settled = min(progress.settled.get(aspect.name, 0), until)
            again = until - 1000 * (back_by_arrival if aspect.is_dated_on_arrival else back)
            since = max(min(settled + 1, again), until - 1000 * health.LOOK_BACK)
            found, latest = health.read(self.datahub, aspect, self.watched, since, until)
            progress.settled[aspect.name] = newest or max(latest - 1000 * HOUR, 0)
            progress.newest[aspect.name] = max(newest, latest)
            observed += health.as_of(found, self.now)
        return observed
