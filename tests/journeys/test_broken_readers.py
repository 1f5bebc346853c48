"""Cards for a team that has dashboards and metrics, and no ML model."""

import pytest

from sandbox.slack import APPROVER
from sandbox.story.billing import Billing
from sandbox.story.records import entity, table
from tests.journeys.world import words

FAILURE = "tax_due will fail: line 3 of models/tax_due.sql reads tax from invoices"


def test_a_rename_is_proven_while_a_reader_behind_a_star_uses_the_old_name(world):
    world.sweep(Billing().catalog())
    [card] = world.sweep(Billing("sales_tax").catalog())
    assert "High · stg_invoices: column tax was renamed to sales_tax" in words(card)
    assert "Evidence: Proven" in words(card) and FAILURE in words(card)
    assert world.sweep(Billing("sales_tax", "sales_tax").catalog()) == []
    assert "Proven" not in words(world.current(card)) and "fail" not in words(world.current(card))


def test_the_incident_names_the_reader(world):
    world.sweep(Billing().catalog())
    [card] = world.sweep(Billing("sales_tax").catalog())
    world.click(APPROVER, card, "Approve")
    assert FAILURE in world.incidents[0]["description"].replace("`", "")


def test_a_rename_with_its_repair_proves_nothing(world):
    world.sweep(Billing().catalog())
    cards = world.sweep(Billing("sales_tax", "sales_tax").catalog())
    assert not any("Proven" in words(card) or "High" in words(card) for card in cards)


def test_a_card_names_the_metric_that_an_edit_can_move(make_world):
    metric = {"name": "Tax owed", "asset": "tax_due.due", "file": "tax.csv"}
    world = make_world(metrics=[metric])
    world.sweep([record for record in Billing().catalog() if record["entityType"] == "dataset"])
    sql = "select id, month, vat / 100 as tax from raw_invoices"
    view = {"materialized": True, "viewLogic": sql, "viewLanguage": "SQL"}
    [card] = world.sweep(entity(table("stg_invoices", "dbt"), viewProperties=view))
    assert "High · stg_invoices" in words(card) and "Can move 1 metric: Tax owed" in words(card)


@pytest.mark.parametrize("repair", ["sales_tax / 100", "id"])
def test_a_repair_that_also_changes_the_values_is_news(world, repair):
    world.sweep(Billing().catalog())
    world.sweep(Billing("sales_tax").catalog())
    sql = f"select month, sum({repair}) as due from invoices group by month"
    view = {"materialized": True, "viewLogic": sql, "viewLanguage": "SQL"}
    [card] = world.sweep(entity(table("tax_due", "dbt"), viewProperties=view))
    assert "High · tax_due" in words(card)


def test_a_query_that_is_edited_to_name_no_column_is_proven_until_it_is_put_right(world):
    world.sweep(Billing().catalog())
    [card] = world.sweep(Billing("tax", "vat").catalog())
    assert "High · tax_due: it will fail, since line 3 of models/tax_due.sql reads vat" in words(card)
    assert "Evidence: Proven" in words(card)
    assert world.sweep(Billing().catalog()) == []
    assert "Withdrawn" in words(world.current(card))
