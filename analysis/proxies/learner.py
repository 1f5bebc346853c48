"""Tells two sets of rows apart from any subset of the features, and finds the features that matter."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import ThreadpoolController

from analysis.errors import HeadwaterError
from analysis.frames import CategoricalColumn, Frame, NumericColumn, name_key
from analysis.proxies import Cause
from analysis.proxies.auc import Floats, Placements, placements
from analysis.proxies.compare import LEAST_RISE, interval

MOST_FEATURES = 500
MOST_ROWS_A_SIDE = 30_000
MOST_TRIED = 8
LEAST_DROP = LEAST_RISE / 2

_FEW_CATEGORIES = 32
_FEW_WHOLE_NUMBERS = 100
_MOST_IMBALANCE = 10
_FOLDS = 3
_INNER_FOLDS = 5
_SMOOTHING_ROWS = 10

_Mask = NDArray[np.bool_]
_threads = cache(ThreadpoolController)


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
    """Encode the features as ranks and codes, and fingerprint each row by its content alone."""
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


class GroupClassifier:
    """Tells a group's rows from the others, always on the same sample and folds."""

    def __init__(
        self,
        inputs: EncodedFeatures,
        members: NDArray[np.intp],
        others: NDArray[np.intp],
        keep_shares: bool = False,
    ) -> None:
        """Sample both sides. `keep_shares` keeps their proportions, which accuracy needs and AUC does not."""
        smaller, larger = sorted((len(members), len(others)))
        most = min(MOST_ROWS_A_SIDE, _MOST_IMBALANCE * smaller)
        random = np.random.default_rng(0)
        sides = []
        for rows in (members, others):
            size = max(len(rows) * MOST_ROWS_A_SIDE // larger, 2 * _FOLDS) if keep_shares else most
            sides.append(random.permutation(rows[np.argsort(inputs.fingerprints[rows])])[:size])
        self._inputs = inputs
        self._rows = np.concatenate(sides)
        self.rows = len(self._rows)
        self._is_member = np.arange(self.rows) < len(sides[0])
        self._folds = np.arange(self.rows) % _FOLDS
        # Large trees learn a small group's noise.
        self._leaves = 4 if smaller < 1000 else 8 if smaller < 10_000 else 16
        self._scored: dict[frozenset[str], Floats] = {}

    def measure(self, features: Collection[str]) -> Placements:
        return placements(self._scores(features), self._is_member, self._folds)

    def accuracy(self, features: Collection[str]) -> float:
        return float(np.mean((self._scores(features) > 0) == self._is_member))

    def most_used(self, features: Collection[str], candidates: Sequence[str]) -> list[str]:
        """Rank the candidates by the AUC that one model loses when each is shuffled, with no refit."""
        train = self._folds != 0
        model, matrix, owners = self._fit(features, train)
        if model is None:
            return list(candidates)
        held_out, is_member, folds = matrix[~train], self._is_member[~train], self._folds[~train]
        order = np.random.default_rng(0).permutation(len(held_out))

        def auc_shuffled(name: str) -> float:
            columns = [at for at, owner in enumerate(owners) if owner == name]
            kept = held_out[:, columns]
            held_out[:, columns] = kept[order]
            scores = model.decision_function(held_out)
            held_out[:, columns] = kept
            return placements(scores, is_member, folds).auc

        with _one_thread():
            return sorted(candidates, key=auc_shuffled)

    def _scores(self, features: Collection[str]) -> Floats:
        """Return each row's log-odds, from a model that has not seen it."""
        key = frozenset(features)
        if key not in self._scored:
            share = self._is_member.mean()
            scores = np.full(self.rows, np.log(share / (1 - share)))
            for fold in range(_FOLDS):
                train = self._folds != fold
                model, matrix, _ = self._fit(key, train)
                if model is not None:
                    with _one_thread():
                        scores[~train] = model.decision_function(matrix[~train])
            self._scored[key] = scores
        return self._scored[key]

    def _fit(self, features: Collection[str], train: _Mask) -> tuple[Any, Floats, Sequence[str]]:
        """Fit a model, or None if nothing varies. Also return its inputs and the feature behind each."""
        encoded = list(self._encoded(features, train))
        if not encoded:
            return None, np.empty(0), ()
        owners, columns, categorical = zip(*encoded, strict=True)
        matrix = np.column_stack(columns)
        model = HistGradientBoostingClassifier(
            max_iter=50,
            learning_rate=0.2,
            max_leaf_nodes=self._leaves,
            l2_regularization=10,
            categorical_features=list(categorical),
            early_stopping=False,
            random_state=0,
        )
        with _one_thread():
            return model.fit(matrix[train], self._is_member[train]), matrix, owners

    def _encoded(self, features: Collection[str], train: _Mask) -> Iterator[tuple[str, Floats, bool]]:
        for name, column in self._inputs.columns.items():
            if name not in features:
                continue
            codes = column.codes[self._rows]
            if not np.ptp(codes[train]):
                continue
            if column.ordered:
                yield name, np.where(codes > 0, codes, np.nan), False
            if column.many_valued:
                yield name, self._shares(codes, train), False
            elif not column.ordered:
                yield name, codes.astype(np.float64), True

    def _shares(self, codes: NDArray[np.int64], train: _Mask) -> Floats:
        """Return the group's share among training rows with the same value, never counting the row itself."""
        overall = self._is_member[train].mean()
        shares = np.empty(self.rows)
        inner = np.where(train, np.arange(self.rows) % _INNER_FOLDS, -1)
        for fold in range(-1, _INNER_FOLDS):
            known, size = train & (inner != fold), int(codes.max()) + 1
            members = np.bincount(codes[known], self._is_member[known], size) + _SMOOTHING_ROWS * overall
            totals = np.bincount(codes[known], minlength=size) + _SMOOTHING_ROWS
            shares[inner == fold] = (members / totals)[codes[inner == fold]]
        return shares


def _one_thread() -> Any:
    # OpenMP's threads spin while they wait, which is many times slower on a machine that has other work.
    return _threads().limit(limits=1, user_api="openmp")


def find_causes(
    learner: GroupClassifier, features: Collection[str], suspects: Sequence[str]
) -> tuple[Cause, ...]:
    """Leave out each suspect in turn, and return what that did, the largest drop first."""
    everything = set(features)
    tried = suspects if len(suspects) <= MOST_TRIED else learner.most_used(features, suspects)[:MOST_TRIED]

    def matters(more: set[str], fewer: set[str]) -> bool:
        drop = learner.measure(more) - learner.measure(fewer)
        return interval(drop.auc, drop.spread, len(tried)).shows_rise(LEAST_DROP)

    causes = {
        name: Cause(name, learner.measure(everything - {name}).auc, matters(everything, everything - {name}))
        for name in tried
    }
    # Two features that carry the same thing cover for each other. So the rest go together, and each is put
    # back alone.
    rest = [name for name in suspects if name not in causes or not causes[name].confirmed]
    without = everything - set(rest)
    if len(rest) > 1 and matters(everything, without):
        for name in tried:
            if name in rest and matters(without | {name}, without):
                others = tuple(other for other in rest if other != name)
                causes[name] = Cause(name, learner.measure(without).auc, True, others)
    return tuple(sorted(causes.values(), key=lambda c: (not c.confirmed, c.auc_without, c.feature)))
