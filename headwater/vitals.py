"""What a running process says of itself: whether it is ready, and its Prometheus metrics."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from slack_bolt import App, BoltRequest, BoltResponse
from sqlalchemy.exc import SQLAlchemyError

from analysis.errors import HeadwaterError
from analysis.findings import State, WriteState
from connectors.slack.client import RefusedError, SlackError
from headwater import problems
from headwater.database_watch import DatabaseWatch
from headwater.problems import Problem
from headwater.supervision import OutageThresholds, Supervisor
from headwater.wiring import Headwater
from jobs.schedule import Job
from ledger import availability, migrations, mirror, outages, tables, tallies
from ledger.job_outages import SWEEP
from ledger.outages import OutageKind

_PULSE_SECONDS = 5
_SILENT_SECONDS = 60
_ACK_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 3, 10)


class Readiness(NamedTuple):
    is_ready: bool
    checks: dict[str, str]  # What is wrong, or nothing. Anyone may read it, so it names no host.


class Vitals:
    """Reports readiness. A failing job makes a process unready, unless Slack could then not reach it."""

    def __init__(self, headwater: Headwater, web: bool, patience: OutageThresholds | None = None) -> None:
        self._headwater = headwater
        self._is_behind_balancer = web and not headwater.uses_socket_mode
        self._registry = CollectorRegistry()
        self._pulse = time.monotonic()
        self._refusal = ""
        self.is_connected: Callable[[], bool] = lambda: True
        self.runs_here: Callable[[Job], bool] = lambda _: True
        self.supervisor = Supervisor(headwater.database, headwater.stopping, self._registry, patience)
        self.database = DatabaseWatch(headwater, self.supervisor)
        self._acks = Histogram(
            "headwater_slack_ack_seconds",
            "From taking up a request of Slack's to its acknowledgement.",
            ["status"],
            buckets=_ACK_BUCKETS,
            registry=self._registry,
        )
        self._registry.register(_LedgerCollector(headwater, self))
        ProcessCollector(registry=self._registry)

    def jobs(self) -> list[Job]:
        """Return the health checks, which run on standby workers too, to show that their scheduler lives."""
        return [
            Job("pulse", _PULSE_SECONDS, self._beat, exclusive=False),
            Job("check the Slack token", 60, self.check_token, exclusive=False),
        ]

    def time_acks(self, app: App) -> None:
        """Time each acknowledgement by wrapping `dispatch`. Bolt's middleware ends before the listener."""
        dispatch = app.dispatch

        def timed(req: BoltRequest) -> BoltResponse:
            began, status = time.monotonic(), 500
            try:
                with self.supervisor.ahead_of_jobs():
                    response = dispatch(req)
                status = response.status
                return response
            finally:
                self._acks.labels(status).observe(time.monotonic() - began)

        app.dispatch = timed  # type: ignore[method-assign]

    def check_token(self) -> None:
        try:
            self._headwater.slack.check()
            self._refusal = ""
        except RefusedError as error:
            self._refusal = str(error)
        except SlackError:
            pass  # An outage says nothing about the token.

    def readiness(self) -> Readiness:
        disconnected = "" if self.is_connected() else "The Socket Mode connection is down."
        checks = {**self._storage(), "slack": self._refusal or disconnected, "jobs": self._scheduler()}
        failing = self.failing(with_stored=not checks["migrations"])
        has_outage = not self._is_behind_balancer and any(not problem.is_minor for problem in failing)
        is_ready = not (any(checks.values()) or has_outage)
        checks["jobs"] = checks["jobs"] or " ".join(dict.fromkeys(problem.summary for problem in failing))
        return Readiness(is_ready, checks)

    def failing(self, with_stored: bool) -> list[Problem]:
        """List the problems that this process has seen in its jobs, and those that others have stored."""
        seen = self.supervisor.verdicts(filter(self.runs_here, self.supervisor.jobs))
        found = [problems.of_job(name, failure) for name, failure in seen.items() if failure]
        if with_stored:
            with suppress(SQLAlchemyError), self._headwater.database.read() as connection:
                found += problems.stored(connection, self._headwater.clock())
        return found

    def metrics(self) -> bytes:
        return generate_latest(self._registry)

    def _beat(self) -> None:
        self._pulse = time.monotonic()

    def _storage(self) -> dict[str, str]:
        outage = self.database.problem
        try:
            # Asking a database that is known not to answer could take as long as the network likes.
            if outage != availability.UNREACHABLE:
                migrations.require_current(self._headwater.database)
                return {"database": outage, "migrations": ""}
        except SQLAlchemyError as error:
            outage = availability.outage_behind(error) or availability.UNREACHABLE
        except HeadwaterError as error:
            return {"database": outage, "migrations": str(error)}
        return {"database": outage, "migrations": "Unknown without the database."}

    def _scheduler(self) -> str:
        if self._headwater.stopping.is_set():
            return "The process is stopping."
        if time.monotonic() - self._pulse > _SILENT_SECONDS:
            return "The scheduler has stopped running jobs."
        return ""


class _LedgerCollector(Collector):
    """Reads gauges from the database at each scrape, so that every replica reports the same."""

    def __init__(self, headwater: Headwater, vitals: Vitals) -> None:
        self._headwater, self._vitals = headwater, vitals

    def collect(self) -> Iterator[GaugeMetricFamily]:
        gauges, has_sweep_failed, vitals = list[GaugeMetricFamily](), False, self._vitals
        if vitals.database.problem != availability.UNREACHABLE:
            with suppress(SQLAlchemyError):
                gauges, has_sweep_failed = self._read()
        is_up = bool(gauges) and not vitals.database.problem
        failing = {problem.job: 1 for problem in vitals.failing(with_stored=bool(gauges)) if problem.job}
        yield GaugeMetricFamily(
            "headwater_database_up", "Whether the database can be read and written.", is_up
        )
        yield GaugeMetricFamily(
            "headwater_sweep_failing",
            "Whether the latest sweep failed, or none can succeed.",
            has_sweep_failed or not is_up or SWEEP in failing or bool(vitals.supervisor.streak(SWEEP)),
        )
        jobs = {job.name: 0 for job in vitals.supervisor.jobs} | failing
        yield _gauge("headwater_job_failing", "Whether it keeps failing or has overrun.", "job_name", jobs)
        yield from gauges

    def _read(self) -> tuple[list[GaugeMetricFamily], bool]:
        """Return the gauges, and whether the latest sweep failed."""
        with self._headwater.database.read() as connection:
            health, queues = mirror.health(connection), tallies.queues(connection)
            findings = tallies.count_by(connection, tables.findings.c.state, State)
            decisions = tallies.count_by(connection, tables.decisions.c.outcome)
            writes = tallies.count_by(connection, tables.writes.c.state, WriteState)
            kinds = Counter(outage.kind for outage in outages.standing(connection))
        now, swept = self._headwater.clock(), health.swept_at.timestamp() if health.swept_at else 0
        unwatched = {kind.value: kinds[kind] for kind in OutageKind}
        depths = {name: queue.items for name, queue in queues.items()}
        ages = {name: (now - (queue.oldest or now)).total_seconds() for name, queue in queues.items()}
        return [
            GaugeMetricFamily(
                "headwater_last_sweep_timestamp_seconds", "The last complete sweep, or 0.", swept
            ),
            _gauge("headwater_troubles", "What cannot be watched.", "kind", unwatched),
            _gauge("headwater_queue_depth", "Items that wait.", "queue", depths),
            _gauge("headwater_queue_oldest_seconds", "The age of the oldest item that waits.", "queue", ages),
            _gauge("headwater_findings", "Findings.", "state", findings),
            _gauge("headwater_decisions", "Decisions that people have made.", "outcome", decisions),
            _gauge("headwater_writes", "Approved writes to DataHub.", "state", writes),
        ], bool(health.error)


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(name, meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
