"""What each kind of finding knows."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal

from analysis.catalog.assets import Ref
from analysis.changes import Change
from analysis.evidence import Evidence
from analysis.evidence.money import AtRisk
from analysis.evidence.origins import Origin
from analysis.evidence.precedent import Cited
from analysis.findings.plans import Step
from analysis.findings.severity import Severity
from analysis.graph.impact import Impact
from analysis.incidents.backlog import Backlog
from analysis.incidents.suspects import Suspect, Window
from analysis.leakage.verdicts import Audit
from analysis.metrics import Episode
from analysis.policy import Exposure
from analysis.proxies import Study
from analysis.recall import Health, RecallScope
from analysis.recall import Window as BadWindow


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
class Belonging:
    """An asset's domains, owners and labels, by URN."""

    domains: tuple[str, ...] = ()
    owners: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class ChangeFacts:
    asset: Ref
    changes: tuple[Change, ...]  # Worst first.
    evidence: Evidence
    impact: Impact
    owners: tuple[str, ...] = ()
    sql_diff: str = ""
    origin: Origin | None = None
    precedents: tuple[Cited, ...] = ()
    provisional: Severity = Severity.LOW  # From what it reaches alone.
    lowered: str = ""  # Why precedent lowered that, if it did.
    raised: str = ""  # Why a tag or term raised it, if one did.
    at_risk: AtRisk | None = None
    before: Belonging = Belonging()  # What is removed can no longer say whose it was.
    kind: Literal["change"] = "change"


@dataclass(frozen=True, slots=True)
class Watched:
    """One series of a metric."""

    name: str
    unit: str
    asset: str  # As the settings name it.
    timezone: str
    step: timedelta
    is_whole: bool = True  # False for one segment or column of several.


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """Something that may be an incident."""

    window: Window
    asset: Ref  # Has no URN if it is not in the catalog.
    column: str | None = None
    suspects: tuple[Suspect, ...] = ()
    suspects_total: int = 0
    impact: Impact = field(default_factory=Impact)
    owners: tuple[str, ...] = ()
    unknown: str = ""  # Why the suspects may be incomplete.


@dataclass(frozen=True, kw_only=True)
class EpisodeFacts(Candidate):
    metric: Watched
    episode: Episode
    at_risk: AtRisk | None = None
    kind: Literal["episode"] = "episode"

    @property
    def began(self) -> datetime:
        return self.episode.alerted_at


@dataclass(frozen=True, kw_only=True)
class ReportFacts(Candidate):
    reporter: str
    began: datetime
    kind: Literal["report"] = "report"


@dataclass(frozen=True, slots=True)
class BacklogFacts:
    backlog: Backlog
    kind: Literal["backlog"] = "backlog"


@dataclass(frozen=True, slots=True)
class ExposureFacts:
    exposures: tuple[Exposure, ...] = ()  # The worst ones, worst first.
    total: int = 0
    owners: tuple[str, ...] = ()
    origin: Origin | None = None
    gone: bool = False  # None of them reaches a serving model any more.
    is_summary: bool = False  # Of what was there when the packs were first applied.
    models_checked: int = 0
    blind_spots: tuple[str, ...] = ()
    blind_total: int = 0
    kind: Literal["exposure"] = "exposure"


@dataclass(frozen=True, slots=True)
class ProxyFacts:
    model: Ref
    serving: bool | None
    study: Study
    quality: tuple[tuple[str, float, float], ...]  # Each training metric's name, earlier value and value.
    suspects: tuple[Suspect, ...]
    owners: tuple[str, ...]
    kind: Literal["proxy"] = "proxy"


@dataclass(frozen=True, slots=True)
class ClosingFacts:
    of_finding: int
    host: str
    incident: str  # Its title.
    kind: Literal["closing"] = "closing"


@dataclass(frozen=True, slots=True)
class LeakageFacts:
    audit: Audit
    others: tuple[Ref, ...] = ()  # Models with the very same verdict.
    others_total: int = 0
    owners: tuple[str, ...] = ()
    kind: Literal["leakage"] = "leakage"


@dataclass(frozen=True, kw_only=True)
class HoldFacts:
    """Of a finding whose plan depends on what the recalls hold."""

    holds_mark: int  # The holds that it was drawn from.
    escalation: tuple[str, ...] = ()  # Why it needs a second approver, if it does.


@dataclass(frozen=True, kw_only=True)
class RecallFacts(HoldFacts):
    reckoning: RecallScope
    window: BadWindow
    dates: str
    proposer: str
    wider_plan: tuple[Step, ...] = ()  # With the unknown units, if there are any.
    wider_escalation: tuple[str, ...] = ()
    kind: Literal["recall"] = "recall"


@dataclass(frozen=True, kw_only=True)
class SequelFacts(HoldFacts):
    recall_id: int


@dataclass(frozen=True, kw_only=True)
class RewriteFacts(SequelFacts):
    kind: Literal["rewrite"] = "rewrite"


@dataclass(frozen=True, kw_only=True)
class ReleaseFacts(SequelFacts):
    source: Ref
    units: tuple[tuple[Ref, str], ...]  # Each with the clean models that it runs, if it does.
    still_held: int
    held_elsewhere: int
    health: Health | None
    asked_by: str
    recall_url: str | None
    kind: Literal["release"] = "release"


CandidateFacts = EpisodeFacts | ReportFacts
Facts = (
    BaselineFacts
    | ChangeFacts
    | EpisodeFacts
    | ReportFacts
    | BacklogFacts
    | ExposureFacts
    | ProxyFacts
    | ClosingFacts
    | LeakageFacts
    | RecallFacts
    | RewriteFacts
    | ReleaseFacts
)
