"""Cards about paths, proxies and releases stay true when a decision is taken back or a model serves again."""

import pytest

from sandbox.slack import APPROVER
from sandbox.story.hiring import Hiring, write_people
from sandbox.story.records import dbt_model, feature_model
from tests.journeys import test_policy, test_recall
from tests.journeys.test_deploys import together
from tests.journeys.test_policy import PEOPLE, features, policy_cards, version
from tests.journeys.test_reconciling import resolve_in_datahub
from tests.journeys.test_undo import approve, undo
from tests.journeys.world import buttons, words

lender, make_fleet = test_policy.lender, test_recall.make_fleet
GONE = "This path is no longer there"


def with_reason(world, card, label):
    world.click(APPROVER, world.current(card), label)
    world.submit(APPROVER, {"reason": "A reason"})


def waiting(cards):
    return [words(card) for card in cards if "Dismiss" in buttons(card)]


@pytest.mark.parametrize(
    "steps",
    [
        "approve rollback undo",
        "approve rollback undo promote",
        "approve rollback resolve promote",
        "approve rollback resolve_elsewhere promote",
        "dismiss rollback reopen",
        "dismiss rollback reopen promote",
        "dismiss rollback promote reopen",
        "dismiss reopen",
    ],
)
def test_a_path_has_one_open_card_while_it_is_live_and_none_says_that_it_is_gone(lender, steps):
    [card] = policy_cards(lender.sweep(version(1, "segment")))
    actions = {
        "approve": lambda: approve(lender, card),
        "undo": lambda: undo(lender, card),
        "resolve": lambda: lender.click(APPROVER, lender.current(card), "Resolve"),
        "resolve_elsewhere": lambda: resolve_in_datahub(lender) or lender.sweep(),
        "dismiss": lambda: with_reason(lender, card, "Dismiss"),
        "reopen": lambda: with_reason(lender, card, "Correct"),
        "rollback": lambda: lender.sweep(version(1)),
        "promote": lambda: lender.sweep(version(1, "segment")),
    }
    for step in steps.split():
        actions[step]()
    is_live, cards = "promote" in steps or "rollback" not in steps, policy_cards(lender.slack.messages())
    assert len(waiting(cards)) == is_live
    assert not (is_live and any(GONE in words(card) for card in cards))


def test_the_note_on_a_shared_card_names_the_path_that_has_gone(make_world):
    def rates(*inputs):
        return feature_model("rates_1", "production", "more", ["id", *inputs])

    world = make_world(policy={"packs": ["ecoa"]}, quiet={})
    world.sweep(
        [*PEOPLE, *features("segment"), *version(1), *features("segment", table_name="more"), *rates()]
    )
    world.wait(hours=1)
    [card] = world.sweep([*version(1, "segment"), *rates("segment")])
    together(world, card, next(label for label in buttons(card) if label.startswith("Approve all")))
    world.sweep(rates())
    [note] = (words(m) for m in world.slack.messages(thread_ts=card["ts"]) if GONE in words(m))
    assert "rates_1" in note and "loans_1" not in note


def test_a_later_path_and_an_unrelated_change_do_not_vanish_into_an_old_card(make_world):
    def table_with(fed_by):
        return dbt_model("features", {"id": "people.id", "a": "", "b": fed_by})

    world = make_world(policy={"packs": ["ecoa"]}, quiet={})
    world.sweep([*PEOPLE, *table_with(""), *version(1, "b"), *world.shop.catalog()])
    world.wait(hours=1)
    assert len(world.sweep(version(1, "b", "a"))) == 1
    world.wait(minutes=90)
    world.shop.most_items = 20
    [card] = world.sweep([*table_with("people.agep"), *world.shop.catalog()])
    assert "Age reaches" in words(card) and "stg_orders" in words(card)


@pytest.fixture
def hiring(make_world, tmp_path):
    write_people(tmp_path / "people.csv")
    world = make_world(
        quiet={}, proxies=[{"model": "screening", "protected": ["disability"], "file": "people.csv"}]
    )
    world.sweep(Hiring().catalog())
    world.measure_proxies()
    world.wait(hours=1)
    return world


def test_a_proxy_that_joins_its_models_card_late_is_told_in_the_thread(hiring):
    [card] = hiring.sweep(Hiring(True, 2, 2).catalog())
    hiring.wait(minutes=90)
    assert hiring.measure_proxies() == []
    [line] = hiring.slack.messages(thread_ts=card["ts"])
    assert "1 more finding joined this card" in words(line)


def test_a_resolved_proxy_gets_a_new_card_when_its_model_serves_again(hiring):
    hiring.sweep(Hiring(True, 2, 2).catalog())
    hiring.wait(hours=3)
    [card] = hiring.measure_proxies()
    approve(hiring, card)
    hiring.sweep(Hiring(True, 2, 1).catalog())
    hiring.click(APPROVER, hiring.current(card), "Resolve")
    hiring.wait(days=1)
    [again] = hiring.sweep(Hiring(True, 2, 2).catalog())
    assert "screening_2 is serving" in words(again) and hiring.sweep() == []
    approve(hiring, again)
    assert sorted(incident["status"]["state"] for incident in hiring.incidents) == ["ACTIVE", "RESOLVED"]


def test_reopening_a_release_that_a_later_one_has_replaced_leaves_one_open(make_fleet):
    world = make_fleet(recall=test_recall.LENIENT)
    test_recall.approve(world, test_recall.propose(world))
    [first] = test_recall.releases(world.sweep(world.fleet.retrained([0, 1])))
    with_reason(world, first, "Dismiss")
    world.sweep(world.fleet.retrained([0, 1, 3, 6, 9]))
    with_reason(world, first, "Correct")
    [release] = waiting(test_recall.releases(world.slack.messages()))
    assert "Release 5 units" in release
