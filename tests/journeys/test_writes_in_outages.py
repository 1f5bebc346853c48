"""A write whose target DataHub lacks waits until a sweep has told a deletion from an outage."""

import pytest

from sandbox.slack import APPROVER
from sandbox.story.fleet import Fleet, robot
from sandbox.story.records import entity
from tests.journeys.test_catalog_outage import deleted, flat
from tests.journeys.test_decisions import PAYMENTS
from tests.journeys.test_recall import LENIENT, down, propose
from tests.journeys.test_undo import approve, marks, states, undo
from tests.journeys.world import buttons, words

WRITTEN = ("globalTags", "institutionalMemory", "editableSchemaMetadata", "structuredProperties")


def backup(world):
    """Records that restore every dataset with what was written to it."""
    written = (
        entity(urn, **{name: aspect})
        for urn in world.hub.urns("dataset")
        for name in WRITTEN
        if (aspect := world.hub.aspect(urn, name))
    )
    return world.shop.catalog() + flat(written)


@pytest.mark.parametrize("is_noticed", [True, False])
def test_an_undo_waits_for_the_tables_to_return(world, card, is_noticed):
    approve(world, card)
    records = backup(world)
    (world.sweep if is_noticed else world.load)(deleted(world.hub.urns("dataset")))
    undo(world, card)
    assert "may be having an outage" in words(world.current(card)) and states(world) == ["RESOLVED"]
    world.sweep(records)
    assert marks(world) == (0, 0)


def test_an_undo_waits_for_an_aspect_that_is_restored_after_its_table(world, card):
    approve(world, card)
    records = backup(world)
    world.load(deleted([PAYMENTS]) + world.shop.catalog())
    undo(world, card)
    world.sweep(records)
    assert marks(world) == (0, 0)


def test_an_undo_that_an_outage_outlasts_offers_a_retry(world, card):
    approve(world, card)
    records = backup(world)
    world.sweep(deleted(world.hub.urns("dataset")))
    undo(world, card)
    while "Retry" not in buttons(world.current(card)):
        assert "may be having an outage" in words(world.current(card))
        world.wait(minutes=10)
        world.bot.writes.run()
        world.bot.posts.run()
    world.sweep(records)
    world.click(APPROVER, world.current(card), "Retry")
    assert marks(world) == (0, 0)


def test_an_undo_on_a_table_that_was_really_deleted_ends_with_the_next_sweep(world, card):
    approve(world, card)
    world.load(deleted(urn for urn in world.hub.urns("dataset") if "stg_payments" in urn))
    undo(world, card)
    world.sweep()
    shown = words(world.current(card))
    assert "gone already" in shown and "outage" not in shown and "Not written" not in shown
    assert world.hub.aspect(PAYMENTS, "globalTags") is None


def test_an_approval_waits_for_its_table_to_return(world, card):
    world.sweep(deleted(world.hub.urns("dataset")))
    approve(world, card)
    assert world.our_writes == []
    world.sweep(world.shop.catalog())
    assert marks(world) == (1, 1) and states(world) == ["ACTIVE"]


def test_a_unit_that_is_missing_does_not_hold_up_the_rest_of_a_recall(make_world):
    world = make_world(recall=LENIENT)
    world.sweep(Fleet(world.now.date()).catalog())
    card = propose(world)
    world.load(deleted([robot(0)]))
    approve(world, card)
    assert "read back: OUT_OF_SERVICE on 4 deployments" in words(world.current(card))
    world.sweep(entity(robot(0), mlModelDeploymentProperties={"status": "IN_SERVICE"}))
    assert down(world) == [0, 1, 3, 6, 9]
