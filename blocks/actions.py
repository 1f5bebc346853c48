"""The names of buttons, forms and fields, and what a button carries."""

from enum import StrEnum
from typing import NamedTuple

from analysis.findings import Case


class Action(StrEnum):
    APPROVE = "approve"
    CONFIRM = "confirm"
    DISMISS = "dismiss"
    DETAILS = "details"
    RETRY = "retry"
    ASK = "ask"
    CSV = "csv"
    PICTURE = "png"


class Form(StrEnum):
    CONFIRM = "confirm_form"
    DISMISS = "dismiss_form"


class Field(StrEnum):
    CAUSE = "cause"
    NOTE = "note"
    REASON = "reason"


UNKNOWN_CAUSE = "unknown"


class Seen(NamedTuple):
    """The finding, and the version of it that the person was looking at."""

    finding_id: int
    version: int


def encode(case: Case) -> str:
    return f"{case.id}:{case.version}"


def decode(value: str) -> Seen | None:
    parts = value.split(":")
    if len(parts) == 2 and all(part.isdecimal() and len(part) < 10 for part in parts):
        return Seen(int(parts[0]), int(parts[1]))
    return None
