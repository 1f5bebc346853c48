"""DataHub's metadata model, read from the schemas in its SDK, and the check every write passes first."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import resources
from typing import Any
from urllib.parse import quote_plus

from analysis.catalog import urns
from analysis.errors import HeadwaterError

MAX_URN_BYTES = 512

_URN = re.compile(r"urn:li:[A-Za-z]\w*:.+", re.DOTALL)
_MAX_URN_NESTING = 8
_TYPED_URNS = {
    "ChartUrn": "chart",
    "CorpGroupUrn": "corpGroup",
    "CorpuserUrn": "corpuser",
    "DataFlowUrn": "dataFlow",
    "DataJobUrn": "dataJob",
    "DataPlatformUrn": "dataPlatform",
    "DatasetUrn": "dataset",
    "GlossaryNodeUrn": "glossaryNode",
    "GlossaryTermUrn": "glossaryTerm",
    "MLFeatureUrn": "mlFeature",
    "TagUrn": "tag",
}
_PRIMITIVES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "bytes": (str,),
    "boolean": (bool,),
    "int": (int,),
    "long": (int,),
    "float": (int, float),
    "double": (int, float),
}
_INTEGER_BITS = {"int": 31, "long": 63}


class InvalidAspectError(HeadwaterError):
    """A write that DataHub's metadata model does not allow."""


class UnknownAspectError(InvalidAspectError):
    """An entity type, or an aspect of one, that the installed SDK does not know."""


class InvalidUrnError(InvalidAspectError):
    """A URN that DataHub would refuse."""


@dataclass
class _Model:
    named: dict[str, Any] = field(default_factory=dict)
    aspects: dict[str, Any] = field(default_factory=dict)
    keys: dict[str, Any] = field(default_factory=dict)


def validate_aspect(urn: str, aspect_name: str, value: Any) -> None:
    """Raise InvalidAspectError unless DataHub takes this value, in the wire's JSON form, on this entity.

    Fields that the SDK does not know pass: they come from a newer server, and a merge must keep them.
    """
    known_part(urn, aspect_name, value)


def known_part(urn: str, aspect_name: str, value: Any) -> tuple[dict[str, Any], list[str]]:
    """Validate, then return a copy without the fields the model lacks, and the paths of those fields."""
    validate_urn(urn)
    kind = urns.entity_type(urn)
    if aspect_name not in aspect_names(kind):
        raise UnknownAspectError(f"DataHub allows no aspect '{aspect_name}' on entity type {kind}.")
    walk = _Walk()
    try:
        return walk.checked(_model().aspects[aspect_name], value, aspect_name), walk.unknown
    except InvalidAspectError as error:
        raise InvalidAspectError(f"Invalid aspect for {urn}: {error}") from None


def validate_urn(urn: str) -> None:
    """Raise InvalidUrnError for bad syntax, and UnknownAspectError for an unknown entity type."""
    if problem := _urn_problem(urn):
        raise InvalidUrnError(f"'{urn[:200]}' is not a valid URN: {problem}.")
    if urns.entity_type(urn) not in _model().keys:
        raise UnknownAspectError(f"DataHub has no entity type '{urns.entity_type(urn)}'.")


def entity_types() -> tuple[str, ...]:
    return tuple(_model().keys)


def aspect_names(entity_type: str) -> tuple[str, ...]:
    """Return the aspects an entity type allows, its key aspect first; none for an unknown type."""
    if entity_type not in _model().keys:
        return ()
    about = _model().keys[entity_type]["Aspect"]
    return (about["name"], *(name for name in about["entityAspects"] if name in _model().aspects))


def key_aspect(urn: str) -> tuple[str, dict[str, str]]:
    """Return the name and value of the aspect that spells out a valid URN's key."""
    schema = _model().keys[urns.entity_type(urn)]
    names = [part["name"] for part in schema["fields"]]
    return schema["Aspect"]["name"], dict(zip(names, _key_parts(urn, len(names)), strict=True))


def is_timeseries(aspect_name: str) -> bool:
    schema = _model().aspects.get(aspect_name)
    return schema is not None and schema["Aspect"].get("type") == "timeseries"


def record_name(aspect_name: str) -> str:
    """Return an aspect's record name, such as `com.linkedin.common.Status` for `status`."""
    return _wire_name(_model().aspects[aspect_name])


def aspect_of_record(record: str) -> str | None:
    """Return the aspect that a record holds, such as `status`, or None if it is no known aspect."""
    name: str | None = _model().named.get(record, {}).get("Aspect", {}).get("name")
    return name


@cache
def _model() -> _Model:
    os.environ["DATAHUB_TELEMETRY_ENABLED"] = "false"
    model = _Model()
    # The SDK generates its classes from these files. They load ten times faster, and the classes
    # check neither URNs nor relationship targets.
    for file in sorted((resources.files("datahub.metadata") / "schemas").iterdir(), key=lambda f: f.name):
        schema = json.loads(file.read_bytes()) if file.name.endswith(".avsc") else {}
        if about := schema.get("Aspect"):
            model.named.update((_wire_name(inner), inner) for inner in _named_types(schema))
            model.aspects[about["name"]] = schema
            if "keyForEntity" in about:
                model.keys[about["keyForEntity"]] = schema
    # A copy of an aspect nested in another lacks the annotations of its own file.
    model.named.update((_wire_name(schema), schema) for schema in model.aspects.values())
    return model


def _named_types(schema: Any) -> Iterator[Any]:
    if isinstance(schema, list):
        for member in schema:
            yield from _named_types(member)
    elif isinstance(schema, dict):
        if "namespace" in schema:
            yield schema
        inner = [part["type"] for part in schema.get("fields", ())]
        yield from _named_types([*inner, schema.get("items"), schema.get("values")])


def _wire_name(schema: Any) -> str:
    if isinstance(schema, dict):
        schema = f"{schema['namespace']}.{schema['name']}" if "namespace" in schema else schema["type"]
    return str(schema).replace(".pegasus2avro.", ".")


def _key_parts(urn: str, expected: int) -> tuple[str, ...]:
    return urns.key_parts(urn) if expected > 1 else (urn.split(":", 3)[3],)


def _urn_problem(urn: str, depth: int = 0) -> str | None:
    if not _URN.fullmatch(urn) or depth > _MAX_URN_NESTING:
        return "expected urn:li:TYPE:KEY"
    if urn != urn.strip() or "\u241f" in urn:
        return "it has white space around it or holds U+241F"
    kind = urns.entity_type(urn)
    if kind != "schemaField" and len(quote_plus(urn, errors="replace")) > MAX_URN_BYTES:
        return f"it is over {MAX_URN_BYTES} bytes once URL-encoded"
    if urn.count("(") != urn.count(")"):
        return "its brackets do not balance"
    key = _model().keys.get(kind, {}).get("fields")
    if key is None:
        return None
    parts = _key_parts(urn, len(key))
    if len(parts) != len(key) or not all(parts):
        return f"the key of a {kind} is ({', '.join(part['name'] for part in key)})"
    for text, part in zip(parts, key, strict=True):
        if "Urn" in part and (problem := _urn_problem(text, depth + 1)):
            return f"in its {part['name']}, {problem}"
        symbols = part["type"].get("symbols") if isinstance(part["type"], dict) else None
        if symbols and text not in symbols:
            return f"its {part['name']} must be one of {', '.join(symbols)}"
    return None


class _Walk:
    """One pass over a value beside its schema."""

    def __init__(self) -> None:
        self.unknown: list[str] = []

    def checked(self, schema: Any, value: Any, place: str) -> Any:
        if isinstance(schema, list):
            members = {_wire_name(member): member for member in schema if member != "null"}
            if "null" in schema and len(members) == 1:
                return self.checked(next(iter(members.values())), value, place)
            return self._one_of(members, value, place)
        if isinstance(schema, str):
            schema = {"type": schema} if schema in _PRIMITIVES else _model().named[_wire_name(schema)]
        kind = schema["type"]
        if kind == "record":
            return self._record(schema, value, place)
        if kind == "array":
            _require(isinstance(value, list), place, "a list")
            return [self.checked(schema["items"], item, f"{place}[{at}]") for at, item in enumerate(value)]
        if kind == "map":
            _require(isinstance(value, dict), place, "an object")
            return {
                key: self.checked(schema["values"], item, f"{place}.{key}") for key, item in value.items()
            }
        if kind == "enum":
            _require(value in schema["symbols"], place, f"one of {', '.join(schema['symbols'])}")
        else:
            _require(type(value) in _PRIMITIVES.get(kind, (str,)), place, f"of type {kind}")
            if bits := _INTEGER_BITS.get(kind):
                _require(-(2**bits) <= value < 2**bits, place, f"within the range of type {kind}")
        return value

    def _one_of(self, members: Mapping[str, Any], value: Any, place: str) -> dict[str, Any]:
        fits = isinstance(value, dict) and len(value) == 1 and next(iter(value)) in members
        _require(fits, place, f"an object with one key out of {', '.join(members)}")
        return {name: self.checked(members[name], inner, f"{place}.{name}") for name, inner in value.items()}

    def _record(self, schema: Any, value: Any, place: str) -> dict[str, Any]:
        _require(isinstance(value, dict), place, "an object")
        fields = {part["name"]: part for part in schema["fields"]}
        # Avro has no unions with named members, so the SDK spells one as a record with this field.
        if fields.pop("fieldDiscriminator", None):
            return self._one_of({name: part["type"] for name, part in fields.items()}, value, place)
        for name, part in fields.items():
            _require("default" in part or value.get(name) is not None, f"{place}.{name}", "present")
        kept = {}
        for name, inner in value.items():
            if name not in fields:
                self.unknown.append(f"{place}.{name}")
            elif inner is not None:
                kept[name] = self.checked(fields[name]["type"], inner, f"{place}.{name}")
                _check_links(fields[name], kept[name], f"{place}.{name}")
        return kept


def _check_links(part: Mapping[str, Any], value: Any, place: str) -> None:
    """Check the URNs under one field against its annotations."""
    rules: list[tuple[str, Any]] = []
    if "Urn" in part:
        typed = _TYPED_URNS.get(part["Urn"])
        rules.append(("/*" if isinstance(value, list) else "", [typed] if typed else None))
    if links := part.get("Relationship"):
        by_path = {"": links} if "name" in links else links
        rules += [(path, link.get("entityTypes")) for path, link in by_path.items() if link]
    for path, allowed in rules:
        for target in _found_at(value, path):
            if problem := _urn_problem(target):
                raise InvalidAspectError(
                    f"{place} holds '{target[:200]}', which is not a valid URN: {problem}."
                )
            # The annotations spell some types in another case, such as corpUser.
            if allowed and urns.entity_type(target).lower() not in map(str.lower, allowed):
                raise InvalidAspectError(f"{place} must name a {' or '.join(allowed)}, not {target}.")


def _found_at(value: Any, path: str) -> list[str]:
    found = [value]
    for step in filter(None, path.split("/")):
        if step == "*":
            found = [item for node in found if isinstance(node, list) for item in node]
        else:
            found = [node.get(step) for node in found if isinstance(node, dict)]
    return [node for node in found if isinstance(node, str)]


def _require(holds: bool, place: str, what: str) -> None:
    if not holds:
        raise InvalidAspectError(f"{place} must be {what}.")
