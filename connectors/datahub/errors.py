"""The ways in which a call to DataHub fails."""

from analysis.errors import HeadwaterError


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
