"""Lists the groups to measure, each paired with its reference group, before anything is fitted."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from analysis.errors import HeadwaterError
from analysis.frames import CategoricalColumn, Frame, NumericColumn, name_key, number_label
from analysis.proxies import ProtectedGroup, Recording
from analysis.wording import listed, shortened

LEAST_ROWS = 50
LEAST_ROWS_TO_NAME = 5
MOST_GROUPS = 60
MOST_CODES = 20
MOST_PAIRS = 100
RARE = "rare values"

_EDGE = re.compile(r"(?<=under )\S+$|^\S+(?= to under | and over$)")


@dataclass(frozen=True, eq=False)
class GroupPair:
    group: ProtectedGroup
    members: NDArray[np.intp]  # Row numbers.
    others: NDArray[np.intp]


@dataclass(frozen=True)
class GroupSplit:
    pairs: tuple[GroupPair, ...]
    too_small: tuple[ProtectedGroup, ...]
    remarks: tuple[str, ...]


@dataclass(frozen=True)
class Plan(GroupSplit):
    """The groups of every protected column, and the features to tell them apart by."""

    features: tuple[str, ...]  # Those that the data has, in its spelling.


def split(
    frame: Frame, attribute: str, reference: str | None, known: Sequence[ProtectedGroup] = ()
) -> GroupSplit:
    """Split a column into groups, keeping the bands and reference of the `known` ones to compare."""
    column = frame.column(attribute)
    edges = _edges(attribute, column, known) if isinstance(column, NumericColumn) else []
    groups = _grouped(column, edges) if isinstance(column, NumericColumn) else column
    sizes = np.bincount(groups.codes[groups.codes >= 0], minlength=len(groups.labels))
    if len(sizes) > MOST_GROUPS or 2 * sizes[sizes < LEAST_ROWS_TO_NAME].sum() > sizes.sum() > LEAST_ROWS:
        raise _not_groups(attribute)
    if not sizes.any():
        raise HeadwaterError(f"The protected column {attribute!r} is empty. Check the export or the query.")
    remarks = []
    if edges:
        remarks.append(f"{attribute} is taken as a quantity, and measured in bands.")
    if (groups.codes < 0).any():
        remarks.append(f"Rows with no {attribute} are left out of its measurements.")
    if np.count_nonzero(sizes) == 1:
        return GroupSplit((), (), (*remarks, f"{attribute} has only one value, so it cannot be measured."))

    if reference is not None:
        base = _named(groups.labels, edges, reference)
        if base is None or sizes[base] < LEAST_ROWS:
            raise HeadwaterError(
                f"The reference group given for {attribute!r} is absent or has fewer than {LEAST_ROWS} rows. "
                "Name another, or leave it out to compare with the largest."
            )
    else:
        base = _named(groups.labels, [], known[0].against) if known else None
        if base is None or sizes[base] < LEAST_ROWS:
            base = int(sizes.argmax())
    names = [
        label if size >= LEAST_ROWS_TO_NAME else RARE
        for label, size in zip(_short(groups.labels), sizes, strict=True)
    ]
    others = np.flatnonzero(groups.codes == base)
    pairs, too_small = [], []
    for code in np.flatnonzero(sizes):
        group = ProtectedGroup(attribute, names[code], names[base])
        if code != base and sizes[code] >= LEAST_ROWS:
            pairs.append(GroupPair(group, np.flatnonzero(groups.codes == code), others))
        elif code != base:
            too_small.append(group)
    # Its place among sorted names would hint at what a rare value is.
    too_small = sorted(dict.fromkeys(too_small), key=lambda group: group.name == RARE)
    return GroupSplit(tuple(pairs), tuple(too_small), tuple(remarks))


def _short(labels: Sequence[str]) -> Sequence[str]:
    short = [shortened(label, 80) for label in labels]
    return short if len(set(short)) == len(short) else labels


def _not_groups(attribute: str) -> HeadwaterError:
    return HeadwaterError(
        f"The protected column {attribute!r} looks like an id or free text: its values are too many, or "
        f"nearly all different. Name a column of at most {MOST_GROUPS} groups, or a quantity such as age."
    )


def _edges(attribute: str, column: NumericColumn, known: Sequence[ProtectedGroup]) -> list[float]:
    """Return the values at which to cut a quantity into bands, or none if the numbers are codes."""
    if column.are_times:
        raise HeadwaterError(f"The protected column {attribute!r} holds dates. Give an age in their place.")
    values = column.values[~np.isnan(column.values)]
    distinct = np.unique(values)
    if len(distinct) > max(0.95 * len(values), LEAST_ROWS * 2) and (distinct % 1 == 0).all():
        raise _not_groups(attribute)
    if len(distinct) <= MOST_CODES:
        return []
    names = [name for group in known for name in (group.name, group.against)]
    # A column that was text before has names that hold no edge.
    with suppress(ValueError):
        if earlier := {float(edge) for name in names for edge in _EDGE.findall(name)}:
            return sorted(earlier)
    # Where one value fills most rows, the quartiles coincide with the lowest.
    above = values[values > distinct[0]]
    quartiles = np.quantile(values if 2 * len(above) > len(values) else above, [0.25, 0.5, 0.75])
    quartiles = quartiles[quartiles > distinct[0]]
    # Rounded, so that an edge is nobody's own value.
    step = 10.0 ** np.floor(np.log10((np.ptp(quartiles) or np.ptp(distinct)) / 4))
    return sorted({float(number_label(float(edge))) for edge in np.round(quartiles / step) * step})


def _grouped(column: NumericColumn, edges: Sequence[float]) -> CategoricalColumn:
    filled = ~np.isnan(column.values)
    if edges:
        cuts = [number_label(edge) for edge in edges]
        middle = [f"{low} to under {high}" for low, high in pairwise(cuts)]
        labels = [f"under {cuts[0]}", *middle, f"{cuts[-1]} and over"]
        codes = np.searchsorted(edges, column.values, side="right")
    else:
        distinct = np.unique(column.values[filled])
        labels = [number_label(float(value)) for value in distinct]
        codes = np.searchsorted(distinct, column.values)
    return CategoricalColumn(np.where(filled, codes, -1), tuple(labels))


def _named(labels: Sequence[str], edges: Sequence[float], name: str) -> int | None:
    """Find a group by its label, or a band by a number that falls in it."""
    keys = [label.casefold() for label in labels]
    key = " ".join(name.split()).casefold()
    if key not in keys:
        with suppress(ValueError):
            if edges:
                return int(np.searchsorted(edges, float(key), side="right"))
            key = number_label(float(key))
    return keys.index(key) if key in keys else None


def plan(
    frame: Frame,
    protected: Sequence[str],
    features: Sequence[str],
    reference: Mapping[str, str],
    earlier: Sequence[Recording] = (),
) -> Plan:
    """Check what was asked against the data, and list the groups to measure."""
    if not protected or not features:
        raise HeadwaterError("Name at least one protected column and one feature.")
    attributes = {frame.require(name): name for name in protected}
    references = {frame.require(name): value for name, value in reference.items()}
    if stray := [name for name in references if name not in attributes]:
        raise HeadwaterError(
            f"{stray[0]!r} has a reference group but is not protected. Add it or drop the group."
        )
    found = tuple(dict.fromkeys(filter(None, map(frame.find, features))))
    absent = [name for name in features if not frame.find(name)]
    if not found:
        raise HeadwaterError(f"The data has none of the features ({listed(absent)}). Check their names.")
    remarks = [f"The data lacks {listed(absent, 10)}, so the AUCs may be too low."] if absent else []
    for name in dict.fromkeys((*found, *attributes)):
        if isinstance(column := frame.column(name), NumericColumn) and column.had_words:
            remarks.append(f"{name} has some words among its numbers. They count as missing.")
        if name in found and not isinstance(column, NumericColumn) and not column.labels:
            remarks.append(f"{name} is empty, so the AUCs may be too low.")
    pairs: list[GroupPair] = []
    too_small: list[ProtectedGroup] = []
    for column_name, name in attributes.items():
        known = _last_groups(name, earlier)
        groups = split(frame, known[0].attribute if known else name, references.get(column_name), known)
        pairs += groups.pairs
        too_small += groups.too_small
        if column_name in found:
            remarks.append(f"{name} is itself a feature. It is left out when {name} is measured.")
        remarks += groups.remarks
    if len(pairs) > MOST_PAIRS:
        raise HeadwaterError(
            f"{len(pairs)} groups are over the limit of {MOST_PAIRS}. Name fewer protected columns."
        )
    return Plan(tuple(pairs), tuple(too_small), tuple(remarks), found)


def _last_groups(attribute: str, earlier: Sequence[Recording]) -> list[ProtectedGroup]:
    for past in reversed(earlier):
        groups = (*(each.group for each in past.measurements), *past.too_small)
        if matching := [group for group in groups if name_key(group.attribute) == name_key(attribute)]:
            return matching
    return []
