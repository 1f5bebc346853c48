"""What comes before a route: the token and its policies, planned faults and the write record."""

import inspect
import threading
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import unquote

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from analysis.catalog import urns
from connectors.datahub.files import ChangeType
from sandbox.datahub.access import Grant, Operation
from sandbox.datahub.calls import Reader, RouteRequest, Writer, answer
from sandbox.datahub.catalog import MetadataService
from sandbox.datahub.writes import NotPermittedError, PreconditionError, RequestError, ValidationError, Write

_UNAUTHORIZED_PAGE = "<html><body><h2>HTTP ERROR 401 Unauthorized to perform this action.</h2></body></html>"


@dataclass
class DataHubFault:
    path_contains: str
    status: int
    times: int
    skip: int
    after_commit: bool
    retry_after: float | str | None
    method: str | None


class Gate:
    def __init__(self, catalog: MetadataService) -> None:
        self._catalog = catalog
        self._lock = threading.Lock()
        self._grants: dict[str, Grant] = {}
        self._faults: list[DataHubFault] = []
        self._writes: list[Write] = []

    def grant(self, token: str, grant: Grant) -> None:
        with self._lock:
            self._grants[token] = grant

    def revoke(self, token: str) -> None:
        with self._lock:
            # The actor is kept, so that the record names whose expired token tried to write.
            self._grants[token].valid = False

    def plan(self, fault: DataHubFault) -> None:
        with self._lock:
            self._faults.append(fault)

    def clear_faults(self) -> None:
        with self._lock:
            self._faults.clear()

    def writes(self) -> list[Write]:
        with self._lock:
            return list(self._writes)

    async def read(self, request: Request, route: Reader, *, public: bool = False) -> Response:
        grant = self._grant_of(request)
        if not (public or grant.valid):
            return _failure(request, 401)
        if fault := self._fault_for(request):
            return _failure(request, fault.status, fault.retry_after)
        try:
            response = route(await self._call(request, grant))
            return await response if inspect.isawaitable(response) else response
        except RequestError as error:
            return _refusal(request, error)

    async def write(self, request: Request, route: Writer) -> Response:
        grant = self._grant_of(request)
        # The body is read before the token is judged, so that refused writes are on record too.
        try:
            submission = route(await self._call(request, grant))
        except RequestError as error:
            submission, response = None, _refusal(request, error)
        with self._lock:
            self._writes += submission.writes if submission else [Write(grant.actor, "", "")]
        if not grant.valid:
            return _failure(request, 401)
        try:
            for write in submission.writes if submission else ():
                grant.require(_operation(request, write), urns.entity_type(write.urn))
        except NotPermittedError as error:
            return _refusal(request, error)
        fault = self._fault_for(request)
        if submission and (fault is None or fault.after_commit):
            try:
                self._catalog.submit(submission.writes, queued=submission.queued)
                response = submission.answer()
            except RequestError as error:
                response = _refusal(request, error)
        return _failure(request, fault.status, fault.retry_after) if fault else response

    async def _call(self, request: Request, grant: Grant) -> RouteRequest:
        path = {name: unquote(text) for name, text in request.path_params.items()}
        return RouteRequest(
            self._catalog, grant, request.method, path, request.query_params, await request.body()
        )

    def _grant_of(self, request: Request) -> Grant:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        with self._lock:
            grant = self._grants.get(token) if scheme.lower() == "bearer" else None
        return grant or Grant("", valid=False)

    def _fault_for(self, request: Request) -> DataHubFault | None:
        target = unquote(f"{request.url.path}?{request.url.query}")
        with self._lock:
            for fault in self._faults:
                is_meant = fault.path_contains in target and fault.method in (None, request.method)
                if fault.times <= 0 or not is_meant:
                    continue
                if fault.skip > 0:
                    fault.skip -= 1
                    continue
                fault.times -= 1
                return fault
        return None


def _is_restli(request: Request) -> bool:
    return request.url.path.startswith(("/aspects", "/entities"))


def _operation(request: Request, write: Write) -> Operation:
    """Return the operation to authorize. OpenAPI takes every POST for a creation, as in DataHub."""
    if write.change_type is ChangeType.DELETE:
        return Operation.DELETE
    return Operation.UPDATE if _is_restli(request) or request.method == "PATCH" else Operation.CREATE


def _failure(request: Request, status: int, retry_after: float | str | None = None) -> Response:
    wait = f"{retry_after:g}" if isinstance(retry_after, float) else str(retry_after)
    headers = {} if retry_after is None else {"Retry-After": wait}
    phrase = HTTPStatus(status).phrase
    if status == 401:
        return HTMLResponse(_UNAUTHORIZED_PAGE, 401)
    if request.url.path.endswith("/events/poll") and status in (403, 429, 503):
        return (
            Response(status_code=403) if status == 403 else answer({"errorMessage": phrase}, status, headers)
        )
    return answer(
        {"status": status, "message": phrase} if _is_restli(request) else {"error": phrase}, status, headers
    )


def _refusal(request: Request, error: RequestError) -> Response:
    if isinstance(error, NotPermittedError):
        status, heading = 403, ""
    elif isinstance(error, PreconditionError):
        status, heading = 412, "Precondition Error"
    elif isinstance(error, ValidationError):
        status, heading = 422 if _is_restli(request) else 400, "Validation Error"
    else:
        status, heading = 400, ""
    if _is_restli(request):
        return answer({"status": status, "message": str(error)}, status)
    return answer(
        {"error": heading, "message": _as_java_prints(error)} if heading else {"error": str(error)}, status
    )


def _as_java_prints(error: RequestError) -> str:
    """Format an error as DataHub's validators do: the whole item first, and then the reason."""
    if (write := error.write) is None:
        return str(error)
    what = f"changeType={write.change_type}, entityUrn={write.urn}, aspectName={write.aspect}"
    kind = "PRECONDITION" if isinstance(error, PreconditionError) else "VALIDATION"
    return (
        f"ValidationExceptionCollection{{EntityAspect:({write.urn},{write.aspect}) Exceptions: "
        f"[AspectValidationException(item=ChangeMCP{{{what}, recordTemplate={write.value}}}, {what}, "
        f"subType={kind}, msg={error})]}}"
    )
