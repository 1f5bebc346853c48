"""A metric as it is declared: where it sits, how it is read, and how it is scored."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import timedelta

from analysis.metrics import DetectorOptions, Series
from analysis.metrics.buckets import BucketTiming


@dataclass(frozen=True)
class Metric:
    name: str
    asset: str
    read: Callable[[], list[Series]]
    unit: str = ""
    timing: BucketTiming = field(default_factory=BucketTiming)
    detector: DetectorOptions = field(default_factory=DetectorOptions)
    definition: str = ""  # A fingerprint of the settings that decide what its values are.
    can_be_restated: bool = True  # False for measurements, which are taken once and never computed anew.
    interval: timedelta | None = None  # How often it is read. By default, when a period is due.
    is_remote: bool = False  # A read mostly waits for a server, so several may run side by side.

    def local_to(self, series: Series) -> "Metric":
        """Adopt the zone that the series' times imply. If one is configured, only end its buckets by it."""
        if series.timezone is None:
            return self
        if self.timing.timezone != "UTC":
            return replace(self, timing=replace(self.timing, source_timezone=series.timezone))
        zone = series.timezone
        return replace(self, timing=replace(self.timing, timezone=zone), detector=self.detector.in_zone(zone))
