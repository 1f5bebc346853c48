"""A rebuilt table lowers its past, and people answer the card."""

import re
import sqlite3
from contextlib import closing

import pytest

from headwater import timetable
from sandbox.slack import APPROVER, FINANCE_CHANNEL, MEMBER
from tests.journeys.test_metric_episode import REVENUE, cause, next_day, trading
from tests.journeys.test_metric_sources import CALM, write
from tests.journeys.world import buttons, words

BY_KIND = "select order_date, 'kind ' || (customer_id % 7) kind, sum(amount) from orders group by 1, 2"


def scale(world, factor):
    with closing(sqlite3.connect(world.shop.warehouse)) as warehouse, warehouse:
        warehouse.execute("update orders set amount = amount * ?", [factor])


def rebuilt(world, factor):
    scale(world, factor)
    world.wait(minutes=15)
    return world.read_metrics()


@pytest.fixture
def world(make_world):
    return trading(make_world)


def test_a_confirmed_restatement_is_followed_to_its_repair(world):
    world.shop.smallest_payment = 50
    world.sweep(world.shop.catalog())
    [card] = rebuilt(world, 0.6)
    said = words(world.current(card))
    assert "Revenue: 45 closed days were restated: −40%" in said and "Suspects\nstg_payments" in said
    assert (
        "16 Jan 2026 to 1 Mar 2026 averaged $2" in said and "A chart of the history before and after" in said
    )
    assert buttons(card)[:3] == ["Confirm", "Expected", "False alarm"]
    why = words(world.command("why revenue"))
    assert "45 closed days were restated: −40%" in why and "Suspect 1: stg_payments" in why

    world.click(APPROVER, card, "Confirm")
    world.submit(APPROVER, {"cause": cause(world)})
    [incident] = world.incidents
    assert "restated: −40%" in incident["title"] and "restated: −40%" in words(
        world.command("history orders")
    )
    world.restart()
    assert rebuilt(world, 0.8 / 0.6) == rebuilt(world, 1 / 0.8) == []
    partly, restored = map(words, world.slack.messages(thread_ts=card["ts"]))
    assert "restated: −20%" in partly and "is restored. Resolve, on the card" in restored
    assert "Repaired" in words(world.current(card)) and "Resolve" in buttons(world.current(card))

    world.click(APPROVER, world.current(card), "Undo")
    world.submit(APPROVER, {"reason": "It was a test"})
    assert "Withdrawn: its history is back to what it was" in words(world.current(card))


def test_resolve_may_come_before_the_repair_is_read(world):
    [card] = rebuilt(world, 0.6)
    world.click(APPROVER, card, "Confirm")
    world.submit(APPROVER, {"cause": "unknown"})
    world.click(APPROVER, world.current(card), "Resolve")
    assert rebuilt(world, 1) == rebuilt(world, 1 / 0.6) == []


def test_expected_asks_for_no_verdict_and_accepts_the_history_of_every_segment(make_world):
    world = trading(make_world, sql=BY_KIND, segment_column="kind")
    [card] = rebuilt(world, 0.6)
    assert "in 7 segments" in words(card) and words(card).count("% of the change") == 5
    world.click(APPROVER, card, "Expected")
    assert "Just this once" not in words(world.slack.modal(APPROVER))
    world.submit(APPROVER, {"note": "Net of tax now"})
    assert "The new history is accepted" in words(world.current(card)) and world.our_writes == []
    [back] = rebuilt(world, 1 / 0.6)
    assert "restated: +67%" in words(back)


def test_the_segments_of_an_average_are_not_added_up(make_world):
    sql = BY_KIND.replace("sum(amount)", "avg(amount)")
    world = trading(make_world, name="Average order", sql=sql, segment_column="kind")
    [card] = rebuilt(world, 0.5)
    assert re.search(r"averaged \$(39|40)", words(card))  # Payments lie evenly between $5 and $75.


def test_a_private_cards_figures_stay_out_of_datahub(make_world):
    world = trading(make_world)
    world.slack.make_private(FINANCE_CHANNEL, [APPROVER, world.slack.bot_user_id])
    world.restart(routes=[{"channel": FINANCE_CHANNEL, "kinds": ["metric"]}])
    rebuilt(world, 0.6)
    [card] = world.slack.messages(FINANCE_CHANNEL)
    assert "private channel" in words(world.command("why Revenue", MEMBER))
    world.click(APPROVER, card, "Confirm")
    world.submit(APPROVER, {"cause": "unknown"})
    [incident] = world.incidents
    assert "was restated" in incident["title"] and not any(
        text in str(incident) for text in ("40%", "Revenue")
    )


def test_a_new_query_or_time_zone_is_no_restatement(world):
    world.restart(metrics=[{**REVENUE, "sql": REVENUE["sql"].replace("sum(amount)", "sum(amount) / 2")}])
    assert world.read_metrics() == []
    world.restart(metrics=[{**REVENUE, "timezone": "Asia/Tokyo"}])
    assert world.read_metrics() == next_day(world) == []


def test_the_job_waits_for_the_next_day_unless_something_changes_upstream(world):
    [job] = (job for job in timetable.worker_jobs(world.bot) if job.name == "watch metrics")

    def cards():
        job.run()
        world.deliver()
        return [card for card in world.slack.messages() if "were restated" in words(card)]

    assert cards() == []
    scale(world, 0.6)
    world.shop.has_lifetime_value = False
    world.sweep(world.shop.catalog())
    assert cards() == []
    world.shop.smallest_payment = 50
    world.sweep(world.shop.catalog())
    assert len(cards()) == 1


def test_metrics_of_related_tables_that_are_restated_together_share_a_card(make_world):
    orders = {"name": "Orders", "file": "orders.csv", "asset": "orders"}
    buyers = {"name": "Buyers", "file": "buyers.csv", "asset": "customers"}
    world = make_world(metrics=[orders, buyers], quiet={"max_cards": 0})
    world.sweep(world.shop.catalog())
    write(world, CALM, "orders.csv")
    write(world, CALM, "buyers.csv")
    lower = [value * 0.6 for value in CALM]
    [card] = write(world, lower, "orders.csv")
    assert write(world, lower, "buyers.csv") == []
    assert "2 metrics were restated together" in words(world.current(card))
