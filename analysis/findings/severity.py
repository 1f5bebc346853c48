"""How bad a finding is."""

from enum import StrEnum


class Severity(StrEnum):
    """Worst first; the position is DataHub's incident priority."""

    CRITICAL = "critical"
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"

    @property
    def rank(self) -> int:
        return list(Severity).index(self)
