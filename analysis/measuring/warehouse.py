"""What measuring needs of a warehouse, and of a metric that is computed in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple, Protocol

from analysis.metrics import Series
from analysis.metrics.buckets import BucketTiming


class ValueKind(Enum):
    EXACT = auto()  # Integers and decimals.
    FLOAT = auto()
    TEXT = auto()  # Enums too.
    BOOLEAN = auto()
    TIME = auto()  # Dates, times and timestamps.
    OTHER = auto()  # JSON, arrays, structs, bytes and whatever is not known. It is compared as text.


class ResultColumn(NamedTuple):
    name: str
    type: str  # In the driver's words. It only tells whether two columns have the same type.
    kind: ValueKind


class Defaults(NamedTuple):
    """Where the connection looks for a table whose name is not given in full."""

    database: str
    schemas: tuple[str, ...]


@dataclass(frozen=True)
class Permissions:
    """What the settings let catalog SQL use."""

    schemas: tuple[
        str, ...
    ] = ()  # `schema` or `database.schema`, with * and ?. Empty is all but the system's.
    functions: frozenset[str] = frozenset()  # In lower case, besides the dialect's allow-list.


class Warehouse(Protocol):
    """A read-only connection. Each call is bounded in time, and raises WarehouseError if it fails."""

    @property
    def dialect(self) -> str:
        """Its name in sqlglot."""

    @property
    def permissions(self) -> Permissions: ...

    @property
    def defaults(self) -> Defaults: ...

    def columns(self, sql: str) -> list[ResultColumn]:
        """Binds a query that ends in LIMIT 0, and so reads nothing, for the columns of its result."""

    def views(self) -> set[str]:
        """Lists its views as `schema.name` in lower case, if the engine can tell that cheaply."""

    def rows(self, sql: str, most: int, timezone: str = "UTC") -> Sequence[Sequence[object]]:
        """Runs a query of aggregates. More than `most` rows are an error."""


@dataclass(frozen=True)
class MetricQuery:
    name: str
    asset: str
    sql: str  # Empty for a metric that is read from a file.
    # Runs other SQL in its place, in the warehouse, and names the series alike. No rows give no series.
    read: Callable[[str], list[Series]]
    unit: str = ""
    timing: BucketTiming = field(default_factory=BucketTiming)
    dimensions: tuple[str, ...] = ()
    time_column: str | None = None
    segment_column: str | None = None
    screens_dimensions: bool = False  # No person chose them, so each must prove fit to be shown.
