"""Features as ranks and codes, and an order of the rows that depends on their content alone."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from analysis.errors import HeadwaterError
from analysis.frames import CategoricalColumn, Frame, NumericColumn, name_key

MOST_FEATURES = 500

_FEW_CATEGORIES = 32
_FEW_WHOLE_NUMBERS = 100


@dataclass(frozen=True, eq=False)
class EncodedFeature:
    codes: NDArray[np.int64]  # From 1, in the order of the values. 0 is missing.
    ordered: bool
    # It names many things, as a postcode does, so each value is also given as its share of the group.
    many_valued: bool


@dataclass(frozen=True, eq=False)
class EncodedFeatures:
    columns: Mapping[str, EncodedFeature]
    fingerprints: NDArray[np.uint64]  # One per row.


def prepare(frame: Frame, names: Collection[str]) -> EncodedFeatures:
    if len(names) > MOST_FEATURES:
        raise HeadwaterError(f"{len(names):,} features are over the limit of {MOST_FEATURES}. Name fewer.")
    columns = {name: _input(frame.column(name)) for name in sorted(sorted(names), key=name_key)}
    fingerprints = np.zeros(len(next(iter(columns.values())).codes), dtype=np.uint64)
    for column in columns.values():
        fingerprints = (fingerprints + column.codes.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        fingerprints ^= fingerprints >> np.uint64(29)
    return EncodedFeatures(columns, fingerprints)


def _input(column: NumericColumn | CategoricalColumn) -> EncodedFeature:
    if isinstance(column, CategoricalColumn):
        return EncodedFeature(column.codes + 1, False, len(column.labels) > _FEW_CATEGORIES)
    filled = ~np.isnan(column.values)
    distinct = np.unique(column.values[filled])
    codes = np.where(filled, np.searchsorted(distinct, column.values) + 1, 0)
    may_be_codes = _FEW_WHOLE_NUMBERS < len(distinct) <= filled.sum() / 5 and (distinct % 1 == 0).all()
    return EncodedFeature(codes, True, bool(may_be_codes))
