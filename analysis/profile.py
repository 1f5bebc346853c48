"""The overview of an asset or a metric."""

from dataclasses import dataclass

from analysis.findings.overview import Moment
from analysis.graph.impact import Impact
from analysis.status import Status


@dataclass(frozen=True)
class Profile:
    status: Status
    owners: str  # This and the next are the rest of a sentence, such as "is owned by Finance.".
    sources: str
    reach: Impact | None = None  # None for a metric, which nothing reads.
    metrics_reached: int = 0
    last_change: Moment | None = None
    reading: str = ""  # A metric's latest, in a sentence.
