"""Reads who sent a request and from where, which each kind of Slack's payloads says in its own way."""

from dataclasses import dataclass

from analysis.findings import State
from analysis.findings.bundles import Bulk
from blocks import snoozes
from blocks.actions import OUTCOMES, Action
from blocks.kit import Json

_DECIDING_BUTTONS = {*OUTCOMES, *Bulk, Action.RETRY, Action.SNOOZE, Action.UNSNOOZE}
_DECIDING_FORMS = {*State, *Bulk, snoozes.CALLBACK}


@dataclass(frozen=True)
class RequestOrigin:
    user: str
    channel: str | None = None  # None on Home and in a modal.
    is_from_other_team: bool = False  # On Enterprise Grid, a colleague may be.
    is_in_shared_channel: bool = False  # Only an event says.
    is_in_modal: bool = False
    is_decision: bool = False


def origin_of(body: Json, bot_user: str) -> RequestOrigin | None:
    """Reads a request's origin. None for what asks nothing of Headwater, such as talk in a group DM."""
    if "command" in body:
        return RequestOrigin(body["user_id"], body["channel_id"])
    if event := body.get("event"):
        return _of_event(body, event, bot_user)
    if not (user := body.get("user")):
        return None
    view, home = body.get("view") or {}, (body.get("team") or {}).get("id")
    clicked = [action.get("action_id") for action in body.get("actions") or ()]
    return RequestOrigin(
        user["id"],
        (body.get("channel") or {}).get("id"),
        is_from_other_team=user.get("team_id") not in (None, home),
        is_in_modal=view.get("type") == "modal",
        is_decision=clicked[0] in _DECIDING_BUTTONS
        if clicked
        else view.get("callback_id") in _DECIDING_FORMS,
    )


def _of_event(body: Json, event: Json, bot_user: str) -> RequestOrigin | None:
    if event.get("bot_id") or not event.get("user"):
        return None
    if event["type"] == "app_home_opened":
        return RequestOrigin(event["user"]) if event.get("tab") == "home" else None
    if event["type"] == "message":
        is_mention = event.get("channel_type") == "mpim" and f"<@{bot_user}" in event.get("text", "")
        if event.get("subtype") or not (is_mention or event.get("channel_type") == "im"):
            return None
    return RequestOrigin(
        event["user"],
        event.get("channel"),
        is_from_other_team=event.get("user_team") not in (None, body.get("team_id")),
        is_in_shared_channel=bool(body.get("is_ext_shared_channel")),
    )
