from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.questions import Intent
from bench.questions import directory_of
from bot.parser import features, linear, parse, training
from bot.parser.follow_ups import Conversation
from bot.parser.words import words
from tests.bot.asking import read


@pytest.mark.parametrize(
    ("delivered", "name"),
    [
        ("reach orders.amount", "orders.amount"),
        ("<@U0BOT>\u00a0what would <http://orders.id|orders.id> reach?", "orders.id"),
        ("What does `<http://users.name|users.name>` affect <@W0BOT|headwater>", "users.name"),
        ("hey, what would \u201corders.amount\u201d reach??", "orders.amount"),
        ("what's downstream of *orders*", "orders"),
        ("what would the amount column in orders reach", "orders.amount"),
        ("reach R&amp;D&amp;lt", "R&D&lt"),
        ("reach _private_", "_private_"),
    ],
)
def test_the_name_survives_what_slack_does_to_it(delivered, name):
    assert name in read(delivered).names


@pytest.mark.parametrize(
    ("text", "intent"),
    [
        ("what would this column reach", Intent.REACH_THIS_COLUMN),
        ("what does it affect?", Intent.REACH_THIS_COLUMN),
        ("what would this table reach", Intent.REACH_THIS_ASSET),
        ("Help", Intent.HELP),
        ("hello", Intent.GREETING),
        ("reachable", Intent.UNKNOWN),
    ],
)
def test_a_question_without_a_name_has_its_own_intent(text, intent):
    assert read(text).intent is intent


WORDS = sorted(set(Path(__file__).with_name("phrasings.txt").read_text(encoding="utf-8").split()))
SENTENCES = st.lists(st.sampled_from(WORDS) | st.text("`\"'*_?:-<>|&., ", max_size=4), max_size=9).map(
    " ".join
)
OPENINGS = ["", "reach ", "why ", "snooze ", "unmute ", "incident ", "recall ", "audit "]


@settings(max_examples=500)
@given(st.sampled_from(OPENINGS), SENTENCES | st.text())
def test_any_text_is_read_without_an_error(opening, text):
    assert all(read(opening + text).names)


@given(st.sampled_from(["was there", "did", "is", "why", "should we", "what", "has"]), SENTENCES)
def test_a_question_never_posts_or_silences(opening, text):
    acts = (Intent.INCIDENT, Intent.RECALL, Intent.RELEASE, Intent.SNOOZE, Intent.UNSNOOZE)
    assert read(f"{opening} {text}").intent not in acts


@pytest.mark.parametrize(
    "text",
    [
        "silence for 2 days - is that normal?",
        "no alerts on stg_payments for 3 days -- why?",
        "incident on orders - who approved it?",
        "incident on orders - any update?",
        "mute everything - bad idea?",
        "can you tell me incident on orders?",
        "mute orders for 2h: would that hide the critical one?",
        "revenue dropped, no alerts on Revenue for 2 days",
    ],
)
def test_a_question_or_a_complaint_is_no_order(text):
    assert read(text).intent not in (Intent.SNOOZE, Intent.INCIDENT)


def test_the_shipped_weights_are_trained_on_the_shipped_phrasings_and_features():
    model = linear.load("topics")
    for path in training.PHRASINGS.glob("*.txt"):
        sample = list(training.read(path))[::10]
        right = sum(
            next(iter(model.chances(features.of_question(one.tokens)))) == one.topic for one in sample
        )
        assert right >= 0.9 * len(sample), path.name


def test_training_learns_on_which_side_of_the_name_a_word_stands():
    examples = {
        "reach": "what does {table} feed",
        "upstream": "what does feed {table}",
        "owners": "who owns it",
    }
    phrasings = [training.Phrasing(*example) for example in examples.items()] * 6
    topics, places = training.train_topics(phrasings), training.train_places(phrasings)
    for one in phrasings:
        assert next(iter(topics.chances(features.of_question(one.tokens)))) == one.topic
    described = features.of_places(words("what does ledger feed"), lambda key: key != "ledger")
    assert [places.scores(place)["name"] > 0 for place in described] == [False, False, True, False]


def test_under_a_card_an_everyday_word_is_not_taken_for_its_namesake():
    ask = read("who depends on this, any reports?", card="orders")
    assert (ask.intent, ask.names) == (Intent.REACH_THIS_COLUMN, ())


def test_under_a_card_a_list_is_narrowed_only_by_a_question_about_one():
    assert read("is this late?", card="orders").names == ("orders",)
    assert read("what was late this morning?", card="orders").names == ()


def test_a_verb_is_not_taken_for_part_of_a_name():
    directory = directory_of(["table orders: amount", "table feed_order_12: id", "table drop_amount_3: id"])
    for text, name in {
        "what feeds orders?": "orders",
        "can I drop amount from orders?": "orders.amount",
    }.items():
        ask = parse(text, lambda: directory, Conversation())
        assert (ask.names, ask.sides) == ((name,), ())


def test_the_question_of_a_long_message_is_read_wherever_it_stands():
    ask = read(
        "what breaks if I drop orders.amount? " + "We talked about it at length. " * 20 + "I saw customers"
    )
    assert (ask.intent, ask.names) == (Intent.REACH, ("orders.amount",))


def test_under_a_card_this_goes_before_a_later_name():
    ask = read("is this one recalled or still scoring customers?", card="churn")
    assert (ask.intent, ask.names, ask.sides) == (Intent.RECALLED, ("churn",), (("churn", "customers"),))


def test_a_metrics_initials_name_it_and_a_team_is_not_taken_for_its_table():
    known = ["table doses: mg", "table pharmacy_inventory: id", "metric Monthly recurring revenue"]
    directory = directory_of(known)
    assert parse("how is MRR doing?", lambda: directory, Conversation()).names == (
        "Monthly recurring revenue",
    )
    ask = parse(
        "pharmacy is switching mg from text to numeric in doses, what will break",
        lambda: directory,
        Conversation(),
    )
    assert (ask.intent, ask.names) == (Intent.REACH, ("mg",))
