"""What a rebuild takes: the decisions, each feature's history, and the rule for a collapse."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from analysis.frames import CategoricalColumn, NumericColumn

Values = NumericColumn | CategoricalColumn
Int64Array = NDArray[np.int64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False, repr=False)
class Decisions:
    entities: Int64Array  # Codes from 0. One entity can have several decisions.
    times: Int64Array  # Microseconds since 1970.
    labels: Int64Array  # 0 or 1, or -1 where the outcome is not known yet.
    split: tuple[Mask, Mask] | None = None  # The training rows and the test rows.
    base: Mapping[str, Values] = field(default_factory=dict)
    control: tuple[str, Values] | None = None


@dataclass(frozen=True, eq=False, repr=False)
class FeatureRecords:
    """A feature's records, sorted by entity and then by time, with no duplicate pair."""

    entities: Int64Array  # In the decisions' codes.
    times: Int64Array


@dataclass(frozen=True, eq=False)
class FeatureHistory:
    name: str
    records: FeatureRecords  # The features of one wide table share this object, and so the work on it.
    values: Values  # One for each record.
    trained_on: Values | None = None  # One for each decision, of the same kind and with the same codes.


@dataclass(frozen=True, slots=True)
class Unreadable:
    name: str
    reason: str  # Quotes no cell, since it is stored and posted.


@dataclass(frozen=True, slots=True)
class CollapseThresholds:
    least_advantage: float = 0.05
    most_retained: float = 0.5
    least_control_advantage: float = 0.02


def taken(values: Values, rows: Int64Array) -> Values:
    """Select rows of the values. Row -1 gives a missing value."""
    if isinstance(values, NumericColumn):
        return NumericColumn(np.append(values.values, np.nan)[rows], values.are_times)
    return CategoricalColumn(np.append(values.codes, -1)[rows], values.labels)


def is_missing(values: Values) -> Mask:
    return np.isnan(values.values) if isinstance(values, NumericColumn) else values.codes < 0


def is_amount(values: Values) -> bool:
    return isinstance(values, NumericColumn) and not values.are_times


def comparable(values: Values) -> NDArray[np.float64]:
    return values.values if isinstance(values, NumericColumn) else values.codes.astype(np.float64)


def differ(one: Values, other: Values, rounding: float = 0.0) -> Mask:
    """Mark the values that differ by more than the relative `rounding`. Two missing ones are equal."""
    tolerance = rounding if is_amount(one) else 0
    return ~np.isclose(comparable(one), comparable(other), rtol=tolerance, atol=0, equal_nan=True)
