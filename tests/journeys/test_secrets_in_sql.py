"""A credential in the catalog's SQL stays off cards."""

from sandbox.slack import APPROVER
from sandbox.story.records import dbt_model, feature_model
from tests.journeys.world import words


def catalog(password):
    sql = f"select id from shop.main.raw\nwhere decrypt(blob, '{password}') = id\nand asset = 'crypto'"
    return [
        *dbt_model("raw", {"id": "", "blob": "", "asset": ""}),
        *dbt_model("clear", {"id": "raw.id"}, sql),
        *feature_model("fraud_1", "production", "clear", ["id"]),
    ]


def test_an_edit_to_a_key_is_told_without_the_key(make_world):
    world = make_world()
    world.sweep(catalog("hunter2"))
    [card] = world.sweep(catalog("swordfish"))
    world.click(APPROVER, card, "Details")
    shown = words(card) + words(world.slack.modal(APPROVER)) + words(world.command("history clear"))
    assert "hunter2" not in shown and "swordfish" not in shown
    assert "decrypt" in shown and "'crypto'" in shown
