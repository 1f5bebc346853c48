"""Reads loads, row counts and test results from DataHub's time-series aspects, or from metadata files."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from analysis.catalog import urns
from analysis.errors import HeadwaterError
from analysis.health import DAY, AssertionResult, CheckKind, Feed, Load, Observed, RowCount, Signal
from analysis.health.watched import Watched
from connectors.datahub import timeseries
from connectors.datahub.client import DataHub
from connectors.datahub.files import timeseries_values
from connectors.datahub.timeseries import SystemMetadata, Value

# Enough for six monthly loads. A busy catalog's past ends sooner, at this many values of one aspect.
LOOK_BACK, MOST_VALUES = 190 * DAY, 1_500_000
_NO_LOAD = ("ALTER", "DROP", "DELETE")
# Other custom operations are upkeep, such as OPTIMIZE, or even reads.
_CUSTOM_LOAD = re.compile(
    "WRITE|COPY|LOAD|INSERT|UPSERT|APPEND|MERGE|UPDATE|CREATE|REPLACE|REFRESH|SYNC|INGEST"
)
_PASSED = {"SUCCESS": True, "FAILURE": False, "ERROR": None}
_LAST_MILLISECOND = 253_000_000_000_000  # Near the year 10000, where dates end.


class _Record(msgspec.Struct, rename="camel", gc=False):
    pass


class _Operation(_Record):
    last_updated_timestamp: int = 0
    operation_type: str = ""
    custom_operation_type: str | None = None
    num_affected_rows: int | None = None


class _Partition(_Record):
    type: str = "PARTITION"
    partition: str = ""


class _Profile(_Record):
    row_count: int | None = None
    partition_spec: _Partition | None = None


class _Result(_Record):
    type: str = ""


class _Run(_Record):
    """The end of a job's run, or of an assertion's."""

    result: _Result | None = None
    assertee_urn: str = ""


Reader = Callable[[Value[Any], Watched], Iterable[Observed]]


@lru_cache(maxsize=65_536)
def _feed(urn: str, signal: Signal) -> Feed:
    return Feed(urns.platform(urn), signal)


def _times(value: Value[Any]) -> tuple[int, int]:
    """Returns when it happened, and when DataHub was told."""
    told = value.system_metadata.last_observed if value.system_metadata else None
    return value.timestamp_millis // 1000, max(value.timestamp_millis, told or 0) // 1000


def _operation(value: Value[_Operation], watched: Watched) -> Iterator[Observed]:
    """An operation's own time is that of its ingestion, which reports the same load again and again."""
    event, reported = value.event, value.timestamp_millis // 1000
    if event and event.operation_type not in _NO_LOAD:
        at = event.last_updated_timestamp // 1000
        if 0 < at <= reported + DAY and _CUSTOM_LOAD.search((event.custom_operation_type or "LOAD").upper()):
            load = Load(
                _feed(value.urn, Signal.OPERATIONS), min(at, reported), reported, event.num_affected_rows
            )
            yield watched.catalog.node(value.urn), load


def _profile(value: Value[_Profile], watched: Watched) -> Iterator[Observed]:
    if value.event and (rows := value.event.row_count) is not None and 0 <= rows < 2**62:
        part, at = value.event.partition_spec or _Partition("FULL_TABLE"), value.timestamp_millis // 1000
        is_whole = part.type == "FULL_TABLE" or part.partition in ("FULL_TABLE_SNAPSHOT", "SAMPLE")
        # A profile of any other query counts only that query's rows.
        if is_whole or part.type == "PARTITION":
            feed = _feed(value.urn, Signal.PROFILES)
            yield watched.catalog.node(value.urn), RowCount(feed, at, at, rows, not is_whole)


def _run(value: Value[_Run], watched: Watched) -> Iterator[Observed]:
    if value.event and (result := value.event.result) and result.type in ("SUCCESS", "FAILURE"):
        platform, tables = watched.written_by(value.urn)
        load = Load(Feed(platform, Signal.RUNS), *_times(value), failed=result.type == "FAILURE")
        yield from ((table, load) for table in tables)


def _test(value: Value[_Run], watched: Watched) -> Iterator[Observed]:
    if value.event and (result := value.event.result) and result.type in _PASSED:
        table, passed = value.event.assertee_urn, _PASSED[result.type]
        outcome = AssertionResult(_feed(table, Signal.TESTS), *_times(value), value.urn, passed)
        yield watched.catalog.node(table), outcome


@dataclass(frozen=True)
class Aspect:
    entity_type: str
    name: str
    event: type
    read: Reader
    serves: frozenset[CheckKind]
    is_dated_on_arrival: bool = False  # Otherwise a value can arrive a day or more after its own time.


_OF_LOADS = frozenset([CheckKind.FRESHNESS, CheckKind.VOLUME])
ASPECTS = (
    Aspect("dataset", "operation", _Operation, _operation, _OF_LOADS, True),
    Aspect("dataProcessInstance", "dataProcessInstanceRunEvent", _Run, _run, _OF_LOADS),
    Aspect("dataset", "datasetProfile", _Profile, _profile, _OF_LOADS, True),
    Aspect("assertion", "assertionRunEvent", _Run, _test, frozenset([CheckKind.TESTS])),
)


def read(
    datahub: DataHub, aspect: Aspect, watched: Watched, since: int, until: int
) -> tuple[list[Observed], int]:
    """Reads from the millisecond `since` to `until`. Also returns the time of the newest value, or else 0."""
    observed, newest, left = list[Observed](), 0, MOST_VALUES
    pages: Iterable[list[Value[Any]]]
    pages = timeseries.scroll(datahub, aspect.entity_type, aspect.name, aspect.event, since, until)
    for page in pages:
        newest = newest or (page[0].timestamp_millis if page else 0)
        observed += (one for value in page for one in aspect.read(value, watched))
        if (left := left - len(page)) <= 0:
            break
    return observed, newest


def has_any(datahub: DataHub, aspect: Aspect, since: int) -> bool:
    pages: Iterator[list[Value[Any]]]
    pages = timeseries.scroll(
        datahub, aspect.entity_type, aspect.name, aspect.event, 1000 * since, _LAST_MILLISECOND
    )
    return any(pages)


def read_past(datahub: DataHub, watched: Watched, now: int) -> list[Observed]:
    since = 1000 * (now - LOOK_BACK)
    found = (read(datahub, aspect, watched, since, 1000 * now + 999)[0] for aspect in ASPECTS)
    return [one for observed in found for one in as_of(observed, now)]


def in_files(paths: Sequence[Path], watched: Watched, now: int) -> list[Observed]:
    """Reads what the files hold of the time up to `now`."""
    aspects, observed = {aspect.name: aspect for aspect in ASPECTS}, list[Observed]()
    # A pipe was used up when the catalog was read from it.
    for path, proposal in timeseries_values([path for path in paths if path.is_file()], aspects):
        aspect = aspects[proposal.aspect]
        try:
            at = msgspec.convert(proposal.value.get("timestampMillis"), int, strict=False)
            event: Any = msgspec.convert(proposal.value, aspect.event, strict=False)
            told = msgspec.convert(proposal.system_metadata, SystemMetadata, strict=False)
        except msgspec.ValidationError:
            raise HeadwaterError(
                f"{path}: a value of {aspect.name} on {proposal.urn} does not have DataHub's shape. "
                "Its timestampMillis and its counts must be whole numbers."
            ) from None
        if 0 <= at < min(1000 * (now + 1), _LAST_MILLISECOND):
            observed += aspect.read(Value(proposal.urn, at, event, told), watched)
    return list(as_of(observed, now))


def as_of(observed: Iterable[Observed], now: int) -> Iterator[Observed]:
    """What was ingested later is taken as known by now, since it may have been ingested before as well."""
    return ((urn, one._replace(reported=now) if one.reported > now else one) for urn, one in observed)
