"""DataHub's PATCH: JSON Patch in which an array's items are addressed by their primary keys."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from analysis.catalog import urns
from analysis.errors import HeadwaterError

Keys = tuple[str, ...]

_NESTING = "\u241f"
_SOURCE = f"attribution{_NESTING}source"
_COLUMN_EDGES = "fineGrainedLineages"
_ABSENT = "NONE"
_NO_STAMP = {"time": 0, "actor": "urn:li:corpuser:unknown"}

# The key of an array of plain strings is the string itself.
_ITSELF: Keys = ("",)
_EDGE: Keys = ("destinationUrn",)
_COLUMN_EDGE: Keys = ("operation", "downstream", "query", "upstream")


class PatchError(HeadwaterError):
    """A patch that DataHub would refuse."""


@dataclass(frozen=True)
class _Template:
    """How an aspect's arrays are keyed, by field name at any depth, and what a new aspect starts as."""

    keys: Mapping[str, Keys] = field(default_factory=dict)
    blank: Mapping[str, Any] = field(default_factory=dict)


_TAGS = {"tags": ("tag", _SOURCE)}
_TERMS = {"terms": ("urn", _SOURCE)}
_UNTITLED = {"title": "", "description": "", "lastModified": {}}
_TEMPLATES = {
    "chartInfo": _Template({"inputEdges": _EDGE, "inputs": ("string",)}, _UNTITLED),
    "dashboardInfo": _Template(
        dict.fromkeys(("chartEdges", "datasetEdges", "dashboards"), _EDGE)
        | dict.fromkeys(("charts", "datasets"), _ITSELF),
        _UNTITLED,
    ),
    "dataFlowInfo": _Template(blank={"name": ""}),
    "dataJobInfo": _Template(blank={"name": "", "type": {"string": ""}}),
    "dataJobInputOutput": _Template(
        dict.fromkeys(("inputDatasetEdges", "outputDatasetEdges", "inputDatajobEdges"), _EDGE)
        | dict.fromkeys(("inputDatasets", "outputDatasets", "inputDatajobs"), _ITSELF)
        | dict.fromkeys(("inputDatasetFields", "outputDatasetFields"), _ITSELF),
        {"inputDatasets": [], "outputDatasets": []},
    ),
    "dataProductProperties": _Template({"assets": _EDGE}),
    "datasetProperties": _Template({"tags": _ITSELF}),
    "domains": _Template({"domains": _ITSELF}, {"domains": []}),
    "editableDatasetProperties": _Template(),
    "editableSchemaMetadata": _Template(
        {"editableSchemaFieldInfo": ("fieldPath",), **_TAGS, **_TERMS}, {"editableSchemaFieldInfo": []}
    ),
    "formInfo": _Template(
        {"prompts": ("id",)} | dict.fromkeys(("users", "groups", "ownershipTypes"), _ITSELF), {"name": ""}
    ),
    "globalTags": _Template(_TAGS, {"tags": []}),
    "glossaryTerms": _Template(_TERMS, {"terms": [], "auditStamp": _NO_STAMP}),
    "ownership": _Template({"owners": ("owner", "type", "typeUrn", _SOURCE)}, {"owners": []}),
    "propertyDefinition": _Template({"entityTypes": _ITSELF, "allowedValues": ("value",)}),
    "siblings": _Template({"siblings": _ITSELF}, {"siblings": [], "primary": False}),
    "status": _Template(),
    "structuredProperties": _Template({"properties": ("propertyUrn", _SOURCE)}, {"properties": []}),
    "upstreamLineage": _Template({"upstreams": ("dataset",)}, {"upstreams": []}),
}
_WITH_COLUMN_EDGES = ("upstreamLineage", "dataJobInputOutput")


@dataclass
class _KeyedArray:
    """An array while it is being patched."""

    keys: Keys
    items: dict[Keys, Any]


def has_template(aspect_name: str) -> bool:
    """Tell whether servers without generic patching can patch this aspect."""
    return aspect_name in _TEMPLATES


def apply_patch(aspect_name: str, current: dict[str, Any] | None, patch: Any) -> dict[str, Any]:
    """Patch an aspect with a list of operations, or an object with `patch` and `arrayPrimaryKeys`."""
    template = _TEMPLATES.get(aspect_name, _Template())
    operations, given_keys = _operations_and_keys(patch)
    keys = {**template.keys, **given_keys}
    if aspect_name in _WITH_COLUMN_EDGES:
        keys[_COLUMN_EDGES] = _COLUMN_EDGE
    document = copy.deepcopy({**template.blank, **(current or {})})
    try:
        if keys.get(_COLUMN_EDGES) == _COLUMN_EDGE and _COLUMN_EDGES in document:
            # The server regroups column edges on every patch, whether or not it touches them.
            document[_COLUMN_EDGES] = _keyed(document[_COLUMN_EDGES], _COLUMN_EDGE)
        for operation in operations:
            _apply(document, _path(operation), operation["op"], copy.deepcopy(operation.get("value")), keys)
        patched: dict[str, Any] = _plain(document)
        _complete(aspect_name, patched)
    except (AttributeError, KeyError, TypeError, RecursionError) as error:
        raise PatchError(f"the patch does not fit the shape of {aspect_name} ({error})") from None
    return patched


def _operations_and_keys(patch: Any) -> tuple[list[Any], dict[str, Keys]]:
    if isinstance(patch, list):
        return patch, {}
    if not isinstance(patch, dict) or not isinstance(patch.get("patch"), list):
        raise PatchError("a patch must be a list of operations, or an object with such a list under 'patch'")
    given = patch.get("arrayPrimaryKeys") or {}
    if not isinstance(given, dict) or not all(
        isinstance(keys, list) and all(isinstance(key, str) for key in keys) for keys in given.values()
    ):
        raise PatchError("arrayPrimaryKeys must map each array's name to a list of field names")
    return patch["patch"], {name: tuple(keys) or _ITSELF for name, keys in given.items()}


def _path(operation: Any) -> Keys:
    if not isinstance(operation, dict) or operation.get("op") not in ("add", "remove", "replace"):
        raise PatchError("each patch operation needs an 'op' of add, remove or replace")
    path = operation.get("path")
    if not isinstance(path, str) or not path.startswith("/"):
        raise PatchError("each patch operation needs a 'path' that starts with /")
    if operation["op"] != "remove" and operation.get("value") is None:
        raise PatchError(f"the operation on {path} needs a 'value'")
    return tuple(piece.replace("~1", "/").replace("~0", "~") for piece in path[1:].split("/"))


def _apply(record: dict[str, Any], path: Keys, op: str, value: Any, keys: Mapping[str, Keys]) -> None:
    name, rest = path[0], path[1:]
    if not rest:
        if op != "remove":
            record[name] = value
        elif isinstance(record.get(name), list | _KeyedArray):
            record[name] = []
        else:
            record.pop(name, None)
        return
    if op == "remove" and name not in record:
        return
    if name in keys and not isinstance(record.get(name), dict):
        if not isinstance(record.get(name), _KeyedArray):
            record[name] = _keyed(record.get(name, []), keys[name])
        _apply_to_array(record[name], rest, op, value, keys)
    elif isinstance(record.setdefault(name, {}), dict):
        _apply(record[name], rest, op, value, keys)
    else:
        raise PatchError(
            f"'{name}' has no keys to patch by; name them in arrayPrimaryKeys or replace it whole"
        )


def _apply_to_array(array: _KeyedArray, path: Keys, op: str, value: Any, keys: Mapping[str, Keys]) -> None:
    key, rest = path[: len(array.keys)], path[len(array.keys) :]
    if rest:
        if op != "remove":
            named = {name: part for name, part in zip(array.keys, key, strict=True) if _NESTING not in name}
            array.items.setdefault(key, {name: part for name, part in named.items() if part})
        if key in array.items:
            _apply(array.items[key], rest, op, value, keys)
        return
    if len(key) < len(array.keys):
        # A short path stands for every item whose key starts with it.
        array.items = {held: item for held, item in array.items.items() if held[: len(key)] != key}
        if op != "remove" and array.keys == _COLUMN_EDGE:
            raise PatchError("a column edge's path needs an operation, a downstream, a query and an upstream")
        key = key if op == "remove" else _key_of(value, array.keys)
    if op == "remove":
        array.items.pop(key, None)
    elif array.keys == _ITSELF:
        array.items[key] = key[0]
    elif array.keys == ("string",):
        array.items[key] = {"string": key[0]}
    else:
        array.items[key] = value


def _keyed(items: Sequence[Any], keys: Keys) -> _KeyedArray:
    if keys != _COLUMN_EDGE:
        return _KeyedArray(keys, {_key_of(item, keys): item for item in items})
    edges: dict[Keys, Any] = {}
    for position, item in enumerate(items):
        operation, query = item.get("transformOperation") or _ABSENT, item.get("query") or _ABSENT
        if not (item.get("downstreams") and item.get("upstreams")):
            # No path can name a column without an upstream, such as a constant; it passes through.
            edges[(str(position),)] = item
            continue
        for downstream, upstream in product(item["downstreams"], item["upstreams"]):
            edges[operation, downstream, query, upstream] = item
    return _KeyedArray(keys, edges)


def _key_of(item: Any, keys: Keys) -> Keys:
    parts = []
    for key in keys:
        found = item
        for step in filter(None, key.split(_NESTING)):
            found = found.get(step) if isinstance(found, dict) else found
        if isinstance(found, dict) and len(found) == 1:
            [found] = found.values()
        parts.append("" if found is None else str(found))
    return tuple(parts)


def _plain(node: Any) -> Any:
    if isinstance(node, _KeyedArray):
        if node.keys == _COLUMN_EDGE:
            return _regrouped(node.items)
        return [_plain(item) for item in node.items.values()]
    return {name: _plain(child) for name, child in node.items()} if isinstance(node, dict) else node


def _regrouped(edges: Mapping[Keys, Any]) -> list[dict[str, Any]]:
    """Group column edges by operation, downstream column and query, keeping the lowest confidence."""
    groups: dict[Keys, dict[str, Any]] = {}
    for key, value in edges.items():
        if len(key) < len(_COLUMN_EDGE):
            groups[key] = value
            continue
        operation, downstream, query, upstream = key
        confidence = value.get("confidenceScore", 1.0)
        group = groups.setdefault(
            key[:3],
            {
                "upstreamType": "DATASET" if urns.entity_type(upstream) == "dataset" else "FIELD_SET",
                "upstreams": [],
                "downstreamType": "FIELD",
                "downstreams": [downstream],
                "transformOperation": operation,
                "confidenceScore": confidence,
                **({} if query == _ABSENT else {"query": query}),
            },
        )
        group["upstreams"].append(upstream)
        group["confidenceScore"] = min(group["confidenceScore"], confidence)
    return list(groups.values())


def _complete(aspect_name: str, patched: dict[str, Any]) -> None:
    """Fill in the required fields that no operation mentions."""
    if aspect_name == "editableSchemaMetadata":
        for column in patched["editableSchemaFieldInfo"]:
            if "glossaryTerms" in column:
                column["glossaryTerms"].setdefault("auditStamp", dict(_NO_STAMP))
    elif aspect_name == "domains" and "domainAssociations" in patched:
        patched["domains"] = list(dict.fromkeys(link["domain"] for link in patched["domainAssociations"]))
