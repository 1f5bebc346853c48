"""Has MetricFlow render the metrics of a semantic manifest as SQL. It is given no connection to anything.

MetricFlow refuses a whole manifest for one wrong entry, so the rest is then loaded without it.
"""

import logging
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from typing import Any, cast

from metricflow.engine.metricflow_engine import MetricFlowEngine, MetricFlowQueryRequest
from metricflow.protocols.sql_client import SqlClient, SqlEngine
from metricflow.sql.render.sql_plan_renderer import SqlPlanRenderer
from metricflow_semantic_interfaces.implementations.metric import PydanticMetric
from metricflow_semantic_interfaces.implementations.semantic_manifest import PydanticSemanticManifest
from metricflow_semantic_interfaces.implementations.semantic_model import PydanticSemanticModel
from metricflow_semantic_interfaces.type_enums.dimension_type import DimensionType
from metricflow_semantic_interfaces.type_enums.entity_type import EntityType
from metricflow_semantic_interfaces.type_enums.metric_type import MetricType
from metricflow_semantics.model.dbt_manifest_parser import transform_dbt_generated_manifest
from metricflow_semantics.model.semantic_manifest_lookup import SemanticManifestLookup

from analysis.errors import HeadwaterError
from analysis.sql.algorithms import reachable
from connectors.dbt.metricflow_errors import reason
from connectors.dbt.semantic_manifest import MetricRequest, RenderedMetric
from connectors.dbt.semantic_sql import columns_in, plain_column, with_steady_aliases

# By sqlglot's name for each dialect: MetricFlow's engine, and the module and class of its renderer.
_RENDERERS = {
    "athena": (SqlEngine.ATHENA, "athena", "AthenaSqlPlanRenderer"),
    "bigquery": (SqlEngine.BIGQUERY, "big_query", "BigQuerySqlPlanRenderer"),
    "clickhouse": (SqlEngine.CLICKHOUSE, "clickhouse", "ClickHouseSqlPlanRenderer"),
    "databricks": (SqlEngine.DATABRICKS, "databricks", "DatabricksSqlPlanRenderer"),
    "duckdb": (SqlEngine.DUCKDB, "duckdb_renderer", "DuckDbSqlPlanRenderer"),
    "postgres": (SqlEngine.POSTGRES, "postgres", "PostgresSQLSqlPlanRenderer"),
    "redshift": (SqlEngine.REDSHIFT, "redshift", "RedshiftSqlPlanRenderer"),
    "snowflake": (SqlEngine.SNOWFLAKE, "snowflake", "SnowflakeSqlPlanRenderer"),
    "trino": (SqlEngine.TRINO, "trino", "TrinoSqlPlanRenderer"),
}
_FILTERED_BY_METRIC = re.compile(r"""\bMetric\(\s*(?:metric_name\s*=\s*)?\\?['"](\w+)""")

Json = Mapping[str, Any]


@dataclass(frozen=True)
class _Renderer:
    """All that MetricFlow needs of a warehouse's client in order to write a query."""

    sql_engine_type: SqlEngine
    sql_plan_renderer: SqlPlanRenderer


@dataclass(frozen=True)
class _Loaded:
    manifest: PydanticSemanticManifest
    engine: MetricFlowEngine


@dataclass(frozen=True)
class _Leaf:
    """A simple metric, and the semantic model whose rows it aggregates."""

    metric: PydanticMetric
    model: PydanticSemanticModel

    @property
    def time(self) -> str:
        """The SQL of the time by which its rows are totalled."""
        name = self.model.checked_agg_time_dimension_for_simple_metric(self.metric).element_name
        return next(each.expr or each.name for each in self.model.dimensions if each.name == name)


class SemanticLayer:
    """The metrics of one manifest, for one dialect. Raises HeadwaterError if MetricFlow lacks the dialect."""

    def __init__(self, manifest: Json, dialect: str) -> None:
        if dialect not in _RENDERERS:
            raise HeadwaterError(f"MetricFlow writes no SQL for {dialect}, which [warehouse] names.")
        # Its usage reports go only to its log, which also has lines for every query that it plans.
        for name in ("metricflow", "metricflow_semantics", "metricflow_semantic_interfaces"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        engine, module, renderer = _RENDERERS[dialect]
        self._renderer = _Renderer(
            engine, getattr(import_module(f"metricflow.sql.render.{module}"), renderer)()
        )
        self._dialect, self._project = dialect, manifest.get("project_configuration") or {}
        # dbt's order varies from one parse to the next, and MetricFlow's choices may follow it.
        self._models = sorted(manifest["semantic_models"], key=lambda model: model["name"])
        self._metrics: dict[str, Json] = dict(
            sorted({m["name"].lower(): m for m in manifest["metrics"]}.items())
        )
        self._groups: dict[tuple[str, ...], _Loaded | None] = {}  # None for one that MetricFlow refuses.

    @property
    def names(self) -> list[str]:
        """Lists the metrics that may be queried. A private one is only an input of others."""
        return [name for name, metric in self._metrics.items() if not _params(metric).get("is_private")]

    def kinds(self, name: str) -> set[str]:
        """Returns the type of a metric, and those of all that it is computed from."""
        found = reachable([name], lambda each: _inputs(self._metrics.get(each, {})))
        return {str(self._metrics[each].get("type")).lower() for each in {*found} & self._metrics.keys()}

    def render(self, request: MetricRequest) -> RenderedMetric:
        """Never raises: what goes wrong is the result's `problem`."""
        rendered = RenderedMetric(request.name)
        try:
            loaded = self._whole or self._without_faults(request)
            leaves = _leaves(loaded.manifest, request.name)
            rendered = replace(rendered, asset=self._asset(leaves), dimensions=self._dimensions(leaves))
            return self._with_query(rendered, loaded.engine, request, leaves)
        except Exception as error:  # MetricFlow raises every kind, assertions too.
            return replace(rendered, problem=f"MetricFlow cannot write its query: {reason(error)}.")

    @cached_property
    def _whole(self) -> _Loaded | None:
        with suppress(Exception):
            return self._load(self._models, self._metrics.values())
        return None

    @cached_property
    def _refused_models(self) -> dict[str, str]:
        """The semantic models that MetricFlow does not take even on their own, each with its reason."""
        refused = {}
        for model in self._models:
            try:
                self._load([model], [])
            except Exception as error:
                refused[model["name"]] = reason(error)
        return refused

    def _without_faults(self, request: MetricRequest) -> _Loaded:
        """Loads a metric among as many others as MetricFlow takes, halving them until the faulty are gone."""
        wanted = (request.name, *_FILTERED_BY_METRIC.findall(" ".join(request.where)))
        if fault := self._fault(wanted):
            raise HeadwaterError(fault)
        models = [model for model in self._models if model["name"] not in self._refused_models]
        group = self._plausible if len(wanted) == 1 else ()
        while len(group) > 1:
            if group not in self._groups:
                self._groups[group] = None
                with suppress(Exception):
                    self._groups[group] = self._load(models, self._needed_by(group))
            if loaded := self._groups[group]:
                return loaded
            first, second = group[: len(group) // 2], group[len(group) // 2 :]
            group = first if request.name in first else second
        return self._load(models, self._needed_by(wanted))

    @cached_property
    def _plausible(self) -> tuple[str, ...]:
        return tuple(name for name in self._metrics if not self._fault([name]))

    def _fault(self, names: Iterable[str]) -> str:
        """Names the faults for which MetricFlow's own message does not say what is wrong."""
        for metric in self._needed_by(names):
            if (kind := str(metric.get("type")).lower()) not in {known.value for known in MetricType}:
                return f"it does not know the type of {metric['name']}, which is {kind}"
            if measure := _params(_params(metric), "measure").get("name"):
                holder = next((model["name"] for model in self._models if measure in _measures(model)), None)
                if holder is None:
                    return f"no semantic model has the measure {measure}"
                if refusal := self._refused_models.get(holder):
                    return f"it refuses the semantic model {holder} ({refusal})"
        return ""

    def _needed_by(self, names: Iterable[str]) -> list[Json]:
        def needs(name: str) -> list[str]:
            metric = self._metrics.get(name, {})
            return [*_inputs(metric), *_FILTERED_BY_METRIC.findall(str(metric))]

        needed = set(reachable(names, needs))
        return [metric for name, metric in self._metrics.items() if name in needed]

    def _load(self, models: Iterable[Json], metrics: Iterable[Json]) -> _Loaded:
        parts = {"semantic_models": [*models], "metrics": [*metrics], "project_configuration": self._project}
        manifest = transform_dbt_generated_manifest(PydanticSemanticManifest.parse_obj(deepcopy(parts)))
        return _Loaded(
            manifest, MetricFlowEngine(SemanticManifestLookup(manifest), cast(SqlClient, self._renderer))
        )

    def _with_query(
        self, rendered: RenderedMetric, engine: MetricFlowEngine, request: MetricRequest, leaves: list[_Leaf]
    ) -> RenderedMetric:
        groups = [f"metric_time__{request.grain}" if request.grain else "metric_time"]
        groups += [_qualified(request.segment.lower(), leaves[0].model)] if request.segment else []
        query = MetricFlowQueryRequest.create(
            metric_names=[request.name], group_by_names=groups, where_constraints=request.where or None
        )
        explained = engine.explain(query)
        spec = explained.query_spec
        segments = [each.dunder_name for each in (*spec.dimension_specs, *spec.entity_specs)]
        if request.segment and not segments:
            raise HeadwaterError(f"its segment_column, {request.segment}, is a time")
        sql = with_steady_aliases(explained.sql_statement.without_descriptions.sql, self._dialect)
        time = spec.time_dimension_specs[0].dunder_name
        sql = _from_first_row(sql, time, leaves)
        return replace(rendered, sql=sql, time_column=time, segment_column=next(iter(segments), None))

    def _asset(self, leaves: list[_Leaf]) -> str:
        """Names the table of the first input, such as a ratio's numerator, and the column if it is one."""
        relation = leaves[0].model.node_relation
        table = ".".join(filter(None, (relation.database, relation.schema_name, relation.alias)))
        here = (leaf.metric for leaf in leaves if leaf.model.node_relation == relation)
        columns = {name for m in here for name in columns_in(m.type_params.expr or m.name, self._dialect)}
        return f"{table}.{columns.pop()}" if len(columns) == 1 else table

    def _dimensions(self, leaves: list[_Leaf]) -> tuple[str, ...]:
        offered = (each for leaf in leaves for each in leaf.model.dimensions)
        categorical = (each.expr or each.name for each in offered if each.type is DimensionType.CATEGORICAL)
        return tuple(dict.fromkeys(filter(None, (plain_column(each, self._dialect) for each in categorical))))


def _leaves(manifest: PydanticSemanticManifest, name: str) -> list[_Leaf]:
    """Lists the simple metrics that a metric is computed from, in the order of its definition."""
    metrics = {metric.name: metric for metric in manifest.metrics}
    models = {model.name: model for model in manifest.semantic_models}
    leaves, waiting, seen = [], [name], set()
    while waiting:
        if (current := waiting.pop(0)) in seen:
            continue
        seen.add(current)
        if current not in metrics:
            raise HeadwaterError(f"it needs the metric {current}, which the manifest lacks")
        metric = metrics[current]
        if aggregation := metric.type_params.metric_aggregation_params:
            leaves.append(_Leaf(metric, models[aggregation.semantic_model]))
        else:
            waiting[:0] = _inputs(metric.dict())
    if not leaves:
        raise HeadwaterError("it leads to no measure")
    return leaves


def _from_first_row(sql: str, time: str, leaves: list[_Leaf]) -> str:
    """Starts a metric that is joined to the time spine where its tables start.

    A spine often begins years earlier, and the detector would learn those years of zeros as normal.
    """
    if not any(leaf.metric.type_params.join_to_timespine for leaf in leaves):
        return sql
    starts = dict.fromkeys(
        f"(SELECT CAST(MIN({leaf.time}) AS DATE) FROM {leaf.model.node_relation.relation_name})"
        for leaf in leaves
    )
    has_begun = " OR ".join(f"CAST({time} AS DATE) >= {start}" for start in starts)
    return f"SELECT * FROM (\n{sql}\n) filled\nWHERE {has_begun}"


def _params(metric: Json, key: str = "type_params") -> Json:
    return params if isinstance(params := metric.get(key), dict) else {}


def _measures(model: Json) -> list[object]:
    measures = given if isinstance(given := model.get("measures"), list) else []
    return [each.get("name") for each in measures if isinstance(each, dict)]


def _inputs(metric: Json) -> list[str]:
    """Names the metrics that one is computed from. An input may be given as its name alone."""
    params = _params(metric)
    cumulative, conversion = (_params(params, f"{kind}_type_params") for kind in ("cumulative", "conversion"))
    given = [params.get("numerator"), params.get("denominator"), cumulative.get("metric")]
    given += [conversion.get("base_metric"), conversion.get("conversion_metric")]
    given += listed if isinstance(listed := params.get("metrics"), list) else []
    return [str(each.get("name") if isinstance(each, dict) else each).lower() for each in given if each]


def _qualified(dimension: str, model: PydanticSemanticModel) -> str:
    """Spells a model's own dimension as MetricFlow needs it: `country` becomes `order__country`."""
    primary = (entity.name for entity in model.entities if entity.type is EntityType.PRIMARY)
    entity = model.primary_entity or next(primary, None)
    is_its_own = any(each.name == dimension for each in model.dimensions)
    return f"{entity}__{dimension}" if entity and is_its_own else dimension
