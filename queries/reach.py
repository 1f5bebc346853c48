"""What a table or a column reaches downstream."""

from dataclasses import dataclass

from analysis.graph.names import Target
from analysis.graph.reach import Reach, reach
from analysis.policy.exposure import ExposureReport, find_exposures
from analysis.policy.scope import Policy
from queries.query import Query, QueryContext


@dataclass(frozen=True)
class ReachQuery(Query[Reach]):
    target: Target

    def answer(self, context: QueryContext) -> Reach:
        return reach(context.names.graph, self.target.urn, self.target.columns)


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
