"""Why a metric's history was restated, and which of a metric's findings `why` is about."""

from collections.abc import Sequence
from dataclasses import dataclass

from analysis.findings import State
from analysis.findings.finding import Case
from analysis.incidents.suspects import rank
from analysis.incidents.why import Why, with_proof
from analysis.restatements.facts import RestatementFacts
from ledger.features import restatements
from ledger.features.episodes import episodes
from queries.query import PrivateError, Query, QueryContext
from queries.why import WhyQuery, latest_episode, with_blind_spots

_LARGEST = 5


@dataclass(frozen=True)
class WhyRestatedQuery(Query[Why]):
    case: Case[RestatementFacts]
    names_segments: bool = True  # Their names are cells, which no language model is told.

    def answer(self, context: QueryContext) -> Why:
        case, facts, graph = self.case, self.case.facts, context.names.graph
        viewer = context.records().viewer
        if not viewer.may_see(case):
            raise PrivateError
        moved = [f"{case.finding.title}, for {facts.dates}, seen at {facts.seen_at:%Y-%m-%d %H:%M} UTC"]
        for segment in facts.restatement.segments[:_LARGEST]:
            moved.append(f"{segment.name if self.names_segments else 'A segment'}: {segment.in_words}")
        if facts.repaired_at or case.state is State.WITHDRAWN:
            moved.append("Repaired since" if facts.repaired_at else f"Withdrawn since: {case.note}")
        if facts.asset.urn not in graph:
            return Why(facts.asset, tuple(moved), (), (f"{facts.asset.name} is not in the catalog",))
        precedent = viewer.precedent(context.assessment().precedent)
        suspects = rank(graph, facts.ends(graph), precedent, facts.window)
        why = Why(
            facts.asset, tuple(moved), tuple(suspects), move=facts.move, faults=viewer.faults(facts.faults)
        )
        return with_blind_spots(with_proof(why, facts.proof), context)


def why_of_metric(
    context: QueryContext, spellings: Sequence[str], names_segments: bool = True
) -> Query[Why] | None:
    """Asks about the latest episode or restatement of what one of these names. None if no metric."""
    records = context.records()
    if metric := records.metric_among(spellings):
        with records.database.read() as connection:
            restated, moved = restatements.of_metric(connection, metric)[-1:], episodes(connection, metric, 1)
        if restated and all(_standing(case) < _standing(restated[0]) for case in moved):
            return WhyRestatedQuery(restated[0], names_segments)
    episode = latest_episode(context, spellings)
    return WhyQuery(episode, names_segments) if episode else None


def _standing(case: Case) -> tuple[bool, int]:
    """Orders findings so that one which is still going on comes after one that is over, then by age."""
    return (case.state is State.OPEN or case.is_ongoing) and not case.facts.hints.has_recovered, case.id
