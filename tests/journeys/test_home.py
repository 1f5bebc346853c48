"""Home leads to every card that is snoozed, lately decided, or not yet written."""

import json

from sandbox.datahub.access import AccessPolicy
from sandbox.slack import APPROVER, SECOND_APPROVER
from tests.journeys.test_undo import approve, undo
from tests.journeys.world import words


def sections(world):
    """Maps each header of Home to its blocks."""
    assert world.slack.open_home(APPROVER).ok
    world.deliver()
    found = {}
    for block in world.slack.home(APPROVER)["blocks"]:
        if block["type"] == "header":
            blocks = found[block["text"]["text"]] = []
        else:
            blocks.append(block)
    return found


def links_to(blocks, card):
    return card["ts"].replace(".", "") in json.dumps(blocks)


def test_a_snoozed_card_is_listed_with_who_snoozed_it_and_until_when(world, card):
    world.command("snooze stg_payments for 2h: backfill", SECOND_APPROVER)
    waiting = sections(world)["Waiting for you"]
    assert words({"blocks": waiting}).startswith("Nothing that is not") and links_to(waiting, card)
    until = int(world.now.timestamp()) + 2 * 3600
    assert all(text in json.dumps(waiting) for text in (SECOND_APPROVER, "backfill", str(until)))


def test_a_decision_is_linked_for_a_week_and_its_incident_until_it_is_closed(world, card):
    approve(world, card)
    home = sections(world)
    assert links_to(home["Decided in the last week"], card) and not links_to(home["Waiting for you"], card)
    world.wait(days=8)
    home = sections(world)
    assert links_to(home["Open incidents and recalls"], card)
    assert not links_to(home["Decided in the last week"], card)
    undo(world, card)
    assert [name for name, blocks in sections(world).items() if links_to(blocks, card)] == ["Waiting for you"]


def test_an_approval_whose_write_failed_waits_until_it_is_retried(world, card):
    world.hub.add_token(world.hub.token, world.hub.actor, policies=[AccessPolicy(("VIEW_ENTITY_PAGE",))])
    world.click(APPROVER, card, "Approve")
    waiting = sections(world)["Waiting for you"]
    assert "Not written to DataHub" in words({"blocks": waiting}) and links_to(waiting, card)
    world.hub.add_token(world.hub.token, world.hub.actor)
    world.click(APPROVER, world.current(card), "Retry")
    assert not links_to(sections(world)["Waiting for you"], card)
