"""The findings of one deploy in one channel, which share a card."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from analysis.findings.finding import Case, State
from analysis.findings.plans import fingerprint
from analysis.findings.severity import Severity

# The state of the findings that each decision on all of them covers.
COVERS = {State.APPROVED: State.OPEN, State.DISMISSED: State.OPEN, State.CORRECTED: State.APPROVED}


class Member(NamedTuple):
    id: int
    version: int
    state: State
    severity: Severity
    key: str

    @classmethod
    def of(cls, case: Case) -> "Member":
        return cls(case.id, case.version, case.state, case.finding.severity, case.finding.key)

    @property
    def place(self) -> tuple[bool, int, int]:
        """Worst first. A decision moves nothing, so that the card does not shift under a finger."""
        return self.state is State.WITHDRAWN, self.severity.rank, self.id


def worst_first(cases: Iterable[Case]) -> list[Case]:
    return sorted(cases, key=lambda case: Member.of(case).place)


def covered(members: Iterable[Member], outcome: State) -> list[Member]:
    return [member for member in members if member.state is COVERS[outcome]]


def seal(members: Sequence[Member]) -> str:
    """Names these versions of these findings, as a button on one card names one."""
    return fingerprint(sorted((member.id, member.version, member.key) for member in members))[:24]
