"""Has the entities that DataHub's change log names read again, ahead of the next sweep.

An event only says where to look. One that is missed costs nothing but time, so the offset is not stored.
"""

import logging
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from analysis.catalog import urns
from connectors.datahub.aspects import ASPECTS
from connectors.datahub.client import DataHub, DataHubError
from jobs.sweep.read_catalog import BACKGROUND

log = logging.getLogger(__name__)

_PAUSE, _MOST_WAITING = timedelta(minutes=10), 10_000


@dataclass
class EventFollower:
    datahub: DataHub
    reread: Callable[[Collection[str] | None], None]  # None for all, which is quicker than very many.
    quiet: timedelta  # An ingestion is waited out, so that half of it is not taken for a change.
    clock: Callable[[], datetime]
    poll_seconds: int = 2
    _offset: str | None = None
    _named: set[str] = field(default_factory=set)
    _last_at: datetime | None = None  # Of the events that wait, and could make a finding.
    _failed_at: datetime | None = None

    def run(self) -> None:
        if self._failed_at and timedelta() <= self.clock() - self._failed_at < _PAUSE:
            return
        try:
            self._offset, events = self.datahub.poll_events(self._offset, self.poll_seconds)
        except DataHubError as error:
            if self._failed_at is None:
                log.info("DataHub's events are not available, so changes wait for the next sweep. %s", error)
            self._offset, self._failed_at = None, self.clock()
            return
        now, self._failed_at = self.clock(), None
        named = {urn for urn, aspect in events if aspect in ASPECTS.get(urns.entity_type(urn), ())}
        self._named |= named
        if any(urns.entity_type(urn) not in BACKGROUND for urn in named):
            self._last_at = now
        if self._last_at and abs(now - self._last_at) >= self.quiet:
            named, self._named, self._last_at = self._named, set(), None
            self.reread(named if len(named) <= _MOST_WAITING else None)
        elif self._last_at is None and len(self._named) > _MOST_WAITING:
            self._named.clear()
