"""Keeps a series' findings in step with its episodes: one card each, edited on recovery or restatement."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from sqlalchemy import Connection

from analysis.findings.context import AssessmentContext
from analysis.findings.facts import EpisodeFacts, Watched
from analysis.findings.finding import Case, State
from analysis.incidents.assess import assess_episode, overlap, reassess_candidate
from analysis.metrics import Episode
from analysis.metrics.buckets import Timing
from blocks import episode as notes
from ledger import findings, lost_cards

_STILL_NEWS = timedelta(days=14)


@dataclass(frozen=True)
class Scored:
    metric: Watched
    timing: Timing
    episodes: Sequence[Episode]
    replayed: bool  # Then `episodes` are all that the series has ever had.
    previous_at: datetime | None  # The latest reading before this round; None at the first.
    last_at: datetime
    fresh: Collection[datetime]  # The readings that are new, late or restated.


def reconcile_episodes(
    connection: Connection, scored: Scored, around: AssessmentContext, now: datetime
) -> None:
    unmatched = list(scored.episodes)
    for case in findings.of_metric(connection, scored.metric.name):
        facts = case.finding.facts
        if not isinstance(facts, EpisodeFacts) or case.state is State.WITHDRAWN:
            continue
        if facts.metric.name != scored.metric.name:
            continue  # A segment that differs only in case.
        # An open card covers the readings that it has seen, not an episode that begins after them.
        seen_until = (scored.previous_at or scored.last_at) + timedelta(microseconds=1)
        posted = replace(facts.episode, ended_at=facts.episode.ended_at or seen_until)
        if own := [episode for episode in unmatched if overlap(episode, posted)]:
            unmatched.remove(own[0])
            _follow(connection, case, facts, own[0], around, now)
        elif scored.replayed and facts.episode.ended_at is None:
            _retract(connection, case, facts, scored.last_at, around, now)
    for episode in unmatched:
        if _is_news(episode, scored):
            findings.add(
                connection, assess_episode(scored.metric, episode, scored.timing, around), State.OPEN
            )


def _is_news(episode: Episode, scored: Scored) -> bool:
    """Of a metric's past, read at once or scored anew, only what is still wrong is news."""
    if episode.ended_at is None:
        return True
    is_recent = scored.last_at - episode.alerted_at <= max(_STILL_NEWS, 3 * scored.metric.step)
    return scored.previous_at is not None and episode.alerted_at in scored.fresh and is_recent


def _follow(
    connection: Connection,
    case: Case,
    facts: EpisodeFacts,
    episode: Episode,
    around: AssessmentContext,
    now: datetime,
) -> None:
    if case.state is State.OPEN and episode != facts.episode:
        finding = reassess_candidate(case.finding, replace(facts, episode=episode), around)
        findings.bring_up_to_date(connection, case, finding, "its readings were scored anew", now)
    elif episode.ended_at != facts.episode.ended_at:
        # What a person decided on stays as they saw it.
        ended = replace(
            facts, episode=replace(facts.episode, ended_at=episode.ended_at, superseded=episode.superseded)
        )
        findings.bring_up_to_date(connection, case, replace(case.finding, facts=ended), "", now)
    recovered = episode.ended_at and not (facts.episode.ended_at or episode.superseded)
    if recovered and not case.ended_by_verdict:
        note = notes.recovery(replace(facts, episode=episode), State.RESOLVED in case.choices)
        lost_cards.follow_up(connection, case, note, now)


def _retract(
    connection: Connection,
    case: Case,
    facts: EpisodeFacts,
    last_at: datetime,
    around: AssessmentContext,
    now: datetime,
) -> None:
    if case.state is State.OPEN:
        findings.withdraw(
            connection, case, "after a restatement or a change of settings, it is inside the band", now
        )
    else:
        _follow(connection, case, facts, replace(facts.episode, ended_at=last_at), around, now)
