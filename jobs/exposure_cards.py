"""Keeps the cards about restricted attributes true as paths change, go and come back."""

from dataclasses import replace
from datetime import datetime

from sqlalchemy import Connection

from analysis.catalog.models import family
from analysis.catalog.serving import serving_models
from analysis.findings.facts import ClosingFacts, ExposureFacts
from analysis.findings.finding import Case, State
from analysis.findings.plans import RaiseIncident
from analysis.graph import Graph
from analysis.policy.assess import assess_exposures
from analysis.policy.closing import assess_closing
from analysis.policy.exposure import Survey
from blocks import policy as cards
from ledger import findings, lost_cards
from ledger.features import policy as exposures
from ledger.features.policy import Told, topic_of


class FollowUp:
    def __init__(self, graph: Graph, found: Survey, now: datetime) -> None:
        self._catalog, self._reaching, self._now = graph.catalog, found.reaching, now
        self._topics = {topic_of(own) for own in self._reaching}
        serving = set(serving_models(graph.catalog))
        self._serving = {family(graph.catalog, model) for model in serving}
        # A model that has lost its lineage, or left a pack's scope, has not lost the attribute.
        unjudged = {*graph.cut_off, *serving.difference(found.models)}
        self._unjudged = {family(graph.catalog, model) for model in unjudged}

    def forget_closed(self, connection: Connection) -> None:
        """A path that has gone is news again, unless its incident is still open to tell it on."""
        told, closings = exposures.told(connection), _closings(connection, State.APPROVED)
        cases = {number: findings.by_id(connection, number) for number in {own.finding_id for own in told}}
        for own in told:
            if (case := cases[own.finding_id]) and isinstance(facts := case.finding.facts, ExposureFacts):
                is_closed = (case.state is State.RESOLVED and facts.gone) or (case.id, own.host) in closings
                # Between two versions none may serve, and that must not undo a dismissal.
                has_ended = (
                    case.state is not State.APPROVED and own.family in self._serving and self._is_gone(own)
                )
                if is_closed or has_ended or case.state is State.WITHDRAWN:
                    exposures.forget(connection, own)

    def review(self, connection: Connection) -> None:
        told = exposures.told(connection)
        latest = {own.topic: own.finding_id for own in told}
        for case in findings.of_kind(connection, "exposure", State.OPEN, State.APPROVED):
            facts, rows = case.finding.facts, [own for own in told if own.finding_id == case.id]
            if not isinstance(facts, ExposureFacts):
                continue
            if case.state is State.OPEN:
                self._redraw(connection, case, facts, rows, latest)
            elif len(incidents := [s for s in case.standing_steps if isinstance(s, RaiseIncident)]) > 1:
                self._offer_each(connection, case, incidents, rows)
            elif (gone := all(map(self._is_gone, rows))) != facts.gone:
                self._tell_in_thread(connection, case, replace(facts, gone=gone))

    def _is_gone(self, told: Told) -> bool:
        return told.topic not in self._topics and told.family not in self._unjudged

    def _redraw(
        self,
        connection: Connection,
        case: Case,
        facts: ExposureFacts,
        rows: list[Told],
        latest: dict[str, int],
    ) -> None:
        if own := [exposure for exposure in self._reaching if latest[topic_of(exposure)] == case.id]:
            if (finding := assess_exposures(case.finding, facts, own, self._catalog)) != case.finding:
                findings.bring_up_to_date(
                    connection, case, finding, "what reaches the model has changed", self._now
                )
        elif all(map(self._is_gone, rows)):
            findings.withdraw(connection, case, "the path is no longer there", self._now)
        elif all(self._is_gone(row) or latest[row.topic] != case.id for row in rows):
            findings.withdraw(connection, case, "a later finding has replaced it", self._now)

    def _tell_in_thread(self, connection: Connection, case: Case, facts: ExposureFacts) -> None:
        """As a new version, so that an earlier offer's button stops working."""
        findings.bring_up_to_date(
            connection, case, replace(case.finding, facts=facts), "", self._now, outdates=True
        )
        told = cards.gone(replace(case, version=case.version + 1)) if facts.gone else cards.back()
        lost_cards.follow_up(connection, case, told, self._now)

    def _offer_each(
        self, connection: Connection, case: Case, incidents: list[RaiseIncident], rows: list[Told]
    ) -> None:
        """Resolve would close them all, so each table's incident gets a small card of its own."""
        offered = _closings(connection, State.OPEN, State.APPROVED, State.DISMISSED)
        for incident in incidents:
            host = self._catalog.node(incident.asset.urn)
            own, offer = [row for row in rows if row.host == host], offered.get((case.id, host))
            if not all(map(self._is_gone, own)):
                if offer and offer.state is State.OPEN:
                    findings.withdraw(connection, offer, "the path is back", self._now)
            elif own and not offer:
                why = "no restricted attribute reaches a serving model from it any more"
                findings.add(connection, assess_closing(case.id, incident, host, why, self._now), State.OPEN)


def _closings(connection: Connection, *states: State) -> dict[tuple[int, str], Case]:
    cases = findings.of_kind(connection, "closing", *states)
    return {
        (f.of_finding, f.host): case for case in cases if isinstance(f := case.finding.facts, ClosingFacts)
    }
