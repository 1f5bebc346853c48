"""A finding, and all that is stored about it. A card is drawn from these values alone."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Literal

from analysis.anomalies import Episode
from analysis.assets import Ref
from analysis.changes import Change
from analysis.impact import Impact
from analysis.plans import Step
from analysis.precedent import Evidence


class Severity(StrEnum):
    """Worst first; the position is DataHub's incident priority."""

    CRITICAL = "critical"
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"

    @property
    def rank(self) -> int:
        return list(Severity).index(self)


class State(StrEnum):
    OPEN = "open"
    APPROVED = "approved"
    CONFIRMED = "confirmed"
    DISMISSED = "dismissed"
    WITHDRAWN = "withdrawn"  # What it was about is gone, and nobody had decided.
    UNPOSTED = "unposted"
    NOTICE = "notice"  # Nothing to decide.


class WriteState(StrEnum):
    PENDING = "pending"
    VERIFIED = "verified"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class BaselineFacts:
    counts: tuple[tuple[str, int], ...]
    serving: tuple[Ref, ...]
    serving_total: int
    derived_tables: int
    with_column_lineage: int
    blind_spots: tuple[str, ...]
    blind_total: int
    kind: Literal["baseline"] = "baseline"


@dataclass(frozen=True, slots=True)
class ChangeFacts:
    asset: Ref
    changes: tuple[Change, ...]  # Worst first.
    evidence: Evidence
    impact: Impact
    owners: tuple[str, ...]
    kind: Literal["change"] = "change"


@dataclass(frozen=True, slots=True)
class Suspect:
    change_id: int
    change: Change
    seen_at: datetime
    hops: int


@dataclass(frozen=True, slots=True)
class EpisodeFacts:
    metric: str
    unit: str
    asset: Ref
    column: str | None
    episode: Episode
    suspects: tuple[Suspect, ...]
    suspects_total: int
    impact: Impact
    owners: tuple[str, ...]
    kind: Literal["episode"] = "episode"


Facts = BaselineFacts | ChangeFacts | EpisodeFacts


@dataclass(frozen=True, slots=True)
class Finding:
    key: str  # The same observation always has the same key.
    title: str
    severity: Severity
    found_at: datetime
    facts: Facts
    plan: tuple[Step, ...] = ()


@dataclass(frozen=True, slots=True)
class Decision:
    outcome: State
    user_id: str
    user_name: str
    at: datetime
    note: str = ""
    cause_id: int | None = None


@dataclass(frozen=True, slots=True)
class WriteProgress:
    state: WriteState
    error: str = ""


@dataclass(frozen=True, slots=True)
class Case:
    """A stored finding with what has happened to it."""

    id: int
    version: int
    state: State
    finding: Finding
    note: str = ""  # Why it was last revised, withdrawn or left unposted.
    decision: Decision | None = None
    writes: tuple[WriteProgress, ...] = ()
    channel: str | None = None
    ts: str | None = None

    @property
    def cause(self) -> Suspect | None:
        facts = self.finding.facts
        if self.decision and isinstance(facts, EpisodeFacts):
            return next((s for s in facts.suspects if s.change_id == self.decision.cause_id), None)
        return None
