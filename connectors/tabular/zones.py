"""Works out the time zone of a column whose times carry offsets that change with the seasons."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cache
from itertools import pairwise
from zoneinfo import ZoneInfo, available_timezones

_OFFSET = re.compile(r":\d\d(?:\.\d+)? ?(?:Z|([+-])(\d\d):?(\d\d)?)$")
_MOST_CHANGES = 100


def zone_of(cells: Sequence[object], moments: Sequence[datetime | None]) -> str | None:
    """Any zone that fits will do, since they all put these readings at the same local times."""
    stated = sorted(
        (at, offset)
        for cell, at in zip(cells, moments, strict=True)
        if at and (offset := _offset(cell)) is not None
    )
    changes = [pair for pair in pairwise(stated) if pair[0][1] != pair[1][1]]
    if not 0 < len(changes) <= _MOST_CHANGES:
        return None
    samples = [stated[0], *(sample for pair in changes for sample in pair), stated[-1]]
    fitting = (
        name
        for name in _zones()
        if all(at.astimezone(ZoneInfo(name)).utcoffset() == own for at, own in samples)
    )
    return next(fitting, None)


@cache
def _zones() -> list[str]:
    return sorted(available_timezones())


def _offset(cell: object) -> timedelta | None:
    if isinstance(cell, datetime):
        return cell.utcoffset()
    if not isinstance(cell, str) or not (found := _OFFSET.search(cell.strip()[-24:])):
        return None
    length = timedelta(hours=int(found[2] or 0), minutes=int(found[3] or 0))
    return -length if found[1] == "-" else length
