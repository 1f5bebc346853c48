"""How bad a finding is."""

from enum import StrEnum


class RankedEnum(StrEnum):
    """An enum whose members are listed in order of importance."""

    @property
    def rank(self) -> int:
        return list(type(self)).index(self)


class Severity(RankedEnum):
    """Worst first; the position is DataHub's incident priority."""

    CRITICAL = "critical"
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"
