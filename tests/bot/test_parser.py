from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.questions import Intent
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
        "mute orders for 2h: would that hide the critical one?",
        "revenue dropped, no alerts on Revenue for 2 days",
    ],
)
def test_a_question_or_a_complaint_is_no_order(text):
    assert read(text).intent not in (Intent.SNOOZE, Intent.INCIDENT)
