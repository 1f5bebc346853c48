"""How an asset stands now: whether it can be trusted, and the reasons on which that rests."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from analysis.catalog.assets import Ref
from analysis.findings import RankedEnum, Severity, State, redaction
from analysis.findings.concerns import is_veiled
from analysis.findings.delivery import Unsent
from analysis.findings.finding import Case
from analysis.wording import count


class Trust(RankedEnum):
    """Worst first."""

    NO = "no"
    UNKNOWN = "unknown"
    YES = "yes"


@dataclass(frozen=True, slots=True)
class Reason:
    """What one finding or check says. A gap in what Headwater can see is a reason for `unknown`."""

    trust: Trust
    summary: str  # A sentence without its full stop. It holds no cell's value.
    asset: Ref | None = None
    finding_id: int | None = None
    url: str | None = None  # Of the finding's card.
    severity: Severity | None = None
    state: State | None = None
    remark: str = ""  # Such as "snoozed" or "no card".

    @classmethod
    def of(cls, trust: Trust, summary: str, asset: Ref | None, case: Case | None) -> "Reason":
        """Ties a reason to its finding, if it has one. Of a private finding it says only that it exists."""
        if case is None:
            return cls(trust, summary, asset)
        if is_veiled(case):
            return replace(veiled(asset), finding_id=case.id)
        return cls(trust, summary, asset, case.id, case.url, case.severity, case.state, _remark(case))

    @property
    def is_veiled(self) -> bool:
        return self.summary.startswith(redaction.FINDING)

    @property
    def is_dismissed(self) -> bool:
        return self.state in (State.DISMISSED, State.EXPECTED, State.FALSE_ALARM)


@dataclass(frozen=True, slots=True)
class Status:
    """Whether an asset or a metric can be trusted now. `summary` says all of it in one line."""

    subject: Ref  # A column is named `table.column`, and a metric has no URN.
    reasons: tuple[Reason, ...]  # Against it, worst first.
    checked: tuple[str, ...]  # What was looked at and found in order.
    unchecked: tuple[str, ...]  # What the verdict does not cover.

    @property
    def trust(self) -> Trust:
        return self.reasons[0].trust if self.reasons else Trust.YES

    @property
    def verdict(self) -> str:
        return {
            Trust.NO: f"{self.subject.name} cannot be trusted right now",
            Trust.UNKNOWN: f"Whether {self.subject.name} can be trusted right now is unknown",
            Trust.YES: f"{self.subject.name} can be trusted right now, as far as Headwater checks",
        }[self.trust]

    @property
    def reason(self) -> str:
        """The main reason, in one line."""
        if not self.reasons:
            return ". ".join(self.checked[:2])
        others = len(self.reasons) - 1
        return self.reasons[0].summary + f" (and {count(others, 'more reason')})" * bool(others)

    @property
    def summary(self) -> str:
        return f"{self.verdict}. {self.reason}."


def worst_first(reasons: Iterable[Reason]) -> tuple[Reason, ...]:
    """Sorts by verdict and then by severity. Reasons without a finding keep their order."""
    last = len(Severity)
    return tuple(
        sorted(
            dict.fromkeys(reasons),
            key=lambda one: (one.trust.rank, one.severity.rank if one.severity else last),
        )
    )


def gap(summary: str, asset: Ref | None = None) -> Reason:
    return Reason(Trust.UNKNOWN, summary, asset)


def veiled(asset: Ref | None) -> Reason:
    """Stands in for what the reader may not see, so that its absence is no all-clear."""
    return gap(f"{redaction.FINDING} bears on {asset.name if asset else 'it'}", asset)


def _remark(case: Case) -> str:
    if case.state in (State.UNPOSTED, State.QUIET):
        return "not posted"
    if case.state not in (State.OPEN, State.ENDORSED):
        return "" if case.state is State.NOTICE else case.state.replace("_", " ")
    if case.snooze or case.held is Unsent.SNOOZED:
        return "snoozed"
    return "not posted yet" if case.held else "not yet decided"
