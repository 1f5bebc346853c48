"""Stores what the supervisor has seen of the jobs, and tells Slack when an outage begins or ends."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from uuid import uuid4

from sqlalchemy import Connection

from blocks import outages as notices
from blocks.kit import Json
from connectors.slack.client import SlackError
from headwater.supervision import Supervisor
from headwater.wiring import Headwater
from jobs.schedule import Job
from ledger import job_outages, mirror, outages, outbox
from ledger.job_outages import SWEEP, Failure, OutageUpdate

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class OutageReports:
    """Reports the jobs' outages. Every process runs it, and the write lock makes each notice a single one."""

    bot: Headwater
    supervisor: Supervisor
    runs_here: Callable[[Job], bool]

    def run(self) -> None:
        with self.bot.database.read() as connection:
            if self._update(connection).outages == job_outages.load(connection):
                return
        with self.bot.database.write() as connection:
            update = self._update(connection)
            job_outages.store(connection, update.outages)
            notice = _notice(update)
            is_stuck = any(o.is_failing and o.failure.duty.posts for o in update.outages.values())
            if notice and not is_stuck:
                self._enqueue(connection, notice)
        if notice:
            log.log(logging.WARNING if update.begun else logging.INFO, "%s", notice["text"])
        if notice and is_stuck:
            try:
                post_directly(self.bot, notice, f"headwater-{uuid4().hex}")
            except SlackError:
                with self.bot.database.write() as connection:
                    self._enqueue(connection, notice)

    def _update(self, connection: Connection) -> OutageUpdate:
        known, jobs = job_outages.load(connection), self.supervisor.jobs
        seen = self.supervisor.verdicts([job for job in jobs if self.runs_here(job)])
        self._leave_datahub_to_the_sweep(connection, seen, jobs)
        calm = timedelta(seconds=self.supervisor.patience.calm_seconds)
        is_exclusive = {job.name: job.exclusive for job in jobs}
        return job_outages.reconcile(known, seen, is_exclusive, calm, self.bot.clock())

    def _leave_datahub_to_the_sweep(
        self, connection: Connection, seen: dict[str, Failure | None], jobs: Sequence[Job]
    ) -> None:
        """Drops the failures that an outage of DataHub causes, since the sweep tells of that itself."""
        health = mirror.health(connection)
        is_told = any(outage.kind in outages.OF_THE_SWEEP for outage in outages.standing(connection))
        if SWEEP in seen and seen[SWEEP] is None and health.error:
            del seen[SWEEP]
        if is_told and not job_outages.is_announced(connection, SWEEP):
            for job in (job for job in jobs if SWEEP in (job.name, job.lease)):
                self.supervisor.excuse(job.name)
                seen.pop(job.name, None)
        for name, failure in list(seen.items()):
            if failure and failure.duty.reads_datahub and (streak := self.supervisor.streak(name)):
                # It is the job's own outage only if a sweep has got through since it began.
                began = self.bot.clock() - timedelta(seconds=streak.age)
                if health.error or not health.swept_at or health.swept_at < began:
                    del seen[name]

    def _enqueue(self, connection: Connection, notice: Json) -> None:
        outbox.tell_channel(connection, self.bot.settings.slack.channel, notice, self.bot.clock())


def post_directly(bot: Headwater, notice: Json, marker: str) -> None:
    """Posts in the main channel without the outbox, for when that cannot be written or is not delivered."""
    channel = bot.settings.slack.channel
    bot.channels.require(channel)
    bot.slack.post(channel, notice, marker)


def _notice(update: OutageUpdate) -> Json | None:
    if not (update.begun or update.ended):
        return None
    causes = {outage.failure.duty: outage.failure.cause for outage in update.begun}
    return notices.outage(
        [(duty.name, duty.loss, cause) for duty, cause in causes.items()],
        list(dict.fromkeys(outage.failure.duty.name for outage in update.ended)),
        any(outage.announced.is_flapping for outage in update.begun),
    )
