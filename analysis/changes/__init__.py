"""A change to one asset, in words. `analysis.changes.diff` finds them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from analysis.findings import RankedEnum


class Kind(RankedEnum):
    """In the order in which a card lists changes of equal severity."""

    ASSET_REMOVED = "asset_removed"
    COLUMN_REMOVED = "column_removed"
    COLUMN_RENAMED = "column_renamed"
    QUERY_BROKEN = "query_broken"  # It no longer fits its tables, and cannot run.
    THRESHOLD_CHANGED = "threshold_changed"
    FILTER_CHANGED = "filter_changed"
    JOIN_CHANGED = "join_changed"
    GROUPING_CHANGED = "grouping_changed"
    SEED_CHANGED = "seed_changed"
    COLUMN_REWIRED = "column_rewired"
    EXPRESSION_CHANGED = "expression_changed"
    COLUMN_RETYPED = "column_retyped"
    SQL_CHANGED = "sql_changed"
    PYTHON_CHANGED = "python_changed"
    MACRO_CHANGED = "macro_changed"  # Or a var or package, of a model whose compiled SQL is not known.
    METRIC_CHANGED = "metric_changed"  # How dbt computes a metric from this table.
    INPUTS_CHANGED = "inputs_changed"
    UPSTREAM_REMOVED = "upstream_removed"
    SERVING_CHANGED = "serving_changed"
    COLUMN_ADDED = "column_added"
    UPSTREAM_ADDED = "upstream_added"
    LOGIC_MOVED = "logic_moved"  # Between models, with the same result.
    ASSET_ADDED = "asset_added"
    OWNER_CHANGED = "owner_changed"
    TAG_CHANGED = "tag_changed"

    @property
    def breaks(self) -> bool:
        """Whether it takes away something that a reader may name."""
        return self in (Kind.ASSET_REMOVED, Kind.COLUMN_REMOVED, Kind.COLUMN_RENAMED)

    @property
    def adds(self) -> bool:
        """Whether it only adds, so that what was there before is as it was."""
        return self in (Kind.COLUMN_ADDED, Kind.UPSTREAM_ADDED, Kind.SERVING_CHANGED)

    @property
    def alters_values(self) -> bool:
        """Whether it is known to compute values or choose rows in another way, rather than that it might."""
        return Kind.THRESHOLD_CHANGED.rank <= self.rank <= Kind.EXPRESSION_CHANGED.rank

    @property
    def is_only_in_git(self) -> bool:
        return self in (Kind.SEED_CHANGED, Kind.PYTHON_CHANGED, Kind.MACRO_CHANGED)

    @property
    def opposite(self) -> "Kind":
        """The kind of change that takes one of this kind back."""
        return _INVERSE.get(self, self)

    @property
    def moves_data(self) -> bool:
        return self not in (Kind.LOGIC_MOVED, Kind.ASSET_ADDED, Kind.OWNER_CHANGED, Kind.TAG_CHANGED)


_OPPOSITES = (
    (Kind.ASSET_ADDED, Kind.ASSET_REMOVED),
    (Kind.COLUMN_ADDED, Kind.COLUMN_REMOVED),
    (Kind.UPSTREAM_ADDED, Kind.UPSTREAM_REMOVED),
)
_INVERSE = {**dict(_OPPOSITES), **{b: a for a, b in _OPPOSITES}}


@dataclass(frozen=True, slots=True)
class Change:
    urn: str
    kind: Kind
    column: str | None
    before: str | None
    after: str | None
    summary: str
    affected: tuple[str, ...] = ()  # The columns whose values can differ, or that are gone. Empty means any.
    unreadable: str = ""  # Why its SQL could not be read.
    baseline: str = field(default="", compare=False)  # For an edit to SQL, the key of the SQL before it.
    data_type: str = field(default="", compare=False)  # Of a column that a schema has lost or gained.
    since: str = field(default="", compare=False)  # For an edit read from git, the commit before it.
    moves_rows: bool = field(default=False, compare=False)  # Which rows there are, or how many, can differ.
    gains_key: bool = field(default=False, compare=False)  # It is provably unique on other columns now.
    through: tuple[str, ...] = field(default=(), compare=False)  # The models it was compared through.
    spared: tuple[str, ...] = field(default=(), compare=False)  # The readers that were compared through it.

    def undoes(self, earlier: "Change") -> bool:
        """Whether it takes the earlier one back. Two edits that show no values cannot be told to."""
        return (
            (self.kind is not earlier.kind or self.before != self.after)
            and self.kind is earlier.kind.opposite
            and self.is_at_place_of(earlier)
            and (self.before, self.after) == (earlier.after, earlier.before)
        )

    def supersedes(self, earlier: "Change") -> bool:
        """Whether it moves on from where the earlier one left the same thing."""
        continues = self.before is not None and self.before == earlier.after
        return self.kind is earlier.kind and self.is_at_place_of(earlier) and continues

    def is_at_place_of(self, earlier: "Change") -> bool:
        same_column = (self.column or "").casefold() == (earlier.column or "").casefold()
        return self.urn == earlier.urn and (same_column or self.kind is Kind.COLUMN_RENAMED)


def untold(changes: Iterable[Change], history: Iterable[Change]) -> list[Change]:
    """Leaves out a schema that only catches up with what the table's SQL showed at an earlier sweep."""
    last_known = {place: present for past in history for place, present in _presence(past).items()}
    return [c for c in changes if not (told := _presence(c).items()) or not told <= last_known.items()]


def _presence(change: Change) -> dict[tuple[str, str], bool]:
    columns: Sequence[str | None] = [change.column] if change.column else change.affected
    names = {
        Kind.COLUMN_ADDED: dict.fromkeys(columns, True),
        Kind.COLUMN_REMOVED: dict.fromkeys(columns, False),
        Kind.COLUMN_RENAMED: {change.before: False, change.after: True},
    }.get(change.kind, {})
    return {(change.urn, (name or "").casefold()): present for name, present in names.items()}
