"""Decodes what DataHub sends: pages, entities and events."""

import json
from typing import Any

import msgspec

Entity = tuple[str, dict[str, Any]]


def decode(content: bytes | str) -> Any:
    """msgspec is the faster, but refuses half a surrogate pair and NaN, which a catalog can hold."""
    try:
        return msgspec.json.decode(content)
    except (msgspec.DecodeError, ValueError):
        # As in requests, a byte that is not UTF-8 spoils one character and not the page.
        return json.loads(content if isinstance(content, str) else content.decode("utf-8-sig", "replace"))


def decode_bytes(text: str) -> Any:
    """Decodes JSON from a Rest.li `bytes` field, which has one character for each byte of UTF-8."""
    try:
        return decode(text.encode("latin-1").decode())
    except UnicodeError:  # It was text already.
        return json.loads(text)


class _Page(msgspec.Struct):
    entities: list[msgspec.Raw]
    cursor: str | None = msgspec.field(default=None, name="scrollId")


def split_page(content: bytes) -> Any:
    """Finding where each entity ends is far quicker than decoding it."""
    try:
        page = msgspec.json.decode(content, type=_Page)
        return {"entities": list(map(bytes, page.entities)), "scrollId": page.cursor}
    except (msgspec.DecodeError, ValueError):
        whole = decode(content)
        if isinstance(whole, dict) and isinstance(whole.get("entities"), list):
            whole["entities"] = [json.dumps(entity).encode() for entity in whole["entities"]]
        return whole


def last_urn(entities: list[bytes]) -> str | None:
    last = decode(entities[-1]) if entities else None
    return str(last.get("urn")) if isinstance(last, dict) else None


def decode_entity(text: bytes) -> Entity:
    return values_of(decode(text))


def change_in(event: Any) -> tuple[str, str] | None:
    """None if it changed nothing or cannot be read. Avro's JSON wraps an optional value in its type."""
    try:
        log = decode(event["value"])
        urn, aspect = (
            v["string"] if isinstance(v, dict) else v for v in (log["entityUrn"], log["aspectName"])
        )
    except (ValueError, TypeError, KeyError, RecursionError):
        return None
    is_change = isinstance(urn, str) and isinstance(aspect, str) and log.get("changeType") != "RESTATE"
    return (urn, aspect) if is_change else None


def values_of(entity: dict[str, Any]) -> Entity:
    return entity["urn"], {
        name: aspect.get("value") for name, aspect in entity.items() if isinstance(aspect, dict)
    }
