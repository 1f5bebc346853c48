"""Cards stay true as things change around them, and one cause makes one card."""

import json

import pytest

from analysis.evidence.risk_pattern import PREFIX
from analysis.findings.plans import TAG
from sandbox.slack import APPROVER, SECOND_APPROVER
from sandbox.story.lending import Lending
from sandbox.story.marts import Marts
from sandbox.story.records import dbt_model, feature_model, table
from tests.commands import headwater
from tests.journeys.test_decisions import PAYMENTS
from tests.journeys.test_deploys import deploy, together
from tests.journeys.test_leakage import LEAKY, REPAIRED
from tests.journeys.test_precedent import confirm, report
from tests.journeys.test_undo import approve, edit, marks, undo
from tests.journeys.world import buttons, words

STG_ORDERS = table("stg_orders", "dbt")


def set_to(world, **values):
    vars(world.shop).update(values)
    return world.sweep(world.shop.catalog())


def open_cards(world):
    return [words(card) for card in world.slack.messages() if "Approve" in buttons(card)]


def resolve_in_datahub(world, state="RESOLVED"):
    for urn in world.hub.urns("incident"):
        edit(world, urn, "incidentInfo", lambda incident: incident["status"].update(state=state))


def pattern(world, urn):
    held = (world.hub.aspect(urn, "structuredProperties") or {}).get("properties", [])
    values = {one["propertyUrn"].removeprefix(PREFIX): one["values"][0] for one in held}
    return tuple(values[name]["double"] for name in ("timesPrecededIncident", "timesObserved") if values)


def test_a_filter_that_wavers_keeps_one_open_card_with_its_net_change(world):
    for most_items in (20, 21, 20):
        set_to(world, most_items=most_items)
        [card] = open_cards(world)
        assert f"High · stg_orders: the filter items <= 500 became items <= {most_items}\n" in card
    world.click(APPROVER, world.slack.messages()[-1], "Details")
    assert "-where items <= 500\n+where items <= 20" in words(world.slack.modal(APPROVER))
    assert set_to(world, most_items=500) == open_cards(world) == []


def test_an_expression_that_is_rewritten_twice_and_put_back_leaves_nothing_open(world):
    set_to(world, order_total="sum(p.amount) / 100")
    set_to(world, order_total="max(p.order_id)")
    [card] = open_cards(world)
    assert "amount now comes from stg_payments.order_id, not stg_payments.amount" in card
    assert set_to(world, order_total="sum(p.amount)") == open_cards(world) == []


def test_the_fix_of_a_resolved_change_gets_no_card_and_its_return_gets_one(world, card):
    approve(world, card)
    world.click(APPROVER, world.current(card), "Resolve")
    assert "the removal of the tag" in words(world.current(card)) and marks(world)[0] == 0
    assert set_to(world, smallest_payment=1) == []
    [again] = set_to(world, smallest_payment=50)
    assert "High · stg_payments: the filter amount >= 1 became amount >= 50" in words(again)


def test_resolve_leaves_a_tag_that_another_open_incident_needs(world):
    cards = [set_to(world, smallest_payment=50)[0]]
    approve(world, cards[0])
    approve(world, (cards := [*cards, *set_to(world, smallest_payment=60)])[1])
    for card, tags in zip(cards, (1, 0), strict=True):
        world.click(APPROVER, world.current(card), "Resolve")
        assert marks(world)[0] == tags


def test_an_incident_that_is_resolved_in_datahub_is_no_longer_open_anywhere(world, card):
    confirm(world, reported := report(world))
    resolve_in_datahub(world)
    world.sweep()
    shown = world.current(reported)
    assert "Resolved in DataHub" in words(shown) and "Resolve" not in buttons(shown)
    assert "Open incident" not in words(world.command("risk"))
    assert (
        json.loads(headwater("risk", "--json", cwd=world.folder).stdout)["models"][0]["open_incidents"] == []
    )
    world.slack.open_home(APPROVER)
    world.deliver()
    assert "Open incidents and recalls\n\nNone." in words(world.slack.home(APPROVER))

    resolve_in_datahub(world, "ACTIVE")
    world.sweep()
    assert "Open incident" in words(world.command("risk")) and "Resolve" in buttons(world.current(reported))


def test_resolve_does_not_claim_a_write_that_someone_else_has_made(world, card):
    approve(world, card)
    resolve_in_datahub(world)
    world.click(APPROVER, world.current(card), "Resolve")
    said = words(world.current(card)).partition("Resolved by")[2]
    assert "Already so in DataHub, and not written: the closing of the incident" in said
    assert "read back: the removal of the tag" in said


def test_undoing_a_reverted_change_does_not_say_that_nothing_was_written(world, card):
    approve(world, card)
    set_to(world, smallest_payment=1)
    undo(world, card)
    said = words(world.current(card))
    assert "Withdrawn: the change was undone" in said and "Written to DataHub" in said
    assert "Nothing was written" not in said


def test_a_risk_pattern_is_shown_before_it_is_written_and_corrected_when_its_cause_is_undone(world, card):
    approve(world, card)
    reported = report(world)
    assert "risk pattern" in words(reported)
    world.click(APPROVER, reported, "Confirm")
    figures = "(1 of 1 similar changes led to an incident)"
    assert f"Cause 1 adds the risk pattern on stg_payments {figures} and a link" in words(
        world.slack.modal(APPROVER)
    )
    confirm(world, reported)
    assert "confirmed cause" in words(world.current(card)) and "No history" not in words(world.current(card))

    [other] = set_to(world, most_items=20)
    assert f"the risk pattern on stg_orders {figures}" in words(other)
    world.click(APPROVER, other, "Details")
    assert "timesObserved: 1\ntimesPrecededIncident: 1" in words(world.slack.modal(APPROVER))
    approve(world, other)
    assert pattern(world, STG_ORDERS) == pattern(world, PAYMENTS) == (1, 1)

    assert "the removal of the risk pattern from stg_orders" in undo(world, reported)
    assert pattern(world, STG_ORDERS) == pattern(world, PAYMENTS) == ()
    assert "No history yet" in words(world.current(card))


def test_a_pattern_that_counts_two_incidents_is_corrected_by_each_undo(world):
    reports = []
    for number, values in enumerate(({"smallest_payment": 50}, {"most_items": 20})):
        approve(world, set_to(world, **values)[0])
        confirm(world, reported := report(world, f"orders: incident {number}"))
        reports.append(reported)
        world.wait(days=40)
    assert pattern(world, STG_ORDERS) == (2, 2)
    form = undo(world, reports[0])
    assert "the risk pattern on stg_orders (1 of 2 similar" in form and "pattern from stg_orders" not in form
    assert (pattern(world, PAYMENTS), pattern(world, STG_ORDERS)) == ((), (1, 2))
    undo(world, reports[1])
    assert pattern(world, STG_ORDERS)[:1] in ((), (0,))


def test_a_leak_and_the_change_behind_it_share_a_card_and_its_fix_leaves_nothing_to_resolve(make_world):
    world = make_world(quiet={})
    world.sweep(Lending().catalog())
    [card] = world.sweep(LEAKY)
    assert "2 findings arrived together" in words(card) and "The worst:\n\n High · credit_2 learns" in words(
        card
    )
    approve(world, card)
    world.wait(hours=1)
    world.click(APPROVER, world.current(card), "Open")
    [change] = world.slack.messages(thread_ts=card["ts"])
    assert "Medium · credit_features" in words(change) and "in the thread" in world.whispered(APPROVER)
    approve(world, *world.sweep(REPAIRED))
    world.wait(seconds=10)
    world.deliver()
    assert "Resolved in DataHub" in words(world.current(card)) and "Resolve" not in buttons(
        world.current(card)
    )


def test_many_leaking_models_are_one_card(make_world):
    world = make_world(quiet={}, datahub={"settle_seconds": 0})
    world.sweep(Lending().catalog())
    sql, fed_by = Lending(is_guarded=False).features, {"worst_days_late": "stg_repayments.days_late"}
    fed_by |= {"application_id": "raw_applications.id", "income": "raw_applications.income"}
    records = []
    for name in (f"scores_{number}" for number in range(100)):
        records += dbt_model(name, fed_by, sql) + feature_model(
            f"{name}_1", "staging", name, ["worst_days_late"]
        )
    [card] = world.sweep(records)
    assert "100 leakage verdicts arrived together" in words(card) and "Approve all 100" in buttons(card)


def test_a_round_posts_no_more_than_the_cap_and_one_card_for_the_rest(make_world):
    world = make_world(quiet={"group_minutes": 0})
    world.sweep((marts := Marts(30)).catalog())
    *alone, rest = deploy(world, marts, 30)
    assert len(alone) == 5 and "Critical" in words(alone[0]) and "25 assets changed together" in words(rest)


def test_a_shared_card_shows_what_was_set_aside_and_approve_all_leaves_it_out(make_world):
    world = make_world(quiet={})
    world.sweep((marts := Marts(5)).catalog())
    [card] = deploy(world, marts, 5)
    world.command("snooze region_001 for 2h: a backfill")
    assert "region_001: the filter total >= 1 became total >= 10 · snoozed until" in words(
        world.current(card)
    )
    assert "a backfill" in words(world.current(card))

    together(world, card, "Dismiss all 4", {"reason": "Planned"})
    assert "dismissed: Planned" in words(world.current(card))
    assert "Taken back: 4 of 4" in together(world, card, "Reopen all 4", {"reason": "The wrong button"})
    assert "It leaves out what is snoozed" in words(world.current(card))
    together(world, card, "Approve all 4")
    assert len(world.incidents) == 4 and TAG not in json.dumps(
        world.hub.aspect(table("region_001", "dbt"), "globalTags")
    )


def test_a_change_that_is_decided_weeks_later_is_still_repaired_by_its_revert(world, card):
    world.wait(days=15)
    approve(world, card)
    world.click(APPROVER, world.current(card), "Resolve")
    assert set_to(world, smallest_payment=1) == []
    assert len(set_to(world, smallest_payment=50)) == 1


def test_a_form_whose_risk_pattern_has_changed_since_it_opened_records_nothing(world, card):
    set_to(world, most_items=20)
    first, second = report(world, "stg_payments: too few"), report(world, "stg_orders: too few")
    world.click(SECOND_APPROVER, world.current(first), "Confirm")
    [causes] = (b for b in world.slack.modal(SECOND_APPROVER)["blocks"] if b.get("block_id") == "cause")
    confirm(world, second)
    answer = world.slack.submit(SECOND_APPROVER, {"cause": causes["element"]["options"][0]["value"]})
    world.deliver()
    assert answer.body["view"]["title"]["text"] == "Not recorded" and pattern(world, PAYMENTS) == ()


def test_a_later_decision_on_an_undone_incident_does_not_correct_patterns_again(world):
    reports = []
    for number, values in enumerate(({"smallest_payment": 50}, {"most_items": 20})):
        approve(world, set_to(world, **values)[0])
        confirm(world, reported := report(world, f"orders: incident {number}"))
        reports.append(reported)
        world.wait(days=40)
    for reported in reports:
        undo(world, reported)
    corrected = pattern(world, STG_ORDERS)
    confirm(world, reports[0], -1)
    assert "risk pattern" not in undo(world, reports[0]) and pattern(world, STG_ORDERS) == corrected


def test_an_undo_while_incidents_are_being_read_is_not_taken_for_a_resolution_in_datahub(world, card):
    approve(world, card)
    [watch] = (watch for watch in world.bot.reconciler.watches if watch.name == "incidents")
    connect = watch.datahub

    def undo_first():
        watch.datahub = connect
        undo(world, card)
        return connect()

    watch.datahub = undo_first
    world.sweep()
    approve(world, card)
    assert "Resolved in DataHub" not in words(world.current(card)) and "Resolve" in buttons(
        world.current(card)
    )


@pytest.mark.parametrize(
    ("commands", "hours"),
    [(["snooze region_001 tomorrow"], 20), (["snooze region_001 for 1h", "snooze region_001 for 3d"], 2)],
)
def test_a_snooze_shows_on_a_card_from_whenever_it_applies(make_world, commands, hours):
    world = make_world(quiet={})
    world.sweep((marts := Marts(3)).catalog())
    [card] = deploy(world, marts, 3)
    for command in commands:
        world.command(command)
    world.wait(hours=hours)
    world.deliver()
    assert "snoozed until" in words(world.current(card)) and "Approve all 2" in buttons(world.current(card))


def test_approve_all_states_its_risk_patterns_and_its_rows_follow_datahub(make_world):
    world = make_world(quiet={})
    world.sweep(world.shop.catalog())
    set_to(world, smallest_payment=50)
    confirm(world, report(world, "stg_payments: too few"))
    world.wait(hours=2)
    [card] = set_to(world, most_items=20, order_total="sum(p.amount) / 100", smallest_payment=70)
    assert "The risk patterns say: 1 of 1 similar changes led to an incident." in words(card)
    together(world, card, "Approve all 3")
    resolve_in_datahub(world)
    world.sweep()
    assert "became items <= 20 · resolved in DataHub" in words(world.current(card))
