"""Delivers the outbox's DataHub lane. This is the only code that writes to DataHub."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, partial

from sqlalchemy import Connection, exc

from analysis.catalog.assets import Asset
from analysis.errors import HeadwaterError
from analysis.findings import State
from analysis.findings.finding import Case, Decision
from analysis.findings.plans import LinkCard, ResolveIncident, Step, TakeBack
from analysis.findings.undo import PastWrite
from analysis.wording import amount
from connectors.datahub.client import DataHub, UnavailableError
from connectors.datahub.edits import Approval, is_resolved
from connectors.datahub.wire import Json
from connectors.datahub.writer import LastSweep, MissingError, carry_out, require_targets
from connectors.slack.client import BusyError, OutcomeUnknownError, Slack
from ledger import catalog_outages, findings, kinds, leases, mirror, outbox, writes
from ledger.database import Database
from ledger.features import incidents
from ledger.outbox import Lane, OutboxItem
from ledger.queues import backoff
from ledger.writes import QueuedWrite

log = logging.getLogger(__name__)

# With the outbox's pauses, about an hour. Then the card offers Retry.
_MOST_ATTEMPTS = 20
# Headwater's own database: restarting, ending a stalled session, or out of connections.
_DATABASE_OUTAGES = (exc.OperationalError, exc.InterfaceError, exc.InternalError, exc.TimeoutError)
_OUTAGES = (UnavailableError, BusyError, OutcomeUnknownError, *_DATABASE_OUTAGES)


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
                if item is None or not leases.may_go_on(connection):
                    return
                case = findings.by_id(connection, item.finding_id or 0)
                owed = writes.pending(connection, item.decision_id or 0)
            decision = case and next((made for made in case.decisions if made.id == item.decision_id), None)
            if case and decision and not self._write_all(item, owed, case, decision):
                continue
            with self.database.write() as connection:
                outbox.finish(connection, item.id)
                if case:
                    kinds.effects(connection, case.facts).after_writes(connection, self.clock())

    def _write_all(
        self, item: OutboxItem, owed: Sequence[QueuedWrite], case: Case, decision: Decision
    ) -> bool:
        """Carries out a decision's writes, and returns False if some must wait for another attempt."""
        approval, sweep = self._approval(case, decision), self._last_sweep(decision)
        effects = self.database.query(kinds.effects, case.facts)
        one_by_one = effects.writes_are_independent
        try:
            require_targets(self.datahub, [] if one_by_one else [write.step for write in owed], sweep)
        except Exception as error:
            return self._settle_failure(item, owed, error)
        missing: list[tuple[QueuedWrite, Exception]] = []
        for write in owed:
            try:
                with self.database.read() as connection:
                    effects.check_write(connection, case, write.step)
                if one_by_one:
                    require_targets(self.datahub, [write.step], sweep)
                remember = partial(self._remember, write)
                read_back = carry_out(self.datahub, write.step, approval, sweep, remember)
            except MissingError as error:
                missing.append((write, error))
            except Exception as error:
                if not self._settle_failure(item, [write], error):
                    return False
            else:
                link = approval.card_url() if isinstance(write.step, LinkCard) else ""
                with self.database.write() as connection:
                    writes.verified(connection, write, read_back, self.clock(), link)
                    self._tell_filer(connection, case, write.step, read_back)
        # These wait together, so that an asset that is missing does not hold up the writes to the others.
        return not missing or self._settle_failure(item, [write for write, _ in missing], missing[0][1])

    def _last_sweep(self, decision: Decision) -> LastSweep:
        with self.database.read() as connection:
            outage, swept_at = catalog_outages.current(connection), mirror.health(connection).swept_at
        return LastSweep(outage is not None, bool(swept_at and swept_at > decision.at), self._live_asset)

    def _live_asset(self, urn: str) -> Asset | None:
        return self.database.query(mirror.live_asset, urn)

    def _tell_filer(self, connection: Connection, case: Case, step: Step, read_back: Json) -> None:
        """Updates the finding that filed an incident, when another finding's write resolves or reopens it."""
        if isinstance(written := step.step if isinstance(step, TakeBack) else step, ResolveIncident):
            for urn, (filer, _) in incidents.filed(connection, written.urn).items():
                if filer != case.id and read_back:
                    incidents.observe(connection, filer, urn, is_resolved(read_back), self.clock())

    def _history(self, urn: str) -> list[PastWrite]:
        return self.database.query(writes.history, urn)

    def _remember(self, write: QueuedWrite, replaced: object, sent: object) -> None:
        with self.database.write() as connection:
            if leases.is_lost(connection) or not writes.intend(connection, write, replaced, sent):
                raise leases.LeaseLostError

    def _settle_failure(self, item: OutboxItem, unwritten: Sequence[QueuedWrite], error: Exception) -> bool:
        """Marks the writes as failed. If the failure may pass, it puts them off and returns False."""
        if isinstance(error, leases.LeaseLostError):
            raise error
        passing = isinstance(error, _OUTAGES) and item.attempts < _MOST_ATTEMPTS
        reason = _log_failure(item, error, passing)
        with self.database.write() as connection:
            leases.fence(connection)
            now = self.clock()
            for write in unwritten:
                (writes.delayed if passing else writes.failed)(connection, write, reason, now)
            if passing:
                asked = timedelta(seconds=getattr(error, "retry_after", None) or 0)
                outbox.postpone(connection, item, reason, now + max(asked, backoff(item.attempts)))
        return not passing

    def _approval(self, case: Case, decision: Decision) -> Approval:
        lines = [f"{decision.outcome.capitalize()} in Slack by {decision.user_name} ({decision.user_id})."]
        if first := case.endorser_of(decision):
            lines.append(f"First approved by {first.user_name} ({first.user_id}).")
        if decision.outcome is State.CONFIRMED:
            lines.append(f"Cause: {case.cause_named_in(decision)}.")
        if decision.cost is not None:
            lines.append(f"Cost: {amount(decision.cost, decision.currency)}.")
        if decision.note:
            lines.append(f"Note: {decision.note}")

        @cache
        def card_url() -> str:
            if not (case.channel and case.ts):
                raise OutcomeUnknownError("Slack has not confirmed the card’s address yet.")
            return case.url or self.slack.permalink(case.channel, case.ts)

        rank = decision.severity.rank if decision.severity else None
        return Approval(self.actor, decision.at, "\n\n".join(lines), card_url, self._history, rank)


def _log_failure(item: OutboxItem, error: Exception, will_retry: bool) -> str:
    """Logs why a write failed, and returns that in words for the card. Only a bug gets a traceback."""
    if isinstance(error, _DATABASE_OUTAGES):
        # The driver's own text quotes the statement and its values.
        reason = f"Headwater’s database did not answer ({type(error).__name__})."
    elif isinstance(error, HeadwaterError):
        reason = str(error)
    else:
        log.warning("A write for finding %s failed. %s", item.finding_id, error, exc_info=error)
        return "Headwater’s log has the cause."
    if will_retry:
        level = logging.DEBUG if item.attempts else logging.WARNING
        log.log(level, "A write for finding %s is put off. %s", item.finding_id, reason)
    else:
        log.warning("A write for finding %s failed. %s", item.finding_id, reason)
    return reason
