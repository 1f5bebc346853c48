"""Chooses the metrics that a round reads, so that a warehouse is queried when there may be news."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache

from analysis.catalog.assets import PathStep
from analysis.changes import Change
from analysis.errors import HeadwaterError
from analysis.graph.names import Names
from analysis.incidents.suspects import Upstream
from analysis.metrics.metric import Metric
from jobs.watch import Round
from ledger.features import metrics as readings

# The longest waits, in rounds: four hours and one hour at the default of 15 minutes.
_CALM_ROUNDS, _UNSETTLED_ROUNDS = 16, 4
# A table is often rebuilt hours after the change to its model was ingested.
_REBUILT_WITHIN = timedelta(days=1)
# The wait for a missing period is this share of how late it is. A segment may simply have had no rows.
_PATIENCE, _SEGMENT_PATIENCE = 1 / 8, 1 / 2


@dataclass
class _Wait:
    since: datetime
    length: timedelta
    ticks: int = 0  # Counted too, so that a clock which is set back delays nothing.


@dataclass
class ReadSchedule:
    """One job's metrics, and when each is read next. After a restart, all are."""

    metrics: Sequence[Metric]
    usual: timedelta  # The length of a round.
    _waits: dict[str, _Wait] = field(default_factory=dict)
    _changed_at: dict[str, datetime] = field(default_factory=dict)
    _last_change: int | None = None

    @property
    def tick(self) -> timedelta:
        """How often the job must run."""
        return min([self.usual, *(metric.interval for metric in self.metrics if metric.interval)])

    def due(self, current: Round) -> list[Metric]:
        """Returns the metrics to read now. Each is due again in a round, unless `note_read` puts it off."""
        now, tick, chosen = current.now, self.tick, []
        for metric in self._downstream_of_new_changes(current):
            self._changed_at[metric.name] = now
            self._waits.pop(metric.name, None)
        for metric in self.metrics:
            if wait := self._waits.get(metric.name):
                wait.ticks += 1
                if max(wait.ticks * tick, now - wait.since) + tick / 2 < wait.length:
                    continue
            self._waits[metric.name] = _Wait(now, metric.interval or self.usual)
            chosen.append(metric)
        return chosen

    def note_read(self, metric: Metric, due_at: Sequence[datetime], is_unsettled: bool) -> None:
        """Plans the next read. `due_at` says when each series' next period will be, or was to be, final."""
        if metric.interval or not due_at:
            return
        wait = self._waits[metric.name]
        now, changed_at = wait.since, self._changed_at.get(metric.name)
        is_unsettled = is_unsettled or (changed_at is not None and now - changed_at < _REBUILT_WITHIN)
        patience = _SEGMENT_PATIENCE if max(due_at) > now else _PATIENCE
        lengths = [at - now + self.tick / 2 if at > now else (now - at) * patience for at in due_at]
        longest = self.usual * (_UNSETTLED_ROUNDS if is_unsettled else _CALM_ROUNDS)
        wait.length = max(self.usual, min(longest, *lengths))

    def _downstream_of_new_changes(self, current: Round) -> list[Metric]:
        seen, latest = self._last_change, current.database.query(readings.latest_change)
        found = []
        if seen is not None and latest > seen:
            new = (past.change for past in current.context.precedent.changes if past.id > seen)
            changes = [change for change in new if change.kind.moves_data]
            is_reached = cache(lambda asset: _is_reached(current.snapshot.names, asset, changes))
            found = [metric for metric in self.metrics if changes and is_reached(metric.asset)]
        self._last_change = latest
        return found


def _is_reached(names: Names, asset: str, changes: Sequence[Change]) -> bool:
    try:
        target = names.one(asset)
    except HeadwaterError:
        return True  # The change may be that its asset has gone.
    upstream = Upstream(names.graph, [PathStep(target.urn, target.column or "")])
    return any(map(upstream.trace, changes))
