"""How the assets that one question names are connected."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import permutations

from analysis.catalog.catalog import Catalog
from analysis.errors import HeadwaterError
from analysis.graph.connection import Connection, ConnectionVerdict, connection, origins
from analysis.graph.metric_connection import MetricConnection, metric_connection
from analysis.graph.metric_reach import MetricIndex
from analysis.graph.metric_tables import DeclaredMetric
from analysis.graph.names import Target
from analysis.graph.reach import Reach, reach
from queries.query import Query, QueryContext


@dataclass(frozen=True)
class ConnectionsQuery(Query[list[Connection]]):
    """Looks both ways, so that the answer does not hang on which of two names the asker put first."""

    sides: Sequence[Sequence[Target]]  # Nothing is compared with another of its own side.

    def answer(self, context: QueryContext) -> list[Connection]:
        """Returns one connection for each pair: its path, or else the direction that was likelier meant."""
        graph, catalog = context.names.graph, context.catalog

        @cache
        def reach_of(source: Target) -> Reach:
            return reach(graph, source.urn, source.columns)

        def rank(one: Connection) -> tuple[bool, ...]:
            source, end = one.source.urn, one.end.urn
            is_above = reach_of(Target(source)).touches(end) if not one.path else True
            is_table = one.source.is_data
            return (
                bool(one.path),
                is_above,
                is_table,
                bool(catalog.downstreams(source)),
                bool(one.blind_spots),
            )

        pairs: dict[frozenset[Target], list[Connection]] = {}
        for sources, ends in permutations(self.sides, 2):
            for source, end in ((source, end) for source in sources for end in ends):
                if catalog.node(source.urn) != catalog.node(end.urn):
                    found = _between(catalog, reach_of, source, end)
                    pairs.setdefault(frozenset((source, end)), []).append(found)
        best = (max(both, key=rank) for both in pairs.values())
        return sorted(best, key=lambda one: (not one.path, bool(one.doubt), not one.blind_spots))


@dataclass(frozen=True)
class PathQuery(Query[tuple[Connection, Connection]]):
    """Whether the source reaches the end, for an asker whose order of names can be relied on."""

    source: Target
    end: Target

    def answer(self, context: QueryContext) -> tuple[Connection, Connection]:
        """Returns the connection that was asked about, and the one in the other direction."""
        graph, catalog, source, end = context.names.graph, context.catalog, self.source, self.end
        are_two_columns = source.column and end.column and source.column != end.column
        if catalog.node(source.urn) == catalog.node(end.urn) and not are_two_columns:
            raise HeadwaterError(f"Both names mean {catalog.name(end.urn)}. Name two assets, or two columns.")

        def reach_of(origin: Target) -> Reach:
            return reach(graph, origin.urn, origin.columns)

        return _between(catalog, reach_of, source, end), _between(catalog, reach_of, end, source)


@dataclass(frozen=True)
class MetricPathQuery(Query[list[MetricConnection]]):
    """Whether each source reaches each metric, the surest first. A metric itself reaches nothing."""

    sources: Sequence[Target]
    metrics: Sequence[DeclaredMetric]

    def answer(self, context: QueryContext) -> list[MetricConnection]:
        graph, index, found = context.names.graph, MetricIndex(context.names, self.metrics), []
        for source in self.sources:
            walks = [reach(graph, origin.urn, origin.columns) for origin in origins(graph.catalog, source)]
            for metric in self.metrics:
                each = (metric_connection(walk, source, metric.name, index) for walk in walks)
                found.append(min(each, key=_sureness))
        return sorted(found, key=_sureness)


def _sureness(one: Connection | MetricConnection) -> int:
    return list(ConnectionVerdict).index(one.verdict)


def _between(
    catalog: Catalog, reach_of: Callable[[Target], Reach], source: Target, end: Target
) -> Connection:
    starts = (origin for origin in origins(catalog, source) if origin == source or origin.urn != end.urn)
    found = (connection(reach_of(origin), origin, end) for origin in starts)
    return replace(min(found, key=_sureness), source=source)
