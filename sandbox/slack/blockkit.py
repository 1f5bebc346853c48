"""Checks blocks and views against Block Kit's shapes and size limits."""

import json
import secrets
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from sandbox.slack.directory import Json
from sandbox.slack.elements import CONTROLS, ID, INPUTS, RICH_TEXT, image, plain, text, text_kinds
from sandbox.slack.shapes import (
    Shape,
    array,
    boolean,
    by_type,
    complaint,
    distinct,
    either,
    number,
    objects,
    one_of,
    record,
    string,
    units,
)

# Slack publishes no threshold for a message's blocks together; this is below where people report refusals.
MESSAGE_CHARACTERS = 12_000
TABLE_CHARACTERS = 10_000
VIEW_BYTES = 250_000
BLOCKS_TOO_LONG = f"the blocks together hold more than {MESSAGE_CHARACTERS} characters"
VIEW_TOO_LARGE = f"the view is larger than {VIEW_BYTES} bytes"


def _block(required: dict[str, Shape], optional: dict[str, Shape] | None = None, *rules: Shape) -> Shape:
    return record(required, {"block_id": ID} | (optional or {}), *rules)


def _distinct_actions(block: Json, at: str) -> Iterator[str]:
    return distinct(block["elements"], "action_id", f"{at}/elements")


_EVERYWHERE = {
    "header": _block({"text": plain(150)}),
    "divider": _block({}),
    "section": _block(
        {},
        {
            "text": text(3000),
            "fields": array(text(2000), 10),
            "accessory": by_type(CONTROLS | {"image": image()}),
            "expand": boolean,
        },
        either("text", "fields", or_both=True),
    ),
    "context": _block({"elements": array(by_type(text_kinds(3000) | {"image": image()}), 10)}),
    "actions": _block({"elements": array(by_type(CONTROLS), 25)}, {}, _distinct_actions),
    "image": image(block_id=ID, title=plain(2000)),
    "rich_text": _block({"elements": array(RICH_TEXT)}),
    "input": _block(
        {"label": plain(2000), "element": by_type(INPUTS)},
        {"hint": plain(2000), "optional": boolean, "dispatch_action": boolean},
    ),
}
_CELL = by_type(
    {
        "raw_text": record({"text": string()}),
        "raw_number": record({"value": number}, {"text": string()}),
        "rich_text": _EVERYWHERE["rich_text"],
    }
)
_COLUMN = record({}, {"align": one_of("left", "center", "right"), "is_wrapped": boolean})
_MESSAGES_ONLY = {
    "markdown": _block({"text": string(MESSAGE_CHARACTERS)}),
    "table": _block({"rows": array(array(_CELL, 20), 100)}, {"column_settings": array(_COLUMN, 20)}),
}
_VIEW_BLOCKS = array(by_type(_EVERYWHERE), 100, least=0)
_SURFACES = {
    "message": array(by_type(_EVERYWHERE | _MESSAGES_ONLY), 50, least=0),
    "modal": _VIEW_BLOCKS,
    "home": _VIEW_BLOCKS,
}


def _characters(value: Any) -> int:
    carried = (item.get(key) for item in objects(value) for key in ("text", "url", "value", "alt_text"))
    return sum(units(content) for content in carried if isinstance(content, str))


def check_blocks(blocks: Any, surface: str = "message") -> list[str]:
    """Return why Slack would refuse these blocks in a "message", "modal" or "home"; empty if it would not."""
    if surface not in _SURFACES:
        raise ValueError(f"surface must be one of {', '.join(_SURFACES)}, not {surface!r}")
    if problems := list(_SURFACES[surface](blocks, "/blocks")):
        return problems
    problems.extend(distinct(blocks, "block_id", "/blocks"))
    controls = [control for block in blocks for control in controls_of(block)]
    if sum(bool(control.get("focus_on_load")) for control in controls) > 1:
        problems.append(complaint("only one element can have focus_on_load", "/blocks"))
    if surface != "modal" and any(control["type"] == "external_select" for control in controls):
        problems.append(complaint("the local Slack has external_select only in modals", "/blocks"))
    tables = [block for block in blocks if block["type"] == "table"]
    if len(tables) > 1 or _characters(tables) > TABLE_CHARACTERS:
        problems.append(complaint(f"only one table of {TABLE_CHARACTERS} characters is allowed", "/blocks"))
    if surface == "message" and _characters(blocks) > MESSAGE_CHARACTERS:
        problems.append(complaint(BLOCKS_TOO_LONG, "/blocks"))
    return problems


def _view_blocks(surface: str) -> Shape:
    def check(blocks: Any, _at: str) -> Iterator[str]:
        return (problem.replace("pointer:/", "pointer:/view/") for problem in check_blocks(blocks, surface))

    return check


def _submittable(view: Json, at: str) -> Iterator[str]:
    if "submit" not in view and any(block["type"] == "input" for block in view["blocks"]):
        yield complaint("must define submit to use an input block in modals", at)


_VIEW_KEYS = {
    "private_metadata": string(3000, least=0),
    "callback_id": string(255, least=0),
    "external_id": string(255, least=0),
}
_VIEW = by_type(
    {
        "home": record({"blocks": _view_blocks("home")}, _VIEW_KEYS),
        "modal": record(
            {"title": plain(24), "blocks": _view_blocks("modal")},
            _VIEW_KEYS
            | {
                "submit": plain(24),
                "close": plain(24),
                "clear_on_close": boolean,
                "notify_on_close": boolean,
            },
            _submittable,
        ),
    }
)


def check_view(view: Any) -> list[str]:
    """Return why Slack would refuse this modal or Home tab; empty if it would not."""
    if problems := list(_VIEW(view, "/view")):
        return problems
    size = len(json.dumps(view, ensure_ascii=False, separators=(",", ":")).encode(errors="surrogatepass"))
    return [complaint(VIEW_TOO_LARGE, "/view")] if size > VIEW_BYTES else []


def controls_of(block: Json) -> list[Json]:
    candidates = [*block.get("elements", []), block.get("accessory"), block.get("element")]
    return [item for item in candidates if item and (item["type"] in CONTROLS or item["type"] in INPUTS)]


def with_ids(blocks: list[Json]) -> list[Json]:
    """Copy valid blocks as Slack stores them, with an id on every block and control."""
    stored = deepcopy(blocks)
    for block in stored:
        block.setdefault("block_id", secrets.token_urlsafe(6))
        for control in controls_of(block):
            control.setdefault("action_id", secrets.token_urlsafe(6))
    return stored
