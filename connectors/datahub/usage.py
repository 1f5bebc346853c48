"""Reads DataHub's usage statistics, from the server or from metadata files."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.usage import USAGE_DAYS, Usage, UsageReport, summed_up
from analysis.errors import HeadwaterError
from connectors.datahub.files import timeseries_in
from connectors.datahub.wire import Json

ASPECTS: dict[str, str] = {
    AssetType.DASHBOARD: "dashboardUsageStatistics",
    AssetType.DATASET: "datasetUsageStatistics",
    AssetType.CHART: "chartUsageStatistics",
}
# A lifetime counter needs a reading from before the days that count, and may be ingested weekly.
LOOK_BACK = timedelta(days=USAGE_DAYS + 8)

_DAY = 86_400
_SECONDS = {"SECOND": 1, "MINUTE": 60, "HOUR": 3600, "DAY": _DAY, "WEEK": 7 * _DAY}
_SECONDS |= {"MONTH": 31 * _DAY, "QUARTER": 92 * _DAY, "YEAR": 366 * _DAY}

_Millis = Annotated[int, msgspec.Meta(ge=0, lt=10**14)]
_Count = Annotated[int, msgspec.Meta(ge=0)]


class _Window(msgspec.Struct):
    unit: Literal["SECOND", "MINUTE", "HOUR", "DAY", "WEEK", "MONTH", "QUARTER", "YEAR"]
    multiple: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 1


class _Statistics(msgspec.Struct, rename="camel"):
    """The fields that matter of any of the three aspects."""

    timestamp_millis: _Millis
    event_granularity: _Window | None = None
    total_sql_queries: _Count | None = None
    views_count: _Count | None = None
    executions_count: _Count | None = None  # Looker's daily count for a dashboard.
    unique_user_count: _Count | None = None
    last_viewed_at: _Millis | None = None


def to_reports(urn: str, values: Iterable[Json]) -> list[UsageReport]:
    try:
        records = msgspec.convert(list(values), list[_Statistics])
    except msgspec.ValidationError as error:
        raise HeadwaterError(
            f"The usage statistics of {urn} do not have DataHub's shape ({error}). Ingest them again."
        ) from None
    return [_report(record, urns.entity_type(urn) == AssetType.DATASET) for record in records]


def usage_in_files(paths: Sequence[Path], now: datetime) -> dict[str, Usage | None]:
    series = timeseries_in(paths, ASPECTS.values())
    return {urn: summed_up(to_reports(urn, values), now) for (urn, _), values in series.items()}


def _report(record: _Statistics, is_table: bool) -> UsageReport:
    counts = (record.total_sql_queries, record.views_count, record.executions_count)
    uses = max((number for number in counts if number is not None), default=None)
    length: timedelta | None
    if window := record.event_granularity:
        length = timedelta(seconds=_SECONDS[window.unit] * window.multiple)
    else:
        # No connector keeps a lifetime count of a table's queries.
        length = timedelta(seconds=1) if is_table else None
    return UsageReport(
        _time(record.timestamp_millis),
        length,
        (record.unique_user_count or None) if uses is None and length else uses,
        record.unique_user_count,
        _time(record.last_viewed_at) if record.last_viewed_at else None,
    )


def _time(millis: int) -> datetime:
    return datetime.fromtimestamp(millis / 1000, UTC)
