"""Reads DataHub metadata files: the JSON that `datahub ingest` writes with its file sink."""

import json
import marshal
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from sys import intern
from typing import Any

from analysis.catalog import urns
from analysis.errors import HeadwaterError
from analysis.progress import tracked
from connectors.datahub import schemas
from connectors.datahub.file_records import FIX, MAX_DEPTH, contents, records
from connectors.datahub.patches import PatchError, apply_patch
from connectors.files.bounded import MIB

MAX_FILE_BYTES = 512 * MIB

Progress = Callable[[Path, float], None]  # Is told what share of the file has been read.

_AVRO_PREFIX = "com.linkedin.pegasus2avro."

# By URN and aspect, each value as deflated bytes, which take a small part of the room of its objects.
_Store = dict[str, dict[str, bytes]]


class RecordError(HeadwaterError):
    """A record that is neither a proposal nor a snapshot."""


class ChangeType(StrEnum):
    UPSERT = "UPSERT"
    UPDATE = "UPDATE"
    RESTATE = "RESTATE"
    CREATE = "CREATE"
    CREATE_ENTITY = "CREATE_ENTITY"
    PATCH = "PATCH"
    DELETE = "DELETE"


@dataclass(frozen=True)
class ChangeProposal:
    """One write. `value` is the aspect or the patch as sent to DataHub, and None for a DELETE.

    `aspect` is empty when a DELETE takes the whole entity.
    """

    urn: str
    aspect: str
    change_type: ChangeType
    value: Any
    system_metadata: dict[str, Any]


def read_proposals(path: Path) -> list[ChangeProposal]:
    """Reads every write in the file, in order. A snapshot gives one for each of its aspects."""
    return list(_proposals(path, lambda *_: None))


def load_entities(
    paths: Sequence[Path], progress: Progress = lambda *_: None, observed: dict[str, int] | None = None
) -> dict[str, dict[str, Any]]:
    """Returns URN to aspect name to value, as DataHub would hold them after ingesting the files in order.

    `observed` is filled with the time of each entity's last ingestion, in epoch milliseconds.
    """
    return dict(each_entity(paths, progress, observed))


def each_entity(
    paths: Sequence[Path], progress: Progress = lambda *_: None, observed: dict[str, int] | None = None
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Reads the files, and then yields what `load_entities` returns, unpacking one entity at a time."""
    entities: _Store = {}
    for path in paths:
        for proposal in _proposals(path, progress):
            if observed is not None and isinstance(at := proposal.system_metadata.get("lastObserved"), int):
                observed[proposal.urn] = at
            try:
                _apply(entities, proposal)
            except PatchError as error:
                place = f"{path}, patch to {proposal.aspect} of {proposal.urn}"
                raise HeadwaterError(f"{place}: {error}. {FIX}") from None
    for urn in tracked(list(entities), "Indexing entities"):
        yield urn, {name: _unpacked(value) for name, value in entities.pop(urn).items()}


def timeseries_in(paths: Sequence[Path], aspects: Collection[str]) -> dict[tuple[str, str], list[Any]]:
    """Returns every value of these time-series aspects, by URN and aspect, as DataHub would hold them."""
    series: dict[tuple[str, str], dict[str, Any]] = {}
    for _, proposal in timeseries_values(paths, aspects):
        series.setdefault((proposal.urn, proposal.aspect), {})[timeseries_key(proposal.value)] = (
            proposal.value
        )
    return {name: list(values.values()) for name, values in series.items()}


def timeseries_values(
    paths: Sequence[Path], aspects: Collection[str]
) -> Iterator[tuple[Path, ChangeProposal]]:
    """Yields each write of one of these time-series aspects, with its file."""
    for path in (path for path in paths if _mentions(path, aspects)):
        for proposal in _proposals(path, lambda *_: None):
            if proposal.aspect in aspects and isinstance(proposal.value, dict):
                yield path, proposal


def timeseries_key(value: Mapping[str, Any]) -> str:
    """Returns what identifies a value in its time series. A later one with the same key replaces it."""
    fields = ("timestampMillis", "eventGranularity", "messageId", "partitionSpec")
    return json.dumps([value.get(name) for name in fields], sort_keys=True)


def parse_record(record: Any) -> list[ChangeProposal]:
    """Returns the writes in one proposal or snapshot, spelt as in a file or as on the wire."""
    if not isinstance(record, dict):
        raise RecordError("it is not a JSON object")
    system_metadata = _wire_form(record.get("systemMetadata") or {})
    if not isinstance(system_metadata, dict):
        raise RecordError("its systemMetadata is not an object")
    if "proposedSnapshot" in record:
        return _from_snapshot(_wire_form(record["proposedSnapshot"]), system_metadata)
    if "entityUrn" in record:
        return [_from_proposal(record, system_metadata)]
    raise RecordError("it has neither entityUrn nor proposedSnapshot, so this is not a metadata file")


def _proposals(path: Path, progress: Progress) -> Iterator[ChangeProposal]:
    for number, (record, share) in enumerate(records(path, MAX_FILE_BYTES), 1):
        progress(path, share)
        try:
            yield from parse_record(record)
        except RecordError as error:
            raise HeadwaterError(f"{path}, record {number}: {error}. {FIX}") from None


def _mentions(path: Path, names: Collection[str]) -> bool:
    """Tells whether the file holds any of the names, which is far quicker than parsing it."""
    data = contents(path, MAX_FILE_BYTES)
    text = data.decode(json.detect_encoding(data), errors="replace")
    return any(name in text for name in names)


def _from_snapshot(wrapped: Any, system_metadata: dict[str, Any]) -> list[ChangeProposal]:
    _, snapshot = _only_member(wrapped, "its snapshot")
    urn = _urn(snapshot.get("urn"))
    if not isinstance(snapshot.get("aspects"), list):
        raise RecordError(f"the snapshot of {urn} has no list of aspects")
    proposals = []
    for member in snapshot["aspects"]:
        record, value = _only_member(member, f"an aspect of {urn}")
        # An aspect newer than the SDK gets the name DataHub's convention gives it.
        short = record.rpartition(".")[2]
        name = schemas.aspect_of_record(record) or short[:1].lower() + short[1:]
        proposals.append(ChangeProposal(urn, name, ChangeType.UPSERT, value, system_metadata))
    return proposals


def _from_proposal(record: dict[str, Any], system_metadata: dict[str, Any]) -> ChangeProposal:
    urn = _urn(record["entityUrn"])
    try:
        change = ChangeType(record.get("changeType", "UPSERT"))
    except ValueError:
        raise RecordError(f"its changeType must be one of {', '.join(ChangeType)}") from None
    name = record.get("aspectName") or ""
    if not isinstance(name, str) or not (name or change is ChangeType.DELETE):
        raise RecordError(f"the proposal for {urn} has no aspectName")
    value = None
    if change is not ChangeType.DELETE:
        value = _payload(record.get("aspect"), f"{name} of {urn}")
        if not isinstance(value, dict | list if change is ChangeType.PATCH else dict):
            raise RecordError(f"{name} of {urn} is not a JSON object")
    return ChangeProposal(urn, name, change, value, system_metadata)


def _payload(aspect: Any, what: str) -> Any:
    if isinstance(aspect, dict) and "json" in aspect:
        return _wire_form(aspect["json"])
    if not isinstance(aspect, dict) or not isinstance(aspect.get("value"), str):
        raise RecordError(f"{what} has neither aspect.json nor JSON text in aspect.value")
    try:
        return _wire_form(json.loads(aspect["value"]))
    except (ValueError, RecursionError) as error:
        raise RecordError(f"the aspect.value of {what} is not valid JSON ({error})") from None


def _urn(text: Any) -> str:
    if not isinstance(text, str) or not urns.entity_type(text):
        raise RecordError("its URN is missing or does not start with urn:li:")
    return text


def _only_member(union: Any, what: str) -> tuple[str, dict[str, Any]]:
    if isinstance(union, dict) and len(union) == 1:
        [(name, value)] = union.items()
        if isinstance(value, dict):
            return name, value
    raise RecordError(f"{what} is not an object under a single class name")


def _wire_form(node: Any, depth: int = 0) -> Any:
    """Respells a value as the server sends it, without the Avro unions and the nulls that files hold."""
    if depth > MAX_DEPTH:
        raise RecordError(f"it is nested more than {MAX_DEPTH} levels deep")
    if isinstance(node, list):
        return [_wire_form(item, depth + 1) for item in node]
    if not isinstance(node, dict):
        return node
    if isinstance(chosen := node.get("fieldDiscriminator"), str) and chosen in node:
        node = {chosen: node[chosen]}
    elif len(node) == 1 and (name := next(iter(node))).startswith(_AVRO_PREFIX):
        node = {"com.linkedin." + name.removeprefix(_AVRO_PREFIX): node[name]}
    # An aspect that is held as JSON text comes with its own copy of every key.
    return {intern(key): _wire_form(value, depth + 1) for key, value in node.items() if value is not None}


def _packed(value: Any) -> bytes:
    # Unlike msgspec, marshal keeps all that JSON can hold, such as half a surrogate pair.
    return zlib.compress(marshal.dumps(value), 1)


def _unpacked(value: bytes) -> Any:
    return marshal.loads(zlib.decompress(value))


def _apply(entities: _Store, proposal: ChangeProposal) -> None:
    urn, name = proposal.urn, proposal.aspect
    held = entities.get(urn, {})
    match proposal.change_type:
        case ChangeType.DELETE:
            if not name or name in schemas.aspect_names(urns.entity_type(urn))[:1]:
                entities.pop(urn, None)
            else:
                held.pop(name, None)
        case ChangeType.CREATE if name in held:
            return
        case ChangeType.CREATE_ENTITY if urn in entities:
            return
        case ChangeType.PATCH:
            current = _unpacked(held[name]) if name in held else None
            entities.setdefault(urn, held)[intern(name)] = _packed(apply_patch(name, current, proposal.value))
        case _:
            entities.setdefault(urn, held)[intern(name)] = _packed(proposal.value)
