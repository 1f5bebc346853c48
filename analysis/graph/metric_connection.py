"""Whether a table or a column reaches one declared metric."""

from dataclasses import dataclass

from analysis.catalog.assets import PathStep
from analysis.graph.connection import ConnectionVerdict, connection
from analysis.graph.metric_reach import MetricIndex
from analysis.graph.names import Target
from analysis.graph.reach import Reach


@dataclass(frozen=True, slots=True)
class MetricConnection:
    """A `Connection` whose end is a metric's name. Its path stops at the table that the metric reads."""

    source: Target
    end: str
    path: tuple[PathStep, ...] = ()
    how: str = ""
    doubt: str = ""
    blind_spots: tuple[str, ...] = ()

    @property
    def verdict(self) -> ConnectionVerdict:
        return ConnectionVerdict.of(self.path, self.doubt, self.blind_spots)


def metric_connection(reach: Reach, source: Target, metric: str, index: MetricIndex) -> MetricConnection:
    if hit := next((hit for hit in index.reached(reach, with_unused=True) if hit.name == metric), None):
        return MetricConnection(source, metric, hit.path, hit.how, hit.doubt)
    tables = (node for placed in index.placed if placed.metric.name == metric for node in placed.nodes)
    gaps = [spot for table in tables for spot in connection(reach, source, Target(table)).blind_spots]
    spots = filter(None, [index.blind_spots().get(metric), *gaps])
    return MetricConnection(source, metric, blind_spots=tuple(dict.fromkeys(spots)))
