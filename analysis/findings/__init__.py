"""What every kind of finding shares: its severity, its states, and the name of an agent that proposes it."""

import re
from enum import StrEnum

_AGENT_PREFIX = "agent:"  # Marks an agent in a field that otherwise holds a Slack member's id.
_LONGEST_AGENT_NAME = 40


class RankedEnum(StrEnum):
    """An enum whose members are listed in order of importance."""

    @property
    def rank(self) -> int:
        return list(type(self)).index(self)


class Severity(RankedEnum):
    """Worst first; the position is DataHub's incident priority."""

    CRITICAL = "critical"
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"


class State(StrEnum):
    """The states of a finding, which are also the outcomes of a decision."""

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


def agent_id(client: str) -> str:
    """Makes an id of the name a client gives itself, without what could be markup or close a bracket."""
    name = " ".join(re.sub(r"[^A-Za-z0-9._-]", " ", client).split())[:_LONGEST_AGENT_NAME].strip()
    return _AGENT_PREFIX + (name or "unnamed")


def is_agent(who: str) -> bool:
    return who.startswith(_AGENT_PREFIX)


def agent_in_words(who: str) -> str:
    return f"an agent ({who.removeprefix(_AGENT_PREFIX)})" if is_agent(who) else who
