"""A recall: which deployments learned from a source while it was bad. `kernel` decides it."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from analysis.catalog.assets import Ref
from analysis.findings import RankedEnum
from analysis.findings.plans import SetStatus

OUT_OF_SERVICE = "OUT_OF_SERVICE"
RECALLED_TAG = "urn:li:tag:recalled"


class RecallStatus(RankedEnum):
    """Worst first."""

    AFFECTED = "affected"
    UNKNOWN = "unknown"
    SPARED = "spared"


COUNTING_ORDER = (RecallStatus.AFFECTED, RecallStatus.SPARED, RecallStatus.UNKNOWN)


def stopped_fates(with_unknown: bool) -> list[RecallStatus]:
    """Lists the fates of what an approval stops."""
    return [RecallStatus.AFFECTED, *[RecallStatus.UNKNOWN] * with_unknown]


@dataclass(frozen=True)
class RecallOptions:
    start_property: str = "data_start"
    end_property: str = "data_end"
    site_property: str = "site"
    timezone: str = "UTC"  # For times that name no zone.
    max_deployments: int = 25  # Past either limit, a recall needs a second approver.
    max_site_share: float = 0.5


@dataclass(frozen=True, slots=True)
class Period:
    """Both ends are included."""

    start: datetime
    end: datetime | None  # None while it goes on.


@dataclass(frozen=True, slots=True)
class Window:
    period: Period
    start_evidence: str
    end_evidence: str


@dataclass(frozen=True, slots=True)
class Recovery:
    period: Period  # The recall's, now with an end.
    evidence: str


@dataclass(frozen=True)
class Holds:
    """What the approved recalls hold, and what they have changed and not yet restored."""

    mark: int  # Rises whenever a hold is placed or lifted.
    written: int  # Rises whenever a write lands.
    by_unit: Mapping[str, set[int]]
    by_model: Mapping[str, set[int]]  # The recalled models. A release of their units leaves them so.
    statuses: Mapping[str, str]  # Each deployment's status before; empty if it had none.
    tagged: frozenset[str]
    stops: Mapping[str, SetStatus] = field(default_factory=dict)  # The write that marked each unit.
    # Each unit that an approver let run, with a recalled model that it only may run.
    left_running: frozenset[tuple[str, str]] = frozenset()
    retired: frozenset[str] = frozenset()  # The held stand-ins that have been seen not to serve.

    @property
    def sequel_mark(self) -> int:
        return self.mark + self.written

    def of_recall(self, finding_id: int) -> set[str]:
        return {urn for urn, recalls in self.by_unit.items() if finding_id in recalls}

    def models_of(self, finding_id: int) -> set[str]:
        return {urn for urn, recalls in self.by_model.items() if finding_id in recalls}


@dataclass(frozen=True, slots=True)
class ModelVerdict:
    asset: Ref
    fate: RecallStatus
    reason: str


@dataclass(frozen=True, slots=True)
class Unit:
    """A deployment, or a serving model that stands in for one."""

    asset: Ref  # By the URN of its entity where the catalog holds one, or else as its model lists it.
    fate: RecallStatus
    reason: str
    models: tuple[str, ...]  # Those downstream of the source that it runs.
    site: str = ""
    has_status: bool = True  # False for a stand-in, and for a deployment that was never ingested.


@dataclass(frozen=True, slots=True)
class RecallScope:
    source: Ref
    period: Period
    units: tuple[Unit, ...]  # Each one downstream, once. Worst first.
    models: tuple[ModelVerdict, ...]  # Likewise.
    blind_spots: tuple[str, ...] = ()

    def with_fate(self, *fates: RecallStatus) -> list[Unit]:
        return [unit for unit in self.units if unit.fate in fates]

    def models_with_fate(self, *fates: RecallStatus) -> list[Ref]:
        return [model.asset for model in self.models if model.fate in fates]

    @property
    def counts(self) -> str:
        each = (f"{len(self.with_fate(fate)):,} {fate}" for fate in COUNTING_ORDER)
        return f"{', '.join(each)}, of {len(self.units):,} downstream"

    def by_site(self) -> list[tuple[str, str]]:
        """Return each site with its counts, the worst hit first. Empty if no unit has a site."""
        tallies: dict[str, Counter[RecallStatus]] = defaultdict(Counter)
        for unit in self.units:
            tallies[unit.site][unit.fate] += 1
        ordered = sorted(
            tallies.items(),
            key=lambda item: (-item[1][RecallStatus.AFFECTED], -item[1][RecallStatus.UNKNOWN], item[0]),
        )
        return [
            (site or "No site", ", ".join(f"{tally[f]:,} {f}" for f in COUNTING_ORDER if tally[f]))
            for site, tally in (ordered if any(tallies) else ())
        ]
