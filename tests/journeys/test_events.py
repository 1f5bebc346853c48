"""DataHub's events bring a change forward. The sweep stays the truth, and is enough without them."""

import logging
from datetime import timedelta
from itertools import chain

import pytest

from sandbox.story.records import dbt_model, entity, lineage, mlflow_model, schema, table
from tests.journeys.world import words


@pytest.fixture
def world(world):
    world.bot.events.quiet = timedelta(seconds=3)
    return world


def follow(world, **waited):
    """One poll, after that long. Returns the cards that it posted."""
    world.wait(**waited)
    world.bot.events.poll_seconds, seen = 0, len(world.slack.messages())
    world.bot.events.run()
    world.deliver()
    return world.slack.messages()[seen:]


def change(world, threshold=50):
    world.shop.smallest_payment = threshold
    world.load(world.shop.catalog())


def test_a_change_is_posted_seconds_later_without_a_scroll_and_the_sweep_does_not_repeat_it(world):
    swept_at = world.bot.mirror.snapshot().swept_at
    assert follow(world) == []
    change(world)
    world.hub.fail("scroll", 500, times=100)
    assert follow(world, seconds=1) == []  # The ingestion may not be over.
    [card] = follow(world, seconds=3)
    assert "amount >= 1 became amount >= 50" in words(card) and "churn_3" in words(card)
    assert world.bot.mirror.snapshot().swept_at == swept_at
    world.hub.clear_faults()
    assert world.sweep() == []


def test_an_ingestion_in_two_halves_is_one_card(world):
    columns = {"payment_id": "raw_payments.id", "order_id": "raw_payments.order_id"}
    records = dbt_model("stg_payments", columns, "select id as payment_id, order_id from raw_payments")
    follow(world)
    for part in ([record for record in records if record["aspectName"] == "schemaMetadata"], records):
        world.load(part)
        assert follow(world, seconds=2) == []
    [card] = follow(world, seconds=3)
    assert "column amount was removed" in words(card)


def logged_query(threshold):
    """A warehouse table with its lineage, and the query that this names."""
    urn, query, stamp = (
        table("large"),
        f"urn:li:query:q{threshold}",
        {"time": 1, "actor": "urn:li:corpuser:x"},
    )
    upstream = lineage(urn, [table("orders")], "TRANSFORMED", {})
    upstream["upstreams"][0]["query"] = query
    statement = {
        "value": f"select amount from shop.main.orders where amount > {threshold}",
        "language": "SQL",
    }
    properties = {"statement": statement, "source": "SYSTEM", "created": stamp, "lastModified": stamp}
    return (
        entity(urn, schemaMetadata=schema("snowflake", ["amount"]), upstreamLineage=upstream),
        entity(query, queryProperties=properties),
    )


@pytest.mark.parametrize("by_events", [True, False])
def test_a_read_between_lineage_and_its_new_query_does_not_lose_the_edit(world, by_events):
    world.sweep([*chain(*logged_query(1)), *mlflow_model("fraud_1", "production", "large", ["amount"])])
    follow(world)
    posted = []
    for part in logged_query(50):
        world.load(part)
        posted.append(follow(world) + follow(world, seconds=3) if by_events else world.sweep())
    [[], [card]] = posted
    assert "amount > 1 became amount > 50" in words(card)


@pytest.mark.parametrize("state", ["absent", "disabled", "forbidden"])
def test_without_events_it_says_so_once_and_the_sweep_finds_the_change(world, state, caplog):
    caplog.set_level(logging.INFO)
    world.hub.switches.events = state
    change(world)
    assert follow(world) == follow(world, minutes=11) == []
    assert caplog.text.count("events are not available") == 1
    assert len(world.sweep()) == 1

    world.hub.switches.events = "on"
    follow(world, minutes=11)
    change(world, 70)
    assert len(follow(world) + follow(world, seconds=3)) == 1


def test_an_event_that_could_not_be_followed_up_is_left_to_the_sweep(world):
    follow(world)
    change(world)
    world.hub.fail("batchGet", 500, times=3, retry_after=0)
    assert follow(world) == follow(world, seconds=3) == []
    assert world.bot.mirror.snapshot().error is None
    assert len(world.sweep()) == 1
