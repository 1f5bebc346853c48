"""The section on watching tables for late loads, short loads and failing tests."""

from typing import Literal

from headwater.settings.fields import Section


class HealthSettings(Section):
    checks: tuple[Literal["freshness", "volume", "tests"], ...] = ("freshness", "volume", "tests")
