"""Keeps a metric's findings in step with its episodes: one card for each move, in however many segments."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from sqlalchemy import Connection

from analysis.findings import State
from analysis.findings.finding import Case
from analysis.findings.traits import fits
from analysis.metrics import Episode, Point
from analysis.metrics.assess import assess_episode, reassess_episode
from analysis.metrics.buckets import BucketTiming
from analysis.metrics.facts import Breakdown, Course, EpisodeFacts, Move, WatchedSeries
from analysis.metrics.matching import (
    LONGEST_DRIFT,
    Cohort,
    drift_start,
    is_much_worse,
    is_recent,
    match,
    size,
)
from analysis.metrics.segments import break_down, main_moment
from blocks.cards import metrics as notes
from blocks.chart import Panel
from jobs.watch import Note, Raise, Revise, Round, Update, Withdraw
from ledger.features import episodes
from ledger.features import metrics as readings

_FEWEST_SUMS = 7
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
    is_in_doubt: bool = False  # A restatement awaits its repair, so the band may rest on a wrong history.
    is_redefined: bool = False  # Its settings have changed, and perhaps the times of its readings with them.


@dataclass(frozen=True)
class _Unposted:
    """An episode that needs a card."""

    move: Move
    series: Scored
    supersedes: bool


@dataclass
class _Draft:
    """What a finding is to hold after this round. A new one has no case."""

    case: Case[EpisodeFacts] | None = None
    cohort: Cohort = field(default_factory=Cohort)
    retracted: set[str] = field(default_factory=set)


def episode_updates(current: Round, metric: str, scored: Sequence[Scored]) -> Iterator[Update]:
    """Yields what follows for one metric's cards. `scored` has each of its series that was scored anew."""
    # A segment with no episode still counts towards a total.
    if not any(s.episodes or (s.replayed_from and s.previous_at) or not s.metric.is_whole for s in scored):
        return
    cases = current.database.query(episodes.lasting_until, metric, min(map(_earliest, scored)))
    drafts, unposted = _followed(cases, scored)
    _place(current, metric, unposted, drafts)
    timings = {series.metric.name: series.timing for series in scored}
    for draft in drafts:
        moves = list(draft.cohort.moves.values())
        if draft.case is None:
            breakdown = _breakdown(current, metric, moves, scored)
            yield Raise(assess_episode(moves[0], breakdown, timings[moves[0].metric.name], current.context))
        elif not moves:
            yield Withdraw(draft.case, "after a restatement or a change of settings, it is inside the band")
        elif draft.case.state is not State.OPEN:
            yield from _update_decided(draft.case, moves, draft.retracted)
        elif tuple(moves) != draft.case.facts.moves or _has_new_total(draft.case.facts, scored):
            yield from _update_open(current, draft.case, moves, _breakdown(current, metric, moves, scored))


def episode_panel(connection: Connection, facts: EpisodeFacts) -> Panel:
    """Charts the sum of the segments that moved or, if they do not add up, the series that moved most."""
    metric, episode = facts.metric, facts.episode
    wanted = min(
        max(_FEWEST_POINTS, 3 * episode.span, _SHOWN // metric.step if metric.step else 0), _MOST_POINTS
    )
    until = (episode.ended_at or episode.alerted_at) + 5 * metric.step
    if total := facts.breakdown.total if facts.breakdown else None:
        names = [move.metric.name for move in facts.moves]
        end = (facts.ended_at or total.at) + 5 * metric.step
        summed = episodes.summed_points(connection, names, facts.started_at - wanted * metric.step, end)
        alert = next((point for point in summed if point.at == facts.started_at), None)
        if alert and len(summed) >= _FEWEST_SUMS and len({move.fell for move in facts.moves}) == 1:
            whole = replace(episode, alerted_at=alert.at, value=alert.value, ended_at=facts.ended_at)
            title = f"{total.measure}: sum of the {len(names):,} segments that moved"
            return Panel(title, metric.unit, metric.timezone, summed, [whole])
    points = readings.points(connection, metric.name, until, wanted)
    return Panel(metric.name, metric.unit, metric.timezone, points, [episode])


def charted_series(connection: Connection, facts: EpisodeFacts) -> list[str]:
    """Names the series that the finding's chart adds up."""
    is_one = episode_panel(connection, facts).title == facts.metric.name
    return [facts.metric.name] if is_one else [move.metric.name for move in facts.moves]


def _earliest(scored: Scored) -> datetime:
    """Returns the earliest time about which this round may say something new."""
    onsets = (Move(scored.metric, episode).onset for episode in scored.episodes)
    return min(scored.replayed_from or scored.last_at, *onsets, *scored.fresh, scored.last_at)


def _followed(
    cases: Sequence[Case[EpisodeFacts]], scored: Sequence[Scored]
) -> tuple[list[_Draft], list[_Unposted]]:
    """Brings each finding's episodes up to date, and returns the new episodes beside them."""
    posted: dict[str, dict[int, Episode]] = defaultdict(dict)
    for case in cases:
        for move in case.facts.moves:
            posted[move.metric.name][case.id] = move.episode
    found: dict[str, tuple[Scored, dict[int, Episode]]] = {}
    unposted = []
    for series in scored:
        name, seen = series.metric.name, series.previous_at or series.last_at
        pairs, rest = match(posted[name], series.episodes, series.replayed_from, seen, series.is_redefined)
        found[name] = series, pairs
        breaks = {episode.ended_at for episode in series.episodes if episode.superseded}
        news = (episode for episode in rest if _is_news(episode, series))
        unposted += [_Unposted(Move(series.metric, e), series, e.alerted_at in breaks) for e in news]
    drafts = [_Draft(case, retracted=set(case.facts.retracted)) for case in cases]
    for case, draft in zip(cases, drafts, strict=True):
        for move in case.facts.moves:
            name = move.metric.name
            if name not in found:
                draft.cohort.add(move)
                continue
            series, pairs = found[name]
            episode = pairs.get(case.id, move.episode)
            if case.id in pairs:
                draft.retracted.discard(name)
            elif _is_gone(episode, series):
                if case.state is State.OPEN:
                    continue
                draft.retracted.add(name)
                ended_at = episode.ended_at or series.last_at
                episode = replace(episode, ended_at=ended_at, superseded=False, settled=False)
            draft.cohort.add(replace(move, episode=episode))
    return drafts, unposted


def _is_gone(episode: Episode, scored: Scored) -> bool:
    """Whether a replay that did not give this episode shows that there was none."""
    if scored.replayed_from is None or episode.alerted_at < scored.replayed_from:
        return False
    point = _point_at(scored, episode.alerted_at)
    if point and scored.is_in_doubt and not episode.low <= point.value <= episode.high:
        return False  # The fault has not gone, but has spread to the history that the band comes from.
    if episode.ended_at is None or point is None:
        return True
    return point.low is not None and point.high is not None and point.low <= point.value <= point.high


def _is_news(episode: Episode, scored: Scored) -> bool:
    """Whether an episode is worth a card. Of a past that is read at once, only what is still wrong is."""
    if episode.ended_at is None:
        return True
    is_fresh = scored.previous_at is not None and episode.alerted_at in scored.fresh
    return is_fresh and is_recent(episode.alerted_at, scored.last_at, scored.metric.step)


def _place(current: Round, metric: str, unposted: Sequence[_Unposted], drafts: list[_Draft]) -> None:
    """Adds each move to the latest undecided finding that it belongs with, or else to a new one."""
    undecided = [draft for draft in drafts if draft.case and _takes_segments(draft.case, metric)]
    for new in sorted(unposted, key=lambda new: (new.move.episode.alerted_at, not new.supersedes)):
        draft = _fitting(undecided, new, None)
        if draft is None and _fitting(undecided, new, new.move.onset - LONGEST_DRIFT):
            draft = _fitting(undecided, new, drift_start(new.move, _points_until(current, new)))
        if draft is None:
            drafts.append(draft := _Draft())
            undecided.append(draft)
        draft.cohort.add(new.move)


def _fitting(drafts: Sequence[_Draft], new: _Unposted, drifted_from: datetime | None) -> _Draft | None:
    for draft in reversed(drafts):
        # A break from a level that was unusual already must notify, which an edit does not.
        must_notify = new.supersedes and draft.case and draft.cohort.start != new.move.episode.alerted_at
        if not must_notify and draft.cohort.takes(new.move, drifted_from):
            return draft
    return None


def _points_until(current: Round, new: _Unposted) -> list[Point]:
    stored = current.database.query(readings.points, new.move.metric.name, new.move.onset, _MOST_POINTS)
    merged = {point.at: point for point in (*stored, *new.series.points)}
    return [merged[at] for at in sorted(merged)]


def _takes_segments(case: Case[EpisodeFacts], metric: str) -> bool:
    """Whether more segments may join a finding. The snooze of one segment must not hide the others."""
    pattern = case.snooze.pattern if case.snooze else ""
    return case.state is State.OPEN and (not pattern or fits([pattern], [metric.casefold()]))


def _has_new_total(facts: EpisodeFacts, scored: Sequence[Scored]) -> bool:
    totals = facts.breakdown.totals if facts.breakdown else ()
    return bool(totals) and any(totals[0].at in series.fresh for series in scored)


def _breakdown(
    current: Round, metric: str, moves: Sequence[Move], scored: Sequence[Scored]
) -> Breakdown | None:
    if len(moves) == 1:
        return None
    at = main_moment(moves)
    points = current.database.query(episodes.points_at, metric, at)
    for series in scored:  # This round's readings are not stored yet.
        is_replayed = series.replayed_from and series.replayed_from <= at
        stored = None if is_replayed else points.get(series.metric.name)
        points[series.metric.name] = _point_at(series, at) or stored
    names = {*points, *(move.metric.name for move in moves)}
    return break_down(metric, moves, names, at, {name: point for name, point in points.items() if point})


def _point_at(scored: Scored, at: datetime) -> Point | None:
    index = bisect_left(scored.points, at, key=lambda point: point.at)
    return next((point for point in scored.points[index : index + 1] if point.at == at), None)


def _update_open(
    current: Round, case: Case[EpisodeFacts], moves: Sequence[Move], breakdown: Breakdown | None
) -> Iterator[Update]:
    was, lead = case.facts, breakdown.moves[0] if breakdown else moves[0]
    facts = replace(was, metric=lead.metric, episode=lead.episode, breakdown=breakdown, retracted=())
    if facts == was:
        return
    has_spread = bool({move.metric.name for move in moves} - {move.metric.name for move in was.moves})
    told_size = was.told_size or size(was.moves)
    is_reopened = has_spread and was.course is not Course.ONGOING and facts.course is Course.ONGOING
    # Only the snooze of this finding alone leaves room for worse news.
    is_snoozed = case.snooze is not None and case.snooze.finding_id is None
    is_news = not is_snoozed and (is_reopened or is_much_worse(was.moves, moves, told_size))
    facts = replace(facts, told_size=0 if is_news or told_size == size(facts.moves) else told_size)
    finding = reassess_episode(replace(case.finding, facts=facts), current.context)
    why = "the move has spread" if has_spread else "its readings were scored anew"
    yield Revise(case, finding, why, outdates=has_spread)
    if is_news:
        yield Note(case, notes.worsening(case, finding.title))
    yield from _ending(case, facts)


def _update_decided(case: Case[EpisodeFacts], moves: Sequence[Move], retracted: set[str]) -> Iterator[Update]:
    """Records how each episode has ended. The figures that a person decided on stay as they saw them."""
    was, kept = case.facts, []
    for seen, now in zip(was.moves, (move.episode for move in moves), strict=True):
        ended = replace(seen.episode, ended_at=now.ended_at, superseded=now.superseded, settled=now.settled)
        kept.append(replace(seen, episode=ended))
    breakdown = replace(was.breakdown, moves=tuple(kept)) if was.breakdown else None
    facts = replace(was, episode=kept[0].episode, breakdown=breakdown, retracted=tuple(sorted(retracted)))
    if facts != was:
        yield Revise(case, replace(case.finding, facts=facts))
        yield from _ending(case, facts)


def _ending(case: Case[EpisodeFacts], facts: EpisodeFacts) -> Iterator[Update]:
    if facts.course is case.facts.course or case.ended_by_verdict:
        return
    if facts.course is Course.RECOVERED:
        yield Note(case, notes.recovery(facts, bool(case.open_incidents) and State.RESOLVED in case.choices))
    elif facts.course is Course.SETTLED:
        yield Note(case, notes.settling(facts, case.state is State.OPEN))
