"""What a rebuild works on: the decisions, each feature's history, and the record that each decision saw."""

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


@dataclass(frozen=True, eq=False, repr=False)
class AsOfRecords:
    """For each decision, an index into the records, or -1 for none."""

    known: Int64Array  # Its entity's latest record at or before the decision.
    latest: Int64Array  # Its entity's latest record of all.
    excluded: int  # The records that come after at least one decision on their entity.


def pick(decisions: Decisions, records: FeatureRecords) -> AsOfRecords:
    """Find the record that each decision could have seen, and the one that an unbounded join gives it."""
    # Ranks stand in for the times, so that an entity and a time fit one sortable integer.
    moments, ranks = np.unique(np.concatenate([records.times, decisions.times]), return_inverse=True)
    width, size = len(moments), len(records.times)
    keys, starts = records.entities * width + ranks[:size], decisions.entities * width
    first, end = np.searchsorted(keys, starts), np.searchsorted(keys, starts + width)
    cut = np.searchsorted(keys, starts + ranks[size:], "right")
    later = np.zeros(decisions.entities.max() + 1, dtype=np.int64)
    np.maximum.at(later, decisions.entities, end - cut)
    known, latest = np.where(cut > first, cut - 1, -1), np.where(end > first, end - 1, -1)
    return AsOfRecords(known, latest, int(later.sum()))


def recorded_later(decisions: Decisions, history: FeatureHistory, values: Values) -> Mask:
    """Mark the decisions whose value appears in a later record of the same entity."""
    both = np.concatenate([comparable(history.values), comparable(values)])
    with np.errstate(over="ignore"):
        kinds, ranks = np.unique(both.astype(np.float32) if is_amount(values) else both, return_inverse=True)
    entities = np.concatenate([history.records.entities, decisions.entities])
    pairs, size = np.unique(entities * len(kinds) + ranks, return_inverse=True)[1], len(history.records.times)
    last = np.full(len(pairs), np.iinfo(np.int64).min)
    np.maximum.at(last, pairs[:size], history.records.times)
    return last[pairs[size:]] > decisions.times


def changes_later(decisions: Decisions, history: FeatureHistory, picks: AsOfRecords) -> Mask:
    """Mark the decisions after which their entity ever had another value, even if that was changed back."""
    rows = np.arange(len(history.records.times))
    steps = np.cumsum(differ(history.values, taken(history.values, rows - 1)))
    filled = history.records.entities[~is_missing(history.values)]
    return np.where(
        picks.known < 0, np.isin(decisions.entities, filled), steps[picks.latest] > steps[picks.known]
    )
