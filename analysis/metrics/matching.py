"""Decides which episodes are the same one, which are one move of a metric, and when a move is much worse."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from analysis.metrics import Episode, Point
from analysis.metrics.assess import overlap
from analysis.metrics.facts import Move

_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)
_EARLIEST, _NEVER = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
_MUCH_WORSE = 2
_STILL_NEWS = timedelta(days=14)
LONGEST_DRIFT = timedelta(days=10)


def is_recent(at: datetime, last_at: datetime, step: timedelta) -> bool:
    """Whether a reading is so recent that an episode at it is worth a card, even one that is over."""
    return last_at - at <= max(_STILL_NEWS, 3 * step)


def match(
    posted: Mapping[int, Episode],
    given: Sequence[Episode],
    replayed_from: datetime | None,
    seen: datetime,
    may_be_shifted: bool = False,
) -> tuple[dict[int, Episode], list[Episode]]:
    """Pairs one series' posted episodes, by finding, with those given now. Returns the pairs and the rest.

    Equal starts come first, since an episode that recovers late overlaps those that came in between.
    `seen` is the latest reading that the findings have seen. Readings are shifted by a change of time zone.
    """
    shift = _DAY if may_be_shifted else timedelta()
    left = {episode.alerted_at: episode for episode in given}
    pairs = {key: left.pop(was.alerted_at) for key, was in posted.items() if was.alerted_at in left}
    for key, was in posted.items():
        is_replayed = replayed_from and was.ended_at and was.ended_at >= replayed_from
        if key in pairs or not (was.ended_at is None or was.superseded or is_replayed):
            continue
        # An open card covers the readings that it has seen, not an episode that begins after them.
        end = was.ended_at or seen + timedelta(microseconds=1)
        covered = replace(was, alerted_at=was.alerted_at - shift, ended_at=end + shift)
        near = [
            (abs(at - was.alerted_at), at)
            for at, episode in left.items()
            if overlap(episode, covered) and (episode.value < episode.expected) == (was.value < was.expected)
        ]
        if near:
            pairs[key] = left.pop(min(near)[1])
    return pairs, list(left.values())


@dataclass
class Cohort:
    """The series of one metric that moved together, by name."""

    moves: dict[str, Move] = field(default_factory=dict)
    start: datetime = _NEVER
    _end: datetime = _EARLIEST
    _directions: set[bool] = field(default_factory=set)

    def add(self, move: Move) -> None:
        self.moves[move.metric.name] = move
        self.start = min(self.start, move.episode.alerted_at)
        self._end = max(self._end, move.episode.ended_at or _NEVER)
        self._directions.add(move.fell)

    def takes(self, move: Move, drifted_from: datetime | None = None) -> bool:
        """Whether it began at the same reading, or soon after, the same way, and before the others ended.

        A noisy segment can take days to leave its band. It then counts from when it began to drift.
        """
        episode, step = move.episode, move.metric.step
        if move.metric.name in self.moves or not self.moves:
            return False
        if episode.alerted_at == self.start:
            return True
        # With some slack, since days and months are not all of one length.
        soon = _DAY if step < _DAY - _HOUR else max(2 * _DAY + _HOUR, 1.15 * step)
        is_near = (drifted_from or move.onset) - soon <= self.start <= episode.alerted_at + soon
        overlaps = move.onset < self._end and self.start < (episode.ended_at or _NEVER)
        return is_near and overlaps and move.fell in self._directions


def drift_start(move: Move, points: Sequence[Point]) -> datetime:
    """Returns the time since which every reading has been on the move's side of its expected value."""
    start = move.onset
    for point in (point for point in reversed(points) if move.onset - LONGEST_DRIFT <= point.at < move.onset):
        if (
            point.expected is None
            or point.value == point.expected
            or (point.value < point.expected) != move.fell
        ):
            break
        start = point.at
    return start


def size(moves: Sequence[Move]) -> float:
    return sum(move.size for move in moves)


def is_much_worse(before: Sequence[Move], after: Sequence[Move], told_size: float) -> bool:
    """Whether a move that goes on has doubled since people were told of it, in all or in its worst series."""
    if all(move.episode.ended_at for move in after):
        return False
    was, now = (max(move.relative_size for move in moves) for moves in (before, after))
    return size(after) >= _MUCH_WORSE * told_size > 0 or now >= _MUCH_WORSE * was > 0
