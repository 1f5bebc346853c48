"""The states of a finding, which are also the outcomes of a decision, and those of a write."""

from enum import StrEnum


class State(StrEnum):
    OPEN = "open"
    APPROVED = "approved"
    ENDORSED = "endorsed"  # Approved by one, of the two that it needs.
    CONFIRMED = "confirmed"
    DISMISSED = "dismissed"
    EXPECTED = "expected"
    FALSE_ALARM = "false_alarm"
    RESOLVED = "resolved"
    WITHDRAWN = "withdrawn"  # What it was about is gone, and nobody had decided.
    CORRECTED = "corrected"  # Only an outcome. It takes back the decisions, and the finding is open again.
    QUIET = "quiet"  # Not posted while precedent rates it low.
    UNPOSTED = "unposted"
    NOTICE = "notice"  # Nothing to decide.


class WriteState(StrEnum):
    PENDING = "pending"
    VERIFIED = "verified"
    FAILED = "failed"


UNDECIDED = (State.OPEN, State.ENDORSED)
APPROVE_OR_DISMISS = (State.APPROVED, State.DISMISSED)
