"""The rows to train on and to test on. Neither depends on the order of the rows."""

import numpy as np

from analysis.leakage.rebuild.inputs import Decisions, Int64Array, Mask

MOST_ROWS_A_SIDE = 100_000

_TEST_EVERY = 4


def split(decisions: Decisions) -> tuple[Int64Array, Int64Array]:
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
