"""Medians and spreads that a few wild readings do not move."""

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]


def median(values: Floats) -> float:
    """Return the median, or 0 of no values. On a few dozen it is much faster than NumPy's."""
    ordered, count = np.sort(values), len(values)
    return float(ordered[(count - 1) // 2] + ordered[count // 2]) / 2 if count else 0.0


def clipped_rms(errors: Floats, limit: float) -> float:
    clipped = np.minimum(np.abs(errors), limit)
    return math.sqrt(float((clipped * clipped).sum()) / len(errors))


def spread(errors: Floats) -> float:
    """Estimate the standard deviation, clipping errors at 2.5 times their 80th percentile."""
    sizes = np.sort(np.abs(errors))
    return clipped_rms(sizes, 2.5 * float(sizes[int(0.8 * len(sizes))]))


def group_medians(values: Floats, groups: Indices, count: int) -> tuple[Floats, Floats]:
    """Return each group's median, and for each value the median of the others in its group, or NaN."""
    by_value = np.argsort(values)
    order = by_value[np.argsort(groups[by_value].astype(np.uint16), kind="stable")]
    ordered = np.append(values[order], np.nan)
    sizes = np.bincount(groups, minlength=count)
    starts = np.cumsum(sizes) - sizes
    medians = (ordered[starts + (sizes - 1) // 2] + ordered[starts + sizes // 2]) / 2
    medians[sizes == 0] = np.nan

    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    start, rest = starts[groups], sizes[groups] - 1
    lower, upper = start + (rest - 1) // 2, start + rest // 2
    others = (ordered[lower + (lower >= place)] + ordered[upper + (upper >= place)]) / 2
    others[rest == 0] = np.nan
    return medians, others


def trailing_medians(values: Floats, usable: Flags, memory: int) -> Floats:
    """Give each value the median of the `memory` usable ones before it. The earliest share one."""
    kept = values[usable]
    memory = min(memory, max(1, len(kept) // 2))
    stride = 1 + memory // 8 if memory > 32 else 1
    starts = np.arange(0, len(kept) - memory + 1, stride)
    windows = np.sort(kept[starts[:, None] + np.arange(memory)])
    medians = (windows[:, (memory - 1) // 2] + windows[:, memory // 2]) / 2
    earlier: Indices = np.cumsum(usable) - usable
    return np.asarray(medians[np.maximum(earlier - memory, 0) // stride])
