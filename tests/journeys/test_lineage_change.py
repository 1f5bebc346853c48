"""From real dbt and MLflow metadata to an incident in DataHub."""

import pytest

from sandbox.slack import APPROVER, MEMBER
from tests.commands import headwater
from tests.journeys.world import buttons, words

CUSTOMERS = "urn:li:dataset:(urn:li:dataPlatform:dbt,jaffle_shop.main.customers,PROD)"


def test_an_added_column_is_one_card_and_is_written_only_on_approval(make_world, shared):
    world, jaffle = make_world(socket_mode=True), shared / "data/catalogs/jaffle"
    world.ingest(jaffle / "dbt_1_base.json")
    world.ingest(jaffle / "mlflow_1_base.json")
    [baseline] = world.sweep()
    assert "8 tables and 4 models" in words(baseline)

    world.ingest(jaffle / "dbt_2_rerun.json")
    assert world.sweep() == []

    world.ingest(jaffle / "dbt_3_add_column.json")
    [card] = world.sweep()
    assert "customers: column full_name was added" in words(card)
    assert "1 serving model: repeat_buyer_1" in words(card)
    assert "Evidence: Baseline" in words(card)
    assert "urn:li" not in words(card)
    assert world.sweep() == []

    world.slack.say(MEMBER, "@Headwater what would this column reach?", thread_ts=card["ts"])
    world.deliver()
    assert words(world.slack.messages(thread_ts=card["ts"])[-1]).startswith(
        "customers.full_name reaches 1 serving"
    )
    assert world.our_writes == []

    assert world.slack.click(APPROVER, card, "Approve").ok
    world.bot.posts.run()
    assert "Approved, write pending" in words(world.current(card))
    world.deliver()

    [incident] = world.incidents
    assert incident["entities"] == [CUSTOMERS]
    assert "full_name" in incident["title"]
    assert "repeat_buyer_1" in incident["description"] and APPROVER in incident["description"]
    [field] = world.hub.aspect(CUSTOMERS, "editableSchemaMetadata")["editableSchemaFieldInfo"]
    assert field == {
        "fieldPath": "full_name",
        "globalTags": {
            "tags": [{"tag": "urn:li:tag:headwater_flagged", "context": '{"addedBy":"headwater"}'}]
        },
    }
    [link] = world.hub.aspect(CUSTOMERS, "institutionalMemory")["elements"]
    assert card["ts"].replace(".", "") in link["url"]
    assert "Written to DataHub and read back" in words(world.current(card))
    assert buttons(world.current(card)) == ["Resolve", "Undo", "Details"]
    assert world.entries("write_verified")[0]["read_back"] == incident
    assert headwater("ledger", "verify", cwd=world.folder).returncode == 0
    assert world.sweep() == []


@pytest.mark.parametrize("name", ["upstream/dbt_pagila.json", "showcase_ecommerce/02-data.json"])
def test_restamped_lineage_is_no_change(make_world, shared, name):
    world = make_world(datahub={"settle_seconds": 0})
    world.hub.load([shared / "data/catalogs" / name])
    world.hub.settle()
    assert len(world.sweep()) == 1
    world.hub.load([shared / "data/catalogs" / name], restamp=True)
    world.hub.settle()
    assert world.sweep() == []
    assert len(world.entries("finding_created")) == 1
