import pytest

from bot.typed import Intent, as_typed, parse


@pytest.mark.parametrize(
    ("delivered", "name"),
    [
        ("reach orders.amount", "orders.amount"),
        ("<@U0BOT>\u00a0what would <http://orders.id|orders.id> reach?", "orders.id"),
        ("What does `<http://users.name|users.name>` affect <@W0BOT|headwater>", "users.name"),
        ("hey, what would \u201corders.amount\u201d reach??", "orders.amount"),
        ("what's downstream of *orders*", "orders"),
        ("what would the amount column in orders reach", "orders.amount"),
        ("reach R&amp;D &amp;lt;", "R&D &lt;"),
        ("reach _private_", "_private_"),
    ],
)
def test_the_name_survives_what_slack_does_to_it(delivered, name):
    assert name in parse(as_typed(delivered)).names


@pytest.mark.parametrize(
    ("text", "intent"),
    [
        ("what would this column reach", Intent.REACH_THIS_COLUMN),
        ("what does it affect?", Intent.REACH_THIS_COLUMN),
        ("what would this table reach", Intent.REACH_THIS_ASSET),
        ("Help", Intent.HELP),
        ("hello", Intent.HELP),
        ("reachable", Intent.UNKNOWN),
    ],
)
def test_a_question_without_a_name_has_its_own_intent(text, intent):
    assert parse(text).intent is intent
