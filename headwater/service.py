"""Starts and stops the running bot, after checking what a first start tends to get wrong."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from analysis.errors import HeadwaterError
from connectors.datahub.client import UnavailableError
from connectors.git import Repository
from headwater import socket_mode
from headwater.clients import require_inbound, require_token
from headwater.configuration import Configuration
from headwater.dbt_metric_notices import DbtMetricNotices
from headwater.outage_reports import OutageReports
from headwater.signals import StopRequest
from headwater.supervision import OutageThresholds
from headwater.timetable import socket_job, web_jobs, worker_jobs
from headwater.vitals import Vitals
from headwater.wiring import Headwater
from jobs.schedule import Job, Worker
from ledger import outages
from ledger.job_outages import JobPurpose

log = logging.getLogger(__name__)

_DBT_METRICS = JobPurpose("Reading dbt’s semantic manifest", "a change to its metrics can go unnoticed")


def require_settings(configuration: Configuration, web: bool) -> None:
    require_token(configuration)
    if web:
        require_inbound(configuration)
    if not configuration.settings.slack.channel:
        raise HeadwaterError(
            "slack.channel is not set in the settings file. It is the id of the channel for cards."
        )


@contextmanager
def running(
    headwater: Headwater,
    web: bool = True,
    worker: bool = True,
    stop: StopRequest | None = None,
    patience: OutageThresholds | None = None,
) -> Iterator[Vitals]:
    jobs = [*(web_jobs(headwater, worker) if web else []), *(worker_jobs(headwater) if worker else [])]
    if worker:
        _check_datahub(headwater)
        if git := headwater.authorship.git:
            Repository(git).check()
        _forget_unwatched(headwater)
        jobs += _dbt_metric_jobs(headwater)
    headwater.slack.check()
    if web and not headwater.settings.slack.approvers:
        log.warning("slack.approvers is empty, so nobody can approve, confirm or dismiss.")
    vitals = Vitals(headwater, web, patience)
    with ExitStack() as stack:
        if web:
            vitals.time_acks(headwater.slack_app)
        if web and headwater.uses_socket_mode:
            connection = stack.enter_context(socket_mode.connected(headwater))
            vitals.is_connected = connection.is_up
            jobs.append(socket_job(connection))
        if stop:
            stop.defer()
        stack.enter_context(_supervised(headwater, vitals, jobs).running())
        stack.callback(headwater.stopping.set)
        yield vitals


def _supervised(headwater: Headwater, vitals: Vitals, jobs: list[Job]) -> Worker:
    """Build the worker, with three monitoring jobs so that a hung database can still be reported."""
    supervisor, every = vitals.supervisor, vitals.supervisor.patience.check_seconds
    reports = OutageReports(headwater, supervisor, lambda job: worker.runs(job))

    def report_jobs() -> None:
        if not vitals.database.problem:
            reports.run()

    watches = {
        "report outages": report_jobs,
        "check the database": vitals.database.probe,
        "report the database": lambda: vitals.database.report(worker.holds_leases),
    }
    watchers = [Job(name, every, run, exclusive=False) for name, run in watches.items()]
    wrapped = [supervisor.wrap(job) for job in (*jobs, *vitals.jobs(), *watchers)]
    worker: Worker = Worker(headwater.database, wrapped, headwater.clock, supervisor.has_overrun)
    vitals.runs_here = worker.runs
    return worker


def _forget_unwatched(headwater: Headwater) -> None:
    settings, of_dbt = headwater.settings, headwater.configuration.dbt_metrics
    metrics = {metric.name for metric in settings.metrics}
    with headwater.database.write() as connection:
        if of_dbt is not None and of_dbt.problem:  # Which metrics dbt has is not known, so none has left.
            metrics |= {outage.name for outage in outages.standing(connection)}
        outages.forget_unwatched(connection, metrics, {p.model for p in settings.proxies})


def _dbt_metric_jobs(headwater: Headwater) -> list[Job]:
    if (watched := headwater.configuration.dbt_metrics) is None:
        return []
    settings = headwater.settings
    notices = DbtMetricNotices(watched, headwater.database, settings.slack.channel, headwater.clock)
    return [Job("dbt metrics", 60 * settings.schedule.metrics_minutes, notices.run, duty=_DBT_METRICS)]


def _check_datahub(headwater: Headwater) -> None:
    try:
        headwater.datahub.check()
    except UnavailableError as error:
        if not headwater.mirror.snapshot().generation:
            raise
        log.warning("%s Until it is back, questions are answered from the mirror.", error)
