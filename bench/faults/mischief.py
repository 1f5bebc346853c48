"""Chooses each fault and its moment. The worst moment is between a server's commit and its answer."""

import signal
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from random import Random

from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from bench.faults.network import Call, Dice, Fault
from bench.faults.people import REFUSING, Steward, Team, Warehouse
from bench.faults.processes import Deployment, Replica

_POST, _UPDATE = "/api/chat.postMessage", "/api/chat.update"
_BRIEF = (Fault.BUSY, Fault.UNAVAILABLE, Fault.UNAVAILABLE_AFTER, Fault.DROPPED_AFTER)
_POSTS, _WRITES = "deliver posts", "deliver writes"
# A kill that waits for a call of its kind falls back to any moment after this long.
_AIM_SECONDS = 2
_OVERLAP_SECONDS = 1


class Mischief:
    def __init__(self, seed: int, quick: bool, deployment: Deployment, team: Team, steward: Steward) -> None:
        self.deployment, self._team, self._steward = deployment, team, steward
        self._random, self._edits = Random(f"{seed} kills"), Random(f"{seed} edits")
        brief = dict.fromkeys(_BRIEF, 1 if quick else 6)
        # The bot waits 15 s for Slack, which a quick run has no time for.
        slow = {} if quick else {Fault.TIMEOUT_AFTER: 1}
        self._dice = {
            "post": Dice(Random(f"{seed} posts"), 2 if quick else 10, brief | slow),
            "slack": Dice(Random(f"{seed} slack"), 15 if quick else 60, brief),
            "write": Dice(Random(f"{seed} writes"), 3 if quick else 15, brief | {Fault.TIMEOUT_AFTER: 1}),
            "read": Dice(Random(f"{seed} reads"), 200, {Fault.BUSY: 1, Fault.UNAVAILABLE: 4}),
        }
        self._striking = threading.Lock()
        self.is_on = False
        self.is_refusing = True
        self.done: Counter[str] = Counter()
        self.premature: list[str] = []
        self._aim: tuple[str, bool, float] | None = None  # The job, whether to stall, and since when.
        self._stalled: Replica | None = None
        self._replaced_at: float | None = None

    @property
    def is_busy(self) -> bool:
        return self._aim is not None or self._stalled is not None

    @property
    def has_stalled(self) -> bool:
        return self._stalled is not None

    def before_slack(self, call: Call) -> Fault | None:
        # A process that cannot start only makes the run longer.
        if not self.is_on or call.path.endswith(("auth.test", "connections.open")):
            return None
        return self._dice["post" if call.path == _POST else "slack"].roll()

    def after_slack(self, call: Call, _fault: Fault | None) -> None:
        if call.path.startswith("/respond/"):
            self._team.told.add(call.path)
        elif call.path in (_POST, _UPDATE):
            self._strike(_POSTS)

    def before_datahub(self, call: Call) -> Fault | None:
        if not (target := _written(call)):
            return self._dice["read"].roll() if self.is_on else None
        urn, aspect = target
        if aspect == "incidentInfo":
            self._require_decision(urn)
        if self.is_refusing and urn == Warehouse.urn(REFUSING):
            return Fault.REFUSED
        if self.is_on and self._edits.random() < 0.25:
            self._steward.edit(urn, aspect)  # After the bot has read it, and before its write.
        return self._dice["write"].roll() if self.is_on else None

    def after_datahub(self, call: Call, fault: Fault | None) -> None:
        if target := _written(call):
            if fault:
                self._steward.edit(*target)  # Before the bot, which heard nothing, tries again.
            self._strike(_WRITES)

    def kill(self, stir: Callable[[], object]) -> bool:
        """Kills a process, or returns False if that would leave a role with none. `stir` starts clicks."""
        role = "web" if self.done["kill -9"] % 2 else "worker"
        if self.is_busy or len(up := self.deployment.up(role)) < 2:
            return False
        if role == "web":
            stir()
            time.sleep(self._random.uniform(0.01, 0.15))
            self._kill(self._random.choice(up), "of a web process")
        else:
            self._aim = self._random.choice((_POSTS, _WRITES)), False, time.monotonic()
        return True

    def stall(self) -> bool:
        if self.is_busy or len(self.deployment.up("worker")) < 2:
            return False
        self._aim = (_POSTS, _WRITES)[self.done["worker stalled past its lease"] % 2], True, time.monotonic()
        return True

    def tick(self) -> None:
        now = time.monotonic()
        if (aim := self._aim) and now - aim[2] > _AIM_SECONDS * (5 if aim[1] else 1):
            self._strike(aim[0], "at any moment")
        if stalled := self._stalled:
            if self._replaced_at is None and all(map(self.deployment.holder, (_POSTS, _WRITES))):
                self._replaced_at = now
            # It wakes while its successor is working through the same queue.
            if self._replaced_at and now - self._replaced_at > _OVERLAP_SECONDS:
                stalled.signal(signal.SIGCONT)
                stalled.is_stalled, self._stalled, self._replaced_at = False, None, None
                self.done["worker stalled past its lease"] += 1

    def _strike(self, job: str, moment: str = "between a commit and its answer") -> None:
        if not ((aim := self._aim) and aim[0] == job and (victim := self.deployment.holder(job))):
            return
        with self._striking:
            if self._aim is not aim:
                return
            if aim[1]:
                victim.is_stalled, self._stalled = True, victim
                victim.signal(signal.SIGSTOP)
            else:
                self._kill(victim, f"of the working worker, {moment}")
            self._aim = None

    def _kill(self, victim: Replica, which: str) -> None:
        victim.kill()
        self.done.update(["kill -9", f"kill -9 {which}"])

    def _require_decision(self, incident: str) -> None:
        query = text("SELECT count(*) FROM entries WHERE kind = 'decision' AND strpos(payload, :urn) > 0")
        with suppress(DBAPIError), self.deployment.database.connect() as connection:
            if not connection.scalar(query, {"urn": incident}):
                self.premature.append(f"{incident} arrived before any decision")


def _written(call: Call) -> tuple[str, str] | None:
    if not call.path.startswith("/openapi/v3/entity/") or call.path.endswith(("batchGet", "scroll")):
        return None
    [item] = call.json()
    return item["urn"], next(name for name in item if name != "urn")
