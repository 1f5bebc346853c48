"""The graph as arrays, which can be stored and loaded far faster than they are worked out.

Node n has the points 2n, *some* (at least one column is affected), and 2n + 1, *all* (any column may be).
The columns' points follow, node by node. A hop with no column lineage leads from *some* to the next *all*.
"""

from dataclasses import dataclass
from enum import IntFlag, auto

import numpy as np

from analysis.catalog.links import Adjacency, IntArray

# Raise it when a catalog would give another index than before, as when the SQL analysis answers differently.
INDEX_VERSION = 3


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
    WHOLE = auto()  # Any edge between assets, for a question that names no column. The catalog holds these.


VALUE = Link.COLUMN | Link.UNRECORDED | Link.PARTITION  # As DataHub's own parser would record them.
INDIRECT = Link.JOIN | Link.FILTER | Link.GROUP | Link.ORDER | Link.UNRECORDED | Link.PARTITION


@dataclass(frozen=True)
class Index:
    names: list[str]  # Each spelling of a column, once.
    name_of: IntArray  # For each column, its place in `names`.
    first_column: IntArray  # For each node, and one past the last.
    across: Adjacency  # From one node's points to another's.
    within: Adjacency | None  # From one column of a node to another, if any does.
    opaque: IntArray  # The hops with no column lineage, as `pair` numbers them, in order.
    recorded: IntArray  # The nodes into which a column edge is recorded.
    unreadable: dict[str, str]  # The nodes whose SQL could not be read, and why.
    readings: list[str]  # The keys of the SQL readings that it stands on.


def pair(sources: IntArray, targets: IntArray) -> IntArray:
    return np.asarray((sources.astype(np.int64) << 32) | targets)
