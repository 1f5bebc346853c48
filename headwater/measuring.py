"""Opens the warehouse that changes are measured in, and describes the declared metrics for measuring."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import Engine

from analysis.errors import HeadwaterError
from analysis.graph import Graph
from analysis.measuring.sensitive import Sensitive
from analysis.measuring.warehouse import MetricQuery
from analysis.metrics import Series
from analysis.policy.scope import Use
from connectors.packs import load_pack, shipped
from connectors.warehouse.replaying import ReplayWarehouse, dialect_of
from connectors.warehouse.sandboxing import sandboxed
from headwater.configuration import Configuration
from headwater.engines import SharedEngines, parse_url, warehouse_engine
from headwater.metrics import bucket_timing, named_series, series_layout
from headwater.settings.dbt import ImportedMetric
from headwater.settings.warehouse import WarehouseSettings
from headwater.settings.watching import MetricSettings


def open_warehouse(configuration: Configuration, url: str | None = None) -> ReplayWarehouse | None:
    """Returns the warehouse at `url`, or else that of [warehouse]. It connects at its first query.

    Raises HeadwaterError if the section leads to no URL, or the URL to an engine that cannot be measured in.
    """
    declared = configuration.settings.warehouse
    if declared is None and not url:
        return None
    settings = declared or WarehouseSettings()
    folder, setting = (Path.cwd(), "--warehouse") if url else (configuration.folder, "The URL of [warehouse]")
    url = url or _declared_url(settings)
    dialect = dialect_of(parse_url(url, folder, setting))

    def build(text: str, arguments: dict[str, Any]) -> Engine:
        return sandboxed(warehouse_engine(text, folder, setting, arguments))

    login = settings.model_copy(update={"url": url, "url_env": None})
    engine = partial(SharedEngines(build, configuration.folder).get, login)
    return ReplayWarehouse(
        engine, dialect, settings.permissions, settings.timeout_seconds, settings.max_bytes
    )


def metric_queries(configuration: Configuration, warehouse: ReplayWarehouse) -> list[MetricQuery]:
    """Returns the business's metrics. DataHub's row counts and test results are not among them."""
    settings = configuration.with_dbt_metrics(warehouse.dialect).settings
    declared = (metric for metric in settings.metrics if not metric.datahub)
    return [_metric_query(metric, metric.timezone or settings.timezone, warehouse) for metric in declared]


def sensitive_columns(configuration: Configuration, graph: Graph) -> Sensitive:
    """Counts what any shipped pack restricts too, whether or not a model is held to that pack."""
    policy = configuration.policy()
    uses = (*policy.uses, *(Use(load_pack(name, configuration.folder)) for name in shipped()))
    return Sensitive(graph, replace(policy, uses=uses))


def _metric_query(declared: MetricSettings, zone: str, warehouse: ReplayWarehouse) -> MetricQuery:
    def read(sql: str) -> list[Series]:
        return named_series(declared, warehouse.series(sql, series_layout(declared, zone), declared.max_rows))

    return MetricQuery(
        name=declared.name,
        asset=declared.asset,
        sql=declared.sql or "",
        read=read,
        unit=declared.unit,
        timing=bucket_timing(declared, zone),
        dimensions=declared.dimensions,
        screens_dimensions=isinstance(declared, ImportedMetric) and declared.has_dbt_dimensions,
        time_column=declared.time_column,
        segment_column=declared.segment_column,
    )


def _declared_url(settings: WarehouseSettings) -> str:
    if url := settings.url or os.environ.get(settings.url_env or ""):
        return url
    if settings.url_env:
        # The name is not shown, since it may be a pasted URL.
        raise HeadwaterError("The variable that warehouse.url_env names is not set. Set it to the URL.")
    raise HeadwaterError("[warehouse] needs either url, or url_env to name the variable that holds it.")
