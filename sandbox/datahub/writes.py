"""A write as the server receives it, and the ways the server turns a request down."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from connectors.datahub.files import ChangeProposal, ChangeType

SYSTEM_ACTOR = "urn:li:corpuser:__datahub_system"


@dataclass(frozen=True)
class Write:
    """One item of a write request. `aspect` is empty when a DELETE takes the whole entity."""

    actor: str
    urn: str
    aspect: str
    change_type: ChangeType = ChangeType.UPSERT
    value: Any = None
    system_metadata: Mapping[str, Any] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, actor: str, proposal: ChangeProposal, headers: Mapping[str, str] | None = None) -> "Write":
        return cls(actor, **vars(proposal), headers=headers or {})

    def header(self, name: str) -> str | None:
        return next((text for key, text in self.headers.items() if key.lower() == name.lower()), None)


class RequestError(Exception):
    """A bad URN, argument or body."""

    status = 400
    heading = ""  # What OpenAPI calls a validator's refusal.
    write: Write | None = None  # The item at fault, where a validator refused one.


class NotPermittedError(RequestError):
    """The token's policies do not allow it."""

    status = 403


class ValidationError(RequestError):
    """A value that the metadata model or a validator refuses."""

    heading = "Validation Error"


class PreconditionError(RequestError):
    """A conditional write whose condition does not hold."""

    status = 412
    heading = "Precondition Error"
