"""How things stand, for the digest and the Home tab."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from analysis.changes.facts import BaselineFacts
from analysis.evidence.ranking import Ranked
from analysis.findings.delivery import Unsent
from analysis.findings.finding import Case
from analysis.findings.states import State


@dataclass(frozen=True, slots=True)
class Health:
    swept_at: datetime | None
    error: str | None
    coverage: BaselineFacts | None
    unwatched: tuple[str, ...]  # The metrics and models that have an outage.


@dataclass(frozen=True, slots=True)
class Home:
    waiting: Sequence[Case]  # Those of the person's own assets first.
    may_decide: bool
    ranked: Sequence[Ranked]
    incidents: Sequence[Case]
    flagged: int
    recalls: Sequence[tuple[Case, int]]  # Each with the units that it holds.
    rules: Mapping[str, tuple[int, int]]
    snoozes: int
    health: Health


def why_unposted(case: Case) -> Unsent:
    """Returns the reason why a finding has no card."""
    if case.state in (State.UNPOSTED, State.QUIET):
        return Unsent(case.note)
    if case.state is State.WITHDRAWN and case.held:
        return Unsent.WITHDRAWN
    return case.held or Unsent.UNDELIVERED
