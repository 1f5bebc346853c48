"""Answers how things stand for one person: Home, what waits for them, and what was not posted."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from analysis.evidence.risk import rank_models
from analysis.findings import UNDECIDED, Severity, State
from analysis.findings.bundles import worst_first
from analysis.findings.delivery import Unsent
from analysis.findings.finding import Case
from analysis.findings.overview import Home, Snoozed
from analysis.findings.traits import covering, traits_of
from blocks.answers import overview
from blocks.kit import Json
from bot.approvals import Approvals
from bot.request import Request
from ledger import findings, mirror, routing, snoozes, standing
from ledger.features import recall as holds
from queries.records import UnpostedQuery

_MOST_UNPOSTED = 20
_LATELY, _MOST_DECISIONS = timedelta(days=7), 10_000
# An open finding that is held back for one of these reasons is owed a card, so it waits like any other.
_OWED_A_CARD = (
    *(Unsent.QUEUED, Unsent.ASKED_FOR, Unsent.SNOOZED, Unsent.UNDELIVERED, Unsent.CARD_DELETED),
    *(Unsent.SHARED_CHANNEL, Unsent.CLOSED_CHANNEL, Unsent.ROUTE_UNKNOWN),
)


@dataclass(frozen=True)
class Overviews:
    approvals: Approvals
    notice_deleted_cards: Callable[[Sequence[str], str], None]  # Of these assets, or of this metric.

    def home(self, request: Request) -> Json:
        return overview.home(self._load(request), request.links, request.command, self.approvals.clock())

    def waiting(self, request: Request) -> Json:
        return overview.waiting(self._load(request), request.command, self.approvals.clock())

    def unposted(self, request: Request) -> Json:
        context, twins = request.load_context(), tuple[str, ...]()
        about = metric = request.records.metric_among(request.ask.names)
        if request.ask.names and not metric:
            urn = request.target("unposted orders").urn
            twins, about = context.catalog.twins(urn), context.catalog.name(urn)
        if about:
            self.notice_deleted_cards(twins, metric)
        found = UnpostedQuery(twins, metric, _MOST_UNPOSTED).answer(context)
        return overview.unposted(found.cases, found.total, about, found.errors)

    def _load(self, request: Request) -> Home:
        context, viewer, user_id = request.load_context(), request.records.viewer, request.question.user
        rights, now = self.approvals.rights(user_id), context.now
        with request.records.database.read() as connection:
            undecided, muted = routing.waiting(connection), snoozes.standing(connection)
            cases = standing.for_risk(connection, now, request.records.context_loader.evidence)
            held = holds.load(connection)
            rules, health = routing.verdicts_by_rule(connection), mirror.health(connection)
            unwritten = findings.with_failed_write(connection)
            decided = findings.decided_since(connection, now - _LATELY, _MOST_DECISIONS)
        undecided += [case for case in cases if case.state in UNDECIDED and case.held in _OWED_A_CARD]
        cases, precedent = viewer.listed(cases), viewer.precedent(context.assessment().precedent)
        health = viewer.health(replace(health, error=context.sweep_error))
        mine, others, covered = [], [], defaultdict(list)
        for case in worst_first(viewer.listed(undecided)):
            may_be_muted = muted and case.finding.is_alarm
            if may_be_muted and (
                by := covering(muted, case.id, traits_of(case.finding, context.catalog), now)
            ):
                covered[by.id].append(case)
            elif (rights.may_decide(case) or rights.owns(case)) and not _has_endorsed(user_id, case):
                mine.append(case)
            else:
                others.append(case)
        running = viewer.snoozes([snooze for snooze in muted if now < snooze.ends_at])
        approved = [case for case in cases if case.state is State.APPROVED]
        return Home(
            sorted(mine, key=lambda case: not rights.owns(case)),
            rights.is_listed,
            rank_models(context.names.graph, precedent, cases) if context.swept_at else [],
            worst_first(case for case in cases if case.state is State.CONFIRMED and case.is_ongoing),
            worst_first(case for case in approved if case.open_incidents and not held.of_recall(case.id)),
            [(case, len(units)) for case in approved if (units := held.of_recall(case.id))],
            rules,
            sorted((Snoozed(snooze, covered[snooze.id]) for snooze in running), key=_worst_covered),
            health,
            worst_first(viewer.listed(unwritten)),
            viewer.listed(decided),
            others,
        )


def _worst_covered(snoozed: Snoozed) -> int:
    return min((case.severity.rank for case in snoozed.cases), default=len(Severity))


def _has_endorsed(user_id: str, case: Case) -> bool:
    return case.endorsement is not None and case.endorsement.user_id == user_id
