"""The results of a table's tests: which have started to fail, and which fail so often that it is no news."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from msgspec import Struct, field

from analysis.health import DAY, HOUR, WEEK, AssertionResult, CheckKind, Fault, Feed

ALWAYS = 5  # A test that has never passed in this many runs always fails.
_KEPT_STREAKS = 12
_FLAKY_SPELLS, _FLAKY_RUNS = 3, 30
_SAME_RUN = HOUR


class Streak(NamedTuple):
    """Results in a row that are all the same."""

    passed: bool
    first: int
    last: int
    runs: int


class AssertionHistory(Struct):
    feed: Feed
    streaks: list[Streak] = field(default_factory=list)

    def add(self, result: AssertionResult) -> None:
        last = self.streaks[-1] if self.streaks else None
        if last and result.at <= last.last:
            return
        if last and last.passed == result.passed:
            self.streaks[-1] = last._replace(last=result.at, runs=last.runs + 1)
        else:
            self.streaks = [
                *self.streaks[1 - _KEPT_STREAKS :],
                Streak(bool(result.passed), result.at, result.at, 1),
            ]

    @property
    def step(self) -> int:
        runs = sum(streak.runs for streak in self.streaks)
        return (self.streaks[-1].last - self.streaks[0].first) // (runs - 1) if runs > 1 else DAY

    @property
    def lapses_at(self) -> int:
        """From when its last result is too old to say anything."""
        return self.streaks[-1].last + max(WEEK, 3 * self.step)

    @property
    def always_fails(self) -> bool:
        return len(self.streaks) == 1 and not self.streaks[0].passed and self.streaks[0].runs >= ALWAYS


def failures(urn: str, tests: Mapping[str, AssertionHistory], gone: frozenset[str], now: int) -> list[Fault]:
    """Makes one fault of the tests that started to fail in the same run. It lasts until the last passes."""
    spells = (
        spell for test, history in tests.items() for spell in _spells(urn, test, history, test in gone, now)
    )
    faults: list[Fault] = []
    for spell in sorted(spells, key=lambda spell: (spell.began, spell.tests)):
        last = faults[-1] if faults else None
        if last and spell.began - last.began < _SAME_RUN and (last.ended or now) >= spell.began:
            faults[-1] = replace(
                last,
                tests=tuple(dict.fromkeys((*last.tests, *spell.tests))),
                ended=max(last.ended, spell.ended) if last.ended and spell.ended else None,
                is_news=last.is_news or spell.is_news,
                has_lapsed=last.has_lapsed or spell.has_lapsed,
            )
        else:
            faults.append(spell)
    return faults


def _spells(urn: str, test: str, history: AssertionHistory, is_gone: bool, now: int) -> Iterator[Fault]:
    streaks = history.streaks
    for place, streak in enumerate(streaks):
        if streak.passed or (place == 0 and (streak.runs >= ALWAYS or len(streaks) > 1)):
            continue
        is_last = place == len(streaks) - 1
        has_lapsed = is_last and (is_gone or now > history.lapses_at)
        yield Fault(
            *(urn, CheckKind.TESTS, streaks[place - 1].last if place else streak.first, streak.first),
            *(history.step * 3 // 2, history.feed),
            ended=streak.last if has_lapsed else None if is_last else streaks[place + 1].first,
            is_news=place > 0 and not _is_flaky(streaks[:place], streak),
            step=history.step,
            tests=(test,),
            has_lapsed=has_lapsed,
        )


def _is_flaky(earlier: list[Streak], failing: Streak) -> bool:
    """Whether it has often failed of late, and has not yet failed for longer than it did then."""
    runs, lengths = 0, []
    for streak in reversed(earlier):
        if runs < _FLAKY_RUNS and not streak.passed:
            lengths.append(streak.runs)
        runs += streak.runs
    return len(lengths) >= _FLAKY_SPELLS and failing.runs <= max(lengths) + 1
