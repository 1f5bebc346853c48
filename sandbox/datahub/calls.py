"""One HTTP request as a route sees it, and what a route hands back."""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from starlette.datastructures import QueryParams
from starlette.responses import Response

from sandbox.datahub.access import Grant
from sandbox.datahub.catalog import MetadataService
from sandbox.datahub.writes import RequestError, Write


@dataclass(frozen=True)
class RouteRequest:
    catalog: MetadataService
    grant: Grant
    method: str
    path: Mapping[str, str]
    query: QueryParams
    body: bytes

    @property
    def actor(self) -> str:
        return self.grant.actor

    def json(self) -> Any:
        try:
            return json.loads(self.body, parse_constant=_refuse_constant)
        except (ValueError, RecursionError) as error:
            raise RequestError(f"Invalid JSON: {error}") from None

    def flag(self, name: str, default: bool = False) -> bool:
        text = self.query.get(name, str(default)).lower()
        if text not in ("true", "false"):
            raise RequestError(f"{name} must be true or false")
        return text == "true"

    def number(self, name: str, default: int) -> int:
        return whole_number(self.query.get(name) or str(default), name)

    def names(self, name: str) -> list[str]:
        """Return a list parameter, repeated or separated by commas."""
        return [piece for text in self.query.getlist(name) for piece in text.split(",") if piece]


@dataclass(frozen=True)
class Submission:
    """A write request, understood but not yet allowed or applied."""

    writes: Sequence[Write]
    queued: bool
    answer: Callable[[], Response]


Reader = Callable[[RouteRequest], Response | Awaitable[Response]]
Writer = Callable[[RouteRequest], Submission]


def whole_number(text: Any, what: str) -> int:
    if not (isinstance(text, str) and text.isascii() and text.isdigit() and len(text) < 19):
        raise RequestError(f"{what} must be a whole number")
    return int(text)


def as_object(value: Any, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise RequestError(f"{what} must be a JSON object")
    return value


def as_list(value: Any, what: str) -> list[Any]:
    if not isinstance(value, list):
        raise RequestError(f"{what} must be a JSON array")
    return value


def headers_of(holder: Mapping[str, Any]) -> dict[str, str]:
    """Return the conditional headers, which travel inside the body."""
    headers = as_object(holder.get("headers") or {}, "headers")
    if not all(isinstance(text, str) for text in headers.values()):
        raise RequestError("Header values must be strings")
    return headers


def answer(body: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    # Escaped to ASCII, since JSON can carry half a surrogate pair and UTF-8 cannot.
    return Response(json.dumps(body), status, headers, media_type="application/json")


def not_found(reason: str = "ENTITY_NOT_FOUND") -> Response:
    return Response(status_code=404, headers={"Not-Found-Reason": reason})


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a number")
