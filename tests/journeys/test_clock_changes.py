"""A clock that jumps ahead and back, or is set back, holds nothing up."""

from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select, update

from blocks import kit
from jobs.schedule import Job, Worker
from ledger import checkpoints, clock_changes, inbox, leases, outbox, tables
from ledger.checkpoints import PeriodicTask
from ledger.inbox import Question
from ledger.outbox import Address, Reply
from sandbox.slack import APPROVER, CHANNEL
from tests.journeys.outages import notices, running
from tests.journeys.world import until

HOUR, YEAR = timedelta(hours=1), timedelta(days=365)


def follow_clock(world):
    with world.database.write() as connection:
        return clock_changes.pull_back(connection, world.now)


def test_after_a_round_a_year_ahead_and_a_restart_the_digest_and_the_queues_go_on(world, card):
    world.click(APPROVER, card, "Approve")  # A day with a decision always has a digest.
    world.now += YEAR
    world.bot.digest.run()
    world.shop.smallest_payment = 70
    world.load(world.shop.catalog())
    world.bot.lineage.run()
    with world.database.write() as connection:
        outbox.reply(
            connection, Reply(Address(CHANNEL), kit.notice("Queued ahead."), lasting=True), world.now
        )
    world.now -= YEAR
    with running(world, clock=lambda: world.now):
        for words in ("Queued ahead.", "amount >= 70", "Daily digest"):
            until(lambda words=words: words in "".join(notices(world)))


@pytest.mark.parametrize("back", [HOUR, YEAR])
def test_what_waits_comes_due_when_the_clock_goes_back(world, card, back):
    assert not follow_clock(world)
    with world.database.write() as connection:
        outbox.refresh(connection, world.now)
        connection.execute(update(tables.findings).values(route_at=world.now))
        connection.execute(tables.unsettled.insert().values(urn="orders", since=world.now))
    world.now -= back
    assert follow_clock(world) and not follow_clock(world)
    with world.database.read() as connection:
        for column in (tables.outbox.c.due_at, tables.findings.c.route_at, tables.unsettled.c.since):
            assert max(connection.scalars(select(column))) == world.now


def test_a_clock_set_back_an_hour_does_not_repeat_the_digest_and_a_snooze_is_no_clock_change(world, card):
    world.shop.smallest_payment = 70
    world.command("snooze stg_payments for 7d")
    assert world.sweep(world.shop.catalog()) == [] and not follow_clock(world)
    with world.database.write() as connection:
        checkpoints.done(connection, PeriodicTask.DIGEST, posted_at := world.now)
    world.now -= HOUR
    assert follow_clock(world)
    with world.database.read() as connection:
        assert checkpoints.last_done(connection, PeriodicTask.DIGEST) == posted_at


def test_chores_and_claims_from_the_future_are_due(make_world):
    world = make_world()
    with world.database.write() as connection:
        checkpoints.done(connection, PeriodicTask.GROUPS, world.now)
        inbox.receive(connection, "key", Question("help", Address(CHANNEL), "U1"), world.now)
        assert inbox.claim(connection, inbox.next_due(connection, world.now), world.now)
        for now, is_due in ((world.now, False), (world.now - HOUR, True)):
            assert checkpoints.is_due(connection, PeriodicTask.GROUPS, timedelta(minutes=5), now) is is_due
            assert bool(inbox.next_due(connection, now)) is is_due


def test_a_dead_workers_lease_from_before_the_clock_was_set_back_is_taken(make_world):
    database, ran = make_world().database, []
    with database.write() as connection:
        leases.acquire(connection, "sweep", "dead", datetime.now(UTC) + HOUR)
    with Worker(database, [Job("sweep", 0.02, lambda: ran.append(1))], lambda: datetime.now(UTC)).running():
        until(lambda: len(ran) > 3)
