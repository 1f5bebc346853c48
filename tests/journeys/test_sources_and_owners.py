"""Asking where something comes from and who owns it, in Slack and on the command line."""

import json
from datetime import date, timedelta

import pytest
from typer.testing import CliRunner

from headwater.cli.app import app
from sandbox.slack import APPROVER, FINANCE_CHANNEL, MEMBER, LocalSlack
from tests.journeys.test_metric_episode import REVENUE
from tests.journeys.world import World, buttons, words


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    routes = [{"channel": FINANCE_CHANNEL, "kinds": ["metric"]}]
    with World(tmp_path_factory.mktemp("sources"), metrics=[REVENUE], routes=routes) as world:
        world.slack.make_private(FINANCE_CHANNEL, (APPROVER, LocalSlack.bot_user_id))
        for days in range(45, 0, -1):
            world.shop.trade(date(2026, 3, 2) - timedelta(days=days))
        world.sweep(world.shop.catalog())
        world.read_metrics()
        world.shop.smallest_payment = 50
        [world.card] = world.sweep(world.shop.catalog())
        world.shop.trade(date(2026, 3, 2))
        world.wait(days=1)
        world.read_metrics()
        yield world


def test_a_column_has_its_sources_expressions_and_a_picture(shop):
    answer = shop.command("upstream customers.lifetime_value")
    said = words(answer)
    assert said.startswith("customers.lifetime_value comes from raw_payments.amount.")
    assert "orders.amount = SUM(p.amount)" in said and "urn:li" not in said
    assert "raw_payments.amount → stg_payments.amount → orders.amount → customers.lifetime_value" in said
    shop.click(APPROVER, answer, "Picture of the paths")
    assert "direct messages" in shop.whispered(APPROVER)


@pytest.mark.parametrize("name", ["churn_3", "churn", "Customer health"])
def test_a_model_a_group_and_a_dashboard_have_root_sources(shop, name):
    assert shop.command(f"upstream {name}")["text"] == (
        f"{name} comes from raw_customers, raw_orders and raw_payments."
    )


def test_a_table_with_nothing_upstream_is_not_proved_a_source(shop):
    answer = shop.command("upstream raw_orders")
    assert "has no recorded source, which does not prove" in words(answer) and not buttons(answer)


def test_owners_are_named_and_nobody_is_mentioned(shop):
    answer = shop.command("owners stg_payments")
    said = words(answer)
    assert said.startswith("stg_payments is owned by Analytics Engineering.")
    assert "with no owner, including churn_3." in said
    assert "1 serving model: churn_3" in said and "1 metric: Revenue" in said
    assert "user_id" not in json.dumps(answer["blocks"]) and "usergroup" not in json.dumps(answer["blocks"])


def test_a_private_metric_is_counted_and_not_named(shop):
    said = words(shop.command("owners stg_payments", MEMBER))
    assert "1 metric whose alerts are private" in said and "1 metric: Revenue" not in said
    assert "alerts are private" in words(shop.command("upstream Revenue", MEMBER))
    assert "Revenue\nmetric" not in words(shop.command("upstream reven", MEMBER))
    assert "Revenue\nmetric" in words(shop.command("upstream reven"))


def test_in_a_thread_the_subject_is_the_cards(shop):
    assert shop.ask_in(shop.card, "upstream").startswith("stg_payments comes from raw_payments.")
    [moved] = shop.slack.messages(FINANCE_CHANNEL)
    assert shop.ask_in(moved, "upstream").startswith("The metric Revenue comes from raw_payments.amount and")
    assert shop.ask_in(moved, "owners Revenue").startswith(
        "The metric Revenue is owned by Analytics Engineering."
    )
    assert "Which one?" in words(shop.command("upstream"))


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("upstream orders --column amount", "orders.amount = SUM(p.amount)"),
        ("owners orders", "churn_3 (serving model"),
        ("path raw_payments.amount churn_3", "raw_payments.amount reaches churn_3"),
        ("path churn_3 orders", "The other way:\norders reaches churn_3."),
    ],
)
def test_the_commands_answer_from_a_file(shop, arguments, said):
    done = CliRunner().invoke(app, [*arguments.split(), "--catalog", str(shop.folder / "catalog.json")])
    assert done.exit_code == 0 and said in done.stdout, done.output
