"""Home leads to every card that is snoozed, lately decided, or not yet written."""

import json
from dataclasses import replace

from analysis.findings import State
from analysis.findings.delivery import Snooze
from analysis.findings.overview import Health, Home, Snoozed
from blocks.answers import overview
from ledger import findings
from sandbox.datahub.access import AccessPolicy
from sandbox.slack import APPROVER, FINANCE_CHANNEL, MEMBER, SECOND_APPROVER, check_blocks, check_view
from tests.journeys.test_private_channels import break_revenue, shop_with
from tests.journeys.test_undo import approve, undo
from tests.journeys.world import words


def sections(world, user=APPROVER):
    """Maps each header of Home to its blocks."""
    assert world.slack.open_home(user).ok
    world.deliver()
    found = {"": (blocks := [])}
    for block in world.slack.home(user)["blocks"]:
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
    assert "1 not written to DataHub" in world.command("open")["text"]
    world.hub.add_token(world.hub.token, world.hub.actor)
    world.click(APPROVER, world.current(card), "Retry")
    assert not links_to(sections(world)["Waiting for you"], card)


def test_a_finding_that_a_snooze_kept_from_having_a_card_is_listed_before_idle_snoozes(world):
    for number in range(6):
        world.command(f"snooze unused_{number}_* for 1h")
    world.command("snooze stg_payments for 2h")
    world.shop.smallest_payment = 50
    assert world.sweep(world.shop.catalog()) == []
    waiting = words({"blocks": sections(world)["Waiting for you"]})
    assert waiting.startswith("Nothing that is not snoozed waits") and "no card" in waiting
    assert waiting.index("everything on stg_payments") < waiting.index("unused_0")

    sections(world, MEMBER)
    world.click(MEMBER, world.slack.home(MEMBER), "End snooze 7")
    assert "not an approver" in words(world.slack.messages(world.slack.dm(MEMBER))[-1])
    world.click(APPROVER, world.slack.home(APPROVER), "End snooze 7")
    assert "ended the snooze" in words(world.slack.messages(world.slack.dm(APPROVER))[-1])
    world.wait(seconds=2)
    world.deliver()
    assert "everything on stg_payments" not in words(world.slack.home(APPROVER))


def test_a_finding_whose_channel_is_closed_to_the_bot_still_waits(make_world):
    world = shop_with(make_world, "change", members=[APPROVER])
    world.shop.smallest_payment = 50
    world.sweep(world.shop.catalog())
    waiting = words({"blocks": sections(world)["Waiting for you"]})
    assert "Nothing" not in waiting and "no card" in waiting and "stg_payments" not in waiting


def test_a_private_decision_is_counted_but_not_named_nor_is_an_unwatched_private_metric(make_world):
    world = shop_with(make_world, "metric")
    break_revenue(world)
    world.click(APPROVER, world.slack.messages(FINANCE_CHANNEL)[-1], "False alarm")
    world.submit(APPROVER, {"reason": "A test"})
    world.wait(days=4)
    world.read_metrics()
    sections(world)
    assert "Not fully watched: Revenue" in words(world.slack.home(APPROVER))
    decided = words({"blocks": sections(world, SECOND_APPROVER)["Decided in the last week"]})
    assert "private channel · false alarm" in decided and APPROVER not in decided
    home = words(world.slack.home(SECOND_APPROVER))
    assert "Revenue" not in home and "Not fully watched: 1 metric whose alerts are private" in home


def test_home_gives_no_all_clear_while_the_catalog_is_unread(make_world):
    world = make_world()
    home = sections(world)
    assert "not been read" in words({"blocks": home[""]})
    assert words({"blocks": home["Risk"]}).startswith("Unknown")
    world.sweep(world.shop.catalog())
    assert "DataHub" not in words({"blocks": sections(world)[""]})
    world.hub.revoke_token(world.hub.token)
    world.sweep()
    assert "sweep failed" in words({"blocks": sections(world)[""]})


def test_home_fits_slacks_limits_at_any_size(world, card):
    approve(world, card)
    [case], long, now = world.database.query(findings.in_state, State.APPROVED), "注" * 5000, world.now
    finding = replace(case.finding, title=long)
    many = [
        replace(case, id=number, finding=finding, url=f"https://s.io/{'x' * 680}") for number in range(1, 500)
    ]
    snoozes = [Snoozed(Snooze(now, now, APPROVER, long, long, id=number), many) for number in range(200)]
    health = Health(now, long, None, (long,) * 500)
    view = Home(many, True, [], many, many, [(one, 9) for one in many], {}, snoozes, health, many, many)
    assert check_view(overview.home(view, world.bot.links, "/headwater", now)) == []
    assert check_blocks(overview.waiting(view, "/headwater", now)["blocks"]) == []


def test_the_digest_names_an_unwatched_private_metric_only_in_its_channel(make_world):
    world = shop_with(make_world, "metric")
    world.bot.digest.run()
    break_revenue(world)
    world.click(APPROVER, world.slack.messages(FINANCE_CHANNEL)[-1], "False alarm")
    world.submit(APPROVER, {"reason": "A test"})
    world.wait(days=4)
    world.read_metrics()
    world.bot.digest.run()
    world.deliver()
    digest = words(world.slack.messages()[-1])
    assert "Revenue" not in digest and "1 metric whose alerts are private" in digest
