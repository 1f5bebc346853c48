"""Places a column's times in a time zone: the repeated hour, and days that another zone's midnight cut."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import cache
from itertools import compress, pairwise, repeat
from operator import gt, lt
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from analysis.errors import HeadwaterError

_MAX_OFFSET_CHANGES = 100
_SAMPLES = 24
_LAST_TIME = time.max.replace(fold=1)
# Where clocks go forward at midnight, that day starts at one o'clock.
_DAY_STARTS = (time(), time(1))

_load_zone = cache(ZoneInfo)


class Placed(NamedTuple):
    moments: list[datetime]  # In UTC.
    timezone: str | None  # The zone in which the source cuts its periods, if it shows one.


def find_zone(name: str) -> tzinfo:
    try:
        return UTC if name.upper() == "UTC" else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise HeadwaterError(
            f"{name!r} is not a time zone. Set `timezone` to a name such as Europe/Berlin or UTC."
        ) from None


def to_utc(written: list[datetime], zone: tzinfo, groups: Sequence[Hashable] | None) -> list[datetime]:
    """Converts times to UTC, taking those that name no zone to be in `zone`. Raises OverflowError."""
    zones = [moment.tzinfo for moment in written]
    if not all(zones):
        clocks = list(map(datetime.time, written))
        for index in _second_pass_rows(written, zone, groups) if zone is not UTC else ():
            clocks[index] = clocks[index].replace(fold=1)
        # Several times as fast as `replace` on each.
        written = list(map(datetime.combine, written, clocks, [stated or zone for stated in zones]))
    return list(map(datetime.astimezone, written, repeat(UTC)))


def runs_backwards(moments: Sequence[datetime]) -> bool:
    return sum(map(gt, moments, moments[1:])) > sum(map(lt, moments, moments[1:]))


def _second_pass_rows(written: list[datetime], zone: tzinfo, groups: Sequence[Hashable] | None) -> set[int]:
    """Finds the rows that fall in the second pass through the hour that repeats when clocks go back."""
    days = list(map(datetime.date, written))
    long_days = {day for day in set(days) if _is_long(day, zone)}
    repeated: defaultdict[Hashable, list[int]] = defaultdict(list)
    for index in compress(range(len(days)), map(long_days.__contains__, days)):
        if written[index].tzinfo is None and _happens_twice(written[index], zone):
            repeated[groups[index] if groups else None].append(index)
    if all(len({days[index] for index in rows}) == len(rows) for rows in repeated.values()):
        return set()
    sequences: defaultdict[Hashable, list[datetime]] = defaultdict(list)
    for group, moment in zip(groups or repeat(None), written, strict=False):
        if moment.tzinfo is None:
            sequences[group].append(moment)
    second_pass = set()
    for group, rows in repeated.items():
        counts = Counter(written[index] for index in rows)
        seen: set[datetime] = set()
        latest: dict[date, datetime] = {}
        turned_back: set[date] = set()
        for index in reversed(rows) if runs_backwards(sequences[group]) else rows:
            moment, day = written[index], days[index]
            if moment < latest.get(day, moment):
                turned_back.add(day)
            if moment in seen or (counts[moment] == 1 and day in turned_back):
                second_pass.add(index)
            seen.add(moment)
            latest[day] = moment
    return second_pass


def _is_long(day: date, zone: tzinfo) -> bool:
    return _goes_back(datetime.combine(day, time.min), datetime.combine(day, _LAST_TIME), zone)


def _happens_twice(moment: datetime, zone: tzinfo) -> bool:
    return _goes_back(moment, moment.replace(fold=1), zone)


def _goes_back(earlier: datetime, later: datetime, zone: tzinfo) -> bool:
    first, second = zone.utcoffset(earlier), zone.utcoffset(later)
    return first is not None and second is not None and first > second


def place_buckets(written: list[datetime], moments: list[datetime], zone: tzinfo) -> Placed:
    """Keeps days, weeks and months that start at another zone's midnight on their own calendar date.

    2026-03-02T00:00Z is Sunday evening in Los Angeles, so there it moves to the start of Monday. In Tokyo it
    is Monday already and stays, since an earlier start would also end the day before all of it has passed.
    The default zone, UTC, gives way to the source's instead, and nothing moves.
    """
    if zone is UTC:
        return Placed(moments, infer_zone(written, moments))
    if all(moment.astimezone(zone).time() == time() for moment in moments):
        return Placed(moments, None)
    starts = next((times for times in (moments, written) if _start_days(times)), None)
    if starts is None or not all(moment.tzinfo for moment in written):
        return Placed(moments, None)
    midnights = (datetime.combine(start, time(), zone).astimezone(UTC) for start in starts)
    placed = list(map(max, moments, midnights))
    if placed != moments:
        return Placed(placed, None)
    return Placed(moments, "UTC" if starts is moments else infer_zone(written, moments))


def _start_days(times: list[datetime]) -> bool:
    """Whether the times are the midnights of several days. One alone may as well be an hour's start."""
    if not all(moment.time() in _DAY_STARTS for moment in times):
        return False
    distinct = {(moment.date(), moment.hour) for moment in times}
    days = {day for day, _ in distinct}
    return len(distinct) == len(days) > 1 and 2 * sum(hour for _, hour in distinct) < len(days)


def infer_zone(written: list[datetime], moments: list[datetime]) -> str | None:
    """Names a zone for times whose offsets change with the seasons, or that start that zone's days.

    Any zone that fits will do, since they all put these readings at the same local times.
    """
    zones = {moment.tzinfo for moment in written}
    if zones == {None}:
        return None
    offsets = [] if zones == {UTC} else list(map(datetime.utcoffset, written))
    distinct = set(offsets) - {None}
    if distinct <= {timedelta()}:
        # Written in UTC, midnight elsewhere gives itself away only by moving with the seasons.
        if any(len(set(map(datetime.time, some))) > 2 for some in (moments[:100], moments)):
            return None
        offsets = list(map(_offset_of_midnight, moments))
        if len(set(offsets)) < 2:
            return None
    elif len(distinct) < 2 and not _start_days(written):
        return None
    stated = sorted(pair for pair in zip(moments, offsets, strict=True) if pair[1] is not None)
    changes = [pair for pair in pairwise(stated) if pair[0][1] != pair[1][1]]
    if len(changes) > _MAX_OFFSET_CHANGES:
        return None
    samples = [*(sample for pair in changes for sample in pair), *stated[:: len(stated) // _SAMPLES + 1]]
    for name in _zone_names():
        if all(
            at.astimezone(_load_zone(name)).utcoffset() == offset for at, offset in (stated[-1], *samples)
        ):
            return name
    return None


def _offset_of_midnight(moment: datetime) -> timedelta:
    """Returns the offset at which a UTC time is midnight, from ten hours behind UTC to fourteen ahead."""
    since = moment - datetime.combine(moment, time(), UTC)
    return -since if since <= timedelta(hours=10) else timedelta(days=1) - since


@cache
def _zone_names() -> list[str]:
    return sorted(available_timezones())
