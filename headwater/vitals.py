"""What a running process says of itself: whether it is ready, and its Prometheus metrics."""

import time
from collections.abc import Callable, Iterator, Mapping

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from slack_bolt import App, BoltRequest, BoltResponse
from sqlalchemy.exc import SQLAlchemyError

from analysis.errors import HeadwaterError
from connectors.slack import RefusedError, SlackError
from headwater.supervision import Supervisor
from headwater.wiring import Headwater
from jobs.schedule import Job
from ledger import migrations, mirror, tallies

_PULSE_SECONDS = 5
_SILENT_SECONDS = 60
_STUCK_SECONDS = 3600
_ACK_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 3, 10)


class Vitals:
    """DataHub has no say in readiness: questions and decisions need only the database."""

    def __init__(self, headwater: Headwater, web: bool) -> None:
        self._headwater = headwater
        self._web = web
        self._registry = CollectorRegistry()
        self._pulse = time.monotonic()
        self._refusal = ""
        self.is_connected: Callable[[], bool] = lambda: True
        self.supervisor = Supervisor(headwater.database, headwater.stopping, self._registry)
        self._acks = Histogram(
            "headwater_slack_ack_seconds",
            "From taking up a request of Slack's to its acknowledgement.",
            ["status"],
            buckets=_ACK_BUCKETS,
            registry=self._registry,
        )
        self._registry.register(_Stored(headwater))
        ProcessCollector(registry=self._registry)

    def jobs(self) -> list[Job]:
        """Not exclusive, so that a worker on standby also shows that its scheduler lives."""
        return [
            Job("pulse", _PULSE_SECONDS, self._beat, exclusive=False),
            Job("check the Slack token", 60, self.check_token, exclusive=False),
        ]

    def time_acks(self, app: App) -> None:
        """Both transports call `dispatch`. Bolt's middleware ends before the listener begins."""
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

    def problems(self) -> dict[str, str]:
        """Each check, with what is wrong or nothing. Anyone may read it, so it names no host."""
        disconnected = "" if self.is_connected() else "The Socket Mode connection is down."
        return {**self._storage(), "slack": self._refusal or disconnected, "jobs": self._jobs()}

    def metrics(self) -> bytes:
        return generate_latest(self._registry)

    def _beat(self) -> None:
        self._pulse = time.monotonic()

    def _storage(self) -> dict[str, str]:
        try:
            migrations.require_current(self._headwater.database)
        except SQLAlchemyError:
            return {"database": "It does not answer.", "migrations": "Unknown without the database."}
        except HeadwaterError as error:
            return {"database": "", "migrations": str(error)}
        return {"database": "", "migrations": ""}

    def _jobs(self) -> str:
        if self._headwater.stopping.is_set():
            return "The process is stopping."
        if time.monotonic() - self._pulse > _SILENT_SECONDS:
            return "The scheduler has stopped running jobs."
        # A job may be stuck on DataHub, which must not keep Slack's requests from this process.
        stuck = [] if self._web else self.supervisor.running_longer_than(_STUCK_SECONDS)
        return f"Running for over an hour: {', '.join(stuck)}." if stuck else ""


class _Stored(Collector):
    """Read at each scrape, so every replica reports the same."""

    def __init__(self, headwater: Headwater) -> None:
        self._headwater = headwater

    def collect(self) -> Iterator[GaugeMetricFamily]:
        try:
            gauges = self._read()
        except SQLAlchemyError:
            gauges = []
        yield GaugeMetricFamily("headwater_database_up", "Whether the database answered.", bool(gauges))
        yield from gauges

    def _read(self) -> list[GaugeMetricFamily]:
        with self._headwater.database.read() as connection:
            health, queues = mirror.health(connection), tallies.queues(connection)
            findings = tallies.findings_by_state(connection)
            decisions = tallies.decisions_by_outcome(connection)
            writes = tallies.writes_by_state(connection)
        now, swept = self._headwater.clock(), health.swept_at.timestamp() if health.swept_at else 0
        depths = {name: queue.items for name, queue in queues.items()}
        ages = {name: (now - (queue.oldest or now)).total_seconds() for name, queue in queues.items()}
        return [
            GaugeMetricFamily(
                "headwater_last_sweep_timestamp_seconds", "The last complete sweep, or 0.", swept
            ),
            GaugeMetricFamily(
                "headwater_sweep_failing", "Whether the latest sweep failed.", bool(health.error)
            ),
            _gauge("headwater_queue_depth", "Items that wait.", "queue", depths),
            _gauge("headwater_queue_oldest_seconds", "The age of the oldest item that waits.", "queue", ages),
            _gauge("headwater_findings", "Findings.", "state", findings),
            _gauge("headwater_decisions", "Decisions that people have made.", "outcome", decisions),
            _gauge("headwater_writes", "Approved writes to DataHub.", "state", writes),
        ]


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(name, meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
