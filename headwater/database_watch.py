"""Notices that the database is down or full, logs that once, and tells Slack without its help."""

import logging
import random
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from uuid import uuid4

from sqlalchemy import event
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import SQLAlchemyError

from blocks import outages as notices
from connectors.slack.client import RefusedError, SlackError
from headwater.outage_reports import post_directly
from headwater.supervision import Supervisor
from headwater.wiring import Headwater
from ledger import availability, checkpoints, outbox
from ledger.job_outages import JobPurpose
from ledger.outages import Announced

log = logging.getLogger(__name__)

DUTY = JobPurpose("Headwater’s database", "nothing is being watched, and buttons and questions do not work")
_NOTICE_ID = "next database notice"
_SEARCHED = timedelta(days=3)


class DatabaseWatch:
    """An outage begins with any statement that meets one, and ends when a large write gets through.

    Replicas cannot agree through the database on who tells Slack. So each knows the id of the next notice in
    advance, and searches the channel for it before posting. The id changes when the recovery is told.
    """

    def __init__(self, bot: Headwater, supervisor: Supervisor) -> None:
        self._bot, self._supervisor, self._patience = bot, supervisor, supervisor.patience
        self._lock = threading.Lock()
        self._cause, self._began_at, self._failed_at = "", 0.0, 0.0
        self._tried_at = time.monotonic()
        self._trying_since: float | None = None
        self._announced, self._has_searched, self._next_call_at = Announced(), False, 0.0
        self._turn = 1.5 + random.random()
        self._notice_id = self._read_notice_id()
        event.listen(bot.database.engine, "handle_error", self._on_error)

    @property
    def problem(self) -> str:
        """What is wrong with the database, in words that name no host, or nothing."""
        since = self._trying_since
        if since and time.monotonic() - since > self._patience.write_seconds:
            self._fail(availability.UNREACHABLE)
        return self._cause

    def probe(self) -> None:
        """Tries a write now and then, and at every turn of an outage. This may hang with the database."""
        began, is_out = time.monotonic(), bool(self._cause)
        if not is_out and began - self._tried_at < self._patience.calm_seconds:
            return
        self._tried_at = self._trying_since = began
        try:
            availability.try_writing(self._bot.database, with_room=is_out)
            notice_id = self._read_notice_id()
        except SQLAlchemyError as error:
            self._fail(availability.outage_behind(error) or availability.UNREACHABLE)
            return
        finally:
            self._trying_since = None
        with self._lock:
            if is_out and time.monotonic() - self._failed_at >= self._patience.check_seconds:
                self._recover()
        if not self._cause:
            self._tell_recovery(notice_id)

    def report(self, leads: Callable[[], bool]) -> None:
        """Tells Slack of an outage. The worker that holds the leases goes first, then the others in turn."""
        cause, now = self.problem, time.monotonic()
        is_due = now - self._began_at >= self._patience.database_seconds * (1 if leads() else self._turn)
        if now < self._next_call_at:
            return
        try:
            if cause and is_due:
                self._tell_outage(cause)
            elif not (cause or self._has_searched) and leads():
                # The process that told of an outage may have been stopped to mend it.
                if self._is_posted():
                    self._announced = self._announced.failed(self._bot.clock())
                self._has_searched = True
        except SlackError:
            self._next_call_at = now + self._patience.database_seconds

    def _on_error(self, context: ExceptionContext) -> None:
        # After a failed ping the pool connects again, which fails by itself if the database is down.
        if (cause := availability.label_outage(context)) and not context.is_pre_ping:
            self._fail(cause, " ".join(str(context.original_exception).split()))

    def _fail(self, cause: str, details: str = "") -> None:
        with self._lock:
            self._failed_at = time.monotonic()
            if not self._cause:
                self._cause, self._began_at = cause, self._failed_at
                log.error("%s Nothing is stored until it is back.%s", cause, details and f" ({details})")

    def _recover(self) -> None:
        seconds = self._failed_at - self._began_at
        if seconds >= self._patience.database_seconds:
            self._supervisor.excuse_failures_since(self._began_at - self._patience.calm_seconds)
        self._cause = ""
        log.info("The database works again, after %.0f seconds.", seconds)

    def _tell_outage(self, cause: str) -> None:
        announced = self._announced.failed(self._bot.clock())
        if not (self._announced.is_down or self._is_posted()):
            notice = notices.outage([(DUTY.name, DUTY.loss, cause)], [], announced.is_flapping)
            post_directly(self._bot, notice, self._marker)
        self._announced = announced

    def _tell_recovery(self, stored_id: str) -> None:
        now, before = self._bot.clock(), self._announced
        after = before.worked(now)
        if stored_id != self._notice_id:  # Another replica has told it.
            after = Announced(False, before.outages, now)
        elif before.is_down and not after.is_down:
            with self._bot.database.write() as connection:
                if checkpoints.compare_and_set(connection, _NOTICE_ID, stored_id, uuid4().hex):
                    notice = notices.outage([], [DUTY.name])
                    outbox.tell_channel(connection, self._bot.settings.slack.channel, notice, now)
                stored_id = checkpoints.read(connection, _NOTICE_ID)
        if (after, stored_id) != (before, self._notice_id):
            self._announced, self._notice_id = after, stored_id

    @property
    def _marker(self) -> str:
        return f"headwater-database-{self._notice_id or 'first'}"

    def _is_posted(self) -> bool:
        """Searches Slack for the notice. If the search is refused, a second notice is better than none."""
        with suppress(RefusedError):
            since = self._bot.clock() - _SEARCHED
            return bool(self._bot.slack.find(self._bot.settings.slack.channel, self._marker, since))
        return False

    def _read_notice_id(self) -> str:
        with self._bot.database.read(at_once=True) as connection:
            return checkpoints.read(connection, _NOTICE_ID)
