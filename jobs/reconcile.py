"""Runs the watches, and applies their updates in short transactions."""

import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from uuid import uuid4

from sqlalchemy import Connection

from analysis.errors import HeadwaterError
from analysis.findings.finding import Finding
from jobs.failures import without_values
from jobs.notices import tell_outages
from jobs.watch import (
    Batches,
    BulkRows,
    Note,
    Outages,
    Raise,
    Revise,
    Round,
    StoreRows,
    Update,
    Watch,
    Withdraw,
)
from ledger import bursts, checkpoints, findings, lost_cards, outbox, routing, staging
from ledger.codec import adapter, encode
from ledger.context import ContextLoader
from ledger.database import Database
from ledger.mirror import Mirror
from ledger.outbox import Lane
from ledger.staging import RowChange, Staged

log = logging.getLogger(__name__)

# A sweep's findings wait for each other, so that one cause makes one card. This is the longest that they do.
_GATHERING = timedelta(minutes=1)
_FAILED_ROUNDS = 2


class _OutdatedError(Exception):
    """A person or another worker has changed what a batch was worked out from."""


@dataclass(frozen=True)
class Reconciler:
    database: Database
    mirror: Mirror
    context_loader: ContextLoader
    watches: Sequence[Watch]
    channel: str
    clock: Callable[[], datetime]
    head_start: timedelta = timedelta()  # For measuring, so that an edit that moves no row calls on nobody.

    def after_sweep(self, watches: Sequence[Watch]) -> None:
        """Has these watches observe, and then all review. One that fails does not keep the others from it."""
        gathered: list[int] = []
        with ExitStack() as steps:
            steps.callback(self._route_now, gathered)
            steps.callback(self.review)
            for watch in reversed(watches):
                steps.callback(self._observe_noting_failure, watch, gathered)

    def observe(self, watch: Watch, gathered: list[int] | None = None) -> None:
        with without_values(watch.duty.name) if watch.reads_cells else nullcontext():
            self._observe(watch, gathered)

    def review(self) -> None:
        current = self._round()
        if current.snapshot.damage.lost:
            return  # What the mirror has lost would be taken for deleted.
        with ExitStack() as steps:
            for watch in reversed(self.watches):
                steps.callback(self._review, watch, current)

    def review_if_owed(self) -> None:
        """Reviews if a decision has asked for that, through the outbox."""
        owed = self.database.query(outbox.waiting, Lane.REFRESH, None)
        if owed and not self.mirror.snapshot().damage.lost:
            self.review()
            with self.database.write() as connection:
                for item_id in owed:
                    outbox.finish(connection, item_id)

    def raise_if_failing(self, watch: Watch) -> None:
        """Passes a watch's failures on to the supervisor, since the sweep may have run in another process."""
        rounds, failure = self.database.query(_failures, watch)
        if rounds >= _FAILED_ROUNDS:
            raise HeadwaterError(failure)

    def _observe(self, watch: Watch, gathered: list[int] | None) -> None:
        current = self._round()
        if not watch.settings:
            self._apply(watch.observe(current), gathered)
            return
        finished = f"{watch.settings} {current.snapshot.generation}"
        seen = self.database.query(checkpoints.read, watch.name)
        if seen == finished or not current.snapshot.generation:
            return
        # Each batch moves the checkpoint, so of two workers that observe at once only one gets anywhere.
        settings = seen.partition(" ")[0]
        for batch in watch.observe(replace(current, has_new_settings=settings != watch.settings)):
            if batch:
                step = f"{settings} unfinished {uuid4().hex}"
                if not self._apply([[_advance(watch, seen, step), *batch]], gathered):
                    return
                seen = step
        self._apply([[_advance(watch, seen, finished)]])

    def _round(self) -> Round:
        return Round(self.database, self.mirror.snapshot(), self.context_loader, self.clock())

    def _review(self, watch: Watch, current: Round) -> None:
        if not self._apply(watch.review(current)):
            with self.database.write() as connection:
                outbox.refresh(connection, self.clock())

    def _observe_noting_failure(self, watch: Watch, gathered: list[int]) -> None:
        failure = ""
        try:
            self.observe(watch, gathered)
        except HeadwaterError as error:
            log.warning("%s failed. %s", watch.duty.name, error)
            failure = str(error)
        rounds, _ = self.database.query(_failures, watch)
        if failure or rounds:
            with self.database.write() as connection:
                noted = encode((rounds + 1 if failure else 0, failure))
                checkpoints.put(connection, f"failed checks on {watch.name}", noted)

    def _route_now(self, gathered: list[int]) -> None:
        now = self.clock()
        bursts.release(self.database, gathered, now + self.head_start, now)

    def _apply(self, batches: Batches, gathered: list[int] | None = None) -> bool:
        """Returns whether every batch was applied. One that is out of date is left to a later round."""
        is_whole = True
        for batch in filter(None, batches):
            staged = self._stage(batch)
            for kind in {type(one.finding.facts) for one in batch if isinstance(one, Raise | Revise)}:
                adapter(Finding, kind)  # Building it takes longer than many decisions, once in a process.
            try:
                with self.database.write() as connection:
                    for place, update in enumerate(batch):
                        if not self._carry_out(connection, update, staged.get(place), gathered):
                            raise _OutdatedError
            except _OutdatedError:
                is_whole = False
            if staged:
                staging.write_owed(self.database)
            for rows in staged.values():
                staging.discard(self.database, rows)
        return is_whole

    def _stage(self, batch: Sequence[Update]) -> dict[int, Staged]:
        """Stages each update's rows, by its place in the batch, if together they are too many."""
        rows = {
            at: one.rows for at, one in enumerate(batch) if isinstance(one, Raise | BulkRows) and one.rows
        }
        if sum(map(staging.weight, rows.values())) <= staging.MAX_WEIGHT:
            return {}
        return {place: staging.stage(self.database, some, self.clock()) for place, some in rows.items()}

    def _carry_out(
        self, connection: Connection, update: Update, staged: Staged | None, gathered: list[int] | None
    ) -> bool:
        now = self.clock()
        match update:
            case Raise():
                finding_id = findings.add(connection, update.finding, update.state, update.note)
                if finding_id and update.then:
                    update.then(connection, finding_id)
                if finding_id and gathered is not None:
                    routing.route_at(connection, [finding_id], now + _GATHERING)
                    gathered.append(finding_id)
                return not finding_id or _store(connection, update.rows, staged, finding_id)
            case BulkRows():
                return _store(connection, update.rows, staged)
            case Revise():
                return findings.revise(
                    connection,
                    update.case,
                    update.finding,
                    update.note,
                    now,
                    update.outdates,
                    update.stays_quiet,
                )
            case Withdraw():
                return findings.withdraw(connection, update.case, update.note, now)
            case Note():
                lost_cards.follow_up(connection, update.case, update.message, now)
            case Outages():
                for begun in tell_outages(connection, update.causes, self.channel, now):
                    log.warning("%s: %s", begun.name, update.causes[begun])
            case StoreRows():
                return update.write(connection) is not False
        return True


@dataclass(frozen=True)
class Observing:
    """One watch as a job of its own."""

    reconciler: Reconciler
    watch: Watch

    def run(self) -> None:
        self.reconciler.observe(self.watch)


def _store(
    connection: Connection, rows: Sequence[RowChange], staged: Staged | None, finding_id: int | None = None
) -> bool:
    if staged:
        return staging.commit(connection, staged, finding_id)
    staging.write(connection, rows, finding_id)
    return True


def _advance(watch: Watch, seen: str, value: str) -> StoreRows:
    return StoreRows(lambda connection: checkpoints.compare_and_set(connection, watch.name, seen, value))


def _failures(connection: Connection, watch: Watch) -> tuple[int, str]:
    """Returns how many rounds in a row have failed, and why the last one did."""
    return checkpoints.decoded(connection, f"failed checks on {watch.name}", tuple[int, str], (0, ""))
