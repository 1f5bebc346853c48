"""Sends one request to DataHub, and turns whatever goes wrong into an error that names the cause."""

import math
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import requests
from urllib3.exceptions import ReadTimeoutError

from analysis.errors import HeadwaterError
from analysis.wording import shortened
from connectors.datahub import wire
from connectors.datahub.cooldown import Cooldowns, retry_after
from connectors.datahub.deadline import DeadlineAdapter
from connectors.datahub.release import DOCUMENTS_SINCE, dotted

_READ_ATTEMPTS = 3
# How long a read sits out a Retry-After. DataHub's rate limiter asks for a minute or more, and a sweep
# that gave up at that would start over and never finish. A person or an approved write should not wait so.
SHORT_WAIT_SECONDS, LONG_WAIT_SECONDS = 30.0, 120.0
# With a 5xx, Retry-After is only a guess at when the server is back, often a proxy's fixed one.
_LONGEST_OUTAGE_WAIT_SECONDS = 300.0


class DataHubError(HeadwaterError):
    """DataHub refused, and will again unless something is put right."""


class UnauthorizedError(DataHubError):
    """The token is missing, wrong or expired, so nothing else will work either."""


class ForbiddenError(DataHubError):
    """The token is valid, but lacks a privilege."""


class NoSuchRouteError(DataHubError):
    """What answered is not DataHub, or is one that lacks this part of the API."""


class ConflictError(DataHubError):
    """Someone else wrote the aspect first."""


class UnavailableError(DataHubError):
    """No usable answer. A write may have landed all the same."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class UnreachableError(UnavailableError):
    """No connection, or no whole reply in time."""


@dataclass(frozen=True)
class DataHubOptions:
    url: str
    token: str = field(default="", repr=False)
    timeout_seconds: float = 30  # For a whole request, from connecting to the reply's last byte.
    page_size: int = 200
    read_only: str = ""  # Why no write may be sent, if none may.
    url_source: str = "DATAHUB_GMS_URL"  # Where the user set each, for error messages.
    token_source: str = "DATAHUB_GMS_TOKEN"


@dataclass(frozen=True)
class HttpRequest:
    path: str
    query: Mapping[str, Any] = field(default_factory=dict)
    body: object = None  # A GET if there is none.
    needs: str = ""  # The privilege, in words.
    held_seconds: int = 0  # How long the server is asked to hold the call.
    decode: Callable[[bytes], Any] = wire.decode


@dataclass
class Transport:
    options: DataHubOptions
    session: requests.Session
    cooldowns: Cooldowns
    on_progress: Callable[[], None]

    def __post_init__(self) -> None:
        for scheme in ("http://", "https://"):
            self.session.mount(scheme, DeadlineAdapter())

    def read(self, request: HttpRequest, longest_wait: float = SHORT_WAIT_SECONDS) -> Any:
        """Sends a request that is safe to repeat. If told to wait longer than `longest_wait`, it gives up."""
        if 0 < (left := self.cooldowns.of(request.path).seconds_left()) <= longest_wait:
            self._wait(left)
        for attempt in range(1, _READ_ATTEMPTS):
            try:
                return self.send(request)
            except UnavailableError as error:
                if error.retry_after is None:
                    time.sleep(0.25 * attempt)
                elif error.retry_after <= longest_wait:
                    self._wait(error.retry_after)
                else:
                    raise
        return self.send(request)

    def send(self, request: HttpRequest) -> Any:
        """Sends it once, or not at all while DataHub has asked that its endpoint be left alone."""
        if left := self.cooldowns.of(request.path).seconds_left():
            raise UnavailableError(f"DataHub has asked to wait, for another {math.ceil(left):,} s.", left)
        try:
            response = self.session.request(
                "GET" if request.body is None else "POST",
                self.options.url.rstrip("/") + request.path,
                params=request.query,
                json=request.body,
                headers={"Authorization": f"Bearer {self.options.token}"} if self.options.token else {},
                timeout=self.options.timeout_seconds + request.held_seconds,
                allow_redirects=False,
            )
        except requests.RequestException as error:
            # The exception's own text can quote the Authorization header.
            raise UnreachableError(
                f"Cannot reach DataHub at {self.options.url} ({_cause(error)}). "
                f"Check {self.options.url_source} and that the server is running."
            ) from None
        if response.status_code == 429 or response.status_code >= 500:
            raise self._unavailable(request, response)
        if response.status_code != 200:
            raise self._refusal(request, response)
        self.on_progress()
        try:
            return request.decode(response.content)
        except ValueError:
            raise self.not_datahub() from None

    def not_datahub(self) -> DataHubError:
        return NoSuchRouteError(
            f"{self.options.url} does not answer like DataHub's OpenAPI v3. "
            f"Point {self.options.url_source} at the metadata service: "
            "port 8080, the frontend's /api/gms, or /gms on DataHub Cloud."
        )

    def _wait(self, seconds: float) -> None:
        """Waits as long as DataHub has asked. That counts as progress, since the wait is known to end."""
        while seconds > 0:
            self.on_progress()
            time.sleep(step := min(seconds, 0.5))
            seconds -= step

    def _unavailable(self, request: HttpRequest, response: requests.Response) -> UnavailableError:
        message = f"DataHub answered {response.status_code} ({_reason(response)})."
        if wait := retry_after(response.headers):
            message += f" It asks to wait {math.ceil(wait):,} s."
            if response.status_code != 429:
                wait = min(wait, _LONGEST_OUTAGE_WAIT_SECONDS)
            self.cooldowns.of(request.path).start(wait)
        return UnavailableError(message, wait)

    def _refusal(self, request: HttpRequest, response: requests.Response) -> DataHubError:
        status = response.status_code
        if status == 401:
            fault = "has expired or is wrong" if self.options.token else "is not set"
            return UnauthorizedError(
                f"DataHub wants a valid access token, and {self.options.token_source} {fault}. Set a new one."
            )
        if status in (404, 405) or status < 400:
            return self.not_datahub()
        reason = _reason(response)
        if status == 403:
            needs = f" This needs {request.needs}." if request.needs else ""
            return ForbiddenError(
                f"DataHub refused: the token lacks a privilege ({reason}).{needs} Grant it in a policy."
            )
        if status == 412:
            return ConflictError(f"Someone else changed it in DataHub at the same time ({reason}).")
        if "Failed to find entity with name document " in reason:
            return DataHubError(f"This DataHub has no documents. They came with {dotted(DOCUMENTS_SINCE)}.")
        return DataHubError(f"DataHub refused the request with {status} ({reason}).")


def _cause(error: requests.RequestException) -> str:
    if isinstance(error, requests.exceptions.SSLError):
        return "its TLS certificate is not trusted; REQUESTS_CA_BUNDLE names a private authority"
    # A timeout in the middle of the body comes wrapped in a ConnectionError.
    if isinstance(error, requests.Timeout) or any(isinstance(arg, ReadTimeoutError) for arg in error.args):
        return "timed out"
    return "no connection" if isinstance(error, requests.ConnectionError) else type(error).__name__


def _reason(response: requests.Response) -> str:
    """Extracts DataHub's reason for a refusal. A validator prints the whole item, then `msg=REASON)]}`."""
    try:
        body = response.json()
        text = str(body.get("message") or body["error"])
    except (ValueError, AttributeError, KeyError):
        return response.reason
    if "msg=" in text:
        text = re.sub(r"\)\]\}\s*$", "", text.rpartition("msg=")[2])
    return shortened(" ".join(text.split()), 300)
