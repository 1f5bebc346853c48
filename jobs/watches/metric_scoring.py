"""Scores what has changed in one series, from the latest state of the detector that is still good."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from analysis.findings.plans import fingerprint
from analysis.metrics import Episode, Point, Reading
from analysis.metrics.detector import advance
from analysis.metrics.facts import WatchedSeries
from analysis.metrics.replay import ReplayPoint, advance_and_save, is_time_to_save, replay_point, thinned
from analysis.metrics.state import is_usable
from jobs.watches.episodes import Scored
from jobs.watches.metric_changes import SeriesRead, after
from jobs.watches.restatements import HistoryNews, Rewrite
from ledger.database import Database
from ledger.features import metrics as readings
from ledger.features.metrics import Position, SeriesMemory
from ledger.staging import RowChange

_CHARTED = 500
_MOST_CORRECTIONS, _MOST_EXPLAINED = 15, 10


@dataclass(frozen=True)
class SeriesUpdate:
    """What one series' read came to, and the rows that it changes."""

    series: SeriesRead
    memory: SeriesMemory
    gone: Collection[datetime]
    position: Position | None = None  # None if nothing had to be scored.
    scored: Scored | None = None
    points: Sequence[Point] = ()
    saved: Mapping[ReplayPoint, str] = field(default_factory=dict)

    def rows(self) -> list[RowChange]:
        name = self.series.name
        dropped = set(self.series.memory.replay_points) - set(self.memory.replay_points)
        return [
            *readings.state_rows(name, dropped, self.saved),
            *([readings.without_learnt(name)] if self.series.has_new_level else ()),
            *readings.series_rows(name, self.position, self.points, self.gone),
        ]


@dataclass(frozen=True)
class _Start:
    """Where scoring takes up: the state, and the readings that follow it."""

    state: bytes | None
    given: Sequence[Reading]
    kept: Sequence[ReplayPoint]  # The replay points that are still good.
    is_replay: bool


def score(database: Database, series: SeriesRead, news: HistoryNews) -> SeriesUpdate:
    metric, position, name = series.metric, series.position, series.name
    gone = {*series.gone, *(series.cut_off if news.rewrite else ())}
    changed = dict(series.rescaled) | news.restored.get(name, {}) | dict(series.fresh)
    corrected = (*series.memory.corrected_days, *filter(None, [news.corrected_days.get(name)]))
    memory = replace(series.memory, digests=series.digests, corrected_days=corrected[-_MOST_CORRECTIONS:])
    # Once a restatement is settled, a whole replay ends the cards that were kept for the doubt.
    is_settled = memory.is_in_doubt and not news.is_unsettled
    start = _start(database, series, changed, gone, is_settled) if series.begun else None
    if start is None or not start.given:
        is_intact = start is not None and not start.is_replay
        return SeriesUpdate(series, memory if is_intact else replace(memory, replay_points=()), gone)
    progress, saved = advance_and_save(start.state, start.given, metric.detector, series.feedback)
    last_at = start.given[-1].at
    if is_time_to_save([*start.kept, *saved], last_at, len(series.closed), series.step):
        saved[replay_point(last_at, series.feedback)] = progress.state
    memory = replace(
        memory,
        replay_points=thinned([*start.kept, *saved], last_at, series.step),
        explained=_explained(series, progress.episodes, news),
        is_alerting=any(episode.ended_at is None for episode in progress.episodes),
        is_in_doubt=news.is_unsettled,
    )
    fresh = {reading.at for reading in series.fresh}
    if news.rewrite and position:
        # What was rewritten with the whole history is no news of its own.
        fresh = {at for at in fresh if at > position.last_at or at in news.collapses.get(name, ())}
    scored = Scored(
        WatchedSeries(
            name, metric.unit, metric.asset, metric.timing.timezone, series.step, name == metric.name
        ),
        metric.timing,
        [episode for episode in progress.episodes if not _is_within(episode, memory.explained)],
        progress.points,
        start.given[0].at if start.is_replay else None,
        position.last_at if position else None,
        last_at,
        fresh,
        news.is_unsettled,
        news.rewrite is Rewrite.REDEFINED,
    )
    # After a replay the band may have moved everywhere, but only its recent end is ever drawn.
    older = (point for point in progress.points[:-_CHARTED] if point.at in changed)
    return SeriesUpdate(
        series,
        memory,
        gone,
        Position(name, metric.name, progress.state, last_at, fingerprint(series.feedback)),
        scored,
        [*older, *progress.points[-_CHARTED:]],
        {point: readings.packed(state) for point, state in saved.items() if point in memory.replay_points},
    )


def _start(
    database: Database,
    series: SeriesRead,
    changed: Mapping[datetime, float],
    gone: Collection[datetime],
    from_scratch: bool,
) -> _Start:
    """Goes on from the stored state or, if the past has changed, from the last one saved before that."""
    position, options, name = series.position, series.metric.detector, series.name
    if position is None:
        return _Start(None, series.fresh, (), True)
    first = min([*changed, *gone], default=None)
    saved = () if from_scratch else series.memory.replay_points
    points = [p for p in saved if not series.pruned_until or p.at >= series.pruned_until]
    is_current = is_usable(position.state, options) and position.feedback_seen == fingerprint(series.feedback)
    if is_current and not from_scratch and (first is None or first > position.last_at):
        return _Start(position.state, series.fresh, points, False)
    # At least one reading is scored again, which gives the series its new last one.
    until = min(filter(None, [first, position.last_at, *(reading.at for reading in series.closed[-1:])]))
    points = [p for p in points if p.at < until and p == replay_point(p.at, series.feedback)]
    with database.read() as connection:
        state = readings.saved_state(connection, name, points[-1]) if points else b""
        if not is_usable(state, options):
            points, state = [], b"" if series.has_new_level else readings.learnt_state(connection, name)
        since = points[-1].at if points else series.pruned_until
        merged = dict(readings.load(connection, name, since)) | dict(changed)
    given = after(since, sorted(Reading(at, value) for at, value in merged.items() if at not in gone))
    return _Start(state if is_usable(state, options) else None, given, points, True)


def _explained(
    series: SeriesRead, episodes: Sequence[Episode], news: HistoryNews
) -> tuple[tuple[datetime, datetime], ...]:
    """Returns the spans in which an episode is only the step that a restatement has made."""
    position, options, step = series.position, series.metric.detector, series.step
    spans = [] if news.rewrite is Rewrite.REPAIRED else list(series.memory.explained)
    current = (e for e in episodes if e.ended_at is None or (position and e.alerted_at > position.last_at))
    collapses = news.collapses.get(series.name, ())
    unexplained = [e for e in current if not (_is_within(e, spans) or e.alerted_at in collapses)]
    if not (position and unexplained and (news.rewrite is Rewrite.RESTATED or news.accepted_levels)):
        return tuple(spans)
    earlier = advance(position.state, [], options).episodes if is_usable(position.state, options) else ()
    if not all(_is_within(episode, series.memory.explained) for episode in earlier):
        return tuple(spans)  # It was open before, and has a card.
    level = news.accepted_levels.get(series.name)
    for episode in unexplained:
        at = episode.alerted_at
        if news.rewrite is Rewrite.RESTATED and at - (episode.span - 1) * step <= position.last_at:
            # A later replay may move its start a little.
            spans.append((at - 2 * step, max(at, min(at + 2 * step, position.last_at))))
        elif level and (level.has_returned(episode) or (not spans and level.is_continued(episode))):
            spans.append((at, at))
    return tuple(spans[-_MOST_EXPLAINED:])


def _is_within(episode: Episode, spans: Sequence[tuple[datetime, datetime]]) -> bool:
    return any(start <= episode.alerted_at <= end for start, end in spans)
