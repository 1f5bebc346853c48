"""The size of a table's loads, scored by the detector of the metrics.

A table whose count only grows is scored on the rows that each load adds, and any other on its count.
"""

import cmath
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

from msgspec import Struct, field

from analysis.health import (
    DAY,
    HOUR,
    MINUTE,
    WEEK,
    CheckKind,
    Fault,
    Feed,
    Rows,
    bands,
    moment,
    seconds,
    sizes,
)
from analysis.health.sizes import FEWEST_ROWS, SHORT
from analysis.metrics import DetectorOptions, Feedback, Point, Reading, Verdict
from analysis.metrics.detector import advance
from analysis.metrics.state import is_usable

_MAKES_UP = 1.35
_KEPT, _KEPT_DAYS = 60, 23
_UNSETTLED = 16  # With no more counts than this, each new one has all of them scored anew.
_FALLS_BY_HABIT = 3
_SEASONED, _SETTLES = 15 * DAY, 6 * WEEK
_ALIKE = 1.5


class VolumeHistory(Struct):
    feed: Feed
    is_partition: bool = False
    epoch: str = ""
    counts: list[tuple[int, int]] = field(default_factory=list)  # The time and the rows, after each load.
    looked_at: int = 0
    is_total: bool = False
    phase: int = 0  # The time within the hour or day at which counts are usually taken.
    base: tuple[int, int] = (0, 0)  # The count that the next is compared with.
    scored: int = 0  # The time of the last count that has been looked at.
    stamp: int = 0  # The time under which the detector knows the last reading.
    detector: bytes | None = None
    verdicts: list[Feedback] = field(default_factory=list)
    latest: Rows | None = None  # None until there is a band.
    faults: list[Fault] = field(default_factory=list)

    def add(self, at: int, rows: int, loads: Sequence[int]) -> None:
        """Keeps a count, unless it only repeats the one before with no load between them."""
        if at < self.looked_at or (self.counts and at <= self.counts[-1][0]):
            return
        self.looked_at = at
        if self.counts:
            last_at, last_rows = self.counts[-1]
            if rows == last_rows and bisect_right(loads, last_at + 15 * MINUTE) >= bisect_right(loads, at):
                return
            if at - last_at < 10 * MINUTE and last_at > self.scored:
                self.counts.pop()  # One load wrote in several statements.
        self.counts.append((at, rows))

    @property
    def step(self) -> int:
        gaps = sorted(later[0] - earlier[0] for earlier, later in pairwise(self.counts[-30:]))
        return gaps[len(gaps) // 2] if gaps else 0

    @property
    def open_fault(self) -> Fault | None:
        return next((fault for fault in self.faults[-1:] if fault.ended is None), None)


class _Load(NamedTuple):
    at: int
    since: int
    before: int
    after: int
    reading: Reading


def score(
    urn: str,
    history: VolumeHistory,
    loads: Sequence[int],
    is_rebuilt: bool,
    calendar: DetectorOptions,
    verdicts: Sequence[Feedback],
) -> None:
    """Scores the counts that are new, or all of them again if what they were scored under has changed."""
    if len(history.counts) < 2:
        return
    options = replace(calendar, min_effect_percent=100 * (1 - SHORT), min_effect=FEWEST_ROWS)
    kept = max(_KEPT, _KEPT_DAYS * DAY // max(history.step, HOUR))
    del history.counts[: -kept * (1 if history.detector else 2)]
    is_total = is_rebuilt or history.is_partition or _is_total(history)
    is_stale = not (history.detector and is_usable(history.detector, options))
    is_undone = any(verdict not in verdicts for verdict in history.verdicts)
    if is_stale or is_undone or is_total != history.is_total or len(history.counts) <= _UNSETTLED:
        _start_again(history, is_total)
    history.verdicts = list(verdicts)
    _Scoring(urn, history, options, history.step, loads).run()
    fault = history.open_fault
    for given in (given for given in verdicts if given.verdict in (Verdict.NEW_NORMAL, Verdict.FALSE_ALARM)):
        if fault and fault.rows and given.alerted_at == moment(fault.rows.scored_at):
            history.faults[-1] = replace(fault, ended=max(seconds(given.given_after), fault.began))


def _is_total(history: VolumeHistory) -> bool:
    """Whether its counts show the table to be rebuilt. The latest, which may be bad, has no say."""
    counts, recent = history.counts[:-1], history.counts[-32:]
    is_disturbed = any(
        not one.is_faint and (one.ended or recent[0][0]) >= recent[0][0] for one in history.faults
    )
    if is_disturbed and sum(later[1] < earlier[1] for earlier, later in pairwise(recent)) < _FALLS_BY_HABIT:
        return history.is_total  # What a fault does to the counts says nothing of the kind of table.
    grown = [place for place in range(1, len(counts)) if counts[place][1] != counts[place - 1][1]]
    # Loads that have all been empty of late are a fault, and no sign of another kind of table.
    counts = counts[: grown[-1] + 1] if len(grown) > _UNSETTLED / 2 else counts
    moves = sorted(later[1] - earlier[1] for earlier, later in pairwise(counts[-31:]))
    rises, falls = sum(move > 0 for move in moves), sum(move < 0 for move in moves)
    if history.step > bands.SLOW and len(moves) > 2:
        # A rebuilt table that grows can rise for months on end, but not by much the same each time.
        spared = len(moves) // 5
        return moves[-1 - spared] > _ALIKE * moves[spared] or moves[spared] <= 0
    # It takes more to change a way of scoring than to keep it, so that one bad load changes nothing.
    is_settled = len(history.counts) > _UNSETTLED and not history.is_total
    most_falls, fewest_rises = (0.25, 0.3) if is_settled else (0.1, 0.5)
    return falls > most_falls * len(moves) or rises < fewest_rises * len(moves)


def _start_again(history: VolumeHistory, is_total: bool) -> None:
    unit = _unit(history.step)
    angle = cmath.phase(sum(cmath.exp(2j * cmath.pi * (at % unit) / unit) for at, _ in history.counts[-30:]))
    history.is_total, history.phase = is_total, round(angle / (2 * cmath.pi) * unit)
    history.base, history.scored = history.counts[0], history.counts[0][0]
    history.detector, history.stamp, history.latest = None, 0, None
    history.faults = [fault for fault in history.faults if fault.began <= history.scored and fault.ended]


def _unit(step: int) -> int:
    return DAY if step >= 20 * HOUR else HOUR if step >= 50 * MINUTE else 1


@dataclass
class _Scoring:
    urn: str
    history: VolumeHistory
    options: DetectorOptions
    step: int
    loads: Sequence[int]

    def run(self) -> None:
        history, loads = self.history, list[_Load]()
        for at, rows in history.counts[
            bisect_right(history.counts, history.scored, key=lambda one: one[0]) :
        ]:
            since, before = history.base
            history.scored = at
            if not history.is_total and at - since < self.step / 2 and rows >= SHORT * before:
                # An extra load or count, whose rows are taken with the next unless they repair the last.
                self._score(loads)
                loads = []
                if not self._is_repair(at, rows - before):
                    continue
            else:
                value = rows if history.is_total else rows - before
                loads.append(_Load(at, since, before, rows, Reading(moment(self._stamp(at)), value)))
            history.base = (at if loads else since, rows)
        self._score(loads)

    def _stamp(self, at: int) -> int:
        """Takes the jitter out of a count's time. A daily load goes under the day that most of it is of."""
        history, unit = self.history, _unit(self.step)
        stamp = history.phase + round((at - history.phase) / unit) * unit
        if unit == DAY:
            zone = ZoneInfo(self.options.timezone)
            wall = datetime.fromtimestamp(stamp, zone)
            # Standard time, so that no change of the clocks moves a load to another day.
            local = stamp + int(
                ((wall.utcoffset() or timedelta()) - (wall.dst() or timedelta())).total_seconds()
            )
            stamp += (local - DAY // 2) // DAY * DAY + DAY // 2 - local
        history.stamp = max(stamp, history.stamp)
        return history.stamp

    def _score(self, loads: Sequence[_Load]) -> None:
        """Scores many loads at once while none is unusual, which is several times quicker."""
        if not loads:
            return
        history = self.history
        scored = advance(history.detector, [load.reading for load in loads], self.options, history.verdicts)
        is_usual = all(not p.expected or sizes.is_near(p.value, p.expected) for p in scored.points)
        is_plain = is_usual and not (scored.episodes or history.open_fault or self.step > bands.SLOW)
        if len(loads) > 1 and not is_plain:
            self._score(loads[: len(loads) // 2])
            self._score(loads[len(loads) // 2 :])
            return
        load, state = loads[-1], scored.state
        rows = self._against_band(load, scored.points[-1])
        if rows and not history.is_total and sizes.direction(rows) > 0 and self._catches_up(load, rows):
            usual = [load.reading._replace(value=rows.expected)]
            state = advance(history.detector, usual, self.options, history.verdicts).state
            self._close(load.at, is_made_up=True)
        elif rows:
            is_ongoing = any(episode.ended_at is None for episode in scored.episodes)
            is_new = is_ongoing and scored.episodes[-1].alerted_at == load.reading.at
            self._follow(load, rows, is_ongoing, is_new)
        history.detector, history.latest = state, rows

    def _against_band(self, load: _Load, point: Point) -> Rows | None:
        history = self.history
        end = bisect_right(history.counts, load.at - 1, key=lambda one: one[0])
        counts = [rows for _, rows in history.counts[max(end - _KEPT, 0) : end]]
        past = bands.Past(counts, history.is_total, self.step)
        if point.expected is None or point.low is None or point.high is None:
            band = bands.by_range(past)
        elif load.at - history.counts[0][0] < _SEASONED:
            return None  # Its weekends have not been seen twice.
        else:
            detected = bands.Band(point.expected, point.low, point.high)
            band = bands.fitted(detected, past, load.at, point.value, self.options)
        about = (history.is_total, load.before, int(point.at.timestamp()))
        return band and Rows(
            int(point.value), round(band.expected), round(band.low), round(band.high), *about
        )

    def _catches_up(self, load: _Load, rows: Rows) -> bool:
        """Whether a large load holds what the loads before it missed, or what no count was taken of."""
        times, margin = [at for at, _ in self.history.counts if at < load.at], self.step // 2
        # In earlier weeks, how many counts were taken in this time.
        earlier = (
            bisect_right(times, load.at - back + margin) - bisect_right(times, load.since - back + margin)
            for back in range(WEEK, 5 * WEEK, WEEK)
        )
        is_long = load.at - load.since > 1.5 * self.step
        if is_long and (self.step > bands.SLOW or load.at - load.since > WEEK or max(earlier) > 1):
            return True
        for counted, since in enumerate(times[:-3:-1], 1):
            within = self.loads[bisect_right(self.loads, since) : bisect_right(self.loads, load.at)]
            # A load came a little early, so this count saw two. A rerun would have come sooner.
            if len(within) == counted + 1 and all(b - a > 0.75 * self.step for a, b in pairwise(within)):
                return True
        owed = self._owed(load.before)
        return owed > 0 and rows.value <= _MAKES_UP * rows.expected + 1.1 * owed

    def _owed(self, count: int) -> int:
        """Counts the rows that are missing since an open fault began."""
        fault = self.history.open_fault
        if not (fault and fault.rows and fault.rows.value < fault.rows.expected):
            return 0
        loads = sum(fault.began <= at <= self.history.scored for at, _ in self.history.counts)
        return max(fault.rows.before + max(loads - 1, 1) * fault.rows.expected - count, 0)

    def _is_repair(self, at: int, added: int) -> bool:
        owed = self._owed(self.history.base[1])
        if is_repair := bool(owed) and added >= 0.6 * owed:
            self._close(at, is_made_up=True)
        return is_repair

    def _follow(self, load: _Load, rows: Rows, is_ongoing: bool, is_new: bool) -> None:
        """Ends the open fault unless this load goes on with it, and opens one if the load calls for that."""
        history, fault, direction = self.history, self.history.open_fault, sizes.direction(rows)
        was = fault.rows if fault and not fault.is_faint else None
        if fault is None or was is None:
            self._close(load.at, is_made_up=history.is_total)
        elif sizes.is_mended(was, rows, load.after):
            self._close(load.at, is_made_up=True)
            return
        elif direction and (is_new or direction != sizes.direction(was)):
            history.faults[-1] = replace(fault, ended=load.at, has_moved_again=True)
            if was.is_total:  # The detector has moved on to the bad level, and the card must not.
                rows = replace(rows, expected=was.expected, low=was.low, high=was.high)
        elif sizes.goes_on(was, rows, is_ongoing) and load.at - fault.began < _SETTLES:
            return
        else:
            self._close(load.at)
            return
        is_faint = not direction and sizes.is_faint(rows)
        if direction or is_faint:
            opened = Fault(self.urn, CheckKind.VOLUME, load.since, load.at, self.step * 3 // 2, history.feed)
            kept = [
                one for one in history.faults if not one.is_faint or one.began > load.at - 2 * one.patience
            ]
            history.faults = [*kept[-19:], replace(opened, step=self.step, rows=rows, is_faint=is_faint)]

    def _close(self, at: int, is_made_up: bool = False) -> None:
        if fault := self.history.open_fault:
            self.history.faults[-1] = replace(fault, ended=at, is_made_up=is_made_up)
