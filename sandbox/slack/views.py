"""Modals and the Home tab: the views methods, their triggers, and what a submission's ack does."""

import secrets
from typing import Any

from sandbox.slack.arguments import Arguments, Refusal
from sandbox.slack.blockkit import VIEW_TOO_LARGE, check_view, with_ids
from sandbox.slack.directory import APP, BOT, PEOPLE, TEAM, Json
from sandbox.slack.files import unusable_images
from sandbox.slack.workspace import Trigger, Workspace, new_id

TRIGGER_SECONDS = 3
STACK_DEPTH = 3


def _all(workspace: Workspace) -> list[Json]:
    return [*workspace.homes.values(), *(view for stack in workspace.modals.values() for view in stack)]


def _stored(workspace: Workspace, view: Any, kind: str, view_id: str | None = None) -> Json:
    if problems := check_view(view) or unusable_images(workspace, view["blocks"]):
        too_large = problems[0].startswith(VIEW_TOO_LARGE)
        raise Refusal("view_too_large" if too_large else "invalid_arguments", problems)
    if view["type"] != kind:
        raise Refusal("invalid_arguments", [f"must be {kind} [json-pointer:/view/type]"])
    taken = {other["external_id"] for other in _all(workspace) if other["id"] != view_id}
    if view.get("external_id") and view["external_id"] in taken:
        raise Refusal("duplicate_external_id")
    return {
        "private_metadata": "",
        "callback_id": "",
        "external_id": "",
        **view,
        "id": view_id or new_id("V"),
        "blocks": with_ids(view["blocks"]),
        "hash": f"{workspace.next_ts()}.{secrets.token_hex(4)}",
        "state": {"values": {}},
        "team_id": TEAM,
        "app_installed_team_id": TEAM,
        "app_id": APP,
        "bot_id": BOT,
    }


def _exchange(workspace: Workspace, args: Arguments) -> Trigger:
    """Spend the call's trigger."""
    if not (trigger := workspace.triggers.get(args.required("trigger_id"))):
        raise Refusal("invalid_trigger_id")
    if trigger.used:
        raise Refusal("exchanged_trigger_id")
    if workspace.now() - trigger.issued_at > TRIGGER_SECONDS:
        raise Refusal("expired_trigger_id")
    trigger.used = True
    return trigger


def _push(stack: list[Json], view: Json) -> None:
    if not stack:
        raise Refusal("not_found")
    if len(stack) >= STACK_DEPTH:
        raise Refusal("push_limit_reached")
    stack.append(view | {"root_view_id": stack[0]["id"], "previous_view_id": stack[-1]["id"]})


def _replace(workspace: Workspace, current: Json, view: Any, expected_hash: str = "") -> None:
    if expected_hash and expected_hash != current["hash"]:
        raise Refusal("hash_conflict")
    place = {key: current[key] for key in ("root_view_id", "previous_view_id") if key in current}
    replacement = _stored(workspace, view, current["type"], current["id"])
    current.clear()
    current |= replacement | place


def open_modal(workspace: Workspace, args: Arguments) -> Json:
    view = _stored(workspace, args.structure("view"), "modal")
    view |= {"root_view_id": view["id"], "previous_view_id": None}
    workspace.modals[_exchange(workspace, args).user] = [view]
    return {"view": view}


def push(workspace: Workspace, args: Arguments) -> Json:
    view = _stored(workspace, args.structure("view"), "modal")
    if not (trigger := _exchange(workspace, args)).is_from_modal:
        raise Refusal("not_found")
    stack = workspace.modals[trigger.user]
    _push(stack, view)
    return {"view": stack[-1]}


def update(workspace: Workspace, args: Arguments) -> Json:
    key = "id" if args.text("view_id") else "external_id"
    wanted = args.text("view_id") or args.required("external_id")
    if not (current := next((view for view in _all(workspace) if view[key] == wanted), None)):
        raise Refusal("not_found")
    _replace(workspace, current, args.structure("view"), args.text("hash"))
    return {"view": current}


def publish(workspace: Workspace, args: Arguments) -> Json:
    if (user := args.required("user_id")) not in PEOPLE:
        raise Refusal("invalid_arguments", ["no such user [json-pointer:/user_id]"])
    if user in workspace.homes:
        _replace(workspace, workspace.homes[user], args.structure("view"), args.text("hash"))
    else:
        workspace.homes[user] = _stored(workspace, args.structure("view"), "home")
    return {"view": workspace.homes[user]}


def settle_submission(workspace: Workspace, user: str, view_id: str, answer: Json) -> None:
    """Do what the app's ack of a submission asks for."""
    stack = workspace.modals[user]
    if not (current := next((view for view in stack if view["id"] == view_id), None)):
        return
    inputs = {block["block_id"] for block in current["blocks"] if block["type"] == "input"}
    match answer:
        case {"response_action": "clear"}:
            stack.clear()
        case {"response_action": "update", "view": view}:
            _replace(workspace, current, view)
        case {"response_action": "push", "view": view}:
            _push(stack, _stored(workspace, view, "modal"))
        case {"response_action": "errors", "errors": dict(errors)} if errors:
            if not errors.keys() <= inputs or not all(isinstance(text, str) for text in errors.values()):
                raise Refusal("invalid_response", ["errors must map the block_id of an input to a string"])
        case _ if not answer:
            stack.remove(current)
        case _:
            raise Refusal("invalid_response", ["the ack must be empty or carry a response_action"])
