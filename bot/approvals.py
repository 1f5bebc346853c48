"""Who may decide, and what becomes of their click on a card."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection

from analysis.findings import UNDECIDED, State
from analysis.findings.finding import Case, Decision
from blocks import actions, kit, refusals
from blocks.actions import FormField
from blocks.kit import Json
from bot.submissions import FieldError, filled_in
from ledger import checkpoints, decisions, directory, findings, outbox, writes
from ledger.checkpoints import PeriodicTask
from ledger.database import Database
from ledger.features import measuring
from ledger.outbox import Address, Reply

OWNERS, MEMBERS, GUESTS = "owners", "members", "guests"
# A copy of the groups that is older than this may still list someone who was removed.
_TRUSTED = timedelta(hours=1)


@dataclass(frozen=True)
class Rights:
    """What one person may decide, as a listed member, by a listed user group or, if so set, as an owner."""

    ids: frozenset[str]  # Their own, and their groups'.
    approvers: frozenset[str]

    @classmethod
    def of(cls, connection: Connection, user_id: str, approvers: frozenset[str], now: datetime) -> "Rights":
        is_stale = checkpoints.is_due(connection, PeriodicTask.GROUPS, _TRUSTED, now)
        return cls(
            frozenset({user_id, *(() if is_stale else directory.groups_of(connection, user_id))}), approvers
        )

    @property
    def is_listed(self) -> bool:
        return not self.ids.isdisjoint(self.approvers)

    def owns(self, case: Case) -> bool:
        return case.routing is not None and not self.ids.isdisjoint(case.routing.owners)

    def may_decide(self, case: Case) -> bool:
        return self.is_listed or (OWNERS in self.approvers and self.owns(case))


class RequestRefusedError(Exception):
    def __init__(self, notice: Json) -> None:
        super().__init__(notice["text"])
        self.notice = notice


@dataclass(frozen=True)
class Approvals:
    """Checks and records decisions. `value` is what a button or form carried, and only looks things up."""

    database: Database
    approvers: frozenset[str]
    clock: Callable[[], datetime]

    def look_up(self, value: str) -> Case:
        return self.database.query(_case, value)

    def rights(self, user_id: str) -> Rights:
        return self.database.query(Rights.of, user_id, self.approvers, self.clock())

    def require_approver(self, user_id: str, case: Case) -> None:
        if user_id not in self.approvers and not self.rights(user_id).may_decide(case):
            raise RequestRefusedError(refusals.not_an_approver(user_id, bool(self.approvers)))

    def require_listed(self, user_id: str) -> None:
        """Refuses all but a listed approver, for what is not about one finding and so has no owner."""
        if not self.rights(user_id).is_listed:
            raise RequestRefusedError(refusals.not_an_approver(user_id, bool(self.approvers)))

    def open_case(self, user_id: str, value: str, outcome: State) -> Case:
        """Returns the finding, if the person may decide it so and saw its current version."""
        case = self.look_up(value)
        self.require_approver(user_id, case)
        if outcome not in case.choices or actions.encode(case) != value:
            with self.database.write() as connection:
                outbox.redraw(connection, case.id, self.clock())
            raise RequestRefusedError(refusals.out_of_date(case, outcome))
        return case

    def record(self, value: str, decision: Decision, form: Json | None = None) -> None:
        case = self.open_case(decision.user_id, value, decision.outcome)
        first = case.endorsement
        if decision.outcome is State.APPROVED and first and first.user_id == decision.user_id:
            raise RequestRefusedError(refusals.same_approver())
        decision = filled_in(decision, form) if form else decision
        if decision.cause_id and not case.facts.cause(decision.cause_id):
            raise FieldError(
                FormField.CAUSE, "This change is no longer a suspect. Choose another, or Unknown."
            )
        if decision.cause_fault and not case.facts.faulty_table(decision.cause_fault):
            raise FieldError(
                FormField.CAUSE, "This table is no longer a suspect. Choose another, or Unknown."
            )
        with self.database.write() as connection:
            if not decisions.decide(connection, case, decision):
                now = _case(connection, value)
                raise RequestRefusedError(
                    refusals.not_yet() if now.version == case.version else refusals.out_of_date(now)
                )

    def retry(self, user_id: str, value: str) -> None:
        case = self.look_up(value)
        self.require_approver(user_id, case)
        with self.database.write() as connection:
            writes.retry(connection, case.id, user_id, self.clock())

    def ask_to_measure(self, user_id: str, value: str, reply_to: Address) -> None:
        """Has a finding measured whatever the budget. That costs money, and so needs an approver."""
        case = self.look_up(value)
        self.require_approver(user_id, case)
        if case.state not in UNDECIDED:
            raise RequestRefusedError(refusals.out_of_date(case))
        with self.database.write() as connection:
            measuring.ask(connection, case.id, user_id, self.clock())
            notice = kit.notice("I am measuring it. The card will show the result.")
            outbox.reply(connection, Reply(reply_to, notice), self.clock())


def clicked_case(connection: Connection, value: str) -> Case | None:
    """Returns the finding on whose card a button with this value stands."""
    number = actions.finding_id(value)
    case = findings.by_id(connection, number) if number else None
    return case if case and actions.is_about(value, case) else None


def _case(connection: Connection, value: str) -> Case:
    if not (case := clicked_case(connection, value)):
        raise RequestRefusedError(refusals.out_of_date(None))
    return case
