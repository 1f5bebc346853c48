"""Keeps what was routed to a private channel from those who are not in it.

Whatever is shown in Slack, other than a card's own finding, passes through the `Viewer` who will read it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Protocol

from sqlalchemy import select

from analysis import redaction
from analysis.errors import HeadwaterError
from analysis.facts import Candidate, ChangeFacts, EpisodeFacts, Facts, ProxyFacts, ReleaseFacts
from analysis.findings import Case, State
from analysis.names import Names
from analysis.precedent import PastChange, Precedent
from analysis.routes import Router
from analysis.routing import Snooze
from analysis.suspects import Suspect
from analysis.timeline import Incident
from analysis.traits import Traits, traits_of, traits_of_metric
from ledger import tables
from ledger.database import Database
from ledger.findings import cases_where

# These were never routed, and will not be as they stand.
_NEVER_ROUTED = (State.UNPOSTED, State.QUIET)


class Membership(Protocol):
    def is_public(self, channel: str) -> bool: ...

    def is_open_to(self, channel: str, user: str) -> bool: ...


@dataclass(frozen=True)
class Privacy:
    database: Database
    channels: Membership
    router: Router
    metric_assets: Mapping[str, str]  # By the metric's name, as the settings spell both.
    names: Callable[[], Names]

    def for_person(self, user: str) -> "Viewer":
        """For what only they will read."""
        return Viewer(self, cache(lambda channel: self.channels.is_open_to(channel, user)))

    def for_modal(self, user: str) -> "Viewer":
        """There is no time to load the catalog, so what only the catalog could clear stays hidden."""
        return replace(self.for_person(user), may_load_catalog=False)

    def for_channel(self, here: str | None) -> "Viewer":
        """For what a whole channel will read. With none, for what any channel may come to read."""
        return Viewer(self, cache(lambda channel: channel == here or self.channels.is_public(channel)))


@dataclass(frozen=True)
class Viewer:
    """It asks Slack, so none of its methods belongs inside a transaction."""

    privacy: Privacy
    may_read: Callable[[str], bool]  # Takes a channel.
    may_load_catalog: bool = True

    def may_see(self, case: Case) -> bool:
        """A finding that is still on its way counts as being in the channel that it is bound for."""
        if case.channel or case.state in _NEVER_ROUTED:
            return not case.channel or self.may_read(case.channel)
        return self._may_read_route(lambda names: traits_of(case.finding, names.graph.catalog))

    def listed(self, cases: Sequence[Case]) -> list[Case]:
        return [case if self.may_see(case) else redaction.case(case) for case in cases]

    def hidden(self, cases: Sequence[Case]) -> list[Case]:
        return [case for case in cases if not self.may_see(case)]

    def changes(self, changes: Sequence[PastChange]) -> list[PastChange]:
        return [
            redaction.past_change(past) if past.finding_id in self._hidden_ids else past for past in changes
        ]

    def precedent(self, precedent: Precedent) -> Precedent:
        return precedent.with_changes(self.changes(precedent.changes))

    def incidents(self, incidents: Sequence[Incident]) -> list[Incident]:
        return [
            replace(one, title=redaction.FINDING, url=None) if one.finding_id in self._hidden_ids else one
            for one in incidents
        ]

    def snoozes(self, snoozes: Sequence[Snooze]) -> list[Snooze]:
        """One that was set on a card can quote it, in its label or in its reason."""
        with self.privacy.database.read() as connection:
            showing = cases_where(connection, tables.findings.c.snooze.is_not(None))
        on_hidden_cards = {case.snooze.id for case in self.hidden(showing) if case.snooze}
        return [
            replace(snooze, label=redaction.FINDING.lower(), reason="")
            if snooze.id in on_hidden_cards or snooze.finding_id in self._hidden_ids
            else snooze
            for snooze in snoozes
        ]

    def card(self, case: Case) -> Case:
        """The finding, less what it quotes from others: suspects, a metric's median, a source's health."""
        facts: Facts = case.finding.facts
        if isinstance(facts, Candidate | ProxyFacts) and facts.suspects:
            facts = replace(facts, suspects=self._suspects(facts.suspects))
        if isinstance(facts, ChangeFacts | EpisodeFacts) and facts.at_risk:
            metric, itself = (
                facts.at_risk.baseline.metric,
                isinstance(facts, EpisodeFacts) and facts.metric.name,
            )
            if metric and metric != itself and not self._may_see_metric(metric):
                facts = replace(facts, at_risk=None)
        if isinstance(facts, ReleaseFacts) and facts.health:
            with self.privacy.database.read() as connection:
                episodes = cases_where(connection, tables.findings.c.asset == facts.source.urn)
            evidence = redaction.evidence(facts.health.evidence, self.hidden(episodes))
            facts = replace(facts, health=replace(facts.health, evidence=evidence))
        if facts == case.finding.facts:
            return case
        # A language model was told all of it.
        return replace(case, finding=replace(case.finding, facts=facts), gloss="")

    def _suspects(self, suspects: Sequence[Suspect]) -> tuple[Suspect, ...]:
        changes, findings = tables.changes, tables.findings
        of_suspects = changes.c.id.in_([suspect.change_id for suspect in suspects])
        with self.privacy.database.read() as connection:
            query = select(changes.c.id, changes.c.finding_id).where(of_suspects)
            finding_of = dict(connection.execute(query).all())
            cases = cases_where(connection, findings.c.id.in_(finding_of.values()))
        hidden = {case.id for case in self.hidden(cases)}
        return tuple(
            redaction.suspect(one) if finding_of.get(one.change_id) in hidden else one for one in suspects
        )

    def _may_see_metric(self, name: str) -> bool:
        asset = self.privacy.metric_assets.get(name, "")
        return self._may_read_route(lambda names: traits_of_metric(names.one(asset).urn, names.graph.catalog))

    def _may_read_route(self, traits: Callable[[Names], Traits]) -> bool:
        router = self.privacy.router
        if all(map(self.may_read, {router.channel, *(route.channel for route in router.routes)})):
            return True
        if not self.may_load_catalog:
            return False
        try:
            names = self.privacy.names()
            return self.may_read(router.channel_for(traits(names), names.graph.catalog))
        except HeadwaterError:
            return False

    @cached_property
    def _hidden_ids(self) -> set[int]:
        findings = tables.findings
        with self.privacy.database.read() as connection:
            routed = connection.execute(
                select(findings.c.id, findings.c.channel).where(findings.c.channel != "")
            ).all()
            on_their_way = cases_where(
                connection, findings.c.channel.is_(None) & findings.c.state.not_in(_NEVER_ROUTED)
            )
        hidden = {number for number, channel in routed if not self.may_read(channel)}
        return hidden | {case.id for case in self.hidden(on_their_way)}
