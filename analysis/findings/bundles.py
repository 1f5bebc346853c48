"""Findings that share a card, and the decisions that can be made on many of them at once."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

from analysis.findings import Severity, State
from analysis.findings.facts import Facts
from analysis.findings.finding import Case, Finding, SomeFacts
from analysis.findings.plans import fingerprint

_ON_ONE_CARD = ":together"


class Bulk(StrEnum):
    """A decision on many findings. Its value is the id of its button and of its form."""

    APPROVE = "approve_all"
    DISMISS = "dismiss_all"
    UNDO = "undo_all"
    REOPEN = "reopen_all"

    @property
    def outcome(self) -> State:
        return {Bulk.APPROVE: State.APPROVED, Bulk.DISMISS: State.DISMISSED}.get(self, State.CORRECTED)

    def covers(self, member: "Member") -> bool:
        """Whether it applies to this finding. Whoever snoozed one has asked for it to be left for now."""
        if self.outcome is State.CORRECTED:
            return member.state is (State.APPROVED if self is Bulk.UNDO else State.DISMISSED)
        return member.state is State.OPEN and self.outcome in member.kind.outcomes and not member.is_snoozed


class Member(NamedTuple):
    id: int
    version: int
    state: State
    severity: Severity
    key: str
    kind: type[Facts]
    is_snoozed: bool

    @classmethod
    def of(cls, case: Case) -> "Member":
        finding, kind, is_snoozed = case.finding, type(case.facts), bool(case.snooze)
        return cls(case.id, case.version, case.state, finding.severity, finding.key, kind, is_snoozed)

    @property
    def place(self) -> tuple[bool, int, bool, int]:
        """Sorts the worst first. A decision moves nothing, so that the card does not shift under a finger."""
        return self.state is State.WITHDRAWN, self.severity.rank, self.kind.is_only_a_risk, self.id


def worst_first(cases: Iterable[Case]) -> list[Case]:
    return sorted(cases, key=lambda case: Member.of(case).place)


def seal(members: Sequence[Member]) -> str:
    """Names these versions of these findings, as a button on one card names one."""
    return fingerprint(sorted((member.id, member.version, member.key) for member in members))[:24]


def on_one_card(finding: Finding[SomeFacts]) -> Finding[SomeFacts]:
    """Marks a finding of a mass deletion or return, which shares a card whatever the settings say."""
    return replace(finding, key=finding.key + _ON_ONE_CARD)


def must_share_card(finding: Finding) -> bool:
    return finding.key.endswith(_ON_ONE_CARD)
