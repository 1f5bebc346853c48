"""From readings, as time passes, to a confirmed incident and the precedent that it sets."""

import csv
import gzip
import json
from datetime import UTC, date, datetime, timedelta

from sandbox.slack import APPROVER
from sandbox.story.records import table
from tests.journeys.world import buttons, words

SERIES = "realKnownCause/ec2_request_latency_system_failure.csv"
REVENUE = {
    "name": "Revenue",
    "asset": "orders.amount",
    "unit": "$",
    "url": "sqlite:///warehouse.db",
    "sql": "select order_date, sum(amount) from orders group by 1",
}


def test_a_real_series_ends_in_a_confirmed_incident(make_world, shared):
    world = make_world(metrics=[{"name": "Latency", "asset": "orders", "file": "latency.csv"}])
    with gzip.open(shared / f"data/nab/{SERIES}.gz", "rt") as file:
        header, *rows = csv.reader(file)
    windows = json.loads((shared / "data/nab/windows.json").read_text())[SERIES]
    world.now = datetime.fromisoformat(rows[0][0]).replace(tzinfo=UTC)
    world.sweep(world.shop.catalog())

    def advance(to):
        world.now = to
        so_far = [row for row in rows if row[0] < f"{to:%Y-%m-%d %H:%M:%S}"]
        (world.folder / "latency.csv").write_text("\n".join(map(",".join, [header, *so_far])))
        return world.read_metrics()

    start, end = (datetime.fromisoformat(edge).replace(tzinfo=UTC) for edge in windows[0])
    while world.now < start - timedelta(days=1):
        advance(world.now + timedelta(days=1))
    advance(start)
    world.shop.most_items = 20
    world.sweep(world.shop.catalog())
    cards = []
    while not cards and world.now < end:
        cards = advance(world.now + timedelta(hours=1))

    [card] = cards
    assert "Latency" in words(card) and "Evidence: Measured" in words(card)
    assert world.our_writes == []
    world.click(APPROVER, card, "Confirm")
    world.submit(APPROVER, {"cause": cause(world), "note": "A host failed"})
    [incident] = world.incidents
    assert "Cause: stg_orders" in incident["description"] and "A host failed" in incident["description"]
    [confirmed] = world.entries("incident_confirmed")
    assert start <= datetime.fromisoformat(confirmed["started_at"]) <= end


def cause(world, number=0):
    choice = next(
        block for block in world.slack.modal(APPROVER)["blocks"] if block.get("block_id") == "cause"
    )
    return choice["element"]["options"][number]["value"]


def trading(make_world, notices=0, **metric):
    world = make_world(metrics=[{**REVENUE, **metric}])
    for days_ago in range(45, 0, -1):
        world.shop.trade(date(2026, 3, 2) - timedelta(days=days_ago))
    world.sweep(world.shop.catalog())
    assert len(world.read_metrics()) == notices
    return world


def next_day(world):
    world.shop.trade(world.now.date())
    world.wait(days=1)
    return world.read_metrics()


def drop(world):
    world.shop.smallest_payment = 50
    world.sweep(world.shop.catalog())
    [card] = next_day(world)
    return card


def test_a_confirmed_cause_labels_the_next_similar_change(make_world):
    world = trading(make_world)
    card = drop(world)
    assert "Revenue fell to $" in words(card) and "below expected since Mon 2 Mar" in words(card)
    assert "Suspects\nstg_payments" in words(card)
    world.click(APPROVER, card, "Confirm")
    assert world.entries("incident_confirmed") == []
    world.submit(APPROVER, {"cause": cause(world)})
    assert world.incidents[0]["entities"] == [table("orders", "dbt")]

    world.shop.most_items = 20
    [later] = world.sweep(world.shop.catalog())
    evidence = "Evidence: Organisation · 1 of 1 similar change was followed by a confirmed incident"
    assert evidence in words(later)


def test_an_unknown_cause_sets_no_precedent(make_world):
    world = trading(make_world)
    world.click(APPROVER, drop(world), "Confirm")
    world.submit(APPROVER, {"cause": "unknown"})
    world.shop.most_items = 20
    [later] = world.sweep(world.shop.catalog())
    assert "Evidence: Baseline" in words(later)


def test_an_episode_is_one_card_across_polls_and_restarts_and_its_recovery_is_noted(make_world):
    world = trading(make_world)
    card = drop(world)
    world.restart()
    assert world.read_metrics() == next_day(world) == []

    world.shop.smallest_payment = 1
    assert [next_day(world) for _ in range(5)] == [[]] * 5
    assert "Recovered" in words(world.current(card))
    [note] = world.slack.messages(thread_ts=card["ts"])
    assert "back in its band" in words(note)
    assert buttons(world.current(card))[0] == "Confirm"


def test_a_day_that_is_still_filling_is_not_scored(make_world):
    world = trading(make_world)
    world.shop.smallest_payment = 70
    world.shop.trade(world.now.date())
    assert world.read_metrics() == []


def test_a_change_that_cannot_reach_the_metric_is_no_suspect(make_world):
    world = trading(make_world)
    world.shop.has_lifetime_value = False
    world.sweep(world.shop.catalog())
    world.shop.smallest_payment = 50  # It is built, and never ingested.
    assert "Suspects: no recent change upstream" in words(next_day(world)[0])


def test_a_metric_whose_asset_is_unknown_says_so_at_once_and_still_alerts(make_world):
    world = trading(make_world, notices=1, asset="ordres.amount")
    assert "Did you mean orders.amount?" in words(world.slack.messages()[-1])
    assert "Confirm writes nothing to DataHub" in words(drop(world))


def test_a_cause_that_is_ingested_after_its_effect_joins_the_open_card(make_world):
    world = trading(make_world)
    world.hub.revoke_token(world.hub.token)
    world.shop.smallest_payment = 50
    world.sweep(world.shop.catalog())
    [card] = next_day(world)
    assert "Suspects: unknown" in words(card) and "The last sweep failed" in words(card)
    world.hub.add_token(world.hub.token, world.hub.actor)
    world.sweep()
    assert "Suspects\nstg_payments" in words(world.current(card))
    world.click(APPROVER, card, "Confirm")
    world.submit(APPROVER, {"cause": cause(world)})
    assert world.entries("incident_confirmed")[0]["cause"]["kind"] == "threshold_changed"
