"""Delivery when a worker is replaced in the middle of an item, or when a write never gets through."""

import threading
from contextlib import suppress

import pytest
from sqlalchemy.exc import OperationalError

from ledger import leases, writes
from sandbox.slack import APPROVER
from sandbox.story.marts import Marts
from tests.journeys.world import World, buttons, words


@pytest.fixture
def world(tmp_path):
    """Two findings, whose cards are owed."""
    with World(tmp_path) as world:
        world.sweep(Marts(2).catalog())
        world.load(Marts(2, 2).catalog())
        world.bot.lineage.run()
        world.bot.dispatch.run()
        yield world


def cards(world):
    return world.slack.messages()[1:]


def once_before(monkeypatch, owner, name, happens):
    original = getattr(owner, name)

    def interrupted(*arguments, **options):
        monkeypatch.setattr(owner, name, original)
        happens()
        return original(*arguments, **options)

    monkeypatch.setattr(owner, name, interrupted)


def as_holder(world, holder, work):
    world.now += leases.TERM
    with world.database.write() as connection:
        assert leases.acquire(connection, "job", holder, world.now)
    with leases.under(leases.Tenure("job", holder, threading.Event())), suppress(leases.LeaseLostError):
        work()


def test_a_worker_that_wakes_from_a_stall_posts_nothing_twice(world, monkeypatch):
    once_before(monkeypatch, world.bot.channels, "require", lambda: as_holder(world, "next", world.deliver))
    as_holder(world, "stalled", world.bot.posts.run)
    assert len(cards(world)) == 2


def test_its_late_edit_does_not_leave_a_card_out_of_date(world, monkeypatch):
    world.deliver()
    world.slack.click(APPROVER, cards(world)[0], "Approve")
    once_before(monkeypatch, world.bot.slack, "update", lambda: as_holder(world, "next", world.deliver))
    as_holder(world, "stalled", world.bot.posts.run)
    as_holder(world, "next", world.deliver)
    assert "read back" in words(cards(world)[0]) and "pending" not in words(cards(world)[0])


def test_it_does_not_write_what_has_been_undone_meanwhile(world, monkeypatch):
    def written_and_undone():
        world.deliver()
        world.click(APPROVER, cards(world)[0], "Undo")
        world.submit(APPROVER, {"reason": "Too soon"})
        seen.extend(world.our_writes)

    seen = []
    world.deliver()
    world.slack.click(APPROVER, cards(world)[0], "Approve")
    once_before(monkeypatch, world.bot.datahub, "get", lambda: as_holder(world, "next", written_and_undone))
    as_holder(world, "stalled", world.bot.writes.run)
    assert world.our_writes == seen


def test_a_post_that_was_on_its_way_at_a_crash_gets_time_to_show(world, monkeypatch):
    def die():
        raise SystemExit

    once_before(monkeypatch, world.bot.slack, "post", die)
    with pytest.raises(SystemExit):
        world.bot.posts.run()
    world.deliver()
    assert len(cards(world)) == 1
    world.wait(seconds=5)
    world.deliver()
    assert len(cards(world)) == 2


def test_a_restart_of_the_database_delays_a_write_and_does_not_fail_it(world, monkeypatch):
    def restart():
        raise OperationalError(None, None, ConnectionError())

    world.deliver()
    once_before(monkeypatch, writes, "intend", restart)
    world.click(APPROVER, cards(world)[0], "Approve")
    world.wait(seconds=1)
    world.deliver()
    assert world.entries("write_failed") == [] and len(world.incidents) == 1


def test_a_write_that_keeps_failing_holds_up_no_other_and_ends_in_retry(world):
    world.deliver()
    world.hub.fail("entity/incident?async", 503)
    world.click(APPROVER, cards(world)[0], "Approve")
    world.click(APPROVER, cards(world)[1], "Approve")
    assert ["write pending" in words(card) for card in cards(world)] == [True, False]

    world.hub.fail("entity/incident?async", 503, times=20)
    for _ in range(20):
        world.wait(minutes=5)
        world.bot.writes.run()
    world.deliver()
    assert "Not written: an incident" in words(cards(world)[0]) and "Retry" in buttons(cards(world)[0])
    world.click(APPROVER, cards(world)[0], "Retry")
    assert len(world.incidents) == 2
