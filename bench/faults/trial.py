"""The storm: deploy, click and break things until every change is approved, then let it settle and judge."""

import json
import logging
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random

from sqlalchemy import text

from bench.faults.checks import Outcome
from bench.faults.mischief import Mischief
from bench.faults.network import Unreliable
from bench.faults.people import REFUSING, UNAPPROVED, Card, Steward, Team, Warehouse
from bench.faults.processes import Deployment
from headwater.cli.commands.init import SCOPES
from sandbox.datahub import LocalDataHub
from sandbox.slack import APPROVER, CHANNEL, MEMBER, SECOND_APPROVER, LocalSlack

_TABLES, _CLICKERS = 100, 4
_SETTINGS = f"""
slack = {{ channel = "{CHANNEL}", approvers = ["{APPROVER}", "{SECOND_APPROVER}"] }}
quiet = {{ group_minutes = 0, max_cards = 0, digest_from = "never" }}
datahub = {{ settle_seconds = 0, timeout_seconds = 2 }}
"""


@dataclass(frozen=True)
class Plan:
    approvals: int = 1000
    kills: int = 100
    seed: int = 1
    replicas: int = 3  # Of each role.
    quick: bool = False  # Leaves out what takes long to recover from: stalls, Slack's timeouts, dead claims.
    patience: float = 180  # Seconds without progress before the run is given up.


@dataclass(frozen=True)
class Report:
    counts: dict[str, int]
    faults: dict[str, int]
    violations: dict[str, list[str]]


class StuckError(Exception):
    pass


class Trial(ExitStack):
    def __init__(self, plan: Plan, folder: Path, tell: Callable[[str], None] = lambda _: None) -> None:
        super().__init__()
        self.plan, self.folder, self.tell = plan, folder, tell
        self.random = Random(plan.seed)
        self.hub = LocalDataHub()
        self.slack = LocalSlack(rate_limits=False, scopes=SCOPES, retry_delays=(0, 2, 5))
        self.team, self.warehouse = Team(self.slack), Warehouse(self.hub, folder)
        self.steward = Steward(self.hub, folder)
        self.deployment = Deployment(folder)
        self.mischief = Mischief(plan.seed, plan.quick, self.deployment, self.team, self.steward)
        self.to_slack = Unreliable(self.slack.app, self.mischief.before_slack, self.mischief.after_slack)
        self.to_hub = Unreliable(self.hub.app, self.mischief.before_datahub, self.mischief.after_datahub)
        self.marts = [f"mart_{number:03}" for number in range(min(plan.approvals - 1, _TABLES))]
        self.waiting: list[Card] = []
        self.clicking: dict[int, Future[None]] = {}

    def run(self) -> Report:
        began, stuck = time.monotonic(), []
        with self:
            self._start()
            try:
                self._storm()
                self._calm()
            except StuckError as error:
                stuck.append(str(error))
            self.deployment.stop()
            entries = json.loads(self.deployment.command("ledger", "export"))["entries"]
            verdict = json.loads(self.deployment.command("ledger", "verify", "--json"))
        seen = (self.team, self.warehouse, self.steward, self.hub)
        outcome = Outcome(*seen, entries, verdict, self.mischief.premature)
        clicks = [click for on_card in self.team.clicks.values() for click in on_card]
        counts = {
            "approvals": len(outcome.decisions),
            "clicks": len(clicks),
            "clicks not acknowledged": sum(not click.is_acknowledged for click in clicks),
            "questions, each delivered three times": len(self.team.questions),
            "posts": sum(call.method == "chat.postMessage" and call.ok for call in self.slack.calls),
            "duplicate posts": outcome.duplicate_posts,
            "ledger entries": len(entries),
            "seconds": round(time.monotonic() - began),
        }
        faults = self.mischief.done + Counter({"human edit of the same aspect": len(self.steward.edits)})
        for name, network in (("Slack", self.to_slack), ("DataHub", self.to_hub)):
            faults.update({f"{name}: {fault}": times for fault, times in network.dealt.items()})
        breakdowns = {"processes that died by themselves": self.deployment.crashes, "standstills": stuck}
        return Report(counts, dict(sorted(faults.items())), outcome.violations() | breakdowns)

    def _start(self) -> None:
        # It would log each connection that is cut on purpose.
        server_log = logging.getLogger("uvicorn.error")
        self.callback(server_log.setLevel, server_log.level)
        server_log.setLevel(logging.CRITICAL)
        self.enter_context(self.deployment).start_servers(self.slack, self.hub, self.to_slack, self.to_hub)
        schedule = f"schedule = {{ lineage_minutes = {0.02 if self.plan.quick else 0.1} }}"
        (self.folder / "headwater.toml").write_text(_SETTINGS + schedule)
        self.pool = self.enter_context(ThreadPoolExecutor(_CLICKERS))
        self.warehouse.create([*self.marts, UNAPPROVED, REFUSING])
        self.deployment.command("migrate")
        self.deployment.start_replicas(self.plan.replicas)

    def _storm(self) -> None:
        plan, mischief = self.plan, self.mischief
        self._until("the first sweep", lambda: self.slack.messages() and self.slack.connected)
        mischief.is_on = True
        self.warehouse.deploy([UNAPPROVED, REFUSING])
        # Each is due after so many approvals, so that they are spread over the run however fast it goes.
        drops, stalls = max(plan.kills // 10, 1), 0 if plan.quick else 2
        kinds = (
            (partial(mischief.kill, self._stir), plan.kills),
            (self.to_slack.drop_socket, drops),
            (mischief.stall, stalls),
        )
        events = [
            ((number + self.random.random()) * (plan.approvals - 1) / times, event)
            for event, times in (*kinds, (self._restart_database, 1))
            for number in range(times)
        ]
        events.sort(key=lambda pair: pair[0])
        progress, since = None, time.monotonic()
        while True:
            cards = {card.finding: card for card in self.team.cards()}
            wanted = [card for card in cards.values() if card.table != UNAPPROVED]
            self.waiting = [card for card in wanted if self._needs_click(card)]
            done = len(wanted) - len(self.waiting)
            deployed = sum(self.warehouse.deploys.values()) - 1
            # A table's next change waits for its last one's card, since one sweep would see them as one.
            if deployed < plan.approvals and (deployed == 1 or done >= deployed):
                self.warehouse.deploy(self.marts[: plan.approvals - deployed])
            is_due = bool(events) and events[0][0] <= done
            # While a worker is stalled the clicks go on, so that it wakes to a queue.
            if not is_due or mischief.has_stalled:
                self._stir()
            if is_due and events[0][1]():
                events.pop(0)
            if done >= plan.approvals and not (events or self.clicking or mischief.is_busy):
                break
            if progress != (progress := (done, len(cards), len(events))):
                since = time.monotonic()
                self.tell(f"{done} of {plan.approvals} approvals, {mischief.done['kill -9']} kills")
            elif time.monotonic() - since > plan.patience:
                raise StuckError(f"at {done} approvals, with {len(wanted)} cards")
            self._tick()
        for card in cards.values():
            while card.table == UNAPPROVED and not self._reach(partial(self.team.approve, MEMBER, card)):
                self._tick()

    def _calm(self) -> None:
        def unwritten() -> list[Card]:
            latest = {card.finding: card for card in self.team.cards()}
            return [card for card in latest.values() if card.table != UNAPPROVED and not card.is_written]

        def only_the_refused_one_is_left() -> bool:
            left = unwritten()
            for card in filter(self._needs_click, left):
                self._click(card)
            return [(card.table, "Retry" in card.buttons) for card in left] == [(REFUSING, True)]

        self.mischief.is_on = False
        self._reach(self.team.ask)
        self._until("all but the refused write, and its Retry", only_the_refused_one_is_left, unwritten)
        self.mischief.is_refusing = False
        [card] = unwritten()
        self._until(
            "a click", lambda: self._reach(lambda: self.slack.click(APPROVER, card.message, "Retry").ok)
        )
        self._until("the retried write", lambda: not unwritten())
        self._until("empty queues", lambda: not self._queued(), self._queued)

    def _needs_click(self, card: Card) -> bool:
        """Whether a person would click: again after an error, but not after a click that seemed to work."""
        return "Approve" in card.buttons and not self.team.accepted(card.finding)

    def _stir(self) -> None:
        for card in self.waiting:
            is_free = len(self.clicking) < _CLICKERS and card.finding not in self.clicking
            if is_free and self._needs_click(card):
                self.clicking[card.finding] = self.pool.submit(self._click, card)

    def _click(self, card: Card) -> None:
        habit = Random(f"{self.plan.seed} {card.finding} {len(self.team.clicks.get(card.finding, ()))}")
        first, second = habit.sample((APPROVER, SECOND_APPROVER), 2)
        if not self._reach(lambda: self.team.approve(first, card)):
            time.sleep(0.5)
        elif habit.random() < 0.1:
            self._reach(lambda: self.team.approve(second, card))
        if habit.random() < 0.1 and not self.plan.quick:
            self._reach(self.team.ask)

    def _reach(self, act: Callable[[], object]) -> object:
        """Acts through any web process that is up, as a load balancer would."""
        urls = [web.request_url for web in self.deployment.up("web") if web.over_http or self.slack.connected]
        self.slack.request_url = self.random.choice(urls or [None])
        return act()

    def _restart_database(self) -> bool:
        """Crashes and restarts PostgreSQL, with clicks under way and more of them while it is down."""
        self._stir()
        self.deployment.postgres.crash()
        for _ in range(1 if self.plan.quick else 6):
            time.sleep(0.5)
            self._collect()
            self._stir()
        self.deployment.postgres.start()
        self.mischief.done["database crash and restart"] += 1
        return True

    def _queued(self) -> int:
        pending = "(SELECT count(*) FROM {} WHERE state = 'pending')"
        query = text(f"SELECT {pending.format('inbox')} + {pending.format('outbox')}")
        with self.deployment.database.connect() as connection:
            return int(connection.scalar(query))

    def _tick(self) -> None:
        time.sleep(0.05)
        self.deployment.revive()
        self.mischief.tick()
        self._collect()

    def _collect(self) -> None:
        for finding in [finding for finding, future in self.clicking.items() if future.done()]:
            self.clicking.pop(finding).result()

    def _until(
        self, what: str, condition: Callable[[], object], progress: Callable[[], object] = lambda: None
    ) -> None:
        self.tell(f"Waiting for {what}")
        last, since = progress(), time.monotonic()
        while not condition():
            if time.monotonic() - since > self.plan.patience:
                if last == (last := progress()):
                    raise StuckError(f"waiting for {what}")
                since = time.monotonic()
            self._tick()
