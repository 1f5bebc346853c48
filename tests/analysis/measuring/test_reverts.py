"""Proving a cause by taking it back, and each way to a false "ruled out"."""

import pytest
from pytest import approx

from tests.warehouses import REVENUE

SINCE = "2026-02-27"


@pytest.fixture
def shop(shop):
    shop.properties["orders"] = {"materialization": "incremental"}
    return shop


def standings(answer):
    return {suspect["summary"].partition(":")[0]: suspect["standing"] for suspect in answer["suspects"]}


def test_the_culprit_restores_the_drop_and_a_nearer_suspect_is_ruled_out(shop, capsys):
    shop.ingest()
    shop.edit("stg_payments", ">= 100", ">= 5000")
    shop.edit("orders", "= 'paid'", "<> 'void'")
    shop.build(SINCE)
    answer = shop.why(capsys)
    assert standings(answer) == {"stg_payments": "cause", "orders": "ruled_out"}
    assert (answer["first"], answer["orders"]["restores"]) == ("stg_payments", 0)
    assert answer["stg_payments"]["restores"] == approx(1, abs=0.12)
    assert answer["conclusion"].startswith("Reverting the filter in stg_payments restores")
    assert answer["conclusion"].endswith("of the drop, back inside the band.") and answer["slices"] == []


def test_a_rebuilt_history_has_no_episode_and_is_set_against_the_earlier_sql(shop, capsys):
    shop.ingest()
    shop.edit("stg_payments", "cents / 100", "cents / 200")
    shop.build()
    answer = shop.why(capsys)
    assert answer["moved"] == [
        "Daily revenue differs from what the earlier SQL gives in 70 closed periods: −50%"
    ]
    assert answer["stg_payments"]["restores"] == approx(1)


def test_days_that_an_edit_has_emptied_are_explained_though_they_are_no_episode(shop, capsys):
    shop.ingest()
    shop.edit("orders", "'paid'", "'Paid'")
    shop.build(SINCE)
    answer = shop.why(capsys)
    assert answer["moved"][0].endswith("in 3 closed periods: −100%") and answer["orders"]["restores"] == 1


def test_redundant_filters_restore_nothing_alone_and_neither_is_ruled_out(shop, capsys):
    shop.ingest()
    shop.edit("stg_orders", "<raw_orders>", "<raw_orders> where country <> 'US'")
    shop.edit("orders", "where", "where country <> 'US' and")
    shop.edit("stg_payments", ">= 100", ">= 200")
    shop.build(SINCE)
    answer = shop.why(capsys)
    assert standings(answer) == {"stg_orders": "joint", "orders": "joint", "stg_payments": "ruled_out"}
    assert answer["restores_jointly"] == approx(1, abs=0.12)
    assert answer["conclusion"].startswith("Reverting the suspects together restores")


def test_the_shares_of_overlapping_edits_are_not_added(shop, capsys):
    shop.ingest()
    shop.edit("stg_orders", "<raw_orders>", "<raw_orders> where country = 'FR'")
    shop.edit("stg_payments", ">= 100", ">= 100 and method = 'cash'")
    shop.build(SINCE)
    answer = shop.why(capsys)
    assert [suspect["restores"] for suspect in answer["suspects"]] == approx([0.2, 0.2], abs=0.05)
    assert answer["restores_jointly"] == approx(1, abs=0.1)


def test_an_edit_that_another_all_but_hides_is_not_called_slight(shop, capsys):
    shop.ingest()
    shop.edit("stg_orders", "<raw_orders>", "<raw_orders> where country <> 'US'")
    shop.edit("orders", "where", "where country <> 'US' and o.order_id % 99 > 0 and")
    shop.edit("stg_payments", ">= 100", ">= 1200")
    shop.build(SINCE)
    answer = shop.why(capsys)
    assert standings(answer) == {"stg_orders": "joint", "orders": "joint", "stg_payments": "slight"}
    assert 0 < answer["orders"]["restores"] < 0.1


def test_a_small_edit_that_the_culprit_hides_is_slight_and_not_ruled_out(shop, capsys):
    shop.ingest()
    shop.edit("stg_payments", ">= 100", ">= 5000")
    shop.edit("orders", "where", "where p.amount > 8 and")
    shop.build(SINCE)
    assert standings(shop.why(capsys)) == {"stg_payments": "cause", "orders": "slight"}


@pytest.mark.parametrize(("stored", "standing"), [("round(amount, 1)", "cause"), ("amount * 0.9", "unknown")])
def test_the_control_allows_for_a_table_that_rounds_and_for_no_more(shop, capsys, stored, standing):
    shop.ingest()
    shop.edit("stg_payments", ">= 100", ">= 5000")
    shop.build(SINCE)
    shop.run(f"update orders set amount = {stored} where day >= '{SINCE}'")
    assert shop.why(capsys)["stg_payments"]["standing"] == standing


def test_a_restated_history_is_not_put_down_to_the_only_suspect_that_can_be_reverted(shop, capsys):
    shop.models = {"loaded": "select * from <raw_payments> where cents > 0", **shop.models}
    shop.edit("stg_payments", "<raw_payments>", "<loaded>")
    shop.hidden["stg_payments"] = ""
    shop.ingest()
    shop.edit("loaded", "> 0", "> 5000")
    shop.edit("stg_orders", "<raw_orders>", "<raw_orders> where id % 97 > 0")
    shop.build()
    answer = shop.why(capsys)
    assert answer["stg_orders"]["standing"] != "cause" and "earlier SQL" not in answer["moved"][0]


def with_watermark(shop, condition="day > (select max(day) from shop.main.orders)"):
    shop.hidden["orders"] = shop.compiled("orders").replace(" group by", f" and {condition} group by")


def test_a_cause_is_proved_through_an_incremental_model_that_skips_the_rows_it_has(shop, capsys):
    with_watermark(shop)
    shop.ingest()
    shop.edit("stg_payments", ">= 100", ">= 5000")
    shop.edit("orders", "= 'paid'", "<> 'void'")
    with_watermark(shop)
    shop.build(SINCE)
    assert standings(shop.why(capsys)) == {"stg_payments": "cause", "orders": "ruled_out"}


def test_an_edit_to_the_rows_that_a_run_loads_is_never_ruled_out(shop, capsys):
    with_watermark(shop)
    shop.ingest()
    shop.run(f"delete from raw_orders where day >= '{SINCE}' and country = 'US'")
    shop.build(SINCE)
    with_watermark(shop, "day > (select max(day) - 3 from shop.main.orders)")
    suspect = shop.why(capsys)["orders"]
    assert suspect["standing"] == "unknown" and "which rows a run loads" in suspect["reason"]


@pytest.mark.parametrize("sql", ["", "select order_id, day, 1 as amount from shop.main.stg_orders"])
def test_a_broken_chain_rules_nothing_out(shop, capsys, sql):
    shop.hidden["orders"] = sql
    shop.ingest()
    shop.edit("stg_payments", ">= 100", ">= 5000")
    shop.build(SINCE)
    suspect = shop.why(capsys)["stg_payments"]
    assert (suspect["restores"], suspect["standing"]) == (None, "unknown")


def test_a_route_that_the_knockout_does_not_prove_rules_nothing_out(shop, capsys):
    shop.ingest()
    shop.edit("stg_payments", ">= 100", ">= 5000")
    shop.run(f"delete from raw_orders where day >= '{SINCE}' and country = 'US'")
    shop.build(SINCE)
    sql = "select day, count(*) as n from stg_orders left join stg_payments using (order_id) group by day"
    suspect = shop.why(capsys, metric={**REVENUE, "sql": sql})["stg_payments"]
    assert suspect["restores"] is None and "emptying stg_payments does not move" in suspect["reason"]


def test_an_ephemeral_model_gets_the_credit_and_not_its_readers(shop, capsys):
    shop.properties["stg_payments"] = {"materialization": "ephemeral"}
    shop.ingest()
    shop.edit("stg_payments", ">= 100", ">= 5000")
    shop.edit("orders", "= 'paid'", "<> 'void'")
    shop.build(SINCE)
    assert standings(shop.why(capsys)) == {"stg_payments": "cause", "orders": "ruled_out"}


def test_a_rename_is_reverted_with_its_other_half_and_with_nothing_more(shop, capsys):
    shop.ingest()
    shop.edit("stg_payments", "cents / 100 as amount", "cents / 200 as gross")
    shop.edit("orders", "p.amount", "p.gross")
    shop.edit("stg_orders", "<raw_orders>", "<raw_orders> where id >= 0")
    shop.build(SINCE)
    answer = shop.why(capsys)
    first = answer[answer["first"]]
    assert {answer["first"], *first["together"]} == {"stg_payments", "orders"}
    assert first["restores"] == approx(1, abs=0.12) and answer["stg_orders"]["standing"] == "ruled_out"


def test_logic_that_moved_between_models_goes_back_in_both(shop, capsys):
    shop.ingest()
    shop.edit("stg_payments", "cents / 100 as amount", "cents as amount")
    shop.edit("orders", "sum(p.amount)", "sum(p.amount / 100)")
    shop.edit("stg_payments", ">= 100", ">= 5000")
    shop.build(SINCE)
    answer = shop.why(capsys)
    assert answer[answer["first"]]["restores"] == approx(1, abs=0.12)


def test_of_two_deploys_to_one_model_the_harmful_one_is_first_and_neither_is_ruled_out(shop, capsys):
    shop.ingest()
    shop.edit("stg_payments", "cents / 100", "cents / 200")
    shop.ingest()
    shop.edit("stg_payments", ">= 100", ">= 200")
    shop.build(SINCE)
    harmful, harmless = shop.why(capsys)["suspects"]
    assert (harmful["kind"], harmful["standing"]) == ("expression_changed", "cause")
    assert (harmless["restores"], harmless["standing"]) == (0, "unknown")


def test_an_edit_that_has_not_been_built_says_so(shop, capsys):
    shop.ingest()
    shop.run(f"delete from raw_orders where day >= '{SINCE}' and country = 'US'")
    shop.build(SINCE)
    shop.edit("stg_payments", ">= 100", ">= 5000")
    suspect = shop.why(capsys)["stg_payments"]
    assert suspect["restores"] is None and "stg_payments is not built yet" in suspect["reason"]


def test_an_edit_that_lowered_the_whole_history_does_not_explain_a_later_drop(shop, capsys):
    shop.ingest()
    shop.edit("stg_payments", "cents / 100", "cents / 200")
    shop.run(f"delete from raw_orders where day >= '{SINCE}' and country = 'US'")
    shop.build()
    answer = shop.why(capsys)
    assert (
        answer["stg_payments"]["restores"] == approx(0, abs=0.01)
        and answer["stg_payments"]["standing"] == "slight"
    )
    assert [each["where"] for each in answer["slices"]] == [{"country": "US"}]


def test_a_suspect_that_cannot_be_reverted_keeps_the_others_from_being_ruled_out(shop, capsys):
    shop.ingest()
    shop.edit("stg_orders", "<raw_orders>", "<raw_orders> where country <> 'US'")
    shop.edit("orders", "where", "where country <> 'US' and")
    shop.build(SINCE)
    answer = shop.why(capsys, max_suspects=1)
    assert set(standings(answer).values()) == {"unknown"}


def test_without_a_warehouse_the_metric_is_read_and_nothing_is_proved(shop, capsys):
    from headwater.cli.commands import why

    shop.ingest()
    shop.edit("stg_payments", ">= 100", ">= 5000")
    shop.build(SINCE)
    shop.ingest()
    settings = shop.settings({**REVENUE, "url": shop.url})
    settings.write_text("[[metrics]]" + settings.read_text().partition("[[metrics]]")[2])
    why.run("daily revenue", shop.files, None, settings, False)
    said = capsys.readouterr().out
    assert "Daily revenue fell to" in said and "none is proven" in said
    why.run("daily revenue", shop.files, shop.url, settings, False)
    assert "Reverting the filter in stg_payments restores" in capsys.readouterr().out


def test_a_blip_that_is_over_does_not_hide_a_rebuilt_history(shop, capsys):
    shop.ingest()
    shop.edit("stg_payments", "cents / 100", "cents / 200")
    shop.run("delete from raw_orders where day = '2026-02-24' and country = 'US'")
    shop.build()
    answer = shop.why(capsys)
    assert answer["moved"][0].endswith("−50%") and answer["stg_payments"]["standing"] == "cause"
