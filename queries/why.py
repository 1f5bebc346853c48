"""Why a metric, a model or a table may have moved."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from analysis.clone.nodes import NOT_FOLLOWED
from analysis.errors import HeadwaterError
from analysis.findings import redaction
from analysis.findings.finding import Case, Finding
from analysis.graph.names import Target
from analysis.incidents.why import Inquiry, Why, with_proxies, with_unseen_edits
from analysis.metrics.facts import EpisodeFacts
from analysis.proxies.facts import ProxyFacts
from ledger import findings, tables
from ledger.features import clone
from ledger.features.episodes import episodes
from queries.query import PrivateError, Query, QueryContext
from queries.records import ConcernsQuery

_LARGEST = 5


@dataclass(frozen=True)
class WhyQuery(Query[Why]):
    subject: Target | Case[EpisodeFacts]
    names_segments: bool = True  # Not for a language model, since their names are cells.

    def answer(self, context: QueryContext) -> Why:
        why = self._suspects(context)
        return with_blind_spots(replace(why, faults=context.records().viewer.faults(why.faults)), context)

    def _suspects(self, context: QueryContext) -> Why:
        records = context.records()
        viewer, find_origin = records.viewer, records.authorship.finder(context.catalog)
        known = context.assessment()
        inquiry = Inquiry(
            context.names.graph, viewer.precedent(known.precedent), find_origin, faults=known.faults
        )
        if isinstance(self.subject, Case):
            if not viewer.may_see(self.subject):
                raise PrivateError
            return self._of_episode(inquiry, self.subject.finding)
        why = inquiry.of_asset(self.subject)
        why = replace(why, concerns=tuple(ConcernsQuery(self.subject.urn).answer(context)))
        with records.database.read() as connection:
            studies = findings.where(connection, ProxyFacts, tables.findings.c.asset == why.subject.urn)[-1:]
        if viewer.hidden(studies):
            return replace(why, unknowns=(*why.unknowns, f"{redaction.FINDING} may explain it"))
        return with_proxies(why, studies[0].facts.screened(viewer)) if studies else why

    def _of_episode(self, inquiry: Inquiry, finding: Finding[EpisodeFacts]) -> Why:
        facts = finding.facts
        title = finding.title if self.names_segments else facts.movement_without_cells()
        why = inquiry.of_episode(replace(finding, title=title))
        if not facts.breakdown:
            return why
        largest = facts.breakdown.lines(_LARGEST) if self.names_segments else []
        return replace(why, moved=(f"{title}, from {facts.started_at:%Y-%m-%d %H:%M} UTC", *largest))


def with_blind_spots(why: Why, context: QueryContext) -> Why:
    """Names the Python models, seeds and uncompiled models upstream whose edits no clone is showing."""
    records = context.records()
    if records.authorship.git is None:
        return with_unseen_edits(why, context.catalog)
    held = records.database.query(clone.followed_projects)
    return with_unseen_edits(why, context.catalog, held, NOT_FOLLOWED)


def latest_episode(context: QueryContext, spellings: Sequence[str]) -> Case[EpisodeFacts] | None:
    """Returns the latest episode of the metric or segment that one of these names. None if they name none."""
    records = context.records()
    metric = records.metric_among(spellings)
    with records.database.read() as connection:
        names = [metric if name.casefold() == metric.casefold() else name for name in spellings]
        found = [_narrowed(case, name) for name in names for case in episodes(connection, name, 1)]
    if metric and not found:
        raise HeadwaterError(
            f"{metric} has had no episode. Ask about its table to see the recent changes upstream."
        )
    return found[0] if found else None


def _narrowed(case: Case[EpisodeFacts], name: str) -> Case[EpisodeFacts]:
    """Leaves only the segment of that name, if the finding has it among others."""
    move = next((move for move in case.facts.moves if move.metric.name.casefold() == name.casefold()), None)
    if not (move and case.facts.breakdown):
        return case
    facts = replace(case.facts, metric=move.metric, episode=move.episode, breakdown=None)
    facts = replace(facts, proof=None)  # It is of all the segments together.
    return replace(case, finding=replace(case.finding, title=facts.movement(), facts=facts))
