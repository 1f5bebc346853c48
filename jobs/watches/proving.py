"""Proves what moved a metric, from the readings and the edits that are stored."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from analysis.findings.finding import Case, of_kind
from analysis.incidents.suspects import rank
from analysis.measuring import MetricMove, Proof, Standing, moves
from analysis.measuring.explaining import Explainer
from analysis.measuring.sensitive import Sensitive
from analysis.measuring.verdicts import is_explained
from analysis.measuring.warehouse import MetricQuery, Warehouse
from analysis.metrics.assess import reassess_episode
from analysis.metrics.facts import EpisodeFacts
from analysis.restatements.assess import reassess_restatement
from analysis.restatements.facts import RestatementFacts
from jobs.watch import Round, Update
from jobs.watches.episodes import charted_series
from jobs.watches.incidents import revised_candidate
from ledger import staging
from ledger.features import measuring, restatements
from ledger.features import metrics as readings

MetricCase = Case[EpisodeFacts] | Case[RestatementFacts]


@dataclass(frozen=True)
class Proving:
    current: Round
    warehouse: Warehouse
    metrics: Mapping[str, MetricQuery]
    sensitive: Sensitive
    max_suspects: int

    def prove(self, case: MetricCase) -> Proof:
        facts, graph, precedent = case.facts, self.current.snapshot.graph, self.current.context.precedent
        metric = self.metrics.get(self._metric_name(facts))
        if metric is None or not metric.sql or facts.asset.urn not in graph:
            return Proof()  # There is nothing to compute again, and so nothing to say.
        move = self._move(case)
        if not move.cells:
            return Proof(reason="the readings of its move are no longer stored")
        suspects = rank(graph, facts.ends(graph), precedent, facts.window)
        numbers = {suspect.change_id for suspect in suspects}
        deploys = {past.id: past.deploy for past in precedent.changes if past.id in numbers}
        history = self.current.database.query(measuring.edits_since, set(deploys.values()))
        about = (self.sensitive, metric, suspects, deploys, history, self.max_suspects)
        proof, values = Explainer(graph.catalog, self.warehouse, *about).explain(move)
        if isinstance(facts, RestatementFacts):
            return replace(proof, line=moves.restated_line(values, facts))
        periods = len({cell.at for cell in move.cells})
        is_open = not is_explained(proof) or any(r.standing is Standing.RULED_OUT for _, r in proof.reverts)
        goes_on = is_open and facts.ended_at is None and periods < moves.MOST_PERIODS
        line = moves.episode_line(values, self.current.database.query(charted_series, facts))
        # What holds of its first day need not hold of its third, so it is tried whenever it has doubled.
        again_at = self.current.now + periods * facts.metric.step if goes_on else None
        return replace(proof, line=line, periods=periods, again_at=again_at)

    def _metric_name(self, facts: EpisodeFacts | RestatementFacts) -> str:
        if isinstance(facts, RestatementFacts):
            return facts.metric
        return self.current.database.query(readings.position, facts.metric.name).metric

    def _move(self, case: MetricCase) -> MetricMove:
        facts = case.facts
        staging.write_owed(self.current.database)
        with self.current.database.read() as connection:
            if isinstance(facts, EpisodeFacts):
                most, points = moves.MOST_PERIODS + moves.EARLIER_PERIODS + 1, {}
                for move in facts.moves:
                    until = move.onset + moves.MOST_PERIODS * move.metric.step
                    points[move.metric.name] = readings.points(connection, move.metric.name, until, most)
                return moves.of_episodes(facts.moves, points)
            if history := restatements.accepted(connection, case.finding.key):
                return moves.of_restatement(
                    history, {n: readings.load(connection, n) for n in history.values}
                )
        return MetricMove(())


def with_proof(current: Round, seen: MetricCase, case: MetricCase, proof: Proof) -> list[Update]:
    """Revises a finding with the proof of the move that was `seen`."""
    earlier = case.facts.proof
    # A repair is a new suspect, after which the move can no longer be reproduced. What was proved stands.
    is_same_move = earlier and earlier.subject == seen.facts.fingerprint and not earlier.reason
    if earlier and is_same_move and (proof.reason or (is_explained(earlier) and not _is_tried(proof))):
        proof = replace(earlier, again_at=None, can_retry=proof.can_retry)
    proof = replace(proof, subject=seen.facts.fingerprint, suspects=seen.facts.suspects_total)
    updates: list[Update] = []
    for episode in of_kind([case], EpisodeFacts):
        finding = replace(episode.finding, facts=replace(episode.facts, proof=proof))
        updates += revised_candidate(episode, reassess_episode(finding, current.context))
    for restated in of_kind([case], RestatementFacts):
        restatement = replace(restated.finding, facts=replace(restated.facts, proof=proof))
        updates += revised_candidate(restated, reassess_restatement(restatement, current.context))
    return updates


def _is_tried(proof: Proof) -> bool:
    return any(revert.restores for _, revert in proof.reverts)
