"""The real service, with its scheduler and supervisor, given a patience of a fraction of a second."""

from contextlib import contextmanager
from unittest.mock import patch

from prometheus_client.parser import text_string_to_metric_families

from headwater import service, timetable
from headwater.doctor import jobs as doctor
from headwater.engines import open_database
from headwater.supervision import OutageThresholds
from headwater.wiring import Headwater, wall_clock
from jobs import schedule
from tests.journeys.world import until, words

QUICK = OutageThresholds(failures=3, seconds=0.4, calm_seconds=0.3, check_seconds=0.05, database_seconds=0.3)


@contextmanager
def running(world, prepare=lambda bot: None, *, more=(), clock=wall_clock, **roles):
    """`prepare` may break the bot before its jobs are listed. Yields the process's vitals."""
    with (
        open_database(world.configuration) as database,
        patch.object(timetable, "_CHECK_SECONDS", 0.1),
        patch.object(schedule, "RETRY_SECONDS", 0.1),
        patch.object(service, "worker_jobs", lambda bot: [*timetable.worker_jobs(bot), *more]),
    ):
        prepare(bot := Headwater(world.configuration, database, clock))
        with service.running(bot, **{"web": False, "patience": QUICK, **roles}) as vitals:
            yield vitals


def notices(world):
    return [words(m).strip() for m in world.slack.messages() if "Headwater is watching" not in m["text"]]


def told(world, number):
    """The notices, once there are that many."""
    until(lambda: len(notices(world)) >= number)
    return notices(world)


def gauge(vitals, name, *labels):
    families = text_string_to_metric_families(vitals.metrics().decode())
    found = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    return found[f"headwater_{name}", *labels]


def after_runs(vitals, job="report outages", runs=10):
    """Waits until a job has had that many more chances to do something wrong."""

    def so_far():
        return vitals._registry.get_sample_value("headwater_job_seconds_count", {"job_name": job}) or 0

    wanted = so_far() + runs
    until(lambda: so_far() >= wanted)


def examined(world):
    return {check.name: f"{check.status}: {check.detail}" for check in doctor.examine(world.configuration)}
