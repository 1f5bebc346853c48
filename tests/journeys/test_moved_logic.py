"""A refactor gets no card, and an edit that hides in one gets a single card."""

from sandbox.story.records import dbt_model, entity, feature_model, table
from tests.journeys.world import World, words

RAW = dbt_model("raw", dict.fromkeys("ab", ""))


def selecting(name, source, rest=""):
    columns = {column: f"{source}.{column}" for column in "ab"}
    return dbt_model(name, columns, f"select a, b from shop.main.{source} {rest}")


def test_logic_is_followed_from_model_to_model(tmp_path):
    with World(tmp_path) as world:
        serving = feature_model("churn_1", "production", "users", "ab")
        world.sweep(RAW + selecting("users", "raw", "where a >= 1") + serving)
        assert world.sweep(selecting("staged", "raw", "where a >= 1") + selecting("users", "staged")) == []

        deleted = [
            r for twin in ("dbt", "postgres") for r in entity(table("staged", twin), status={"removed": True})
        ]
        assert world.sweep(deleted + selecting("users", "raw", "where a >= 1")) == []

        [card] = world.sweep(selecting("adults", "raw", "where a >= 18") + selecting("users", "adults"))
        assert "a >= 1 became a >= 18, as logic moved to the new model adults" in words(card)
        assert "churn_1" in words(card) and "no longer reads" not in words(card)

        assert world.sweep(selecting("users", "raw", "where a >= 1")) == []
        assert "the change was undone" in words(world.current(card))
