"""Answers how things stand for one person: Home, what waits for them, and what was not posted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from analysis.evidence.ranking import UNDISMISSED, rank_models
from analysis.findings.bundles import worst_first
from analysis.findings.finding import State
from analysis.findings.overview import Home
from analysis.findings.plans import RaiseIncident
from analysis.findings.traits import covering, traits_of
from blocks import overview
from blocks.kit import Json
from blocks.links import Links
from bot.approvals import Approvals
from bot.parser import Ask
from bot.targets import look_up, unsettled
from ledger import findings, mirror, outbox, routing, snoozes
from ledger.context import ContextLoader
from ledger.database import Database
from ledger.features import recall as holds
from ledger.mirror import Snapshot
from ledger.privacy import Viewer

_MOST_UNPOSTED = 20


@dataclass(frozen=True)
class Overviews:
    database: Database
    approvals: Approvals
    context_loader: ContextLoader
    notice_deleted_cards: Callable[[Sequence[str], str], None]  # Of these assets, or of this metric.
    metrics: Sequence[str]
    links: Links
    command: str

    def home(self, snapshot: Snapshot, user_id: str, viewer: Viewer) -> Json:
        return overview.home(self._load(snapshot, user_id, viewer), self.links, self.command)

    def waiting(self, snapshot: Snapshot, user_id: str, viewer: Viewer) -> Json:
        return overview.waiting(self._load(snapshot, user_id, viewer))

    def unposted(self, snapshot: Snapshot, ask: Ask, viewer: Viewer) -> Json:
        asked = [name.casefold() for name in ask.names]
        about = metric = next((name for name in self.metrics if name.casefold() in asked), "")
        twins: Sequence[str] = ()
        if ask.names and not metric:
            typed, found = look_up(snapshot.names, ask.names)
            if len(found.matches) != 1:
                return unsettled(snapshot.names, "unposted {}".format, typed, found)
            twins, about = (
                snapshot.catalog.twins(found.matches[0].urn),
                snapshot.catalog.name(found.matches[0].urn),
            )
        if about:
            self.notice_deleted_cards(twins, metric)
        with self.database.read() as connection:
            cases, total = routing.unposted(connection, twins, metric, _MOST_UNPOSTED)
            errors = outbox.refusals(connection, cases)
        return overview.unposted(viewer.listed(cases), total, about, errors)

    def _load(self, snapshot: Snapshot, user_id: str, viewer: Viewer) -> Home:
        rights, now = self.approvals.rights(user_id), self.approvals.clock()
        with self.database.read() as connection:
            undecided, muted = routing.waiting(connection), snoozes.standing(connection)
            cases, held = findings.in_state(connection, *UNDISMISSED), holds.load(connection)
            precedent = self.context_loader.load(connection, snapshot.names, now).precedent
            rules, health = routing.verdicts_by_rule(connection), mirror.health(connection)
        cases, precedent = viewer.listed(cases), viewer.precedent(precedent)
        health = replace(health, error=snapshot.error)
        mine = (
            case
            for case in worst_first(viewer.listed(undecided))
            if rights.may_decide(case) or rights.owns(case)
            if not (case.endorsement and case.endorsement.user_id == user_id)
            if not (
                muted
                and case.finding.is_alarm
                and covering(muted, case.id, traits_of(case.finding, snapshot.catalog), now)
            )
        )
        approved = [case for case in cases if case.state is State.APPROVED]
        return Home(
            sorted(mine, key=lambda case: not rights.owns(case)),
            rights.is_listed,
            rank_models(snapshot.graph, precedent, cases),
            worst_first(case for case in cases if case.state is State.CONFIRMED),
            sum(any(isinstance(step, RaiseIncident) for step in case.standing_steps) for case in approved),
            [(case, len(units)) for case in approved if (units := held.of_recall(case.id))],
            rules,
            sum(own.starts_at <= now < own.ends_at for own in muted),
            health,
        )
