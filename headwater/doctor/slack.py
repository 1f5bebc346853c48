"""Checks the Slack app, its channels and the people whom the settings name."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, partial

from analysis.errors import HeadwaterError
from analysis.wording import count
from blocks.links import Links
from bot.approvals import GUESTS, MEMBERS, OWNERS
from connectors.slack.channels import Channels
from connectors.slack.client import AccountType, BusyError, RefusedError, Slack, UserGroup
from headwater.cli.commands.init import GROUP_DM_SCOPES, SCOPES
from headwater.clients import build_web_client, require_inbound, require_token, secret
from headwater.configuration import Configuration
from headwater.doctor import samples
from headwater.doctor.checks import CannotTell, Caveat, Check, Status, after, attempt

_MOST_WAITS, _LONGEST_WAIT_SECONDS = 3, 60


def examine(configuration: Configuration) -> Iterator[Check]:
    settings, app = configuration.settings, _App(configuration)
    yield (token := attempt("Slack token", app.token))
    yield after(token, "Slack scopes", app.scopes)
    yield attempt("Slack delivery", app.delivery)
    if not settings.slack.channel:
        yield Check("Channel", Status.FAILED, "Set slack.channel to the id of the channel for cards.")
    places = {settings.slack.channel: "slack.channel"}
    for number, route in enumerate(settings.routes, 1):
        places.setdefault(route.channel, f"routes #{number}")
    for channel in filter(None, places):
        yield after(token, f"Channel {channel}", partial(app.channel, channel, places[channel]))
    yield after(token, "Cards", app.cards)
    yield after(token, "Approvers", app.approvers)
    if askers := [who for who in settings.slack.askers if who not in (MEMBERS, GUESTS)]:
        yield after(token, "Askers", partial(app.named, askers, "Correct slack.askers."))
    fallbacks = (*settings.slack.fallback, *(who for route in settings.routes for who in route.fallback))
    if mentioned := (*fallbacks, *settings.owners.values()):
        fix = "Correct [owners] or the fallback that names them."
        yield after(token, "Owners and fallbacks", partial(app.named, mentioned, fix))


@dataclass
class _App:
    configuration: Configuration

    @cached_property
    def _slack(self) -> Slack:
        return Slack(build_web_client(self.configuration))

    @cached_property
    def _deactivated(self) -> set[str]:
        """The ids of deactivated accounts. It waits out the rate limit, which a large workspace meets."""
        gone: set[str] = set()
        cursor, waits = None, 0
        while True:
            try:
                page, cursor = self._slack.accounts(cursor)
            except BusyError as error:
                if (waits := waits + 1) > _MOST_WAITS or error.retry_after > _LONGEST_WAIT_SECONDS:
                    raise
                time.sleep(error.retry_after)
                continue
            gone |= {account.person.id for account in page if account.is_deactivated}
            if cursor is None:
                return gone
            waits = 0

    @cached_property
    def _groups(self) -> dict[str, UserGroup]:
        return {group.id: group for group in self._slack.user_groups()}

    def token(self) -> str:
        require_token(self.configuration)
        if not self._slack.installation().is_bot:
            raise RefusedError("not_allowed_token_type")
        return "Slack accepts SLACK_BOT_TOKEN."

    def scopes(self) -> str:
        if (granted := self._slack.installation().scopes) is None:
            raise CannotTell("Slack did not list them. Compare them with the manifest from `headwater init`.")
        if missing := [scope for scope in SCOPES if scope not in granted]:
            fix = f"Add {', '.join(missing)} under OAuth & Permissions, and reinstall the app."
            if set(missing) <= set(GROUP_DM_SCOPES):
                raise Caveat(f"Group DMs get no answer. Subscribe to the event message.mpim. {fix}")
            raise HeadwaterError(fix)
        return f"All {len(SCOPES)} are granted."

    def delivery(self) -> str:
        require_inbound(self.configuration)
        if not (token := secret(self.configuration.environment.slack_app_token, "SLACK_APP_TOKEN")):
            return (
                "HTTP mode. Only a request from Slack can show that SLACK_SIGNING_SECRET is right, "
                "and that the app has the Options Load URL which the picker needs."
            )
        # The address is not connected to, so no click of the running bot's comes here.
        self._slack.socket_url(token)
        return "Socket Mode. Slack accepts SLACK_APP_TOKEN."

    def channel(self, channel: str, setting: str) -> str:
        opted_in = frozenset(self.configuration.settings.slack.shared_channels)
        code = Channels(self._slack, opted_in, lambda: datetime.now(UTC)).obstacle(channel)
        if code == "channel_not_found":
            raise HeadwaterError(
                f"Not found. Correct the id in {setting} or, if it is private, invite the bot."
            )
        if code:
            raise RefusedError(code)
        return "The bot is a member" + (", and sharing is allowed." if channel in opted_in else ".")

    def cards(self) -> str:
        try:
            links = Links(self.configuration.datahub_ui_url)
        except HeadwaterError:
            links = Links("https://datahub.example.com")
        drawn = list(samples.drawn(links, self.configuration.settings.slack.command))
        for name, shown in drawn:
            try:
                problem = self._slack.validate(shown)
            except RefusedError as error:
                raise CannotTell(f"blocks.validate is not available ({error.code}).") from None
            if problem:
                raise HeadwaterError(
                    f"Slack refuses {name}: {problem}. Check datahub.ui_url; if it is right, "
                    "upgrade Headwater or report this. A refused card is posted in a plain form."
                )
        return f"blocks.validate accepts {len(drawn)} sample cards and forms."

    def approvers(self) -> str:
        listed = self.configuration.settings.slack.approvers
        people, faults = self._resolve([who for who in listed if who != OWNERS])
        fix = "Correct slack.approvers: it takes the ids of members and user groups."
        if not people and OWNERS not in listed:
            raise HeadwaterError(" ".join(["Nobody can approve.", *faults, fix]))
        found = f"{count(len(people), 'member')}{' and the owners' * (OWNERS in listed)} can approve."
        if faults:
            raise Caveat(" ".join([found, *faults, fix]))
        return found

    def named(self, ids: Sequence[str], fix: str) -> str:
        if faults := self._resolve(ids)[1]:
            raise Caveat(" ".join([*faults, fix]))
        return "All are active."

    def _resolve(self, ids: Sequence[str]) -> tuple[set[str], list[str]]:
        """The active people behind the ids, and what is wrong with the rest."""
        people, faults = set(), []
        for who in dict.fromkeys(ids):
            if who.startswith("S"):
                if who not in self._groups:
                    faults.append(f"{who} is no user group here, or is disabled.")
                elif members := set(self._groups[who].members) - self._deactivated:
                    people |= members
                else:
                    faults.append(f"The group {who} has no active member.")
            elif (account := self._slack.account(who)).standing is AccountType.OUTSIDER:
                faults.append(f"{who} is no member of this organisation.")
            elif account.is_deactivated:
                faults.append(f"{who} ({account.person.name}) is deactivated.")
            else:
                people.add(who)
        return people, faults
