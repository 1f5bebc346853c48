"""Questions in plain words: how they are restated, the overview, and follow-ups in a thread."""

from sandbox.slack import MEMBER
from tests.journeys.test_metric_episode import REVENUE
from tests.journeys.world import understood, words


def talk(world, *questions):
    """Asks each in one new thread, and returns the answers."""
    opening = world.slack.say(MEMBER, f"@Headwater {questions[0]}")
    world.deliver()
    for question in questions[1:]:
        world.slack.say(MEMBER, f"@Headwater {question}", thread_ts=opening["ts"])
        world.deliver()
    thread = world.slack.messages(thread_ts=opening["ts"])
    return [message for message in thread if message.get("bot_id")]


def test_a_follow_up_keeps_the_subject_of_its_own_thread(world):
    answers = talk(
        world,
        "what breaks if I drop orders.order_date?",
        "what about amount?",
        "and the dashboards?",
        "who owns it?",
        "does it reach churn_3?",
        "what about Revenue overview?",
    )
    assert list(map(understood, answers)) == [
        "what does orders.order_date reach?",
        "what does orders.amount reach?",
        "what does orders.amount reach?",
        "who owns orders.amount and what it reaches?",
        "is there a path between orders.amount and churn_3?",
        "is there a path between orders.amount and Revenue overview?",
    ]
    dashboards = words(answers[2])
    assert "In all it reaches 1 serving model" in dashboards and "Revenue overview" in dashboards
    assert "churn_3" not in dashboards
    [elsewhere] = talk(world, "who owns it?")
    assert words(elsewhere).startswith("Which one?")


def test_direct_messages_forget_their_subject(world):
    def ask(text):
        world.slack.say(MEMBER, text, world.slack.dm(MEMBER))
        world.deliver()
        return words(world.slack.messages(world.slack.dm(MEMBER))[-1])

    ask("where does orders come from?")
    assert ask("who owns it?").startswith("orders is owned by")
    world.wait(hours=1)
    assert ask("who owns it?").startswith("Which one?")


def test_an_unclear_question_gets_an_overview_whose_buttons_leave_it_standing(world, card):
    [overview] = talk(world, "stg_payments, hmm, tea time")
    for expected in (
        "not sure",
        "cannot be trusted",
        "is owned by",
        "comes from",
        "reaches 1 serving",
        ">= 50",
    ):
        assert expected in words(overview)
    world.click(MEMBER, overview, "Sources")
    *_, still, sources = world.slack.messages(thread_ts=overview["thread_ts"])
    assert words(still) == words(overview) and words(sources).startswith("stg_payments comes from")


def test_a_second_name_is_never_passed_over_in_silence(world):
    answer = world.command("who owns orders and customers?", MEMBER)
    assert "You also named customers" in understood(answer)
    world.click(MEMBER, answer, "Answer this too")
    assert world.whispered(MEMBER).startswith("customers ")


def test_a_metric_has_an_overview_and_a_history(make_world):
    world = make_world(metrics=[REVENUE])
    world.sweep(world.shop.catalog())
    assert "Revenue has no reading yet" in words(world.command("tell me about revenue"))
    assert words(world.command("history revenue")).startswith("Revenue: nothing on record")


def test_after_a_question_about_a_model_the_cards_table_is_still_the_subject(world, card):
    assert world.ask_in(card, "does this affect churn?").startswith("stg_payments reaches churn_3")
    assert world.ask_in(card, "and the dashboards?").startswith("stg_payments reaches 2 dashboards")


def test_no_name_of_a_list_is_lost_in_a_question_or_its_follow_up(make_world):
    world = make_world(metrics=[REVENUE])
    world.sweep(world.shop.catalog())
    for opening, questions in {
        "raw_payments reaches the metric Revenue": ["does raw_payments affect revenue or stg_orders?"],
        "orders reaches Revenue overview": [
            "will Revenue overview break if I drop orders.customer_id or orders?"
        ],
        "raw_payments.amount reaches Revenue overview": [
            "what breaks if I drop raw_customers.email and raw_payments.amount?",
            "does it reach Revenue overview?",
        ],
        "raw_customers reaches churn_3": [
            "what does raw_customers reach?",
            "what about Revenue overview and churn_3?",
        ],
        "raw_payments reaches orders": ["does raw_customers reach orders?", "what about raw_payments?"],
    }.items():
        assert words(talk(world, *questions)[-1]).startswith(opening), questions
    assert "amount" in understood(world.command("does churn_3 use email or amount?"))


def test_someone_who_decides_nothing_is_not_told_that_nothing_is_open(world, card):
    answer = words(world.command("any open incidents?", MEMBER))
    assert "Waiting for others" in answer and "stg_payments" in answer
