"""Who owns an asset or a metric, and who owns what it reaches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from analysis.catalog import urns
from analysis.catalog.assets import AssetType, Ref
from analysis.catalog.models import versions
from analysis.graph.connection import origins
from analysis.graph.metric_reach import MetricHit, surest
from analysis.graph.metric_tables import DeclaredMetric, metric_tables
from analysis.graph.names import Target
from analysis.graph.ownership import METRIC, Affected, Owner, Ownership, affected_by, grouped, owners_of
from queries.query import Query, QueryContext
from queries.reach import ReachQuery
from queries.subjects import Subject


@dataclass(frozen=True)
class DirectOwnersQuery(Query[tuple[Owner, ...]]):
    """Its own owners, with no walk. A metric's are its asset's, and a group's include its versions'."""

    subject: Subject

    def answer(self, context: QueryContext) -> tuple[Owner, ...]:
        catalog, subject = context.catalog, self.subject
        if not isinstance(subject, Target):
            return owners_of(catalog, (asset.urn for asset in metric_tables(context.names, subject).assets))
        is_group = urns.entity_type(subject.urn) == AssetType.MODEL_GROUP
        newest_first = reversed(versions(catalog, subject.urn)) if is_group else ()
        return owners_of(catalog, [subject.urn, *newest_first])


@dataclass(frozen=True)
class OwnersQuery(Query[Ownership]):
    subject: Subject
    metrics: Sequence[DeclaredMetric] = ()
    may_see_metric: Callable[[str], bool] = lambda _: True

    def answer(self, context: QueryContext) -> Ownership:
        owners = DirectOwnersQuery(self.subject).answer(context)
        if not isinstance(self.subject, Target):
            return Ownership(owners, {}, [])
        reaches = [
            ReachQuery(origin, self.metrics, self.may_see_metric).answer(context)
            for origin in origins(context.catalog, self.subject)
        ]
        assets = {item.asset.urn: item for found in reaches for item in affected_by(found.assets)}
        assets.pop(self.subject.urn, None)
        declared = {metric.name: metric for metric in self.metrics}

        def of_metric(hit: MetricHit) -> Affected:
            theirs = DirectOwnersQuery(declared.get(hit.name) or Target(hit.table)).answer(context)
            return Affected(Ref("", hit.name), METRIC, not hit.doubt, theirs)

        metrics = map(of_metric, surest(hit for found in reaches for hit in found.metrics.hits))
        spots = [
            *(spot.summary for found in reaches for spot in found.assets.blind_spots),
            *(summary for found in reaches for summary in found.metrics.blind_spots),
        ]
        hidden = max(found.metrics.hidden for found in reaches)
        return Ownership(owners, *grouped([*assets.values(), *metrics]), hidden, tuple(dict.fromkeys(spots)))
