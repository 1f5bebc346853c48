"""What was measured in the warehouse: what a change did to the data, and what moved a metric.

These values are stored with findings. `effects` measures a change, `reverts` proves a cause, and `slices`
looks for where a move lies. All three ask a `Warehouse`, and only with SQL that `guard` has passed.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

from analysis.errors import HeadwaterError
from analysis.findings import RankedEnum
from analysis.graph.impact import Audience, Impact
from analysis.metrics import Reading

TOLERANCE = 1e-9  # Floats that are added in another order differ by less than this share.
FEWEST_VALUES = 3  # A sum of fewer gives a cell away.
OVER_BUDGET = "the budget for the warehouse is used up"


class NotMeasuredError(HeadwaterError):
    """Its message is a clause that follows "not measured: ", such as "orders calls `random()`"."""


class WarehouseError(NotMeasuredError):
    """The warehouse failed, timed out or refused, so another try may succeed."""


def is_close(one: float, other: float, scale: float = 0) -> bool:
    return math.isclose(one, other, rel_tol=TOLERANCE, abs_tol=TOLERANCE * scale)


@dataclass(frozen=True, slots=True)
class Readers:
    """What lineage says that an edit can reach."""

    metrics: tuple[str, ...] = ()
    models: tuple[str, ...] = ()  # Those that may be serving, by URN.

    @classmethod
    def of(cls, metrics: Iterable[str], *impacts: Impact) -> Self:
        hits = (hit for impact in impacts for hit in impact.hits(Audience.SERVING, Audience.MAYBE_SERVING))
        return cls(tuple(dict.fromkeys(metrics)), tuple(dict.fromkeys(hit.asset.urn for hit in hits)))


@dataclass(frozen=True, slots=True)
class ColumnEffect:
    name: str
    nulls_before: int
    nulls_after: int
    differs: bool  # Its values, taken as a whole and in any order, are not the same.
    sums: tuple[float, float] | None = (
        None  # Before and after. None unless it holds numbers that may be told.
    )
    sum_moved: bool = False


@dataclass(frozen=True, slots=True)
class TableEffect:
    """A table's old rows against its new ones, on the columns that both have."""

    rows_before: int
    rows_after: int
    only_before: int  # The old rows that no new one equals.
    only_after: int
    columns: tuple[ColumnEffect, ...] = ()
    added: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()
    retyped: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()  # Their values depend on the order in which rows happen to be read.
    is_reordered: bool = False

    @property
    def rows_differing(self) -> int:
        """Counts a row whose values changed once, as it does one that came or went."""
        return max(self.only_before, self.only_after)

    @property
    def share(self) -> float:
        return self.rows_differing / max(self.rows_before, self.rows_after, 1)

    @property
    def keeps_values(self) -> bool:
        """Whether every column that it had is known to hold what it held."""
        has_moved = self.rows_differing or any(column.sum_moved for column in self.columns)
        return not (has_moved or self.dropped or self.retyped or self.left_out)


@dataclass(frozen=True, slots=True)
class MetricEffect:
    """A metric computed through the old SQL and the new. `before` and `after` are means of its periods."""

    metric: str  # As the settings name it.
    reason: str = ""  # Why it was not measured, if it was not.
    measure: str = ""  # What follows the name, if it has several columns, such as ": net".
    unit: str = ""
    before: float = 0
    after: float = 0
    size: float = 0  # The changes, whichever way they go, as a share of the values before.
    periods: int = 0
    step: timedelta = timedelta()
    is_recent: bool = False  # These are only its latest periods, which move much more than the others.
    incremental: str = ""  # A model on the way that keeps its old rows, so that only new periods move.
    together: tuple[str, ...] = ()  # The other models of the deploy whose edits are part of it.


@dataclass(frozen=True, slots=True)
class InputEffect:
    """The columns of one table that serving models read."""

    table: str
    models: tuple[str, ...]
    effect: TableEffect | None = None
    reason: str = ""  # Why it was not measured, if it was not.
    is_whole: bool = False  # Which columns they read is not known, so all were compared.


@dataclass(frozen=True, slots=True)
class Measurement:
    """What one model's edit does to today's data."""

    table: TableEffect | None = None  # None if it was not measured.
    reason: str = ""  # Why not. Empty for a table on another warehouse.
    can_retry: bool = False  # The budget or the warehouse stood in the way of some or all of it.
    metrics: tuple[MetricEffect, ...] = ()
    inputs: tuple[InputEffect, ...] = ()
    together: tuple[str, ...] = ()  # The models upstream, of the same deploy, whose edits are part of it.
    sql: str = ""  # The comparison that was run.
    is_inherited: bool = False  # Its own edit moves no row. What differs is the doing of those upstream.
    subject: str = ""  # A fingerprint of the changes that it is about.
    last_edit: int = 0  # The id of the latest edit to any SQL when it was taken.

    @property
    def is_harmless(self) -> bool:
        """Whether its edit moves no row, and all that lies downstream is known to be as it was."""
        return self.is_inherited or (
            self.table is not None
            and self.table.keeps_values
            and not any(metric.reason or metric.size for metric in self.metrics)
            and all(each.effect and each.effect.keeps_values for each in self.inputs)
        )


class Standing(RankedEnum):
    """What reverting a suspect has shown, likeliest first."""

    CAUSE = "cause"  # It takes back at least half of the move, and not much more than all of it.
    PART = "part"  # It takes back less, or overshoots.
    JOINT = "joint"  # It restores little or nothing alone, but more once the others are reverted.
    UNKNOWN = "unknown"
    SLIGHT = "slight"  # It moves the metric, by under a tenth of the move or in the wrong direction.
    RULED_OUT = "ruled_out"


@dataclass(frozen=True, slots=True)
class Revert:
    """What a metric does when one edit is taken back."""

    standing: Standing
    restores: float | None = None  # The share of the move that it takes back.
    is_in_band: bool | None = None  # None where the metric has no band, as for a restatement.
    reason: str = ""  # Why it is unknown.
    together: tuple[str, ...] = ()  # The models whose edits had to be taken back with it.


@dataclass(frozen=True, slots=True)
class Slice:
    where: tuple[tuple[str, str], ...]  # Each column, with its value as text.
    share: float  # Of the move.


@dataclass(frozen=True, slots=True)
class Slicing:
    """Where a move lies. With neither slices nor a reason, it is spread evenly over the dimensions."""

    slices: tuple[Slice, ...] = ()
    dimensions: tuple[str, ...] = ()  # Those that were searched.
    reason: str = ""  # Why it could not be told.


@dataclass(frozen=True, slots=True)
class Proof:
    """What recomputing a metric has shown of its move."""

    reverts: tuple[tuple[int, Revert], ...] = ()  # By the id of each suspect's change.
    jointly: float | None = None  # The share restored with all that could be reverted, if those are several.
    line: tuple[Reading, ...] = ()  # The metric with its cause reverted, or with all, for the chart.
    slicing: Slicing | None = None
    reason: str = ""  # Why nothing was measured, if nothing was.
    can_retry: bool = False
    subject: str = ""  # A fingerprint of the move that it is about.
    suspects: int = 0  # How many there were.
    periods: int = 0  # How many of the move's it covers.
    again_at: datetime | None = None  # When an episode that goes on is to be proved again.


@dataclass(frozen=True, slots=True)
class Cell:
    """One period of one series in a metric's move. A period without a row counts as 0."""

    series: str
    at: datetime
    actual: float
    expected: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class MetricMove:
    """What is to be explained."""

    cells: tuple[Cell, ...]
    earlier: tuple[Cell, ...] = ()  # The same series' periods from before it began, oldest first.
    is_exact: bool = False  # What was expected is an earlier history, and no forecast.
