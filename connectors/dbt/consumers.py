"""What a project declares to read its models: exposures, metrics and semantic models."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from analysis.catalog.assets import Asset, Edge
from analysis.sql.algorithms import reachable
from analysis.sql.dialects import dialect_for
from analysis.sql.parsing import column_names, parse
from analysis.sql.results import UnreadableSqlError
from analysis.wording import listed
from connectors.dbt.manifest import DbtManifest, DbtMetric, DbtNode, SemanticModel
from connectors.dbt.packages import mapping

_FILTERED = re.compile(r"""\b(?:Dimension|TimeDimension|Entity)\s*\(\s*(?:name\s*=\s*)?['"](\w+)""")


def exposure_asset(urn: str, node: DbtNode, tables: Iterable[str]) -> Asset:
    """Returns the dashboard that DataHub's dbt connector makes of an exposure, with its default settings."""
    properties = {
        "dbt_unique_id": node.unique_id,
        "exposure_type": node.exposure_type,
        "maturity": node.maturity,
        "dbt_package_name": node.package_name,
        "dbt_file_path": node.original_file_path,
        **{key: str(value) for key, value in (node.meta or mapping(node.config.get("meta"))).items()},
    }
    emails = node.owner.get("email") or []
    owners = [emails] if isinstance(emails, str) else emails
    owners = owners or [str(node.owner.get("name") or "").replace(" ", "_").lower()]
    return Asset(
        urn,
        node.name,
        edges=tuple(Edge(table, urn) for table in sorted(tables)),
        owners=tuple(f"urn:li:corpuser:{owner}" for owner in owners if owner),
        tags=tuple(sorted(f"urn:li:tag:{tag}" for tag in node.tags)),
        properties=tuple(sorted(item for item in properties.items() if item[1])),
    )


def metrics_by_model(manifest: DbtManifest) -> dict[str, dict[str, list[str]]]:
    """Maps each model's id to its metrics, each with the columns that it reads, or none if that is unknown.

    A semantic model on which no metric stands counts as a metric itself.
    """
    dialect = dialect_for(manifest.metadata.adapter_type)
    read: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    unused = dict(manifest.semantic_models)
    for key, metric in manifest.metrics.items():
        for model, expression in _expressions(manifest, key, unused):
            read[model][metric.name].append(expression)
    for semantic in unused.values():
        fields = (*semantic.measures, *semantic.dimensions, *semantic.entities)
        for model in semantic.depends_on.nodes:
            read[model][semantic.name] += [field.expr or field.name for field in fields]
    return {
        model: {name: _columns(expressions, dialect) for name, expressions in sorted(metrics.items())}
        for model, metrics in read.items()
    }


def edited_metrics(before: DbtManifest, after: DbtManifest, model: str) -> Iterator[tuple[str, str]]:
    """Yields each metric on the model that both sides have and define differently, with the edit in words."""
    for key in sorted(before.metrics.keys() & after.metrics.keys()):
        was, now = (_definition(manifest, key, model) for manifest in (before, after))
        if now and was != now:
            gone, come = (
                [part for part in one if part not in other] for one, other in ((was, now), (now, was))
            )
            words = [
                f"{verb} {listed(parts)}"
                for verb, parts in (("now has", come), ("no longer has", gone))
                if parts
            ]
            yield after.metrics[key].name, " and ".join(words)


def _definition(manifest: DbtManifest, key: str, model: str) -> list[str]:
    """Lists what decides a metric's values: its measures on the model, its formula and its filters."""
    metric = manifest.metrics[key]
    if all(source != model for source, _ in _expressions(manifest, key, {})):
        return []
    wanted = {mapping(each).get("name") for each in _inputs(metric)}
    semantics = (manifest.semantic_models.get(source) for source in metric.depends_on.nodes)
    measures = (measure for each in semantics if each for measure in each.measures if measure.name in wanted)
    parts = [f"{measure.agg}({measure.expr or measure.name})" for measure in measures]
    parts += [metric.expression, str(metric.type_params.get("expr") or "")]
    filters = (metric.filter, *(mapping(each).get("filter") for each in _inputs(metric)))
    clauses = (clause for each in filters for clause in mapping(each).get("where_filters") or ())
    parts += [str(mapping(clause).get("where_sql_template") or "") for clause in clauses]
    return sorted({f"`{' '.join(part.split())}`" for part in parts if part})


def _inputs(metric: DbtMetric) -> list[Any]:
    return [metric.type_params.get("measure"), *(metric.type_params.get("input_measures") or ())]


def _expressions(
    manifest: DbtManifest, key: str, unused: dict[str, SemanticModel]
) -> Iterator[tuple[str, str]]:
    """Yields each SQL expression behind a metric, with the id of the model that it reads."""
    metrics = manifest.metrics
    keys = reachable([key], lambda each: [n for n in metrics[each].depends_on.nodes if n in metrics])
    parts = [metrics[each] for each in keys]
    # A filter names a dimension by its entity, as in `customer__region`, on whichever model has both.
    filtered = {name for part in parts for name in _FILTERED.findall(str([part.filter, part.type_params]))}
    for semantic in manifest.semantic_models.values():
        paths = (name.split("__")[-2:] for name in filtered)
        entities = {entity.name for entity in semantic.entities}
        names = {path[-1] for path in paths if path[0] in entities}
        yield from _fields(semantic, names)
    for part in parts:
        for source in part.depends_on.nodes:
            if source in manifest.semantic_models:
                unused.pop(source, None)
                yield from _measured(part, manifest.semantic_models[source])
            elif source in manifest.nodes:
                columns = [part.timestamp, *(str(each.get("field") or "") for each in part.filters)]
                yield from ((source, text) for text in (part.expression, *filter(None, columns)))


def _measured(metric: DbtMetric, semantic: SemanticModel) -> Iterator[tuple[str, str]]:
    parameters = metric.type_params
    wanted = {mapping(each).get("name") for each in _inputs(metric)}
    measures = [measure for measure in semantic.measures if measure.name in wanted]
    expressions = [measure.expr or measure.name for measure in measures]
    times = [measure.agg_time_dimension for measure in measures]
    # A metric can also hold its own aggregation, with no measure.
    if aggregation := mapping(parameters.get("metric_aggregation_params")):
        expressions.append(str(parameters.get("expr") or metric.name))
        times.append(str(aggregation.get("agg_time_dimension") or ""))
    yield from ((model, text) for model in semantic.depends_on.nodes for text in expressions or [""])
    yield from _fields(semantic, {time or str(semantic.defaults.get("agg_time_dimension")) for time in times})


def _fields(semantic: SemanticModel, names: set[str]) -> Iterator[tuple[str, str]]:
    for field in (*semantic.dimensions, *semantic.entities):
        if field.name in names:
            yield from ((model, field.expr or field.name) for model in semantic.depends_on.nodes)


def _columns(expressions: list[str], dialect: str | None) -> list[str]:
    try:
        trees = [tree for text in expressions for tree in parse(f"select {text}", dialect)]
    except UnreadableSqlError:
        return []
    return sorted(column_names(*trees)) if all(expressions) else []
