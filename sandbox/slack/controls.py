"""Finds a control by what a person sees, and says what Slack reports once it is used."""

import re
from collections.abc import Mapping
from typing import Any

from sandbox.slack.blockkit import controls_of
from sandbox.slack.directory import Json
from sandbox.slack.elements import DATE, options_of
from sandbox.slack.shapes import units
from sandbox.slack.workspace import NotPossible

TYPED_CHARACTERS = 3000


def _label(control: Json) -> str | None:
    shown = control.get("text") or control.get("placeholder")
    return shown["text"] if shown else None


def find(blocks: list[Json], label: str, block_id: str | None) -> tuple[Json, Json, str | None]:
    """Find the first block and control with this label or action id, or else the menu offering it."""
    pairs = [
        (block, control)
        for block in blocks
        if block_id in (None, block["block_id"])
        and (block["type"] != "input" or block.get("dispatch_action"))
        for control in controls_of(block)
    ]
    for block, control in pairs:
        if label in (_label(control), control["action_id"]):
            return block, control, None
    for block, control in pairs:
        if any(option["text"]["text"] == label for option in options_of(control)):
            return block, control, label
    present = ", ".join(repr(_label(control) or control["action_id"]) for _, control in pairs)
    raise NotPossible(f"There is no {label!r} to click. The controls are: {present or 'none'}.")


def holder(blocks: list[Json], block_id: str, action_id: str, value: Any) -> str:
    """Find the block that now holds a control seen in `block_id`, as an update gives blocks new ids."""
    same: list[str] = [
        block["block_id"]
        for block in blocks
        for control in controls_of(block)
        if (control["action_id"], control.get("value")) == (action_id, value)
    ]
    if block_id in same:
        return block_id
    if len(same) != 1:
        raise NotPossible("That changed as you clicked. Look at it again.")
    return same[0]


def _option(control: Json, wanted: Any) -> Json:
    offered = options_of(control)
    matches = [option for option in offered if option["value"] == wanted]
    matches += [option for option in offered if option["text"]["text"] == wanted]
    if not matches:
        labels = ", ".join(repr(option["text"]["text"]) for option in offered)
        raise NotPossible(f"There is no option {wanted!r}. The options are: {labels}.")
    return matches[0]


def _entry(control: Json, entered: Any) -> tuple[str, Any]:
    """Return the key Slack reports this control under, and its value. None means left untouched."""
    untouched = entered is None
    match control["type"]:
        case "plain_text_input":
            return "value", (control.get("initial_value") if untouched else str(entered)) or None
        case "datepicker":
            if entered and not re.fullmatch(DATE, str(entered)):
                raise NotPossible(f"A date picker takes YYYY-MM-DD, not {entered!r}.")
            return "selected_date", control.get("initial_date") if untouched else str(entered) or None
        case "checkboxes":
            if untouched:
                return "selected_options", control.get("initial_options", [])
            ticked = entered if isinstance(entered, list | tuple) else [entered]
            return "selected_options", [_option(control, wanted) for wanted in ticked]
    if untouched:
        return "selected_option", control.get("initial_option")
    return "selected_option", _option(control, entered) if entered else None


def action(block: Json, control: Json, option: Any) -> Json:
    reported = {"type": control["type"], "block_id": block["block_id"], "action_id": control["action_id"]}
    if control["type"] == "button":
        return reported | {key: control[key] for key in ("text", "value", "style", "url") if key in control}
    if option is None:
        raise NotPossible(f"{_label(control) or control['action_id']!r} needs an option to choose.")
    key, value = _entry(control, option)
    return reported | {key: value}


def state(blocks: list[Json], entered: Mapping[str, Any]) -> Json:
    """Build a payload's `state` from what was entered into each block."""
    values: Json = {}
    for block in blocks:
        for control in controls_of(block):
            if control["type"] not in ("button", "overflow"):
                key, value = _entry(control, entered.get(block["block_id"]))
                leaf = {"type": control["type"], key: value}
                values.setdefault(block["block_id"], {})[control["action_id"]] = leaf
    if unknown := sorted(entered.keys() - values.keys()):
        raise NotPossible(f"There is no input {unknown[0]!r}. The inputs are: {', '.join(values) or 'none'}.")
    return {"values": values}


def input_errors(blocks: list[Json], entered: Mapping[str, Any]) -> dict[str, str]:
    """Return what Slack's client objects to before the app hears of a submission."""
    errors = {}
    for block in blocks:
        if block["type"] != "input":
            continue
        control, block_id = block["element"], block["block_id"]
        key, value = _entry(control, entered.get(block_id))
        least, most = control.get("min_length", 0), control.get("max_length", TYPED_CHARACTERS)
        if not value and not block.get("optional"):
            errors[block_id] = "Please complete this required field."
        elif value and key == "value" and not least <= units(value) <= most:
            errors[block_id] = f"Please enter between {max(least, 1)} and {most} characters."
    return errors
