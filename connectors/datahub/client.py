"""A client for DataHub's OpenAPI v3. It never repeats a write: after a failure the caller reads first."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import requests

from analysis.catalog import urns
from analysis.wording import shortened
from connectors.datahub import policy, wire
from connectors.datahub.cooldown import Cooldowns
from connectors.datahub.release import MINIMUM, Release, dotted
from connectors.datahub.transport import (
    LONG_WAIT_SECONDS,
    SHORT_WAIT_SECONDS,
    DataHubError,
    DataHubOptions,
    ForbiddenError,
    HttpRequest,
    Transport,
    UnauthorizedError,
    UnavailableError,
    UnreachableError,
)
from connectors.datahub.wire import Entity, Json

__all__ = [
    "DataHub",
    "DataHubError",
    "DataHubOptions",
    "ForbiddenError",
    "UnauthorizedError",
    "UnavailableError",
]

_ENTITIES = "/openapi/v3/entity"
_BATCH, _LONGEST_PAGE = 100, 5000
_EVENTS = {"topic": "MetadataChangeLog_Versioned_v1", "limit": 5000}
_MAX_IDLE_PAGES = 20
_MAX_SCROLLED = 5_000_000  # Of one type. It ends a scroll that lists something new for ever.


@dataclass(frozen=True, slots=True)
class Versioned:
    value: Json | None
    version: str = "-1"  # As a condition on a write, it means that the aspect is absent.


@dataclass(frozen=True, slots=True)
class Stamped:
    """One version of one aspect, with what DataHub recorded of its writing."""

    urn: str
    aspect: str
    value: Json
    system_metadata: Json
    audit_stamp: Json

    @property
    def version(self) -> int:
        """Returns the version's number, or 0 if the server does not say."""
        text = str(self.system_metadata.get("version"))
        return int(text) if text.isdecimal() else 0


class DataHub:
    MOST_VALUES = 1000

    def __init__(
        self,
        options: DataHubOptions,
        session: requests.Session,
        cooldowns: Cooldowns | None = None,
        on_progress: Callable[[], None] = lambda: None,
    ) -> None:
        """Sets up the client. It calls `on_progress` for each reply, and while DataHub makes it wait."""
        self._options = options
        self._transport = Transport(options, session, cooldowns or Cooldowns(), on_progress)

    def check(self) -> None:
        """Raises unless the server is there, is new enough, and the token may read.

        A server that can scroll is new enough, whatever it calls itself. Another is asked its version.
        """
        try:
            self._transport.send(_scroll_request("dataset", ["datasetKey"], 1))
        except (UnreachableError, UnauthorizedError):
            raise
        except DataHubError:
            if (release := self.release()).is_before(MINIMUM):
                raise DataHubError(
                    f"DataHub {release.name} is too old: Headwater needs {dotted(MINIMUM)} or later."
                ) from None
            raise

    def release(self) -> Release:
        """Returns what the server says of its version, which may be nothing."""
        with suppress(DataHubError):
            return Release.from_config(self._transport.send(HttpRequest("/config")))
        return Release()

    def is_empty(self) -> bool:
        """Tells whether it lists no table, model or deployment, as one does that has lost its storage."""
        return not any(
            self._page(_scroll_request(kind, [f"{kind}Key"], _BATCH)).entities
            for kind in ("dataset", "mlModel", "mlModelDeployment")
        )

    def scroll(self, entity_type: str, aspects: Sequence[str], page_factor: int = 1) -> Iterator[Entity]:
        """Yields every entity of the type. Small aspects can come in pages `page_factor` times as long."""
        return map(wire.decode_entity, self.scroll_undecoded(entity_type, aspects, page_factor))

    def scroll_undecoded(
        self, entity_type: str, aspects: Sequence[str], page_factor: int = 1
    ) -> Iterator[bytes]:
        """Yields the JSON of every entity of the type, soft-deleted too. Raises if the pages lead nowhere."""
        page_size = min(self._options.page_size * page_factor, _LONGEST_PAGE)
        request = _scroll_request(entity_type, aspects, page_size)
        cursors: set[str] = set()
        page_ends: set[str | None] = {None}  # The last URN of each page; an empty one has none.
        idle_pages = 0
        while True:
            page = self._page(request)
            yield from map(bytes, page.entities)
            if not (cursor := page.cursor):
                return
            if cursor in cursors:
                raise UnavailableError("DataHub returned the same scroll cursor twice.")
            cursors.add(cursor)
            if len(cursors) * page_size > _MAX_SCROLLED:
                raise UnavailableError(
                    f"DataHub's scroll of the type {entity_type} goes on past {_MAX_SCROLLED:,} entities."
                )
            end = wire.last_urn(page.entities)
            idle_pages = idle_pages + 1 if end in page_ends else 0
            if idle_pages == _MAX_IDLE_PAGES:
                # Entities with none of the aspects are left out, so any number of pages can rightly be empty.
                # Asked for no aspects, DataHub lists the page's URNs, which show whether the cursor moves.
                end = wire.last_urn(self._page(replace(request, body={"entities": [entity_type]})).entities)
                if end in page_ends:
                    raise UnavailableError(
                        f"DataHub's scroll of the type {entity_type} goes on without listing anything new."
                    )
                idle_pages = 0
            page_ends.add(end)
            request = replace(request, query={**request.query, "scrollId": cursor})

    def get_many(
        self,
        entity_type: str,
        wanted: Sequence[str],
        aspects: Sequence[str],
        longest_wait: float = SHORT_WAIT_SECONDS,
    ) -> Iterator[Entity]:
        """Reads entities from the primary database, which has no index lag. Missing ones are left out."""
        items = [_asking_for(urn, dict.fromkeys(aspects, 0)) for urn in wanted]
        return map(wire.values_of, self._batch_get(entity_type, items, longest_wait))

    def get(self, urn: str, *aspects: str) -> dict[str, Versioned]:
        item = _asking_for(urn, dict.fromkeys(aspects, 0))
        entities = self._batch_get(urns.entity_type(urn), [item], SHORT_WAIT_SECONDS)
        found = next((entity for entity in entities if entity["urn"] == urn), {})
        return {name: _versioned(found[name]) if name in found else Versioned(None) for name in aspects}

    def get_versions(self, entity_type: str, wanted: Mapping[str, Mapping[str, int]]) -> Iterator[Stamped]:
        """Reads the retained versions among `wanted`, which maps URN to aspect to version; 0 is latest."""
        items = [_asking_for(urn, versions) for urn, versions in wanted.items() if versions]
        for entity in self._batch_get(entity_type, items, LONG_WAIT_SECONDS):
            for name in wanted.get(entity["urn"], ()):
                if held := entity.get(name):
                    parts = (held.get(part) or {} for part in ("value", "systemMetadata", "auditStamp"))
                    yield Stamped(entity["urn"], name, *parts)

    def timeseries(self, urn: str, aspect: str, since: datetime | None = None) -> list[Json]:
        """Reads the latest values of a time-series aspect, by the Rest.li action that the SDK uses."""
        kind = urns.entity_type(urn)
        body = {"urn": urn, "entity": kind, "aspect": aspect, "limit": self.MOST_VALUES}
        if since:
            body["startTimeMillis"] = int(since.timestamp() * 1000)
        needs = f"{policy.TIMESERIES} on the type {kind}"
        request = HttpRequest("/aspects", {"action": "getTimeseriesAspectValues"}, body, needs)
        found = self._transport.read(request, LONG_WAIT_SECONDS)
        try:
            values = found["value"].get("values") or ()
            return [wire.decode_bytes(value["aspect"]["value"]) for value in values]
        except (KeyError, TypeError, AttributeError, ValueError):
            raise self._transport.not_datahub() from None

    def read(self, request: HttpRequest) -> Any:
        """Sends a request for a page of a long read, which sits out a rate limit."""
        return self._transport.read(request, LONG_WAIT_SECONDS)

    def poll_events(self, offset: str | None, wait_seconds: int) -> tuple[str, list[tuple[str, str]]]:
        """Returns the next offset, and the URN and aspect of each change since `offset`, or from now on."""
        query = {**_EVENTS, "offsetId": offset, "pollTimeoutSeconds": wait_seconds}
        page = self._transport.send(
            HttpRequest("/openapi/v1/events/poll", query, needs=str(policy.EVENTS), held_seconds=wait_seconds)
        )
        if not isinstance(page, dict):
            raise self._transport.not_datahub()
        following, events = page.get("offsetId") or offset, page.get("events") or []
        if not isinstance(following, str) or not isinstance(events, list):
            raise self._transport.not_datahub()
        return following, [change for event in events if (change := wire.change_in(event))]

    def graphql(self, query: str, variables: Mapping[str, Any]) -> Any:
        """Runs a GraphQL query and returns its data. A resolver that fails answers 200, and raises here."""
        request = HttpRequest("/api/graphql", body={"query": query, "variables": variables})
        match self._transport.read(request):
            case {"errors": [{"message": message}, *_]}:
                raise DataHubError(f"DataHub's GraphQL refused ({shortened(str(message), 300)}).")
            case {"data": data}:
                return data
        raise self._transport.not_datahub()

    def put(self, urn: str, aspect: str, value: Json, if_version: str) -> None:
        if self._options.read_only:
            raise ForbiddenError(self._options.read_only)
        kind = urns.entity_type(urn)
        body = [{"urn": urn, aspect: {"value": value, "headers": {"If-Version-Match": if_version}}}]
        request = HttpRequest(f"{_ENTITIES}/{kind}", {"async": "false"}, body, policy.to_write(kind))
        try:
            self._transport.send(request)
        except ForbiddenError as error:
            advice = "If the token is read-only, set one that may write. Then retry."
            raise ForbiddenError(f"{error} {advice}") from None

    def _page(self, request: HttpRequest) -> wire.ScrollPage:
        page: wire.ScrollPage = self._transport.read(request, LONG_WAIT_SECONDS)
        return page

    def _batch_get(self, entity_type: str, items: Sequence[Json], longest_wait: float) -> Iterator[Json]:
        path, needs = f"{_ENTITIES}/{entity_type}/batchGet", policy.to_read(entity_type)
        for start in range(0, len(items), _BATCH):
            request = HttpRequest(path, {"systemMetadata": "true"}, items[start : start + _BATCH], needs)
            if not isinstance(found := self._transport.read(request, longest_wait), list):
                raise self._transport.not_datahub()
            yield from found


def _versioned(aspect: Json) -> Versioned:
    return Versioned(aspect["value"], (aspect.get("systemMetadata") or {}).get("version") or "1")


def _asking_for(urn: str, versions: Mapping[str, int]) -> Json:
    """Builds an item of a batchGet, which names one version of each aspect; 0 is the latest."""
    aspects = {name: {"headers": {"If-Version-Match": str(n)}} if n else {} for name, n in versions.items()}
    return {"urn": urn, **aspects}


def _scroll_request(entity_type: str, aspects: Sequence[str], count: int) -> HttpRequest:
    return HttpRequest(
        f"{_ENTITIES}/scroll",
        {"count": count, "includeSoftDelete": "true", "skipCache": "true"},
        {"entities": [entity_type], "aspects": list(aspects)},
        policy.to_read(entity_type),
        decode=wire.split_page,
    )
