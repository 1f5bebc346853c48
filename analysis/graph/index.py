"""The graph as arrays, which can be stored and loaded far faster than they are worked out.

Node n has the points 2n, *some* (at least one column is affected), and 2n + 1, *all* (any column may be).
The columns' points follow, node by node. A hop with no column lineage leads from *some* to the next *all*.
A change to a table's rows changes every column, so *all* also stands for its rows, and leads to their counts.
"""

from dataclasses import dataclass
from enum import IntFlag, auto

import numpy as np

from analysis.catalog.links import Adjacency, IntArray

# Raise it when a catalog would give another index than before, as when the SQL analysis answers differently.
INDEX_VERSION = 6


class Link(IntFlag):
    """Why one point leads to another, strongest first."""

    COLUMN = auto()
    TABLE = auto()
    UNRECORDED = auto()  # The SQL computes one from the other, though the hop's recorded lineage omits it.
    PARTITION = auto()
    JOIN = auto()
    FILTER = auto()
    GROUP = auto()
    ORDER = auto()
    ROWS = auto()  # It decides which rows a table has, or is computed from another table's rows.
    FAN_OUT = auto()  # It decides how often an outer join repeats a table's rows.
    UNKNOWN_ROWS = auto()  # From one table's rows to another's, where no SQL says how they are related.
    UNIQUE_JOIN = auto()  # It would fan out, but the joined side is provably unique on the key.
    WHOLE = auto()  # Any edge between assets, for a question that names no column. The catalog holds these.


VALUE = Link.COLUMN | Link.UNRECORDED | Link.PARTITION  # As DataHub's own parser would record them.
INDIRECT = Link.JOIN | Link.FILTER | Link.GROUP | Link.ORDER | Link.UNRECORDED | Link.PARTITION | Link.ROWS
# Followed from a change only. Most joins are on a key that nothing proves, and a question would reach it all.
FROM_CHANGE = Link.FAN_OUT | Link.UNKNOWN_ROWS

ALL_COLUMNS = "*"  # In an edge, a node's *all*, as the empty name is its *some*.


class Cause(IntFlag):
    """Why one point decides another's values or rows, surest first. The first two equal those of `Link`."""

    VALUE = auto()
    TABLE = auto()
    POPULATION = auto()  # Each row of the one table needs a row of the other.
    ROWS = auto()  # It decides in any other way which rows a table has.
    JOIN = auto()
    SUBQUERY = auto()
    UNION = auto()
    FILTER = auto()
    GROUP_OR_ORDER = auto()
    AGGREGATE = auto()  # From here on, it only may decide.
    MATCH = auto()
    UNREAD_SQL = auto()


@dataclass(frozen=True)
class DecidingLinks:
    """What `deciding` adds to the graph in order to follow an attribute."""

    links: IntArray  # Each link's source, target and `Cause`, in turn.
    owners: IntArray  # The node of each extra point.
    paths: list[str]  # What each extra point is: ROWS, REPEATS, KEYS or the path of a field.
    replaced: IntArray  # The columns into which these links replace the graph's, which merge struct fields.
    implied: IntArray  # The graph's links from a struct that only a link from one field implies, as pairs.


@dataclass(frozen=True)
class Index:
    names: list[str]  # Each spelling of a column, once.
    name_of: IntArray  # For each column, its place in `names`.
    first_column: IntArray  # For each node, and one past the last.
    across: Adjacency  # From one node's points to another's.
    within: Adjacency | None  # From one column of a node to another, if any does.
    opaque: IntArray  # The hops with no column lineage, as `pair` numbers them, in order.
    commented_out: IntArray  # The hops that only a comment makes, numbered likewise.
    recorded: IntArray  # The nodes into which a column edge is recorded.
    unreadable: dict[str, str]  # The nodes whose SQL could not be read, and why.
    readings: list[str]  # The keys of the SQL readings that it stood on when it was last built whole.
    deciding: DecidingLinks

    @property
    def size(self) -> int:
        """The number of points."""
        return 2 * (len(self.first_column) - 1) + len(self.name_of)


def pair(sources: IntArray, targets: IntArray) -> IntArray:
    return np.asarray((sources.astype(np.int64) << 32) | targets)
