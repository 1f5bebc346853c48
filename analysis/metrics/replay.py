"""Scores readings and keeps the detector's state at a few points, from which a late row is scored again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from analysis.findings.plans import fingerprint
from analysis.metrics import DetectorOptions, DetectorProgress, Feedback, Reading
from analysis.metrics.detector import advance

# Late rows are mostly recent, so states are saved this many readings apart, and ever wider further back.
SPACING, _GROWTH = 12, 2
_MOST_REPLAYED = 3  # Times a late row's age.
_WORTH_KEEPING = 96  # Fewer readings than this are replayed as quickly as a state is loaded.


@dataclass(frozen=True, slots=True)
class ReplayPoint:
    """Names a saved state: the last reading that it has seen, and the verdicts that were given by then."""

    at: datetime
    feedback_seen: str


def replay_point(at: datetime, feedback: Sequence[Feedback]) -> ReplayPoint:
    return ReplayPoint(at, fingerprint([given for given in feedback if given.given_after <= at]))


def advance_and_save(
    state: bytes | None, readings: Sequence[Reading], options: DetectorOptions, feedback: Sequence[Feedback]
) -> tuple[DetectorProgress, dict[ReplayPoint, bytes]]:
    """Gives the same progress as `advance`, and the states at 12, 24, 48… readings before the end."""
    cuts, age = [len(readings)], SPACING
    while len(readings) - age >= (SPACING if state else _WORTH_KEEPING):
        cuts.insert(0, len(readings) - age)
        age *= _GROWTH
    parts, saved = [], {}
    for start, end in zip([0, *cuts], cuts, strict=False):
        parts.append(advance(state, readings[start:end], options, feedback))
        state = parts[-1].state
        if end < len(readings):
            saved[replay_point(readings[end - 1].at, feedback)] = state
    episodes = {episode.alerted_at: episode for part in parts for episode in part.episodes}
    points = tuple(point for part in parts for point in part.points)
    return replace(parts[-1], episodes=tuple(episodes.values()), points=points), saved


def is_time_to_save(kept: Sequence[ReplayPoint], at: datetime, readings: int, step: timedelta) -> bool:
    return at - kept[-1].at >= SPACING * step if kept else readings >= _WORTH_KEEPING


def thinned(points: Sequence[ReplayPoint], last_at: datetime, step: timedelta) -> tuple[ReplayPoint, ...]:
    """Drops each point without which a late row still costs only a few times its own age in readings."""
    kept = list(points)
    for index in range(len(kept) - 2, 0, -1):
        older, newer = kept[index - 1].at, kept[index + 1].at
        if last_at - older <= _MOST_REPLAYED * max(last_at - newer, SPACING * step / 2):
            del kept[index]
    return tuple(kept)
