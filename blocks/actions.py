"""The names of buttons and fields, and what a button carries."""

import json
from contextlib import suppress
from dataclasses import asdict, replace
from enum import StrEnum

from pydantic import TypeAdapter

from analysis.findings import State
from analysis.findings.bundles import Member
from analysis.findings.finding import Case
from analysis.findings.plans import fingerprint
from analysis.questions import Ask


class Action(StrEnum):
    APPROVE = "approve"
    APPROVE_WITH_UNKNOWN = "approve_with_unknown"
    CONFIRM = "confirm"
    DISMISS = "dismiss"
    EXPECTED = "expected"
    FALSE_ALARM = "false_alarm"
    RESOLVE = "resolve"
    CORRECT = "correct"
    UNDO = "undo"
    SNOOZE = "snooze"
    UNSNOOZE = "end_snooze"
    POST = "post_card"
    REVIEW = "review"
    PAGE = "page"
    REFRESH = "refresh"
    PICK = "open_picker"
    DETAILS = "details"
    RETRY = "retry"
    MEASURE = "measure"
    ASK = "ask"  # Its answer takes the place of the message.
    ASK_MORE = "ask_more"  # Its answer follows the message.
    CSV = "csv"
    PICTURE = "png"
    DOWNLOAD = "download"
    RECALL = "start_a_recall"
    RELEASE = "propose_a_release"
    ACCEPT_CATALOG = "accept_catalog"


# What each button decides. A form's callback id is its outcome.
OUTCOMES = {
    Action.APPROVE: State.APPROVED,
    Action.APPROVE_WITH_UNKNOWN: State.APPROVED,
    Action.CONFIRM: State.CONFIRMED,
    Action.DISMISS: State.DISMISSED,
    Action.EXPECTED: State.EXPECTED,
    Action.FALSE_ALARM: State.FALSE_ALARM,
    Action.RESOLVE: State.RESOLVED,
    Action.CORRECT: State.CORRECTED,
    Action.UNDO: State.CORRECTED,
}


class FormField(StrEnum):
    CAUSE = "cause"
    SEVERITY = "severity"
    COST = "cost"
    VERDICT = "verdict"
    NOTE = "note"
    REASON = "reason"
    SOURCE = "source"
    FIRST = "first"
    LAST = "last"
    COVERS = "covers"
    LENGTH = "length"
    ASSET = "asset"
    QUESTION = "question"


UNKNOWN_CAUSE = "unknown"
_LONGEST_NOTE = 400  # A button holds 2,000 characters.


def encode(shown: Case | Member) -> str:
    """Writes a button's value: the finding, and the version of it that the person is looking at."""
    key = shown.key if isinstance(shown, Member) else shown.finding.key
    return f"{shown.id}:{shown.version}:{_mark(key)}"


def finding_id(value: str) -> int | None:
    """Reads the finding's id from a value that `encode` wrote. Any other value has none."""
    numbers = value.split(":")[:-1]
    is_valid = len(numbers) == 2 and all(part.isdecimal() and len(part) < 10 for part in numbers)
    return int(numbers[0]) if is_valid else None


def is_about(value: str, case: Case) -> bool:
    """Checks the finding's key too, since a database restored from a backup gives out the same ids again."""
    return value.endswith(f":{_mark(case.finding.key)}")


def encode_ask(ask: Ask) -> str:
    """Writes a question as the value of a button that asks it."""
    return json.dumps(asdict(replace(ask, note=ask.note[:_LONGEST_NOTE])), ensure_ascii=False)


def decode_ask(value: str) -> Ask | None:
    with suppress(ValueError):
        return TypeAdapter(Ask).validate_python(json.loads(value))
    return None


def _mark(key: str) -> str:
    return fingerprint(key)[:8]
