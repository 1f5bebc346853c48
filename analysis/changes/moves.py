"""Judges from two versions of a statement alone whether a literal moved by itself."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property

from analysis.catalog.assets import Sql
from analysis.changes.jinja_sources import JinjaSource, jinja_sources
from analysis.changes.literals import ALIAS, IN, TABLE, UUID, VALUES, Literal, counterparts, tokens
from analysis.wording import plain_words

_DATE = re.compile(
    r"(?<![\d.])((?:19|20)\d\d)[-/_]?([01]\d)(?:[-/_]?([0-3]\d)"
    r"(?:[T _]?([0-2]\d)(?::?([0-5]\d)(?::?([0-5]\d)(?:\.\d+)?)?)?)?)?(?!\d)"
)
_EPOCH = re.compile(r"'?(1[5-9]\d{8}|2[01]\d{8})(?:\.\d+|\d{3}|\d{6}|\d{9})?'?")
_RUN = (
    r"batch|run|load|job|etl|execution|invocation|sync|ingest(ion)?|logical|process(ing)?|partition|dag ?run"
)
_RUN_ID = re.compile(
    rf"\b(({_RUN}) ?(id|no|nr|num|number|key|seq|uuid)|water ?mark|last \w*id)$|^(batch|run)$"
)
_RUN_DATE = re.compile(
    rf"\b({_RUN}) (date|day|dt|ts|time|timestamp|at)$|^(ds|ts|today|yesterday|data interval)( \w+)?$"
)
_COUNTER = re.compile(
    r"\b(id|pk|key|sequence|serial|offset|lsn|scn|xmin|cursor|watermark|no|nr|(row|change|commit) ?version)$"
    r"|seq$|\b(seq|sequence|row|record|order|event|invoice|block|transaction|customer|user) ?(id|num|number)$"
)
_CATEGORY = re.compile(r"\b(status|state|type|kind|category|class|tier|level|plan|reason|role|stage)\b")
_FIXED_BOUND = re.compile(r"\b(start|begin|first|min|since|from|launch|cut ?off)\b")
_SERIAL = re.compile(r"^'?\d+'?$|\d\D*\d\D*\d")  # A number, or a string with more digits than a version has.
_SMALLEST_BATCH = 100
_LEAP = 50  # Times.
_MONTH_NAME = re.compile(r"month|period|ym|date|dt|partition")
_BOUNDS = ("<", "<=", ">", ">=")

DAY = timedelta(days=1)
_MONTH, _SEASON = 31 * DAY, 100 * DAY


@dataclass(frozen=True)
class Move:
    """A literal that has another value in a later version of its statement."""

    old: Literal
    new: Literal
    source: JinjaSource | None  # None for SQL that was recorded from a run.
    is_edited: bool  # The template has something else in that place.
    stood: timedelta | None  # How long the old value is known to have stood.
    at: datetime | None  # When the new one ran.

    @property
    def is_clock(self) -> bool:
        """Whether the template takes it from the time or the id of the run, and from no variable."""
        is_run_value = bool(self._dates or UUID.search(self.new.text) or len(self._expressions) == 1)
        return bool(self.source and self.source.reads_clock and not self.source.variables and is_run_value)

    @property
    def is_passed_by_run(self) -> bool:
        """Whether it comes from variables named as an orchestrator's are, such as `run_date`."""
        names = list(map(plain_words, self.source.variables if self.source else ()))
        return bool(names) and all(_RUN_ID.search(n) or (self.is_date and _RUN_DATE.search(n)) for n in names)

    @property
    def is_date(self) -> bool:
        return self._dates is not None

    @property
    def is_setting(self) -> bool:
        """Whether it comes from a variable that a person is likely to set."""
        return bool(self.source and self.source.variables) and not self.is_passed_by_run

    @property
    def looks_automatic(self) -> bool:
        """Whether it moved as a clock, a watermark or the number of a batch does."""
        if self.is_edited:
            return False
        if self.is_clock:
            return True
        if self.is_setting and not (self.source and self.source.reads_clock):
            return self.keeps_pace or self._is_daily_setting()
        if self._dates:
            return self._is_plausible_step() or self._is_counter()
        return not self.is_setting and (self.is_passed_by_run or self._is_counter() or self._is_run_value())

    @property
    def is_leap(self) -> bool:
        """Whether a factor or a bound has gone to another order of size, as a rate of 1.05 does to 108."""
        if self._dates or not (self.new.is_computed or self.new.operator in _BOUNDS):
            return False
        with suppress(ValueError):
            low, high = sorted(abs(float(literal.text.strip("'"))) for literal in (self.old, self.new))
            return high >= _LEAP * low > 0
        return False

    @property
    def keeps_pace(self) -> bool:
        """Whether it is a date that went on by about the time for which it had stood."""
        if not (self._dates and self.stood is not None and self.at):
            return False
        was, now = self._dates
        step, is_recent = now - was, abs(self.at - now) <= _SEASON
        if is_recent and was.day == now.day == 1 and timedelta() < step <= _MONTH:
            return True  # The start of the month, which may have stood since before it was watched.
        is_in_step = max(self.stood / 2 - DAY, timedelta()) < step <= self.stood * 1.1 + DAY
        return is_in_step and (is_recent or step <= min(7 * DAY, 2 * self.stood))

    @property
    def _expressions(self) -> frozenset[str]:
        return self.source.expressions if self.source else frozenset()

    @cached_property
    def _dates(self) -> tuple[datetime, datetime] | None:
        """The two values as times, if they differ in nothing else. For lists, the latest of each."""
        sides = [literal.items or [literal.text] for literal in (self.old, self.new)]
        if len({UUID.sub("", _DATE.sub("", _EPOCH.sub("", item))) for side in sides for item in side}) > 1:
            return None
        if re.fullmatch(r"'?\d{6}'?", sides[1][0]) and not _MONTH_NAME.search(self.new.subject):
            return None
        were, are = ([time for item in side if (time := _time_in(item))] for side in sides)
        if self.new.operator == IN and were and are and len(are) > len(were) and set(were) < set(are):
            return None  # A list that only grows, such as one of holidays, is kept by hand.
        return (max(were), max(are)) if len(were) == len(sides[0]) and len(are) == len(sides[1]) else None

    def _is_plausible_step(self) -> bool:
        """Whether a date went forward by no more than a run can account for."""
        assert self._dates
        step = self._dates[1] - self._dates[0]
        most = self.stood * 1.1 + 3 * DAY if self.stood else _MONTH
        is_recent = self.at and abs(self.at - self._dates[1]) <= _SEASON
        if self.source and not (is_recent or self.is_passed_by_run or self.source.reads_clock):
            most = DAY  # An old date that a macro gives is more likely written there than worked out.
        return self.keeps_pace or timedelta() <= step <= most

    def _is_daily_setting(self) -> bool:
        """Whether a variable's date looks passed anew, where the time between the runs does not say."""
        if not (self._dates and self.source):
            return False
        was, now = self._dates
        if was.second and now.second and now.second != was.second:
            return now > was
        is_bound = any(_FIXED_BOUND.search(plain_words(name)) for name in self.source.variables)
        return self.stood is None and not is_bound and timedelta() < now - was <= DAY

    def _is_counter(self) -> bool:
        """Whether a bound on an id has risen, or a list of ids has been replaced by others."""
        name, were, are = plain_words(self.new.subject), self.old.items, self.new.items
        if not _COUNTER.search(name) or _CATEGORY.search(name) or self.new.is_computed:
            return False
        if self.new.operator == IN:
            are_ids = all(_SERIAL.search(item) for item in (*were, *are))
            return are_ids and "not" not in self.new.context[-2:] and _are_mostly_new(were, are)
        was, now = (_integer(literal.text) for literal in (self.old, self.new))
        if was is None or now is None or now <= was:
            return False
        # A low upper bound is more often a sample than the end of a batch.
        return self.new.operator in (">", ">=") or (self.new.operator in _BOUNDS and now >= _SMALLEST_BATCH)

    def _is_run_value(self) -> bool:
        """Whether it names the run or its temporary table, or is the rows that the run inserts."""
        operator = self.new.operator
        if operator == TABLE or (self.new.subject, operator) == ("insert", VALUES):
            return True
        if operator == ALIAS and UUID.sub("", self.old.text) == UUID.sub("", self.new.text):
            return True
        was, now = (_integer(literal.text) for literal in (self.old, self.new))
        if operator == "=" and self.new.subject in ("year", "month", "day", "hour") and was is not None:
            return now == was + 1 or (now in (0, 1) and was >= 12)  # The next partition.
        goes_back = was is not None and now is not None and now < was
        names_run = operator in (ALIAS, IN, "=", *_BOUNDS) and _RUN_ID.search(plain_words(self.new.subject))
        are_generated = all(_SERIAL.search(item) for item in (*self.old.items, *self.new.items))
        return bool(names_run or operator == "after offset") and are_generated and not goes_back


def moves(old: Sql, new: Sql, since: dict[str, int] | None = None) -> Iterator[Move]:
    """Lists the literals that differ. `since` has, by place, when an old value is known to have come."""
    pairs = (pair for pair in counterparts(old.text, new.text) if pair[0].text != pair[1].text)
    for was, now in (pair for pair in pairs if tokens(pair[0].text) != tokens(pair[1].text)):
        source, is_edited = None, False
        if old.written and new.written:
            earlier = jinja_sources(old.written, old.text)[was]
            source = jinja_sources(new.written, new.text)[now]
            is_edited = earlier.is_typed or source.is_typed or not earlier.expressions <= source.expressions
        began = (since or {}).get(was.place, old.ran_at)
        stood = timedelta(milliseconds=new.ran_at - began) if 0 < began < new.ran_at else None
        yield Move(was, now, source, is_edited, stood, _from_epoch(new.ran_at / 1000) if stood else None)


def without_dates(text: str) -> str:
    return UUID.sub("", _DATE.sub("", text))


def _time_in(text: str) -> datetime | None:
    if epoch := _EPOCH.fullmatch(text):
        seconds = int(epoch[1])
        is_round_amount = seconds % 100_000 == 0 and seconds % 3600 != 0
        return None if is_round_amount else _from_epoch(seconds)
    if date := _DATE.search(UUID.sub("", text)):
        year, month, day, hour, minute, second = (int(part or 0) for part in date.groups())
        with suppress(ValueError):
            return datetime(year, month, day or 1, hour, minute, second, tzinfo=UTC)
    return None


def _from_epoch(seconds: float) -> datetime | None:
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromtimestamp(seconds, UTC)
    return None


def _integer(text: str) -> int | None:
    digits = text.strip("'")
    return (
        int(digits, 16 if "x" in digits else 10) if re.fullmatch(r"\d{1,40}|0x[\da-fA-F]+", digits) else None
    )


def _are_mostly_new(were: list[str], are: list[str]) -> bool:
    return 2 * len(set(were) & set(are)) < min(len(were), len(are))
