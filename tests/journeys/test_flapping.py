"""What goes back and forth, or moves with every run, is told once at most. How it settles is not lost."""

import pytest

from ledger import history
from sandbox.slack import APPROVER
from sandbox.story.records import dashboard, entity, feature_model, lineage, schema, table
from tests.journeys.world import words


@pytest.fixture
def world(make_world):
    quiet = {"group_minutes": 0, "max_cards": 0, "digest_from": "never", "settle_minutes": 0}
    world = make_world(quiet=quiet, datahub={"settle_seconds": 0})
    world.sweep(
        reads("web") + columns("id", "amount") + dashboard("Sales", {"Total": ("orders", ["amount"])})
    )
    return world


def reads(source):
    return entity(
        table("orders"), upstreamLineage=lineage(table("orders"), [table(source)], "TRANSFORMED", {})
    )


def columns(*names):
    return entity(table("orders"), schemaMetadata=schema("postgres", names))


def twice_a_day(world, *states):
    cards = []
    for records in states:
        world.wait(hours=12)
        cards += world.sweep(records)
    return cards


def days_later(world):
    world.wait(days=4)
    world.restart()
    return world.sweep()


def thread(world, card):
    return [words(note) for note in world.slack.messages(thread_ts=card["ts"])]


def dismiss(world, card):
    world.click(APPROVER, card, "Dismiss")
    world.submit(APPROVER, {"reason": "Two recipes overwrite each other"})


STORE, WEB = reads("store"), reads("web")
DROPPED, WHOLE = columns("id"), columns("id", "amount")


def test_a_flapping_upstream_is_told_once_and_another_change_is_still_news(world):
    _, card = twice_a_day(world, STORE, WEB, STORE, WEB, STORE)
    assert "Flapping: it keeps changing back and forth" in words(world.current(card))
    [other] = twice_a_day(world, WEB + DROPPED)
    assert "amount was removed" in words(other) and "reads" not in words(other).partition("\n")[0]
    assert thread(world, card) == []
    samples = [past for past in world.database.query(history.past_changes) if past.is_sample]
    assert len({past.deploy for past in samples}) == 2

    assert days_later(world) == []
    assert "the change has not stayed" in words(world.current(card))


def test_an_open_card_stays_if_the_change_does_and_then_follows_a_revert(world):
    _, card = twice_a_day(world, STORE, WEB, STORE, WEB, STORE)
    assert days_later(world) == days_later(world) == []
    [note] = thread(world, card)
    assert "flipped 5 times" in note and "the change has stayed" in note
    assert "Withdrawn" not in words(world.current(card))
    assert world.sweep(WEB) == []
    assert "the change was undone" in words(world.current(card))


def test_a_dismissed_flap_that_settles_the_other_way_gets_a_new_card(world):
    dismiss(world, twice_a_day(world, STORE, WEB, STORE)[-1])
    assert twice_a_day(world, WEB, STORE) == []
    [card] = days_later(world)
    assert "Stopped flapping" in words(card) and "no longer reads web" in words(card)
    assert days_later(world) == [] and "Withdrawn" not in words(world.current(card))


def test_a_flip_that_comes_to_break_a_model_is_posted_after_a_dismissal(world):
    dismiss(world, twice_a_day(world, DROPPED, WHOLE, DROPPED)[-1])
    twice_a_day(world, WHOLE + feature_model("pricing_1", "production", "orders", ["amount"]))
    [card] = twice_a_day(world, DROPPED, WHOLE, DROPPED, WHOLE)
    assert "Critical" in words(world.current(card)) and "Flapping" in words(world.current(card))


def logged(world, name, text, source="web"):
    query, ran = (
        f"urn:li:query:{name}",
        {"time": int(world.now.timestamp() * 1000), "actor": "urn:li:corpuser:x"},
    )
    upstreams = lineage(table("orders"), [table(source)], "TRANSFORMED", {})
    upstreams["upstreams"][0]["query"] = query
    statement = {"value": text, "language": "SQL"}
    properties = {"statement": statement, "source": "SYSTEM", "created": ran, "lastModified": ran}
    world.wait(days=1)
    return entity(table("orders"), upstreamLineage=upstreams) + entity(query, queryProperties=properties)


def test_a_value_that_held_is_news_across_restarts_while_loaders_take_turns(world):
    load = "insert into orders select id, amount from web where id > {}"
    refund = "update orders set amount = r.amount from refunds r where r.id = orders.id"
    for _ in range(3):
        assert world.sweep(logged(world, "load", load.format(1000))) == []
        assert world.sweep(logged(world, "refund", refund, "refunds")) == []
        world.restart()
    [card] = world.sweep(logged(world, "load", load.format(2000)))
    assert "orders: the filter id > 1000 became id > 2000\n" in words(card)


def test_the_card_of_a_value_that_proves_to_move_with_every_run_is_withdrawn(world):
    text = "insert into orders select id, amount * {} as amount from web"
    [card] = [c for rate in (3, 8, 5, 9, 4) for c in world.sweep(logged(world, "load", text.format(rate)))]
    assert "changes with every run" in words(world.current(card))


def test_an_approved_flap_is_told_how_it_ends_and_a_later_break_is_news(world):
    card = twice_a_day(world, DROPPED, WHOLE, DROPPED)[-1]
    world.click(APPROVER, card, "Approve")
    assert twice_a_day(world, WHOLE, DROPPED, WHOLE) == days_later(world) == []
    [ending] = [note for note in thread(world, card) if "flapping" in note or "Undone" in note]
    assert "is as it was before" in ending
    assert len(world.sweep(DROPPED)) == 1
