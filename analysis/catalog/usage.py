"""How much an asset is used, where DataHub records that."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise

from analysis.catalog.catalog import Catalog

USAGE_DAYS = 30
# A daily ingestion reports yesterday, so a record that is two days old is still the latest there can be.
STILL_CURRENT = timedelta(days=3)
_SKEW = timedelta(days=1)
_CLOCK_CHANGE = timedelta(hours=1)


@dataclass(frozen=True, slots=True)
class Usage:
    """The use of a table, chart or dashboard in the last `USAGE_DAYS`. Unknown use has no such record."""

    uses: int  # Queries of a table, or views of a chart or dashboard.
    users: int | None = None  # A lower bound on the people behind them.


@dataclass(frozen=True, slots=True)
class UsageReport:
    """One record of a connector: the uses in a bucket of time or, with no `length`, all uses until `at`."""

    at: datetime
    length: timedelta | None
    uses: int | None
    users: int | None = None
    last_used: datetime | None = None


def usage_by_node(catalog: Catalog, by_urn: Mapping[str, Usage | None]) -> dict[str, Usage]:
    """Key the known usage by node. Twins report the same queries, so the busier one stands for both."""
    known = [(catalog.node(urn), usage) for urn, usage in by_urn.items() if usage]
    return dict(sorted(known, key=lambda pair: pair[1].uses))


def summed_up(reports: Iterable[UsageReport], now: datetime) -> Usage | None:
    """Work out the recent use. It is 0 only if the reports are current, and show no use in all that time."""
    start = now - timedelta(days=USAGE_DAYS)
    past = sorted((report for report in reports if report.at <= now + _SKEW), key=lambda report: report.at)
    by_length: dict[timedelta, list[UsageReport]] = defaultdict(list)
    for report in past:
        if report.length and report.uses is not None and report.at + report.length > start:
            by_length[report.length].append(report)
    counts = [
        *(_in_buckets(buckets, length, start, now) for length, buckets in by_length.items()),
        _by_counter([report for report in past if not report.length], start, now),
        _by_last_use(past, start, now),
    ]
    if not (known := [number for number in counts if number is not None]):
        return None
    users = max((bucket.users or 0 for buckets in by_length.values() for bucket in buckets), default=0)
    return Usage(max(*known, users), users or None)


def _in_buckets(
    buckets: Sequence[UsageReport], length: timedelta, start: datetime, now: datetime
) -> int | None:
    """Add up buckets that do not overlap, as some connectors report the last seven days at every run."""
    total, counted_from = 0, None
    for bucket in sorted(buckets, key=lambda bucket: (bucket.at, bucket.uses), reverse=True):
        if counted_from is None or counted_from - bucket.at > length * 0.9:
            total, counted_from = total + (bucket.uses or 0), bucket.at
    if total := max(total, *(bucket.uses or 0 for bucket in buckets)):
        return total
    has_gap = any(later.at - earlier.at > length + _CLOCK_CHANGE for earlier, later in pairwise(buckets))
    # A bucket says nothing of the time after it was written, which may be soon after it began.
    is_whole = buckets[0].at <= start and now - buckets[-1].at <= STILL_CURRENT and not has_gap
    return 0 if is_whole else None


def _by_counter(reports: Sequence[UsageReport], start: datetime, now: datetime) -> int | None:
    """Read a lifetime counter by how far it has risen. One that fell was reset, and proves no disuse."""
    readings = [(report.at, report.uses) for report in reports if report.uses is not None]
    steps = [new - old for (_, old), (at, new) in pairwise(readings) if at > start]
    if any(steps):
        return sum(step for step in steps if step > 0) or None
    return 0 if steps and readings[0][0] <= start and now - readings[-1][0] <= STILL_CURRENT else None


def _by_last_use(reports: Sequence[UsageReport], start: datetime, now: datetime) -> int | None:
    dated = [(report.at, report.last_used) for report in reports if report.last_used]
    if any(last_used > start for _, last_used in dated):
        return 1
    return 0 if dated and now - dated[-1][0] <= STILL_CURRENT else None
