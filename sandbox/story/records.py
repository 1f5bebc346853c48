"""Builds metadata records in the shapes that DataHub's dbt, MLflow and Looker connectors emit."""

import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any

from analysis.catalog import urns

Record = dict[str, Any]

WAREHOUSE = "postgres"
TEAM = "urn:li:corpGroup:analytics-engineering"
TRAINED_AT = 1_767_225_600_000
_STAMP = {"time": 0, "actor": "urn:li:corpuser:unknown"}
_CHANGED = {"created": _STAMP, "lastModified": _STAMP}


def table(name: str, platform: str = WAREHOUSE) -> str:
    return urns.dataset_urn(platform, f"shop.main.{name}")


def model(name: str) -> str:
    return f"urn:li:mlModel:(urn:li:dataPlatform:mlflow,{name},PROD)"


def entity(urn: str, **aspects: Any) -> list[Record]:
    proposal = {"entityType": urns.entity_type(urn), "entityUrn": urn, "changeType": "UPSERT"}
    return [{**proposal, "aspectName": name, "aspect": {"json": value}} for name, value in aspects.items()]


def operation(name: str, at: datetime, reported: datetime | None = None) -> list[Record]:
    """Build a load as a warehouse's connector reports it: under the time of the ingestion."""
    times = {"timestampMillis": _millis(reported or at), "lastUpdatedTimestamp": _millis(at)}
    return entity(table(name), operation={**times, "operationType": "INSERT"})


def profile(name: str, at: datetime, rows: int) -> list[Record]:
    return entity(table(name), datasetProfile={"timestampMillis": _millis(at), "rowCount": rows})


def _millis(at: datetime) -> int:
    return int(at.timestamp() * 1000)


def save(records: Iterable[Record], path: Path) -> Path:
    path.write_text(json.dumps(list(records)), encoding="utf-8")
    return path


def schema(platform: str, columns: Iterable[str], types: Mapping[str, str] | None = None) -> Record:
    kind: Record = {"type": {"com.linkedin.schema.NullType": {}}}
    return {
        "schemaName": "",
        "platform": f"urn:li:dataPlatform:{platform}",
        "version": 0,
        "hash": "",
        "platformSchema": {"com.linkedin.schema.OtherSchema": {"rawSchema": ""}},
        "fields": [
            {"fieldPath": c, "type": kind, "nativeDataType": (types or {}).get(c, "")} for c in columns
        ],
    }


def lineage(target: str, upstreams: Iterable[str], kind: str, fed_by: Mapping[str, Sequence[str]]) -> Record:
    """Build an upstreamLineage aspect. `fed_by` maps each column to the field URNs that feed it."""
    return {
        "upstreams": [{"dataset": urn, "type": kind, "auditStamp": _STAMP} for urn in upstreams],
        "fineGrainedLineages": [
            {
                "upstreamType": "FIELD_SET",
                "upstreams": list(sources),
                "downstreamType": "FIELD",
                "downstreams": [urns.field_urn(target, column)],
            }
            for column, sources in fed_by.items()
            if sources
        ],
    }


def dbt_model(
    name: str,
    columns: Mapping[str, str],
    sql: str = "",
    owner: str = "",
    tags: Mapping[str, str] | None = None,
    *,
    platform: str = WAREHOUSE,
    materialization: str = "",
) -> list[Record]:
    """Build a dbt node and its warehouse twin. Each column lists `table.column` sources, spaced."""
    node, twin = table(name, "dbt"), table(name, platform)
    sources = {column: [source.split(".") for source in text.split()] for column, text in columns.items()}
    fed_by = {
        column: [urns.field_urn(table(t, platform), c) for t, c in pairs] for column, pairs in sources.items()
    }
    upstreams = sorted({table(t, platform) for pairs in sources.values() for t, _ in pairs})
    properties = {"dbt_file_path": f"models/{name}.sql"}
    if materialization:
        properties["materialization"] = materialization
    aspects: Record = {
        "datasetProperties": {"name": name, "customProperties": properties},
        "schemaMetadata": schema("dbt", columns),
        "upstreamLineage": lineage(node, upstreams, "TRANSFORMED", fed_by),
        "ownership": {"owners": [{"owner": owner, "type": "TECHNICAL_OWNER"}] if owner else []},
    }
    for field in aspects["schemaMetadata"]["fields"]:
        if tag := (tags or {}).get(field["fieldPath"]):
            field["globalTags"] = {"tags": [{"tag": f"urn:li:tag:{tag}"}]}
    if sql:
        aspects["viewProperties"] = {"materialized": True, "viewLogic": sql, "viewLanguage": "SQL"}
    copied = lineage(twin, [node], "COPY", {column: [urns.field_urn(node, column)] for column in columns})
    return [*entity(node, **aspects), *entity(twin, upstreamLineage=copied)]


def mlflow_model(
    name: str,
    stage: str,
    trained_on: str,
    inputs: Sequence[str],
    created: int = 0,
    accuracy: float = 0.9,
    *,
    platform: str = WAREHOUSE,
) -> list[Record]:
    """Build a model version, such as churn_3, and its run. Runs on one table share logged inputs."""
    run, stand_in = f"urn:li:dataProcessInstance:train-{name}", table(trained_on, "mlflow")
    copied = lineage(stand_in, [table(trained_on, platform)], "COPY", {})
    return [
        *entity(stand_in, schemaMetadata=schema("mlflow", inputs), upstreamLineage=copied),
        *entity(
            run,
            dataProcessInstanceProperties={"name": f"train-{name}", "created": {**_STAMP, "time": created}},
            dataProcessInstanceInput={"inputs": [], "inputEdges": [{"destinationUrn": stand_in}]},
        ),
        *_version(name, stage, created, accuracy, trainingJobs=[run]),
    ]


def feature_model(
    name: str, stage: str, trained_on: str, inputs: Sequence[str], created: int = 0, accuracy: float = 0.9
) -> list[Record]:
    """Build a version that lists its features, so that its inputs stay known beside other versions'."""
    features = [f"urn:li:mlFeature:({trained_on},{column})" for column in inputs]
    sourced = (entity(urn, mlFeatureProperties={"sources": [table(trained_on)]}) for urn in features)
    return [*chain.from_iterable(sourced), *_version(name, stage, created, accuracy, mlFeatures=features)]


def _version(name: str, stage: str, created: int, accuracy: float, **links: list[str]) -> list[Record]:
    group = f"urn:li:mlModelGroup:(urn:li:dataPlatform:mlflow,{name.rpartition('_')[0] or name},PROD)"
    trained = {
        "created": {"time": created},
        "trainingMetrics": [{"name": "accuracy", "value": str(accuracy)}],
    }
    return [
        *entity(group, mlModelGroupProperties={}),
        *entity(
            model(name),
            mlModelProperties={**links, "groups": [group], **trained},
            globalTags={"tags": [{"tag": f"urn:li:tag:mlflow_{stage}"}]},
        ),
    ]


def dashboard(
    title: str, charts: Mapping[str, tuple[str, Sequence[str]]], *, platform: str = WAREHOUSE
) -> list[Record]:
    """Build a dashboard. `charts` maps each chart's title to the table and columns that it shows."""
    ids = {name: f"urn:li:chart:(looker,{name.lower().replace(' ', '_')})" for name in charts}
    info = {"description": "", "lastModified": _CHANGED}
    urn = f"urn:li:dashboard:(looker,{title.lower().replace(' ', '_')})"
    records = entity(urn, dashboardInfo={**info, "title": title, "charts": list(ids.values())})
    for name, (source, columns) in charts.items():
        fields = [{"schemaFieldUrn": urns.field_urn(table(source, platform), column)} for column in columns]
        chart = {**info, "title": name, "inputs": [{"string": table(source, platform)}]}
        records += entity(ids[name], chartInfo=chart, inputFields={"fields": fields})
    return records
