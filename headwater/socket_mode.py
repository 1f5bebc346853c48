"""Holds the Socket Mode connection, and knows whether Slack is really at its other end."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from http.client import HTTPException
from urllib.parse import urlsplit
from uuid import uuid4

from slack_bolt.adapter.socket_mode import SocketModeHandler
from slack_sdk.errors import SlackClientError
from slack_sdk.socket_mode.builtin import SocketModeClient

from analysis.errors import HeadwaterError
from connectors.slack.client import socket_advice
from headwater.clients import secret
from headwater.wiring import Headwater
from ledger import checkpoints

PING_SECONDS, OPENING_SECONDS = 10.0, 10.0
_MISSED_PINGS = 3
_CHECKPOINT = "last connected to Slack"
_ADVICE = "Check SLACK_APP_TOKEN, and that the firewall and any proxy let WebSockets through to Slack."


class Connection:
    """Judges a Socket Mode connection by its pongs, since the SDK counts a silent socket as up."""

    def __init__(self, bot: Headwater, client: SocketModeClient) -> None:
        self._bot, self._client, self._id = bot, client, uuid4().hex
        self._pong: float | None = None
        self._heard_at = self._noted_at = float("-inf")

    def is_up(self) -> bool:
        session, now = self._client.current_session, time.monotonic()
        if session and session.last_ping_pong_time not in (None, self._pong):
            self._pong, self._heard_at = session.last_ping_pong_time, now
        return self._client.is_connected() and now - self._heard_at < _MISSED_PINGS * PING_SECONDS

    def check(self) -> None:
        """Raise unless some process is connected. Slack sends each click to any that is."""
        if not self.is_up():
            if not self._is_up_elsewhere():
                raise HeadwaterError(f"No connection is open. Cards can be decided once one is. {_ADVICE}")
        elif time.monotonic() - self._noted_at >= PING_SECONDS:
            with self._bot.database.write() as connection:
                checkpoints.put(connection, _CHECKPOINT, f"{self._id} {self._bot.clock().isoformat()}")
            self._noted_at = time.monotonic()

    def _is_up_elsewhere(self) -> bool:
        with self._bot.database.read() as connection:
            process, _, at = checkpoints.read(connection, _CHECKPOINT).partition(" ")
        lately = timedelta(seconds=_MISSED_PINGS * PING_SECONDS)
        return process not in ("", self._id) and abs(self._bot.clock() - datetime.fromisoformat(at)) < lately


@contextmanager
def connected(bot: Headwater) -> Iterator[Connection]:
    """Open the WebSocket, raising unless Slack answers on it. The SDK then reconnects by itself."""
    token = secret(bot.environment.slack_app_token, "SLACK_APP_TOKEN")
    sdk_log = logging.getLogger("slack_sdk.socket_mode")
    sdk_log.addFilter(_is_a_crash)
    handler = SocketModeHandler(bot.slack_app, token, sdk_log, bot.web_client, ping_interval=PING_SECONDS)
    errors: list[Exception] = []
    handler.client.on_error_listeners.append(errors.append)
    try:
        # Asked for here because the SDK's own request logs a second error message.
        url = handler.client.wss_uri = bot.slack.socket_url(token)
        if urlsplit(url).hostname == "127.0.0.1":
            handler.client.proxy = None  # The socket client does not heed NO_PROXY.
        try:
            handler.connect()  # type: ignore[no-untyped-call]
        except (SlackClientError, OSError, HTTPException) as error:
            raise HeadwaterError(socket_advice(type(error).__name__)) from None
        connection, deadline = Connection(bot, handler.client), time.monotonic() + OPENING_SECONDS
        while not connection.is_up():
            if not handler.client.is_connected() or time.monotonic() > deadline:
                detail = f" ({type(errors[0]).__name__})" if errors else ""
                raise HeadwaterError(
                    f"The Socket Mode connection to {urlsplit(url).hostname} did not open{detail}, "
                    f"so no button or question would work. {_ADVICE}"
                )
            time.sleep(0.02)
        handler.client.on_error_listeners.clear()
        yield connection
    finally:
        handler.close()  # type: ignore[no-untyped-call]


def _is_a_crash(record: logging.LogRecord) -> bool:
    """Pass only the SDK's crashes. Failed reconnects are logged once, by the job that checks them."""
    return bool(record.exc_info)
