"""A standardised logistic regression, always on the same training and test rows."""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy import stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from analysis.frames import Numbers
from analysis.leakage.rebuild.inputs import Decisions, Values
from analysis.leakage.rebuild.split import split
from analysis.proxies.auc import Floats, Placements, placements

CONFIDENCE = 0.95
LEAST_OF_EACH_OUTCOME = 5

_MOST_CATEGORIES = 30


class Learner:
    def __init__(self, decisions: Decisions) -> None:
        self.train, self.test = split(decisions)
        self._rows = np.concatenate([self.train, self.test])
        self._taught, self._tested = decisions.labels[self.train] == 1, decisions.labels[self.test] == 1
        entities = decisions.entities[self.test]
        self._clusters = np.concatenate([entities[self._tested], entities[~self._tested]])

    @property
    def can_learn(self) -> bool:
        sides = (self._taught, self._tested)
        return all(min(side.sum(), (~side).sum()) >= LEAST_OF_EACH_OUTCOME for side in sides)

    def encode(self, values: Values) -> Floats:
        """A feature as inputs, from what the training rows show. Being missing is an input of its own."""
        taught = len(self.train)
        if isinstance(values, Numbers):
            numbers = values.values[self._rows]
            missing = np.isnan(numbers)
            # Squares of the largest numbers overflow.
            numbers = numbers / (np.abs(numbers[~missing]).max(initial=0) or 1)
            seen = numbers[:taught][~missing[:taught]]
            inputs = np.column_stack([np.where(missing, seen.mean() if len(seen) else 0, numbers), missing])
        else:
            codes = values.codes[self._rows]
            kinds, counts = np.unique(codes[:taught], return_counts=True)
            commonest = kinds[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]]
            inputs = (codes[:, None] == commonest).astype(np.float64)
        varying: Floats = inputs[:, np.ptp(inputs[:taught], axis=0) > 0]
        return varying

    def measure(self, encoded: Sequence[Floats]) -> Placements:
        scores, taught = np.zeros(len(self.test)), len(self.train)
        if any(inputs.size for inputs in encoded):
            matrix = np.hstack(encoded)
            model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=500))
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                scores = model.fit(matrix[:taught], self._taught).decision_function(matrix[taught:])
        return placements(scores, self._tested, np.zeros(len(scores), dtype=np.intp))

    def margin(self, difference: Placements) -> float:
        """Half the interval of a paired difference: DeLong's, with each entity's decisions as one draw."""
        sides = (difference.members, difference.others)
        influence = np.concatenate([(side - side.mean()) / len(side) for side in sides])
        totals = np.bincount(np.unique(self._clusters, return_inverse=True)[1], influence)
        if len(totals) < 2:
            return 1.0
        spread = np.sqrt(len(totals) * totals.var(ddof=1))
        return min(float(stats.t.ppf((1 + CONFIDENCE) / 2, len(totals) - 1) * spread), 1.0)
