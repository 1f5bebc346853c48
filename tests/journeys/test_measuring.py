"""A change is measured, and a metric's cause is proved, in a real DuckDB warehouse."""

import json
import re

import pytest

from headwater import timetable
from sandbox.slack import APPROVER, FINANCE_CHANNEL, MEMBER, SECOND_APPROVER, LocalSlack
from tests.commands import headwater
from tests.journeys.test_metric_episode import cause
from tests.journeys.test_private_channels import BOT, home
from tests.journeys.world import buttons, words
from tests.warehouses import REVENUE, BuiltShop


@pytest.fixture
def open_shop(make_world, tmp_path):
    def opened(warehouse=None, orders="table", **settings):
        shop = BuiltShop(tmp_path, properties={"orders": {"materialization": orders}})
        declared = {"url": shop.url, "wait_seconds": 0, **(warehouse or {})}
        world = make_world(warehouse=declared, metrics=[REVENUE], **settings)
        world.sweep(shop.catalog())
        world.read_metrics()
        return world, shop

    return opened


def measure(world):
    seen = len(world.slack.messages())
    for job in timetable.measuring_jobs(world.bot) * 2:
        job.run()
    world.deliver()
    return world.slack.messages()[seen:]


def filtered(world, shop, least=3000):
    shop.edit("stg_payments", ">= 100", f">= {least}")
    return world.sweep(shop.catalog())


def another_day(world, shop, only="true"):
    """Adds today, like the same day a week before, and builds only that day of `orders`."""
    today = world.now.date()
    like = f"day = date '{today}' - 7"
    shop.run(
        f"""insert into raw_payments select id + 1e6, order_id + 1e6, cents, method from raw_payments
        where order_id in (select id from raw_orders where {like});
        insert into raw_orders select * replace (id + 1e6 as id, day + 7 as day) from raw_orders
        where {like} and {only}"""
    )
    shop.build(since=today)
    world.wait(days=1)
    return world.read_metrics()


def details(world, card):
    world.click(MEMBER, world.current(card), "Details")
    return words(world.slack.modal(MEMBER))


def test_the_card_is_posted_first_and_then_shows_what_a_rebuild_does(open_shop):
    world, shop = open_shop()
    [card] = filtered(world, shop)
    assert "Evidence: Baseline" in words(card)
    [(before,)] = shop.run("select sum(amount) / 70 from orders")
    assert measure(world) == []
    shop.build()
    [(after,)], [(rows,)] = (
        shop.run(f"select {q}") for q in ("sum(amount) / 70 from orders", "count(*) from stg_payments")
    )
    shown = words(world.current(card))
    assert f"Evidence: Measured · Drops {1 - rows / 28000:.0%} of rows ({28000 - rows:,} of 28,000)." in shown
    assert f"Daily revenue −{1 - after / before:.0%}: ${before:,.0f} → ${after:,.0f}" in shown
    assert (
        f"At risk: about ${before - after:,.0f} of ${before:,.0f} a day (measured on Daily revenue)" in shown
    )
    assert "What churn_3 reads from customers" in shown and "Assumed" not in shown
    assert "Daily revenue −" in world.current(card)["text"]
    assert re.search(r"amount +sum [\d,]+ → [\d,]+", details(world, card)) and "old_stg_payments" in details(
        world, card
    )
    world.click(APPROVER, world.current(card), "Approve")
    assert "Measured: Drops" in world.incidents[0]["description"]
    assert world.entries("severity_resolved")[-1]["tier"] == "Measured"


def test_an_edit_that_moves_no_row_goes_to_the_digest_if_it_is_measured_in_time(open_shop):
    world, shop = open_shop({"wait_seconds": 10}, quiet={})
    world.bot.digest.run()
    assert filtered(world, shop, 200) == measure(world) == []
    world.wait(seconds=11)
    assert measure(world) == []
    world.wait(days=1)
    world.bot.digest.run()
    [digest] = measure(world)
    assert "no row differs in today’s data" in words(digest)
    assert "No pending change reaches churn_3" in words(world.command("risk"))


def test_a_card_does_not_wait_for_a_slow_measurement_and_is_lowered_when_it_lands(open_shop):
    world, shop = open_shop({"wait_seconds": 10})
    filtered(world, shop, 200)
    world.wait(seconds=11)
    world.deliver()
    card = world.slack.messages()[-1]
    assert "High" in words(card)
    measure(world)
    shown = words(world.current(card))
    assert (
        "Low" in shown and "No row differs in today’s data (28,000 rows)" in shown and "At risk" not in shown
    )


def test_a_dropped_column_stays_critical_though_no_row_differs(open_shop):
    world, shop = open_shop()
    shop.edit("customers", ", sum(amount) as spent", "")
    [card] = world.sweep(shop.catalog())
    measure(world)
    shown = words(world.current(card))
    assert (
        "Critical" in shown
        and "Evidence: Proven" in shown
        and "o row differs" not in json.dumps(world.current(card))
    )


def test_precedent_does_not_lower_a_measured_harm(open_shop):
    world, shop = open_shop(evidence={"rates": {"threshold_changed": 0.05}})
    [card] = filtered(world, shop)
    assert "Lowered from high" in words(card)
    measure(world)
    assert "High" in words(world.current(card)) and "Lowered" not in words(world.current(card))


def test_past_the_budget_only_an_approver_can_have_it_measured_and_the_next_day_has_its_own(open_shop):
    world, shop = open_shop({"daily_seconds": 0.0001})
    shop.edit("stg_orders", "<raw_orders>", "<raw_orders> where country <> 'FR'")
    [first] = world.sweep(shop.catalog())
    measure(world)
    [card] = filtered(world, shop)
    world.restart()
    measure(world)
    assert "Evidence: Measured" in words(world.current(first))
    card = world.current(card)
    assert "Evidence: Baseline" in words(card) and "Not measured: the budget" in words(card)
    world.click(MEMBER, card, "Measure")
    measure(world)
    assert world.current(card) == card and world.entries("measurement_asked") == []
    world.click(APPROVER, card, "Measure")
    measure(world)
    assert "Evidence: Measured" in words(world.current(card)) and "Measure" not in buttons(
        world.current(card)
    )
    assert world.entries("measurement_asked") == [{"user_id": APPROVER}]
    world.wait(days=1)
    shop.edit("customers", "count(*)", "count(*) + 1")
    [later] = world.sweep(shop.catalog())
    measure(world)
    assert "Evidence: Measured" in words(world.current(later))


def test_sql_that_may_not_run_keeps_the_assumed_evidence_and_is_tried_once(open_shop):
    world, shop = open_shop()
    shop.edit("stg_payments", ">= 100", ">= 100 and random() < 0.5")
    [card] = world.sweep(shop.catalog())
    measure(world)
    shown = words(world.current(card))
    assert (
        "High" in shown
        and "Evidence: Baseline" in shown
        and "Not measured: stg_payments calls random" in shown
    )
    spent = world.bot.measuring.warehouse.seconds_spent
    world.sweep()
    measure(world)
    assert world.bot.measuring.warehouse.seconds_spent == spent and "Measure" not in buttons(
        world.current(card)
    )


def test_a_further_edit_is_measured_from_the_last_accepted_sql(open_shop):
    world, shop = open_shop()
    filtered(world, shop)
    measure(world)
    shop.edit("stg_payments", ">= 3000", ">= 3001")
    [card] = world.sweep(shop.catalog())
    measure(world)
    [(lost,)] = shop.run("select count(*) from raw_payments where cents < 3001")
    assert f"({lost:,} of 28,000)" in words(world.current(card))


def test_a_public_card_gives_no_figure_of_a_private_metric(open_shop):
    world, shop = open_shop(routes=[{"channel": FINANCE_CHANNEL, "kinds": ["metric"]}])
    world.slack.make_private(FINANCE_CHANNEL, (APPROVER, LocalSlack.bot_user_id))
    [card] = filtered(world, shop)
    measure(world)
    assert "Evidence: Measured" in words(world.current(card))
    assert not re.search(
        r"Daily revenue|[Ss]um of|sum \d", json.dumps(world.current(card)) + details(world, card)
    )


def test_an_episodes_cause_is_proved_drawn_and_offered_first_and_why_agrees(open_shop):
    world, shop = open_shop(orders="incremental")
    shop.edit("orders", "= 'paid'", "<> 'void'")
    filtered(world, shop, 5000)
    [card] = another_day(world, shop)
    assert "Suspects\norders" in words(card)
    chart = next(block for block in world.current(card)["blocks"] if block["type"] == "image")
    measure(world)
    card = world.current(card)
    [said] = re.findall(
        r"Reverting the filter in stg_payments restores (?:9\d%|100%|all) of the drop", words(card)
    )
    assert "Suspects\nstg_payments" in words(card) and "(ruled out" in words(card)
    assert chart not in card["blocks"] and said in words(world.command("why Daily revenue"))
    shop.settings()
    answer = json.loads(headwater("why", "Daily revenue", "--json", cwd=world.folder).stdout)
    assert answer["conclusion"].startswith(said)
    assert [suspect["standing"] for suspect in answer["suspects"]] == ["cause", "ruled_out"]
    world.click(APPROVER, card, "Confirm")
    world.submit(APPROVER, {"cause": cause(world)})
    assert "Cause: stg_payments" in words(world.current(card))


def test_a_restated_history_is_proved_too(open_shop):
    world, shop = open_shop()
    filtered(world, shop, 5000)
    shop.build()
    world.wait(hours=1)
    [card] = world.read_metrics()
    measure(world)
    assert "Reverting the filter in stg_payments restores 100% of the restatement" in words(
        world.current(card)
    )


def test_where_no_change_explains_a_drop_the_card_names_its_slice(open_shop):
    world, shop = open_shop()
    filtered(world, shop, 200)
    [card] = another_day(world, shop, only="country <> 'US'")
    measure(world)
    shown = words(world.current(card))
    assert "No suspect explains the drop" in shown and re.search(r"country = US: \d+% of the drop", shown)


def test_a_cause_that_is_ingested_after_the_alert_is_proved_then(open_shop):
    world, shop = open_shop(orders="incremental")
    shop.edit("stg_payments", ">= 100", ">= 5000")
    [card] = another_day(world, shop)
    measure(world)
    assert "Reverting" not in words(world.current(card))
    world.sweep(shop.catalog())
    measure(world)
    assert "Reverting the filter in stg_payments restores" in words(world.current(card))


def test_a_card_about_another_warehouse_says_nothing_of_measuring(make_world, tmp_path):
    world = make_world(warehouse={"url": BuiltShop(tmp_path).url, "wait_seconds": 0})
    world.sweep(world.shop.catalog())
    world.shop.smallest_payment = 50
    [card] = world.sweep(world.shop.catalog())
    measure(world)
    assert words(world.current(card)) == words(card)
    assert world.bot.measuring.warehouse.seconds_spent == 0


def test_a_measurement_that_runs_far_past_the_budget_is_stopped(open_shop, monkeypatch):
    world, shop = open_shop({"daily_seconds": 0.001})
    monkeypatch.setattr(world.bot.measuring, "timeout_seconds", 0.001)
    [card] = filtered(world, shop)
    measure(world)
    assert "Not measured: the budget" in words(world.current(card)) and "Measure" in buttons(
        world.current(card)
    )


def test_edits_that_were_accepted_in_between_are_not_measured_as_part_of_a_card(open_shop):
    world, shop = open_shop()
    filtered(world, shop, 200)
    shop.edit("stg_payments", "cents / 100", "cents / 50")
    [doubled] = world.sweep(shop.catalog())
    world.click(APPROVER, doubled, "Dismiss")
    world.submit(APPROVER, {"reason": "Intended"})
    shop.build()
    shop.edit("stg_payments", "cents / 50", "cents / 100")
    shop.edit("stg_payments", ">= 200", ">= 300")
    [card] = world.sweep(shop.catalog())
    measure(world)
    assert "High" in words(world.current(card)) and "have come between these" in words(world.current(card))


def test_an_edit_that_another_masked_is_measured_again_once_that_is_reverted(open_shop):
    world, shop = open_shop()
    shop.edit("stg_orders", "<raw_orders>", "<raw_orders> where country <> 'FR'")
    world.sweep(shop.catalog())
    shop.build()
    shop.edit("orders", "where", "where country <> 'FR' and")
    [card] = world.sweep(shop.catalog())
    measure(world)
    assert "Low" in words(world.current(card))
    shop.edit("stg_orders", " where country <> 'FR'", "")
    shop.build()
    world.sweep(shop.catalog())
    measure(world)
    assert "High" in words(world.current(card)) and "Daily revenue −2" in words(world.current(card))


def test_a_harmless_edit_below_a_harmful_one_does_not_take_its_figures(open_shop):
    world, shop = open_shop()
    shop.edit("orders", "= 'paid'", "<> 'void'")
    cards = filtered(world, shop)
    measure(world)
    harmless, harmful = sorted(
        (words(world.current(card)) for card in cards), key=lambda said: "cents" in said
    )
    assert "High" in harmful and "Daily revenue −" in harmful
    assert (
        "Low" in harmless and "By this edit, no row differs" in harmless and "Daily revenue" not in harmless
    )


def test_an_empty_source_is_no_all_clear(open_shop):
    world, shop = open_shop()
    shop.run("delete from raw_payments")
    [card] = filtered(world, shop)
    measure(world)
    assert "High" in words(world.current(card)) and "Measure" in buttons(world.current(card))


def test_an_edit_to_a_column_that_the_metric_only_groups_by_is_a_suspect_and_is_proved(open_shop):
    world, shop = open_shop()
    shop.edit("orders", "o.day,", "date_trunc('week', o.day)::date as day,")
    world.sweep(shop.catalog())
    shop.build()
    world.wait(hours=1)
    cards = world.read_metrics()
    measure(world)
    assert any("Reverting day in orders restores 100%" in words(world.current(card)) for card in cards)


def test_a_suspect_that_was_ruled_out_on_the_first_day_is_tried_again_as_the_episode_goes_on(open_shop):
    world, shop = open_shop(orders="incremental")
    shop.edit("stg_orders", "<raw_orders>", "<raw_orders> where day < '2026-03-03' or platform = 'ios'")
    world.sweep(shop.catalog())
    [card] = another_day(world, shop, only="country <> 'US'")
    measure(world)
    assert "(ruled out" in words(world.current(card)) and "Checked on 1 reading" in words(world.current(card))
    another_day(world, shop)
    measure(world)
    assert "ruled out" not in words(world.current(card)) and "restores" in words(world.current(card))


def test_a_restatement_that_was_accepted_does_not_explain_the_next(open_shop):
    world, shop = open_shop()
    filtered(world, shop)
    shop.build()
    world.wait(hours=1)
    world.click(APPROVER, *world.read_metrics(), "Expected")
    world.submit(APPROVER, {})
    shop.run("delete from raw_orders where country = 'FR' and platform = 'ios'")
    shop.build()
    world.wait(hours=1)
    [card] = world.read_metrics()
    measure(world)
    assert "restores" not in words(world.current(card)) and "earlier values" in words(world.current(card))


def test_a_drop_that_became_the_new_normal_does_not_explain_the_next(open_shop):
    world, shop = open_shop(orders="incremental")
    filtered(world, shop)
    [first] = another_day(world, shop)
    world.click(APPROVER, first, "Expected")
    world.submit(APPROVER, {"verdict": "new_normal"})
    assert [another_day(world, shop) for _ in range(5)] == [[]] * 5
    [card] = another_day(world, shop, only="country <> 'FR'")
    measure(world)
    assert "Reverting the filter" not in words(world.current(card))


def test_a_culprit_that_was_repaired_before_anyone_measured_is_still_proved(open_shop):
    world, shop = open_shop(orders="incremental")
    filtered(world, shop, 5000)
    [card] = another_day(world, shop)
    shop.edit("stg_payments", ">= 5000", ">= 100")
    world.sweep(shop.catalog())
    measure(world)
    assert "Reverting the filter in stg_payments restores" in words(world.current(card))


def test_what_was_measured_for_a_private_card_is_not_on_another_readers_home(open_shop):
    world, shop = open_shop(routes=[{"channel": FINANCE_CHANNEL, "kinds": ["change"]}])
    world.slack.make_private(FINANCE_CHANNEL, (APPROVER, BOT))
    filtered(world, shop)
    measure(world)
    assert "% of rows" in home(world, APPROVER)
    other = home(world, SECOND_APPROVER)
    assert "private channel" in other and "% of rows" not in other
