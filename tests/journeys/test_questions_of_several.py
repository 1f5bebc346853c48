"""Questions that name two assets, or that point at the card in whose thread they are asked."""

import pytest

from sandbox.slack import MEMBER
from sandbox.story.lending import Lending
from sandbox.story.records import dbt_model
from tests.journeys.test_leakage import LEAKY, verdicts
from tests.journeys.test_metric_episode import REVENUE
from tests.journeys.test_policy import PEOPLE, features, policy_cards, version
from tests.journeys.world import words


def test_the_order_of_two_names_does_not_change_the_answer(world):
    for question, opening in {
        "will churn_3 break if I drop orders.amount?": "orders.amount reaches churn_3.",
        "is churn_3 downstream of orders.amount?": "orders.amount reaches churn_3.",
        "does amount in orders feed churn_3?": "orders.amount reaches churn_3.",
        "will churn_3 break if I drop lifetime_value?": "customers.lifetime_value reaches churn_3.",
        "does churn_3 use customers.email?": "customers.email may reach churn_3: it reads the table, but",
        "does Revenue overview use raw_customers?": "raw_customers has no recorded path to Revenue overview",
        "will churn_3 break if I drop orders.amout?": "Nothing in the catalog is called orders.amout. Did",
        "what breaks if I drop orders.amount and customers.email?": "You asked about orders.amount and cust",
        "what breaks if I drop email and lifetime_value from customers": "You asked about customers.email",
        "will churn_3 break if I drop ordrs?": "Nothing in the catalog is called ordrs. Did you",
        "if I drop orders.amount, churn_3 breaks?": "orders.amount reaches churn_3.",
        "does orders.amount affect churn?": "orders.amount reaches churn_3.",
        "is customers affected if I drop amount?": "orders.amount reaches customers.",
        "will customers notice if I drop raw_orders.id? cc john.smith": "raw_orders.id reaches customers",
        "what orders break if I drop raw_customers.email?": "raw_customers.email reaches 1 serving model",
        "what breaks if I drop orders.amount as well as customers.email?": "You asked about orders.amount",
        "what breaks if I replace orders.amount with amount_usd?": "orders.amount reaches 1 serving model",
        "what breaks if I rename orders.amount to amount_usd?": "orders.amount reaches 1 serving model",
    }.items():
        assert words(world.command(question, MEMBER)).startswith(opening), question
    answer = world.command("does churn_3 depend on orders.amount", MEMBER)
    assert "orders.amount → customers.lifetime_value" in words(answer)
    world.click(MEMBER, answer, "Show all")
    assert world.whispered(MEMBER).startswith("orders.amount reaches 1 serving model")


def test_this_is_the_subject_of_the_card(world, card):
    for question in ("does this affect churn?", "is churn_3 affected?", "will churn_3 break?"):
        assert world.ask_in(card, question).startswith("stg_payments reaches churn_3."), question
    for question in ("is it safe to drop orders.amount?", "what would it break if I drop orders.amount?"):
        assert world.ask_in(card, question).startswith("orders.amount reaches 1"), question
    assert "amount >= 50" in world.ask_in(card, "what's the history here?")


def test_this_column_is_the_restricted_one_and_a_features_name_offers_its_columns(make_world):
    world = make_world(policy={"packs": ["ecoa"]})
    other = dbt_model("marketing", {"segment": ""})
    world.sweep([*PEOPLE, *other, *features("segment"), *version(1)])
    [card] = policy_cards(world.sweep(version(1, "segment")))
    assert world.ask_in(card, "what would this column reach?").startswith(
        "features.segment reaches 1 serving"
    )
    assert world.ask_in(card, "does this model use people.id?").startswith("people.id reaches loans_1")
    choice = words(world.command("reach segment"))
    assert "could be any of 3" in choice and "marketing.segment" in choice


def test_this_column_is_the_one_that_leaks(make_world):
    world = make_world()
    world.sweep(Lending(reads_repayments=False).catalog())
    [card] = verdicts(world.sweep(LEAKY))
    assert ".worst_days_late comes from" in world.ask_in(card, "where does this column come from?")
    assert ".worst_days_late reaches" in world.ask_in(card, "what would this column reach?")


def test_whether_this_affects_a_metric_is_answered_with_the_path(make_world):
    world = make_world(metrics=[REVENUE])
    world.sweep(world.shop.catalog())
    world.shop.smallest_payment = 50
    [card] = world.sweep(world.shop.catalog())
    assert world.ask_in(card, "does this affect revenue?").startswith(
        "stg_payments reaches the metric Revenue."
    )
    apart = words(world.command("does revenue depend on customers.email?"))
    assert apart.startswith("customers.email has no recorded path to the metric Revenue")


@pytest.mark.parametrize(
    ("others", "said"), [((), "Daily revenue has had no"), (("Net revenue",), "Did you")]
)
def test_a_word_of_one_metrics_name_means_that_metric(make_world, others, said):
    world = make_world(metrics=[{**REVENUE, "name": name} for name in ("Daily revenue", *others)])
    world.sweep(world.shop.catalog())
    assert said in words(world.command("why revenue"))
