"""The deploys whose outcome is known, indexed by asset, author, source and pattern when first asked for.

A set of deploys is an integer with one bit for each, so counting a deploy twice cannot happen.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import reduce
from operator import or_
from statistics import median
from typing import NamedTuple

import numpy as np

from analysis.evidence.samples import MICROSECOND, PATTERNS, Numbers, Pattern, Samples, microseconds

_FEW = 200  # Up to here a plain loop is quicker than NumPy.


@dataclass(frozen=True, slots=True)
class DeploySet:
    """A set of changes, as bitsets of their deploys by pattern. `harmful` marks the confirmed causes."""

    settled: dict[Pattern, int] = field(default_factory=dict)
    harmful: dict[Pattern, int] = field(default_factory=dict)
    causes: dict[Pattern, int] = field(default_factory=dict)  # With a bit for each cause, not each deploy.

    def only(self, patterns: Sequence[Pattern]) -> "DeploySet":
        return DeploySet(*({p: part[p] for p in patterns if p in part} for part in self.parts))

    @property
    def parts(self) -> tuple[dict[Pattern, int], ...]:
        return self.settled, self.harmful, self.causes

    @property
    def all_settled(self) -> int:
        return union(self.settled.values())

    @property
    def all_harmful(self) -> int:
        return union(self.harmful.values())


class Causes(NamedTuple):
    """Of each harmful deploy, the change that its incident followed soonest."""

    ids: tuple[int, ...]  # The latest first.
    lags: tuple[float, ...]  # In seconds.
    lag: timedelta | None  # Their median.


class Deploys:
    def __init__(self, samples: Samples, now: datetime, waiting: timedelta) -> None:
        self._samples, moment = samples, microseconds(now)
        has_waited = samples.at <= moment - waiting // MICROSECOND
        harmful = samples.counts & (samples.at <= moment) & (samples.incident_at <= moment)
        self._is_known = harmful | (samples.counts & has_waited)
        causes = np.flatnonzero(harmful)
        # A sweep may notice a change only after its incident.
        lags = np.maximum(samples.incident_at[causes] - samples.at[causes], 0)
        order = np.lexsort((samples.id[causes], lags))
        self._causes, self._lags = causes[order], lags[order]
        self._cause_bit = np.full(len(harmful), -1, np.int32)
        self._cause_bit[self._causes] = np.arange(len(causes))
        self._groups: dict[tuple[str, object], DeploySet] = {}
        self._found: dict[tuple[int, int], Causes] = {}
        self.everything = self._group(np.flatnonzero(self._is_known))
        self._settled, self._harmful = self.everything.all_settled, self.everything.all_harmful
        # Known to be harmful while the quiet ones of their age are still waiting.
        self.young = union(1 << deploy for deploy in samples.deploy[causes[~has_waited[causes]]].tolist())

    def named(self, deploy: str) -> int:
        number = self._samples.deploys.get(deploy)
        return 0 if number is None else self._settled & 1 << number

    def on_asset(self, asset: str) -> DeploySet:
        if ("asset", asset) not in self._groups:
            self._groups["asset", asset] = self._group(self._samples.on_asset(asset))
        return self._groups["asset", asset]

    def by_author(self, author: str) -> DeploySet:
        if ("author", author) not in self._groups:
            self._groups["author", author] = (
                self._group(self._samples.by_author(author)) if author else DeploySet()
            )
        return self._groups["author", author]

    def fed_by(self, sources: frozenset[str]) -> DeploySet:
        if ("sources", sources) not in self._groups:
            merged = DeploySet()
            for source in sources:
                if ("source", source) not in self._groups:
                    self._groups["source", source] = self._group(self._samples.fed_by(source))
                for into, part in zip(merged.parts, self._groups["source", source].parts, strict=True):
                    for pattern, bits in part.items():
                        into[pattern] = into.get(pattern, 0) | bits
            self._groups["sources", sources] = merged
        return self._groups["sources", sources]

    def causes(self, group: DeploySet, left_out: int = 0) -> Causes:
        """Returns the causes in the group, other than those in the one deploy that is `left_out`."""
        bits, skipped = key = union(group.causes.values()), (left_out & self._harmful).bit_length() - 1
        if key not in self._found:
            packed = np.frombuffer(bits.to_bytes(bits.bit_length() // 8 + 1, "little"), np.uint8)
            chosen, samples = np.flatnonzero(np.unpackbits(packed, bitorder="little")), self._samples
            deploys, soonest = np.unique(samples.deploy[self._causes[chosen]], return_index=True)
            chosen = chosen[soonest[deploys != skipped]]
            ids, at = samples.id[self._causes[chosen]], samples.at[self._causes[chosen]]
            lags = tuple((self._lags[chosen] / 1e6).tolist())
            lag = timedelta(seconds=median(lags)) if lags else None
            self._found[key] = Causes(tuple(ids[np.lexsort((ids, at))[::-1]].tolist()), lags, lag)
        return self._found[key]

    def _group(self, positions: Numbers) -> DeploySet:
        known = positions[self._is_known[positions]]
        patterns, deploys, causes = (
            self._samples.pattern[known],
            self._samples.deploy[known],
            self._cause_bit[known],
        )
        harmful = np.flatnonzero(causes >= 0)
        return DeploySet(
            _bitsets(patterns, deploys),
            _bitsets(patterns[harmful], deploys[harmful]),
            _bitsets(patterns[harmful], causes[harmful].astype(np.int64)),
        )


def _bitsets(patterns: Numbers, bits: Numbers) -> dict[Pattern, int]:
    """Sets each bit in its pattern's integer. The patterns are in the order in which they first occur."""
    if len(bits) < _FEW:
        found: dict[int, int] = {}
        for pattern, bit in zip(patterns.tolist(), bits.tolist(), strict=True):
            found[pattern] = found.get(pattern, 0) | 1 << bit
        return {PATTERNS[pattern]: value for pattern, value in found.items()}
    first = np.full(len(PATTERNS), len(patterns))
    np.minimum.at(first, patterns, np.arange(len(patterns)))
    order = first.argsort()
    present, width = order[: np.count_nonzero(first < len(patterns))], int(bits.max()) + 1
    flags = np.zeros((len(present), width), bool)
    flags.ravel()[order.argsort()[patterns] * width + bits] = True
    rows = zip(present.tolist(), np.packbits(flags, axis=1, bitorder="little"), strict=True)
    return {PATTERNS[pattern]: int.from_bytes(row.tobytes(), "little") for pattern, row in rows}


def union(sets: Iterable[int]) -> int:
    return reduce(or_, sets, 0)
