"""Turns an entity's aspects, as DataHub sends them, into a normalised Asset."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from hashlib import blake2b
from sys import intern
from typing import Any

from analysis.catalog import urns
from analysis.catalog.assets import Asset, AssetType, Edge, Sql
from analysis.catalog.packed import ColumnRow, PackedColumnEdges, PackedColumns
from analysis.errors import HeadwaterError
from analysis.surrogates import without_lone_surrogates
from connectors.datahub.airflow import task_sql
from connectors.datahub.constraints import constraints

Json = Mapping[str, Any]

# Raise it when the same aspects would give another Asset, so that the next sweep makes each anew.
_VERSION = b"4"
_STAMP = re.compile(rb'Stamp": ?\{[^{}]*\}')
_GOVERNED = ("status", "ownership", "globalTags", "glossaryTerms", "structuredProperties", "domains")
_HEADWATER_PROPERTIES = "urn:li:structuredProperty:headwater."
# The aspect that holds the name comes first. The key aspect is there because scroll drops an entity that
# has none of the requested aspects; for fields that is wanted, since only the tagged ones matter.
ASPECTS: Mapping[str, tuple[str, ...]] = {
    AssetType.DATASET: (
        *("datasetProperties", "datasetKey", "schemaMetadata", "editableSchemaMetadata"),
        *("upstreamLineage", "viewProperties", "siblings", *_GOVERNED),
    ),
    AssetType.JOB: ("dataJobInfo", "dataJobKey", "dataJobInputOutput", "dataTransformLogic", *_GOVERNED),
    AssetType.RUN: (
        *("dataProcessInstanceProperties", "dataProcessInstanceKey", "dataProcessInstanceInput"),
        *("dataProcessInstanceOutput", "dataProcessInstanceRelationships", "status"),
    ),
    AssetType.CHART: ("chartInfo", "chartKey", "inputFields", *_GOVERNED),
    AssetType.DASHBOARD: ("dashboardInfo", "dashboardKey", "inputFields", *_GOVERNED),
    AssetType.FEATURE: ("mlFeatureProperties", "mlFeatureKey", *_GOVERNED),
    AssetType.PRIMARY_KEY: ("mlPrimaryKeyProperties", "mlPrimaryKeyKey", *_GOVERNED),
    AssetType.FEATURE_TABLE: ("mlFeatureTableProperties", "mlFeatureTableKey", *_GOVERNED),
    AssetType.MODEL: (
        *("mlModelProperties", "mlModelKey", "mlModelTrainingData", "versionProperties", *_GOVERNED),
    ),
    AssetType.MODEL_GROUP: ("mlModelGroupProperties", "mlModelGroupKey", *_GOVERNED),
    AssetType.DEPLOYMENT: (
        *("mlModelDeploymentProperties", "mlModelDeploymentKey", "status", "ownership", "globalTags"),
    ),
    AssetType.QUERY: ("queryProperties", "queryKey", "status"),
    AssetType.FIELD: ("globalTags", "glossaryTerms"),
    AssetType.USER: ("corpUserInfo", "corpUserKey", "corpUserEditableInfo", "corpUserStatus", "status"),
    AssetType.GROUP: ("corpGroupInfo", "corpGroupKey", "status"),
    AssetType.TAG: ("tagProperties", "tagKey", "status"),
    AssetType.ASSERTION: ("assertionInfo", "assertionKey", "status"),
    AssetType.DOMAIN: ("domainProperties", "domainKey"),
    AssetType.TERM: ("glossaryTermInfo", "glossaryTermKey", "status"),
}

# Aspect -> the fields that list what flows into the entity, and those that list what it flows to.
# A plain list and its `*Edges` form are both read, because either can be present and empty.
_MODEL_LINKS = (("trainingJobs", "mlFeatures"), ("downstreamJobs", "groups", "deployments"))
_LINKS: Mapping[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "upstreamLineage": (("upstreams",), ()),
    "dataJobInputOutput": (
        ("inputDatasets", "inputDatasetEdges", "inputDatajobs", "inputDatajobEdges"),
        ("outputDatasets", "outputDatasetEdges"),
    ),
    "dataProcessInstanceInput": (("inputs", "inputEdges"), ()),
    "dataProcessInstanceOutput": ((), ("outputs", "outputEdges")),
    "chartInfo": (("inputs", "inputEdges"), ()),
    # A Sigma workbook lists its pages, a Power BI app its reports, and a QuickSight dashboard its analysis.
    "dashboardInfo": (("charts", "chartEdges", "datasets", "datasetEdges", "dashboards"), ()),
    "mlFeatureProperties": (("sources",), ()),
    "mlPrimaryKeyProperties": (("sources",), ()),
    "mlModelTrainingData": (("trainingData",), ()),
    "mlModelProperties": _MODEL_LINKS,
    "mlModelGroupProperties": _MODEL_LINKS,
}


def to_asset(urn: str, aspects: Mapping[str, Json], digest: int = 0) -> Asset | None:
    """Normalise an entity's aspects into an Asset, or return None if the mirror has no use for it."""
    kind = urns.entity_type(urn)
    if kind not in ASPECTS:
        return None
    try:
        wanted = {name: aspects[name] for name in ASPECTS[kind] if aspects.get(name)}
        asset = _normalise(urn, kind, wanted, digest)
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise HeadwaterError(
            f"The metadata of {urn} does not have DataHub's shape ({type(error).__name__}: {error}). "
            "Ingest or export it again."
        ) from None
    return None if kind == AssetType.FIELD and not (asset.tags or asset.terms) else asset


def digest_of(entity: bytes) -> int:
    """Hash an entity's JSON to detect changes, ignoring the stamps that each ingestion renews."""
    return int.from_bytes(blake2b(_STAMP.sub(b"", entity), digest_size=8, salt=_VERSION).digest()) >> 1


def to_assets(
    entities: Mapping[str, Mapping[str, Json]] | Iterable[tuple[str, Mapping[str, Json]]],
) -> list[Asset]:
    """Normalise the entities of metadata files, whose text is repaired as DataHub's replies are."""
    pairs = entities.items() if isinstance(entities, Mapping) else entities
    return [asset for entity in pairs if (asset := to_asset(*without_lone_surrogates(entity)))]


def _normalise(urn: str, kind: str, aspects: Mapping[str, Json], digest: int) -> Asset:
    def value(aspect: str, field: str) -> Any:
        return aspects.get(aspect, {}).get(field) or ()

    edited_info = {k: v for k, v in aspects.get("corpUserEditableInfo", {}).items() if v}
    info = {**aspects.get(ASPECTS[kind][0], {}), **edited_info}
    lineages = [*value("upstreamLineage", "fineGrainedLineages")]
    lineages += value("dataJobInputOutput", "fineGrainedLineages")
    inputs = [urns.split_field(field["schemaFieldUrn"]) for field in value("inputFields", "fields")]
    read = [field for field in inputs if field and urns.entity_type(field[0]) == AssetType.DATASET]
    is_feature = kind in (AssetType.FEATURE, AssetType.PRIMARY_KEY)
    has_left = info.get("active") is False or value("corpUserStatus", "status") == "SUSPENDED"
    is_trained = kind in (AssetType.MODEL, AssetType.RUN)
    name = info.get("displayName") or info.get("name") or info.get("fullName") or info.get("title")
    name = name or _test_name(aspects.get("assertionInfo", {}))
    properties = dict(_structured(value("structuredProperties", "properties")))
    properties |= info.get("customProperties") or {}
    task = str(properties.pop("sql", "")) if kind == AssetType.JOB else ""
    keys, not_null = constraints(aspects)
    return Asset(
        urn=intern(urn),
        name=urns.decoded(urns.key_parts(urn)[-1]) if is_feature else str(name or ""),
        removed=bool(value("status", "removed")),
        columns=_columns(
            value("schemaMetadata", "fields"), value("editableSchemaMetadata", "editableSchemaFieldInfo")
        ),
        edges=_ordered(_edges(urn, aspects)),
        column_edges=PackedColumnEdges.of(
            _ordered([*_column_edges(lineages), *((a, urns.column_name(c), urn, "") for a, c in read)])
        ),
        has_computed_fields=kind == AssetType.CHART and len(read) < len(inputs),
        sql=tuple(_sql(aspects)) or tuple(task_sql(task)),
        queries=_ordered(
            link["query"] for link in (*value("upstreamLineage", "upstreams"), *lineages) if link.get("query")
        ),
        owners=_ordered(owner["owner"] for owner in value("ownership", "owners")),
        tags=_ordered(_tags(aspects)),
        terms=_ordered(_terms(aspects)),
        siblings=_ordered(value("siblings", "siblings")),
        template=value("dataProcessInstanceRelationships", "parentTemplate") or "",
        subject=_asserted_table(aspects.get("assertionInfo", {})),
        aliases=_ordered(
            a["versionTag"] for a in value("versionProperties", "aliases") if a.get("versionTag")
        ),
        status="SUSPENDED" if has_left else value("mlModelDeploymentProperties", "status") or "",
        email=info.get("email") or "",
        created=int((info.get("created") or {}).get("time") or info.get("date") or 0) if is_trained else 0,
        metrics=_ordered(
            (m["name"], str(m.get("value"))) for m in value("mlModelProperties", "trainingMetrics")
        ),
        properties=_ordered((key, str(text)) for key, text in properties.items()),
        domains=_ordered(filter(None, (*value("domains", "domains"), info.get("parentDomain")))),
        keys=keys,
        not_null=not_null,
        digest=digest,
    )


def _structured(assigned: Iterable[Json]) -> Iterator[tuple[str, object]]:
    """Yield each structured property's short name and first value, except Headwater's."""
    for assignment in assigned:
        if assignment["values"] and not assignment["propertyUrn"].startswith(_HEADWATER_PROPERTIES):
            [value] = assignment["values"][0].values()
            whole = isinstance(value, float) and value.is_integer()
            name = urns.qualified_name(assignment["propertyUrn"]).rpartition(".")[2]
            yield name, int(value) if whole else value


def _ordered(items: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(sorted(set(items)))


def _asserted_table(info: Json) -> str:
    """Return the table that an assertion tests, which the oldest type of record calls `dataset`."""
    records = (record for name, record in info.items() if name.endswith("Assertion"))
    tables = (record.get("entity") or record.get("dataset") for record in records)
    return str(next(filter(None, tables), ""))


def _test_name(info: Json) -> str:
    """Return what a person calls an assertion: dbt's name for it, or else its description or type."""
    properties = info.get("customProperties") or {}
    if properties.get("dbt_freshness_test"):
        return "source freshness"
    if len(parts := str(properties.get("dbt_unique_id") or "").split(".")) > 2:
        return parts[2]
    types = (record.get("nativeType") for name, record in info.items() if name.endswith("Assertion"))
    return str(info.get("description") or next(filter(None, types), ""))[:200]


def _tags(holder: Json) -> list[str]:
    return [tag["tag"] for tag in (holder.get("globalTags") or {}).get("tags") or ()]


def _terms(holder: Json) -> list[str]:
    return [term["urn"] for term in (holder.get("glossaryTerms") or {}).get("terms") or ()]


def _columns(fields: Iterable[Json], edits: Iterable[Json]) -> PackedColumns:
    edited = {urns.column_name(edit["fieldPath"]): edit for edit in edits}
    rows: list[ColumnRow] = []
    for field in fields:
        path, kind = field["fieldPath"], field.get("nativeDataType") or ""
        name = urns.column_name(path)
        if name in edited or "globalTags" in field or "glossaryTerms" in field:
            edit = edited.get(name, {})
            tags, terms = _ordered(_tags(field) + _tags(edit)), _ordered(_terms(field) + _terms(edit))
            rows.append((name, path, kind, tags, terms))
        else:
            rows.append((name, path, kind, (), ()))
    return PackedColumns.of_rows(rows)


def _edges(urn: str, aspects: Mapping[str, Json]) -> Iterator[Edge]:
    for name, aspect in aspects.items():
        if name in _LINKS:
            inward, outward = _LINKS[name]
            yield from (Edge(_linked(item), urn) for field in inward for item in aspect.get(field) or ())
            yield from (Edge(urn, _linked(item)) for field in outward for item in aspect.get(field) or ())


def _linked(item: str | Json) -> str:
    """Return the URN in a list item: bare, an edge, an upstream, or the union that a chart's inputs use."""
    urn = (
        item if isinstance(item, str) else item.get("destinationUrn") or item.get("dataset") or item["string"]
    )
    field = urns.split_field(urn)
    return intern(field[0] if field else urn)


def _column_edges(lineages: Iterable[Json]) -> list[tuple[str, str, str, str]]:
    edges: list[Any] = []
    for lineage in lineages:
        for end in lineage.get("downstreams") or ():
            if target := _column(end):
                for upstream in lineage.get("upstreams") or ():
                    # A whole dataset as the upstream means any of its columns.
                    edges.append((_column(upstream) or (upstream, "")) + target)
    return edges


def _column(urn: str) -> tuple[str, str] | None:
    """Split a field's URN into parent and name, caching the parent because millions repeat one."""
    head, _, tail = urn.rpartition(",")
    if (parent := _parent(head)) and tail[-1:] == ")" and tail[0] != "[" and "%" not in tail:
        return parent, tail[:-1]
    field = urns.split_field(urn)
    return field and (field[0], urns.column_name(field[1]))


@lru_cache(maxsize=1024)
def _parent(head: str) -> str | None:
    field = urns.split_field(f"{head},x)")
    return field[0] if field and field[1] == "x" else None


def _sql(aspects: Mapping[str, Json]) -> Iterator[Sql]:
    view = aspects.get("viewProperties", {})
    if written := view.get("viewLogic") or view.get("formattedViewLogic"):
        language = (view.get("viewLanguage") or "sql").lower()
        yield Sql(view.get("formattedViewLogic") or written, written, language)
    transforms = aspects.get("dataTransformLogic", {}).get("transforms") or ()
    statements = [aspects.get("queryProperties", {}).get("statement")]
    # The connectors that read a query log put the time of the query's last run here.
    ran_at = int((aspects.get("queryProperties", {}).get("lastModified") or {}).get("time") or 0)
    for statement in statements + [transform.get("queryStatement") for transform in transforms]:
        if statement and statement.get("value"):
            yield Sql(statement["value"], "", (statement.get("language") or "sql").lower(), ran_at)
