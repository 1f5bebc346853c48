"""DataHub's OpenAPI v3 over HTTP. It never repeats a write: after a failure the caller reads first."""

import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import requests

from analysis import urns
from analysis.errors import HeadwaterError
from analysis.wording import shortened
from connectors.datahub import wire
from connectors.datahub.wire import Entity

ABSENT = "-1"
_BATCH = 100
_READ_ATTEMPTS = 3
_LONGEST_WAIT = 30.0
_EVENTS = {"topic": "MetadataChangeLog_Versioned_v1", "limit": 5000}

Decoder = Callable[[bytes], Any]


class DataHubError(HeadwaterError):
    """DataHub refused, and will again unless something is put right."""


class UnauthorizedError(DataHubError):
    """The token is missing, wrong or expired, so nothing else will work either."""


class ForbiddenError(DataHubError):
    pass


class NoSuchRouteError(DataHubError):
    """What answered is not DataHub, or is one that lacks this part of the API."""


class ConflictError(DataHubError):
    """Someone else wrote the aspect first."""


class UnavailableError(DataHubError):
    """No usable answer. A write may have landed all the same."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


@dataclass(frozen=True)
class DataHubOptions:
    url: str
    token: str = field(default="", repr=False)
    timeout_seconds: float = 30
    page_size: int = 200
    read_only: str = ""  # Why no write may be sent, if none may.


@dataclass(frozen=True, slots=True)
class Versioned:
    value: dict[str, Any] | None
    version: str = ABSENT


@dataclass(frozen=True, slots=True)
class Stamped:
    """One version of one aspect, with what DataHub recorded of its writing."""

    urn: str
    aspect: str
    value: dict[str, Any]
    system_metadata: dict[str, Any]
    audit_stamp: dict[str, Any]

    @property
    def version(self) -> int:
        """0 if the server does not say."""
        text = str(self.system_metadata.get("version"))
        return int(text) if text.isdecimal() else 0


class DataHub:
    MOST_VALUES = 1000

    def __init__(self, options: DataHubOptions, session: requests.Session) -> None:
        self._options = options
        self._session = session

    def check(self) -> None:
        """Raises unless the server is there and the token may read."""
        self._request("scroll", {"count": 1}, {"entities": ["dataset"], "aspects": ["datasetKey"]})

    def version(self) -> str:
        """Empty if the server does not say."""
        match self._request("/config", {}, None):
            case {"versions": {"acryldata/datahub": {"version": str(version)}}}:
                return shortened(version, 80)
        return ""

    def scroll(self, entity_type: str, aspects: Sequence[str]) -> Iterator[Entity]:
        return map(wire.decode_entity, self.scroll_undecoded(entity_type, aspects))

    def scroll_undecoded(self, entity_type: str, aspects: Sequence[str]) -> Iterator[bytes]:
        """The JSON of every entity of the type, soft-deleted ones too. Pages may be short or empty."""
        query = {"count": self._options.page_size, "includeSoftDelete": "true", "skipCache": "true"}
        while True:
            page = self._read(
                "scroll", query, {"entities": [entity_type], "aspects": list(aspects)}, wire.split_page
            )
            if not isinstance(page, dict) or not isinstance(page.get("entities"), list):
                raise self._not_datahub()
            yield from page["entities"]
            if not page.get("scrollId"):
                return
            if page["scrollId"] == query.get("scrollId"):
                raise UnavailableError("DataHub returned the same scroll cursor twice.")
            query = {**query, "scrollId": page["scrollId"]}

    def get_many(self, entity_type: str, wanted: Sequence[str], aspects: Sequence[str]) -> Iterator[Entity]:
        """From the primary database, which has no index lag. Entities that do not exist are left out."""
        for start in range(0, len(wanted), _BATCH):
            yield from map(wire.values_of, self._batch(entity_type, wanted[start : start + _BATCH], aspects))

    def get(self, urn: str, *aspects: str) -> dict[str, Versioned]:
        found = next((e for e in self._batch(urns.entity_type(urn), [urn], aspects) if e["urn"] == urn), {})
        return {
            name: Versioned(
                found[name]["value"], (found[name].get("systemMetadata") or {}).get("version") or "1"
            )
            if name in found
            else Versioned(None)
            for name in aspects
        }

    def get_versions(self, entity_type: str, wanted: Mapping[str, Mapping[str, int]]) -> Iterator[Stamped]:
        """`wanted` maps URN to aspect to version, 0 being the latest. What is not retained is left out."""
        items = [
            {
                "urn": urn,
                **{name: {"headers": {"If-Version-Match": str(n)}} if n else {} for name, n in asked.items()},
            }
            for urn, asked in wanted.items()
            if asked
        ]
        for start in range(0, len(items), _BATCH):
            for entity in self._batch_get(entity_type, items[start : start + _BATCH]):
                for name in wanted.get(entity["urn"], ()):
                    if held := entity.get(name):
                        parts = (held.get(part) or {} for part in ("value", "systemMetadata", "auditStamp"))
                        yield Stamped(entity["urn"], name, *parts)

    def timeseries(self, urn: str, aspect: str) -> list[dict[str, Any]]:
        """The latest values of a time-series aspect, by the Rest.li action that the SDK uses."""
        body = {"urn": urn, "entity": urns.entity_type(urn), "aspect": aspect, "limit": self.MOST_VALUES}
        found = self._read("/aspects", {"action": "getTimeseriesAspectValues"}, body)
        try:
            return [json.loads(value["aspect"]["value"]) for value in found["value"].get("values") or ()]
        except (KeyError, TypeError, AttributeError, ValueError):
            raise self._not_datahub() from None

    def poll_events(self, offset: str | None, wait_seconds: int) -> tuple[str, list[tuple[str, str]]]:
        """The next offset, and the URN and aspect of each change since `offset`, or else from now on."""
        query = {**_EVENTS, "offsetId": offset, "pollTimeoutSeconds": wait_seconds}
        page = self._request("/openapi/v1/events/poll", query, None, wait_seconds)
        if not isinstance(page, dict):
            raise self._not_datahub()
        following, events = page.get("offsetId") or offset, page.get("events") or []
        if not isinstance(following, str) or not isinstance(events, list):
            raise self._not_datahub()
        return following, [change for event in events if (change := wire.change_in(event))]

    def put(self, urn: str, aspect: str, value: dict[str, Any], if_version: str) -> None:
        if self._options.read_only:
            raise ForbiddenError(self._options.read_only)
        body = [{"urn": urn, aspect: {"value": value, "headers": {"If-Version-Match": if_version}}}]
        try:
            self._request(urns.entity_type(urn), {"async": "false"}, body)
        except ForbiddenError as error:
            raise ForbiddenError(
                f"{error} If the token is read-only, set one that may write. Then retry."
            ) from None

    def _batch(self, entity_type: str, wanted: Sequence[str], aspects: Sequence[str]) -> list[dict[str, Any]]:
        return self._batch_get(
            entity_type, [{"urn": urn, **{name: {} for name in aspects}} for urn in wanted]
        )

    def _batch_get(self, entity_type: str, body: Sequence[object]) -> list[dict[str, Any]]:
        found = self._read(f"{entity_type}/batchGet", {"systemMetadata": "true"}, body)
        if not isinstance(found, list):
            raise self._not_datahub()
        return found

    def _read(self, path: str, query: dict[str, Any], body: object, decode: Decoder | None = None) -> Any:
        for attempt in range(1, _READ_ATTEMPTS):
            try:
                return self._request(path, query, body, decode=decode)
            except UnavailableError as error:
                time.sleep(
                    min(0.25 * attempt if error.retry_after is None else error.retry_after, _LONGEST_WAIT)
                )
        return self._request(path, query, body, decode=decode)

    def _request(
        self,
        path: str,
        query: dict[str, Any],
        body: object,
        wait_seconds: int = 0,
        decode: Decoder | None = None,
    ) -> Any:
        """A GET if there is no body. `wait_seconds` is how long the server was asked to hold the call."""
        options = self._options
        send = self._session.get if body is None else self._session.post
        try:
            response = send(
                options.url.rstrip("/") + (path if path.startswith("/") else f"/openapi/v3/entity/{path}"),
                params=query,
                json=body,
                headers={"Authorization": f"Bearer {options.token}"} if options.token else {},
                timeout=options.timeout_seconds + wait_seconds,
                allow_redirects=False,
            )
        except requests.RequestException as error:
            # The exception's own text can quote the Authorization header.
            raise UnavailableError(
                f"Cannot reach DataHub at {self._options.url} ({_cause(error)}). "
                "Check DATAHUB_GMS_URL and that the server is running."
            ) from None
        if response.status_code != 200:
            raise self._refusal(response)
        try:
            return (decode or wire.decode)(response.content)
        except ValueError:
            raise self._not_datahub() from None

    def _refusal(self, response: requests.Response) -> DataHubError:
        status = response.status_code
        if status == 401:
            fault = "has expired or is wrong" if self._options.token else "is not set"
            return UnauthorizedError(
                f"DataHub wants a valid access token, and DATAHUB_GMS_TOKEN {fault}. Set a new one."
            )
        if status in (404, 405) or status < 400:
            return self._not_datahub()
        detail = _detail(response)
        if status == 403:
            return ForbiddenError(
                f"DataHub refused: the token lacks a privilege ({detail}). Grant it in a policy."
            )
        if status == 412:
            return ConflictError(f"Someone else changed it in DataHub at the same time ({detail}).")
        if status == 429 or status >= 500:
            wait = response.headers.get("Retry-After", "")
            return UnavailableError(
                f"DataHub answered {status} ({detail}).", int(wait) if wait.isdecimal() else None
            )
        return DataHubError(f"DataHub refused the request with {status} ({detail}).")

    def _not_datahub(self) -> DataHubError:
        return NoSuchRouteError(
            f"{self._options.url} does not answer like DataHub's OpenAPI v3. Point DATAHUB_GMS_URL at the "
            "metadata service: port 8080, the frontend's /api/gms, or /gms on DataHub Cloud."
        )


def _cause(error: requests.RequestException) -> str:
    if isinstance(error, requests.exceptions.SSLError):
        return "its TLS certificate is not trusted; REQUESTS_CA_BUNDLE names a private authority"
    if isinstance(error, requests.Timeout):
        return "timed out"
    return "no connection" if isinstance(error, requests.ConnectionError) else type(error).__name__


def _detail(response: requests.Response) -> str:
    try:
        body = response.json()
        return shortened(str(body.get("message") or body["error"]), 300)
    except (ValueError, AttributeError, KeyError):
        return response.reason
