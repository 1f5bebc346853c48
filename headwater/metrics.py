"""Turns each declared metric into something that can be read and scored."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import partial

from analysis.errors import HeadwaterError
from analysis.findings.plans import fingerprint
from analysis.graph.names import Names
from analysis.metrics import DetectorOptions, Series
from analysis.metrics.buckets import BucketTiming
from analysis.metrics.metric import Metric
from connectors.datahub import measures
from connectors.datahub.client import DataHub
from connectors.tables.series import SeriesLayout, read_series
from connectors.warehouse import query_series
from headwater.configuration import Configuration
from headwater.engines import SharedEngines, warehouse_engine
from headwater.settings.dbt import ImportedMetric
from headwater.settings.watching import MetricSettings

# The profiler and the tests write their results over some minutes.
_DATAHUB_DELAY = timedelta(minutes=10)
_UNITS = {"row_count": "rows", "null_rate": "%"}
# The settings that decide what a metric's values are, besides its query, its warehouse and its time zone.
_DEFINING = {
    *("file", "url_env", "datahub", "buckets", "unit"),
    *("time_column", "value_column", "segment_column", "date_order", "decimal"),
}


@dataclass
class Sources:
    """Builds metrics whose sources open on first read, so that one wrong metric stops no other."""

    configuration: Configuration
    datahub: Callable[[], DataHub]
    names: Callable[[], Names]
    _engines: SharedEngines = field(init=False, repr=False)

    def __post_init__(self) -> None:
        folder = self.configuration.folder
        self._engines = SharedEngines(
            lambda url, args: warehouse_engine(url, folder, "Its URL", args), folder
        )

    def metric(self, declared: MetricSettings) -> Metric:
        settings, declared = self.configuration.settings, self._with_login(declared)
        zone = declared.timezone or settings.timezone
        direction = declared.direction or ("up" if declared.datahub == "failing_assertions" else "both")
        # Only a query costs enough to be put off until a period is due.
        minutes = declared.interval_minutes or (None if declared.sql else settings.schedule.metrics_minutes)
        return Metric(
            name=declared.name,
            asset=declared.asset,
            read=partial(self._read, declared, zone),
            unit=declared.unit or _UNITS.get(declared.datahub or "", ""),
            timing=bucket_timing(declared, zone),
            detector=DetectorOptions(
                declared.season,
                direction,
                declared.min_effect,
                declared.min_effect_percent,
                declared.sensitivity,
                zone,
                declared.holidays or settings.holidays,
                settings.events_of(declared.name),
            ),
            definition=_definition(declared, zone),
            can_be_restated=not declared.datahub,
            interval=timedelta(minutes=minutes) if minutes else None,
            is_remote=_is_remote(declared),
        )

    def _read(self, declared: MetricSettings, zone: str) -> list[Series]:
        if isinstance(declared, ImportedMetric) and declared.problem:
            raise HeadwaterError(declared.problem)
        if declared.datahub:
            return [self._from_datahub(declared)]
        layout = series_layout(declared, zone)
        if declared.file:
            found = read_series(self.configuration.folder / declared.file, layout)
        else:
            engine, timeout, rows = self._engines.get(declared), declared.timeout_seconds, declared.max_rows
            found = query_series(engine, declared.sql or "", layout, timeout_seconds=timeout, max_rows=rows)
        return named_series(declared, found)

    def _with_login(self, declared: MetricSettings) -> MetricSettings:
        """Gives a query that names no warehouse the sign-in of [warehouse]."""
        shared = self.configuration.settings.warehouse
        if not declared.sql or declared.has_url or shared is None:
            return declared
        arguments = shared.connect_args | declared.connect_args
        return declared.model_copy(
            update={"url": shared.url, "url_env": shared.url_env, "connect_args": arguments}
        )

    def _from_datahub(self, declared: MetricSettings) -> Series:
        names = self.names()
        catalog, target = names.graph.catalog, names.one(declared.asset)
        twins = catalog.twins(target.urn)
        if declared.datahub == "row_count":
            readings = measures.row_counts(self.datahub(), twins)
        elif declared.datahub == "failing_assertions":
            readings = measures.failing_assertions(self.datahub(), catalog.assertions(target.urn))
        elif target.column:
            readings = measures.null_rates(self.datahub(), twins, target.column)
        else:
            raise HeadwaterError("A null rate needs a column as its asset, as in orders.amount.")
        return Series(declared.name, tuple(readings))


def bucket_timing(declared: MetricSettings, zone: str) -> BucketTiming:
    delay = None if declared.delay_minutes is None else timedelta(minutes=declared.delay_minutes)
    if declared.datahub and delay is None:
        delay = _DATAHUB_DELAY
    return BucketTiming(declared.buckets and not declared.datahub, delay, zone)


def series_layout(declared: MetricSettings, zone: str) -> SeriesLayout:
    return SeriesLayout(
        declared.time_column,
        (declared.value_column,) if declared.value_column else (),
        declared.segment_column,
        zone,
        declared.date_order,
        declared.decimal,
        declared.unit,
    )


def named_series(declared: MetricSettings, found: list[Series]) -> list[Series]:
    """Names a metric's series after it: "Revenue", "Revenue (EU)" or "Revenue: net"."""
    if len(found) == 1 and not declared.segment_column:
        return [replace(found[0], name=declared.name)]
    measured = list({series.name.partition(" (")[0] for series in found})
    if declared.segment_column and len(measured) == 1:
        return [replace(s, name=declared.name + s.name.removeprefix(measured[0])) for s in found]
    return [replace(series, name=f"{declared.name}: {series.name}") for series in found]


def _definition(declared: MetricSettings, zone: str) -> str:
    """Fingerprints what a metric measures. A new password, or a query that is laid out anew, is no change."""
    query, warehouse = (declared.sql or "").split(), (declared.url or "").rpartition("@")[2]
    return fingerprint([query, warehouse, zone, declared.model_dump(include=_DEFINING)])


def _is_remote(declared: MetricSettings) -> bool:
    """Whether a server runs its query. Overlapping reads of a database file would keep its writer out."""
    url = declared.url or os.environ.get(declared.url_env or "", "")
    return bool(declared.sql) and not url.strip().startswith(("sqlite", "duckdb"))
