"""Decodes what DataHub sends: pages, entities and events."""

import json
from typing import Any

import msgspec

from analysis.surrogates import replace_lone_surrogates

Json = dict[str, Any]
Entity = tuple[str, Json]


def decode(content: bytes) -> Any:
    """Decodes JSON. A stray byte or half a surrogate pair spoils one character, and not the reply."""
    return msgspec.json.decode(replace_lone_surrogates(content).decode(errors="replace"))


def decode_bytes(text: str) -> Any:
    """Decodes JSON from a Rest.li `bytes` field, which has one character for each byte of UTF-8."""
    return json.loads(text.encode("latin-1"))


class ScrollPage(msgspec.Struct):
    entities: list[msgspec.Raw]
    cursor: str | None = msgspec.field(default=None, name="scrollId")


def split_page(content: bytes) -> ScrollPage:
    """Splits a page of a scroll into each entity's JSON, which is far quicker than decoding them."""
    return msgspec.json.decode(replace_lone_surrogates(content), type=ScrollPage)


def last_urn(entities: list[msgspec.Raw]) -> str | None:
    last = decode(bytes(entities[-1])) if entities else None
    return str(last.get("urn")) if isinstance(last, dict) else None


def decode_entity(text: bytes) -> Entity:
    """Decodes one of the entities that `split_page` returns."""
    return values_of(msgspec.json.decode(text.decode(errors="replace")))


def change_in(event: Any) -> tuple[str, str] | None:
    """Returns the URN and aspect that an event changed, or None if it changed nothing or cannot be read."""
    try:
        log = json.loads(event["value"])
        # Avro's JSON wraps an optional value in its type.
        wrapped = log["entityUrn"], log["aspectName"]
        urn, aspect = (value["string"] if isinstance(value, dict) else value for value in wrapped)
    except (ValueError, TypeError, KeyError, RecursionError):
        return None
    is_change = isinstance(urn, str) and isinstance(aspect, str) and log.get("changeType") != "RESTATE"
    return (urn, aspect) if is_change else None


def values_of(entity: Json) -> Entity:
    values = {name: aspect.get("value") for name, aspect in entity.items() if isinstance(aspect, dict)}
    return entity["urn"], values
