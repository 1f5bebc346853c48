"""Which record each decision could have seen, and which one a join without a time bound gives it."""

from dataclasses import dataclass

import numpy as np

from analysis.leakage.rebuild.inputs import (
    Decisions,
    FeatureHistory,
    FeatureRecords,
    Int64Array,
    Mask,
    Values,
    comparable,
    is_amount,
)


@dataclass(frozen=True, eq=False, repr=False)
class AsOfRecords:
    """For each decision, an index into the records, or -1 for none."""

    known: Int64Array  # Its entity's latest record at or before the decision.
    latest: Int64Array  # Its entity's latest record of all.
    excluded: int  # The records that come after at least one decision on their entity.


def pick(decisions: Decisions, records: FeatureRecords) -> AsOfRecords:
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
