"""Turns each declared metric into something that the job can read."""

import os
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from functools import partial

from sqlalchemy import Engine

from analysis.anomalies import DetectorOptions
from analysis.errors import HeadwaterError
from analysis.series import Series
from connectors.tabular import SeriesLayout, read_series
from connectors.warehouse import query_series
from headwater.configuration import Configuration
from headwater.engines import build_engine
from headwater.settings import MetricSettings
from jobs.watch_metrics import Metric


def build_metrics(configuration: Configuration) -> list[Metric]:
    engines: dict[str, Engine] = {}
    return [
        Metric(
            name=declared.name,
            asset=declared.asset,
            read=partial(_named, declared, _source(declared, configuration, engines)),
            unit=declared.unit,
            delay=timedelta(minutes=declared.delay_minutes),
            detector=DetectorOptions(threshold=declared.threshold),
        )
        for declared in configuration.settings.metrics
    ]


def _source(
    declared: MetricSettings, configuration: Configuration, engines: dict[str, Engine]
) -> Callable[[], list[Series]]:
    layout = SeriesLayout(
        time_column=declared.time_column,
        value_columns=(declared.value_column,) if declared.value_column else (),
        segment_column=declared.segment_column,
        timezone=declared.timezone or configuration.settings.timezone,
        date_order=declared.date_order,
        decimal=declared.decimal,
    )
    if declared.file:
        return partial(read_series, configuration.folder / declared.file, layout)
    url = declared.url or os.environ.get(declared.url_env or "")
    if not url:
        raise HeadwaterError(
            f"The metric {declared.name} takes its URL from the variable in url_env, which is not set."
        )
    if url not in engines:
        engines[url] = build_engine(url, configuration.folder, f"The URL of the metric {declared.name}")
    return partial(
        query_series,
        engines[url],
        declared.sql or "",
        layout,
        timeout_seconds=declared.timeout_seconds,
        max_rows=declared.max_rows,
    )


def _named(declared: MetricSettings, read: Callable[[], list[Series]]) -> list[Series]:
    found = read()
    if len(found) == 1 and not declared.segment_column:
        return [replace(found[0], name=declared.name)]
    return [replace(series, name=f"{declared.name}: {series.name}") for series in found]
