"""A short overview of one asset or metric, made of the other queries' verdicts."""

from dataclasses import dataclass

from analysis.findings.overview import Happening
from analysis.graph.names import Target
from analysis.graph.ownership import Ownership
from analysis.profile import Profile
from queries.owners import DirectOwnersQuery
from queries.query import Query, QueryContext
from queries.reach import ReachQuery
from queries.records import HistoryQuery
from queries.standing import WatchSettings
from queries.status import MetricStatusQuery, StatusQuery
from queries.subjects import Subject
from queries.upstream import UpstreamQuery


@dataclass(frozen=True)
class ProfileQuery(Query[Profile]):
    subject: Subject
    settings: WatchSettings

    def answer(self, context: QueryContext) -> Profile:
        subject, records = self.subject, context.records()
        owned = Ownership(DirectOwnersQuery(subject).answer(context), {}, []).verdict
        sources = UpstreamQuery(subject, max_computations=0).answer(context).verdict
        if not isinstance(subject, Target):
            metric = MetricStatusQuery(subject.name, self.settings).answer(context)
            return Profile(metric.status, owned, sources, reading=metric.summary)
        status = StatusQuery(subject, self.settings).answer(context)
        found = ReachQuery(subject, records.context_loader.metrics, records.viewer.may_see_metric).answer(
            context
        )
        changes = [one for one in HistoryQuery(subject.urn).answer(context) if one.kind is Happening.CHANGE]
        last = changes[-1] if changes else None
        return Profile(status, owned, sources, found.impact(kept=1), found.metrics.total, last)
