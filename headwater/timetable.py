"""Which jobs each role runs, and how often."""

from headwater.language import card_wording
from headwater.wiring import Headwater
from jobs.schedule import Job

_POLL_SECONDS = 0.3
_SWEEP = "watch lineage"


def web_jobs(bot: Headwater) -> list[Job]:
    """Several, so that a slow answer or a long batch does not keep the next person waiting."""
    answer = bot.questions.answer_waiting
    return [Job(f"answer questions {n}", _POLL_SECONDS, answer, exclusive=False) for n in (1, 2, 3)]


def worker_jobs(bot: Headwater) -> list[Job]:
    schedule = bot.settings.schedule
    sweep_seconds = schedule.lineage_minutes * 60
    jobs = [
        Job(_SWEEP, sweep_seconds, bot.sweep),
        Job("watch metrics", schedule.metrics_minutes * 60, bot.metrics.run, after=_SWEEP),
        Job("watch proxies", sweep_seconds, bot.proxies.run, after=_SWEEP),
        Job("read DataHub's history", sweep_seconds, bot.read_history, after=_SWEEP),
        Job("dispatch findings", _POLL_SECONDS, bot.dispatch.run),
        Job("deliver posts", _POLL_SECONDS, bot.posts.run),
        Job("deliver writes", _POLL_SECONDS, bot.writes.run),
        Job("draw charts", _POLL_SECONDS, bot.charts.run),
        Job("refresh findings", _POLL_SECONDS, bot.refresh.run_if_owed),
        Job("copy the directory", 60, bot.directory.run),
        Job("post the digest", 60, bot.digest.run),
        Job("prune", 3600, bot.prune.run, after="watch metrics"),
    ]
    if bot.settings.datahub.events:
        jobs.append(Job("follow events", _POLL_SECONDS, bot.events.run, after=_SWEEP, lease=_SWEEP))
    if wording := card_wording(bot.configuration, bot.database, bot.clock):
        jobs.append(Job("word cards", 5, wording.run))
    return jobs
