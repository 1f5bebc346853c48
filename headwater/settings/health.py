"""The section on watching tables for late loads, loads of the wrong size and failing tests."""

from analysis.health import CheckKind
from headwater.settings.fields import Positive
from headwater.settings.team import FilterSettings


class HealthSettings(FilterSettings):
    """Its filters narrow the watched tables further than [scope] does."""

    checks: tuple[CheckKind, ...] = tuple(CheckKind)
    exclude: FilterSettings = FilterSettings()
    warehouse_minutes: Positive = 60
