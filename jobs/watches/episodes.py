"""Keeps a series' findings in step with its episodes: one card each, edited on recovery or restatement."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from sqlalchemy import Connection

from analysis.findings import State
from analysis.findings.finding import Case
from analysis.metrics import Episode, Point
from analysis.metrics.assess import assess_episode, overlap, reassess_episode
from analysis.metrics.buckets import BucketTiming
from analysis.metrics.facts import EpisodeFacts, WatchedSeries
from blocks.cards.metrics import recovery
from blocks.chart import Panel
from jobs.watch import Note, Raise, Revise, Round, Update, Withdraw
from ledger.features import episodes
from ledger.features import metrics as readings

_STILL_NEWS = timedelta(days=14)
_FEWEST_POINTS, _MOST_POINTS, _SHOWN = 42, 400, timedelta(days=3)


@dataclass(frozen=True)
class Scored:
    metric: WatchedSeries
    timing: BucketTiming
    episodes: Sequence[Episode]
    points: Sequence[Point]  # The readings that were scored in this round.
    # Where scoring began again, if the past has changed. `episodes` then has all that were open since.
    replayed_from: datetime | None
    previous_at: datetime | None  # The latest reading before this round; None at the first.
    last_at: datetime
    fresh: Collection[datetime]  # The readings that are new, late or restated.


def episode_updates(current: Round, metric: str, scored: Sequence[Scored]) -> Iterator[Update]:
    """Yields what follows for one metric's cards. `scored` has each of its series that was scored anew."""
    for series in scored:
        if series.episodes or (series.replayed_from and series.previous_at):
            yield from _series_updates(current, series)


def episode_panel(connection: Connection, facts: EpisodeFacts) -> Panel:
    metric, episode = facts.metric, facts.episode
    wanted = max(_FEWEST_POINTS, 3 * episode.span, _SHOWN // metric.step if metric.step else 0)
    until = (episode.ended_at or episode.alerted_at) + 5 * metric.step
    points = readings.points(connection, metric.name, until, min(wanted, _MOST_POINTS))
    return Panel(metric.name, metric.unit, metric.timezone, points, [episode])


def _series_updates(current: Round, scored: Scored) -> Iterator[Update]:
    cases = current.database.query(episodes.episodes, scored.metric.name)
    unmatched = list(scored.episodes)
    # A segment may differ from another only in case.
    for case in (
        c for c in cases if c.state is not State.WITHDRAWN and c.facts.metric.name == scored.metric.name
    ):
        # An open card covers the readings that it has seen, not an episode that begins after them.
        was = case.facts.episode
        seen_until = (scored.previous_at or scored.last_at) + timedelta(microseconds=1)
        posted = replace(was, ended_at=was.ended_at or seen_until)
        if same := next((episode for episode in unmatched if overlap(episode, posted)), None):
            unmatched.remove(same)
            yield from _follow(current, case, same)
        elif scored.replayed_from and was.ended_at is None and case.state is State.OPEN:
            yield Withdraw(case, "after a restatement or a change of settings, it is inside the band")
        elif scored.replayed_from and was.ended_at is None:
            yield from _follow(current, case, replace(was, ended_at=scored.last_at))
    for episode in unmatched:
        if _is_news(episode, scored):
            yield Raise(assess_episode(scored.metric, episode, scored.timing, current.context))


def _is_news(episode: Episode, scored: Scored) -> bool:
    """Whether an episode is worth a card. Of a past that is read at once, only what is still wrong is."""
    if episode.ended_at is None:
        return True
    is_recent = scored.last_at - episode.alerted_at <= max(_STILL_NEWS, 3 * scored.metric.step)
    return scored.previous_at is not None and episode.alerted_at in scored.fresh and is_recent


def _follow(current: Round, case: Case[EpisodeFacts], episode: Episode) -> Iterator[Update]:
    was, facts = case.facts.episode, replace(case.facts, episode=episode)
    if case.state is State.OPEN and episode != was:
        finding = reassess_episode(replace(case.finding, facts=facts), current.context)
        yield Revise(case, finding, "its readings were scored anew")
    elif episode.ended_at != was.ended_at:
        # What a person decided on stays as they saw it.
        ended = replace(was, ended_at=episode.ended_at, superseded=episode.superseded)
        yield Revise(case, replace(case.finding, facts=replace(facts, episode=ended)))
    if episode.ended_at and not (was.ended_at or episode.superseded or case.ended_by_verdict):
        yield Note(case, recovery(facts, bool(case.open_incidents) and State.RESOLVED in case.choices))
