"""Which models leak, use a restricted attribute or are recalled, and which tables are late."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from analysis.catalog.models import all_models, serving_or_newest
from analysis.catalog.serving import is_model, may_serve, ml_exposures, models_that_may_serve
from analysis.findings.concerns import UPHELD, stands
from analysis.findings.finding import of_kind
from analysis.graph.names import Target
from analysis.graph.reach import BlindSpotReason, reach
from analysis.health import CheckKind
from analysis.health.watched import Watched
from analysis.leakage.facts import LeakageFacts
from analysis.proxies.facts import ProxyFacts
from analysis.recall.facts import RecallFacts
from analysis.status import Reason, Trust, gap, worst_first
from analysis.status.lineage import Upstream, in_use, models_meant
from analysis.status.listing import Listing, Topic
from queries.query import Query, QueryContext
from queries.standing import Checked, Standing, WatchSettings

_HIDES_A_MODEL = (
    BlindSpotReason.NOT_IN_CATALOG,
    BlindSpotReason.DELETED,
    BlindSpotReason.NO_UPSTREAM,
    BlindSpotReason.NO_MODEL,
    BlindSpotReason.NO_LINEAGE_OR_SIGNAL,
)


@dataclass(frozen=True)
class ListQuery(Query[Listing]):
    topic: Topic
    target: Target | None  # None for the whole catalog.
    settings: WatchSettings

    def answer(self, context: QueryContext) -> Listing:
        catalog, target = context.catalog, self.target
        standing = Standing(
            context, self.settings, lambda urn: self.topic is Topic.RESTRICTED and is_model(catalog, urn)
        )
        relation, found = self._late(standing) if self.topic is Topic.LATE else self._of_models(standing)
        gaps = [*map(gap, filter(None, [found.switched_off])), *found.gaps]
        if self.topic is not Topic.RECALLED or of_kind(standing.cases, RecallFacts):
            gaps += standing.mirror_gaps()
        subject = replace(catalog.ref(target.urn), name=target.label(catalog)) if target else None
        relation = relation.format(subject.name) if subject else ""
        entries = worst_first([*found.entries, *found.outside])
        return Listing(self.topic, subject, relation, entries, tuple(gaps), tuple(found.unchecked))

    def _late(self, standing: Standing) -> tuple[str, Checked]:
        context, target, gaps = standing.context, self.target, list[Reason]()
        watched, relation = Watched(context.catalog), ""
        if target is None:
            tables: Sequence[str] = sorted(self.settings.watched(context.names).tables)
        elif (
            watched.is_watchable(node := context.catalog.node(target.urn)) and not watched.table(node).is_view
        ):
            tables = [node]
        else:
            upstream = Upstream(context.names.graph, in_use(context.catalog, target))
            tables, gaps, relation = upstream.tables, list(upstream.gaps()), "upstream of {}"
        if CheckKind.FRESHNESS not in self.settings.checks:
            return relation, Checked(switched_off="Late loads are not checked: health.checks leaves them out")
        tables = [urn for urn in tables if not watched.table(urn).is_view]
        if not (tables or gaps):
            gaps.append(
                gap("No table is watched: none in scope reaches a serving model, a dashboard or a metric")
            )
        health, stale = standing.health(set(tables))
        unwatched = (
            [] if target else ["Tables that are out of scope, or feed no serving model, dashboard or metric"]
        )
        unchecked = [*health.static_note(tables), *unwatched]
        return relation, Checked(list(health.lateness(tables)), [*stale, *gaps], unchecked)

    def _of_models(self, standing: Standing) -> tuple[str, Checked]:
        graph, target, gaps = standing.context.names.graph, self.target, list[Reason]()
        models, relation, meant = self._all(standing), "", []
        if target and (meant := models_meant(graph.catalog, target.urn)):
            relation = "" if meant == [target.urn] else "in {}"
            serving = [model for model in meant if model in models]
            models = serving or meant if self.topic is Topic.RESTRICTED else meant
        elif target:
            walk, relation = reach(graph, target.urn, target.columns), "fed by {}"
            spots = [spot for spot in walk.unseen if spot.reason in _HIDES_A_MODEL]
            if self.topic is not Topic.RECALLED or standing.recalled:
                gaps = [gap(spot.worded(graph.catalog).summary) for spot in spots]
            models = [model for model in models if model in graph and walk.touches(model)]
        if self.topic is Topic.LEAKING:
            found = standing.leaks(models)
        elif self.topic is Topic.RESTRICTED:
            found = standing.restricted(models)
        else:
            found = standing.recalls(models)
            is_told = any(one.trust is Trust.NO for one in found.entries)
            if target and not is_told and (holds := standing.holds(target.urn)):
                return "", Checked(holds)
        unchecked = [*found.unchecked, *([] if meant else self._left_out(standing, models))]
        return relation, found._replace(gaps=[*found.gaps, *gaps], unchecked=unchecked)

    def _all(self, standing: Standing) -> list[str]:
        """Lists the models that the topic's watch covers, and any other with a finding that stands."""
        catalog = standing.context.catalog
        if self.topic is Topic.RECALLED:
            return list(dict.fromkeys([*all_models(catalog), *ml_exposures(catalog), *standing.recalled]))
        kind: str
        if self.topic is Topic.LEAKING:
            models, kind = [*serving_or_newest(catalog), *ml_exposures(catalog)], LeakageFacts.kind
        else:
            models, kind = models_that_may_serve(catalog), ProxyFacts.kind
        cases = (case for case in standing.cases if case.facts.kind == kind and stands(case))
        named = (urn for case in cases for urn in case.facts.puts_in_doubt(case.state in UPHELD))
        return list(dict.fromkeys([*models, *filter(catalog.members, named)]))

    def _left_out(self, standing: Standing, models: Sequence[str]) -> list[str]:
        catalog, asked = standing.context.catalog, set(models)
        is_any = any(model not in asked and not may_serve(catalog, model) for model in all_models(catalog))
        which = "Older versions" if self.topic is Topic.LEAKING else "Versions"
        return [f"{which} that are not serving"] if is_any and self.topic is not Topic.RECALLED else []
