"""Whether cost follows the change or the past: `python -m bench.past [sweep] [questions] [open]`.

All figures are CPU time, and medians. `bench.past_ledger` has the mix of findings.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from statistics import median

from analysis.findings import State
from analysis.findings.finding import Decision
from bench.past_ledger import Past
from bench.scale.probes import bot
from headwater.subprocesses import tune_for_large_catalogs
from headwater.wiring import Headwater
from ledger import decisions, findings
from ledger.inbox import Question
from ledger.outbox import Address

TABLES, OPEN, SIZES, MANY_OPEN = 1000, 50, (5000, 50_000), 3000
_TABLE = f"table_{TABLES * 9 // 10:06}"
_QUESTIONS = {
    "history": f"history {_TABLE}",
    "why": f"why {_TABLE}",
    "risk": "risk",
    "Home": "",
    "status": f"status {_TABLE}",
    "overview": f"overview {_TABLE}",
    "a list": "recalled",
}


class _PublicChannels:
    """There is no Slack to ask."""

    def is_public(self, channel: str) -> bool:
        return True

    def is_open_to(self, channel: str, user: str) -> bool:
        return True


@dataclass
class Installation:
    url: str
    folder: str
    now: datetime = datetime(2026, 3, 2, 1, tzinfo=UTC)

    @contextmanager
    def started(self) -> Iterator[Headwater]:
        """Gives a bot that has nothing in memory, as a sweep's own process has not."""
        with bot(self.url, self.folder, lambda: self.now) as headwater:
            yield _without_slack(headwater)

    def sweep(self) -> float:
        self.now += timedelta(seconds=1)
        with self.started() as headwater:
            return cpu(headwater.lineage.run)

    def file_and_dismiss(self, headwater: Headwater, past: Past) -> None:
        self.now += timedelta(hours=4)  # Long enough for some change's waiting period to end.
        number = past.add_one(self.now)
        with headwater.database.write() as connection:
            assert (case := findings.by_id(connection, number))
            assert decisions.decide(connection, case, Decision(State.DISMISSED, "U1", "Ada", self.now))


def _without_slack(headwater: Headwater) -> Headwater:
    vars(headwater)["channels"] = _PublicChannels()
    return headwater


def cpu(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def ask(headwater: Headwater, text: str) -> object:
    [reply] = headwater.questions.replies(Question(text, Address() if text else Address(home="U1"), "U1"))
    return reply.message


@contextmanager
def installed(url: str, settled: int, still_open: int) -> Iterator[tuple[Installation, Headwater, Past]]:
    with tempfile.TemporaryDirectory(prefix="headwater-past-") as folder:
        site = Installation(url, folder)
        site.sweep()
        with site.started() as headwater:
            past = Past(headwater, TABLES)
            past.fill(settled, still_open)
            yield site, headwater, past


def sweeps(url: str) -> None:
    with installed(url, 0, 0) as (empty, *_), installed(url, 0, MANY_OPEN) as (full, headwater, _):
        full.sweep()  # It brings the generated cards up to date, and the next one finds that they are.
        full.sweep()
        none, many = map(median, zip(*((empty.sweep(), full.sweep()) for _ in range(7)), strict=True))
        with headwater.database.write() as connection:
            case = findings.in_state(connection, State.OPEN)[0]
            assert decisions.decide(connection, case, Decision(State.DISMISSED, "U1", "Ada", full.now))
        decided = full.sweep()
        full.now += timedelta(days=1)
        everything = full.sweep()
    print(f"An idle sweep with no open finding: {none:.3f} s. With {MANY_OPEN:,}:")
    for label, took in {"idle": many, "after a decision": decided, "reviewing all": everything}.items():
        print(f"  {label:18}{took:8.3f} s{took / none:8.2f}×", flush=True)


def questions(url: str, ledgers: list[tuple[int, int]]) -> None:
    """Compares two ledgers, each given as its settled and its open findings. They take turns."""
    print(
        "Milliseconds with", " and ".join(f"{settled:,} settled, {rest:,} open" for settled, rest in ledgers)
    )
    with ExitStack() as stack:
        sites = [stack.enter_context(installed(url, *ledger)) for ledger in ledgers]
        for label, timed, texts, times in (
            ("First in a process", _first, ("history", "why", "risk"), 1),
            ("After a new finding, a decision and four hours", _after_news, _QUESTIONS, 5),
            ("The same, and with the catalog loaded anew", _after_sweep, _QUESTIONS, 3),
        ):
            print(label)
            for name in texts:
                rounds = [[timed(*site, _QUESTIONS[name]) for site in sites] for _ in range(times)]
                small, large = map(median, zip(*rounds, strict=True))
                print(f"  {name:10}{1000 * small:9.1f}{1000 * large:9.1f}{large / small:8.2f}×", flush=True)


def _first(site: Installation, headwater: Headwater, past: Past, text: str) -> float:
    ask(headwater, text)  # For the imports.
    with site.started() as fresh:
        return cpu(partial(ask, fresh, text))


def _after_news(site: Installation, headwater: Headwater, past: Past, text: str) -> float:
    site.file_and_dismiss(headwater, past)
    return cpu(partial(ask, headwater, text))


def _after_sweep(site: Installation, headwater: Headwater, past: Past, text: str) -> float:
    anew = _without_slack(Headwater(headwater.configuration, headwater.database, headwater.clock))
    ask(anew, f"reach {_TABLE}")
    return _after_news(site, anew, past, text)


def main(parts: list[str]) -> None:
    tune_for_large_catalogs()
    command = [sys.executable, "-m", "bench.scale.catalog", str(TABLES)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as datahub:
        try:
            assert datahub.stdout
            url = datahub.stdout.readline().strip()
            if "sweep" in parts:
                sweeps(url)
            if "questions" in parts:
                questions(url, [(size - OPEN, OPEN) for size in SIZES])
            if "open" in parts:
                questions(url, [(SIZES[0] - OPEN, OPEN), (SIZES[0] - OPEN, 10 * OPEN)])
        finally:
            datahub.kill()


if __name__ == "__main__":
    main(sys.argv[1:] or ["sweep", "questions", "open"])
