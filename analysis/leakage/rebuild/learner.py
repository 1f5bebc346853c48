"""A standardised logistic regression, always on the same training and test rows."""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy import stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from analysis.frames import NumericColumn
from analysis.leakage.rebuild.inputs import Decisions, Int64Array, Mask, Values
from analysis.proxies.auc import Floats, Placements, placements

CONFIDENCE = 0.95
LEAST_OF_EACH_OUTCOME = 5
MOST_ROWS_A_SIDE = 100_000

_MOST_CATEGORIES = 30
_TEST_EVERY = 4


class LogisticLearner:
    def __init__(self, decisions: Decisions) -> None:
        self.train, self.test = split(decisions)
        self._rows = np.concatenate([self.train, self.test])
        self._train_labels = decisions.labels[self.train] == 1
        self._test_labels = decisions.labels[self.test] == 1
        entities = decisions.entities[self.test]
        self._clusters = np.concatenate([entities[self._test_labels], entities[~self._test_labels]])

    @property
    def can_learn(self) -> bool:
        sides = (self._train_labels, self._test_labels)
        return all(min(side.sum(), (~side).sum()) >= LEAST_OF_EACH_OUTCOME for side in sides)

    def encode(self, values: Values) -> Floats:
        """Encode a feature as model inputs, fitted on the training rows, with one input for missing."""
        train_size = len(self.train)
        if isinstance(values, NumericColumn):
            numbers = values.values[self._rows]
            missing = np.isnan(numbers)
            # Squares of the largest numbers overflow.
            numbers = numbers / (np.abs(numbers[~missing]).max(initial=0) or 1)
            seen = numbers[:train_size][~missing[:train_size]]
            inputs = np.column_stack([np.where(missing, seen.mean() if len(seen) else 0, numbers), missing])
        else:
            codes = values.codes[self._rows]
            kinds, counts = np.unique(codes[:train_size], return_counts=True)
            commonest = kinds[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]]
            inputs = (codes[:, None] == commonest).astype(np.float64)
        varying: Floats = inputs[:, np.ptp(inputs[:train_size], axis=0) > 0]
        return varying

    def measure(self, encoded: Sequence[Floats]) -> Placements:
        scores, train_size = np.zeros(len(self.test)), len(self.train)
        if any(inputs.size for inputs in encoded):
            matrix = np.hstack(encoded)
            model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=500))
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                model.fit(matrix[:train_size], self._train_labels)
                scores = model.decision_function(matrix[train_size:])
        return placements(scores, self._test_labels, np.zeros(len(scores), dtype=np.intp))

    def margin(self, difference: Placements) -> float:
        """Return DeLong's margin for a paired difference, with each entity's decisions as one draw."""
        sides = (difference.members, difference.others)
        influence = np.concatenate([(side - side.mean()) / len(side) for side in sides])
        totals = np.bincount(np.unique(self._clusters, return_inverse=True)[1], influence)
        if len(totals) < 2:
            return 1.0
        spread = np.sqrt(len(totals) * totals.var(ddof=1))
        return min(float(stats.t.ppf((1 + CONFIDENCE) / 2, len(totals) - 1) * spread), 1.0)


def split(decisions: Decisions) -> tuple[Int64Array, Int64Array]:
    """Choose the rows to train on and to test on. Neither depends on the order of the rows."""
    train, test = decisions.split or _by_entity(decisions)
    order = np.lexsort((decisions.labels, decisions.times, decisions.entities))
    order = order[decisions.labels[order] >= 0]
    return _sample(order[train[order]]), _sample(order[test[order]])


def _by_entity(decisions: Decisions) -> tuple[Mask, Mask]:
    """Split the entities, dealt in order of their outcomes so that a rare one reaches both sides."""
    zeros, ones = (np.bincount(decisions.entities, decisions.labels == label) for label in (0, 1))
    order = np.lexsort((np.random.default_rng(0).random(len(ones)), zeros, ones))
    is_test = np.zeros(len(ones), dtype=np.bool_)
    is_test[order[::_TEST_EVERY]] = True
    return ~is_test[decisions.entities], is_test[decisions.entities]


def _sample(rows: Int64Array) -> Int64Array:
    if len(rows) <= MOST_ROWS_A_SIDE:
        return rows
    return np.random.default_rng(0).choice(rows, MOST_ROWS_A_SIDE, replace=False)
