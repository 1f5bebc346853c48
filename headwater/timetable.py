"""Which jobs each role runs, how often, how long each may go without progress, and what it is for."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

from analysis.errors import HeadwaterError
from analysis.metrics.metric import Metric
from headwater import problems
from headwater.language import card_summaries
from headwater.socket_mode import Connection
from headwater.wiring import Headwater
from jobs import deadlines, stranded_posts
from jobs.schedule import Job
from jobs.watches.metric_schedule import ReadSchedule
from ledger import clock_changes, job_outages, leases
from ledger.job_outages import SWEEP, JobPurpose

log = logging.getLogger(__name__)

_WORKER_CHECK = "check the workers"
_POLL_SECONDS, _CHECK_SECONDS = 0.3, 5.0
_MINUTE = 60.0
SWEEP_SECONDS, FIRST_SWEEP_SECONDS, _SECONDS_AN_ASSET = 10 * _MINUTE, 60 * _MINUTE, 0.02
_MOST_METRIC_JOBS = 16
_METRICS, _QUEUE = "watch metrics", "check the Slack queue"

_ANSWERING = JobPurpose("Answering questions", "questions go unanswered")
_SOCKET = JobPurpose("The Socket Mode connection to Slack", "buttons and questions do not work")
_WORKERS = JobPurpose("Headwater’s worker", "nothing is being watched, posted or written", posts=True)
_SWEEPING = JobPurpose("Watching DataHub", "changes in it may go unreported")
_HISTORY = JobPurpose(
    "Reading DataHub’s history",
    "its past incidents are not used as precedent",
    is_optional=True,
    reads_datahub=True,
)
_USAGE = JobPurpose(
    "Reading DataHub’s usage statistics", "severity leaves out usage", is_optional=True, reads_datahub=True
)
_DISPATCH = JobPurpose("Routing new findings", "they get no card yet")
_POSTING = JobPurpose("Posting to Slack", "some or all cards, notices and answers are held up", posts=True)
_WRITING = JobPurpose("Writing to DataHub", "approved writes are held up")
_CHARTS = JobPurpose("Drawing charts", "metric cards come without one", is_optional=True)
_REFRESH = JobPurpose("Updating open cards", "they may be out of date")
_DIRECTORY = JobPurpose("Reading Slack’s members and groups", "changes to approvers and owners are not seen")
_CARDS = JobPurpose(
    "Looking for deleted cards", "a card that is deleted does not come back", is_optional=True
)
_DIGEST = JobPurpose("The daily digest", "low findings go unreported")
_PRUNING = JobPurpose("Deleting old readings and queue items", "the database keeps growing", is_optional=True)
_EVENTS = JobPurpose("Following DataHub’s events", "changes wait for the next sweep", is_optional=True)
_WORDING = JobPurpose("The language model", "cards come without its summary", is_optional=True)
_CLOCK = JobPurpose("Checking the clock", "a change of the clock could hold up cards", is_optional=True)


def web_jobs(bot: Headwater, is_worker_too: bool) -> list[Job]:
    """Lists a web process's jobs. Several answer, so that a slow answer does not hold up the next."""
    answer = bot.questions.answer_waiting
    # Listed either way, so that a process with both roles ends an outage that a web process began.
    check = (lambda: None) if is_worker_too else _SecondLook(bot, _WORKER_CHECK, _no_worker).check
    return [
        *(Job(f"answer questions {n}", _POLL_SECONDS, answer, False, duty=_ANSWERING) for n in (1, 2, 3)),
        Job(_WORKER_CHECK, _CHECK_SECONDS, check, False, duty=_WORKERS),
    ]


def socket_job(connection: Connection) -> Job:
    return Job("check Socket Mode", _CHECK_SECONDS, connection.check, False, duty=_SOCKET)


def worker_jobs(bot: Headwater) -> list[Job]:
    """Lists a worker's jobs. One that names no deadline has five minutes from its last progress."""
    every_sweep = bot.settings.schedule.lineage_minutes * _MINUTE
    measuring = max((proxy.timeout_minutes for proxy in bot.settings.proxies), default=0) * _MINUTE
    after_sweep = partial(Job, after=SWEEP, deadline_seconds=SWEEP_SECONDS)
    sweeps, reconciler = _Sweeps(bot, every_sweep), bot.reconciler
    jobs = [
        Job(SWEEP, every_sweep, sweeps.sweep, deadline_seconds=SWEEP_SECONDS, duty=_SWEEPING),
        *_metric_jobs(bot),
        after_sweep(
            "watch proxies",
            every_sweep,
            partial(reconciler.observe, bot.proxies),
            deadline_seconds=measuring + SWEEP_SECONDS,
            duty=bot.proxies.duty,
        ),
        after_sweep("watch table health", every_sweep, sweeps.watch_health, duty=bot.health.duty),
        after_sweep("read DataHub's history", every_sweep, sweeps.read_history, duty=_HISTORY),
        after_sweep("read usage", every_sweep, bot.usage.run, duty=_USAGE),
        *(
            after_sweep(
                f"check on {watch.name}",
                every_sweep,
                partial(reconciler.raise_if_failing, watch),
                lease=SWEEP,
                duty=watch.duty,
            )
            for watch in reconciler.watches
            if watch.follows_sweep
        ),
        *queue_jobs(bot),
        *measuring_jobs(bot),
        Job(_QUEUE, _CHECK_SECONDS, _SecondLook(bot, _QUEUE, _stuck_post).check, duty=_POSTING),
        Job("copy the directory", 60, bot.directory.run, deadline_seconds=1800, duty=_DIRECTORY),
        Job("check the cards", 60, bot.card_check.run, duty=_CARDS),
        Job("post the digest", 60, bot.digest.run, after="check the clock", duty=_DIGEST),
        Job("check the clock", _CHECK_SECONDS, partial(_follow_clock, bot), duty=_CLOCK),
        Job("prune", 3600, bot.prune.run, after=_METRICS, duty=_PRUNING),
    ]
    if bot.settings.datahub.events:
        follow = sweeps.follow_events
        jobs.append(after_sweep("follow events", _POLL_SECONDS, follow, lease=SWEEP, duty=_EVENTS))
    if wording := card_summaries(bot.configuration, bot.database, bot.clock):
        jobs.append(Job("word cards", 5, wording.run, duty=_WORDING))
    return jobs


def queue_jobs(bot: Headwater) -> list[Job]:
    """Lists the jobs that poll for work which a watch or a person has left them."""
    patient_job = partial(Job, deadline_seconds=900)
    return [
        patient_job("dispatch findings", _POLL_SECONDS, bot.dispatch.run, duty=_DISPATCH),
        Job("deliver posts", _POLL_SECONDS, bot.posts.run, duty=_POSTING),
        patient_job("deliver writes", _POLL_SECONDS, bot.writes.run, duty=_WRITING),
        Job("draw charts", _POLL_SECONDS, partial(_draw_charts, bot), duty=_CHARTS),
        patient_job("refresh findings", _POLL_SECONDS, bot.reconciler.review_if_owed, duty=_REFRESH),
    ]


def measuring_jobs(bot: Headwater) -> list[Job]:
    """Makes the job that measures, if a warehouse is declared. Its deadline is for one finding's queries."""
    if not bot.measuring:
        return []
    seconds = 5 * _MINUTE + bot.measuring.longest_seconds
    observe = partial(bot.reconciler.observe, bot.measuring)
    return [Job("measure", _POLL_SECONDS, observe, deadline_seconds=seconds, duty=bot.measuring.duty)]


def _metric_jobs(bot: Headwater) -> list[Job]:
    """Makes a job for each source, so that a warehouse that hangs holds up only its own metrics."""
    declared, sources = bot.settings.metrics, dict[object, int]()
    groups: dict[int, list[Metric]] = {0: []}
    for settings, metric in zip(declared, bot.metrics.metrics, strict=True):
        source = (settings.url, settings.url_env, bool(settings.datahub))
        groups.setdefault(sources.setdefault(source, len(sources) % _MOST_METRIC_JOBS), []).append(metric)
    deadline = max((settings.timeout_seconds for settings in declared), default=0) + 5 * _MINUTE
    usual = timedelta(minutes=bot.settings.schedule.metrics_minutes)
    schedules = {number: ReadSchedule(metrics, usual) for number, metrics in groups.items()}
    return [
        Job(
            f"{_METRICS} {number + 1}" if number else _METRICS,
            schedule.tick.total_seconds(),
            partial(
                bot.reconciler.observe, replace(bot.metrics, metrics=schedule.metrics, schedule=schedule)
            ),
            after=SWEEP,
            lease=_METRICS,
            deadline_seconds=deadline,
            duty=bot.metrics.duty,
        )
        for number, schedule in schedules.items()
    ]


@dataclass
class _Sweeps:
    """The jobs that read the whole catalog, with deadlines that grow with it."""

    bot: Headwater
    every_seconds: float
    seconds: float = FIRST_SWEEP_SECONDS

    def sweep(self) -> None:
        self.seconds = self._allowance()
        deadlines.renew(self.seconds)
        self.bot.sweep()

    def read_history(self) -> None:
        deadlines.renew(max(2 * self.seconds, FIRST_SWEEP_SECONDS))
        self.bot.read_history()

    def watch_health(self) -> None:
        deadlines.renew(FIRST_SWEEP_SECONDS)
        self.bot.watch_health()

    def follow_events(self) -> None:
        """Follows events, in turns with the sweep. If either hangs, the sweep overruns first."""
        deadlines.renew(2 * self.seconds + self.every_seconds)
        self.bot.events.run()

    def _allowance(self) -> float:
        """Returns a sweep's deadline. A first sweep is of unknown size, and parses all the SQL."""
        try:
            assets = len(self.bot.mirror.snapshot().catalog.assets)
        except HeadwaterError:  # A mirror that cannot be read is for the sweep to deal with.
            assets = 0
        leakage = self.bot.settings.leakage
        rebuilding = len(leakage.scenarios) * leakage.timeout_minutes * _MINUTE
        return rebuilding + (SWEEP_SECONDS + assets * _SECONDS_AN_ASSET if assets else FIRST_SWEEP_SECONDS)


def _draw_charts(bot: Headwater) -> None:
    bot.charts.run()
    bot.charts.raise_if_failing()


@dataclass
class _SecondLook:
    """A job that fails when `find_problem` has found one twice in a row."""

    bot: Headwater
    job: str
    find_problem: Callable[[Headwater], str]
    was_found: bool = False

    def check(self) -> None:
        problem = self.find_problem(self.bot)
        with self.bot.database.read() as connection:
            # After a restart, a first look that passed would be taken for the end of the outage.
            was_found = self.was_found or job_outages.is_announced(connection, self.job)
        self.was_found = bool(problem)
        if problem and was_found:
            raise HeadwaterError(problem)


def _no_worker(bot: Headwater) -> str:
    """Says so if nobody holds a lease, as is briefly the case at a start or while one changes hands."""
    with bot.database.read() as connection:
        if leases.any_held(connection, bot.clock()):
            return ""
    return "None is running. Decisions are kept until one does. Start `headwater run --role worker`."


def _stuck_post(bot: Headwater) -> str:
    """Describes a post that has waited too long. After a long stop, all have and are about to go out."""
    stranded_posts.follow_settings(bot.database, bot.configuration.router, bot.clock())
    stuck = bot.database.query(problems.stuck_post, bot.clock())
    return f"{stuck.summary} {stuck.detail}" if stuck else ""


def _follow_clock(bot: Headwater) -> None:
    with bot.database.read() as connection:
        if not clock_changes.needs_attention(connection, bot.clock()):
            return
    with bot.database.write() as connection:
        if clock_changes.pull_back(connection, bot.clock()):
            log.warning("The clock has gone back, so what was due at a later time is due now.")
