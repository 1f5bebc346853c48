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
    times: int = 1
    skip: int = 0  # How many matching requests pass first.
    after_commit: bool = False
    retry_after: float | str | None = None
    method: str | None = None


class Gate:
    """Admits each request. Whoever reads or changes its grants, faults or writes holds `lock`."""

    def __init__(self, catalog: MetadataService) -> None:
        self._catalog = catalog
        self.lock = threading.Lock()
        self.grants: dict[str, Grant] = {}
        self.faults: list[DataHubFault] = []
        self.writes: list[Write] = []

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
        with self.lock:
            self.writes += submission.writes if submission else [Write(grant.actor, "", "")]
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
        body = await request.body()
        return RouteRequest(self._catalog, grant, request.method, path, request.query_params, body)

    def _grant_of(self, request: Request) -> Grant:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        with self.lock:
            grant = self.grants.get(token) if scheme.lower() == "bearer" else None
        return grant or Grant("", valid=False)

    def _fault_for(self, request: Request) -> DataHubFault | None:
        target = unquote(f"{request.url.path}?{request.url.query}")
        with self.lock:
            for fault in self.faults:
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
    is_poll = request.url.path.endswith("/events/poll")
    if is_poll and status == 403:
        return Response(status_code=403)
    if is_poll and status in (429, 503):
        return answer({"errorMessage": phrase}, status, headers)
    body = {"status": status, "message": phrase} if _is_restli(request) else {"error": phrase}
    return answer(body, status, headers)


def _refusal(request: Request, error: RequestError) -> Response:
    if _is_restli(request):
        status = 422 if isinstance(error, ValidationError) else error.status
        return answer({"status": status, "message": str(error)}, status)
    if error.heading:
        return answer({"error": error.heading, "message": _as_java_prints(error)}, error.status)
    return answer({"error": str(error)}, error.status)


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
