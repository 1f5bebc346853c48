"""Delivers the outbox's DataHub lane. This is the only code that writes to DataHub."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from analysis.errors import HeadwaterError
from analysis.findings import Case, Decision, State
from connectors.datahub.client import DataHub, UnavailableError
from connectors.datahub.writer import Approval, carry_out
from connectors.slack import BusyError, OutcomeUnknownError, Slack
from ledger import findings, outbox, writes
from ledger.database import Database
from ledger.outbox import Item, Lane
from ledger.queues import backoff
from ledger.writes import Write

log = logging.getLogger(__name__)

# With the outbox's pauses, about an hour. Then the card offers Retry.
_MOST_ATTEMPTS = 20


@dataclass(frozen=True)
class WriteDelivery:
    database: Database
    datahub: DataHub
    slack: Slack
    actor: str
    clock: Callable[[], datetime]

    def run(self) -> None:
        while True:
            with self.database.read() as connection:
                item = outbox.next_due(connection, Lane.DATAHUB, self.clock())
                if item is None:
                    return
                case = findings.by_id(connection, item.finding_id or 0)
                owed = writes.pending(connection, item.decision_id or 0)
            if case and case.decision:
                approval = self._approval(case, case.decision)
                if not all(self._settle(item, write, approval) for write in owed):
                    continue
            with self.database.write() as connection:
                outbox.finish(connection, item.id)

    def _settle(self, item: Item, write: Write, approval: Approval) -> bool:
        """False if the write, and those after it, must wait for another attempt."""

        def remember(replaced: object, sent: object) -> None:
            with self.database.write() as connection:
                writes.intend(connection, write, replaced, sent)

        try:
            read_back = carry_out(self.datahub, write.step, approval, remember)
        except Exception as error:
            known = isinstance(error, HeadwaterError)
            log.warning("A write for finding %d failed. %s", write.finding_id, error, exc_info=not known)
            reason = str(error) if known else "Headwater’s log has the cause."
            passing = isinstance(error, UnavailableError | BusyError | OutcomeUnknownError)
            with self.database.write() as connection:
                now = self.clock()
                if passing and item.attempts < _MOST_ATTEMPTS:
                    asked = timedelta(seconds=getattr(error, "retry_after", None) or 0)
                    writes.delayed(connection, write, reason, now)
                    outbox.postpone(connection, item, reason, now + max(asked, backoff(item.attempts)))
                    return False
                writes.failed(connection, write, reason, now)
        else:
            with self.database.write() as connection:
                writes.verified(connection, write, read_back, self.clock())
        return True

    def _approval(self, case: Case, decision: Decision) -> Approval:
        lines = [f"{decision.outcome.capitalize()} in Slack by {decision.user_name} ({decision.user_id})."]
        if decision.outcome is State.CONFIRMED:
            lines.append(f"Cause: {case.cause.change.summary if case.cause else 'unknown'}.")
        if decision.note:
            lines.append(f"Note: {decision.note}")

        def card_url() -> str:
            if not (case.channel and case.ts):
                raise OutcomeUnknownError("Slack has not confirmed the card’s address yet.")
            return self.slack.permalink(case.channel, case.ts)

        return Approval(self.actor, decision.at, "\n\n".join(lines), card_url)
