"""Checks what was asked against the data, and lists the groups to measure, before anything is fitted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from analysis.errors import HeadwaterError
from analysis.frames import Frame, NumericColumn, name_key
from analysis.proxies import ProtectedGroup, Recording
from analysis.proxies.groups import GroupPair, split
from analysis.wording import listed

MOST_PAIRS = 100


@dataclass(frozen=True)
class Plan:
    features: tuple[str, ...]  # Those that the data has, in its spelling.
    pairs: tuple[GroupPair, ...]
    too_small: tuple[ProtectedGroup, ...]
    remarks: tuple[str, ...]


def plan(
    frame: Frame,
    protected: Sequence[str],
    features: Sequence[str],
    reference: Mapping[str, str],
    earlier: Sequence[Recording] = (),
) -> Plan:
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
    return Plan(found, tuple(pairs), tuple(too_small), tuple(remarks))


def _last_groups(attribute: str, earlier: Sequence[Recording]) -> list[ProtectedGroup]:
    for past in reversed(earlier):
        groups = (*(each.group for each in past.measurements), *past.too_small)
        if matching := [group for group in groups if name_key(group.attribute) == name_key(attribute)]:
            return matching
    return []
