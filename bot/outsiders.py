"""Turns away people from other organisations, and questions in channels shared with them, unless opted in."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from slack_bolt import BoltResponse
from slack_sdk import WebClient
from slack_sdk.errors import SlackClientError

from blocks import refusals
from blocks.kit import Json
from ledger import directory
from ledger.database import Database


@dataclass(frozen=True)
class Outsiders:
    database: Database
    opted_in: frozenset[str]

    def screen(self, body: Json, client: WebClient, next_: Callable[[], None]) -> BoltResponse | None:
        """Bolt middleware. Slack itself lets anyone who sees a button click it."""
        event, clicker = body.get("event") or {}, body.get("user") or {}
        channel = event.get("channel") or (body.get("channel") or {}).get("id")
        user, team = (
            event.get("user") or clicker.get("id", ""),
            event.get("user_team") or clicker.get("team_id"),
        )
        home = body.get("team_id") or (body.get("team") or {}).get("id")
        is_shared = event.get("type") == "app_mention" and body.get("is_ext_shared_channel")
        # A modal has no channel, and was opened by a click that has been screened.
        if not channel or channel in self.opted_in or not (is_shared or self._is_outsider(user, team, home)):
            next_()
            return None
        with suppress(SlackClientError, OSError):
            client.chat_postEphemeral(channel=channel, user=user, **refusals.shared_channel())
        return BoltResponse(status=200, body="")

    def _is_outsider(self, user: str, team: str | None, home: str | None) -> bool:
        """On Enterprise Grid a colleague may have another team's id."""
        if team in (None, home):
            return False
        with self.database.read() as connection:
            return not directory.is_colleague(connection, user)
