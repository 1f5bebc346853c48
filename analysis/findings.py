"""A finding, and all that is stored about it. A card is drawn from these values alone."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Literal

from analysis.anomalies import Episode
from analysis.assets import Ref
from analysis.changes import Change
from analysis.impact import Impact
from analysis.origins import Origin
from analysis.plans import Step
from analysis.precedent import Evidence
from analysis.suspects import Suspect, Window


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
    sql_diff: str = ""
    origin: Origin | None = None
    kind: Literal["change"] = "change"


@dataclass(frozen=True, slots=True)
class EpisodeFacts:
    metric: str
    unit: str
    declared_asset: str
    episode: Episode
    window: Window
    asset: Ref  # Has no URN if `declared_asset` names nothing in the catalog.
    column: str | None = None
    suspects: tuple[Suspect, ...] = ()
    suspects_total: int = 0
    impact: Impact = field(default_factory=Impact)
    owners: tuple[str, ...] = ()
    unknown: str = ""  # Why the suspects may be incomplete.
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
        if self.decision and self.decision.cause_id and isinstance(facts, EpisodeFacts):
            return next((s for s in facts.suspects if s.change_id == self.decision.cause_id), None)
        return None
