"""What is on record: the models most at risk, an asset's history, and the findings that had no card."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.evidence.risk import Ranked, rank_models
from analysis.findings.concerns import Concern, concerns
from analysis.findings.finding import Case
from analysis.findings.overview import Moment, timeline
from ledger import findings, history, outbox, routing, standing
from ledger.features import restatements
from ledger.features.episodes import episodes
from queries.query import Query, QueryContext

_MOST_EPISODES = 200


@dataclass(frozen=True)
class RiskQuery(Query[list[Ranked]]):
    def answer(self, context: QueryContext) -> list[Ranked]:
        records = context.records()
        cases = records.database.query(standing.for_risk, context.now, records.context_loader.evidence)
        precedent = records.viewer.precedent(context.assessment().precedent)
        return rank_models(context.names.graph, precedent, records.viewer.listed(cases))


@dataclass(frozen=True)
class ConcernsQuery(Query[list[Concern]]):
    """The findings that put an asset in doubt now. A model's group has those of its versions."""

    urn: str

    def answer(self, context: QueryContext) -> list[Concern]:
        records, catalog = context.records(), context.catalog
        cases = records.viewer.listed(records.database.query(standing.load))
        doubts = concerns(context.names.graph, cases)
        found = [*doubts[catalog.node(self.urn)]]
        if urns.entity_type(self.urn) == AssetType.MODEL_GROUP:
            for version in catalog.upstreams(self.urn, AssetType.MODEL):
                name = catalog.name(version)
                found += (replace(one, summary=f"{name}: {one.summary}") for one in doubts[version])
        return sorted(found, key=lambda one: one.severity.rank)


@dataclass(frozen=True)
class HistoryQuery(Query[list[Moment]]):
    urn: str

    def answer(self, context: QueryContext) -> list[Moment]:
        records, catalog = context.records(), context.catalog
        with records.database.read() as connection:
            cases = findings.of_asset(connection, catalog.twins(self.urn))
            changes, incidents = history.of_asset(connection, catalog.twins(self.urn))
        viewer = records.viewer
        return timeline(
            catalog, self.urn, viewer.changes(changes), viewer.listed(cases), viewer.incidents(incidents)
        )


@dataclass(frozen=True)
class MetricHistoryQuery(Query[list[Moment]]):
    """A metric's episodes and restatements."""

    metric: str

    def answer(self, context: QueryContext) -> list[Moment]:
        records = context.records()
        with records.database.read() as connection:
            cases: list[Case] = [*episodes(connection, self.metric, _MOST_EPISODES)]
            cases += restatements.of_metric(connection, self.metric)
        return timeline(context.catalog, "", [], records.viewer.listed(cases), [])


@dataclass(frozen=True)
class Unposted:
    cases: Sequence[Case]  # The latest first.
    total: int
    errors: dict[int, str]  # Slack's last word on those that it has not taken.


@dataclass(frozen=True)
class UnpostedQuery(Query[Unposted]):
    """Lists the findings without a card: of an asset's twins, of a metric, or with neither of everything."""

    twins: Sequence[str]
    metric: str
    most: int

    def answer(self, context: QueryContext) -> Unposted:
        records = context.records()
        with records.database.read() as connection:
            cases, total = routing.unposted(connection, self.twins, self.metric, self.most)
            errors = outbox.refusals(connection, cases)
        return Unposted(records.viewer.listed(cases), total, errors)
