"""Where an asset, a column or a metric comes from, and how it is computed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from analysis.catalog.assets import PathStep
from analysis.graph.computations import Computation, computations
from analysis.graph.metric_reach import why_unplaced
from analysis.graph.metric_reads import MetricRead, reads_of
from analysis.graph.metric_tables import MetricTables, metric_tables
from analysis.graph.names import Target
from analysis.graph.reach import BlindSpot, BlindSpotReason
from analysis.graph.sources import Sources
from analysis.graph.upstream import ancestry, metric_ancestry
from analysis.wording import listed
from queries.query import Query, QueryContext
from queries.subjects import Subject

MAX_COMPUTATIONS = 50


@dataclass(frozen=True)
class UpstreamQuery(Query[Sources]):
    subject: Subject
    max_computations: int = MAX_COMPUTATIONS  # With 0, no SQL of the catalog is parsed.

    def answer(self, context: QueryContext) -> Sources:
        graph, catalog, subject = context.names.graph, context.catalog, self.subject
        if isinstance(subject, Target):
            above, spots = ancestry(graph, subject), []
            asked = [PathStep(catalog.node(subject.urn), name) for name in subject.columns]
            # A table with no schema may have the column, though the graph does not.
            columns = above.columns or [step for step in asked if catalog.upstreams(step.urn)]
        else:
            placed = metric_tables(context.names, subject)
            reads = reads_of(graph, placed)
            above, spots = metric_ancestry(graph, reads), list(_of_metric(placed, reads))
            columns = above.columns
        computed = computations(catalog, columns[: self.max_computations])
        told = {spot.urn for spot in above.blind_spots if spot.reason is BlindSpotReason.NOT_IN_CATALOG}
        spots += [*above.blind_spots, *(one for one in _unlinked(context, computed) if one.urn not in told)]
        return Sources(above, computed, len(columns), tuple(dict.fromkeys(spots)))


def _of_metric(placed: MetricTables, reads: Sequence[MetricRead]) -> Iterator[BlindSpot]:
    doubts = [why_unplaced(placed), *(read.doubt or read.open_because for read in reads)]
    for why in filter(None, doubts):
        summary = f"What the metric {placed.metric.name} reads is not fully known: {why}"
        yield BlindSpot(next(iter(placed.nodes), ""), BlindSpotReason.NO_UPSTREAM, summary)


def _unlinked(context: QueryContext, computed: Sequence[Computation]) -> Iterator[BlindSpot]:
    for each in computed:
        if tables := each.formula.unlinked:
            summary = (
                f"The SQL of {context.catalog.name(each.urn)} reads {listed(tables)}, which its lineage lacks"
            )
            yield BlindSpot(each.urn, BlindSpotReason.NOT_IN_CATALOG, summary)
