"""The arguments of a Web API call, read alike from a form and from JSON, and its refusal."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sandbox.slack.directory import Json


@dataclass(eq=False)
class Refusal(Exception):
    """A Web API error under Slack's name for it."""

    error: str
    messages: Sequence[str] = ()
    status: int = 200
    retry_after: int | None = None
    fields: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Arguments:
    values: Json
    scopes: frozenset[str] = frozenset()

    def text(self, name: str) -> str:
        value = self.values.get(name)
        if value is not None and not isinstance(value, str):
            raise Refusal("invalid_arguments", [f"must provide a string [json-pointer:/{name}]"])
        return value or ""

    def required(self, name: str) -> str:
        if not self.text(name):
            raise Refusal("invalid_arguments", [f"missing required field: {name}"])
        return self.text(name)

    def flag(self, name: str) -> bool:
        return self.values.get(name) in (True, "1", "true", "True")

    def count(self, name: str, default: int) -> int:
        value = str(self.values.get(name) or 0)
        if not value.isdecimal():
            raise Refusal("invalid_arguments", [f"must provide a whole number [json-pointer:/{name}]"])
        return int(value) or default

    def structure(self, name: str, error: str = "invalid_arguments") -> Any:
        """Return an array or object, which a form carries as a JSON string."""
        value = self.values.get(name)
        try:
            return json.loads(value) if isinstance(value, str) else value
        except ValueError:
            raise Refusal(error, [f"{name} is not valid JSON"]) from None

    def need_scope(self, scope: str) -> None:
        if scope not in self.scopes:
            provided = ",".join(sorted(self.scopes))
            raise Refusal("missing_scope", fields={"needed": scope, "provided": provided})
