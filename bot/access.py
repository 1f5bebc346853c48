"""Screens every request from Slack, which itself lets anyone who sees a button click it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from slack_bolt import BoltContext, BoltResponse

from blocks import forms, kit, refusals
from blocks.kit import Json
from bot.approvers import GUESTS, MEMBERS, OWNERS, Rights
from bot.origins import RequestOrigin, origin_of
from connectors.slack.client import AccountType, Slack, SlackError
from ledger import directory
from ledger.database import Database

_REMEMBERED = timedelta(minutes=1)


@dataclass(frozen=True)
class AccessRules:
    askers: frozenset[str]
    approvers: frozenset[str]
    shared_channels: frozenset[str]


@dataclass
class Access:
    database: Database
    slack: Slack  # With a short timeout, since Slack is waiting for the acknowledgement.
    rules: AccessRules
    clock: Callable[[], datetime]
    _standings: dict[str, tuple[datetime, AccountType]] = field(default_factory=dict)

    def screen(self, body: Json, context: BoltContext, next_: Callable[[], None]) -> BoltResponse | None:
        """Bolt middleware. No listener sees a request that this has not let through."""
        origin = origin_of(body, context.bot_user_id or "")
        if origin is None:
            return BoltResponse(status=200, body="")
        if refusal := self._refusal(origin):
            return self._refuse(body, origin, refusal)
        next_()
        return None

    def _refusal(self, origin: RequestOrigin) -> Json | None:
        rules = self.rules
        is_opted_in = origin.channel in rules.shared_channels
        if origin.is_in_shared_channel and not is_opted_in:
            return refusals.shared_channel()
        is_named = origin.user in rules.askers or origin.user in rules.approvers
        if is_named and not origin.is_from_other_team:
            return None  # So an approver's click waits for no call to Slack.
        match self._standing(origin.user):
            case None:
                return refusals.not_recognised()
            case AccountType.OUTSIDER:
                # A modal names no channel, but was opened by a click that was screened.
                if not (is_opted_in or (origin.is_in_modal and rules.shared_channels)):
                    return refusals.shared_channel()
                may_ask = MEMBERS in rules.askers
            case AccountType.GUEST:
                may_ask = GUESTS in rules.askers
            case AccountType.MEMBER:
                # Whether they own this finding's asset is checked with the decision.
                may_own = origin.is_decision and OWNERS in rules.approvers
                may_ask = MEMBERS in rules.askers or may_own or self._is_in_listed_group(origin.user)
        return None if may_ask or is_named else refusals.not_an_asker(origin.user)

    def _standing(self, user: str) -> AccountType | None:
        """Slack's word or, while it gives none, that of the stored directory. None if neither can tell."""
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
            return Rights.of(
                connection, user, self.rules.askers | self.rules.approvers, self.clock()
            ).is_listed

    def _refuse(self, body: Json, origin: RequestOrigin, refusal: Json) -> BoltResponse:
        """Tells only that person, in the place where they acted."""
        if "command" in body:
            return BoltResponse(status=200, body=refusal)
        if body.get("type") == "view_submission":
            return BoltResponse(
                status=200, body={"response_action": "update", "view": forms.refusal(refusal)}
            )
        with suppress(SlackError):
            if origin.is_in_modal:
                self.slack.update_view(body["view"]["id"], forms.refusal(refusal))
            elif url := body.get("response_url"):
                self.slack.respond(url, refusal, replace=False)
            elif origin.channel:
                self.slack.whisper(origin.channel, origin.user, refusal)
            else:
                self.slack.publish_home(origin.user, kit.home(lambda _: refusal["blocks"], 0))
        return BoltResponse(status=200, body="")
