"""Keeps what was routed to a private channel from those who are not in it.

Whatever is shown in Slack, other than a card's own finding, passes through the `Viewer` who will read it.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Protocol

from sqlalchemy import select

from analysis.errors import HeadwaterError
from analysis.evidence.precedent import PastChange, Precedent
from analysis.findings import Severity, redaction
from analysis.findings.delivery import Snooze
from analysis.findings.finding import Case, Finding
from analysis.findings.overview import Health, Incident
from analysis.findings.router import Router
from analysis.findings.traits import traits_of, traits_of_metric
from analysis.graph.names import Names
from analysis.health.assess import finding_key
from analysis.health.suspects import FaultSuspect
from analysis.incidents.suspects import Suspect
from analysis.wording import count
from ledger import tables
from ledger.database import Database
from ledger.findings import cases_where

_AT_ONCE = 500


class Membership(Protocol):
    """Both raise when Slack cannot say, so that its silence is taken for neither answer."""

    def is_public(self, channel: str) -> bool: ...

    def is_open_to(self, channel: str, user: str) -> bool: ...


class _AllPublic:
    def is_public(self, channel: str) -> bool:
        return True

    def is_open_to(self, channel: str, user: str) -> bool:
        return True


def for_operator(database: Database, names: Names) -> "Viewer":
    """Returns the viewer of the command line and MCP, whose users can read the database anyway."""
    return Privacy(database, _AllPublic(), Router(""), {}, lambda: names).for_channel(None)


@dataclass(frozen=True)
class Privacy:
    database: Database
    channels: Membership
    router: Router
    metric_assets: Mapping[str, str]  # By the metric's name, as the settings spell both.
    names: Callable[[], Names]

    def for_person(self, user: str) -> "Viewer":
        """Returns the viewer of what only this person will read."""
        return Viewer(self, cache(lambda channel: self.channels.is_open_to(channel, user)))

    def for_reader_of(self, case: Case, user: str) -> "Viewer":
        """Returns the viewer for someone who has clicked on the card, and so can read its channel."""
        return Viewer(
            self, cache(lambda channel: channel == case.channel or self.channels.is_open_to(channel, user))
        )

    def for_destination(self, finding: Finding) -> "Viewer":
        """Returns the viewer of what a new finding's card will hold."""
        catalog = self.names().graph.catalog
        return self.for_channel(self.router.channel_for(traits_of(finding, catalog), catalog))

    def for_channel(self, here: str | None) -> "Viewer":
        """Returns the viewer of what a whole channel will read."""
        return Viewer(self, cache(lambda channel: channel == here or self.channels.is_public(channel)))


@dataclass(frozen=True)
class Viewer:
    """It asks Slack, so none of its methods belongs inside a transaction."""

    privacy: Privacy
    may_read: Callable[[str], bool]  # Takes a channel.
    _is_hidden: dict[int, bool] = field(default_factory=dict, init=False, compare=False)

    def may_see(self, case: Case) -> bool:
        return self.may_read(case.channel) if case.channel else self.may_see_unrouted(case.finding)

    def may_see_unrouted(self, finding: Finding) -> bool:
        """Whether the reader may see a finding that has no channel, judged by where routes would send it."""
        if self.reads_every_route:
            return True
        if not (names := self._names):
            return False
        router, catalog = self.privacy.router, names.graph.catalog
        traits = traits_of(finding, catalog)
        is_unplaced = finding.facts.hints.series and finding.subject not in names.graph
        others = router.channels_by_asset(traits) if is_unplaced else []
        return all(map(self.may_read, (router.channel_for(traits, catalog), *others)))

    def listed(self, cases: Sequence[Case]) -> list[Case]:
        return [case if self.may_see(case) else redaction.case(case) for case in cases]

    def hidden(self, cases: Sequence[Case]) -> list[Case]:
        return [case for case in cases if not self.may_see(case)]

    def changes(self, changes: Sequence[PastChange]) -> list[PastChange]:
        hidden = self._hidden_among(past.finding_id for past in changes)
        return [redaction.past_change(past) if past.finding_id in hidden else past for past in changes]

    def precedent(self, precedent: Precedent) -> Precedent:
        return precedent.with_changes(precedent.changes.veiled(self.changes))

    def incidents(self, incidents: Sequence[Incident]) -> list[Incident]:
        hidden = self._hidden_among(one.finding_id for one in incidents)
        return [
            replace(one, title=redaction.FINDING, url=None) if one.finding_id in hidden else one
            for one in incidents
        ]

    def health(self, health: Health) -> Health:
        """Counts, instead of naming, the unwatched metrics that the reader may not see."""
        metrics = self.privacy.metric_assets
        shown = [name for name in health.unwatched if name not in metrics or self.may_see_metric(name)]
        if hidden := len(health.unwatched) - len(shown):
            shown.append(f"{count(hidden, 'metric')} whose alerts are private")
        return replace(health, unwatched=tuple(shown))

    def snoozes(self, snoozes: Sequence[Snooze]) -> list[Snooze]:
        """Veils each snooze's label and reason, where they can quote what the reader may not see."""
        if not snoozes:
            return []
        showing = self.privacy.database.query(cases_where, tables.findings.c.snooze.is_not(None))
        cards = {case.snooze.id: case for case in showing if case.snooze and not case.snooze.is_copy}
        return [self._snooze(snooze, cards.get(snooze.id)) for snooze in snoozes]

    def _snooze(self, snooze: Snooze, card: Case | None) -> Snooze:
        if (card and not self.may_see(card)) or self._hidden_among([snooze.finding_id]):
            return replace(snooze, label=redaction.FINDING.lower(), reason="")
        if card or snooze.finding_id or self.reads_every_route:
            return snooze
        if snooze.kind == "metric":
            return (
                snooze
                if self.may_see_metric(snooze.pattern)
                else replace(snooze, label="a private metric", reason="")
            )
        return replace(snooze, reason="")

    def card(self, case: Case) -> Case:
        """Returns the finding without what it quotes from others that this reader may not see."""
        if (facts := case.facts.screened(self)) == case.facts:
            return case
        # A language model was told all of it.
        return replace(case, finding=replace(case.finding, facts=facts), summary="")

    def sentence_about(self, urn: str, sentence: str) -> str:
        cases = self.privacy.database.query(cases_where, tables.findings.c.asset == urn)
        return redaction.evidence(sentence, self.hidden(cases))

    def suspects(self, suspects: Sequence[Suspect]) -> tuple[Suspect, ...]:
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

    def faults(self, faults: Sequence[FaultSuspect]) -> tuple[FaultSuspect, ...]:
        return tuple(
            one if self.may_see_fault(one.key, one.asset.urn, one.kind) else redaction.fault(one)
            for one in faults
        )

    def may_see_fault(self, key: str, urn: str, kind: str) -> bool:
        """Whether a table's fault has its card in the reader's sight, or would have if it had one."""
        if cases := self.privacy.database.query(cases_where, tables.findings.c.key == finding_key(key)):
            return self.may_see(cases[0])
        if self.reads_every_route or self._names is None:
            return self.reads_every_route
        catalog = self._names.graph.catalog
        traits = replace(traits_of_metric(urn, catalog), kinds=frozenset({kind}))
        ratings = (replace(traits, severity=severity) for severity in Severity)
        return all(self.may_read(self.privacy.router.channel_for(rated, catalog)) for rated in ratings)

    def may_see_metric(self, name: str) -> bool:
        if self.reads_every_route:
            return True
        names, asset = self._names, self.privacy.metric_assets.get(name, "")
        if names is None:
            return False
        try:
            traits = traits_of_metric(names.one(asset).urn, names.graph.catalog)
        except HeadwaterError:
            return False
        return self.may_read(self.privacy.router.channel_for(traits, names.graph.catalog))

    @cached_property
    def reads_every_route(self) -> bool:
        router = self.privacy.router
        return all(map(self.may_read, {router.channel, *(route.channel for route in router.routes)}))

    @cached_property
    def _names(self) -> Names | None:
        """The names of the assets. None while the mirror is damaged, when no route can be told."""
        try:
            return self.privacy.names()
        except HeadwaterError:
            return None

    def _hidden_among(self, ids: Iterable[int | None]) -> set[int]:
        """Returns those of the findings that the reader may not see. Each is looked up once."""
        findings, asked = tables.findings, {number for number in ids if number}
        new = sorted(asked - self._is_hidden.keys())
        for page in (new[start : start + _AT_ONCE] for start in range(0, len(new), _AT_ONCE)):
            with self.privacy.database.read() as connection:
                rows = connection.execute(
                    select(*findings.c["id", "channel"]).where(findings.c.id.in_(page))
                ).all()
                unrouted = [number for number, channel in rows if not channel]
            must_route = unrouted and not self.reads_every_route
            others = (
                self.privacy.database.query(cases_where, findings.c.id.in_(unrouted)) if must_route else []
            )
            hidden = {number for number, channel in rows if channel and not self.may_read(channel)}
            hidden.update(case.id for case in self.hidden(others))
            self._is_hidden.update((number, number in hidden) for number in page)
        return {number for number in asked if self._is_hidden[number]}
