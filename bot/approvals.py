"""What becomes of a click on a card."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from analysis.findings import State
from analysis.findings.finding import Case, Decision
from blocks import actions, refusals
from blocks.actions import FormField
from blocks.kit import Json
from bot.approvers import Rights
from bot.submissions import FieldError, filled_in
from ledger import decisions, findings, outbox, writes
from ledger.database import Database


@dataclass(frozen=True, slots=True)
class DecisionMaker:
    id: str
    name: str


class RequestRefusedError(Exception):
    def __init__(self, notice: Json) -> None:
        super().__init__(notice["text"])
        self.notice = notice


@dataclass(frozen=True)
class Approvals:
    """`value` is always what a button or form carried; it is only used to look things up."""

    database: Database
    approvers: frozenset[str]
    clock: Callable[[], datetime]

    def look_up(self, value: str) -> Case:
        with self.database.read() as connection:
            return _case(connection, value)

    def rights(self, user_id: str) -> Rights:
        with self.database.read() as connection:
            return Rights.of(connection, user_id, self.approvers, self.clock())

    def require_approver(self, user_id: str, case: Case) -> None:
        if user_id not in self.approvers and not self.rights(user_id).may_decide(case):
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

    def decide(
        self,
        person: DecisionMaker,
        value: str,
        outcome: State,
        form: Json | None = None,
        with_unknown: bool = False,
    ) -> None:
        self.record(
            value, Decision(outcome, person.id, person.name, self.clock(), with_unknown=with_unknown), form
        )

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
        with self.database.write() as connection:
            if not decisions.decide(connection, case, decision):
                now = _case(connection, value)
                raise RequestRefusedError(
                    refusals.not_yet() if now.version == case.version else refusals.out_of_date(now)
                )

    def retry(self, person: DecisionMaker, value: str) -> None:
        case = self.look_up(value)
        self.require_approver(person.id, case)
        with self.database.write() as connection:
            writes.retry(connection, case.id, person.id, self.clock())


def _case(connection: Connection, value: str) -> Case:
    seen = actions.decode(value)
    case = seen.confirm(findings.by_id(connection, seen.finding_id)) if seen else None
    if case is None:
        raise RequestRefusedError(refusals.out_of_date(None))
    return case
