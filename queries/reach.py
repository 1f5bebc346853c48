"""What a table or a column reaches downstream."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from analysis.graph.impact import MAX_LISTED, Impact, summarise
from analysis.graph.metric_reach import MetricIndex, ReachedMetrics
from analysis.graph.metric_tables import DeclaredMetric
from analysis.graph.names import Target
from analysis.graph.reach import Reach, reach
from analysis.policy.exposure import ExposureReport, find_exposures
from analysis.policy.scope import Policy
from queries.query import Query, QueryContext

_HIDDEN_SPOT = "What reaches a metric that you may not see is not fully known"


@dataclass(frozen=True)
class Downstream:
    assets: Reach
    metrics: ReachedMetrics

    def impact(self, kept: int = MAX_LISTED) -> Impact:
        found = summarise(self.assets.graph.catalog, self.assets, kept=kept)
        spots = (*found.blind_spots, *self.metrics.blind_spots)
        total = found.blind_total + len(self.metrics.blind_spots)
        return replace(found, blind_spots=spots[:kept], blind_total=total)


@dataclass(frozen=True)
class ReachQuery(Query[Downstream]):
    target: Target
    metrics: Sequence[DeclaredMetric] = ()
    may_see_metric: Callable[[str], bool] = lambda _: True

    def answer(self, context: QueryContext) -> Downstream:
        reached = reach(context.names.graph, self.target.urn, self.target.columns)
        index = MetricIndex(context.names, self.metrics)
        hits = index.reached(reached, with_unused=True)
        shown = tuple(hit for hit in hits if self.may_see_metric(hit.name))
        listed = {hit.name for hit in hits}
        spots = (
            sentence if self.may_see_metric(name) else _HIDDEN_SPOT
            for name, sentence in index.blind_spots().items()
            if name not in listed
        )
        return Downstream(reached, ReachedMetrics(shown, len(hits) - len(shown), tuple(dict.fromkeys(spots))))


@dataclass(frozen=True)
class PolicyQuery(Query[ExposureReport]):
    """Which restricted attributes it takes to serving models."""

    target: Target
    policy: Policy

    @property
    def packs(self) -> list[str]:
        return list(dict.fromkeys(use.pack.name for use in self.policy.uses))

    def answer(self, context: QueryContext) -> ExposureReport:
        return find_exposures(context.names.graph, self.policy, self.target)
