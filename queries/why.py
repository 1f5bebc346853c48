"""Why a metric, a model or a table may have moved."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from analysis.errors import HeadwaterError
from analysis.findings import redaction
from analysis.findings.finding import Case, of_kind
from analysis.graph.names import Target
from analysis.incidents.why import Inquiry, Why, with_proxies
from analysis.metrics.facts import EpisodeFacts
from analysis.proxies.facts import ProxyFacts
from ledger import findings
from ledger.features.episodes import episodes
from queries.query import PrivateError, Query, QueryContext


@dataclass(frozen=True)
class WhyQuery(Query[Why]):
    subject: Target | Case[EpisodeFacts]

    def answer(self, context: QueryContext) -> Why:
        records = context.records()
        viewer, find_origin = records.viewer, records.authorship.finder(context.catalog)
        inquiry = Inquiry(context.names.graph, viewer.precedent(context.assessment().precedent), find_origin)
        if isinstance(self.subject, Case):
            if not viewer.may_see(self.subject):
                raise PrivateError
            return inquiry.of_episode(self.subject.finding)
        why = inquiry.of_asset(self.subject)
        with records.database.read() as connection:
            studies = of_kind(findings.of_asset(connection, [why.subject.urn]), ProxyFacts)[-1:]
        if viewer.hidden(studies):
            return replace(why, unknowns=(*why.unknowns, f"{redaction.FINDING} may explain it"))
        return with_proxies(why, studies[0].facts.screened(viewer)) if studies else why


def latest_episode(context: QueryContext, spellings: Sequence[str]) -> Case[EpisodeFacts] | None:
    """Returns the latest episode of the metric or segment that one of these names. None if they name none."""
    records = context.records()
    with records.database.read() as connection:
        found = [case for name in spellings for case in episodes(connection, name, 1)]
    if not found and (metric := records.metric_among(spellings)):
        raise HeadwaterError(
            f"{metric} has had no episode. Ask about its table to see the recent changes upstream."
        )
    return found[0] if found else None
