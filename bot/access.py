"""Screens every request from Slack, which itself lets anyone who sees a button click it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from slack_bolt import BoltContext, BoltResponse
from slack_sdk.errors import SlackApiError

from analysis.findings import State
from analysis.findings.bundles import Bulk
from blocks import forms, kit, refusals, snoozes
from blocks.actions import OUTCOMES, Action
from blocks.answers import picker
from blocks.kit import Json
from bot.approvals import GUESTS, MEMBERS, OWNERS, Rights
from connectors.slack.client import AccountType, Slack, SlackError
from ledger import directory
from ledger.database import Database

_REMEMBERED = timedelta(minutes=1)
_DECIDING_BUTTONS = {*OUTCOMES, *Bulk, Action.RETRY, Action.SNOOZE, Action.UNSNOOZE}
_DECIDING_FORMS = {*State, *Bulk, snoozes.CALLBACK}


@dataclass(frozen=True)
class RequestOrigin:
    """Who sent a request and from where, which each kind of Slack's payloads says in its own way."""

    user: str
    channel: str | None = None  # None on Home and in a modal.
    is_from_other_team: bool = False  # On Enterprise Grid, a colleague may be.
    is_in_shared_channel: bool = False  # Only an event says.
    is_in_modal: bool = False
    is_decision: bool = False
    is_in_picker: bool = False


@dataclass
class Access:
    database: Database
    slack: Slack  # With a short timeout, since Slack is waiting for the acknowledgement.
    askers: frozenset[str]
    approvers: frozenset[str]
    shared_channels: frozenset[str]
    clock: Callable[[], datetime]
    _standings: dict[str, tuple[datetime, AccountType]] = field(default_factory=dict)

    def screen(self, body: Json, context: BoltContext, next_: Callable[[], None]) -> BoltResponse | None:
        """Bolt middleware. No listener sees a request that this has not let through."""
        origin = _origin_of(body, context.bot_user_id or "")
        if origin is None:
            return BoltResponse(status=200, body="")
        if refusal := self._refusal(origin):
            return self._refuse(body, context, origin, refusal)
        next_()
        return None

    def _refusal(self, origin: RequestOrigin) -> Json | None:
        is_opted_in = origin.channel in self.shared_channels
        if origin.is_in_shared_channel and not is_opted_in:
            return refusals.shared_channel()
        is_named = origin.user in self.askers or origin.user in self.approvers
        if is_named and not origin.is_from_other_team:
            return None  # So an approver's click waits for no call to Slack.
        match self._standing(origin.user):
            case None:
                return refusals.not_recognised()
            case AccountType.OUTSIDER:
                # A modal names no channel, but a screened click on a card opened it, unless it is the picker.
                is_from_card = origin.is_in_modal and not origin.is_in_picker
                if not (is_opted_in or (is_from_card and self.shared_channels)):
                    return refusals.shared_channel()
                may_ask = MEMBERS in self.askers
            case AccountType.GUEST:
                may_ask = GUESTS in self.askers
            case AccountType.MEMBER:
                # Whether they own this finding's asset is checked with the decision.
                may_own = origin.is_decision and OWNERS in self.approvers
                may_ask = MEMBERS in self.askers or may_own or self._is_in_listed_group(origin.user)
        return None if may_ask or is_named else refusals.not_an_asker(origin.user)

    def _standing(self, user: str) -> AccountType | None:
        """Looks up the account's type in Slack or, while that is silent, in the stored directory."""
        now, known = self.clock(), self._standings.get(user)
        if known and abs(now - known[0]) < _REMEMBERED:
            return known[1]
        if known:
            self._standings[user] = now, known[1]  # So that one request asks, and the others do not wait.
        try:
            standing = self.slack.account(user).standing
        except SlackError:
            if known:
                return known[1]
            with self.database.read() as connection:
                return AccountType.MEMBER if directory.is_full_member(connection, user) else None
        self._standings[user] = now, standing
        return standing

    def _is_in_listed_group(self, user: str) -> bool:
        with self.database.read() as connection:
            return Rights.of(connection, user, self.askers | self.approvers, self.clock()).is_listed

    def _refuse(self, body: Json, context: BoltContext, origin: RequestOrigin, refusal: Json) -> BoltResponse:
        """Tells only that person, in the place where they acted."""
        if "command" in body:
            return BoltResponse(status=200, body=refusal)
        if body.get("type") == "view_submission":
            return BoltResponse(
                status=200, body={"response_action": "update", "view": forms.refusal(refusal)}
            )
        if body.get("type") == "block_suggestion":
            return BoltResponse(status=200, body={"options": [picker.refused()]})
        with suppress(SlackError, SlackApiError, OSError):
            if body.get("type") == "shortcut":
                context.client.views_open(trigger_id=body["trigger_id"], view=forms.refusal(refusal))
            elif origin.is_in_modal:
                self.slack.update_view(body["view"]["id"], forms.refusal(refusal))
            elif url := body.get("response_url"):
                self.slack.respond(url, refusal, replace=False)
            elif origin.channel:
                self.slack.whisper(origin.channel, origin.user, refusal)
            else:
                self.slack.publish_home(origin.user, kit.home(lambda _: refusal["blocks"], 0))
        return BoltResponse(status=200, body="")


def _origin_of(body: Json, bot_user: str) -> RequestOrigin | None:
    """Reads a request's origin. None for what asks nothing of Headwater, such as talk in a group DM."""
    if "command" in body:
        return RequestOrigin(body["user_id"], body["channel_id"])
    if event := body.get("event"):
        return _of_event(body, event, bot_user)
    if not (user := body.get("user")):
        return None
    view, home = body.get("view") or {}, (body.get("team") or {}).get("id")
    clicked = [action.get("action_id") for action in body.get("actions") or ()]
    is_decision = clicked[0] in _DECIDING_BUTTONS if clicked else view.get("callback_id") in _DECIDING_FORMS
    return RequestOrigin(
        user["id"],
        (body.get("channel") or {}).get("id"),
        is_from_other_team=user.get("team_id") not in (None, home),
        is_in_modal=view.get("type") == "modal",
        is_decision=is_decision,
        is_in_picker=view.get("callback_id") == picker.CALLBACK,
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
