"""How well a model's features give away a protected group. These values hold aggregates, never a row."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class ProtectedGroup:
    attribute: str  # The protected column.
    name: str
    against: str  # The group that it is told from.


@dataclass(frozen=True, slots=True)
class Measurement:
    group: ProtectedGroup
    rows: int
    auc: float
    spread: float
    reported: bool = False  # It was found strong or risen, so later growth is counted from here.


@dataclass(frozen=True, slots=True)
class Recording:
    """One version of a model, measured."""

    version: str
    features: tuple[str, ...]
    measurements: tuple[Measurement, ...]
    too_small: tuple[ProtectedGroup, ...] = ()


@dataclass(frozen=True, slots=True)
class Cause:
    """A feature that was left out, and what that did."""

    feature: str
    auc_without: float
    confirmed: bool
    left_out_with: tuple[str, ...] = ()  # Where others stand in for it, they are left out too.


@dataclass(frozen=True, slots=True)
class Proxy:
    """A group that has become easier to rebuild, or that was easy from the start."""

    group: ProtectedGroup
    auc: float
    since: str | None  # The version that it is compared with. None if it was strong from the start.
    auc_before: float | None
    low: float  # The interval of the rise, or of the AUC itself where there is nothing to compare with.
    high: float
    paired: bool  # Both sides were measured on the same rows, rather than one being recalled.
    causes: tuple[Cause, ...] = ()  # The largest first.


@dataclass(frozen=True, slots=True)
class Study:
    recording: Recording
    proxies: tuple[Proxy, ...]  # Worst first. Empty if there is nothing to report.
    remarks: tuple[str, ...] = ()  # What limits the measurement.
