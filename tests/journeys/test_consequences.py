"""What a change is called, how severe it is, and how its card follows the catalog afterwards."""

import sys
from dataclasses import replace

import pytest

from sandbox.slack import APPROVER
from sandbox.story.records import dbt_model, entity, mlflow_model, model, table
from tests.journeys.world import buttons, words

PAYMENTS = {
    "payment_id": "raw_payments.id",
    "order_id": "raw_payments.order_id",
    "amount": "raw_payments.amount",
}


def without(records, column):
    for record in records:
        if record["aspectName"] == "schemaMetadata" and "customers" in record["entityUrn"]:
            value = record["aspect"]["json"]
            value["fields"] = [field for field in value["fields"] if field["fieldPath"] != column]
    return records


def test_a_threshold_is_told_in_words(card):
    assert "High · stg_payments: the filter amount >= 1 became amount >= 50" in words(card)
    assert "churn_3 (reads " in words(card)


def test_dropping_a_column_that_a_serving_model_reads_is_proven_and_critical(world):
    world.shop.has_lifetime_value = False
    [card] = world.sweep(world.shop.catalog())
    assert "Critical · customers: column lifetime_value was removed" in words(card)
    assert "Evidence: Proven · The serving model churn_3 reads lifetime_value" in words(card)
    world.click(APPROVER, card, "Approve")
    assert world.incidents[0]["priority"] == 0
    assert "100% churn_3\ncustomers: column lifetime_value was removed (100%; Proven)" in words(
        world.command("risk")
    )


def test_dropping_one_that_only_a_chart_shows_is_proven_but_not_critical(world):
    records = [
        r for r in without(world.shop.catalog(), "email") if r["entityUrn"] == table("customers", "dbt")
    ]
    [card] = world.sweep(records)
    assert "High · customers: column email was removed" in words(card)
    assert "Top customers will fail: it shows customers.email" in words(card)


@pytest.mark.parametrize("repaired", [False, True])
def test_a_rename_is_critical_only_while_a_reader_still_uses_the_old_name(world, repaired):
    columns = {"paid" if name == "amount" else name: source for name, source in PAYMENTS.items()}
    records = dbt_model(
        "stg_payments", columns, world.shop.stg_payments.replace("amount\n", "amount as paid\n")
    )
    if repaired:
        orders = {name: f"stg_orders.{name}" for name in ("order_id", "customer_id", "order_date")}
        sql = world.shop.files()["models/orders.sql"].replace("p.amount", "p.paid")
        records += dbt_model("orders", {**orders, "amount": "stg_payments.paid"}, sql)
    headings = [words(card).split("\n")[0].strip() for card in world.sweep(records)]
    assert headings == ([] if repaired else ["Critical · stg_payments: column amount was renamed to paid"])


def test_an_added_column_does_not_hide_a_worse_change(world):
    sql = world.shop.stg_payments.replace("amount\n", "amount, 1 as note\n").replace(">= 1", ">= 50")
    [card] = world.sweep(dbt_model("stg_payments", {**PAYMENTS, "note": ""}, sql))
    assert "High · stg_payments: the filter" in words(card) and "column note was added" in words(card)


def test_a_deleted_table_is_filed_on_the_one_that_still_reads_it(world):
    [card] = world.sweep(entity(table("stg_payments", "dbt"), status={"removed": True}))
    assert "Critical · stg_payments: removed from the catalog" in words(card)
    world.click(APPROVER, card, "Approve")
    assert world.incidents[0]["entities"] == [table("orders", "dbt")]


def test_a_promotion_is_one_card_and_a_new_owner_is_none(world):
    assert world.sweep(entity(table("orders", "dbt"), ownership={"owners": []})) == []
    stages = {"churn_3": "archived", "churn_4": "production"}
    tags = [
        entity(model(n), globalTags={"tags": [{"tag": f"urn:li:tag:mlflow_{s}"}]})[0]
        for n, s in stages.items()
    ]
    [card] = world.sweep(tags)
    assert "churn_4: is now serving" in words(card)
    assert {entry["note"] for entry in world.entries("finding_created")} >= {
        "it changes no data",
        "another version serves",
    }


def test_an_open_card_follows_a_model_out_of_service(world):
    # No dashboard shows the count of orders.
    sql = world.shop.models["customers"].replace("count(o.order_id)", "count(distinct o.order_id)")
    view = {"materialized": True, "viewLogic": sql, "viewLanguage": "SQL"}
    [card] = world.sweep(entity(table("customers", "dbt"), viewProperties=view))
    world.sweep(mlflow_model("churn_3", "archived", "customers", ["order_count"]))
    assert "Low" in words(world.current(card)) and "serving model" not in words(world.current(card))
    world.click(APPROVER, card, "Approve")
    assert "its severity went from high to low" in world.whispered(APPROVER)
    assert world.our_writes == []


def test_a_later_value_replaces_the_open_card(world, card):
    world.shop.smallest_payment = 5
    [later] = world.sweep(world.shop.catalog())
    assert "amount >= 1 became amount >= 5" in words(later)
    assert buttons(world.current(card)) == ["Details"]


def test_undoing_an_approved_change_is_a_note_in_its_thread_and_no_sample(world, card):
    world.click(APPROVER, card, "Approve")
    world.shop.smallest_payment = 1
    assert world.sweep(world.shop.catalog()) == []
    assert "Undone" in words(world.slack.messages(thread_ts=card["ts"])[0])
    world.wait(days=15)
    world.shop.most_items = 20
    [later] = world.sweep(world.shop.catalog())
    assert "0 of 1 similar change" in words(later)


def test_sql_that_cannot_be_parsed_is_posted_as_that_and_stops_nothing(world):
    world.shop.most_items = 20
    cards = world.sweep([*world.shop.catalog(), *dbt_model("stg_payments", PAYMENTS, "select {{ oops")])
    assert sorted("SQL changed, and " in words(card) for card in cards) == [False, True]
    assert "stg_payments may join or filter on it" in words(world.command("reach raw_payments.id"))


def test_a_restart_answers_without_parsing_any_sql(world, monkeypatch):
    monkeypatch.setitem(sys.modules, "analysis.sql.lineage", None)
    world.restart()
    assert "through a filter in stg_orders" in words(world.command("reach raw_orders.items"))


def test_an_edge_that_returns_while_the_sweep_settles_posts_nothing(world):
    world.load(entity(table("orders", "dbt"), upstreamLineage={"upstreams": []}))
    world.bot.lineage = replace(
        world.bot.lineage,
        reader=replace(world.bot.lineage.reader, pause=lambda: world.load(world.shop.catalog())),
    )
    assert world.sweep() == []


def test_an_open_card_is_proven_once_the_model_that_reads_the_column_serves(world):
    def stage(name):
        return entity(model("churn_3"), globalTags={"tags": [{"tag": f"urn:li:tag:mlflow_{name}"}]})

    world.sweep(stage("staging"))
    world.shop.has_lifetime_value = False
    [card] = world.sweep([*world.shop.catalog(), *stage("staging")])
    assert "Critical" not in words(card)
    world.sweep(stage("production"))
    assert "Critical" in words(world.current(card))
    assert "Proven · The serving model churn_3" in words(world.current(card))
    assert (
        "Suspect 1: customers: column lifetime_value was removed\nIn customers.lifetime_value itself"
        in words(world.command("why churn_3"))
    )
