"""Gathers the outages of one round of metrics into few notices, without waiting for a slow round to end."""

import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from analysis.wording import count
from jobs.watch import Outages, StoreRows, Update
from ledger import outages
from ledger.database import Database
from ledger.outages import Outage, OutageKind

# A round that lasts this long tells what it has found. Each further notice waits much longer.
FIRST_WAIT_SECONDS = 10.0
_SECOND_WAIT_SECONDS, _GROWTH = 900.0, 4
_SILENT = re.compile(r"(\d+) of its \d+ segments")


@dataclass
class MetricNotices:
    database: Database
    _found: dict[Outage, str] = field(default_factory=dict)
    _due_at: float = field(default_factory=lambda: time.monotonic() + FIRST_WAIT_SECONDS)
    _wait: float = _SECOND_WAIT_SECONDS
    _had_news: bool = False

    def add(self, found: Mapping[Outage, str], unread: int) -> list[Update]:
        """Returns a notice if one is due. `unread` is how many metrics the round has yet to read."""
        self._found |= found
        updates = self.flush(unread) if unread and time.monotonic() >= self._due_at else []
        if self._had_news and updates:
            self._due_at, self._wait = time.monotonic() + self._wait, self._wait * _GROWTH
        return updates

    def flush(self, unread: int = 0) -> list[Update]:
        found, self._found = self._found, {}
        known = self.database.query(outages.standing)
        new = [
            t for t, cause in found.items() if cause and t.kind is OutageKind.UNREADABLE and t not in known
        ]
        if new and unread:
            found[new[0]] += f" {count(unread, 'more metric')} of its source may be held up."
        # Otherwise a segment that has gone for good would hide every later silence.
        worse = [
            t
            for t in known.keys() & found.keys()
            if t.kind is OutageKind.NO_DATA and _silent(found[t]) > _silent(known[t])
        ]
        self._had_news = bool(worse) or any(bool(cause) != (t in known) for t, cause in found.items())
        return [*(StoreRows(partial(outages.forget, outage=outage)) for outage in worse), Outages(found)]


def missing_data(overdue: Sequence[datetime], total: int) -> str:
    """Says why a metric lacks data, if it does. Segments are only counted, as their names are cells.

    `overdue` has the time of the last reading of each series that is late.
    """
    if not overdue:
        return ""
    last = f"{max(overdue):%Y-%m-%d %H:%M} UTC"
    if total == 1:
        return f"Its last reading is of {last}."
    return f"That holds for {len(overdue)} of its {total} segments, last heard from at {last}."


def _silent(cause: str) -> int:
    return int(found[1]) if (found := _SILENT.search(cause)) else 0
