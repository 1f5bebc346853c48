"""One installation for one drill: its servers and replicas, and what people do and wait for there."""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

from bench.faults import health
from bench.faults.people import Json, Warehouse
from bench.faults.processes import Deployment
from bench.faults.trial import Plan, StuckError
from headwater.cli.commands.init import SCOPES
from sandbox.datahub import LocalDataHub
from sandbox.slack import APPROVER, CHANNEL, LocalSlack
from tests.journeys.world import buttons, words

# Posted if Headwater's first reading of DataHub's history comes after the drill's first change.
_HISTORY = re.compile(r"past changes? and \d+ incidents?, from DataHub")
MARTS = [f"mart_{number:03}" for number in range(12)]
_SETTINGS = """
slack = {{ channel = "{channel}", approvers = ["{approver}"] }}
quiet = {{ group_minutes = 0, max_cards = 0, digest_from = "never", digest_at = "{digest_at:%H:%M}" }}
datahub = {{ settle_seconds = 1, timeout_seconds = 3 }}
schedule = {{ lineage_minutes = 0.08, metrics_minutes = 0.08 }}
"""
_SWEEP = "watch lineage"
_SYMPTOM_SECONDS = 30  # An idle process tries its database every 15 seconds.


@dataclass
class Channel:
    """Reads Slack's main channel. What is expected must be said exactly that often, and nothing else."""

    slack: LocalSlack
    _expected: dict[str, int] = field(default_factory=dict)

    def expect(self, pattern: str, times: int = 1) -> None:
        self._expected[pattern] = times

    def saying(self, pattern: str) -> list[Json]:
        return [message for message in self.slack.messages() if re.search(pattern, words(message), re.S)]

    def violations(self) -> Iterator[str]:
        accounted_for = set()
        for pattern, times in self._expected.items():
            found = self.saying(pattern)
            accounted_for |= {message["ts"] for message in found}
            if len(found) != times:
                yield f"“{pattern}” was said {len(found)} times, not {times}"
        for message in self.slack.messages():
            if message["ts"] not in accounted_for and not _HISTORY.search(message["text"]):
                yield f"nothing called for “{message['text'][:200]}”"


class Installation:
    """A drill notes what is wrong in `violations`, and ends with a StuckError if it cannot go on."""

    def __init__(self, plan: Plan, folder: Path, random: Random) -> None:
        self.plan, self.folder, self.random = plan, folder, random
        self.hub, self.slack = LocalDataHub(), LocalSlack(rate_limits=False, scopes=SCOPES)
        self.channel, self.warehouse = Channel(self.slack), Warehouse(self.hub, folder)
        self.deployment = Deployment(folder)
        self.unchanged = random.sample(MARTS, len(MARTS))
        self.violations: list[str] = []
        self.figures: dict[str, int] = {}

    def start_servers(self) -> None:
        self.deployment.start_servers(self.slack, self.hub)
        self.warehouse.create(MARTS)
        self.warehouse.serve_models(MARTS)

    def start(self, more_settings: str = "") -> str:
        """Starts Headwater and changes a table. Returns that table, once its card is open."""
        digest_at = datetime.now(UTC) + timedelta(hours=12)
        settings = _SETTINGS.format(channel=CHANNEL, approver=APPROVER, digest_at=digest_at)
        (self.folder / "headwater.toml").write_text(settings + more_settings)
        self.deployment.command("migrate")
        # The first sweep runs at low priority, and on busy cores would wait for all the others.
        self.deployment.start("worker")
        self.hear("Headwater is watching")
        self.deployment.start_replicas(self.plan.replicas)
        self.revive()
        self.card(table := self.change())
        return table

    def change(self) -> str:
        """Changes a table that has not changed yet, which must get one card. Returns its name."""
        self.warehouse.deploy([table := self.unchanged.pop()])
        self.channel.expect(self.card_pattern(table))
        return table

    def card(self, table: str) -> Json:
        """Waits for the table's card, and returns it as it now is."""
        self.until(f"the card of {table}", lambda: self.channel.saying(self.card_pattern(table)))
        return self.channel.saying(self.card_pattern(table))[-1]

    def hear(self, pattern: str, times: int = 1) -> None:
        """Waits until the channel has been told something that often. It must not be told again."""
        self.channel.expect(pattern, times)
        self.until(f"“{pattern}”", lambda: len(self.channel.saying(pattern)) >= times)

    def route_anywhere(self) -> None:
        """Has Slack send what follows to any web process that is up."""
        self.slack.request_url = self.random.choice(self.deployment.up("web")).request_url

    def click(self, table: str, label: str) -> None:
        """Clicks a card's button, and after an error again, for as long as the button is there."""
        if label not in buttons(self.card(table)):
            raise StuckError(f"the card of {table} has no {label}")

        def is_taken() -> bool:
            card = self.card(table)
            if label not in buttons(card) or self.slack.click(APPROVER, card, label).ok:
                return True
            self.figures["clicks not acknowledged"] = self.figures.get("clicks not acknowledged", 0) + 1
            return False

        self.until(f"{label} on the card of {table} to be acknowledged", is_taken)

    def approve_anywhere(self, table: str) -> None:
        self.route_anywhere()
        self.approve(table)

    def open_form(self, table: str, label: str) -> None:
        """Clicks through any web process, and waits for the button's form."""
        self.route_anywhere()
        self.click(table, label)
        self.until("the form", lambda: self.slack.modal(APPROVER))

    def approve(self, table: str) -> None:
        """Clicks Approve, and waits until the card says that DataHub has the writes, and it does."""
        self.click(table, "Approve")
        self.until(f"the writes for {table}", lambda: self.is_written(table))
        incidents = [self.hub.aspect(urn, "incidentInfo") or {} for urn in self.hub.urns("incident")]
        filed = sum(self.warehouse.urn(table) in incident["entities"] for incident in incidents)
        self.require(filed == 1, f"{table} has {filed} incidents")

    def is_written(self, table: str) -> bool:
        text = words(self.card(table))
        return "read back" in text and "pending" not in text and "Not written" not in text

    def kill_working_worker(self) -> None:
        """Kills the worker that sweeps. It stays dead until `revive`, so a standby must take over."""
        self.until("a worker to hold the sweep", lambda: self.deployment.holder(_SWEEP))
        if worker := self.deployment.holder(_SWEEP):
            worker.kill()

    def revive(self) -> None:
        def all_are_up() -> bool:
            self.deployment.revive()
            return all(replica.is_up for replica in self.deployment.replicas)

        self.until("every process to run", all_are_up)

    def require_symptoms(self, symptoms: health.Symptoms) -> None:
        self._require_none(lambda: health.hidden_symptoms(self.deployment, symptoms))
        self.require_doctor_to_fail(symptoms.doctor_check)

    def require_doctor_to_fail(self, check: str) -> None:
        self.require(check in health.failed_by_doctor(self.deployment), f"doctor does not fail “{check}”")

    def require_health(self) -> None:
        self._require_none(lambda: health.remaining_symptoms(self.deployment))
        failed = health.failed_by_doctor(self.deployment)
        self.require(not failed, f"doctor still fails {failed}")

    def require(self, condition: object, violation: str) -> None:
        if not condition:
            self.violations.append(violation)

    def logs(self) -> dict[str, list[str]]:
        """Returns the lines of every process so far, dead ones included."""
        return {log.stem: log.read_text().splitlines() for log in sorted(self.folder.glob("*.log"))}

    def until(self, what: str, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + self.plan.patience
        while not condition():
            if time.monotonic() > deadline:
                raise StuckError(f"waited in vain for {what}")
            time.sleep(0.2)

    def linger(self, seconds: float) -> None:
        """Leaves time for something to be said twice. A quick run leaves little."""
        time.sleep(min(seconds, 2) if self.plan.quick else seconds)

    def _require_none(self, find: Callable[[], Iterable[str]]) -> None:
        deadline = time.monotonic() + _SYMPTOM_SECONDS
        while (found := list(find())) and time.monotonic() < deadline:
            time.sleep(1)
        self.violations += found

    def card_pattern(self, table: str) -> str:
        return rf"^[^\n]*\b{table}\b.*{re.escape(self.warehouse.condition(table))}"
