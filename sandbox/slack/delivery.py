"""Carries a payload to the app, by socket or by signed POST, and retries events that were not acked."""

import hashlib
import hmac
import json
import secrets
import threading
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from enum import StrEnum
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlencode, urlsplit

from sandbox.slack.directory import Json
from sandbox.slack.guards import LOOPBACK_NAMES
from sandbox.slack.sockets import Sockets
from sandbox.slack.workspace import NotPossible

ACK_SECONDS = 3.0
RETRY_DELAYS = (0.0, 60.0, 300.0)
TIMED_OUT = "operation_timeout"
UNREACHABLE = "connection_failed"
HTTP_ERROR = "http_error"
NO_OPTIONS_URL = "no_options_load_url"


class EnvelopeType(StrEnum):
    EVENT = "events_api"
    INTERACTION = "interactive"
    COMMAND = "slash_commands"


@dataclass(frozen=True)
class Ack:
    """How the app answered. `body` is empty for a bare ack; `error` says why `ok` is false."""

    ok: bool
    body: Json = field(default_factory=dict)
    error: str | None = None
    retryable: bool = field(default=False, repr=False, compare=False)
    response_url: str = field(default="", repr=False, compare=False)  # Of a click on a message.


def _encode(kind: EnvelopeType, payload: Json) -> tuple[str, bytes]:
    if kind is EnvelopeType.EVENT:
        return "application/json", json.dumps(payload).encode()
    form = payload if kind is EnvelopeType.COMMAND else {"payload": json.dumps(payload)}
    return "application/x-www-form-urlencoded", urlencode(form).encode()


def _decode(body: bytes) -> Json:
    text = body.decode(errors="replace")
    try:
        decoded = json.loads(text) if text else {}
    except ValueError:
        decoded = None
    return decoded if isinstance(decoded, dict) else {"text": text}


def _on_loopback(url: str | None) -> str | None:
    parts = urlsplit(url or "")
    if url is not None and (parts.scheme != "http" or parts.hostname not in LOOPBACK_NAMES):
        raise NotPossible(f"The local Slack delivers only to http:// on loopback, not to {url!r}.")
    return url


class Delivery:
    def __init__(self, sockets: Sockets, ack_seconds: float, retry_delays: Sequence[float]) -> None:
        self.signing_secret = secrets.token_hex(16)
        self.ack_seconds = ack_seconds
        self.retry_delays = retry_delays
        self.stopped = threading.Event()
        self.request_url: str | None = None
        self.options_url: str | None = None
        self._sockets = sockets

    def aim(self, url: str | None) -> None:
        self.request_url = _on_loopback(url)

    def aim_options(self, url: str | None) -> None:
        self.options_url = _on_loopback(url)

    def send(self, kind: EnvelopeType, payload: Json, attempt: int = 0, reason: str = "") -> Ack:
        try:
            if url := self.request_url:
                if payload.get("type") == "block_suggestion" and not (url := self.options_url):
                    return Ack(False, error=NO_OPTIONS_URL)
                return self._post(url, kind, payload, attempt, reason)
            envelope = {
                "type": kind,
                "payload": payload,
                "accepts_response_payload": kind is not EnvelopeType.EVENT,
            }
            if kind is EnvelopeType.EVENT:
                envelope |= {"retry_attempt": attempt, "retry_reason": reason}
            return Ack(True, self._sockets.exchange(envelope, self.ack_seconds))
        except TimeoutError:
            return Ack(False, error=TIMED_OUT, retryable=True)
        except (OSError, HTTPException):
            return Ack(False, error=UNREACHABLE, retryable=True)

    def send_event(self, payload: Json, deliveries: int = 1) -> Ack:
        """Wait for the first `deliveries` attempts. If the last fails, retries follow in the background."""
        ack = self.send(EnvelopeType.EVENT, payload)
        for attempt in range(1, deliveries):
            ack = self._resend(payload, attempt, ack)
        if ack.retryable:
            threading.Thread(target=self._retry, args=(payload, deliveries, ack), daemon=True).start()
        return ack

    def _retry(self, payload: Json, first: int, ack: Ack) -> None:
        for attempt, delay in enumerate(self.retry_delays[first - 1 :], first):
            if not ack.retryable or self.stopped.wait(delay):
                return
            ack = self._resend(payload, attempt, ack)

    def _resend(self, payload: Json, attempt: int, last: Ack) -> Ack:
        # Repeating an acked event stands for an ack that was lost on its way.
        reason = last.error if last.error in (UNREACHABLE, HTTP_ERROR) else "http_timeout"
        return self.send(EnvelopeType.EVENT, payload, attempt, str(reason))

    def _post(self, url: str, kind: EnvelopeType, payload: Json, attempt: int, reason: str) -> Ack:
        content_type, body = _encode(kind, payload)
        timestamp = str(int(time.time()))
        digest = hmac.new(self.signing_secret.encode(), f"v0:{timestamp}:".encode() + body, hashlib.sha256)
        headers = {
            "Content-Type": content_type,
            "X-Slack-Request-Timestamp": timestamp,
            "X-Slack-Signature": f"v0={digest.hexdigest()}",
        }
        if attempt:
            headers |= {"X-Slack-Retry-Num": str(attempt), "X-Slack-Retry-Reason": reason}
        parts = urlsplit(url)
        # http.client follows no redirect and reads no proxy setting, so the request stays on loopback.
        with closing(HTTPConnection(str(parts.hostname), parts.port or 80, self.ack_seconds)) as connection:
            connection.request("POST", parts._replace(scheme="", netloc="").geturl() or "/", body, headers)
            response = connection.getresponse()
            if 200 <= response.status < 300:
                return Ack(True, _decode(response.read()))
            return Ack(False, error=HTTP_ERROR, retryable=response.getheader("X-Slack-No-Retry") != "1")
