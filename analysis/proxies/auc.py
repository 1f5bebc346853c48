"""The AUC of held-out scores, and DeLong's standard error for it or for a paired difference."""

from dataclasses import dataclass
from math import sqrt

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# DeLong's variance takes the fitted models as given. Each row also trains the other folds' models, which
# can as much as double it.
_REFIT_FACTOR = 2


@dataclass(frozen=True, eq=False)
class Placements:
    """For each row, the share of the other side that it is ranked correctly against."""

    members: Floats
    others: Floats

    @property
    def auc(self) -> float:
        return float(self.members.mean())

    @property
    def spread(self) -> float:
        variance = sum(float(side.var(ddof=1)) / len(side) for side in (self.members, self.others))
        return sqrt(_REFIT_FACTOR * variance)

    def __sub__(self, other: "Placements") -> "Placements":
        """Return the paired difference. Both must come from the same rows."""
        return Placements(self.members - other.members, self.others - other.others)


def placements(scores: Floats, is_member: NDArray[np.bool_], folds: NDArray[np.intp]) -> Placements:
    """Rank the rows within their fold, since each fold's model has a scale of its own."""
    shares = np.empty(len(scores))
    for fold in np.unique(folds):
        members, others = (folds == fold) & is_member, (folds == fold) & ~is_member
        shares[members] = _share_below(scores[members], scores[others])
        shares[others] = 1 - _share_below(scores[others], scores[members])
    return Placements(shares[is_member], shares[~is_member])


def _share_below(scores: Floats, rivals: Floats) -> Floats:
    rivals = np.sort(rivals)
    twice = np.searchsorted(rivals, scores, "left") + np.searchsorted(rivals, scores, "right")
    return twice / (2.0 * len(rivals))
